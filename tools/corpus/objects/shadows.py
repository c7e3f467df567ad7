"""Soft shadows of the shapes near a point, from blurred shadow maps."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float64Array
from tools.corpus.rendering import visibility
from tools.corpus.rendering.visibility import kernel

MAP_SIZE_PX = 80
LIGHT_DISTANCE_RADII = 8.0
DEPTH_RAMP_RADII = 0.04  # A receiver this far behind the casters' mean depth is fully shadowed.
SHADOW_STRIDE_PX = 2


@kernel
def _draw_shadow(
    moments: NDArray[Any],
    transform: NDArray[Any],
    offset: NDArray[Any],
    ramp_m: float,
    opacity: float,
    z_buffer: NDArray[Any],
    shadow: NDArray[Any],
) -> None:
    """Composite a shadow. `depth * transform @ (column, row, 1) + offset` is a pixel's homogeneous map position."""
    for shadow_row in range(shadow.shape[0]):
        row = shadow_row * SHADOW_STRIDE_PX
        for shadow_column in range(shadow.shape[1]):
            column = shadow_column * SHADOW_STRIDE_PX
            depth = 1.0 / z_buffer[row, column]
            z = depth * (transform[2, 0] * column + transform[2, 1] * row + transform[2, 2]) + offset[2]
            x = (depth * (transform[0, 0] * column + transform[0, 1] * row + transform[0, 2]) + offset[0]) / z
            y = (depth * (transform[1, 0] * column + transform[1, 1] * row + transform[1, 2]) + offset[1]) / z
            margin = min(x, y, MAP_SIZE_PX - 1 - x, MAP_SIZE_PX - 1 - y)
            if not margin > 0:
                continue
            coverage = 0.0
            depth_sum = 0.0
            for corner in range(4):
                map_column = int(x) + (corner & 1)
                map_row = int(y) + (corner >> 1)
                weight = (1 - abs(x - map_column)) * (1 - abs(y - map_row))
                coverage += weight * moments[map_row, map_column, 0]
                depth_sum += weight * moments[map_row, map_column, 1]
            occlusion = min(max((z * coverage - depth_sum) / ramp_m - 0.3 * coverage, 0.0), coverage)
            shadow[shadow_row, shadow_column] += (
                opacity * occlusion * min(margin / 8, 1.0) * (1 - shadow[shadow_row, shadow_column])
            )


class ShadowMap:
    """The shadow of one light, within `radius_m` of `centre`, blurred by `sigma_px` pixels of the map."""

    def __init__(
        self, direction: Float64Array, centre: Float64Array, radius_m: float, sigma_px: float, opacity: float
    ) -> None:
        right = np.cross(direction, (0.6, 0.8, 0))
        right /= np.linalg.norm(right)
        axes = np.array([right, np.cross(right, direction), -direction])
        half_size = MAP_SIZE_PX / 2
        focal_length = half_size * LIGHT_DISTANCE_RADII
        self._projection = np.array([[focal_length, 0, half_size], [0, focal_length, half_size], [0, 0, 1]]) @ axes
        self._rays = np.linalg.inv(self._projection)
        self._eye = centre + LIGHT_DISTANCE_RADII * radius_m * direction
        self._ramp_m = DEPTH_RAMP_RADII * radius_m
        self._sigma_px = sigma_px
        self._opacity = opacity
        self._moments: NDArray[Any] = np.zeros((MAP_SIZE_PX, MAP_SIZE_PX, 2), np.float32)

    def update(self, casters: NDArray[Any], poses: NDArray[Any], frame: int) -> None:
        """Render the shape records `casters` from the light."""
        size = (MAP_SIZE_PX, MAP_SIZE_PX)
        visibility.update_views(casters, poses, frame, self._eye, self._rays, self._projection, self._eye, size)
        z_buffer = np.zeros(size, np.float32)
        visibility.draw_shapes(casters, np.argsort(casters["min_depth"]), z_buffer, np.zeros(size, np.int32))
        coverage = (z_buffer > 0).astype(np.float32)
        moments = cv2.merge([coverage, coverage / np.maximum(z_buffer, 1e-6)])
        self._moments = cv2.GaussianBlur(moments, (0, 0), self._sigma_px)

    def draw_shadow(self, eye: Float64Array, rays: Float64Array, z_buffer: NDArray[Any], shadow: NDArray[Any]) -> None:
        """Composite the opacities into `shadow`, which has one entry for every `SHADOW_STRIDE_PX` pixels."""
        offset = self._projection @ (eye - self._eye)
        _draw_shadow(self._moments, self._projection @ rays, offset, self._ramp_m, self._opacity, z_buffer, shadow)
