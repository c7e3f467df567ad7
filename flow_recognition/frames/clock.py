"""Convert the stamps of a recording to times that increase from zero."""

import heapq
from collections import deque
from collections.abc import Iterable, Iterator

NANOSECONDS_PER_SECOND = 10**9


class FrameClock:
    """A monotonic clock that follows increasing stamps, and extrapolates over missing, repeated or earlier ones.

    Stamps are integer nanoseconds: a float would lose the last digits of a date.
    """

    def __init__(self) -> None:
        self._previous_time_ns: int | None = None
        self._previous_stamp_ns: int | None = None
        self._offset_ns = 0

    def advance(self, stamp_ns: int | None, step_ns: int) -> float:
        """Return the next frame's time in seconds: `step_ns` after the previous one if `stamp_ns` is unusable."""
        time_ns = 0 if self._previous_time_ns is None else self._previous_time_ns + max(step_ns, 1)
        if stamp_ns is not None:
            if self._previous_time_ns is None or self._previous_stamp_ns is None or stamp_ns < self._previous_stamp_ns:
                self._offset_ns = time_ns - stamp_ns
            elif stamp_ns + self._offset_ns > self._previous_time_ns:
                time_ns = stamp_ns + self._offset_ns
            self._previous_stamp_ns = stamp_ns
        self._previous_time_ns = time_ns
        return time_ns / NANOSECONDS_PER_SECOND


def sort_stamps[T](stamped_items: Iterable[tuple[int, T]], lookahead: int) -> Iterator[tuple[int, T]]:
    """Yield the items in their order, with their stamps sorted within a window of `lookahead` items."""
    stamps: list[int] = []
    items: deque[T] = deque()
    for stamp, item in stamped_items:
        heapq.heappush(stamps, stamp)
        items.append(item)
        if len(items) > lookahead:
            yield heapq.heappop(stamps), items.popleft()
    yield from zip(sorted(stamps), items, strict=True)
