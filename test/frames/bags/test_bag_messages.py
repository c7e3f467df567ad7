"""Encodings, video packets and frame IDs in the messages of an intact bag."""

import cv2
import numpy as np
import pytest
from bags import START_STAMP_NS, create_moving_images, encode_video
from rosbags import rosbag1
from rosbags.typesys import Stores, get_typestore

from flow_recognition import InputError, open_source

TYPE_STORE = get_typestore(Stores.ROS1_NOETIC)
PERIOD_NS = 40_000_000
IMAGES = create_moving_images(30)


def create_message(type_name, index, frame_id, *fields, data):
    stamp = TYPE_STORE.types["builtin_interfaces/msg/Time"](*divmod(START_STAMP_NS + index * PERIOD_NS, 10**9))
    header = TYPE_STORE.types["std_msgs/msg/Header"](index, stamp, frame_id)
    return TYPE_STORE.types[f"sensor_msgs/msg/{type_name}"](header, *fields, np.frombuffer(data, np.uint8))


def create_raw_message(index, image, encoding="mono8", frame_id="eye"):
    return create_message("Image", index, frame_id, *image.shape, encoding, 0, image[0].nbytes, data=image.tobytes())


def create_compressed_messages(format, payloads):
    return [create_message("CompressedImage", index, "eye", format, data=data) for index, data in enumerate(payloads)]


def read_bag(directory, messages, topic="/image", trailing_bytes=b""):
    """Write `messages` to a bag and return its frames."""
    path = directory / "run.bag"
    with rosbag1.Writer(path) as writer:
        type_name = messages[0].__msgtype__
        connection = writer.add_connection(topic, type_name, typestore=TYPE_STORE)
        for index, message in enumerate(messages):
            data = bytes(TYPE_STORE.serialize_ros1(message, type_name)) + trailing_bytes
            writer.write(connection, START_STAMP_NS + index * PERIOD_NS, data)
    return list(open_source(path))


def assert_frames_match(frames, indices, tolerance=0):
    assert [frame.time for frame in frames] == pytest.approx([(index - indices[0]) / 25 for index in indices])
    for frame, index in zip(frames, indices, strict=True):
        assert np.abs(frame.image - IMAGES[index].astype(int)).mean() <= tolerance


@pytest.mark.parametrize(
    ("encoding", "sample_type", "factor"), [("mono16", "<u2", 4), ("16UC1", "<u2", 16), ("32FC1", "<f4", 1 / 255)]
)
def test_bag_scales_deep_images(tmp_path, encoding, sample_type, factor):
    messages = [create_raw_message(i, image.astype(sample_type) * factor, encoding) for i, image in enumerate(IMAGES)]
    assert_frames_match(read_bag(tmp_path, messages), range(30))


def test_bag_rejects_depth_topic(tmp_path, caplog):
    messages = [create_raw_message(index, image.astype("<u2"), "16UC1") for index, image in enumerate(IMAGES)]
    with pytest.raises(InputError, match="frame 0: /camera/depth/image_raw: the encoding 16UC1 is a depth image"):
        read_bag(tmp_path, messages, "/camera/depth/image_raw")
    assert caplog.messages == []


def test_bag_ignores_field_that_realsense_sdk_appends(tmp_path):
    messages = [create_raw_message(index, image) for index, image in enumerate(IMAGES)]
    assert_frames_match(read_bag(tmp_path, messages, trailing_bytes=bytes(4)), range(30))


@pytest.mark.parametrize("bad_index", [0, 3, 29])
def test_bag_skips_truncated_jpeg(tmp_path, caplog, bad_index):
    payloads = [cv2.imencode(".jpg", image)[1].tobytes() for image in IMAGES]
    payloads[bad_index] = payloads[bad_index][:-200]
    frames = read_bag(tmp_path, create_compressed_messages("jpeg", payloads))
    assert_frames_match(frames, [index for index in range(30) if index != bad_index], tolerance=2)
    [warning] = caplog.messages
    assert f"skipped frame {bad_index}: /image" in warning


@pytest.mark.parametrize("has_b_frames", [False, True])
@pytest.mark.parametrize(("format", "encoder_name"), [("h264", "libx264"), ("H.265", "libx265")])
def test_bag_decodes_video_packets(tmp_path, caplog, format, encoder_name, has_b_frames):
    messages = create_compressed_messages(format, encode_video(IMAGES, encoder_name, has_b_frames))
    assert_frames_match(read_bag(tmp_path, messages), range(30), tolerance=3)
    assert caplog.messages == []


def test_bag_starts_video_at_first_keyframe(tmp_path):
    messages = create_compressed_messages("h264", encode_video(IMAGES, "libx264"))
    assert_frames_match(read_bag(tmp_path, messages[3:]), range(10, 30), tolerance=3)


def test_bag_without_keyframe_reports_missing_keyframe(tmp_path):
    messages = create_compressed_messages("h264", encode_video(IMAGES, "libx264"))
    with pytest.raises(InputError, match="none of its 6 video packets is a decodable keyframe"):
        read_bag(tmp_path, messages[3:9])


def test_bag_follows_first_of_two_cameras(tmp_path, caplog):
    messages = []
    for index, image in enumerate(IMAGES):
        messages.append(create_raw_message(index, image, frame_id="left"))
        messages.append(create_raw_message(index, image[:20], frame_id="right"))
    assert_frames_match(read_bag(tmp_path, messages), range(30))
    [warning] = caplog.messages
    assert "following frame_id 'left' and ignoring 'right'" in warning


@pytest.mark.parametrize("images_per_id", [1, 10])
def test_bag_follows_changing_frame_id(tmp_path, caplog, images_per_id):
    messages = [create_raw_message(i, image, frame_id=str(i // images_per_id)) for i, image in enumerate(IMAGES)]
    assert_frames_match(read_bag(tmp_path, messages), range(30))
    assert caplog.messages == []


def test_bag_frames_keep_color_of_their_message(tmp_path):
    color_images = [np.dstack([image, 255 - image, image // 2]) for image in IMAGES]
    messages = [
        create_message("Image", index, "eye", *image.shape[:2], "bgr8", 0, image[0].nbytes, data=image.tobytes())
        for index, image in enumerate(color_images)
    ]
    messages[4:6] = reversed(messages[4:6])  # Delivered out of order.
    np.testing.assert_array_equal([frame.color for frame in read_bag(tmp_path, messages)], color_images)
