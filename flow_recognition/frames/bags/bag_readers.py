"""One interface to ROS 1 bags, ROS 2 bags and MCAP files: their topics, and a topic's serialized messages."""

import os
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import quote

import yaml
import zstandard
from mcap.reader import make_reader
from rosbags import rosbag1, rosbag2

from flow_recognition.common.paths import is_directory, is_file
from flow_recognition.errors import InputError


class BagTopic(NamedTuple):
    """A recorded topic.

    Attributes:
        type: The message type as ROS 2 spells it, such as ``sensor_msgs/msg/Image``.
        serialization: "ros1" or "cdr".
    """

    name: str
    type: str
    serialization: str


class _UriSafePath(Path):
    """A path that is percent-encoded in f-strings.

    ``rosbags`` formats the path into an SQLite URI without quoting it, and there ``#``, ``?`` and ``%`` are syntax.
    """

    def __format__(self, format_spec: str) -> str:
        return quote(os.fsencode(self))


class RosbagReader:
    """Reads a ``.bag`` or ``.db3`` file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._is_ros1 = path.suffix.lower() == ".bag"

    def count_messages(self) -> Counter[BagTopic]:
        """Return the message count of every topic."""
        counts: Counter[BagTopic] = Counter()
        with self._open_reader() as reader:
            for connection in reader.connections:
                topic = BagTopic(connection.topic, connection.msgtype, "ros1" if self._is_ros1 else "cdr")
                counts[topic] += connection.msgcount
        return counts

    def read_messages(self, topic: BagTopic) -> Generator[tuple[int, bytes]]:
        """Yield the receive time in nanoseconds and the serialized bytes of every message on `topic`."""
        with self._open_reader() as reader:
            connections = [
                connection
                for connection in reader.connections
                if connection.topic == topic.name and connection.msgtype == topic.type
            ]
            if not connections:  # One file of a split bag may lack the topic; rosbags would then read all topics.
                return
            for _, receive_time_ns, data in reader.messages(connections):
                yield receive_time_ns, data

    def _open_reader(self) -> rosbag1.Reader | rosbag2.Reader:
        return rosbag1.Reader(self._path) if self._is_ros1 else rosbag2.Reader(_UriSafePath(self._path))


class McapReader:
    """Reads a single ``.mcap`` file. ``rosbags`` rejects those that hold ROS 1 messages."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def count_messages(self) -> Counter[BagTopic]:
        """Return the message count of every topic."""
        with self._path.open("rb") as file:
            reader = make_reader(file)
            summary = reader.get_summary()
            if summary and summary.statistics and summary.channels and summary.schemas:
                channel_counts = []
                for channel_id, count in summary.statistics.channel_message_counts.items():
                    channel = summary.channels[channel_id]
                    channel_counts.append((summary.schemas.get(channel.schema_id), channel, count))
            else:  # The summary is optional.
                messages = reader.iter_messages(log_time_order=False)
                channel_counts = [(schema, channel, 1) for schema, channel, _ in messages]
        counts: Counter[BagTopic] = Counter()
        for schema, channel, count in channel_counts:
            if schema and channel.message_encoding in ("ros1", "cdr"):
                type_name = schema.name if "/msg/" in schema.name else schema.name.replace("/", "/msg/")
                counts[BagTopic(channel.topic, type_name, channel.message_encoding)] += count
        return counts

    def read_messages(self, topic: BagTopic) -> Generator[tuple[int, bytes]]:
        """Yield the receive time in nanoseconds and the serialized bytes of every message on `topic`."""
        with self._path.open("rb") as file:
            reader = make_reader(file, validate_crcs=True)
            summary = reader.get_summary()
            # Without an index, as rosbag2's "fastwrite" leaves a file, sorting would hold every image in memory.
            has_index = bool(summary and summary.chunk_indexes)
            for _, _, message in reader.iter_messages(topics=[topic.name], log_time_order=has_index):
                yield message.log_time, message.data


class DirectoryReader:
    """Reads a ROS 2 bag directory, one storage file at a time.

    ``rosbags`` decompresses all the files at once, and skips a topic whose QoS differs between the metadata and the
    storage file, as it does in some bags that ``rosbag2`` writes.
    """

    def __init__(self, path: Path) -> None:
        metadata_bytes = (path / "metadata.yaml").read_bytes()
        self._metadata = yaml.safe_load(metadata_bytes)["rosbag2_bagfile_information"]
        self._compression_mode = (self._metadata.get("compression_mode") or "").lower()
        self._storage_files = [path / PurePath(name).name for name in self._metadata["relative_file_paths"]]
        for storage_file in self._storage_files:
            if not is_file(storage_file):
                raise InputError(f"{storage_file.name}, which metadata.yaml lists, is missing")

    def count_messages(self) -> Counter[BagTopic]:
        """Return the message count of every topic."""
        counts: Counter[BagTopic] = Counter()
        for entry in self._metadata["topics_with_message_count"]:
            topic = entry["topic_metadata"]
            counts[BagTopic(topic["name"], topic["type"], topic["serialization_format"])] += entry["message_count"]
        return counts

    def read_messages(self, topic: BagTopic) -> Generator[tuple[int, bytes]]:
        """Yield the receive time in nanoseconds and the serialized bytes of every message on `topic`."""
        open_storage = _decompress_file if self._compression_mode == "file" else nullcontext
        for storage_file in self._storage_files:
            with open_storage(storage_file) as path:
                for receive_time_ns, data in create_reader(path).read_messages(topic):
                    yield receive_time_ns, zstandard.decompress(data) if self._compression_mode == "message" else data


def create_reader(path: Path) -> RosbagReader | McapReader | DirectoryReader:
    """Return the reader for a bag directory, or for a file by its suffix."""
    if is_directory(path):
        return DirectoryReader(path)
    return McapReader(path) if path.suffix.lower() == ".mcap" else RosbagReader(path)


@contextmanager
def _decompress_file(compressed_path: Path) -> Iterator[Path]:
    """Yield the path of a temporary, decompressed copy of a Zstandard file."""
    with TemporaryDirectory() as directory:
        path = Path(directory, compressed_path.stem)
        with compressed_path.open("rb") as compressed_file, path.open("wb") as file:
            zstandard.ZstdDecompressor().copy_stream(compressed_file, file)
        yield path
