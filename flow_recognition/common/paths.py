"""File-system queries that distinguish a missing path from one that cannot be examined.

Since Python 3.14, `Path.exists`, `Path.is_file` and `Path.is_dir` return False for every `OSError`. A model behind a
denied directory, or a name that is too long, would then be reported as missing or be treated as free to create.
"""

import os
import stat
from pathlib import Path


def stat_path(path: Path) -> os.stat_result | None:
    """Return the status of `path`, following symbolic links, or None if it does not exist.

    Raises:
        OSError: The status cannot be read, for example because of permissions or the name's length.
    """
    try:
        return path.stat()
    except (FileNotFoundError, NotADirectoryError, ValueError):  # ValueError: the path contains a NUL.
        return None


def path_exists(path: Path) -> bool:
    """Return whether `path` exists. Raises `OSError` as `stat_path` does."""
    return stat_path(path) is not None


def is_file(path: Path) -> bool:
    """Return whether `path` is a regular file. Raises `OSError` as `stat_path` does."""
    status = stat_path(path)
    return status is not None and stat.S_ISREG(status.st_mode)


def is_directory(path: Path) -> bool:
    """Return whether `path` is a directory. Raises `OSError` as `stat_path` does."""
    status = stat_path(path)
    return status is not None and stat.S_ISDIR(status.st_mode)


def is_same_file(first: Path, second: Path) -> bool:
    """Return whether two paths name one file, also through symbolic or hard links. They need not exist."""
    if os.path.realpath(first) == os.path.realpath(second):
        return True
    try:
        return first.samefile(second)
    except OSError:
        return False


def can_write_in(directory: Path) -> bool:
    """Return whether files can be created in `directory`, which need not exist yet. Never raises `OSError`."""
    candidates = (directory, *directory.absolute().parents)
    nearest_existing = next(path for path in candidates if os.path.lexists(path))
    return os.access(nearest_existing, os.W_OK | os.X_OK) and is_directory(nearest_existing)
