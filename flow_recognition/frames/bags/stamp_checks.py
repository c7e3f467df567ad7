"""Detect header stamps that cannot time a stream, and smooth those that jitter. Bags and nodes share these rules.

All times are integer nanoseconds.
"""

from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from statistics import linear_regression, median_low

from flow_recognition.frames.clock import NANOSECONDS_PER_SECOND

STAMPS_STAND_STILL = "stand still"

_MILLISECOND_NS = NANOSECONDS_PER_SECOND // 1000

_MIN_STAMP_COUNT = 4
_MAX_IMAGES_PER_STAMP = 3
_MIN_FRAME_INTERVAL_NS = _MILLISECOND_NS
_MIN_HIGH_SPEED_INTERVAL_NS = _MILLISECOND_NS // 10  # Down to this, the receive times can confirm the stamps.
_MIN_RATE_MISMATCH = 5  # Ratio of the stamps' interval to the receive times', either way.

_JITTER_WINDOW_SIZE = 25
_MIN_JITTER_STAMP_COUNT = 7
_JITTER_HOLD_FRAME_COUNT = 25  # Smoothing lasts this long after the last sign of jitter, so that it does not toggle.
_MAX_JITTER_GAP_NS = 500 * _MILLISECOND_NS  # A longer interval is a real gap.
_MAX_BURST_INTERVAL_NS = 12 * _MILLISECOND_NS
_MIN_BURST_RATIO = 3  # Of the mean interval to the intervals within a burst.
_PERIOD_TOLERANCE = 0.25  # In frame periods.
_MAX_IRREGULAR_FRACTION = 0.3
_PHASE_GAIN = 0.1  # The fraction of its timing error that a smoothed time corrects per frame.


def measure_receive_interval(receive_times: Sequence[int]) -> int:
    """Return the second longest interval, which neither bursts nor a single pause distort. 0 without intervals."""
    intervals = sorted(later - earlier for earlier, later in pairwise(receive_times))
    return min(intervals[-2:], default=0)


def find_stamp_fault(stamps: Sequence[int], receive_times: Sequence[int], max_interval_ns: int) -> str | None:
    """Return why the `stamps` of consecutive images are unusable, or None if they are plausible.

    Stamps that merely disagree with the receive times are plausible: simulators and converters do not run in real time.

    Args:
        stamps: The header stamps.
        receive_times: When the same images were recorded or sent.
        max_interval_ns: The shortest interval between stamps that is implausibly long.
    """
    if len(stamps) < _MIN_STAMP_COUNT:
        return None
    distinct_stamps = sorted(set(stamps))
    if len(distinct_stamps) * _MAX_IMAGES_PER_STAMP < len(stamps):
        return STAMPS_STAND_STILL
    stamp_interval = median_low(later - earlier for earlier, later in pairwise(distinct_stamps))
    receive_interval = measure_receive_interval(receive_times)
    is_too_short = stamp_interval < _MIN_FRAME_INTERVAL_NS and (
        stamp_interval * _MIN_RATE_MISMATCH < receive_interval or stamp_interval < _MIN_HIGH_SPEED_INTERVAL_NS
    )
    is_too_long = (
        stamp_interval >= max_interval_ns
        and is_frame_interval(receive_interval)
        and stamp_interval > receive_interval * _MIN_RATE_MISMATCH
    )
    if is_too_short or is_too_long:
        return f"advance by {stamp_interval / NANOSECONDS_PER_SECOND:.2g} s per image, so their unit is wrong"
    return None


def is_frame_interval(interval_ns: int) -> bool:
    """Return whether a camera's frames can be as little as `interval_ns` apart."""
    return interval_ns >= _MIN_FRAME_INTERVAL_NS


class JitterFilter:
    """Recovers the regular capture times of a camera whose driver stamps its images late, or in bursts.

    Velocity is displacement over interval, so jitter would become noise in every velocity. Times that are regular, with
    or without dropped frames, pass unchanged.
    """

    def __init__(self) -> None:
        self._times: deque[int] = deque(maxlen=_JITTER_WINDOW_SIZE)
        self._last_output = 0
        self._frames_to_smooth = 0

    def update(self, time_ns: int) -> int:
        """Return the smoothed time. The output increases as long as the input does."""
        if not self._times or time_ns <= self._times[-1]:  # A new stream.
            self._times.clear()
            self._last_output = time_ns - 1
        elif time_ns - self._times[-1] > _MAX_JITTER_GAP_NS:
            self._times.clear()
        self._times.append(time_ns)

        self._frames_to_smooth = _JITTER_HOLD_FRAME_COUNT if self._has_jitter() else self._frames_to_smooth - 1
        output = time_ns
        is_smoothing = self._frames_to_smooth > 0 and len(self._times) >= _MIN_JITTER_STAMP_COUNT
        if is_smoothing or time_ns <= self._last_output:
            period = self._fit_period()
            predicted = self._last_output + period
            output = round(predicted + _PHASE_GAIN * (time_ns - predicted))
        self._last_output = max(output, self._last_output + 1)
        return self._last_output

    def _has_jitter(self) -> bool:
        """Return whether the recent intervals are not whole multiples of one frame period."""
        if len(self._times) < _MIN_JITTER_STAMP_COUNT:
            return False
        intervals = sorted(later - earlier for earlier, later in pairwise(self._times))
        period = intervals[len(intervals) // 5]  # The 20th percentile, because dropped frames lengthen intervals.
        mean_interval = sum(intervals) / len(intervals)
        if period < _MAX_BURST_INTERVAL_NS and period * _MIN_BURST_RATIO < mean_interval:
            return True
        multiples = [interval / period for interval in intervals]
        irregular_count = sum(abs(multiple - max(round(multiple), 1)) > _PERIOD_TOLERANCE for multiple in multiples)
        return irregular_count > _MAX_IRREGULAR_FRACTION * len(intervals)

    def _fit_period(self) -> float:
        if len(self._times) < 2:
            return 0.0
        elapsed = [time_ns - self._times[0] for time_ns in self._times]
        return linear_regression(range(len(elapsed)), elapsed).slope
