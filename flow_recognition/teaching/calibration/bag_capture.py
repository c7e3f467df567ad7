"""Capture the views of a calibration from a bag."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from flow_recognition.errors import InputError, prefix_errors
from flow_recognition.frames.bags.bag_source import BagSource
from flow_recognition.frames.bags.message_reader import BagMessageReader, get_stamp_ns
from flow_recognition.frames.clock import NANOSECONDS_PER_SECOND
from flow_recognition.frames.frame import Frame
from flow_recognition.settings.calibration import BoardSettings, HandEyeSettings
from flow_recognition.teaching.calibration.capture import BoardView, ViewCapturer
from flow_recognition.teaching.execution.rectification import Rectifier
from flow_recognition.teaching.robot.rig import Rig


def read_bag_views(path: Path, rig: Rig, board: BoardSettings, settings: HandEyeSettings) -> list[BoardView]:
    """Return a view for every distinct pose in which the arm rests with the board in sight.

    Raises:
        InputError: The bag is unreadable, lacks an input, or has no such pose.
    """
    with prefix_errors(str(path)):
        source = BagSource(str(path), path, settings.image_topic)
        reader = BagMessageReader(path)
        joint_states = _read_topic(reader, settings.joint_topic, "sensor_msgs/msg/JointState", "set --joint-topic")
        urdf_text = None
        if rig.urdf_path is None:
            descriptions = _read_topic(reader, settings.description_topic, "std_msgs/msg/String", "pass --urdf")
            urdf_text = next(descriptions).data
    calibration = source.read_calibration()
    if calibration is None:
        raise InputError(f"{path}: has no camera_info beside its images; record that topic too")
    capturer = ViewCapturer(rig, urdf_text, board, Rectifier.from_calibration(calibration))

    views = []
    joint_stamp_ns = 0
    latest_status = "the arm never rests for 0.5 s"
    for frame in source:
        assert frame.bag_metadata is not None
        while joint_stamp_ns <= frame.bag_metadata.stamp:
            joint_state = next(joint_states, None)
            if joint_state is None:
                break
            joint_stamp_ns = get_stamp_ns(joint_state)
            capturer.add_joint_state(joint_stamp_ns / NANOSECONDS_PER_SECOND, joint_state.name, joint_state.position)
        view = capturer.update(Frame(frame.image, frame.bag_metadata.stamp / NANOSECONDS_PER_SECOND))
        if view:
            views.append(view)
        latest_status = capturer.status or latest_status
    if not views:
        raise InputError(f"{path}: has no usable pose: {latest_status}")
    return views


def _read_topic(reader: BagMessageReader, name: str, message_type: str, remedy: str) -> Iterator[Any]:
    """Return the messages of the topic `name`, or else of the only topic that is `name` in a namespace."""
    candidates = [topic for topic in reader.topics if topic.type == message_type]
    matches = [topic for topic in candidates if topic.name.lstrip("/") == name.lstrip("/")]
    matches = matches or [topic for topic in candidates if topic.name.endswith(f"/{name}")]
    if len(matches) != 1:
        topic_names = ", ".join(topic.name for topic in candidates) or "none"
        raise InputError(f"the bag has no topic {name}; {remedy}. Its {message_type} topics: {topic_names}")
    return (message for _, message in reader.read_messages(matches[0]))
