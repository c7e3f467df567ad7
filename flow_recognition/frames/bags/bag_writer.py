"""Write a new ROS 2 bag atomically, without ever replacing an existing path."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final

from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from flow_recognition.common.paths import is_directory
from flow_recognition.common.storage import create_partial_directory, report_write_errors
from flow_recognition.errors import InputError

_JAZZY_METADATA_VERSION: Final = 9
_MAX_STEM_BYTES = 250  # A file name has at most 255 bytes, with ".mcap".
_FALLBACK_STEM = "bag"


@contextmanager
def create_bag(path: Path) -> Iterator[Writer]:
    """Yield a writer of MCAP with compressed chunks. The bag appears at `path` if the block succeeds.

    Args:
        path: A new bag directory, or a single file if it ends in ``.mcap``.

    Raises:
        InputError: `path` exists or cannot be written.
    """
    is_single_file = path.suffix == ".mcap"
    with _create_staging_directory(path) as staging_directory:
        stem = _select_storage_stem(path.stem if is_single_file else path.name)
        staged_bag = staging_directory / stem
        writer = Writer(staged_bag, version=_JAZZY_METADATA_VERSION, storage_plugin=StoragePlugin.MCAP)
        writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
        with writer:
            yield writer
        for staged_file in staged_bag.iterdir():
            with staged_file.open("rb") as file:
                os.fsync(file.fileno())  # Otherwise a power failure can keep the name and lose the data.
        if is_single_file:
            path.touch(exist_ok=False)  # Reserves the name, because a rename replaces any existing file.
            (staged_bag / f"{stem}.mcap").rename(path)
        else:
            staged_bag.rename(path)


def check_bag_path(path: Path) -> None:
    """Raise the error that `create_bag` would raise for `path`, before any long computation."""
    with _create_staging_directory(path):
        pass


def _select_storage_stem(name: str) -> str:
    """Return the stem of the storage file: `name`, unless the UTF-8 metadata or the file system cannot hold it."""
    is_usable = name.isprintable() and len(os.fsencode(name)) <= _MAX_STEM_BYTES and name.strip(".")
    return name if is_usable else _FALLBACK_STEM


@contextmanager
def _create_staging_directory(path: Path) -> Iterator[Path]:
    """Validate `path`, and yield a staging directory beside it, which a later run removes if this one is killed."""
    if os.path.lexists(path):
        raise InputError(f"{path}: exists already, and a bag never overwrites a path; choose a new name")
    if path.suffix.lower() in (".bag", ".db3", ".mcap") and path.suffix != ".mcap":
        raise InputError(f"{path}: results are a ROS 2 bag in MCAP; name a new directory, or a file that ends in .mcap")
    if not is_directory(path.parent):
        raise InputError(f"{path}: cannot be written: the directory {path.parent} does not exist")
    with report_write_errors(path), create_partial_directory(path) as directory:
        yield directory
