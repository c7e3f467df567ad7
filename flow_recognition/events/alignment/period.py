"""Period estimation for cyclic motions, from the peaks of the flow's autocorrelation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import interp1d
from scipy.signal import correlate, find_peaks

from flow_recognition.common.array_types import Float32Array

_LAG_STEP_S = 0.01
_MIN_PERIOD_S = 0.2
_MAX_PERIOD_S = 5
_LAGS_S = np.arange(0, _MAX_PERIOD_S, _LAG_STEP_S)
_MIN_OVERLAP_S = 0.2
"""A lag is evaluated only if the signal and its shifted copy overlap for this long."""

_MIN_PEAK_CORRELATION = 0.15
_MIN_PEAK_PROMINENCE = 0.1
_MIN_FIRST_PEAK_FRACTION = 0.6
"""The first peak is the one at the shortest lag that reaches this fraction of the highest peak."""
_MAX_LOG_LAG_RATIO = 0.3
"""Search radius for a peak around an expected lag."""


# Whether the period is twice the lag of the first peak; see `_is_period_doubled`.
_MIN_GAIT_CORRELATION_GAIN = -0.25
_MIN_GAIN_STANDARD_ERRORS = 3
_MIN_GAIN_STD = 0.03


class Autocorrelation(NamedTuple):
    """A signal's autocorrelation at lags of 0 to 5 s, in steps of 0.01 s.

    Attributes:
        correlations: The normalized correlation at each lag.
        overlaps_s: The duration that was compared at each lag; zero where it was too short.
    """

    correlations: NDArray[np.float64]
    overlaps_s: NDArray[np.float64]


class _Peak(NamedTuple):
    lag_s: float
    correlation: float


def compute_autocorrelation(times: NDArray[np.float64], signal: Float32Array) -> Autocorrelation:
    """Return the autocorrelation of `signal`, shape (frames, features), sampled at `times` in seconds."""
    correlations = np.zeros(len(_LAGS_S))
    overlaps_s = np.zeros(len(_LAGS_S))
    if np.ptp(times) > _MIN_OVERLAP_S:
        uniform_times = np.arange(times[0], times[-1] - 1e-9, _LAG_STEP_S)
        resampled = interp1d(times, signal, axis=0)(uniform_times)
        resampled -= resampled.mean(axis=0)
        sample_count = len(resampled)
        lag_count = min(len(_LAGS_S), sample_count - round(_MIN_OVERLAP_S / _LAG_STEP_S))
        products = sum(correlate(feature, feature)[sample_count - 1 :] for feature in resampled.T)
        # Each lag is normalized by the energies of the two parts that overlap.
        power = np.square(resampled).sum(axis=1)
        head_energies = np.cumsum(power)[::-1]
        tail_energies = np.cumsum(power[::-1])[::-1]
        correlations[:lag_count] = (products / np.sqrt(head_energies * tail_energies + 1e-12))[:lag_count]
        overlaps_s[:lag_count] = (sample_count - np.arange(lag_count)) * _LAG_STEP_S
    return Autocorrelation(correlations, overlaps_s)


def find_periods(curves: Sequence[Autocorrelation], is_translating: bool) -> tuple[list[float], float] | None:
    """Estimate the period of each instance of one motion.

    Args:
        curves: Each instance's autocorrelation.
        is_translating: Whether the subject moves across the image, which suggests a gait.

    Returns:
        The periods in seconds, and the median correlation of successive cycles (at most 1). None if no curve has a
        peak.
    """
    first_lags = sorted(filter(None, map(_find_first_peak_lag, curves)))
    if not first_lags:
        return None
    # The lower quartile, because an instance's first peak may be at a multiple of the period.
    base_lag_s = first_lags[len(first_lags) // 4]
    single_peaks = [_find_peak_near(curve, base_lag_s) for curve in curves]
    median_period = float(np.median([peak.lag_s for peak in single_peaks if peak]))
    periods = [peak.lag_s if peak else median_period for peak in single_peaks]

    double_peaks = [_find_peak_near(curve, 2 * period) for curve, period in zip(curves, periods, strict=True)]
    correlation_gains = [
        double.correlation - single.correlation
        for single, double in zip(single_peaks, double_peaks, strict=True)
        if single and double
    ]
    is_doubled = _is_period_doubled(correlation_gains, is_translating)
    if is_doubled:
        periods = [peak.lag_s if peak else 2 * period for peak, period in zip(double_peaks, periods, strict=True)]
    cycle_peaks = double_peaks if is_doubled and correlation_gains else single_peaks
    return periods, float(np.median([peak.correlation for peak in cycle_peaks if peak]))


def _is_period_doubled(correlation_gains: Sequence[float], is_gait_expected: bool) -> bool:
    """Return whether the period is twice the lag of the first peak.

    A gait nearly repeats after one step, but its cycle is two steps. Flow barely distinguishes the left leg from the
    right, so a translating motion is doubled unless the correlation at twice the lag is clearly lower. A stationary
    motion is doubled only if that correlation is significantly higher.

    Args:
        correlation_gains: For each instance with both peaks, the second peak's correlation minus the first's.
        is_gait_expected: Whether the motion is translating.
    """
    if not correlation_gains:
        return is_gait_expected
    mean_gain = float(np.mean(correlation_gains))
    if is_gait_expected:
        return mean_gain > _MIN_GAIT_CORRELATION_GAIN
    gain_std = max(float(np.std(correlation_gains)), _MIN_GAIN_STD)
    return bool(mean_gain > _MIN_GAIN_STANDARD_ERRORS * gain_std / len(correlation_gains) ** 0.5)


def _find_peak_indices(curve: Autocorrelation) -> NDArray[np.intp]:
    valid_correlations = curve.correlations[curve.overlaps_s > 0]
    indices, _ = find_peaks(valid_correlations, height=_MIN_PEAK_CORRELATION, prominence=_MIN_PEAK_PROMINENCE)
    return np.asarray(indices[_LAGS_S[indices] >= _MIN_PERIOD_S])


def _find_first_peak_lag(curve: Autocorrelation) -> float | None:
    """Return the lag of the first strong peak in seconds, or None if there is no peak."""
    indices = _find_peak_indices(curve)
    if not len(indices):
        return None
    heights = curve.correlations[indices]
    strong_indices = indices[heights >= _MIN_FIRST_PEAK_FRACTION * heights.max()]
    return float(_LAGS_S[strong_indices[0]])


def _find_peak_near(curve: Autocorrelation, expected_lag_s: float) -> _Peak | None:
    """Return the highest peak near `expected_lag_s`, or None if there is none."""
    indices = _find_peak_indices(curve)
    indices = indices[np.abs(np.log(_LAGS_S[indices] / expected_lag_s)) < _MAX_LOG_LAG_RATIO]
    if not len(indices):
        return None
    best_index = indices[curve.correlations[indices].argmax()]
    return _Peak(float(_LAGS_S[best_index]), float(curve.correlations[best_index]))
