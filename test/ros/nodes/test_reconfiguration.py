"""Changes of parameters, model files and the clock while the nodes run."""

import shutil
from dataclasses import replace

import pytest
from event_rig import EventRig, assert_events_equal, frame_to_message
from flow_feed import LONG_INPUT_TIMEOUT_S, FlowFeed, make_header
from rosgraph_msgs.msg import Clock
from vision_msgs.msg import Classification, Detection2DArray

from flow_recognition import (
    FlowSettings,
    Optics,
    TrackerSettings,
    detect,
    load_model,
    load_object_model,
    observe,
    save_model,
    save_object_model,
    watch,
)
from flow_recognition.messages.detections import read_posterior

# Simulates a slow disk: loading a model blocks while the file MODEL.block exists.
BLOCK_LOADING = """
import os, time
from flow_recognition.events.model import serialization
def load_model(path, load=serialization.load_model):
    while os.path.exists(f"{path}.block"):
        print("loading", flush=True)
        time.sleep(0.2)
    return load(path)
serialization.load_model = load_model
"""


def prefix_labels(model, prefix):
    return replace(model, motions=tuple(replace(motion, label=prefix + motion.label) for motion in model.motions))


def get_labels(posterior):
    return [hypothesis.class_id for hypothesis in posterior.results[:-1]]


def test_tracker_applies_valid_parameter_changes_only(ros, demo_model, one_event):
    rig = EventRig(ros, demo_model)
    images = [frame_to_message(frame) for frame in one_event.frames]
    [event] = one_event.events
    rig.wait_for_discovery(one_event.frames[0])
    for invalid_parameters, reason in [
        ({"threshold": 1.5}, "out of range"),
        ({"threshold": float("nan")}, "out of range"),
        ({"samples": 2.5}, "type"),
        ({"queue": 5}, "read-only"),
        ({"threshold": 0.2, "model": ""}, "cannot be read"),
    ]:
        assert reason in ros.set_parameters("tracker_node", **invalid_parameters)

    assert ros.set_parameters("tracker_node", threshold=1) is None
    assert rig.play_stream(images) == []
    mid_event_header = make_header(round((event.start + event.end) / 2 * 25) / 25)
    for image in images:
        rig.process_image(image)
        if image.header == mid_event_header:
            assert ros.set_parameters("tracker_node", threshold=0.0) is None  # This must not restart the filter.
    assert_events_equal(rig.take_events(), [event])

    assert ros.set_parameters("tracker_node", samples=3000, lag=0.1) is None
    expected = detect(load_model(demo_model), one_event.frames, TrackerSettings(samples=3000, lag=0.1))
    assert_events_equal(rig.play_stream(images), list(expected))


def test_tracker_reloads_valid_models_only(ros, demo_model, cutouts, one_event, tmp_path):
    model = load_model(demo_model)
    model_path = tmp_path / "model.npz"
    images = [frame_to_message(frame) for frame in one_event.frames]
    shutil.copy(demo_model, model_path)
    ros.prelude = BLOCK_LOADING
    rig = EventRig(ros, model_path)
    rig.wait_for_discovery(one_event.frames[0])

    def wait_for_labels(prefix):
        ros.wait_until(lambda: f"Looking for {prefix}{model.labels[0]}" in rig.tracker_node.output)
        rig.process_image(images[0])
        assert get_labels(rig.posteriors[-1]) == [prefix + label for label in model.labels]

    save_model(replace(model, flow=FlowSettings(noise=3.0)), tmp_path / "noisy.npz")
    (tmp_path / "truncated.npz").write_bytes(demo_model.read_bytes()[:2000])
    for invalid_path, reason in [
        (tmp_path / "absent.npz", "absent.npz"),
        (tmp_path / "truncated.npz", "damaged"),
        (cutouts.model, "object model"),
        (tmp_path / "noisy.npz", "-p noise:=3.0"),
    ]:
        assert reason in ros.set_parameters("tracker_node", model=str(invalid_path))
    (tmp_path / "truncated.npz").replace(model_path)
    rejection_status = ros.wait_for_diagnostics("tracker_node", lambda status: "rejected" in status["summary"])
    assert "damaged" in rejection_status["summary"]

    block_file = tmp_path / "model.npz.block"
    block_file.touch()
    save_model(prefix_labels(model, "new "), model_path)
    ros.wait_until(lambda: "loading" in rig.tracker_node.output)
    assert_events_equal(rig.play_stream(images), one_event.events)
    block_file.unlink()
    wait_for_labels("new ")
    relabelled_events = [replace(event, label=f"new {event.label}") for event in one_event.events]
    assert_events_equal(rig.play_stream(images), relabelled_events)

    save_model(prefix_labels(model, "other "), tmp_path / "other.npz")
    assert ros.set_parameters("tracker_node", model=str(tmp_path / "other.npz")) is None
    wait_for_labels("other ")
    assert rig.tracker_node.output.count("rejected") == 1
    assert rig.tracker_node.output.count("Looking for") == 3


def test_recognizer_follows_model_file_and_optics_parameters(ros, cutouts, tmp_path):
    model = load_object_model(cutouts.model)
    model_path = tmp_path / "objects.npz"
    feed = FlowFeed(ros)
    posteriors = ros.collect_messages(Classification, "objects/posterior")
    node = ros.start_node("recognizer_node", model=model_path, silence=LONG_INPUT_TIMEOUT_S)
    feed.wait_for_discovery()

    def assert_offline_posteriors(expected_model, optics):
        for result in observe(expected_model, cutouts.clip, optics):
            posteriors.clear()
            feed.publish_field(result.field, settings=model.flow)
            ros.wait_until(lambda: posteriors)
            assert get_labels(posteriors[0]) == expected_model.names
            assert read_posterior(posteriors[0]) == pytest.approx(result.belief.probabilities, rel=1e-6, abs=0)

    feed.publish_field(next(observe(model, cutouts.clip)).field, settings=model.flow)
    assert f"no model at {model_path} yet" in ros.wait_for_diagnostics("recognizer_node")["summary"]
    assert f"no model at {model_path} yet" in node.output
    assert posteriors == []
    for count, new_model in enumerate([replace(model, objects=model.objects[:1]), model], 1):
        save_object_model(new_model, model_path)
        ros.wait_until(lambda count=count: node.output.count("Looking for") == count)
        assert_offline_posteriors(new_model, Optics())

    assert "at least 0.001" in ros.set_parameters("recognizer_node", distance=1e-9)
    assert ros.set_parameters("recognizer_node", fov=30, distance=0.9) is None
    model_path.unlink()
    assert_offline_posteriors(model, cutouts.optics)


def test_input_timeout_uses_simulated_time_while_clock_has_publisher(ros, demo_model, one_event):
    """The stream stops at the end of its event, so only the input timeout flushes the event."""
    frames = [frame for frame in one_event.frames if frame.time <= one_event.events[0].end]
    results = list(watch(load_model(demo_model), frames))
    assert results[-1].estimate.events
    clock = ros.node.create_publisher(Clock, "clock", 1)
    feed = FlowFeed(ros)
    event_messages = ros.collect_messages(Detection2DArray, "events")
    posteriors = ros.collect_messages(Classification, "events/posterior")
    ros.start_node(
        "tracker_node", "-r", f"/clock:={clock.topic_name}", model=demo_model, use_sim_time=True, silence=0.3
    )
    feed.wait_for_discovery()

    def play_stream():
        for result in results:
            posteriors.clear()
            feed.publish_field(result.field)
            ros.wait_until(lambda: posteriors)
        ros.spin_for(1.0)

    play_stream()
    assert event_messages == []
    ros.wait_until(lambda: clock.publish(Clock(clock=make_header(0).stamp)) or event_messages)
    play_stream()
    assert len(event_messages) == 1
    ros.node.destroy_publisher(clock)
    ros.wait_until(lambda: len(event_messages) == 2)
