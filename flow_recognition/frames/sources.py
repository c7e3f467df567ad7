"""Open a frame source of any kind. The libraries of each kind are imported only when it is used."""

import os
from pathlib import Path

from flow_recognition.common.paths import is_directory, is_file, path_exists
from flow_recognition.errors import InputError, prefix_errors
from flow_recognition.frames.file_types import (
    BAG_SUFFIXES,
    VIDEO_SUFFIXES,
    is_bag_directory,
    is_hidden,
    list_image_files,
)
from flow_recognition.frames.source import FrameSource
from flow_recognition.frames.urls import is_rtsp_url, is_url, redact_credentials
from flow_recognition.settings import SourceSettings

__all__ = ["FrameSource", "is_live_source", "is_recording_path", "open_source"]

_CAMERA_DEVICE_PREFIX = "/dev/video"


def open_source(source: str | Path, settings: SourceSettings = SourceSettings()) -> FrameSource:
    """Return the frame source that `source` names.

    Args:
        source: The path of a video, image directory or bag; the index or device of a V4L2 camera; or an RTSP URL.
        settings: The bag topic, frame rates and camera mode.

    Raises:
        InputError: The source is missing or cannot be read.
    """
    name = str(source)
    if not name:
        raise InputError("no source is given: name a video, an image directory, a bag, a camera or an RTSP URL")
    with prefix_errors(redact_credentials(name)):
        if is_rtsp_url(name):
            from flow_recognition.frames.video.live_sources import RtspSource

            return RtspSource(name, settings.rtsp_timeout)
        device = _find_camera_device(name)
        if device is not None:
            from flow_recognition.frames.video.live_sources import V4l2Source

            return V4l2Source(name, device, settings)
        return _open_recording(name, settings)


def is_recording_path(path: str | Path) -> bool:
    """Return whether `path` looks like a video, bag or image directory, judging by file names alone."""
    path = Path(path)
    if is_hidden(path):
        return False
    if is_directory(path):
        return is_bag_directory(path) or bool(list_image_files(path))
    return path.suffix.lower() in VIDEO_SUFFIXES | BAG_SUFFIXES


def is_live_source(source: str) -> bool:
    """Return whether `source` names a V4L2 camera or an RTSP stream, which have no end."""
    return is_rtsp_url(source) or _find_camera_device(source) is not None


def _find_camera_device(name: str) -> str | None:
    """Return the path of the V4L2 device that `name` refers to, or None."""
    if name.isdecimal() and not path_exists(Path(name)):
        return _CAMERA_DEVICE_PREFIX + name
    target = os.path.realpath(name)  # Follows the stable links in /dev/v4l/by-id.
    return target if target.startswith(_CAMERA_DEVICE_PREFIX) else None


def _open_recording(name: str, settings: SourceSettings) -> FrameSource:
    path = Path(name)
    _check_recording_path(name, path)
    if is_bag_directory(path) or (is_file(path) and path.suffix.lower() in BAG_SUFFIXES):
        from flow_recognition.frames.bags.bag_source import BagSource

        return BagSource(name, path, settings.topic)
    if is_directory(path):
        from flow_recognition.frames.images.image_directory import ImageDirectorySource

        return ImageDirectorySource(name, path, settings.folder_rate)
    from flow_recognition.frames.video.video_file import VideoFileSource

    return VideoFileSource(name, path, settings.stream_rate)


def _check_recording_path(name: str, path: Path) -> None:
    if not path_exists(path):
        if is_url(name):
            raise InputError("is a URL; a source must be a local file, a camera or an rtsp:// stream")
        raise InputError("no such file or directory")
    if is_directory(path):
        return
    if not is_file(path):
        raise InputError("is not a regular file, a directory or a camera")
    if path.stat().st_size == 0:
        raise InputError("the file is empty")
