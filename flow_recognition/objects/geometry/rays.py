"""Multi-view geometry of a sweep: the rays of the middle frame's pixels, and their projections in the other frames."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.objects.geometry.sidecar import Sidecar, Volume

Matrix = NDArray[np.float64]

_MIN_DEPTH_M = 0.01


class SweepRays:
    """The camera geometry of one sweep, relative to its middle frame, the reference frame.

    Inverse depths are in 1/m. A plane is given by the 3 coefficients whose dot product with a reference pixel (x, y, 1)
    is the plane's inverse depth there.

    Attributes:
        reference_index: The index of the middle frame.
        max_parallax_px: The largest displacement, in any frame, that one unit of inverse depth causes.
    """

    def __init__(self, sidecar: Sidecar, scale: float, image_shape: tuple[int, ...]) -> None:
        """Prepare for images of ``image_shape`` (rows, columns), which are ``scale`` times the recorded size."""
        intrinsics = sidecar.intrinsics
        cx, cy = (np.array([intrinsics.cx, intrinsics.cy]) + 0.5) * scale - 0.5
        camera_matrix = np.array([[intrinsics.fx * scale, 0, cx], [0, intrinsics.fy * scale, cy], [0, 0, 1]])
        self.reference_index = len(sidecar.poses) // 2
        self._camera_matrix = camera_matrix
        self._image_shape = image_shape
        self._reference_pose = sidecar.poses[self.reference_index]
        self._pixel_to_direction = self._reference_pose[:3, :3] @ np.linalg.inv(camera_matrix)

        relative_poses = np.linalg.inv(sidecar.poses) @ self._reference_pose
        translations = relative_poses[:, :3, 3]
        self._infinite_homographies = camera_matrix @ relative_poses[:, :3, :3] @ np.linalg.inv(camera_matrix)
        self._epipoles = translations @ camera_matrix.T
        self.max_parallax_px = float(np.linalg.norm(translations, axis=1).max() * camera_matrix[0, 0])

    def compute_horizontal_plane(self, height_m: float) -> Matrix:
        """Return the coefficients of the horizontal plane at ``height_m`` in the object frame."""
        height_above_camera_m = height_m - self._reference_pose[2, 3]
        return np.asarray(self._pixel_to_direction[2] / (height_above_camera_m or 1e-9))

    def compute_homography(self, frame_index: int, plane: Matrix) -> Matrix:
        """Return the homography that ``plane`` induces from the reference frame to frame ``frame_index``."""
        return np.asarray(self._infinite_homographies[frame_index] + np.outer(self._epipoles[frame_index], plane))

    def make_pixel_grid(self, window: tuple[slice, ...]) -> Float32Array:
        """Return the homogeneous pixels (x, y, 1) of ``window``, shape (rows, columns, 3)."""
        rows, columns = np.mgrid[window]
        return np.dstack([columns, rows, np.ones_like(rows)]).astype(np.float32)

    def reproject_pixels(self, frame_index: int, pixels: Float32Array, inverse_depths: Float32Array) -> Float32Array:
        """Return the (x, y) in frame ``frame_index`` of homogeneous reference ``pixels`` at ``inverse_depths``."""
        rotated = pixels @ self._infinite_homographies[frame_index].T
        projected = rotated + inverse_depths[..., None] * self._epipoles[frame_index]
        return np.asarray(projected[..., :2] / projected[..., 2:], np.float32)

    def intersect_volume(self, volume: Volume, pixels: Float32Array) -> tuple[Float32Array, Float32Array]:
        """Return the inverse depths at which each pixel's ray exits and enters ``volume``, by the slab method.

        For a ray that misses the volume, the first is infinite, and so larger than the second.
        """
        inverse_directions = 1 / (pixels @ self._pixel_to_direction.T + 1e-12)
        centre = np.subtract(volume.centre, self._reference_pose[:3, 3])
        half_size = 0.5 * np.array(volume.size)
        lower_depths = (centre - half_size) * inverse_directions
        upper_depths = (centre + half_size) * inverse_directions
        entry_depths = np.minimum(lower_depths, upper_depths).max(axis=2)
        exit_depths = np.maximum(lower_depths, upper_depths).min(axis=2)
        exit_inverse_depths = np.where(entry_depths < exit_depths, _invert_depths(exit_depths), np.float32(np.inf))
        return exit_inverse_depths, _invert_depths(entry_depths)

    def project_corners(self, volume: Volume) -> Float32Array:
        """Return the reference pixels of the corners of ``volume``, shape (8, 2)."""
        unit_corners = np.array(list(product((-0.5, 0.5), repeat=3)))
        corners = volume.centre + unit_corners * volume.size
        return self.project_points(corners.astype(np.float32))

    def project_points(self, points: Float32Array) -> Float32Array:
        """Return the reference pixels, shape (n, 2), of ``points`` in the object frame, shape (n, 3)."""
        projection = self._reference_pose[:3, :3] @ self._camera_matrix.T
        offset = self._reference_pose[:3, 3] @ projection
        projected = points @ projection.astype(np.float32) - offset.astype(np.float32)
        return np.asarray(projected[:, :2] / np.maximum(projected[:, 2:], _MIN_DEPTH_M))

    def compute_window(self, volume: Volume, margin_px: int) -> tuple[slice, ...]:
        """Return the row and column slices of the reference image around ``volume``, with even bounds."""
        corners = self.project_corners(volume)[:, ::-1]
        starts = np.clip(corners.min(axis=0) - margin_px, 0, self._image_shape).astype(int) // 2 * 2
        stops = np.clip(corners.max(axis=0) + margin_px, 0, self._image_shape).astype(int) // 2 * 2
        return tuple(map(slice, starts.tolist(), stops.tolist()))


def _invert_depths(depths: NDArray[np.floating]) -> Float32Array:
    return np.asarray(np.float32(1) / np.maximum(depths, _MIN_DEPTH_M).astype(np.float32))
