"""flow_node and tracker_node as real processes, with a camera that the test steps one image at a time."""

from dataclasses import astuple

import pytest
from flow_feed import DISCOVERY_TIME_S, LONG_INPUT_TIMEOUT_S, make_header
from sensor_msgs.msg import Image
from vision_msgs.msg import Classification, Detection2DArray

from flow_recognition.messages.detections import read_events
from flow_recognition.messages.images import make_image_message
from flow_recognition.messages.timestamps import StampConverter
from flow_recognition.ros.support.publisher_sink import make_ros_message

MAX_DISCOVERY_ATTEMPTS = 300


def frame_to_message(frame, offset_s=0.0):
    return make_image_message(make_ros_message, make_header(frame.time + offset_s), frame.image, "mono8")


def get_event_values(event):
    return (event.start, event.end, event.probability, *astuple(event.box))


def assert_events_equal(actual, expected, tolerance=1e-5):
    assert expected
    assert [event.label for event in actual] == [event.label for event in expected]
    for actual_event, expected_event in zip(actual, expected, strict=True):
        actual_values = get_event_values(actual_event)
        expected_values = get_event_values(expected_event)
        assert actual_values == pytest.approx(expected_values, abs=tolerance), (actual_values, expected_values)


def assert_events_close(actual, expected):
    assert expected
    assert [event.label for event in actual] == [event.label for event in expected]
    assert [event.end for event in actual] == pytest.approx([event.end for event in expected], abs=0.25)


class EventRig:
    """Starts both nodes, and collects the tracker's posteriors and events."""

    def __init__(self, ros, model, flow_parameters=None, **tracker_parameters):
        self.ros = ros
        self._camera = None
        self.posteriors = ros.collect_messages(Classification, "events/posterior")
        self._event_messages = ros.collect_messages(Detection2DArray, "events")
        tracker_parameters = {"model": model, "silence": LONG_INPUT_TIMEOUT_S, **tracker_parameters}
        self.flow_node = ros.start_node("flow_node", **(flow_parameters or {}))
        self.tracker_node = ros.start_node("tracker_node", **tracker_parameters)
        ros.wait_until(lambda: all(map(ros.node.count_publishers, ("flow", "events", "events/posterior"))))
        self.replace_camera()

    def replace_camera(self, message_type=Image, topic="image_raw", qos=100):
        if self._camera:
            self.ros.node.destroy_publisher(self._camera)
        self._camera = self.ros.node.create_publisher(message_type, topic, qos)
        self.ros.wait_until(self._camera.get_subscription_count)
        self.ros.spin_for(DISCOVERY_TIME_S)

    def publish_image(self, message):
        self._camera.publish(message)

    def has_result_for(self, message):
        return bool(self.posteriors) and self.posteriors[-1].header == message.header

    def process_image(self, message):
        """Publish an image and wait for its result, so that the CPU load has no effect."""
        self.posteriors.clear()
        self.publish_image(message)
        self.ros.wait_until(lambda: self.has_result_for(message))

    def wait_for_discovery(self, frame):
        """Publish `frame`, each time as a new stream, until a result shows that the nodes are connected."""
        self.posteriors.clear()
        for attempt in range(MAX_DISCOVERY_ATTEMPTS):
            message = frame_to_message(frame, 1000.0 + 10 * attempt)
            self.publish_image(message)
            self.ros.spin_for(0.2)
            if self.has_result_for(message):
                return
        raise AssertionError(self.flow_node.output + self.tracker_node.output)

    def play_stream(self, messages):
        """Process the images as a new stream, and return its events."""
        self.restart_stream(messages[0])
        for message in messages:
            self.process_image(message)
        return self.take_events(messages[0].header)

    def restart_stream(self, message):
        """Process `message` with a distant stamp, so that the next image starts a new stream."""
        original_header = message.header
        message.header = make_header(500.0)
        self.process_image(message)
        message.header = original_header
        self.take_events()

    def take_events(self, origin_header=None):
        """Return the events since the last call, with times relative to the stamp of `origin_header`."""
        self.ros.spin_for(0.1)
        stamp_converter = StampConverter()
        stamp_converter.to_seconds((origin_header or make_header(0)).stamp)
        events = [event for message in self._event_messages for event in read_events(message, stamp_converter)]
        self._event_messages.clear()
        return events
