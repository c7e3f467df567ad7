"""Synchronization, losses and timeouts of the flow input."""

import time

import numpy as np
import pytest
from flow_feed import FRAME_ID, LONG_INPUT_TIMEOUT_S, FlowFeed, make_header

from flow_recognition.flow.field import FlowField
from flow_recognition.frames.frame import Frame
from flow_recognition.messages.flow import make_appearance_message
from flow_recognition.messages.images import make_image_message
from flow_recognition.ros.inputs.flow_subscriber import FlowSubscriber
from flow_recognition.ros.support.diagnostics import DiagnosticsPublisher
from flow_recognition.ros.support.publisher_sink import make_ros_message
from flow_recognition.settings import FlowSettings

STREAM_END = "stream end"
APPEARANCE = np.random.default_rng(0).integers(-127, 128, (24, 32, 5), np.int8)


def make_field(index):
    vectors = np.full((2, 2, 2), 100, np.int16)
    mask = np.uint8([[255, 0], [0, 0]])
    return FlowField(index / 25, 0.04, (64, 48), 1, (3, 4), vectors, mask, appearance=APPEARANCE)


def subscribe_to_flow(ros, input_timeout_s=LONG_INPUT_TIMEOUT_S, images=False, has_appearance=True, node=None):
    """Return the list that receives the observations and `STREAM_END`, and the connected feed."""
    received = []
    feed = FlowFeed(ros, has_appearance)
    subscriber = FlowSubscriber(
        node or ros.node,
        FlowSettings(),
        on_observation=received.append,
        on_stream_end=lambda: received.append(STREAM_END),
        queue_depth=2,
        input_timeout_s=input_timeout_s,
        diagnostics=DiagnosticsPublisher(ros.node),
    )
    subscriber.start(needs_frames=lambda: images, needs_appearance=True)
    feed.wait_for_discovery(images)
    return received, feed


def test_fields_keep_times_and_intervals_after_loss(ros):
    received, feed = subscribe_to_flow(ros)
    for count, index in enumerate([0, 1, 4, 100], 1):
        feed.publish_field(make_field(index))
        ros.wait_until(lambda count=count: len(received) == count)
    fields = [observation.field for observation in received]
    assert [field.time for field in fields] == pytest.approx([0, 0.04, 0.16, 4])
    assert {(field.interval, field.vectors.max()) for field in fields} == {(0.04, 100)}


def test_lost_mask_does_not_stall_stream(ros):
    received, feed = subscribe_to_flow(ros)
    feed.publish_field(make_field(0), mask=False)
    feed.publish_field(make_field(1))
    ros.wait_until(lambda: len(received) == 2)
    assert [np.count_nonzero(observation.field.mask) for observation in received] == [4, 1]


def test_field_waits_for_late_appearance(ros):
    received, feed = subscribe_to_flow(ros)
    field = make_field(0)
    feed.publish_field(field, appearance=False)
    ros.spin_for(0.1)
    feed.appearances.publish(make_appearance_message(make_ros_message, make_header(field.time), field))
    ros.wait_until(lambda: received)
    np.testing.assert_array_equal(received[0].field.appearance, APPEARANCE, strict=True)


def test_lost_appearance_does_not_stall_stream(ros):
    received, feed = subscribe_to_flow(ros)
    feed.publish_field(make_field(0), appearance=False)
    feed.publish_field(make_field(1))
    ros.wait_until(lambda: len(received) == 2)
    assert [observation.field.appearance is None for observation in received] == [True, False]


def test_flow_without_appearance_publisher_is_delivered_at_once_with_one_warning(ros, capfd):
    received, feed = subscribe_to_flow(ros, has_appearance=False, node=ros.create_node("tracker"))
    for index in range(2):
        feed.publish_field(make_field(index))
        ros.wait_until(lambda index=index: len(received) > index)
    assert all(observation.field.appearance is None for observation in received)
    assert capfd.readouterr().err.count(f"Nothing publishes {ros.namespace}/flow/appearance") == 1


def test_appearance_subscription_follows_remapping_of_flow(ros):
    remappings = ("-r", f"flow:={ros.namespace}/flow", "-r", f"motion_mask:={ros.namespace}/motion_mask")
    node = ros.create_node("tracker", "-r", "__ns:=" + ros.namespace + "/other", *remappings)
    received, feed = subscribe_to_flow(ros, node=node)
    feed.publish_field(make_field(0))
    ros.wait_until(lambda: received)
    assert node.get_namespace() != ros.namespace
    np.testing.assert_array_equal(received[0].field.appearance, APPEARANCE, strict=True)


def test_input_timeout_flushes_pending_field_and_ends_stream_once(ros):
    received, feed = subscribe_to_flow(ros, input_timeout_s=0.2)
    assert received == []
    feed.publish_field(make_field(0), mask=False)
    ros.wait_until(lambda: STREAM_END in received)
    ros.spin_for(0.6)
    assert received[1:] == [STREAM_END]


def test_stalled_subscriber_does_not_time_out(ros):
    received, feed = subscribe_to_flow(ros, input_timeout_s=1.0)
    feed.publish_field(make_field(0))
    ros.wait_until(lambda: received)
    feed.publish_field(make_field(1))
    time.sleep(1.2)
    ros.wait_until(lambda: len(received) > 1)
    assert received[1].field.time == 0.04


def test_backlog_is_skipped_to_newest_fields_with_their_images(ros):
    received, feed = subscribe_to_flow(ros, images=True)
    for index in range(200):
        feed.publish_field(make_field(index), Frame(np.full((48, 64), index, np.uint8), 0.0))
    for publisher in (feed.flows, feed.masks, feed.appearances, feed.images):
        assert publisher.wait_for_all_acked()
    ros.wait_until(lambda: len(received) == 2)
    assert [observation.frame.image[0, 0] for observation in received] == [198, 199]
    assert all(observation.frame.time == observation.field.time for observation in received)


@pytest.mark.parametrize(
    ("frame_ids", "expected_value"), [(["other", FRAME_ID], 1), (["other"], 0)], ids=["two_cameras", "one_camera"]
)
def test_images_come_from_flow_camera_or_only_camera(ros, frame_ids, expected_value):
    """Without the flow's frame_id, the subscriber would follow the first of two cameras."""
    received, feed = subscribe_to_flow(ros, images=True)
    for index in range(10):
        field = make_field(index)
        for camera_index, frame_id in enumerate(frame_ids):
            # The stamps of different cameras differ, and only the last camera's match the flow.
            header = make_header(field.time - 0.01 * (len(frame_ids) - 1 - camera_index), frame_id)
            pixels = np.full((48, 64), camera_index, np.uint8)
            feed.images.publish(make_image_message(make_ros_message, header, pixels, "mono8"))
        feed.publish_field(field)
        ros.spin_for(0.02)
    ros.wait_until(lambda: received and received[-1].header == make_header(field.time), timeout=10)
    assert received[-1].frame.image[0, 0] == expected_value


def test_flow_stops_waiting_for_absent_images(ros):
    received, feed = subscribe_to_flow(ros, images=True)
    for index in range(12):
        feed.publish_field(make_field(index))
    ros.wait_until(lambda: received and received[-1].header == make_header(11 / 25))
    assert received[-1].frame is None


def test_rejected_fields_end_stream_once_after_max_gap(ros):
    received, feed = subscribe_to_flow(ros)
    feed.publish_field(make_field(0))
    ros.wait_until(lambda: received)
    for index in (100, 101):
        feed.publish_field(make_field(index), settings=FlowSettings(noise=3.0))
    ros.wait_until(lambda: STREAM_END in received)
    feed.publish_field(make_field(102))
    ros.wait_until(lambda: received[-1] != STREAM_END)
    assert [item == STREAM_END for item in received] == [False, True, False]
