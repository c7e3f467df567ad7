"""The executable: version, help, start-up imports and failures of standard output."""

import subprocess
from dataclasses import fields
from importlib.metadata import version
from pathlib import Path

import pytest
from command_line import (
    build_command,
    invoke_command,
    invoke_expecting_error,
    list_imported_modules,
    run_expecting_error,
    run_expecting_success,
)

from flow_recognition.settings import (
    FlowSettings,
    ObjectTrainingSettings,
    OpticsSettings,
    SourceSettings,
    TrackerSettings,
    TrainingSettings,
)


def test_version_option_prints_package_version():
    assert run_expecting_success("--version") == f"flow-recognition {version('flow_recognition')}\n"


def test_help_imports_no_heavy_library():
    modules = list_imported_modules("detect", "--help")  # The declarations of all commands are imported.
    assert "typer" in modules
    assert not modules & {"numpy", "cv2", "numba", "av", "matplotlib", "scipy", "rclpy"}


@pytest.mark.parametrize(
    ("command", "settings_classes"),
    [
        ("detect", [SourceSettings, TrackerSettings]),
        ("train-events", [TrainingSettings, FlowSettings, SourceSettings]),
        ("train-objects", [ObjectTrainingSettings, OpticsSettings, FlowSettings, SourceSettings]),
        ("add-objects", [OpticsSettings, SourceSettings]),
        ("recognize", [OpticsSettings, SourceSettings]),
    ],
)
def test_help_lists_every_setting(command, settings_classes):
    help_text = invoke_command(command, "--help")
    for settings_class in settings_classes:
        for field in fields(settings_class):
            assert f"--{field.name.replace('_', '-')} " in help_text


@pytest.mark.parametrize(
    ("command_line", "valid_values"),
    [
        ("detect model.npz clip.mp4 --threshold 2", "from 0 to 1"),
        ("train-events labels.csv -o model.npz --likelihood sound", "flow, brightness"),
    ],
)
def test_invalid_setting_reports_valid_values(command_line, valid_values):
    assert valid_values in invoke_expecting_error(*command_line.split())


@pytest.mark.slow
def test_input_error_prints_one_line_and_exits_with_code_1():
    assert "from 0 to 1" in run_expecting_error("detect", "model.npz", "clip.mp4", "--threshold", "2")


@pytest.mark.slow
def test_full_standard_output_prints_one_error():
    with Path("/dev/full").open("w") as full_device:
        assert "No space left" in run_expecting_error("inspect", "builtin", stdout=full_device)


def test_closed_pipe_prints_nothing_and_leaves_no_partial_file(demo_model, wave_clip, tmp_path):
    command = build_command("detect", demo_model, wave_clip, "--json", "--overlay", tmp_path / "overlay.mp4")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert list(tmp_path.iterdir()) == []
