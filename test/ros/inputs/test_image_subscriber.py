"""The image subscription against cameras of any type, reliability and start order."""

import cv2
import numpy as np
import pytest
import rclpy
from bags import create_moving_images, encode_video
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image

from flow_recognition.errors import InputError
from flow_recognition.messages.images import make_image_message
from flow_recognition.messages.timestamps import SECOND_NS, convert_stamp_to_ns, make_header_message
from flow_recognition.ros.inputs.image_subscriber import ImageSubscriber
from flow_recognition.ros.support.publisher_sink import make_ros_message

PIXELS = np.random.default_rng(0).integers(0, 256, (48, 64), np.uint8)
START_NS = 1_800_000_000 * SECOND_NS + 1
RELIABLE = QoSProfile(depth=10, reliability=ReliabilityPolicy.RELIABLE)
BEST_EFFORT = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)


@pytest.fixture
def remote_node(ros):
    """A node in a separate DDS participant, since one participant allows only one type on a topic."""
    context = rclpy.Context()
    rclpy.init(args=[], context=context)
    node = rclpy.create_node("remote", namespace=ros.namespace, context=context)
    yield node
    node.destroy_node()
    rclpy.shutdown(context=context)


def make_image(elapsed_ns=0, encoding="mono8"):
    return make_image_message(
        make_ros_message,
        make_header_message(make_ros_message, START_NS + elapsed_ns, "camera_optical"),
        PIXELS,
        encoding,
    )


def subscribe_to_images(node):
    received = []
    ImageSubscriber(node, lambda frame, header: received.append((frame, header)))
    return received


def deliver_message(ros, publisher, message, received):
    """Publish once the subscription has matched, and return what arrives."""
    count = len(received)
    ros.wait_until(publisher.get_subscription_count)
    publisher.publish(message)
    ros.wait_until(lambda: len(received) > count)
    return received[-1]


@pytest.mark.parametrize("qos", [RELIABLE, BEST_EFFORT], ids=["reliable", "best_effort"])
@pytest.mark.parametrize("camera_first", [True, False])
def test_subscription_matches_publisher_reliability(ros, qos, camera_first):
    received = None if camera_first else subscribe_to_images(ros.node)
    camera = ros.node.create_publisher(Image, "image_raw", qos)
    received = subscribe_to_images(ros.node) if camera_first else received
    frame, header = deliver_message(ros, camera, make_image(), received)
    np.testing.assert_array_equal(frame.image, PIXELS)
    assert (convert_stamp_to_ns(header.stamp), header.frame_id) == (START_NS, "camera_optical")
    subscriptions = ros.node.get_subscriptions_info_by_topic(camera.topic_name)
    assert [subscription.qos_profile.reliability for subscription in subscriptions] == [qos.reliability]


def test_time_origin_survives_camera_replacement(ros):
    received = subscribe_to_images(ros.node)
    for qos, elapsed_ns in [(RELIABLE, 0), (BEST_EFFORT, 40_000_001)]:
        camera = ros.node.create_publisher(Image, "image_raw", qos)
        deliver_message(ros, camera, make_image(elapsed_ns), received)
        ros.node.destroy_publisher(camera)
    assert [frame.time for frame, _ in received] == [0.0, 0.040000001]


@pytest.mark.parametrize("remapped_to", ["eye/image", "eye/image/compressed"])
def test_remapped_name_resolves_to_compressed_topic(ros, remote_node, remapped_to):
    received = subscribe_to_images(ros.create_node("listener", "-r", f"image_raw:={remapped_to}"))
    camera = remote_node.create_publisher(CompressedImage, "eye/image/compressed", RELIABLE)
    message = make_ros_message("sensor_msgs/msg/CompressedImage", format="png", data=cv2.imencode(".png", PIXELS)[1])
    frame, _ = deliver_message(ros, camera, message, received)
    np.testing.assert_array_equal(frame.image, PIXELS)


def test_raw_topic_is_preferred_to_compressed(ros):
    compressed = ros.node.create_publisher(CompressedImage, "image_raw/compressed", RELIABLE)
    received = subscribe_to_images(ros.node)
    ros.wait_until(compressed.get_subscription_count)
    deliver_message(ros, ros.node.create_publisher(Image, "image_raw", RELIABLE), make_image(), received)
    assert compressed.get_subscription_count() == 0


def test_busy_node_receives_only_newest_frame(ros):
    received = subscribe_to_images(ros.node)
    camera = ros.node.create_publisher(Image, "image_raw", RELIABLE)
    ros.wait_until(camera.get_subscription_count)
    for elapsed_ns in range(8):
        camera.publish(make_image(elapsed_ns))
    ros.spin_for(0.3)
    assert [convert_stamp_to_ns(header.stamp) for _, header in received] == [START_NS + 7]


def test_invalid_images_are_skipped_with_one_warning(ros, capfd):
    received = subscribe_to_images(ros.node)
    camera = ros.node.create_publisher(Image, "image_raw", RELIABLE)
    ros.wait_until(camera.get_subscription_count)
    truncated = make_image()
    del truncated.data[100:]
    for message in [make_image(encoding="sepia"), truncated] * 2:
        camera.publish(message)
        ros.spin_for(0.05)
    assert received == []
    deliver_message(ros, camera, make_image(), received)
    [line] = capfd.readouterr().err.splitlines()
    assert "image_raw" in line
    assert "sepia" in line


def test_input_error_from_callback_is_logged(ros, capfd):
    received = []

    def reject_frame(frame, _header):
        received.append(frame)
        raise InputError("too small")

    ImageSubscriber(ros.node, reject_frame)
    deliver_message(ros, ros.node.create_publisher(Image, "image_raw", RELIABLE), make_image(), received)
    assert "too small" in capfd.readouterr().err


def test_subscription_follows_one_of_two_cameras(ros, capfd):
    received = []
    ImageSubscriber(ros.node, lambda _frame, header: received.append(header.frame_id), depth=10)
    camera = ros.node.create_publisher(Image, "image_raw", RELIABLE)
    ros.wait_until(camera.get_subscription_count)
    for frame_id in ["left", "right"] * 4 + ["left"]:
        message = make_image()
        message.header.frame_id = frame_id
        camera.publish(message)
    ros.wait_until(lambda: received.count("left") == 5)
    assert received == ["left", "right"] + ["left"] * 4
    assert "following frame_id 'left' and ignoring 'right'" in capfd.readouterr().err


def test_busy_node_decodes_every_video_packet_and_delivers_newest(ros, remote_node):
    images = create_moving_images(8)
    received = subscribe_to_images(ros.node)
    camera = remote_node.create_publisher(CompressedImage, "image_raw/compressed", RELIABLE)
    ros.wait_until(camera.get_subscription_count)
    for index, packet in enumerate(encode_video(images, "libx264")):
        header = make_header_message(make_ros_message, START_NS + index, "camera_optical")
        camera.publish(CompressedImage(header=header, format="h264", data=packet))
    ros.wait_until(lambda: received and convert_stamp_to_ns(received[-1][1].stamp) == START_NS + 7)
    assert np.abs(received[-1][0].image - images[-1].astype(int)).mean() < 3
