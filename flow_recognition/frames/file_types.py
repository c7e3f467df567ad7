"""List directories, and identify videos, bags and images by file name."""

import re
from pathlib import Path

from flow_recognition.common.paths import is_file

IMAGE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"})
BAG_SUFFIXES = frozenset({".bag", ".db3", ".mcap"})
VIDEO_SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".dv", ".flv", ".gif", ".ivf", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg"}
    | {".mts", ".mxf", ".nut", ".ogv", ".ts", ".webm", ".wmv", ".y4m"}
    | {".264", ".265", ".h264", ".h265", ".hevc", ".m2v", ".mjpeg", ".mjpg", ".obu"}
)


def is_hidden(path: Path) -> bool:
    """Return whether `path` is a dot file or the metadata directory of a macOS archive."""
    return path.name.startswith(".") or path.name == "__MACOSX"


def list_visible_entries(directory: Path) -> list[Path]:
    """Return the entries of `directory` that are not hidden, in natural order: `2.png` precedes `10.png`."""
    entries = [entry for entry in directory.iterdir() if not is_hidden(entry)]
    return sorted(entries, key=_make_natural_sort_key)


def list_image_files(directory: Path) -> list[Path]:
    """Return the image files in `directory`, in natural order."""
    return [
        entry for entry in list_visible_entries(directory) if entry.suffix.lower() in IMAGE_SUFFIXES and is_file(entry)
    ]


def is_bag_directory(path: Path) -> bool:
    """Return whether `path` is the directory of a ROS 2 bag."""
    return is_file(path / "metadata.yaml") and not list_image_files(path)


def _make_natural_sort_key(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"([0-9]+)", path.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name
