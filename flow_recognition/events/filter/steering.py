"""Data-driven dynamics: move states toward the subject that a classifier's regressor locates from their window.

Seen from a driving camera, a subject's image moves and grows at a rate that depends on its depth, so no motion model
predicts it. Diffusion would need many windows to follow it, and the regressor needs a few.
"""

import numpy as np
from numba import njit

from flow_recognition.common.array_types import Float32Array, IndexArray
from flow_recognition.common.probability import compute_logistic
from flow_recognition.events.filter.particles import EXTENT, FACING, SCALE_RATE, VX, VY, X, Y
from flow_recognition.events.model.classifier import Regression

POSE_TIME_CONSTANT_S = 0.08
RATE_TIME_CONSTANT_S = 0.12
"""The position and the scale, and their rates, approach the regressor's with these time constants."""

_MAX_POSE_OFFSET = 0.6
_MAX_SCALE_RATE_HZ = 2.0


def compute_presences(regressions: Float32Array) -> Float32Array:
    """Return the probability, for every window, that a subject is within the regressor's reach."""
    return compute_logistic(regressions[:, Regression.PRESENCE_LOGIT])


def locate_subjects(window_state: Float32Array, regressions: Float32Array) -> Float32Array:
    """Return copies of the windows' states, with the position, the scale and the rates of their subjects."""
    offsets = regressions[:, Regression.OFFSET_X : Regression.LOG_SCALE_RATIO + 1]
    dx, dy, log_scale_ratios = offsets.T.clip(-_MAX_POSE_OFFSET, _MAX_POSE_OFFSET)
    extents = window_state[EXTENT]
    signed_extents = extents * window_state[FACING]
    state = window_state.copy()
    state[X] += dx * signed_extents
    state[Y] += dy * extents
    state[EXTENT] *= np.exp(log_scale_ratios)
    state[VX] = regressions[:, Regression.VELOCITY_X] * signed_extents
    state[VY] = regressions[:, Regression.VELOCITY_Y] * extents
    state[SCALE_RATE] = regressions[:, Regression.SCALE_RATE].clip(-_MAX_SCALE_RATE_HZ, _MAX_SCALE_RATE_HZ)
    return state


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def steer_states(
    state: Float32Array,
    window_indices: IndexArray,
    subject_state: Float32Array,
    presences: Float32Array,
    survivor_count: int,
    interval: float,
) -> None:
    """Move ``state`` toward the subjects, in place.

    Args:
        state: Shape (STATE_DIM, samples): ``survivor_count`` survivors, then the births, which take the rates whole.
        window_indices: Every sample's window; negative if it has none.
        subject_state: The result of `locate_subjects`.
        presences: The result of `compute_presences`.
        survivor_count: The number of samples that come from the previous frame.
        interval: The frame interval, in seconds.
    """
    pose_gain = np.float32(-np.expm1(-interval / POSE_TIME_CONSTANT_S))
    survivor_rate_gain = np.float32(-np.expm1(-interval / RATE_TIME_CONSTANT_S))
    for index, window_index in enumerate(window_indices):
        if window_index < 0:
            continue
        presence = presences[window_index]
        rate_gain = presence * survivor_rate_gain if index < survivor_count else np.float32(1)
        for row in (X, Y, EXTENT):
            state[row, index] += presence * pose_gain * (subject_state[row, window_index] - state[row, index])
        for row in (VX, VY, SCALE_RATE):
            state[row, index] += rate_gain * (subject_state[row, window_index] - state[row, index])
