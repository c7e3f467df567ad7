"""Thread limits for BLAS and OpenCV.

The matrices and images are small, so parallel frames and clips use the cores better than the libraries' threads do.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from threading import RLock

is_parallel_job = ContextVar("is_parallel_job", default=False)
"""Whether this thread runs one of several concurrent jobs, so that no core is free for reading ahead."""

_lock = RLock()
_active_limits = ExitStack()
_reference_count = 0


@contextmanager
def limit_library_threads() -> Iterator[None]:
    """Limit BLAS and OpenCV to the calling thread. The limit is process-wide, so the last block to exit lifts it."""
    import cv2
    from threadpoolctl import threadpool_limits

    global _reference_count
    with _lock:
        if _reference_count == 0:
            _active_limits.callback(cv2.setNumThreads, cv2.getNumThreads())
            cv2.setNumThreads(1)
            _active_limits.enter_context(threadpool_limits(1))
        _reference_count += 1
    try:
        yield
    finally:
        with _lock:
            _reference_count -= 1
            if _reference_count == 0:
                _active_limits.close()
