"""Detect a camera that moves through a scene with depth: its border keeps moving after ego-motion compensation."""

import math
from typing import NamedTuple

from numba import njit

from flow_recognition.common.array_types import Float32Array
from flow_recognition.flow.segmentation_features import interpolate_bilinear

_SAMPLE_STRIDE_CELLS = 4
_BORDER_WIDTH_CELLS = 8
_WINDOW_RADIUS_PX = 3
_MAX_RESIDUAL_RATIO = 0.5
"""A window moves if its flow leaves at most this fraction of its squared frame difference."""
_MIN_TEXTURE_RATIO = 25
"""A window is static if a shift of one pixel, either way, would multiply its squared frame difference by this."""

_TIME_CONSTANT_S = 0.15
_START_FRACTION = 0.11
"""Parallax starts when more of the border moves. An arm that reaches into the image covers less."""
_STOP_FRACTION = 0.04


class FramePair(NamedTuple):
    """Two images at two pixels per cell, and the backward flow between them, in cells."""

    current: Float32Array
    previous: Float32Array
    backward_flow: Float32Array


class ParallaxDetector:
    """Decides with hysteresis whether a stream has parallax.

    Attributes:
        has_parallax: The decision after the last frame.
    """

    def __init__(self) -> None:
        self.has_parallax = False
        self._mean_fraction: float | None = None

    def update(self, pairs: tuple[FramePair, FramePair] | None, noise: float, interval_s: float) -> None:
        """Add the evidence of one frame.

        Args:
            pairs: Before and after ego-motion compensation, or None if only a part of the image has changed.
            noise: The noise of the images, in grey levels.
            interval_s: Since the previous frame.
        """
        fraction = 0.0
        if pairs:
            original, compensated = pairs
            fraction, static_fraction = _classify_border(*original, noise)
            if static_fraction > fraction:  # As when a crowd passes a fixed camera.
                fraction = 0.0
            elif compensated.backward_flow is not original.backward_flow:
                fraction, _ = _classify_border(*compensated, noise)
        if self._mean_fraction is None:
            self._mean_fraction = fraction
        self._mean_fraction += (fraction - self._mean_fraction) * -math.expm1(-interval_s / _TIME_CONSTANT_S)
        self.has_parallax = self._mean_fraction > (_STOP_FRACTION if self.has_parallax else _START_FRACTION)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _classify_border(
    current: Float32Array, previous: Float32Array, backward_flow: Float32Array, noise: float
) -> tuple[float, float]:
    """Return the fractions of the windows along the border that move, and that are static. The rest lack texture."""
    row_count, column_count, _ = backward_flow.shape
    height, width = current.shape
    noise_change = noise**2 * (_WINDOW_RADIUS_PX + 1) ** 2
    window_count = 0
    moving_count = 0
    static_count = 0
    for row in range(2, row_count - 2, _SAMPLE_STRIDE_CELLS):
        for column in range(2, column_count - 2, _SAMPLE_STRIDE_CELLS):
            if min(row, column, row_count - 1 - row, column_count - 1 - column) > _BORDER_WIDTH_CELLS:
                continue
            change = 0.0
            residual = 0.0
            horizontal_texture = 0.0
            vertical_texture = 0.0
            for y in range(2 * row - _WINDOW_RADIUS_PX, 2 * row + _WINDOW_RADIUS_PX + 1, 2):
                for x in range(2 * column - _WINDOW_RADIUS_PX, 2 * column + _WINDOW_RADIUS_PX + 1, 2):
                    source_y = min(max(y + 2 * backward_flow[row, column, 1], 0), height - 1.001)
                    source_x = min(max(x + 2 * backward_flow[row, column, 0], 0), width - 1.001)
                    change += (current[y, x] - previous[y, x]) ** 2
                    residual += (current[y, x] - interpolate_bilinear(previous, source_y, source_x)) ** 2
                    horizontal_texture += (current[y, x + 1] - current[y, x]) ** 2
                    vertical_texture += (current[y + 1, x] - current[y, x]) ** 2
            window_count += 1
            moving_count += change > noise_change and residual < _MAX_RESIDUAL_RATIO * change
            static_count += min(horizontal_texture, vertical_texture) > noise_change + _MIN_TEXTURE_RATIO * change
    return moving_count / max(window_count, 1), static_count / max(window_count, 1)
