"""The model name `builtin` on the command line."""

import pytest
from command_line import invoke_command, invoke_expecting_error, list_imported_modules, parse_json_lines

from flow_recognition.sim.people.demo_clips import write_clip
from flow_recognition.sim.people.demo_scene import DemoScene


def write_wave_clip(path, frame_rate):
    write_clip(path, DemoScene(["wave"], size=(160, 120), frame_rate=frame_rate, pause=0.4))
    return path


@pytest.mark.slow
def test_detect_accepts_builtin(tmp_path):
    clip = write_wave_clip(tmp_path / "clip.mp4", frame_rate=15)
    events = parse_json_lines(invoke_command("detect", "builtin", clip, "--json"))
    assert [event["label"] for event in events] == ["wave"]


def test_inspect_accepts_builtin():
    assert "running" in invoke_command("inspect", "builtin")


@pytest.mark.slow
def test_detect_imports_no_unused_slow_library(tmp_path):
    clip = write_wave_clip(tmp_path / "clip.mp4", frame_rate=5)
    modules = list_imported_modules("detect", "builtin", clip)
    assert "numba" in modules
    assert not modules & {"loky", "matplotlib", "rosbags", "scipy.linalg"}


def test_explicit_relative_path_is_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "builtin").write_text("not a model")
    assert "is damaged" in invoke_expecting_error("detect", "./builtin", "clip.mp4")
    assert "is damaged" in invoke_expecting_error("inspect", "./builtin")
