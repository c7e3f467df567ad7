"""Positions and trajectories that are in view, and clear of the camera, of obstacles and of other people."""

import numpy as np

from flow_recognition.common.array_types import Float64Array
from tools.corpus.people.trajectories import Trajectory
from tools.corpus.scene import CameraPath, Cuboid, Shape

_CANDIDATE_COUNT = 24
_BODY_RADIUS_M = 0.3
_MIN_PERSON_DISTANCE_M = 0.5
_MIN_CAMERA_DISTANCE_M = 0.8
_OBSTACLE_HEIGHT_RANGE_M = (0.3, 1.7)  # A cuboid outside this range is a kerb or a ceiling.
_MIN_WALL_HALF_LENGTH_M = 0.8


def sample_visible_position(
    rng: np.random.Generator, camera: CameraPath, frame_index: int, height_m: float, size_range: tuple[float, float]
) -> Float64Array | None:
    """Return the ground position (x, y) of a person in view, or None if the camera does not see one of that size.

    The image column is uniform, and the apparent height is log-uniform in `size_range`, in image heights.
    """
    half_height = np.tan(np.radians(camera.vertical_fov_deg) / 2)
    half_width = half_height * camera.size[0] / camera.size[1]
    sizes = np.exp(rng.uniform(np.log(size_range[0]), np.log(size_range[1]), _CANDIDATE_COUNT))
    depths = height_m / (2 * half_height * sizes)
    right_offsets = depths * half_width * rng.uniform(-0.9, 0.9, _CANDIDATE_COUNT)
    right, down, forward = camera.rotations[frame_index].T
    points = camera.positions[frame_index] + depths[:, None] * forward + right_offsets[:, None] * right
    down_offsets = (height_m / 2 - points[:, 2]) / down[2]
    visible_indices = np.flatnonzero(np.abs(down_offsets) < 0.85 * half_height * depths)
    if len(visible_indices) == 0:
        return None
    index = visible_indices[0]
    position: Float64Array = points[index, :2] + down_offsets[index] * down[:2]
    return position


class FreeSpace:
    """The ground that the static cuboids, the camera and the accepted people leave free."""

    def __init__(self, camera: CameraPath, shapes: list[Shape]) -> None:
        cuboids = [shape for shape in shapes if isinstance(shape, Cuboid) and shape.centre.ndim == 1]
        centres = np.reshape([cuboid.centre for cuboid in cuboids], (-1, 3))
        rotations = np.reshape([cuboid.rotation for cuboid in cuboids], (-1, 3, 3))
        half_sizes = np.reshape([cuboid.half_sizes for cuboid in cuboids], (-1, 3))
        tops = centres[:, 2] + half_sizes[:, 2]
        bottoms = centres[:, 2] - half_sizes[:, 2]
        is_obstacle = (tops > _OBSTACLE_HEIGHT_RANGE_M[0]) & (bottoms < _OBSTACLE_HEIGHT_RANGE_M[1])
        is_wall = (tops > _OBSTACLE_HEIGHT_RANGE_M[1]) & (half_sizes[:, :2].max(axis=1) > _MIN_WALL_HALF_LENGTH_M)
        self._is_wall = is_wall[is_obstacle]
        self._centres = centres[is_obstacle, :2]
        self._rotations = rotations[is_obstacle, :2, :2]
        self._half_sizes = half_sizes[is_obstacle, :2] + _BODY_RADIUS_M
        self._camera_track = camera.positions[:, :2]
        self._tracks = np.empty((0, *self._camera_track.shape))

    def reserve_trajectory(self, trajectory: Trajectory, times: Float64Array) -> bool:
        """Reserve `trajectory` and return True, unless it collides or its origin is behind a wall.

        `times` has one entry per frame, and is 0 in the frame in which the person is at the origin.
        """
        track = trajectory.compute_positions(trajectory.speed_m_s * times)[:, :2]
        if np.linalg.norm(track - self._camera_track, axis=-1).min() < _MIN_CAMERA_DISTANCE_M:
            return False
        if (np.linalg.norm(track - self._tracks, axis=-1) < _MIN_PERSON_DISTANCE_M).any():
            return False
        if self._intersect_segment(track[0], track[-1]).any():
            return False
        viewpoint = self._camera_track[np.abs(times).argmin()]
        if self._intersect_segment(viewpoint, trajectory.origin_xy)[self._is_wall].any():
            return False
        self._tracks = np.concatenate([self._tracks, track[None]])
        return True

    def _intersect_segment(self, start: Float64Array, end: Float64Array) -> np.ndarray:
        """Return whether the segment intersects each obstacle's footprint, by the separating axis theorem."""
        midpoints = np.einsum("nij,ni->nj", self._rotations, (start + end) / 2 - self._centres)
        half_extents = (end - start) / 2 @ self._rotations
        overlaps_box_axes = (np.abs(midpoints) <= self._half_sizes + np.abs(half_extents)).all(axis=1)
        normal_distances = np.abs(midpoints[:, 0] * half_extents[:, 1] - midpoints[:, 1] * half_extents[:, 0])
        normal_radii = (self._half_sizes * np.abs(half_extents[:, ::-1])).sum(axis=1)
        is_intersecting: np.ndarray = overlaps_box_axes & (normal_distances <= normal_radii)
        return is_intersecting
