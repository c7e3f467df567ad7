"""The visual hull of an object's sweeps, and synthetic views of it from viewpoints that the camera did not reach."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_erosion

from flow_recognition.common.array_types import Float32Array
from flow_recognition.flow.field import STEPS_PER_CELL, FlowField
from flow_recognition.flow.morphology import create_square_kernel
from flow_recognition.objects.geometry.optics import Optics
from flow_recognition.objects.geometry.rays import SweepRays
from flow_recognition.objects.geometry.sidecar import Volume, compute_unit_vectors

_GRID_RESOLUTION = 96
"""Voxels along the longest side."""
_MIN_SILHOUETTE_COUNT = 24
_RENDER_SIZE_PX = 192
_ROTATION_PER_FRAME_RAD = np.radians(3)


class PosedSilhouette(NamedTuple):
    """The silhouette in a sweep's middle frame, with that frame's camera geometry."""

    mask: NDArray[np.uint8]
    rays: SweepRays


@dataclass(frozen=True)
class VisualHull:
    """The intersection of the silhouette cones of an object.

    Attributes:
        surface_points: Shape (points, 3), in voxels from the hull's centre.
        voxel_size_m: The side of a voxel.
    """

    surface_points: Float32Array
    voxel_size_m: float

    @classmethod
    def from_silhouettes(
        cls, silhouettes: Sequence[PosedSilhouette], volume: Volume, max_miss_fraction: float
    ) -> "VisualHull | None":
        """Return the hull by voxel carving, or None if the silhouettes are too few or have no common voxel.

        Args:
            silhouettes: Of an object that was not moved between them.
            volume: Contains the object.
            max_miss_fraction: The fraction of the silhouettes that may omit a part of the object.
        """
        if len(silhouettes) < _MIN_SILHOUETTE_COUNT:
            return None
        lower = np.add(volume.centre, np.multiply(-0.5, volume.size))
        upper = np.add(volume.centre, np.multiply(0.5, volume.size))
        # The volume may be much larger than the object, so the coarse pass only tightens the bounds.
        for resolution in (_GRID_RESOLUTION // 2, _GRID_RESOLUTION):
            voxel_size_m = float((upper - lower).max()) / resolution
            axes = map(np.arange, lower + voxel_size_m / 2, upper, [voxel_size_m] * 3)
            centres = np.stack(np.meshgrid(*axes, indexing="ij"), -1)
            points = centres.reshape(-1, 3).astype(np.float32)
            is_occupied = _carve_points(silhouettes, points, max_miss_fraction).reshape(centres.shape[:3])
            if not is_occupied.any():
                return None
            lower = np.maximum(lower, centres[is_occupied].min(axis=0) - 2 * voxel_size_m)
            upper = np.minimum(upper, centres[is_occupied].max(axis=0) + 2 * voxel_size_m)
        surface = centres[is_occupied & ~binary_erosion(is_occupied, iterations=2)]
        surface_points = (surface - (lower + upper) / 2) / voxel_size_m
        return cls(surface_points.astype(np.float32), voxel_size_m)

    def render_view(self, direction: tuple[float, float], distance_m: float) -> tuple[FlowField, Optics]:
        """Return the flow and silhouette of the hull in a small rotation, at one pixel a voxel, and their optics.

        Args:
            direction: The camera's azimuth and elevation, in degrees.
            distance_m: From the camera to the hull's centre.
        """
        azimuth, elevation = direction
        focal_length_px = distance_m / self.voxel_size_m
        to_camera, right = compute_unit_vectors(np.array([[azimuth, elevation], [azimuth + 90, 0]]))
        rotation = np.array([right, np.cross(right, to_camera), to_camera], np.float32)
        x, y, heights = rotation @ self.surface_points.T
        pixels = np.array([x, y]) * focal_length_px / (focal_length_px - heights) + _RENDER_SIZE_PX / 2
        columns, rows = np.rint(pixels).clip(0, _RENDER_SIZE_PX - 1).astype(np.intp)

        # A z-buffer of heights towards the camera. The offset keeps them positive, so that zero is background.
        height_offset = _RENDER_SIZE_PX
        z_buffer = np.zeros((_RENDER_SIZE_PX, _RENDER_SIZE_PX), np.float32)
        np.maximum.at(z_buffer, (rows, columns), heights + height_offset)
        height_map = cv2.morphologyEx(z_buffer, cv2.MORPH_CLOSE, create_square_kernel(3))
        silhouette = (height_map > 0) * np.uint8(255)

        mask = silhouette[::2, ::2]
        dx = (height_map[::2, ::2] - height_offset) * (mask > 0) * (_ROTATION_PER_FRAME_RAD * STEPS_PER_CELL / 2)
        vectors = np.dstack([dx, np.zeros_like(dx)]).astype(np.int16)
        empty_field = FlowField.create_empty(0, 1, (_RENDER_SIZE_PX, _RENDER_SIZE_PX), 2)
        field = replace(empty_field, vectors=vectors, mask=mask, silhouette=silhouette)
        return field, Optics.from_focal_length(focal_length_px, _RENDER_SIZE_PX, distance_m)


def _carve_points(
    silhouettes: Sequence[PosedSilhouette], points: Float32Array, max_miss_fraction: float
) -> NDArray[np.bool_]:
    """Return which points project into nearly all silhouettes. Projections are clamped to the image's border."""
    is_occupied = np.zeros(len(points), bool)
    remaining_indices = np.arange(len(points))
    miss_counts = np.zeros(len(points), np.int16)
    # In random order, successive views differ, which removes most points early.
    for index in np.random.default_rng(0).permutation(len(silhouettes)):
        mask, rays = silhouettes[index]
        columns, rows = np.rint(rays.project_points(points)).astype(np.intp).T
        miss_counts += mask.ravel()[np.ravel_multi_index((rows, columns), mask.shape, "clip")] == 0
        is_kept = miss_counts <= max_miss_fraction * len(silhouettes)
        if not is_kept.all():
            remaining_indices = remaining_indices[is_kept]
            miss_counts = miss_counts[is_kept]
            points = points[is_kept]
    is_occupied[remaining_indices] = True
    return is_occupied
