"""Process-wide set-up of a command, a node or a worker. The Python API never applies it to its caller's process."""

import atexit
import ctypes
import gc
import os
import signal
import sys
from importlib import import_module

STOP_SIGNALS = [signal.SIGINT, signal.SIGTERM]
"""The signals that shut a node down. SIGHUP is among them unless it is ignored, as under nohup."""
if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
    STOP_SIGNALS.append(signal.SIGHUP)

_THREAD_COUNT_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_GC_ALLOCATION_THRESHOLD = 10_000
_BLAS_MODULE = "scipy.linalg.cython_blas"

# mallopt's parameter numbers, from malloc.h, and their values.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_TRIM_THRESHOLD_BYTES = 64 << 20
_MMAP_THRESHOLD_BYTES = 32 << 20


def configure_process() -> None:
    """Tune library threads, the garbage collector and malloc. Call it before NumPy is imported."""
    for variable in _THREAD_COUNT_VARIABLES:
        os.environ.setdefault(variable, "1")  # Otherwise OpenBLAS starts spinning threads on import.
    gc.set_threshold(_GC_ALLOCATION_THRESHOLD)  # Importing the libraries would trigger many full collections.
    atexit.register(gc.freeze)  # Their objects need not be collected at exit either.
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)  # Only glibc has it.
    if mallopt:
        # malloc would return each frame's arrays to the kernel, and take a page fault for every 4 kB of the next frame.
        mallopt(_M_MMAP_THRESHOLD, _MMAP_THRESHOLD_BYTES)
        mallopt(_M_TRIM_THRESHOLD, _TRIM_THRESHOLD_BYTES)


def skip_blas_probe() -> None:
    """Keep Numba from importing SciPy's linear algebra with its first kernel. No kernel here uses it."""
    is_hidden = sys.modules.setdefault(_BLAS_MODULE, None) is None  # type: ignore[arg-type]
    try:
        import_module("numba.np.arraymath")
    finally:
        if is_hidden:
            del sys.modules[_BLAS_MODULE]
