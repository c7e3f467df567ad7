"""Find the depth topic of a bag, and pair its images with the frames."""

from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from typing import Any

from flow_recognition.common.array_types import Float32Array
from flow_recognition.errors import InputError
from flow_recognition.frames.bags.bag_readers import BagTopic
from flow_recognition.frames.bags.message_decoder import is_depth_topic_name
from flow_recognition.frames.bags.message_reader import BagMessage, BagMessageReader, get_stamp_ns
from flow_recognition.frames.clock import NANOSECONDS_PER_SECOND
from flow_recognition.frames.depth import MAX_DEPTH_OFFSET_NS, check_depth_frame_id, check_depth_shape
from flow_recognition.frames.frame import BagMetadata, Frame
from flow_recognition.frames.images.depth_encodings import decode_depth_message, is_depth_message

_MAX_RECEIVE_LEAD_NS = 2 * NANOSECONDS_PER_SECOND
"""A depth image that was received this long before a frame is skipped, even if its stamp is later."""


def find_depth_topics(reader: BagMessageReader, image_topics: Iterable[BagTopic]) -> dict[BagTopic, str]:
    """Return the frame ID of every topic that has both the name and the encoding of depth."""
    frame_ids = {}
    for topic in image_topics:
        if is_depth_topic_name(topic.name):
            message = read_first_message(reader, topic)
            if message and is_depth_message(message):
                frame_ids[topic] = message.header.frame_id
    return frame_ids


def read_first_message(reader: BagMessageReader, topic: BagTopic) -> Any | None:
    """Return the first message of `topic`, or None if it is damaged."""
    with suppress(InputError), closing(reader.read_messages(topic)) as messages:
        return next((message for _, message in messages), None)
    return None


def select_depth_topic(depth_frame_ids: dict[BagTopic, str], image_frame_id: str) -> BagTopic:
    """Return the topic that is registered to the images. Of a raw topic and its transports, the raw one sorts first.

    Raises:
        InputError: None of the topics is in the frame of the images.
    """
    topic = min(depth_frame_ids, key=lambda topic: (depth_frame_ids[topic] != image_frame_id, topic.name))
    try:
        check_depth_frame_id(depth_frame_ids[topic], image_frame_id)
    except InputError as error:
        raise InputError(f"{topic.name} is ignored: {error}") from error
    return topic


class BagDepthReader:
    """A `DepthReader` that warns about unusable depth and continues, so that it never costs the 2D results."""

    def __init__(self, reader: BagMessageReader, topic: BagTopic, log_warning: Callable[[str], None]) -> None:
        self._topic = topic
        self._log_warning = log_warning
        self._messages = reader.read_messages(topic)
        self._previous: BagMessage | None = None
        self._next = self._read_message()
        self._has_paired_frame = False
        self._has_unpaired_frame = False

    def read_depth(self, frame: Frame) -> Float32Array | None:
        """Return the depth image whose stamp is nearest to that of `frame`, if it is near enough."""
        assert frame.bag_metadata is not None
        stamp_ns = frame.bag_metadata.stamp
        while self._next and _precedes_frame(self._next, frame.bag_metadata):
            self._previous = self._next
            self._next = self._read_message()
        candidates = [entry[1] for entry in (self._previous, self._next) if entry]
        message = min(candidates, key=lambda candidate: abs(get_stamp_ns(candidate) - stamp_ns), default=None)
        if message is None or abs(get_stamp_ns(message) - stamp_ns) > MAX_DEPTH_OFFSET_NS:
            self._has_unpaired_frame = True
            return None
        self._has_paired_frame = True
        try:
            depth = decode_depth_message(message)
            check_depth_shape(depth, frame.size)
        except InputError as error:
            self._log_warning(f"skipping depth images on {self._topic.name}: {error}")
            return None
        return depth

    def close(self) -> None:
        """Close the bag."""
        self._messages.close()
        if self._has_unpaired_frame and not self._has_paired_frame:
            self._log_warning(
                f"no stamp on {self._topic.name} is within {MAX_DEPTH_OFFSET_NS / 1e6:g} ms of an image's; "
                "stamp both with the same clock"
            )

    def _read_message(self) -> BagMessage | None:
        try:
            return next(self._messages, None)
        except InputError as error:
            self._log_warning(f"the rest of the depth is skipped: the bag {error}")
            return None


def _precedes_frame(entry: BagMessage, metadata: BagMetadata) -> bool:
    receive_time_ns, message = entry
    return get_stamp_ns(message) < metadata.stamp or receive_time_ns < metadata.receive_time - _MAX_RECEIVE_LEAD_NS
