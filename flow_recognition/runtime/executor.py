"""Run jobs in threads, in worker processes or on a Dask cluster, with ordered results and progress reports."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

from flow_recognition.errors import InputError
from flow_recognition.frames.source import read_cancel_event
from flow_recognition.frames.sources import is_live_source, open_source
from flow_recognition.frames.urls import is_url, redact_credentials
from flow_recognition.runtime.log_forwarding import LoggedResult, call_and_capture_logs, forward_logs
from flow_recognition.runtime.thread_limits import is_parallel_job, limit_library_threads
from flow_recognition.settings import SourceSettings, WorkSettings

MIN_FRAMES_FOR_WORKERS = 600
"""Worker processes are used from this many frames, not counting the longest file. Fewer do not repay their start-up."""

_MAX_DEFAULT_CONCURRENCY = 8

ProgressCallback = Callable[[str, int, int], None]
"""Called with the name of a stage, the number of finished jobs and the total number of jobs."""


class _FileJob(NamedTuple):
    """One call of the function of `map_files`.

    Attributes:
        name: The file as the caller gave it, for messages.
        path: The absolute path, which the function receives.
        arguments: The function's other arguments.
    """

    name: str
    path: str
    arguments: tuple[Any, ...]


@dataclass(frozen=True)
class BatchExecutor:
    """Maps a function over jobs in parallel. The log records of workers are emitted in the calling process.

    Attributes:
        progress: Called at the start of a stage and after every successful job.
        settings: The maximum number of concurrent jobs, or the address of a cluster.
    """

    progress: ProgressCallback | None = None
    settings: WorkSettings = WorkSettings()

    def map[Job, Result](
        self, stage: str, function: Callable[[Job], Result], jobs: Sequence[Job], use_processes: bool = False
    ) -> list[Result]:
        """Return `function(job)` for every job on data in memory.

        Args:
            stage: The name for progress reports.
            function: It runs in threads by default, since OpenCV, BLAS and the Numba kernels release the GIL.
            jobs: The arguments.
            use_processes: Use worker processes, with a copy of the data. For jobs that hold the GIL for many seconds.

        Raises:
            InputError: A worker process died.
        """
        concurrency = self._compute_concurrency(len(jobs))
        if not use_processes or concurrency == 1:
            return list(self._report_progress(stage, self._map_in_threads(function, jobs), len(jobs)))
        from flow_recognition.runtime.process_pool import map_in_processes

        def run_job(index: int) -> LoggedResult[Result | InputError]:
            return call_and_capture_logs(function, jobs[index])

        def report_lost_worker(_index: int) -> LoggedResult[Result | InputError]:
            return LoggedResult(_make_lost_worker_error(stage), [])

        logged_results = map_in_processes(run_job, range(len(jobs)), concurrency, report_lost_worker)
        return raise_on_errors(self._report_progress(stage, forward_logs(logged_results), len(jobs)))

    def map_files[Result](
        self,
        stage: str,
        function: Callable[..., Result],
        files: Sequence[str | Path],
        source_settings: SourceSettings | None,
        *argument_lists: Sequence[Any],
    ) -> Generator[Result | InputError]:
        """Yield for every file, in order, the result of `function` or the `InputError` that it raised.

        Closing the generator cancels the remaining jobs.

        Args:
            stage: The name for progress reports.
            function: Called with a file's absolute path and its item of every argument list. It may run in another
                process or on another host, and in several threads at once. It is sent once to every worker, with
                everything that it refers to.
            files: The input files.
            source_settings: See `needs_workers`.
            argument_lists: Further arguments of `function`, with one item per file.
        """
        jobs = [
            _FileJob(str(file), _make_absolute(str(file)), tuple(arguments))
            for file, *arguments in zip(files, *argument_lists, strict=True)
        ]
        if self.needs_workers(files, source_settings):
            results = self._map_on_workers(function, jobs)
        else:
            is_parallel = self._compute_concurrency(len(jobs)) > 1
            results = self._map_in_threads(partial(_run_file_job, function, is_parallel), jobs)
        return self._report_progress(stage, results, len(jobs))

    def needs_workers(self, files: Sequence[str | Path], source_settings: SourceSettings | None) -> bool:
        """Return whether `map_files` uses a cluster or processes. Threads start faster, but contend for the GIL.

        Args:
            files: The input files.
            source_settings: How to open the files to count their frames. None if they are not recordings; every file
                then counts as `MIN_FRAMES_FOR_WORKERS` frames.
        """
        if self.settings.cluster:
            return True
        if self._compute_concurrency(len(files)) == 1:
            return False
        total_frame_count = 0
        max_frame_count = 0
        for file in files:
            frame_count = _estimate_frame_count(file, source_settings)
            total_frame_count += frame_count
            max_frame_count = max(max_frame_count, frame_count)
            if total_frame_count - max_frame_count >= MIN_FRAMES_FOR_WORKERS:
                return True
        return False

    def _compute_concurrency(self, job_count: int) -> int:
        """Return the number of jobs to run at the same time on this host."""
        if job_count <= 1:
            return 1
        if self.settings.jobs:
            return min(job_count, self.settings.jobs)
        from loky import cpu_count  # It respects CPU affinity and a container's quota.

        return int(min(job_count, cpu_count(), _MAX_DEFAULT_CONCURRENCY))

    def _map_on_workers[Result](
        self, function: Callable[..., Result], jobs: Sequence[_FileJob]
    ) -> Generator[Result | InputError]:
        """Run the jobs on the cluster if there is one, and otherwise in worker processes."""
        run_job = partial(_run_file_job_on_worker, function)

        def report_lost_worker(job: _FileJob) -> LoggedResult[Result | InputError]:
            return LoggedResult(_make_lost_worker_error(redact_credentials(job.name)), [])

        if self.settings.cluster:
            from flow_recognition.runtime.dask_cluster import map_on_cluster

            return forward_logs(map_on_cluster(run_job, jobs, self.settings.cluster, report_lost_worker))
        from flow_recognition.runtime.process_pool import map_in_processes

        return forward_logs(map_in_processes(run_job, jobs, self._compute_concurrency(len(jobs)), report_lost_worker))

    def _map_in_threads[Job, Result](self, function: Callable[[Job], Result], jobs: Sequence[Job]) -> Generator[Result]:
        thread_count = self._compute_concurrency(len(jobs))
        with limit_library_threads():
            if thread_count == 1:
                yield from map(function, jobs)
                return
            cancel_event = Event()
            pool = ThreadPoolExecutor(thread_count, initializer=read_cancel_event.set, initargs=(cancel_event,))
            try:
                futures = deque(pool.submit(function, job) for job in jobs)
                while futures:
                    yield futures.popleft().result()
            finally:
                cancel_event.set()
                pool.shutdown(cancel_futures=True)

    def _report_progress[Result](self, stage: str, results: Generator[Result], job_count: int) -> Generator[Result]:
        """Pass `results` through. Errors are not counted, so a stage with a failed job never shows as finished."""
        report = self.progress or (lambda *_: None)
        finished_count = 0
        with closing(results):
            report(stage, finished_count, job_count)
            for result in results:
                if not isinstance(result, InputError):
                    finished_count += 1
                    report(stage, finished_count, job_count)
                yield result


def raise_on_errors[Result](results: Iterable[Result | InputError]) -> list[Result]:
    """Return all results, or raise one `InputError` that lists every failed job.

    Training needs this: skipping a file would silently give a weaker model.
    """
    values = []
    messages = []
    for result in results:
        if isinstance(result, InputError):
            messages.append(str(result))
        else:
            values.append(result)
    if len(messages) == 1:
        raise InputError(messages[0])
    if messages:
        raise InputError(f"{len(messages)} inputs cannot be used: {'; '.join(messages)}")
    return values


def restore_user_path(message: str, name: str, path: str) -> str:
    """Return `message` with the absolute `path` that a job received replaced by the `name` that the caller gave."""
    return message.replace(path, name)


def _estimate_frame_count(file: str | Path, source_settings: SourceSettings | None) -> int:
    """Return the length of a recording: 0 if it is unreadable or live, and `MIN_FRAMES_FOR_WORKERS` if unknown."""
    if source_settings is None:
        return MIN_FRAMES_FOR_WORKERS
    if is_live_source(str(file)):
        return 0
    try:
        return open_source(file, source_settings).length or MIN_FRAMES_FOR_WORKERS
    except InputError:
        return 0


def _make_absolute(name: str) -> str:
    """Return the absolute path of a file, since a worker may have another working directory."""
    if not name or is_url(name) or is_live_source(name):
        return name
    return os.path.join(Path.cwd(), name)  # noqa: PTH118 (`Path` would normalize the name)


def _run_file_job[Result](function: Callable[..., Result], is_parallel: bool, job: _FileJob) -> Result | InputError:
    if is_live_source(job.path):
        return InputError(f"{redact_credentials(job.name)}: is a camera, which has no end; a batch takes recordings")
    token = is_parallel_job.set(is_parallel)
    try:
        return function(job.path, *job.arguments)
    except InputError as error:
        return InputError(restore_user_path(str(error), job.name, job.path))
    finally:
        is_parallel_job.reset(token)


def _run_file_job_on_worker[Result](
    function: Callable[..., Result], job: _FileJob
) -> LoggedResult[Result | InputError]:
    # A parallel job has no prefetch thread, so all its records are logged in this thread, where they are captured.
    result, entries = call_and_capture_logs(partial(_run_file_job, function, True), job)
    entries = [entry._replace(message=restore_user_path(entry.message, job.name, job.path)) for entry in entries]
    return LoggedResult(result, entries)


def _make_lost_worker_error(job_name: str) -> InputError:
    return InputError(f"{job_name}: its worker died, perhaps for lack of memory")
