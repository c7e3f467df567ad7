"""Atomic file output and file locking."""

import fcntl
import hashlib
import os
import re
import secrets
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from flow_recognition.common.paths import is_directory, stat_path
from flow_recognition.errors import InputError

_LOCK_FILE_MODE = 0o666  # Every user who may replace the file must be able to open its lock file for writing.
_DEFAULT_FILE_MODE = 0o666  # Before the umask.
_PRIVATE_FILE_MODE = 0o600
_ACL_ATTRIBUTE = "system.posix_acl_access"
_PARTIAL_NAME = re.compile(r"\.partial-[0-9a-f]{8}-[0-9a-f]{12}(\.[^.]*)?")


@contextmanager
def report_write_errors(path: str | Path) -> Iterator[None]:
    """Convert an `OSError` to an `InputError` that names `path`. The error of a full disk carries no file name."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from error


@contextmanager
def atomic_output(path: str | Path) -> Iterator[Path]:
    """Yield a partial file, with the suffix of `path`, that replaces `path` if the block succeeds.

    A replaced file keeps its mode and ACL, and its owner and group where the process may set them. The block must
    write the partial file in place, because its inode holds the lock that protects it from other processes' cleanup.

    Raises:
        InputError: `path` cannot be written.
    """
    with _create_partial_file(path) as (partial_file, target):
        yield partial_file
        with partial_file.open("rb") as file:
            _copy_permissions(target, file.fileno())
            os.fsync(file.fileno())  # Otherwise a power cut can keep the new name and lose the data.
        partial_file.replace(target)


@contextmanager
def create_partial_directory(target: Path) -> Iterator[Path]:
    """Yield a hidden staging directory beside `target`. It is removed on exit, or by a later run after a SIGKILL."""
    with _hold_partial(target, "", Path.mkdir) as partial_directory:
        yield partial_directory


@contextmanager
def lock_file(path: str | Path) -> Iterator[None]:
    """Serialize a read-modify-write of `path` between processes and threads. Blocks until the lock is free.

    The lock is not reentrant, and the kernel releases it if its holder dies. `path` need not exist. The empty lock
    file, `.NAME.lock` beside the resolved path, stays: unlinking it would let two waiters lock different inodes.

    Raises:
        InputError: The directory does not exist, or the lock file cannot be opened.
    """
    from filelock import FileLock

    target = Path(os.path.realpath(path))
    lock = FileLock(target.parent / f".{target.name}.lock", mode=_LOCK_FILE_MODE)
    with report_write_errors(path):
        _check_parent_directory(path, target)  # filelock would create it.
    with report_write_errors(lock.lock_file):
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def check_writable(path: str | Path) -> None:
    """Raise the `InputError` that `atomic_output` would raise, before long work starts."""
    with _create_partial_file(path):
        pass


def remove_partial_files(paths: Iterable[Path]) -> None:
    """Remove the partial files that killed worker processes have left for the outputs `paths`."""
    prefixes_by_directory: dict[Path, set[str]] = {}
    for path in paths:
        target = Path(os.path.realpath(path))
        prefixes_by_directory.setdefault(target.parent, set()).add(_get_partial_prefix(target))
    for directory, prefixes in prefixes_by_directory.items():
        for partial in directory.glob(".partial-*"):
            if partial.name.startswith(tuple(prefixes)):
                _remove_if_unlocked(partial)


@contextmanager
def _create_partial_file(path: str | Path) -> Iterator[tuple[Path, Path]]:
    """Yield an empty partial file, and the resolved `path` that it is to replace."""
    target = Path(os.path.realpath(path))  # Write through a symbolic link, as open() does.
    with report_write_errors(path):
        status = stat_path(target)
        if status and not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path}: cannot be written: it is a directory or a device")
        _check_parent_directory(path, target)
        # The replacement of a private file must not be readable while it is written.
        mode = _PRIVATE_FILE_MODE if status else _DEFAULT_FILE_MODE
        with _hold_partial(target, target.suffix, lambda file: file.touch(mode, exist_ok=False)) as partial_file:
            yield partial_file, target


def _get_partial_prefix(target: Path) -> str:
    """Return the name prefix of the partial files of `target`, which are in the same directory."""
    digest = hashlib.sha256(os.fsencode(target.name)).hexdigest()
    return f".partial-{digest[:8]}-"


def _check_parent_directory(path: str | Path, target: Path) -> None:
    """Raise `InputError` if the directory of `target`, the resolved `path`, does not exist."""
    if not is_directory(target.parent):
        raise InputError(f"{path}: cannot be written: the directory {target.parent} does not exist")


@contextmanager
def _hold_partial(target: Path, suffix: str, create: Callable[[Path], None]) -> Iterator[Path]:
    """Yield a new partial file or directory beside `target`, and remove it on exit.

    An advisory lock on its inode marks it as in use. The kernel releases the lock when the process dies, so unlocked
    partial files are stale, and those in the directory are removed first. Unlike a process id in the name, this
    holds between containers and hosts.
    """
    _remove_stale_partials(target.parent)
    while True:
        partial = target.parent / f"{_get_partial_prefix(target)}{secrets.token_hex(6)}{suffix}"
        descriptor = None
        try:
            create(partial)
            with suppress(FileNotFoundError):
                descriptor = os.open(partial, os.O_RDONLY)
                with suppress(OSError):  # Without lock support no other process can lock it, so none removes it.
                    fcntl.flock(descriptor, fcntl.LOCK_SH)
            if os.path.lexists(partial):  # Otherwise another process removed it before it was locked.
                yield partial
                return
        finally:
            _remove_path(partial)
            if descriptor is not None:
                os.close(descriptor)


def _remove_stale_partials(directory: Path) -> None:
    """Remove the partial files in `directory` whose writer has died."""
    with suppress(OSError):
        for name in os.listdir(directory):  # noqa: PTH208 (a Path for every entry would slow each write down)
            if _PARTIAL_NAME.fullmatch(name):
                _remove_if_unlocked(directory / name)


def _remove_if_unlocked(partial: Path) -> None:
    """Remove a partial file or directory unless a live process holds its lock."""
    with suppress(OSError):
        access = os.O_RDONLY if is_directory(partial) else os.O_RDWR  # On NFS an exclusive lock needs write access.
        descriptor = os.open(partial, access | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _remove_path(partial)
        finally:
            os.close(descriptor)


def _remove_path(path: Path) -> None:
    """Remove a file or a directory tree, ignoring errors."""
    with suppress(OSError):
        if is_directory(path):
            shutil.rmtree(path)
        else:
            path.unlink()


def _copy_permissions(source: Path, descriptor: int) -> None:
    """Copy the group, mode, ACL and owner of `source`, if it exists, to an open file.

    Each step may be denied: only root can change the owner, and file systems such as FAT store none of them.
    """
    status = stat_path(source)
    if status is None:
        return
    with suppress(OSError):
        os.fchown(descriptor, -1, status.st_gid)
    with suppress(OSError):
        os.fchmod(descriptor, stat.S_IMODE(status.st_mode))
    with suppress(OSError, AttributeError):  # AttributeError: only Linux has the xattr functions.
        os.setxattr(descriptor, _ACL_ATTRIBUTE, os.getxattr(source, _ACL_ATTRIBUTE))
    with suppress(OSError):
        os.fchown(descriptor, status.st_uid, -1)
