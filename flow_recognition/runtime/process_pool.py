"""Run jobs in worker processes on this machine. No worker outlives the jobs or the calling process."""

import gc
import os
import pickle
import signal
import tempfile
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from pathlib import Path
from threading import Thread
from typing import Any

import cloudpickle
from loky.backend import get_context
from pebble import ProcessExpired, ProcessPool

from flow_recognition.runtime.process_tuning import configure_process, skip_blas_probe
from flow_recognition.runtime.thread_limits import limit_library_threads

_FUNCTION_FILE_NAME = "function.pickle"
_PARENT_POLL_PERIOD_S = 1.0

# The state of a worker process.
_job_function: Callable[[Any], Any]
_worker_contexts = ExitStack()


def map_in_processes[Job, Result](
    function: Callable[[Job], Result],
    jobs: Sequence[Job],
    worker_count: int,
    on_worker_lost: Callable[[Job], Result],
) -> Generator[Result]:
    """Yield `function(job)` for each job, in order. Closing the generator terminates the workers.

    Args:
        function: May be a closure. It is serialized once, with everything that it refers to.
        jobs: Picklable arguments.
        worker_count: The number of processes.
        on_worker_lost: Gives the result of a job whose worker died. The other jobs are not affected.
    """
    with tempfile.TemporaryDirectory(prefix="flow_recognition-") as scratch_directory:
        # Sent through the pipe that starts a worker, a large model would delay the start of the next worker.
        Path(scratch_directory, _FUNCTION_FILE_NAME).write_bytes(cloudpickle.dumps(function))
        pool = ProcessPool(
            worker_count,
            initializer=_initialize_worker,
            initargs=(scratch_directory, os.getpid()),
            # Unlike "spawn", loky does not import the caller's script again, which may lack a `__main__` guard.
            context=get_context("loky"),
        )
        try:
            with _defer_sigint():
                futures = deque(pool.schedule(_run_job, [job]) for job in jobs)
            for job in jobs:
                try:
                    result = futures.popleft().result()
                except ProcessExpired:
                    result = on_worker_lost(job)
                yield result
        finally:
            pool.stop()  # type: ignore[no-untyped-call]
            pool.join()


@contextmanager
def _defer_sigint() -> Iterator[None]:
    """Block SIGINT. Workers started meanwhile inherit the mask, so Ctrl-C during their imports prints no traceback."""
    resource_tracker.ensure_running()  # Starting it unblocks SIGINT, so it must start first.
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def _initialize_worker(scratch_directory: str, parent_pid: int) -> None:
    global _job_function
    # Pebble's own handler would wait for a running kernel or compilation to return.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()
    configure_process()
    skip_blas_probe()
    tempfile.tempdir = scratch_directory  # The parent removes it, which a terminated worker cannot.
    _job_function = pickle.loads(Path(scratch_directory, _FUNCTION_FILE_NAME).read_bytes())
    _worker_contexts.enter_context(limit_library_threads())
    gc.freeze()  # Full collections then skip the libraries' objects.


def _run_job(job: Any) -> Any:
    return _job_function(job)


def _exit_with_parent(parent_pid: int) -> None:
    while os.getppid() == parent_pid:
        time.sleep(_PARENT_POLL_PERIOD_S)
    os._exit(1)
