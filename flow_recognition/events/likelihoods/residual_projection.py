"""The brightness constancy residual of a window, projected on basis flows by weighted least squares.

The residual of the flow u = sum_j a_j b_j at a pixel is E = Ix u + Iy v + It (Black 1999, section 4). It is linear in
the coefficients a, so its projection on the basis is a - c, where c is the vector of coefficients that minimizes the
residual. One c therefore serves all the samples that share a window. The rest of the residual does not depend on a, and
cancels in a likelihood ratio.
"""

import numpy as np
from numba import njit

from flow_recognition.common.array_types import Float32Array, IndexArray
from flow_recognition.events.filter.particles import EXTENT
from flow_recognition.events.filter.spatial_hash import compute_windows
from flow_recognition.events.likelihoods.pyramid import Derivatives

_MAX_EXTENT_PX = 32
"""A window is read at the first pyramid level where its extent is at most this, so that its flow is about a pixel."""
_NOISE_GRADIENT_GREY_PER_PX = 3.0
"""A pixel with a weaker gradient has less than half the weight of an edge."""
_OUTLIER_FLOW_PX = 2.0
"""A pixel whose It implies a larger flow at its level has less than half its weight, which bounds its influence."""
_RIDGE_WEIGHT = 0.02
"""Shrinks the coefficient of a basis flow that no gradient constrains to zero. Edges at every pixel would weigh 1."""
_FLICKER_UNIT_GREY = 100.0
"""The unit of the uniform brightness change. It is so large that the ridge does not shrink that unknown."""


def solve_coefficients(
    derivatives: Derivatives, interval: float, state: Float32Array, aspect: float, basis: Float32Array
) -> Float32Array:
    """Return the coefficients that minimize the weighted brightness residual in every state's window.

    Args:
        derivatives: The derivatives of one pair of frames.
        interval: Seconds between the two frames. If it is zero, so are the coefficients.
        state: Shape (STATE_DIM, windows); only the position, the extent and the facing are read.
        aspect: The width of a window divided by its height.
        basis: Shape (flows, 2, side, side); orthonormal.

    Returns:
        Shape (windows, flows), in extents per second, facing as trained.
    """
    if not interval:
        return np.zeros((state.shape[1], len(basis)), np.float32)
    pixel_sides = derivatives.levels[:, 3]
    level_indices = np.searchsorted(_MAX_EXTENT_PX * pixel_sides[:-1], state[EXTENT])
    windows = compute_windows(state, aspect)
    matrices, vectors = _build_normal_equations(derivatives.values, derivatives.levels, level_indices, windows, basis)
    displacements_px = np.linalg.solve(matrices, vectors[..., None])[:, : len(basis), 0]
    velocities_per_pixel = pixel_sides[level_indices] / (state[EXTENT] * interval)
    return np.asarray(displacements_px * velocities_per_pixel[:, None], np.float32)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _gather_weighted_derivatives(
    values: Float32Array, level: IndexArray, base_pixel_side: int, window: Float32Array, side: int, output: Float32Array
) -> None:
    """Fill ``output``, of shape (4, side * side), with w Ix, w Iy, w It and w on a regular grid over ``window``.

    The weight w is zero outside the image. Ix is negated in a mirrored window.
    """
    level_start, row_count, column_count, pixel_side = level
    x, y, width, height = window
    facing = np.sign(width)
    # The first pixel of every level is centred on that of the base level.
    rounding_offset = 0.5 - 0.5 * base_pixel_side / pixel_side
    for grid_row in range(side):
        row = int(np.floor((y + height * ((grid_row + 0.5) / side - 0.5)) / pixel_side + rounding_offset))
        for grid_column in range(side):
            column = int(np.floor((x + width * ((grid_column + 0.5) / side - 0.5)) / pixel_side + rounding_offset))
            is_inside = (column >= 0) & (column < column_count) & (row >= 0) & (row < row_count)
            source_index = np.uint64((level_start + row * column_count + column) * is_inside)
            ix = values[source_index, 0]
            iy = values[source_index, 1]
            it = values[source_index, 2]
            squared_gradient = ix * ix + iy * iy + np.float32(_NOISE_GRADIENT_GREY_PER_PX**2)
            weight = np.float32(is_inside) / np.sqrt(squared_gradient + it * it * np.float32(_OUTLIER_FLOW_PX**-2))
            pixel = grid_row * side + grid_column
            output[0, pixel] = weight * ix * facing
            output[1, pixel] = weight * iy
            output[2, pixel] = weight * it
            output[3, pixel] = weight


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _build_normal_equations(
    values: Float32Array, levels: IndexArray, level_indices: IndexArray, windows: Float32Array, basis: Float32Array
) -> tuple[Float32Array, Float32Array]:
    """Return the matrix and the right-hand side of every window's normal equations, in pixels of its level.

    The unknowns are the coefficients, followed by a uniform change of brightness that absorbs flicker.
    """
    flow_count, _, side, _ = basis.shape
    pixel_count = side * side
    unknown_count = flow_count + 1
    flat_basis = basis.reshape(flow_count, 2, pixel_count)
    matrices = np.empty((len(windows), unknown_count, unknown_count), np.float32)
    vectors = np.empty((len(windows), unknown_count), np.float32)
    gathered = np.empty((4, pixel_count), np.float32)
    jacobian = np.empty((unknown_count, pixel_count), np.float32)
    for index in range(len(windows)):
        _gather_weighted_derivatives(values, levels[level_indices[index]], levels[0, 3], windows[index], side, gathered)
        for flow in range(flow_count):
            for pixel in range(pixel_count):
                x_term = gathered[0, pixel] * flat_basis[flow, 0, pixel]
                jacobian[flow, pixel] = x_term + gathered[1, pixel] * flat_basis[flow, 1, pixel]
        for pixel in range(pixel_count):
            jacobian[flow_count, pixel] = gathered[3, pixel] * np.float32(_FLICKER_UNIT_GREY)

        for row in range(unknown_count):
            vectors[index, row] = -_compute_inner_product(jacobian[row], gathered[2])
            for column in range(row + 1):
                product = _compute_inner_product(jacobian[row], jacobian[column])
                matrices[index, row, column] = product
                matrices[index, column, row] = product
            matrices[index, row, row] += np.float32(_RIDGE_WEIGHT)
    return matrices, vectors


@njit(inline="always")
def _compute_inner_product(first: Float32Array, second: Float32Array) -> np.float32:
    total = np.float32(0)
    for index in range(len(first)):
        total += first[index] * second[index]
    return total
