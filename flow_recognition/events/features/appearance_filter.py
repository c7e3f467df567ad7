"""Temporal smoothing and window pooling of the appearance change."""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.events.features.pooling import compute_summed_area_table, interpolate_corners
from flow_recognition.flow.appearance import QUANTIZATION_STEPS
from flow_recognition.flow.field import APPEARANCE_CHANNEL_COUNT

_TIME_CONSTANT_S = 0.03
"""Long enough to bridge a repeated frame, and short enough not to smear a moving subject."""
_MIN_DECAY_FACTOR = 1e-3
"""A smaller factor is zero, so that a static scene does not decay into denormal numbers, which are very slow."""
_DENORMAL_GUARD = np.float32(1e-12)
_RISING_CHANNEL = 2
_FALLING_CHANNEL = 3


class AppearanceFilter:
    """A first-order low-pass filter on `FlowField.appearance`."""

    def __init__(self, row_count: int, column_count: int) -> None:
        self._planes = np.zeros((APPEARANCE_CHANNEL_COUNT, row_count, column_count), np.float32)
        self._pending_decay_factor = 1.0
        """The decay during the frames without change, which is applied when the planes are next used."""
        self._summed_area_table: Float32Array | None = None

    def update(self, appearance: NDArray[np.int8] | None, interval: float) -> None:
        """Advance by ``interval`` seconds."""
        decay_factor = math.exp(-interval / _TIME_CONSTANT_S)
        self._pending_decay_factor *= decay_factor
        self._summed_area_table = None
        if appearance is not None:
            self._apply_decay()
            self._planes += appearance.transpose(2, 0, 1) * np.float32((1 - decay_factor) / QUANTIZATION_STEPS)

    def pool_patches(self, windows: Float32Array, side: int) -> Float32Array:
        """Return the means in ``side`` x ``side`` bins over ``windows``, which have shape (windows, 4), in blocks.

        Returns:
            Shape (windows, side, side, channels). Outside the image the appearance is zero.
        """
        if self._summed_area_table is None:
            self._apply_decay()
            self._summed_area_table = compute_summed_area_table(self._planes)
        return _pool_appearance(self._summed_area_table, windows, side)

    def _apply_decay(self) -> None:
        is_negligible = self._pending_decay_factor < _MIN_DECAY_FACTOR
        self._planes *= np.float32(0 if is_negligible else self._pending_decay_factor)
        self._planes += _DENORMAL_GUARD
        self._pending_decay_factor = 1.0


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _pool_appearance(table: Float32Array, windows: Float32Array, side: int) -> Float32Array:
    """Pool the summed-area ``table``. In a mirrored window, rising and falling edges are exchanged."""
    row_length = side * APPEARANCE_CHANNEL_COUNT
    patches = np.empty((len(windows), side, row_length), np.float32)
    corners = np.empty((side + 1, row_length + APPEARANCE_CHANNEL_COUNT), np.float32)
    for index in range(len(windows)):
        interpolate_corners(table, windows[index], corners)
        width, height = windows[index, 2:]
        scale = np.float32(side * side / (width * height))
        for row in range(side):
            output = patches[index, row]
            for left in range(np.uint64(row_length)):
                right = left + np.uint64(APPEARANCE_CHANNEL_COUNT)
                bottom_difference = corners[row + 1, right] - corners[row + 1, left]
                output[left] = scale * (bottom_difference - corners[row, right] + corners[row, left])
            if width < 0:
                for start in range(0, row_length, APPEARANCE_CHANNEL_COUNT):
                    rising_strength = output[start + _RISING_CHANNEL]
                    output[start + _RISING_CHANNEL] = output[start + _FALLING_CHANNEL]
                    output[start + _FALLING_CHANNEL] = rising_strength
    return patches.reshape(len(windows), side, side, APPEARANCE_CHANNEL_COUNT)
