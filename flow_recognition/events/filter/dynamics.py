"""The dynamical model p(s_t | s_t-1) of Black 1999, section 5, extended with a constant velocity and scale rate."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numba import njit

from flow_recognition.common.array_types import Float32Array
from flow_recognition.events.filter.particles import (
    AGE,
    AMPLITUDE,
    EXTENT,
    MODEL,
    ORIGIN,
    PHASE,
    RATE,
    SCALE_RATE,
    VX,
    VY,
    X,
    Y,
)
from flow_recognition.events.model.motion_model import MotionModel

# Process noise: the standard deviations of the random walks after one second.
POSITION_NOISE_STD_EXTENTS = 0.10
VELOCITY_NOISE_STD = 0.3
"""Relative to the motion model's speed, so that a stationary event gains no velocity."""
SCALE_NOISE_STD = 0.10
"""Relative to the extent."""
AMPLITUDE_NOISE_STD = 0.2
"""Relative to the amplitude."""
# People pause and hurry within a gesture, but keep the period of a gait.
ONE_SHOT_RATE_NOISE_STD = 0.2
CYCLIC_RATE_NOISE_STD = 0.12
ONE_SHOT_PHASE_NOISE_STD = 0.12
CYCLIC_PHASE_NOISE_STD = 0.05

# From this phase on, an elastic event may skip to its end, as a Poisson process.
MIN_SKIP_PHASE = 0.6
SKIP_RATE_HZ = 1.5

RATE_RANGE = 0.4, 2.5
AMPLITUDE_RANGE = 0.4, 2.5
NOISE_DIM = 8
"""The number of normal variates that one sample needs in one step."""
RENEWAL_STATES_PER_FRAME = 2
"""The step by which `StateIndex.ORIGIN` grows; see `FixedLagSmoother`."""

_MIN_NOISE_TABLE_SIZE = 1 << 17

# The columns of `Dynamics.motion_parameters`.
_PHASE_RATE = 0
_RATE_STD = 1
_PHASE_STD = 2
_VELOCITY_STD = 3


class Dynamics:
    """The prediction step of the filter."""

    def __init__(self, motions: Sequence[MotionModel]) -> None:
        self.motion_parameters = np.array([_compute_motion_parameters(motion) for motion in motions], np.float32)
        """Shape (motions, 4): the phase per second, and the process noise of the rate, the phase and the velocity."""
        self._is_elastic = np.array([motion.is_elastic for motion in motions])

    def propagate(self, state: Float32Array, interval: float, rng: np.random.Generator) -> None:
        """Advance ``state``, of shape (STATE_DIM, samples), by ``interval`` seconds in place. A phase may exceed 1."""
        noise = _draw_process_noise(state.shape[1], rng)
        _propagate_states(state, self.motion_parameters, np.float32(interval), noise)
        state[EXTENT] *= np.exp(state[SCALE_RATE] * np.float32(interval))
        if self._is_elastic.any():
            may_skip = self._is_elastic[state[MODEL].astype(np.int64)] & (state[PHASE] >= MIN_SKIP_PHASE)
            is_skipping = may_skip & (rng.random(len(may_skip), np.float32) < -np.expm1(-SKIP_RATE_HZ * interval))
            state[PHASE, is_skipping] = 1


def compensate_ego_motion(state: Float32Array, transform: Float32Array) -> None:
    """Apply the 2x3 affine image ``transform`` of the camera's motion to the positions and extents, in place."""
    state[X : Y + 1] = transform[:, :2] @ state[X : Y + 1] + transform[:, 2:]
    determinant = transform[0, 0] * transform[1, 1] - transform[0, 1] * transform[1, 0]
    state[EXTENT] *= np.sqrt(abs(determinant))


def _compute_motion_parameters(motion: MotionModel) -> tuple[float, float, float, float]:
    """Return one row of `Dynamics.motion_parameters`."""
    rate_std = CYCLIC_RATE_NOISE_STD if motion.cyclic else ONE_SHOT_RATE_NOISE_STD
    phase_std = CYCLIC_PHASE_NOISE_STD if motion.cyclic else ONE_SHOT_PHASE_NOISE_STD
    velocity_std = VELOCITY_NOISE_STD * np.hypot(*motion.velocity)
    return 1 / motion.duration, rate_std, phase_std, velocity_std


def _draw_process_noise(sample_count: int, rng: np.random.Generator) -> tuple[Float32Array, ...]:
    """Return NOISE_DIM rows of standard normal noise.

    The rows are random slices of one long table, because new variates would cost more than the rest of the step.
    """
    table_size = max(NOISE_DIM << sample_count.bit_length(), _MIN_NOISE_TABLE_SIZE)
    noise_table = _build_noise_table(table_size)
    starts = rng.integers(0, table_size - sample_count + 1, NOISE_DIM)
    return tuple(noise_table[start : start + sample_count] for start in starts)


@lru_cache(maxsize=4)
def _build_noise_table(size: int) -> Float32Array:
    return np.random.default_rng(0).standard_normal(size, np.float32)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _propagate_states(
    state: Float32Array, parameters: Float32Array, interval: np.float32, noise: tuple[Float32Array, ...]
) -> None:
    """Sample every state from p(s_t | s_t-1), in place. ``parameters`` is `Dynamics.motion_parameters`."""
    one = np.float32(1)
    sqrt_interval = np.sqrt(interval)
    position_std = np.float32(POSITION_NOISE_STD_EXTENTS) * sqrt_interval
    scale_std = np.float32(SCALE_NOISE_STD) * sqrt_interval
    for index in range(state.shape[1]):
        motion_index = np.uint32(state[MODEL, index])
        extent = state[EXTENT, index]

        # The phase advances by the rate, and never runs backwards.
        mean_phase_step = state[RATE, index] * parameters[motion_index, _PHASE_RATE] * interval
        phase_step = mean_phase_step + parameters[motion_index, _PHASE_STD] * sqrt_interval * noise[0][index]
        state[PHASE, index] += max(phase_step, np.float32(0))

        # The rate and the amplitude follow bounded multiplicative random walks.
        rate = state[RATE, index] * (one + parameters[motion_index, _RATE_STD] * sqrt_interval * noise[1][index])
        state[RATE, index] = min(max(rate, np.float32(RATE_RANGE[0])), np.float32(RATE_RANGE[1]))
        amplitude = state[AMPLITUDE, index] * (one + np.float32(AMPLITUDE_NOISE_STD) * sqrt_interval * noise[2][index])
        state[AMPLITUDE, index] = min(max(amplitude, np.float32(AMPLITUDE_RANGE[0])), np.float32(AMPLITUDE_RANGE[1]))

        # The window has a nearly constant velocity and scale.
        state[X, index] += state[VX, index] * interval + extent * position_std * noise[3][index]
        state[Y, index] += state[VY, index] * interval + extent * position_std * noise[4][index]
        state[VX, index] += extent * parameters[motion_index, _VELOCITY_STD] * sqrt_interval * noise[5][index]
        state[VY, index] += extent * parameters[motion_index, _VELOCITY_STD] * sqrt_interval * noise[6][index]
        state[EXTENT, index] = max(extent * (one + scale_std * noise[7][index]), one)

        state[AGE, index] += interval
        state[ORIGIN, index] += np.float32(RENEWAL_STATES_PER_FRAME)
