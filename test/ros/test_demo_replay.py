"""The nodes as separate processes, against the offline pipeline."""

import os
import signal
from dataclasses import astuple
from itertools import islice, takewhile
from pathlib import Path

import numpy as np
import pytest
from event_rig import assert_events_equal
from ros_harness import deduplicate_by_stamp
from vision_msgs.msg import Classification

from flow_recognition import InputError, detect, load_model, open_source, read_labels, save_model, train, watch
from flow_recognition.messages.detections import read_posterior
from flow_recognition.objects.geometry.optics import Optics
from flow_recognition.objects.model.serialization import load_object_model
from flow_recognition.objects.tracking.pipeline import recognize
from flow_recognition.ros.demo_replay import detect_through_nodes, recognize_through_nodes
from flow_recognition.settings import FlowSettings, TrackerSettings, TrainingSettings
from flow_recognition.sim.people.demo_clips import write_clip


def list_child_processes():
    return {pid for path in Path("/proc/self/task").glob("*/children") for pid in path.read_text().split()}


@pytest.fixture(autouse=True)
def check_process_state_is_restored():
    def get_process_state():
        return list_child_processes(), os.getenv("ROS_STATIC_PEERS"), signal.getsignal(signal.SIGTERM)

    initial_state = get_process_state()
    yield
    assert get_process_state() == initial_state


@pytest.fixture(scope="module")
def short_clip(demo_clips, tmp_path_factory):
    """A clip that ends with its first event, and has a name that YAML would misread."""
    path = tmp_path_factory.mktemp("replay") / "it's: #2 é.mp4"
    end = demo_clips.actions[0].end
    write_clip(path, takewhile(lambda frame: frame.time <= end, open_source(demo_clips.test_clip)))
    return path


@pytest.fixture(scope="module")
def brightness_model(demo_clips, tmp_path_factory):
    path = tmp_path_factory.mktemp("brightness") / "model.npz"
    settings = TrainingSettings(likelihood="brightness")
    examples = [example for example in read_labels(demo_clips.labels_file) if example.label == "wave"][:1]
    save_model(train(examples, settings, FlowSettings(cells=20_000, noise=1.5)).model, path)
    return path


def test_detect_through_nodes_matches_detect(demo_model, demo_clips):
    expected = list(detect(load_model(demo_model), demo_clips.test_clip))
    actual = []
    detect_through_nodes(demo_model, demo_clips.test_clip, actual.append)
    assert_events_equal(actual, expected, tolerance=1e-6)
    assert [event.track for event in actual] == [event.track for event in expected]


def test_brightness_model_receives_image_of_each_field(ros, brightness_model, short_clip):
    model = load_model(brightness_model)
    expected = [result.estimate.probabilities for result in watch(model, short_clip, TrackerSettings(samples=2000))]
    posteriors = ros.collect_messages(Classification, "events/posterior")
    ros.start_node("flow_node", **vars(model.flow))
    ros.start_node("tracker_node", model=brightness_model, samples=2000, silence=3600)
    ros.wait_until(lambda: ros.node.count_publishers("events/posterior"))  # The camera waits only for the nodes.
    ros.start_node("camera_node", source=f'"{short_clip}"', speed=100, follow="events/posterior", subscribers=2)
    ros.wait_until(lambda: len(deduplicate_by_stamp(posteriors)) == len(expected))
    assert np.any(expected)
    np.testing.assert_allclose(list(map(read_posterior, deduplicate_by_stamp(posteriors))), expected, rtol=1e-6)


def test_replay_configures_nodes_for_brightness_model(brightness_model, short_clip):
    """Without the images, or with the default flow settings, the tracker would skip frames, which is an error."""
    live = []
    detect_through_nodes(brightness_model, short_clip, live.append)
    offline = detect(load_model(brightness_model), short_clip)
    assert [event.end for event in live] == pytest.approx([event.end for event in offline])


def test_recognize_through_nodes_matches_recognize(cutouts):
    offline = recognize(load_object_model(cutouts.model), cutouts.clip, cutouts.optics)
    assert offline.label == cutouts.name
    assert offline.frames < len(list(open_source(cutouts.clip)))
    live = recognize_through_nodes(cutouts.model, cutouts.clip, cutouts.optics)
    assert astuple(live)[:3] == pytest.approx(
        astuple(offline)[:3]
    )  # The replay receives only the main object's posterior.


def test_static_clip_plays_to_end_without_label(cutouts, tmp_path):
    write_clip(tmp_path / "still.mp4", islice(open_source(cutouts.clip), 3))
    offline = recognize(load_object_model(cutouts.model), tmp_path / "still.mp4")
    assert (offline.label, offline.frames) == (None, 3)
    assert recognize_through_nodes(cutouts.model, tmp_path / "still.mp4", Optics()) == offline


def test_sigterm_interrupts_replay(demo_model, demo_clips):
    with pytest.raises(KeyboardInterrupt):
        detect_through_nodes(demo_model, demo_clips.test_clip, lambda _event: signal.raise_signal(signal.SIGTERM))


def test_node_failure_raises_input_error_with_reason(demo_model, tmp_path):
    with pytest.raises(InputError, match=r"camera_node .*absent\.mp4"):
        detect_through_nodes(demo_model, tmp_path / "absent.mp4", print)
