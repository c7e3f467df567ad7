"""An orthographic depth-buffer renderer of convex meshes, which needs no OpenGL."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float64Array
from flow_recognition.teaching.viewpoints.poses import compute_look_at_pose

type BgrColor = tuple[int, int, int]

_SUBPIXEL_BITS = 4
_MARGIN_FRACTION = 0.04
_MIN_FACING_COSINE = 0.02
"""A face that is seen more edge-on than this is skipped, because its depth gradient is unbounded."""
_LIGHT_DIRECTION = np.array([-0.36, -0.48, -0.8])
"""Unit vector towards the light, in image axes: x right, y down, z away from the viewer."""
_AMBIENT_FRACTION = 0.5


class OrthographicCamera:
    """A view of a square image that just contains `points`, shape (n, 3), from the unit vector `direction`."""

    def __init__(self, direction: Float64Array, points: Float64Array, side_px: int) -> None:
        rotation = compute_look_at_pose(np.zeros(3), direction, 0)[:3, :3]
        rotated_points = points @ rotation
        lower = rotated_points.min(axis=0)
        upper = rotated_points.max(axis=0)
        scale_px_m = (1 - 2 * _MARGIN_FRACTION) * side_px / (upper - lower)[:2].max()
        self._matrix = scale_px_m * rotation
        self._offset = side_px / 2 - scale_px_m * (lower + upper) / 2

    def project_points(self, points: Float64Array) -> Float64Array:
        """Return the column, the row and the depth, all in pixels, of `points`, shape (..., 3)."""
        return np.asarray(points @ self._matrix + self._offset)


@dataclass
class RenderTarget:
    """A BGR image and its depth buffer, which is infinite where nothing is drawn."""

    image: NDArray[np.uint8]
    depth: NDArray[np.float32]

    @classmethod
    def create_blank(cls, side_px: int, color: BgrColor) -> "RenderTarget":
        """Return a square target of a uniform `color`."""
        return cls(np.full((side_px, side_px, 3), color, np.uint8), np.full((side_px, side_px), np.inf, np.float32))

    def copy(self) -> "RenderTarget":
        """Return a deep copy."""
        return RenderTarget(self.image.copy(), self.depth.copy())

    def draw_mesh(self, triangles: Float64Array, color: BgrColor) -> None:
        """Draw a convex mesh with flat shading. `triangles` are projected, shape (n, 3, 3), and anticlockwise."""
        normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
        areas = np.linalg.norm(normals, axis=1)
        is_front_face = normals[:, 2] < -_MIN_FACING_COSINE * areas
        normals = normals[is_front_face] / areas[is_front_face, None]
        triangles = triangles[is_front_face]
        if not len(triangles):
            return
        side_px = len(self.depth)
        left, top = np.clip(np.floor(triangles[..., :2].min(axis=(0, 1))), 0, side_px).astype(int)
        right, bottom = np.clip(np.ceil(triangles[..., :2].max(axis=(0, 1))) + 1, 0, side_px).astype(int)
        if left == right or top == bottom:
            return
        triangles = triangles - (left, top, 0)

        # The front faces of a convex mesh do not overlap, so one image of face indices describes it.
        face_image = np.full((bottom - top, right - left), -1, np.int16)
        for face_index, corners in enumerate(_to_fixed_point(triangles)):
            cv2.fillConvexPoly(face_image, corners, (face_index,), cv2.LINE_8, _SUBPIXEL_BITS)
        rows, columns = np.nonzero(face_image >= 0)
        face_indices = face_image[rows, columns]

        # A face's plane is normal . point = offset.
        offsets = np.sum(normals * triangles[:, 0], axis=1)
        depths = offsets[face_indices] - normals[face_indices, 0] * columns - normals[face_indices, 1] * rows
        depths /= normals[face_indices, 2]
        rows += top
        columns += left
        is_visible = depths < self.depth[rows, columns]
        visible_pixels = (rows[is_visible], columns[is_visible])

        brightness = _AMBIENT_FRACTION + (1 - _AMBIENT_FRACTION) * np.maximum(normals @ _LIGHT_DIRECTION, 0)
        face_colors = np.outer(brightness, color).astype(np.uint8)
        self.depth[visible_pixels] = depths[is_visible]
        self.image[visible_pixels] = face_colors[face_indices[is_visible]]

    def blend_layer(self, layer: "RenderTarget", opacity: float) -> None:
        """Blend `layer` over the pixels that it is in front of."""
        blended_image = cv2.addWeighted(layer.image, opacity, self.image, 1 - opacity, 0)
        is_in_front = layer.depth < self.depth
        cv2.copyTo(blended_image, is_in_front.view(np.uint8), self.image)

    def draw_polyline(self, points: Float64Array, color: BgrColor, thickness_px: int = 1) -> None:
        """Draw a line through the projected `points`, shape (n, 3), without a depth test."""
        cv2.polylines(self.image, [_to_fixed_point(points)], False, color, thickness_px, cv2.LINE_AA, _SUBPIXEL_BITS)


def _to_fixed_point(points: Float64Array) -> NDArray[np.int32]:
    return np.asarray(np.rint(points[..., :2] * 2**_SUBPIXEL_BITS), np.int32)
