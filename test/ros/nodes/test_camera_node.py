"""camera_node as a real process, which also covers the runner that all nodes share."""

import signal
import time
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from bags import START_STAMP_NS, write_camera_bag
from builtin_interfaces.msg import Time
from rcl_interfaces.srv import GetParameters
from rclpy.qos import QoSProfile, ReliabilityPolicy
from ros_harness import deduplicate_by_stamp
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image
from vision_msgs.msg import Classification

from flow_recognition.frames.frame import Frame
from flow_recognition.frames.sources import open_source
from flow_recognition.frames.video.video_writer import write_video
from flow_recognition.messages.timestamps import convert_stamp_to_ns
from flow_recognition.ros.inputs.image_subscriber import ImageSubscriber

FRAME_TIMES_MS = [0, 40, 80, 200, 233, 500, 960, 1000]
IMAGES = np.random.default_rng(0).integers(0, 256, (len(FRAME_TIMES_MS), 48, 64), np.uint8)


@pytest.fixture
def video(tmp_path):
    """A lossless video with unevenly spaced frames."""
    path = tmp_path / "uneven.mkv"
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1")
        stream.cctx.width = 64
        stream.cctx.height = 48
        stream.cctx.pix_fmt = "gray"
        stream.cctx.time_base = Fraction(1, 1000)
        for image, time_ms in zip(IMAGES, FRAME_TIMES_MS, strict=True):
            frame = av.VideoFrame.from_ndarray(image, format="gray")
            frame.pts = time_ms
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def get_relative_stamps_ms(messages):
    stamps = [convert_stamp_to_ns(message.header.stamp) for message in messages]
    return [(stamp - stamps[0]) / 1e6 for stamp in stamps]


def test_late_subscriber_receives_all_frames(ros, video):
    camera = ros.start_node("camera_node", source=video, frame_id="camera_optical")
    ros.wait_until(lambda: "Waiting" in camera.output)
    ros.spin_for(1.5)
    infos = ros.collect_messages(CameraInfo, "camera_info")
    images = ros.collect_messages(Image, "image_raw")
    assert ros.wait_for_exit(camera) == 0

    assert get_relative_stamps_ms(images) == FRAME_TIMES_MS
    assert {(message.encoding, message.width, message.height, message.header.frame_id) for message in images} == {
        ("mono8", 64, 48, "camera_optical")
    }
    assert [message.data.tobytes() for message in images] == [image.tobytes() for image in IMAGES]
    assert [message.header for message in infos] == [message.header for message in images]
    assert (infos[0].width, infos[0].height, infos[0].k[0]) == (64, 48, 0)


@pytest.mark.slow
@pytest.mark.parametrize("grayscale", [False, True])
def test_color_video_arrives_as_offline_frames(ros, tmp_path, grayscale):
    path = tmp_path / "color.mp4"
    with write_video(path) as writer:
        for index, image in enumerate(np.random.default_rng(0).integers(0, 256, (3, 48, 64, 3), np.uint8)):
            writer.write(image, index / 25)
    frames = []
    ImageSubscriber(ros.node, lambda frame, _header: frames.append(frame), depth=10)
    assert ros.wait_for_exit(ros.start_node("camera_node", source=path, grayscale=grayscale)) == 0
    for frame, expected_frame in zip(frames, open_source(str(path)), strict=True):
        assert expected_frame.color is not None
        np.testing.assert_array_equal(frame.image, expected_frame.image)
        np.testing.assert_array_equal(frame.color, None if grayscale else expected_frame.color)


def test_speed_scales_playback_but_not_stamps(ros, video):
    arrival_times_s = {}
    ImageSubscriber(ros.node, lambda frame, _header: arrival_times_s.update({frame.time: time.monotonic()}), depth=10)
    assert ros.wait_for_exit(ros.start_node("camera_node", source=video, speed=0.5)) == 0
    assert list(arrival_times_s) == [time_ms / 1000 for time_ms in FRAME_TIMES_MS]
    assert arrival_times_s[1.0] - arrival_times_s[0.0] == pytest.approx(2.0, abs=0.6)


@pytest.mark.slow
def test_looping_bag_repeats_stamps_and_accepts_frame_id_override(ros, tmp_path):
    bag = write_camera_bag(tmp_path / "bag", [Frame(image, index / 25) for index, image in enumerate(IMAGES[:3])])
    images = ros.collect_messages(Image, "image_raw")
    ros.start_node("camera_node", source=bag, loop=True, frame_id="renamed")
    ros.wait_until(lambda: len(images) >= 6)
    assert convert_stamp_to_ns(images[0].header.stamp) == START_STAMP_NS
    assert get_relative_stamps_ms(images[:6]) == [0, 40, 80] * 2
    assert images[0].header.frame_id == "renamed"


def test_loop_keeps_stamps_increasing(ros, video):
    images = ros.collect_messages(Image, "image_raw")
    ros.start_node("camera_node", source=video, loop=True, speed=4)
    ros.wait_until(lambda: len(images) >= 24)
    assert get_relative_stamps_ms(images[:24]) == [
        start_ms + time_ms for start_ms in (0, 1040, 2080) for time_ms in FRAME_TIMES_MS
    ]


def test_stamps_start_at_simulated_time(ros, video):
    clock = ros.node.create_publisher(Clock, "clock", 1)
    ros.start_node("camera_node", "-r", f"/clock:={clock.topic_name}", source=video, use_sim_time=True)
    ros.node.create_timer(0.02, lambda: clock.publish(Clock(clock=Time(sec=42))))
    ros.wait_until(clock.get_subscription_count)
    images = ros.collect_messages(Image, "image_raw")
    ros.wait_until(lambda: images)
    assert images[0].header.stamp == Time(sec=42)


def test_large_frames_reach_best_effort_subscriber(ros, tmp_path):
    """Without the shared-memory profile nearly all of these are lost."""
    directory = tmp_path / "frames"
    directory.mkdir()
    for index in range(20):
        cv2.imwrite(str(directory / f"{index}.png"), np.zeros((1080, 1920), np.uint8))
    images = ros.collect_messages(Image, "image_raw", QoSProfile(depth=20, reliability=ReliabilityPolicy.BEST_EFFORT))
    assert ros.wait_for_exit(ros.start_node("camera_node", source=directory, folder_rate=10)) == 0
    assert len(images) >= 18


def test_parameter_service_responds_while_waiting(ros, video):
    ros.start_node("camera_node", source=video)
    [value] = ros.call_service(GetParameters, "camera_node/get_parameters", names=["source"]).values
    assert value.string_value == str(video)


@pytest.mark.parametrize(
    ("signal_number", "is_playing"), [(signal.SIGINT, True), (signal.SIGTERM, True), (signal.SIGINT, False)]
)
def test_signal_exits_without_traceback(ros, video, signal_number, is_playing):
    images = ros.collect_messages(Image, "image_raw") if is_playing else []
    camera = ros.start_node("camera_node", source=video, loop=True)
    ros.wait_until(lambda: images if is_playing else "Waiting" in camera.output)
    camera.send_signal(signal_number)
    assert ros.wait_for_exit(camera, timeout=2) == 0
    assert "Traceback" not in camera.output


@pytest.mark.parametrize(
    ("ros_args", "reason"),
    [
        ([], "source:="),
        (["-p", "source:=absent.mp4"], "absent.mp4"),
        (["-p", "speed:=0"], "speed must be from 0.01 to 100"),
    ],
)
def test_invalid_parameter_gives_one_error_line(ros, ros_args, reason):
    camera = ros.start_node("camera_node", *ros_args)
    assert ros.wait_for_exit(camera) == 1
    [line] = camera.output.splitlines()
    assert reason in line


def test_missing_parameter_file_gives_no_traceback(ros):
    camera = ros.start_node("camera_node", "--params-file", "absent.yaml")
    assert ros.wait_for_exit(camera) == 1
    assert "absent.yaml" in camera.output
    assert "Traceback" not in camera.output


def test_follow_limits_unacknowledged_frames(ros, video):
    images = ros.collect_messages(Image, "image_raw")
    posterior_publisher = ros.node.create_publisher(Classification, "answers", 10)
    ros.start_node("camera_node", source=video, speed=100, follow="answers")
    ros.wait_until(lambda: len(images) > 1)
    assert set(get_relative_stamps_ms(images)) == {0}
    posterior_publisher.publish(Classification(header=images[0].header))
    ros.wait_until(lambda: len(deduplicate_by_stamp(images)) > 2)
    ros.spin_for(0.3)
    assert get_relative_stamps_ms(deduplicate_by_stamp(images)) == FRAME_TIMES_MS[:3]
