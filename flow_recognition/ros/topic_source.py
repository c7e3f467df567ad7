"""A live image topic as a `FrameSource`, for use outside a node."""

import os
import time
from collections import deque
from collections.abc import Iterator

from rclpy.exceptions import InvalidTopicNameException
from rclpy.validate_topic_name import validate_topic_name

from flow_recognition.errors import InputError
from flow_recognition.frames.frame import Frame
from flow_recognition.frames.source import FrameSource
from flow_recognition.messages.timestamps import StampRepair
from flow_recognition.ros.inputs.frame_queue import RECORDING_QUEUE_DEPTH, ContinuousClock
from flow_recognition.ros.inputs.image_subscriber import INPUT_TIMEOUT_S, ImageSubscriber
from flow_recognition.ros.support.client_node import create_client_node

_SPIN_TIMEOUT_S = 0.1


class TopicSource(FrameSource):
    """Waits indefinitely for the first image, and raises `InputError` when the images stop.

    Args:
        name: The image topic.
        queue_depth: The maximum number of unread images. A slow reader loses the oldest.
    """

    live = True

    def __init__(self, name: str, queue_depth: int = RECORDING_QUEUE_DEPTH) -> None:
        super().__init__(name)
        self._queue_depth = queue_depth
        try:
            validate_topic_name(name)
        except InvalidTopicNameException as error:
            raise InputError(f"{name}: is not the name of a topic") from error

    def _read(self) -> Iterator[Frame]:
        pending_frames = deque[Frame]()
        last_arrival_s = None
        clock = ContinuousClock()
        with create_client_node(f"topic_source_{os.getpid()}", "/") as (node, executor):
            ImageSubscriber(
                node, lambda frame, _: pending_frames.append(frame), self.name, self._queue_depth, StampRepair()
            )
            while last_arrival_s is None or time.monotonic() - last_arrival_s < INPUT_TIMEOUT_S:
                executor.spin_once(timeout_sec=_SPIN_TIMEOUT_S)
                while pending_frames:
                    yield clock.retime_frame(pending_frames.popleft())
                    last_arrival_s = time.monotonic()
        raise InputError(f"no image has come for {INPUT_TIMEOUT_S:g} s")
