"""Warn when the frame rate of a stream is too low for the events of a model."""

import logging
import math
from collections import deque
from statistics import median

import numpy as np

from flow_recognition.events.model.event_model import EventModel
from flow_recognition.events.model.motion_model import MotionModel

# Measured by dropping frames from real recordings. Walking and running are detected at 6.7 frames per cycle and lost at
# 5.8; a wave is detected at 5.6 frames per oscillation and lost at 4.2.
_MIN_FRAMES_PER_EVENT = 6.5
_MIN_FRAMES_PER_OSCILLATION = 5.0

_INTERVAL_COUNT = 7
"""The frame rate is the median over this many intervals, so that a few dropped frames cause no warning."""

_logger = logging.getLogger(__name__)


class FrameRateMonitor:
    """Measures the frame rate, and logs one warning for a model if that is too low for any of its events."""

    def __init__(self) -> None:
        self._intervals_s: deque[float] = deque(maxlen=_INTERVAL_COUNT)
        self._previous_time = math.inf
        self._model: EventModel | None = None
        self._min_rates_hz: dict[str, float] = {}
        self._has_warned = False

    def update(self, time: float, model: EventModel) -> None:
        """Record a frame at ``time`` (seconds) in which the events of ``model`` are searched for."""
        if model is not self._model:
            self._model = model
            self._min_rates_hz = {
                label: max(map(compute_min_frame_rate, model.get_variants(label))) for label in model.labels
            }
            self._has_warned = False
        if time > self._previous_time:
            self._intervals_s.append(time - self._previous_time)
        self._previous_time = time
        if self._has_warned or len(self._intervals_s) < _INTERVAL_COUNT:
            return

        rate_hz = 1 / median(self._intervals_s)
        requirements = [
            f"{label!r} (needs {math.ceil(min_rate_hz)} Hz)"
            for label, min_rate_hz in self._min_rates_hz.items()
            if rate_hz < min_rate_hz
        ]
        if requirements:
            self._has_warned = True
            _logger.warning(
                "the frame rate of %.1f Hz is too low for %s, so these events may be missed; raise the frame rate",
                rate_hz,
                ", ".join(requirements),
            )


def compute_min_frame_rate(motion: MotionModel) -> float:
    """Return the frame rate in Hz below which the events of ``motion`` are missed.

    The frames must resolve the event or cycle as a whole, and also any oscillation within it.
    """
    event_rate_hz = _MIN_FRAMES_PER_EVENT / motion.duration
    oscillation_rate_hz = _MIN_FRAMES_PER_OSCILLATION * _compute_rms_frequency(motion)
    return max(event_rate_hz, oscillation_rate_hz)


def _compute_rms_frequency(motion: MotionModel) -> float:
    """Return the root mean square frequency of the coefficient trajectory, in Hz; 0 if the trajectory is zero."""
    trajectory = motion.trajectory.astype(np.float64)
    power = np.mean(trajectory**2)
    if not power:
        return 0.0
    knot_interval_s = motion.duration / (len(trajectory) - 1)
    derivative = np.diff(trajectory, axis=0) / knot_interval_s
    return math.sqrt(np.mean(derivative**2) / power) / (2 * math.pi)
