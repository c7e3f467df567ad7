"""Digital gain for underexposed streams. The thresholds of flow estimation assume an ordinary exposure."""

import math

import numpy as np
from numpy.typing import NDArray

from flow_recognition.frames.intensity import estimate_noise

_MAX_SAMPLE_COUNT = 5000
_HOT_PIXEL_FRACTION = 0.001
_MAX_DIM_PEAK_LEVEL = 90  # An image whose peak is brighter gets no gain.
_TARGET_PEAK_LEVEL = 220
_SATURATION_LEVEL = 255
_MAX_GAIN = 8.0  # Beyond it, one quantization step looks like an edge.
_MAX_NOISE_LEVELS = 3.5  # The standard deviation to which pixel noise may be amplified.
_MIN_GAIN_RATIO = 1.5  # A smaller increase is not worth a change of gain.
_SETTLING_FRAME_COUNT = 12  # Consecutive dim frames before the gain rises within a stream.


class GainControl:
    """Selects a piecewise constant gain: it falls at once when the image would saturate, and rises after a delay."""

    def __init__(self) -> None:
        self._gain = 1.0
        self._dim_frame_count = 0

    def update(self, image: NDArray[np.uint8], is_first_frame: bool) -> float:
        """Return the gain for `image`. It is exactly 1 for an ordinary exposure."""
        peak_level = _measure_peak_level(image)
        is_saturating = peak_level * self._gain > _SATURATION_LEVEL
        is_dim = peak_level <= _MAX_DIM_PEAK_LEVEL and peak_level * self._gain * _MIN_GAIN_RATIO < _TARGET_PEAK_LEVEL
        self._dim_frame_count = self._dim_frame_count + 1 if is_dim else 0
        if is_first_frame or is_saturating:
            self._gain = _compute_gain(image, peak_level)
        elif self._dim_frame_count >= _SETTLING_FRAME_COUNT:
            self._dim_frame_count = 0
            gain = _compute_gain(image, peak_level)
            if gain >= self._gain * _MIN_GAIN_RATIO:
                self._gain = gain
        return self._gain


def _measure_peak_level(image: NDArray[np.uint8]) -> int:
    stride = math.ceil(math.sqrt(image.size / _MAX_SAMPLE_COUNT))
    histogram = np.bincount(image[::stride, ::stride].ravel())
    cumulative_counts = histogram.cumsum()
    return int(np.searchsorted(cumulative_counts, (1 - _HOT_PIXEL_FRACTION) * cumulative_counts[-1]))


def _compute_gain(image: NDArray[np.uint8], peak_level: int) -> float:
    if not 0 < peak_level <= _MAX_DIM_PEAK_LEVEL:
        return 1.0
    gain = min(_TARGET_PEAK_LEVEL / peak_level, _MAX_GAIN)
    noise_levels = estimate_noise(image)
    if noise_levels * gain > _MAX_NOISE_LEVELS:
        return max(_MAX_NOISE_LEVELS / noise_levels, 1.0)
    return gain
