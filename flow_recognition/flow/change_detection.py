"""Detect the image region that has changed. This costs a thirtieth of measuring flow everywhere."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.median import compute_median
from flow_recognition.flow.morphology import create_square_kernel
from flow_recognition.flow.refinement import LUCAS_KANADE_WINDOW, compute_min_detectable_change

# Limits of the median cell's squared change, in units of the noise setting squared.
_MAX_NOISE_VARIANCE = 6.0  # A larger change is motion, as in a pan.
_STATIC_CAMERA_VARIANCE = 0.3  # A smaller change shows that the camera is static.

_EGO_MOTION_AREA_FRACTION = 0.5  # A change over more of the image may be the camera's, however blank the rest is.
_NOISE_SAMPLE_STRIDE_CELLS = 4
_MARGIN_CELLS = 8
# DIS derives the depth of its pyramid, and so the fastest motion that it finds, from the size of the region.
_MIN_ROW_COUNT = 40
_MIN_COLUMN_COUNT = 92


class ChangedRegion(NamedTuple):
    """Where flow must be measured.

    Attributes:
        cells: The rows and columns of the grid.
        noise_variance: The squared change of the median cell, in squared gray levels.
        squared_change: That of every cell of the grid, smoothed.
    """

    cells: tuple[slice, ...]
    noise_variance: float
    squared_change: NDArray[np.float32]


def detect_change(current: NDArray[np.float32], previous: NDArray[np.float32], noise: float) -> ChangedRegion | None:
    """Return the changed region, or None if no change exceeds `noise` gray levels by enough to be certain motion."""
    difference = cv2.subtract(current, previous)
    squared_difference = cv2.multiply(difference, difference)
    cell_means = cv2.resize(squared_difference, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    squared_change = np.asarray(cv2.GaussianBlur(cell_means, LUCAS_KANADE_WINDOW, 0), np.float32)
    variance = compute_median(squared_change[::_NOISE_SAMPLE_STRIDE_CELLS, ::_NOISE_SAMPLE_STRIDE_CELLS])
    capped_variance = min(variance, _MAX_NOISE_VARIANCE * noise**2)
    is_changed = squared_change > compute_min_detectable_change(noise, capped_variance)
    eroded_mask = cv2.erode(is_changed.view(np.uint8), create_square_kernel(3))
    column, row, column_count, row_count = cv2.boundingRect(eroded_mask)
    if not row_count:
        return None

    grid_row_count, grid_column_count = squared_change.shape
    is_change_global = variance > _STATIC_CAMERA_VARIANCE * noise**2
    is_region_large = row_count * column_count > _EGO_MOTION_AREA_FRACTION * squared_change.size
    if is_change_global or is_region_large:
        return ChangedRegion((slice(0, grid_row_count), slice(0, grid_column_count)), variance, squared_change)
    row_range = _expand_range(row, row_count, _MIN_ROW_COUNT, grid_row_count)
    column_range = _expand_range(column, column_count, _MIN_COLUMN_COUNT, grid_column_count)
    return ChangedRegion((row_range, column_range), variance, squared_change)


def _expand_range(start: int, length: int, min_length: int, limit: int) -> slice:
    """Return the range with margins and at least `min_length` cells, shifted to lie from 0 to `limit`."""
    expanded_length = min(max(length + 2 * _MARGIN_CELLS, min_length), limit)
    centred_start = start + (length - expanded_length) // 2
    clamped_start = min(max(centred_start, 0), limit - expanded_length)
    return slice(clamped_start, clamped_start + expanded_length)
