"""Forward the log records of a job from a worker process or a Dask worker to the calling process.

The records travel with the job's result, so they keep the order of the jobs and need no connection of their own.
"""

import logging
from collections.abc import Callable, Generator
from contextlib import closing
from contextvars import ContextVar
from typing import NamedTuple

PACKAGE_LOGGER_NAME = "flow_recognition"


class LogEntry(NamedTuple):
    """The picklable part of a log record."""

    logger_name: str
    level: int
    message: str


class LoggedResult[Result](NamedTuple):
    """The result of a job, and what it logged."""

    result: Result
    entries: list[LogEntry]


# A Dask worker may run several jobs at once, one per thread.
_job_entries: ContextVar[list[LogEntry] | None] = ContextVar("job_entries", default=None)


class _CaptureHandler(logging.Handler):
    """Appends every record to the entries of the job that runs in the current thread."""

    def emit(self, record: logging.LogRecord) -> None:
        entries = _job_entries.get()
        if entries is not None:
            entries.append(LogEntry(record.name, record.levelno, record.getMessage()))


_capture_handler = _CaptureHandler()


def call_and_capture_logs[Job, Result](function: Callable[[Job], Result], job: Job) -> LoggedResult[Result]:
    """Return `function(job)` with the records that the package logged in this thread. Call it on a worker."""
    logging.getLogger(PACKAGE_LOGGER_NAME).addHandler(_capture_handler)  # Adding it again has no effect.
    entries: list[LogEntry] = []
    token = _job_entries.set(entries)
    try:
        return LoggedResult(function(job), entries)
    finally:
        _job_entries.reset(token)


def forward_logs[Result](logged_results: Generator[LoggedResult[Result]]) -> Generator[Result]:
    """Log the entries of every job in this process, and then yield its result."""
    with closing(logged_results):
        for result, entries in logged_results:
            for entry in entries:
                logging.getLogger(entry.logger_name).log(entry.level, "%s", entry.message)
            yield result
