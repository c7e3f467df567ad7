"""Kinetic depth: the relative depth that a rotating object reveals in its flow."""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

_FLOW_NOISE_CELLS = 0.15
"""The standard deviation of a flow vector, in cells a frame."""
_MIN_CELL_COUNT = 24
_MAX_DEPTH = 2.5
"""In standard deviations."""


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def compute_kinetic_depth(flow: NDArray[np.float32], is_valid: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Return a normalized relative depth map, positive towards the camera, shape (rows, columns).

    Any planar surface has affine flow. The residual of an affine fit is depth times rotation. Flow cannot distinguish
    a rotation from its depth-reversed counterpart, so the centre is assumed to be nearer than the rim.

    Args:
        flow: Shape (rows, columns, 2), in cells. The vectors are treated as complex numbers.
        is_valid: The cells that have a flow vector. The depth is zero elsewhere.
    """
    depth = np.zeros(is_valid.shape, np.float32)
    rows, columns = np.nonzero(is_valid)
    if len(rows) < _MIN_CELL_COUNT:
        return depth
    residuals = np.empty(len(rows), np.complex128)
    for index in range(len(rows)):
        residuals[index] = complex(flow[rows[index], columns[index], 0], flow[rows[index], columns[index], 1])

    # Subtract the affine fit. After Gram-Schmidt orthogonalization, each slope can be fitted separately.
    dy = rows - rows.mean()
    orthogonal_dx = columns - columns.mean()
    residuals -= residuals.mean()
    orthogonal_dx -= dy * ((dy * orthogonal_dx).sum() / ((dy * dy).sum() + 1e-6))
    for basis in (dy, orthogonal_dx):
        residuals -= basis * ((basis * residuals).sum() / ((basis * basis).sum() + 1e-6))

    # Project onto the principal axis. The mean square's angle is twice that of the axis, and its magnitude is the
    # difference between the variances along and perpendicular to the axis.
    total_variance = (residuals.real**2 + residuals.imag**2).mean()
    mean_square = (residuals * residuals).mean()
    projections = (residuals * np.exp(-0.5j * math.atan2(mean_square.imag, mean_square.real))).real
    rim_moment = (projections * (dy**2 + (columns - columns.mean()) ** 2)).sum()
    scale = -np.sign(rim_moment) / math.sqrt((total_variance + abs(mean_square)) / 2 + 1e-9)
    coherence = abs(mean_square) / (total_variance + _FLOW_NOISE_CELLS**2)
    for index in range(len(rows)):
        depth[rows[index], columns[index]] = min(max(projections[index] * scale, -_MAX_DEPTH), _MAX_DEPTH) * coherence
    return depth
