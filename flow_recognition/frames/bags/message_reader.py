"""The deserialized messages of a ROS 1 or ROS 2 bag, with damage reported as `InputError`."""

import errno
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

from rosbags.typesys import Stores, get_typestore

from flow_recognition.common.paths import is_file
from flow_recognition.errors import InputError, prefix_errors
from flow_recognition.frames.bags.bag_readers import BagTopic, create_reader
from flow_recognition.frames.clock import NANOSECONDS_PER_SECOND
from flow_recognition.frames.video.truncation import check_not_truncated

_MAX_DETAIL_LENGTH = 200

_load_type_store = cache(get_typestore)

type BagMessage = tuple[int, Any]  # The receive time in nanoseconds, and the deserialized message.


class BagMessageReader:
    """Reads any topic of a standard message type.

    Attributes:
        message_counts: By topic.
        topics: The topics that have messages.
    """

    def __init__(self, path: Path) -> None:
        if is_file(path):
            check_not_truncated(path)
        for database in path.glob("*.db3"):
            with prefix_errors(database.name):
                check_not_truncated(database)
        with _convert_reader_errors("is not a bag, or its header or index is damaged or truncated"):
            self._reader = create_reader(path)
            self.message_counts = self._reader.count_messages()
        self.topics = [topic for topic in self.message_counts if self.message_counts[topic]]

    def read_messages(self, topic: BagTopic) -> Generator[BagMessage]:
        """Yield the messages of `topic`, in the order of receipt."""
        with closing(self._reader.read_messages(topic)) as entries:
            for index in count():
                with _convert_reader_errors(f"is damaged or truncated at message {index} of {topic.name}"):
                    entry = next(entries, None)
                    if entry is None:
                        return
                    receive_time_ns, data = entry
                    message = _deserialize(topic, data)
                yield receive_time_ns, message


def get_stamp_ns(message: Any) -> int:
    """Return the stamp in the header of `message`, in nanoseconds."""
    return int(message.header.stamp.sec * NANOSECONDS_PER_SECOND + message.header.stamp.nanosec)


def _deserialize(topic: BagTopic, data: bytes) -> Any:
    # These types are the same in every distribution, and bags before Iron hold no definitions.
    if topic.serialization != "ros1":
        return _load_type_store(Stores.ROS2_JAZZY).deserialize_cdr(data, topic.type)
    # Like ROS 1 itself, and unlike `deserialize_ros1`, ignore trailing bytes: the RealSense SDK appends a field.
    type_store = _load_type_store(Stores.ROS1_NOETIC)
    definition = type_store.get_msgdef(topic.type)
    return definition.deserialize_ros1(data, 0, definition.cls, type_store)[0]


@contextmanager
def _convert_reader_errors(description: str) -> Iterator[None]:
    """Convert whatever SQLite, struct or a decompressor raises to an `InputError` that starts with `description`."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        for cause in (error, error.__cause__):
            # A failed system call, such as a denied read, is no damage. A seek to a negative offset is.
            if isinstance(cause, OSError) and cause.errno not in (None, errno.EINVAL):
                raise InputError(f"cannot be read: {cause.strerror}") from error
        detail = " ".join(str(error).split())[:_MAX_DETAIL_LENGTH] or type(error).__name__
        raise InputError(f"{description} ({detail})") from error
