"""recorder_node as a real process, controlled through its services alone."""

import shutil
from dataclasses import replace
from itertools import count

import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from event_rig import frame_to_message
from flow_feed import FlowFeed
from hands import make_corner_script, make_rest_script, render_hand_frames
from sensor_msgs.msg import Image
from std_srvs.srv import Trigger
from vision_msgs.msg import Classification

from flow_recognition import load_model, load_object_model, open_source, read_labels
from flow_recognition.flow.field import FlowField
from flow_recognition.messages.diagnostics import parse_progress_message
from flow_recognition.ros.support.qos import LATCHED_QOS

pytestmark = pytest.mark.slow

FRAME_INTERVAL_S = 0.04
TRAINING_TIMEOUT_S = 600  # Only a failing test reaches it.


class RecorderClient:
    """Starts the node, and collects its progress and its results."""

    def __init__(self, ros, **parameters):
        self._ros = ros
        self.camera = ros.node.create_publisher(Image, "image_raw", 100)
        self._progress_messages = ros.collect_messages(DiagnosticStatus, "recorder_node/progress", 100)
        self.results = ros.collect_messages(Classification, "recorder_node/result", LATCHED_QOS)
        self.process = ros.start_node("recorder_node", countdown=0, **parameters)

    @property
    def statuses(self):
        return [parse_progress_message(message) for message in self._progress_messages]

    @property
    def outcome(self):
        """The class ID of the latest result, or None while a session is running."""
        hypotheses = self.results[-1].results
        return hypotheses[0].class_id if hypotheses else None

    def call_trigger(self, name):
        return self._ros.call_service(Trigger, f"recorder_node/{name}")

    def start_session(self, service_name):
        self.results.clear()
        response = self.call_trigger(service_name)
        assert response.success, response.message
        self._ros.wait_until(lambda: self.results and self.outcome is None and self.is_subscribed())

    def is_subscribed(self):
        subscribers = self._ros.node.get_subscriptions_info_by_topic(self.camera.topic_name)
        return any(subscriber.node_name == "recorder_node" for subscriber in subscribers)

    def has_state(self, state):
        return any(status.state == state for status in self.statuses)


def test_record_event_trains_model_while_services_respond(ros, tmp_path):
    model_path = tmp_path / "events.npz"
    clip_directory = tmp_path / "clips"
    recorder = RecorderClient(ros, model=model_path, clip_directory=clip_directory, likelihood="brightness")
    script = make_rest_script(0.5) + (make_corner_script() + make_rest_script(0.7)) * 2 + make_rest_script(2)
    frames = list(render_hand_frames(script, rate=12))
    assert ros.set_parameters("recorder_node", label="corner", repetitions=2) is None
    assert not recorder.is_subscribed()

    recorder.start_session("record_event")
    repeat_counter = count()

    def has_started():
        recorder.camera.publish(frame_to_message(frames[0], next(repeat_counter) / 10_000))
        ros.spin_for(0.2)
        return any(status.message == "Go." for status in recorder.statuses)

    ros.wait_until(has_started)
    for frame in frames[1:]:
        recorder.camera.publish(frame_to_message(frame))
    ros.wait_until(lambda: recorder.has_state("learning"))
    assert "session 1 is running" in recorder.call_trigger("record_event").message
    ros.wait_until(lambda: recorder.outcome, TRAINING_TIMEOUT_S)

    assert recorder.outcome == "corner", recorder.process.output
    assert any((status.message, status.done_count) == ("Seen 2 of 2.", 2) for status in recorder.statuses)
    assert list(load_model(model_path).labels) == ["corner"]
    assert len(read_labels(clip_directory)) == 2
    ros.wait_until(lambda: not recorder.is_subscribed())


def test_running_recognizer_loads_object_recorded_after_rejection_and_cancel(ros, cutouts, tmp_path):
    model_path = shutil.copy(cutouts.model, tmp_path / "model.npz")
    clip_directory = tmp_path / "objects"
    flow_settings = load_object_model(model_path).flow
    feed = FlowFeed(ros)
    posteriors = ros.collect_messages(Classification, "objects/posterior")
    ros.start_node("recognizer_node", model=model_path)
    recorder = RecorderClient(ros, model=model_path, clip_directory=clip_directory, duration=1)

    assert "label is not set" in recorder.call_trigger("record_object").message
    ros.wait_until(lambda: recorder.results)
    assert recorder.outcome == "none"
    assert not recorder.call_trigger("cancel").success

    assert ros.set_parameters("recorder_node", label="toy") is None
    recorder.start_session("record_object")
    assert recorder.call_trigger("cancel").success
    ros.wait_until(lambda: recorder.outcome == "none" and not recorder.is_subscribed())
    assert ros.wait_for_diagnostics("recorder_node")["summary"] == "Halted: cancelled"
    assert not clip_directory.exists()

    feed.wait_for_discovery()
    recorder.start_session("record_object")
    frames = list(open_source(cutouts.clip))
    frames += frames[::-1]
    frame_indices = count()

    def is_object_loaded():
        """Publish the next image, and an empty flow field, which the recognizer answers with its prior."""
        assert recorder.outcome != "none", recorder.process.output
        index = next(frame_indices)
        frame = replace(frames[index % len(frames)], time=index * FRAME_INTERVAL_S)
        recorder.camera.publish(frame_to_message(frame))
        field = FlowField.create_empty_with_max_cells(frame.time, FRAME_INTERVAL_S, frame.size, flow_settings.cells)
        feed.publish_field(field, settings=flow_settings)
        ros.spin_for(FRAME_INTERVAL_S)
        return posteriors and "toy" in [result.class_id for result in posteriors[-1].results]

    ros.wait_until(is_object_loaded)
    ros.wait_until(lambda: recorder.outcome == "toy")
    assert [result.class_id for result in posteriors[-1].results] == ["plank", "wedge é", "toy", "none"]
