"""The record of the time spans in which a filter's phase dwelt."""

import math
from collections import deque

_MAX_HOLD_COUNT = 16
"""More than one event contains."""
_TIME_TOLERANCE_S = 1e-4


class HoldLog:
    """The most recent holds of one filter. A sample's age includes them, but they contain no evidence."""

    def __init__(self) -> None:
        self._spans: deque[tuple[float, float]] = deque(maxlen=_MAX_HOLD_COUNT)

    @property
    def last_end_time(self) -> float:
        """The end of the latest hold in seconds, or -inf if there was none."""
        return self._spans[-1][1] if self._spans else -math.inf

    def record_frame(self, time: float, interval: float) -> None:
        """Record that the phase dwelt for the ``interval`` seconds up to ``time``."""
        start = time - interval
        if self._spans and self._spans[-1][1] >= start - _TIME_TOLERANCE_S:
            start, _ = self._spans.pop()
        self._spans.append((start, time))

    def compute_hold_time(self, start: float, end: float) -> float:
        """Return the total seconds of the holds that lie wholly between the times ``start`` and ``end``."""
        return sum(
            hold_end - hold_start for hold_start, hold_end in self._spans if start <= hold_start < hold_end <= end
        )
