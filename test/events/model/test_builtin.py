"""The shipped model: its name, and its detections on people who are not in its training set."""

import shutil
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

import pytest

from flow_recognition import FlowSettings, InputError, detect, load_model, open_source
from flow_recognition.events.model.serialization import BUILTIN_FILE
from flow_recognition.sim.people.demo_scene import DemoScene


@pytest.fixture(scope="module")
def model():
    return load_model("builtin")


def test_shipped_weights_and_negatives_total_under_ten_megabytes():
    package_directory = BUILTIN_FILE.parents[2]
    paths = [*package_directory.rglob("*.npz"), *package_directory.rglob("*.mp4")]
    assert BUILTIN_FILE in paths
    assert sum(path.stat().st_size for path in paths) < 10_000_000


def test_builtin_model_uses_default_flow_settings(model):
    assert model.flow == FlowSettings()


def test_builtin_model_has_documented_labels(model):
    assert model.labels == ["running", "stop", "swipe_left", "swipe_right", "walking", "wave"]


@pytest.mark.parametrize("path", ["./builtin", Path("builtin")])
def test_path_named_builtin_refers_to_file(tmp_path, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="cannot be read"):
        load_model(path)
    shutil.copy(BUILTIN_FILE, "builtin")
    assert load_model(path).labels


def test_ambiguous_builtin_name_raises_input_error(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(BUILTIN_FILE, "builtin")
    with pytest.raises(InputError, match=r"write \./builtin for the file"):
        load_model("builtin")


@pytest.mark.slow
def test_builtin_model_detects_only_its_labels_in_rendered_scene(model):
    scene = DemoScene(["wave", "raise_arms", "squat", "walking"], variant=1, size=(240, 136), frame_rate=15, pause=0.4)
    detected_and_true_labels = set()
    for event in detect(model, scene):
        middle_time = (event.start + event.end) / 2
        true_labels = [action.label for action in scene.actions if action.start < middle_time < action.end]
        detected_and_true_labels.update((event.label, label) for label in true_labels)
    assert detected_and_true_labels == {("wave", "wave"), ("walking", "walking")}


@pytest.mark.parametrize(
    ("clip", "duration_s", "expected_labels"),
    [
        ("actions/test/person07_walking_d2_uncomp.avi", 4, {"walking"}),
        ("actions/test/person09_running_d1_uncomp.avi", 2, {"running"}),
        ("gestures/clips/PS7A2P2T1.avi", 4, {"wave"}),
        ("gestures/clips/PS7A1P2T1.avi", 4, set()),
        ("actions/test/person16_boxing_d4_uncomp.avi", 4, set()),
        ("no_events/tree.avi", 30, set()),
    ],
)
def test_builtin_model_generalizes_to_real_video(model, data, clip, duration_s, expected_labels):
    frames = takewhile(lambda frame: frame.time < duration_s, open_source(data / clip))
    assert {event.label for event in detect(model, frames)} == expected_labels


def test_builtin_model_finds_walkers_from_moving_camera(model, data):
    frames = takewhile(lambda frame: frame.time < 4, open_source(data / "pedestrians/moving/ETH-Bahnhof.mp4"))
    events = list(detect(model, frames))
    assert {event.label for event in events} == {"walking"}
    assert len({event.track for event in events}) >= 2


@pytest.mark.parametrize("is_mirrored", [False, True])
def test_builtin_swipe_left_moves_to_right_of_image(model, data, is_mirrored):
    frames = open_source(data / "hands/train/swipe_left_day0926_12.mp4")
    if is_mirrored:
        frames = [replace(frame, image=frame.image[:, ::-1].copy()) for frame in frames]
    assert [event.label for event in detect(model, frames)] == ["swipe_right" if is_mirrored else "swipe_left"]
