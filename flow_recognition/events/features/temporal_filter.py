"""Temporal filtering of the flow, so that a window at any position can be read together with its recent history.

Stored classifiers were trained on the output of these filters: a change to the time constants or the channels needs a
new version of the model file format.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.events.features.pooling import compute_summed_area_table, pool_windows

TIME_CONSTANTS_S = np.array([0.02, 0.04, 0.04, 0.08, 0.16, 0.32])
"""Every stage smooths the one before it, so the mean delays are 0.02, 0.06, 0.10, 0.18, 0.34 and 0.66 s."""
STAGE_COUNT = len(TIME_CONSTANTS_S)
CHANNEL_COUNT = 3
"""The x velocity, the y velocity, and the speed, which remains where opposite motions cancel."""
SPEED_CHANNEL = 2

_DENORMAL_GUARD = np.float32(1e-12)
"""Added at every step, so that a static scene does not decay into denormal numbers, which are very slow."""
_INTERVAL_DECIMALS = 4
"""Frame intervals are rounded to 0.1 ms, so that their transition matrices can be cached."""
_EULER_STEP_COUNT = 2**30


class TemporalFilterBank:
    """A cascade of first-order low-pass filters on the velocity of every block.

    The filters are defined in continuous time, so their output does not depend on the frame rate.
    """

    def __init__(self, row_count: int, column_count: int) -> None:
        self._planes = np.zeros((1 + STAGE_COUNT, CHANNEL_COUNT, row_count, column_count), np.float32)
        """The input, followed by the output of every stage."""
        self._summed_area_table: Float32Array | None = None

    def update(self, velocity: Float32Array, interval: float) -> None:
        """Advance by ``interval`` seconds of constant ``velocity``: shape (2, rows, columns), in blocks per second."""
        self._planes[0, :SPEED_CHANNEL] = velocity
        np.sqrt(velocity[0] ** 2 + velocity[1] ** 2, out=self._planes[0, SPEED_CHANNEL])
        transition = _compute_transition_matrix(round(interval, _INTERVAL_DECIMALS))
        flat_planes = self._planes.reshape(1 + STAGE_COUNT, -1)
        flat_planes[1:] = transition @ flat_planes + _DENORMAL_GUARD
        self._summed_area_table = None

    def translate(self, dx: int, dy: int) -> None:
        """Translate the filter state by whole blocks. Blocks that enter the image have a history of zero velocity."""
        row_count, column_count = self._planes.shape[2:]
        top = max(-dy, 0)
        left = max(-dx, 0)
        padding = (0, 0), (0, 0), (max(dy, 0), top), (max(dx, 0), left)
        padded = np.pad(self._planes, padding)
        self._planes = padded[..., top : top + row_count, left : left + column_count].copy()

    def get_speed(self, stage: int) -> Float32Array:
        """Return the filtered speed at ``stage``, with shape (rows, columns), in blocks per second."""
        return np.asarray(self._planes[1 + stage, SPEED_CHANNEL])

    def pool_patches(self, windows: Float32Array, side: int) -> Float32Array:
        """Pool every stage over ``windows``, which have shape (windows, 4) and are in blocks.

        Returns:
            Shape (windows, stages, channels, side, side), in window extents per second.
        """
        if self._summed_area_table is None:
            outputs = self._planes[1:].reshape(STAGE_COUNT * CHANNEL_COUNT, *self._planes.shape[2:])
            self._summed_area_table = compute_summed_area_table(outputs)
        patches = pool_windows(self._summed_area_table, windows, side, CHANNEL_COUNT)
        return patches.reshape(-1, STAGE_COUNT, CHANNEL_COUNT, side, side)


@lru_cache(maxsize=256)
def _compute_transition_matrix(interval: float) -> Float32Array:
    """Return the zero-order-hold discretization of the cascade, with shape (stages, 1 + stages)."""
    decay_rates = 1 / TIME_CONSTANTS_S
    system_matrix = np.diag(decay_rates, -1) - np.diag(np.r_[0, decay_rates])
    return compute_matrix_exponential(system_matrix, interval)[1:].astype(np.float32)


def compute_matrix_exponential(matrix: NDArray[np.float64], time: float) -> NDArray[np.float64]:
    """Return exp(``matrix`` * ``time``) as (I + A t / n)^n with n = 2^30, which takes 30 squarings.

    `scipy.linalg.expm` gives the same to float32 precision, but importing SciPy would slow every start-up.
    """
    euler_step = np.eye(len(matrix)) + matrix * (time / _EULER_STEP_COUNT)
    return np.linalg.matrix_power(euler_step, _EULER_STEP_COUNT)
