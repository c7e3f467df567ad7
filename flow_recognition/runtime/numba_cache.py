"""Give Numba a cache directory on a system where neither the package nor the home directory is writable."""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path

from flow_recognition.common.paths import can_write_in

_PRIVATE_DIRECTORY_MODE = 0o700


def configure_numba_cache() -> None:
    """Set `NUMBA_CACHE_DIR` to a private temporary directory if none of Numba's locations is writable.

    Numba raises an error when a cached kernel is defined without a writable location, so this must run first.
    """
    if any(can_write_in(directory) for directory in _list_default_directories()):
        return
    for parent in (os.environ.get("TMPDIR", "/tmp"), "/dev/shm"):
        directory = Path(parent, f"flow_recognition-kernels-{os.getuid()}")
        with suppress(OSError):
            directory.mkdir(_PRIVATE_DIRECTORY_MODE, exist_ok=True)
            if _is_private(directory) and can_write_in(directory):
                os.environ["NUMBA_CACHE_DIR"] = str(directory)
                if "numba" in sys.modules:
                    sys.modules["numba"].config.reload_config()
                return


def _list_default_directories() -> list[Path]:
    """Return the cache locations that Numba tries by itself."""
    package_directory = Path(sys.modules["flow_recognition"].__path__[0])
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (it never raises)
    directories = [package_directory / "events" / "__pycache__", Path(user_cache, "numba")]
    configured_directory = os.environ.get("NUMBA_CACHE_DIR")
    if configured_directory:
        directories.append(Path(configured_directory))
    return directories


def _is_private(directory: Path) -> bool:
    """Return whether this user owns `directory` and nobody else has access. Cached kernels are executed."""
    status = directory.lstat()
    return status.st_uid == os.getuid() and not status.st_mode & (stat.S_IRWXG | stat.S_IRWXO)
