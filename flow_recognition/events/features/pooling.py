"""Average pooling of flow over windows, at a cost that is independent of their position and size.

A *window* is a row ``(x, y, width, height)``: centre and size, with a negative width for a mirrored view. Its *extent*
is the square root of its area.
"""

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.flow.field import BLOCK_SIDE_CELLS, STEPS_PER_CELL, FlowField


def get_block_size(field: FlowField) -> int:
    """Return the side of a block, in source pixels."""
    return BLOCK_SIDE_CELLS * field.cell


def compute_block_displacements(field: FlowField) -> NDArray[np.int16]:
    """Return the mean displacement of every block, with shape (rows, columns, 2), in the field's fixed-point unit."""
    row_count, column_count = field.block_shape
    vectors = np.zeros((*field.grid_shape, 2), np.int16)
    vectors[field.grid_slices] = field.vectors
    cropped = vectors[: BLOCK_SIDE_CELLS * row_count, : BLOCK_SIDE_CELLS * column_count]
    displacements = cv2.resize(cropped, (column_count, row_count), interpolation=cv2.INTER_AREA)
    return np.asarray(displacements, np.int16)


def compute_block_velocities(displacements: NDArray[np.int16], interval: float) -> Float32Array:
    """Convert block displacements over ``interval`` seconds to blocks per second, with shape (2, rows, columns)."""
    planes = np.ascontiguousarray(displacements.transpose(2, 0, 1))
    return planes * np.float32(1 / (BLOCK_SIDE_CELLS * STEPS_PER_CELL * interval))


@njit(cache=True, nogil=True, fastmath=True)
def compute_summed_area_table(planes: Float32Array) -> Float32Array:
    """Return the summed-area table (integral image) of ``planes``, which has shape (planes, rows, columns).

    The result has shape (rows + 1, columns + 1, planes): the planes are innermost so that they share one look-up.
    """
    plane_count, row_count, column_count = planes.shape
    table = np.zeros((row_count + 1, column_count + 1, plane_count), np.float32)
    row_sums = np.empty(plane_count, np.float32)
    for row in range(row_count):
        row_sums[:] = 0
        for column in range(column_count):
            for plane in range(plane_count):
                row_sums[plane] += planes[plane, row, column]
                table[row + 1, column + 1, plane] = table[row, column + 1, plane] + row_sums[plane]
    return table


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def pool_windows(table: Float32Array, windows: Float32Array, side: int, channel_count: int) -> Float32Array:
    """Return the mean velocities in a ``side`` x ``side`` grid of bins over every window.

    Args:
        table: The summed-area table of velocity planes in blocks per second. Outside the image the velocity is zero.
        windows: Shape (windows, 4), in blocks.
        side: The number of bins along a window's side.
        channel_count: The planes come in groups of this size. The first of a group is the x component, whose sign a
            mirrored window reverses.

    Returns:
        Shape (windows, planes, side, side), in window extents per second.
    """
    plane_count = table.shape[2]
    patches = np.empty((len(windows), plane_count, side * side), np.float32)
    corners = np.empty((side + 1, (side + 1) * plane_count), np.float32)
    sums = np.empty((side, side * plane_count), np.float32)
    sums_by_bin = sums.reshape(side * side, plane_count)
    stride = np.uint64(plane_count)
    for index in range(len(windows)):
        interpolate_corners(table, windows[index], corners)
        for row in range(side):
            for left in range(np.uint64(side * plane_count)):
                right = left + stride
                bottom_difference = corners[row + 1, right] - corners[row + 1, left]
                sums[row, left] = bottom_difference - corners[row, right] + corners[row, left]
        width, height = windows[index, 2:]
        scale = side * side / (width * height * np.sqrt(abs(width) * height))
        for plane in range(plane_count):
            gain = np.float32(-scale if width < 0 and plane % channel_count == 0 else scale)
            for bin_index in range(side * side):
                patches[index, plane, bin_index] = gain * sums_by_bin[bin_index, plane]
    return patches.reshape(len(windows), plane_count, side, side)


@njit(inline="always")
def interpolate_corners(table: Float32Array, window: Float32Array, corners: Float32Array) -> None:
    """Fill ``corners`` with the table, bilinearly interpolated at the corners of the window's bins.

    Flat, unsigned indices let the compiler put the planes in vector lanes.
    """
    row_count = table.shape[0] - 1
    column_count = table.shape[1] - 1
    plane_count = np.uint64(table.shape[2])
    x, y, width, height = window
    side = len(corners) - 1
    values = table.reshape(-1)
    one = np.float32(1)
    for corner_row in range(side + 1):
        corner_y = min(max(y + height * (corner_row / side - 0.5), 0), row_count)
        row = min(int(corner_y), row_count - 1)
        weight_y = np.float32(corner_y - row)
        for corner_column in range(side + 1):
            corner_x = min(max(x + width * (corner_column * (1 / side) - 0.5), 0), column_count)
            column = min(int(corner_x), column_count - 1)
            weight_x = np.float32(corner_x - column)
            output_start = np.uint64(corner_column) * plane_count
            top = np.uint64(row * (column_count + 1) + column) * plane_count
            bottom = top + np.uint64(column_count + 1) * plane_count
            for plane in range(plane_count):
                upper = values[top + plane] * (one - weight_x) + values[top + plane_count + plane] * weight_x
                lower = values[bottom + plane] * (one - weight_x) + values[bottom + plane_count + plane] * weight_x
                corners[corner_row, output_start + plane] = upper * (one - weight_y) + lower * weight_y
