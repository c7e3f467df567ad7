"""The source of a command when the command line names none."""

from importlib.util import find_spec

from flow_recognition.cli.output.terminal import print_status
from flow_recognition.errors import InputError
from flow_recognition.frames.source import FrameSource

_DEFAULT_CAMERA = "0"


def open_default_source(topic: str) -> str | FrameSource:
    """Return the live ROS `topic`, or the default camera if `topic` is empty."""
    return open_topic_source(topic) if topic else _DEFAULT_CAMERA


def open_topic_source(topic: str, queue_depth: int | None = None) -> FrameSource:
    """Return the live ROS `topic`. By default, `queue_depth` is that of a recording, which needs every image."""
    if not find_spec("rclpy"):
        raise InputError("a live topic needs ROS 2: source its setup file, or run `make setup`")
    from flow_recognition.ros.inputs.frame_queue import RECORDING_QUEUE_DEPTH
    from flow_recognition.ros.topic_source import TopicSource

    source = TopicSource(topic, queue_depth or RECORDING_QUEUE_DEPTH)
    print_status(f"Waiting for images on {topic}")
    return source
