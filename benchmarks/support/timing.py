"""Measure and format run times."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter


@contextmanager
def limit_cores(core_count: int) -> Iterator[None]:
    """Pin this thread, and the threads and processes that it starts meanwhile, to `core_count` cores."""
    original_affinity = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(original_affinity)[:core_count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, original_affinity)


def measure_wall_time(function: Callable[[], object], repeat_count: int = 1) -> float:
    """Return the minimum wall time, in seconds, of `repeat_count` calls of `function`."""
    durations_s = []
    for _ in range(repeat_count):
        start_time = perf_counter()
        function()
        durations_s.append(perf_counter() - start_time)
    return min(durations_s)


def format_milliseconds(duration_s: float) -> str:
    """Return a duration as text in milliseconds."""
    return f"{1000 * duration_s:.2f} ms"


def format_comparison(ratio: float, duration_s: float, baseline_duration_s: float) -> str:
    """Return `ratio` as text, followed by the two durations that it compares."""
    return f"{ratio:.1f}x ({format_milliseconds(duration_s)} against {format_milliseconds(baseline_duration_s)})"
