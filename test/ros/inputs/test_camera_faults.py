"""Unusual and invalid camera input. One flow_node and one tracker_node must survive all of these tests."""

import signal
import time
from dataclasses import replace
from itertools import cycle

import cv2
import numpy as np
import pytest
from event_rig import EventRig, assert_events_close, assert_events_equal, frame_to_message
from flow_feed import FRAME_ID, make_header
from rclpy.serialization import deserialize_message, serialize_message
from ros_harness import RosHarness
from rosbags.rosbag2 import Reader, Writer
from rosbags.typesys import Stores, get_typestore
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from flow_recognition import Frame, detect, load_model, watch
from flow_recognition.frames.images.ros_encodings import ENCODINGS
from flow_recognition.messages.detections import read_posterior
from flow_recognition.messages.timestamps import SECOND_NS, convert_stamp_to_ns, make_header_message
from flow_recognition.ros.support.publisher_sink import make_ros_message


@pytest.fixture(scope="module")
def rig(tmp_path_factory, demo_model, one_event):
    with RosHarness(tmp_path_factory.mktemp("rig")) as ros:
        rig = EventRig(ros, demo_model)
        rig.wait_for_discovery(one_event.frames[0])
        yield rig


@pytest.fixture
def images(one_event):
    return [frame_to_message(frame) for frame in one_event.frames]


def encode_frame(frame, encoding, padding, is_big_endian):
    grey = frame.image
    width, height = frame.size
    if encoding.startswith("nv"):
        rows = np.vstack([grey, np.full((height // 2, width), 128, np.uint8)])
    elif encoding in ("yuv422", "uyvy", "yuv422_yuy2", "yuyv"):
        planes = [np.full_like(grey, 128), grey]
        rows = np.dstack(planes if encoding in ("yuv422", "uyvy") else planes[::-1]).reshape(height, -1)
    else:
        rows = grey.repeat(ENCODINGS[encoding].channels, axis=1)
    if encoding.endswith("16"):  # The two bytes differ, so that their order matters.
        rows = (rows.astype(np.int32) * 257 + np.where(rows < 128, 100, -100)).astype(">u2" if is_big_endian else "<u2")
    rows = np.pad(rows.view(np.uint8), ((0, 0), (0, padding)), constant_values=77)
    fields = {"encoding": encoding, "is_bigendian": int(is_big_endian), "step": rows.shape[1], "data": rows.ravel()}
    return make_ros_message(
        "sensor_msgs/msg/Image", header=make_header(frame.time), width=width, height=height, **fields
    )


@pytest.mark.parametrize("is_bayer", [False, True], ids=["plain", "bayer"])
def test_raw_encodings_give_events_of_mono8(rig, one_event, is_bayer):
    """The encoding changes with every frame. Demosaicing blurs a little; the others lose nothing."""
    names = [name for name in ENCODINGS if name.startswith("bayer") == is_bayer]
    formats = [(name, padding, is_big_endian) for padding, is_big_endian in [(0, False), (6, True)] for name in names]
    assert len(formats) <= len(one_event.frames)
    events = rig.play_stream(
        [encode_frame(frame, *image_format) for frame, image_format in zip(one_event.frames, cycle(formats))]
    )
    assert_events_match = assert_events_close if is_bayer else assert_events_equal
    assert_events_match(events, one_event.events)


@pytest.mark.parametrize(("image_format", "suffix"), [("png", ".png"), ("rgb8; jpeg compressed bgr8", ".jpg")])
def test_compressed_images_give_events_of_mono8(rig, one_event, request, image_format, suffix):
    def compress_frame(frame):
        data = cv2.imencode(suffix, cv2.cvtColor(frame.image, cv2.COLOR_GRAY2BGR))[1].ravel()
        return make_ros_message(
            "sensor_msgs/msg/CompressedImage", header=make_header(frame.time), format=image_format, data=data
        )

    request.addfinalizer(rig.replace_camera)
    rig.replace_camera(CompressedImage, "image_raw/compressed")
    events = rig.play_stream([compress_frame(frame) for frame in one_event.frames])
    assert_events_match = assert_events_equal if suffix == ".png" else assert_events_close
    assert_events_match(events, one_event.events)


def test_invalid_images_are_counted_without_changing_events(rig, one_event, images):
    def make_invalid_image(encoding="mono8", width=64, height=48, step=256, size=64 * 48 * 4):
        return Image(encoding=encoding, width=width, height=height, step=step, data=bytes(size))

    invalid_images = [
        *(make_invalid_image(encoding) for encoding in ("16UC1", "32FC1", "sepia", "")),
        make_invalid_image(size=100),
        make_invalid_image(step=0),
        make_invalid_image(width=10, height=10),
        make_invalid_image(height=1),
        make_invalid_image(width=2**32 - 1, height=2**32 - 1),
        Image(),
    ]
    initial_status = rig.ros.wait_for_diagnostics("flow_node")
    initial_warning_count = rig.flow_node.output.count("Skipping")
    rig.restart_stream(images[0])
    start = time.monotonic()
    for index, image in enumerate(images):
        rig.publish_image(invalid_images[index % len(invalid_images)])
        rig.process_image(image)
    assert_events_equal(rig.take_events(), one_event.events)
    assert rig.flow_node.output.count("Skipping") - initial_warning_count <= 1 + (time.monotonic() - start) // 10
    assert "Skipping" in rig.flow_node.output
    rig.ros.wait_for_diagnostics(
        "flow_node", lambda status: status["refused"] == initial_status["refused"] + len(images)
    )


@pytest.mark.parametrize("size", [(16, 16), (17, 4001), (8192, 16), (333, 77)])
def test_extreme_image_sizes_are_processed(rig, size):
    noise = np.random.default_rng(0).integers(0, 256, size[::-1], np.uint8)
    for index in range(6):
        rig.process_image(frame_to_message(Frame(np.roll(noise, index, axis=1), index / 25), offset_s=size[0] * 10))


@pytest.mark.parametrize("node", ["flow_node", "tracker_node"])
def test_stalled_node_drops_and_counts_old_frames(rig, node):
    ros = rig.ros
    process = getattr(rig, node)
    first, *images = (frame_to_message(Frame(np.zeros((48, 64), np.uint8), index / 25)) for index in range(31))
    flows = []
    flow_subscription = ros.node.create_subscription(Image, "flow", flows.append, 100)
    ros.wait_until(flow_subscription.get_publisher_count)
    rig.restart_stream(first)
    rig.process_image(first)
    initial_status = ros.wait_for_diagnostics(node, lambda status: not status["rate (Hz)"])
    rig.posteriors.clear()
    process.send_signal(signal.SIGSTOP)  # Slower than any camera, on any machine.
    try:
        for image in images:
            rig.publish_image(image)
            ros.wait_until(lambda image=image: node == "flow_node" or (flows and flows[-1].header == image.header))
    finally:
        process.send_signal(signal.SIGCONT)
    ros.wait_until(lambda: rig.has_result_for(images[-1]))
    ros.node.destroy_subscription(flow_subscription)

    final_status = ros.wait_for_diagnostics(node, lambda status: not status["rate (Hz)"])
    handled_count = final_status["handled"] - initial_status["handled"]
    dropped_count = final_status["dropped"] - initial_status["dropped"]
    assert handled_count + dropped_count == len(images)
    assert len(rig.posteriors) <= handled_count < dropped_count


@pytest.mark.parametrize("change", ["size", "gap"])
def test_size_change_or_gap_restarts_stream(rig, one_event, change):
    """The change occurs a third into the event. The partial event must not affect the new stream."""
    [event] = one_event.events
    frames = one_event.frames
    initial_frames = [frame for frame in frames if frame.time < (2 * event.start + event.end) / 3]
    if change == "size":
        initial_frames = [replace(frame, image=cv2.resize(frame.image, None, fx=2, fy=2)) for frame in initial_frames]
    offset_s = initial_frames[-1].time + (0.04 if change == "size" else 3.0)
    events = rig.play_stream(
        [*map(frame_to_message, initial_frames), *(frame_to_message(frame, offset_s) for frame in frames)]
    )
    assert_events_equal(events, [replace(event, start=event.start + offset_s, end=event.end + offset_s)])


@pytest.mark.parametrize("first_stamp", [0, 1_700_000_000 * SECOND_NS], ids=["simulated", "dated"])
def test_looping_bag_gives_offline_events_on_every_loop(rig, one_event, demo_model, tmp_path, first_stamp):
    store = get_typestore(Stores.ROS2_JAZZY)
    with Writer(tmp_path / "bag", version=9) as writer:
        connection = writer.add_connection("/image_raw", "sensor_msgs/msg/Image", typestore=store)
        for frame in one_event.frames:
            image = frame_to_message(frame)
            stamp = first_stamp + round(frame.time * SECOND_NS)
            image.header = make_header_message(make_ros_message, stamp, FRAME_ID)
            writer.write(connection, stamp, serialize_message(image))
    with Reader(tmp_path / "bag") as reader:
        recorded = [deserialize_message(bytes(data), Image) for _, _, data in reader.messages()]

    later = frame_to_message(one_event.frames[0])
    later.header = make_header_message(make_ros_message, first_stamp + 100 * SECOND_NS, FRAME_ID)
    rig.process_image(later)
    loops = []
    for _ in range(2):
        rig.take_events()
        for image in recorded:
            rig.process_image(image)
        loops.append(rig.take_events(recorded[0].header))
    assert loops[0] == loops[1]
    assert_events_equal(loops[0], list(detect(load_model(demo_model), tmp_path / "bag")))


def test_repeated_zero_and_backward_stamps_do_not_change_events(rig, one_event, images):
    rig.restart_stream(images[0])
    for index, image in enumerate(images):
        rig.process_image(image)
        extra_image = frame_to_message(one_event.frames[-index])
        extra_image.header = [image.header, Header(), images[max(index - 2, 0)].header][index % 3]
        rig.publish_image(extra_image)
    assert_events_equal(rig.take_events(), one_event.events)


def test_unstamped_images_use_publication_time(rig, one_event, demo_model):
    def publish_unstamped(frame):
        image = frame_to_message(frame)
        image.header = Header()
        rig.publish_image(image)

    def list_new_headers():
        return [
            posterior.header for posterior in rig.posteriors if convert_stamp_to_ns(posterior.header.stamp) >= start
        ]

    start = time.time_ns()
    first = one_event.frames[0]
    while not list_new_headers():
        publish_unstamped(first)
        rig.ros.spin_for(0.1)
    rig.ros.spin_for(1.1)  # A gap, which starts a new stream.
    rig.take_events()
    start = time.time_ns()
    for number, frame in enumerate(one_event.frames, 1):
        rig.ros.wait_until(lambda due_ns=start + frame.time * SECOND_NS: time.time_ns() >= due_ns)
        publish_unstamped(frame)
        rig.ros.wait_until(lambda number=number: len(list_new_headers()) == number)

    # A loaded machine delays the images, so the offline run uses their actual publication times.
    stamps = [convert_stamp_to_ns(header.stamp) for header in list_new_headers()]
    restamped_frames = [
        Frame(frame.image, (stamp_ns - stamps[0]) / SECOND_NS)
        for frame, stamp_ns in zip(one_event.frames, stamps, strict=True)
    ]
    offline = list(watch(load_model(demo_model), [*restamped_frames, Frame(first.image, 1e3)]))[:-1]
    assert stamps[-1] - start >= one_event.frames[-1].time * SECOND_NS
    assert read_posterior(rig.posteriors[-1]) == pytest.approx(offline[-1].estimate.probabilities, abs=0.05)
    expected_labels = [event.label for result in offline for event in result.estimate.events]
    assert [event.label for event in rig.take_events()] == expected_labels
    assert "stand still" in rig.flow_node.output


def test_diagnostics_report_rate_delay_and_effective_sample_size(rig, one_event, images):
    [event] = one_event.events
    rig.restart_stream(images[0])
    onset_time = event.start + (event.end - event.start) / 8
    for frame in one_event.frames:
        if frame.time < onset_time:
            rig.process_image(frame_to_message(frame))
    # The rest plays in slow motion, at 10 Hz, so that the event outlasts several reports.
    later_images = (frame_to_message(frame) for frame in one_event.frames if frame.time >= onset_time)
    camera = rig.ros.node.create_timer(0.1, lambda: rig.publish_image(next(later_images)))
    status = rig.ros.wait_for_diagnostics(
        "tracker_node", lambda status: status["level"] == 0 and status["rate (Hz)"] < 13 and status["tracks"] > 0
    )
    rig.ros.node.destroy_timer(camera)
    assert 0 < status["delay (ms)"] <= status["longest delay (ms)"]
    assert 1 <= status["effective sample size"] < status["samples"]
    assert "age (ms)" not in status  # The stamps are years old.
    assert rig.ros.wait_for_diagnostics("tracker_node", lambda status: not status["rate (Hz)"])["summary"] == "No input"
