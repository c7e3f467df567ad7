"""Generate the same frames at any resolution and length, and write them in every source format."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from benchmarks.support.harness import GESTURE_LABELS, list_labelled_clips
from flow_recognition.frames.frame import Frame
from flow_recognition.frames.sources import open_source
from flow_recognition.frames.video.video_writer import write_video

FRAME_RATE_HZ = 30
_GESTURE_CLIP_STRIDE = 9
_NANOSECONDS_PER_SECOND = 10**9
_FIRST_STAMP_S = 1
_IMAGE_TYPE = "sensor_msgs/msg/Image"
_COMPRESSED_IMAGE_TYPE = "sensor_msgs/msg/CompressedImage"


def select_gesture_clips() -> list[Path]:
    """Return three of the 27 gesture clips."""
    return list_labelled_clips(GESTURE_LABELS)[::_GESTURE_CLIP_STRIDE]


def read_frames(clips: Iterable[Path]) -> Iterator[Frame]:
    """Yield the frames of all `clips` in sequence."""
    for clip in clips:
        yield from open_source(clip)


def resize_frames(frames: Iterable[Frame], size: tuple[int, int]) -> Iterator[Frame]:
    """Yield the frames resized to `size`, which is (width, height)."""
    for frame in frames:
        image = cv2.resize(frame.image, size, interpolation=cv2.INTER_AREA)
        yield Frame(np.asarray(image, np.uint8), frame.time)


def restamp_frames(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Yield the frames with times that start at zero and advance at `FRAME_RATE_HZ`."""
    for frame_index, frame in enumerate(frames):
        yield Frame(frame.image, frame_index / FRAME_RATE_HZ)


def generate_gesture_frames(size: tuple[int, int], frame_count: int) -> Iterator[Frame]:
    """Yield `frame_count` frames of `size` (width, height) from a loop of three recorded gesture clips."""
    frames = resize_frames(read_frames(select_gesture_clips()), size)
    return restamp_frames(islice(cycle(frames), frame_count))


def write_h264_video(path_stem: Path, frames: Iterable[Frame]) -> Path:
    """Write `frames` to `path_stem` with the suffix .mp4, and return that path."""
    video_path = path_stem.with_suffix(".mp4")
    with write_video(video_path) as video:
        for frame in frames:
            video.write(frame.image, frame.time)
    return video_path


def _write_image_directory(directory: Path, frames: Iterable[Frame], suffix: str) -> Path:
    directory.mkdir()
    for frame_index, frame in enumerate(frames):
        colour_image = cv2.cvtColor(frame.image, cv2.COLOR_GRAY2BGR)
        cv2.imwrite(str(directory / f"{frame_index}{suffix}"), colour_image)
    return directory


def _write_ros1_bag(path_stem: Path, frames: Iterable[Frame]) -> Path:
    bag_path = path_stem.with_suffix(".bag")
    type_store = get_typestore(Stores.ROS1_NOETIC)
    with rosbag1.Writer(bag_path) as writer:
        connection = writer.add_connection("/image_raw", _IMAGE_TYPE, typestore=type_store)
        for frame in frames:
            stamp_ns, message = _make_image_message(type_store, _IMAGE_TYPE, frame, seq=0)
            writer.write(connection, stamp_ns, type_store.serialize_ros1(message, _IMAGE_TYPE))
    return bag_path


def _write_ros2_bag(
    bag_path: Path, frames: Iterable[Frame], storage: rosbag2.StoragePlugin, message_type: str = _IMAGE_TYPE
) -> Path:
    type_store = get_typestore(Stores.ROS2_JAZZY)
    with rosbag2.Writer(bag_path, version=9, storage_plugin=storage) as writer:
        connection = writer.add_connection("/image_raw", message_type, typestore=type_store)
        for frame in frames:
            stamp_ns, message = _make_image_message(type_store, message_type, frame)
            writer.write(connection, stamp_ns, type_store.serialize_cdr(message, message_type))
    return bag_path


def _make_image_message(
    type_store: Typestore, message_type: str, frame: Frame, **header_fields: int
) -> tuple[int, object]:
    """Return the stamp in nanoseconds and a message with `frame` in colour, as a camera driver publishes it."""
    stamp_ns = round((_FIRST_STAMP_S + frame.time) * _NANOSECONDS_PER_SECOND)
    stamp = type_store.types["builtin_interfaces/msg/Time"](*divmod(stamp_ns, _NANOSECONDS_PER_SECOND))
    header = type_store.types["std_msgs/msg/Header"](stamp=stamp, frame_id="camera", **header_fields)
    colour_image = cv2.cvtColor(frame.image, cv2.COLOR_GRAY2BGR)
    message_class = type_store.types[message_type]
    if message_type == _COMPRESSED_IMAGE_TYPE:
        _, jpeg_bytes = cv2.imencode(".jpg", colour_image)
        return stamp_ns, message_class(header, format="jpeg", data=np.ravel(jpeg_bytes))
    width, height = frame.size
    message = message_class(header, height, width, "bgr8", is_bigendian=0, step=3 * width, data=colour_image.ravel())
    return stamp_ns, message


SOURCE_WRITERS: dict[str, Callable[[Path, Iterable[Frame]], Path]] = {
    "H.264 video": write_h264_video,
    "JPEG directory": partial(_write_image_directory, suffix=".jpg"),
    "PNG directory": partial(_write_image_directory, suffix=".png"),
    "ROS 1 bag": _write_ros1_bag,
    "ROS 2 bag, SQLite": partial(_write_ros2_bag, storage=rosbag2.StoragePlugin.SQLITE3),
    "ROS 2 bag, MCAP": partial(_write_ros2_bag, storage=rosbag2.StoragePlugin.MCAP),
    "ROS 2 bag, MCAP of JPEG": partial(
        _write_ros2_bag, storage=rosbag2.StoragePlugin.MCAP, message_type=_COMPRESSED_IMAGE_TYPE
    ),
}
"""For every source format, a function that takes a path without a suffix and frames, and returns the written path."""
