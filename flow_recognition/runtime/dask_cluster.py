"""Run jobs on a Dask cluster."""

import logging
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec
from typing import Any

from flow_recognition.errors import InputError
from flow_recognition.runtime.thread_limits import limit_library_threads

CONNECTION_TIMEOUT_S = 10
"""How long to wait for the scheduler to answer, and again for it to have a worker."""


def map_on_cluster[Job, Result](
    function: Callable[[Job], Result],
    jobs: Sequence[Job],
    address: str,
    on_worker_lost: Callable[[Job], Result],
) -> Generator[Result]:
    """Yield `function(job)` for each job, in order. Closing the generator cancels the jobs that have not started.

    Args:
        function: It is sent once to each worker, with everything that it refers to.
        jobs: Picklable arguments.
        address: The scheduler's address, `tcp://HOST:PORT`.
        on_worker_lost: Gives the result of a job that kills one worker after another.

    Raises:
        InputError: Dask is missing, or the cluster is unreachable, has no worker, or has another package version.
    """
    if not find_spec("distributed"):
        raise InputError("--cluster needs Dask. In the source directory: pip install '.[dask]'")
    from distributed import Client, KilledWorker
    from distributed.utils import silence_logging_cmgr

    try:
        client = Client(address, timeout=CONNECTION_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers there; an address reads tcp://HOST:PORT") from error
    # Dask would log pages of tracebacks if the scheduler is lost.
    with silence_logging_cmgr(logging.CRITICAL), client:
        try:
            _check_workers(client, address)
            (remote_function,) = client.scatter([function], broadcast=True, hash=False)
            futures = deque(client.submit(_run_job, remote_function, _OpaqueJob(job), pure=False) for job in jobs)
            for job in jobs:
                try:
                    yield futures.popleft().result()
                except KilledWorker:
                    yield on_worker_lost(job)
        except (CancelledError, OSError) as error:
            raise InputError(f"{address}: the cluster was lost before the work was done") from error


class _OpaqueJob:
    """Hides a job from Dask, which would search plain tuples and lists for nested tasks."""

    def __init__(self, job: Any) -> None:
        self.job = job


def _run_job[Result](function: Callable[[Any], Result], opaque_job: _OpaqueJob) -> Result:
    with limit_library_threads():
        return function(opaque_job.job)


def _check_workers(client: Any, address: str) -> None:
    """Raise `InputError` unless the cluster has a worker, and every host has this version of the package."""
    try:
        client.wait_for_workers(1, timeout=CONNECTION_TIMEOUT_S)
    except TimeoutError as error:
        raise InputError(f"{address}: the cluster has no workers; start one with: dask worker {address}") from error
    expected_version = version("flow_recognition")
    host_versions = client.run(version, "flow_recognition", on_error="return")
    host_versions["the scheduler"] = None  # It deserializes each job, so it needs the package too.
    with suppress(PackageNotFoundError):
        host_versions["the scheduler"] = client.run_on_scheduler(version, "flow_recognition")
    mismatched_hosts = [host for host, host_version in host_versions.items() if host_version != expected_version]
    if mismatched_hosts:
        host_names = ", ".join(mismatched_hosts)
        raise InputError(f"{address}: flow_recognition {expected_version} is not installed on {host_names}")
