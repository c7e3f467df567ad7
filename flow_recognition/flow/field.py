"""The quantized optical flow field that every recognizer reads, live or offline."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.box import Box
from flow_recognition.frames.frame import Frame

STEPS_PER_CELL = 256
"""Fixed-point resolution of flow vectors. 16 bits then cover 128 cells per frame, which is most of the image."""
MAX_VECTOR_STEPS = 32767
"""Vector components saturate at this magnitude."""
IDENTITY_AFFINE = np.eye(2, 3, dtype=np.float32)
"""The 2x3 affine transform of a static camera."""
BLOCK_SIDE_CELLS = 2
"""A *block* is a square of this many cells along a side, which is as fine as event recognition needs."""
APPEARANCE_CHANNEL_COUNT = 5

_MIN_PANORAMA_TILE_ASPECT = 1.2
_MAX_PANORAMA_TILE_COUNT = 3
_INTERVAL_TOLERANCE_S = 2e-6
"""Intervals are rounded to microseconds."""


@dataclass(frozen=True)
class FlowField:
    """The displacement of each grid cell during the `interval` seconds up to `time`.

    The grid starts at the image's top-left corner. Only the bounding rectangle of the moving cells is stored; it is
    empty in a static scene.

    Attributes:
        time: Time of the later frame, in seconds.
        interval: Seconds since the earlier frame. Zero marks the first frame of a stream, or a restart.
        size: Width and height of the source image, in pixels.
        cell: Side length of a cell, in source pixels.
        origin: Column and row of the stored rectangle's first cell.
        vectors: Shape (rows, columns, 2): (dx, dy) in units of 1 / STEPS_PER_CELL cells.
        mask: Shape (rows, columns): 255 where motion is detected with confidence, otherwise 0.
        silhouette: Mask of the whole image at two pixels per cell: 255 on moving pixels. None if nothing moves or
            segmentation is disabled.
        subject: The silhouette without an arm that reaches into the image, but with the part that its hand occludes.
        camera: The ego-motion that was removed from `vectors`: the 2x3 affine transform from a point in this image to
            its position in the previous image, in source pixels. None if the camera was static.
        appearance: Shape (*block_shape, 5), zero where the image did not change: the square root of the strength of
            vertical, horizontal, rising and falling edges, and the signed contrast with the surround. None if nothing
            changed.
        frame: The later frame, from which object recognition reads colour and texture. None if segmentation is
            disabled.
    """

    time: float
    interval: float
    size: tuple[int, int]
    cell: int
    origin: tuple[int, int]
    vectors: NDArray[np.int16]
    mask: NDArray[np.uint8]
    silhouette: NDArray[np.uint8] | None = None
    subject: NDArray[np.uint8] | None = None
    camera: NDArray[np.float32] | None = None
    appearance: NDArray[np.int8] | None = None
    frame: Frame | None = None

    @classmethod
    def create_empty(cls, time: float, interval: float, size: tuple[int, int], cell: int) -> "FlowField":
        """Return a field without motion."""
        vectors = np.zeros((0, 0, 2), np.int16)
        mask = np.zeros((0, 0), np.uint8)
        return cls(time, interval, size, cell, (0, 0), vectors, mask)

    @classmethod
    def create_empty_with_max_cells(
        cls, time: float, interval: float, size: tuple[int, int], cells_per_tile: int
    ) -> "FlowField":
        """Return a field without motion, on the finest grid that `compute_max_cell_count` allows."""
        width, height = size
        min_cell_area = width * height / compute_max_cell_count(size, cells_per_tile)
        return cls.create_empty(time, interval, size, math.ceil(math.sqrt(min_cell_area)))

    @property
    def grid_shape(self) -> tuple[int, int]:
        """Row count and column count of the whole grid."""
        width, height = self.size
        return max(height // self.cell, 1), max(width // self.cell, 1)

    @property
    def block_shape(self) -> tuple[int, int]:
        """Row count and column count of the grid of blocks."""
        row_count, column_count = self.grid_shape
        return max(row_count // BLOCK_SIDE_CELLS, 1), max(column_count // BLOCK_SIDE_CELLS, 1)

    @property
    def grid_slices(self) -> tuple[slice, slice]:
        """Row slice and column slice of the stored rectangle within the whole grid."""
        column, row = self.origin
        row_count, column_count = self.mask.shape
        return slice(row, row + row_count), slice(column, column + column_count)

    @cached_property
    def camera_warp(self) -> NDArray[np.float32] | None:
        """The inverse of `camera`: it maps static scene points from the previous image to this one."""
        if self.camera is None:
            return None
        return np.asarray(cv2.invertAffineTransform(self.camera), np.float32)

    def warp_box(self, box: Box) -> Box:
        """Return `box` with its centre moved from the previous image to this one by the camera's motion."""
        if self.camera_warp is None:
            return box
        x, y = (self.camera_warp @ (box.x, box.y, 1)).tolist()
        return replace(box, x=x, y=y)

    def to_dense_flow(self) -> NDArray[np.float32]:
        """Return the flow of the whole grid in source pixels, shape (rows, columns, 2)."""
        dense_flow = np.zeros((*self.grid_shape, 2), np.float32)
        dense_flow[self.grid_slices] = self.vectors * np.float32(self.cell / STEPS_PER_CELL)
        return dense_flow

    def to_dense_mask(self) -> NDArray[np.uint8]:
        """Return the confidence mask of the whole grid, shape (rows, columns)."""
        dense_mask = np.zeros(self.grid_shape, np.uint8)
        dense_mask[self.grid_slices] = self.mask
        return dense_mask

    def extend_interval(self, elapsed_s: float) -> "FlowField":
        """Extrapolate this field at constant velocity over `elapsed_s`, to cover fields that were dropped.

        The field is returned unchanged if it is a restart, or if `elapsed_s` does not exceed its interval.
        """
        if not 0 < self.interval < elapsed_s - _INTERVAL_TOLERANCE_S:
            return self
        scale = elapsed_s / self.interval
        vectors = np.rint(self.vectors * scale).clip(-MAX_VECTOR_STEPS, MAX_VECTOR_STEPS).astype(np.int16)
        camera = None if self.camera is None else IDENTITY_AFFINE + (self.camera - IDENTITY_AFFINE) * scale
        return replace(self, interval=elapsed_s, vectors=vectors, camera=camera)


def compute_max_cell_count(image_size: tuple[int, int], cells_per_tile: int) -> int:
    """Return the maximum cell count of the grid for an image of `image_size` (width, height).

    An ordinary image is one tile. A panorama counts as several, so that its flow has the same resolution.
    """
    width, height = image_size
    tile_count = int(width / height / _MIN_PANORAMA_TILE_ASPECT)
    return cells_per_tile * min(max(tile_count, 1), _MAX_PANORAMA_TILE_COUNT)
