"""The batch runner of the commands and the Python API: apply one function to many frame sources."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from flow_recognition.errors import InputError
from flow_recognition.frames.source import FrameSource
from flow_recognition.frames.sources import is_live_source, open_source
from flow_recognition.runtime.executor import BatchExecutor, restore_user_path
from flow_recognition.runtime.thread_limits import limit_library_threads
from flow_recognition.settings import SourceSettings

type SourceFunction[Result] = Callable[[FrameSource, int], Iterable[Result]]
"""Yields the results of one source, given the open source and its index in the batch."""

type Batch[Result] = Generator[Generator[Result]]
"""One generator of results per source. For a failed source, it raises `InputError` after the results found so far."""


class _SourceError(InputError):
    """The failure of a source, with the results that were found before it."""

    partial_results: list[Any]


def run_batch[Result](
    stage: str,
    process_source: SourceFunction[Result],
    sources: Sequence[str | Path],
    source_settings: SourceSettings,
    executor: BatchExecutor,
    *,
    streaming: bool = False,
) -> Batch[Result]:
    """Return the results of `process_source` for every source, in order. A failed source does not affect the others.

    Args:
        stage: The name for the executor's progress reports.
        process_source: It may run in another thread, process or host.
        sources: The names that `open_source` takes.
        source_settings: How the sources are opened.
        executor: Distributes the sources. Closing the batch cancels its remaining jobs.
        streaming: Unless the executor needs workers, process one source at a time in the calling thread, and yield
            every result as soon as it is found. The executor then reports no progress. Live sources require this.
    """
    names = [str(source) for source in sources]
    if streaming and (any(map(is_live_source, names)) or not executor.needs_workers(names, source_settings)):
        return _stream_sources(process_source, names, source_settings)
    run_job = partial(_run_source_job, process_source, source_settings)
    return _replay_jobs(executor.map_files(stage, run_job, names, source_settings, names, range(len(names))))


def collect_results[Result, Summary](
    batch: Batch[Result], collect: Callable[[Iterator[Result]], Summary]
) -> Generator[Summary | InputError]:
    """Yield `collect(results)` for every source of `batch`, or the error of a failed source."""
    with closing(batch):
        for results in batch:
            summary: Summary | InputError
            try:
                summary = collect(results)
            except InputError as error:
                summary = error
            yield summary


def _open_and_process[Result](
    process_source: SourceFunction[Result], source_settings: SourceSettings, name: str, index: int
) -> Generator[Result]:
    yield from process_source(open_source(name, source_settings), index)


def _stream_sources[Result](
    process_source: SourceFunction[Result], names: Sequence[str], source_settings: SourceSettings
) -> Batch[Result]:
    with limit_library_threads():
        for index, name in enumerate(names):
            with closing(_open_and_process(process_source, source_settings, name, index)) as results:
                yield results


def _run_source_job[Result](
    process_source: SourceFunction[Result], source_settings: SourceSettings, path: str, name: str, index: int
) -> list[Result] | InputError:
    results: list[Result] = []
    try:
        results.extend(_open_and_process(process_source, source_settings, path, index))
    except InputError as error:
        source_error = _SourceError(restore_user_path(str(error), name, path))
        source_error.partial_results = results
        return source_error
    return results


def _replay_jobs[Result](outcomes: Generator[list[Result] | InputError]) -> Batch[Result]:
    with closing(outcomes):
        for outcome in outcomes:
            yield _replay_job(outcome)


def _replay_job[Result](outcome: list[Result] | InputError) -> Generator[Result]:
    if isinstance(outcome, _SourceError):
        yield from outcome.partial_results
    if isinstance(outcome, InputError):
        raise InputError(str(outcome))
    yield from outcome
