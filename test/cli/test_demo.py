"""The `demo` command."""

import sys
from importlib.util import find_spec
from types import SimpleNamespace

import cv2
import pytest
from command_line import invoke_command, invoke_expecting_error, run_expecting_success

from flow_recognition import Answer, Box, Event, load_model, open_source
from flow_recognition.cli.demo.events import print_event_comparison
from flow_recognition.cli.demo.objects import print_object_comparison
from flow_recognition.sim.objects.demo_objects import DemoTestClip
from flow_recognition.sim.people.demo_scene import GroundTruthEvent


@pytest.mark.slow
def test_demo_detects_all_events_and_recognizes_all_objects(tmp_path):
    output = run_expecting_success("demo", cwd=tmp_path)
    assert "is rendered" in output
    assert "Detected 8 of 8 events. False positives: 0." in output
    assert "Correct in 5 of 5 test clips." in output
    if find_spec("rclpy"):
        assert "tracker_node" in output
        assert "recognizer_node" in output
    else:
        assert output.count("without the nodes") == 2
    assert max(map(len, output.splitlines())) <= 80

    directory = tmp_path / "out" / "demo"
    for overlay, clip in [("overlay.mp4", "test.mp4"), ("object_overlay.mp4", "objects/shown/mug.mp4")]:
        assert open_source(directory / overlay).length == open_source(directory / "rendered" / clip).length
    for plot in ("posterior.png", "object_posterior.png"):
        assert cv2.imread(str(directory / plot)).std() > 10


def test_demo_reports_missing_ros_and_mujoco(demo_clips, demo_model, tmp_path, monkeypatch):
    training_result = SimpleNamespace(model=load_model(demo_model))
    monkeypatch.setattr("flow_recognition.cli.demo.events.train", lambda *_, **__: training_result)
    monkeypatch.setattr("flow_recognition.cli.demo.events.write_demo_clips", lambda _: demo_clips)
    monkeypatch.setitem(sys.modules, "rclpy", None)
    monkeypatch.setitem(sys.modules, "mujoco", None)
    for name in ("objects.demo_objects", "objects.sweep_renderer", "objects.mesh", "dependencies"):
        monkeypatch.delitem(sys.modules, f"flow_recognition.sim.{name}", raising=False)
    output = invoke_command("demo", "-o", tmp_path)
    assert "without the nodes" in output
    assert "Detected 8 of 8 events." in output
    assert "Skipping the object demo: rendering needs mujoco" in output
    assert "'.[sim]'" in output


def test_demo_rejects_file_as_output_directory(tmp_path):
    (tmp_path / "file").touch()
    assert "file: the directory cannot be created" in invoke_expecting_error("demo", "-o", tmp_path / "file")


def test_event_comparison_shows_misses_and_false_positives(capsys):
    box = Box(0, 0, 1, 1)
    ground_truth = [
        GroundTruthEvent("wave", 0, 2, box),
        GroundTruthEvent("squat", 3, 4, box),
        GroundTruthEvent("walking", 5, 8, box, 1),
    ]
    detections = [("wave", 0), ("wave", 1), ("wave", 3), ("walking", 5), ("walking", 6)]
    events = [Event(label, start, start + 1, box, 0.9, 1) for label, start in detections]
    print_event_comparison(events, ground_truth)
    output = capsys.readouterr().out
    assert output.count("(missed)") == 1
    assert output.count("(false positive)") == 2
    assert "Detected 2 of 3 events. False positives: 2." in output


def test_object_comparison_counts_incorrect_predictions(capsys):
    test_clips = [DemoTestClip(name, "swung", None) for name in ("mug", "ring", "stool", "stool", "stool")]
    mug = Answer("mug", 0.9, 4)
    unknown = Answer(None, 0.9, 9)
    undecided = Answer(None, 0.0, 9)
    print_object_comparison([mug, unknown, mug, unknown, undecided], test_clips)
    assert "Correct in 3 of 5 test clips." in capsys.readouterr().out
