"""Rigid poses as 4x4 homogeneous matrices. A camera's pose is that of its optical frame: x right, y down, z forward."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation

Pose = NDArray[np.float64]


def make_translation(offset: ArrayLike) -> Pose:
    """Return the pure translation by `offset`, in metres."""
    pose = np.eye(4)
    pose[:3, 3] = offset
    return pose


def make_rotation(rotation_vector: ArrayLike) -> Pose:
    """Return the pure rotation about `rotation_vector`, by its norm in radians."""
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_rotvec(rotation_vector).as_matrix()
    return pose


def compute_look_at_pose(target: ArrayLike, direction: ArrayLike, distance: float) -> Pose:
    """Return the pose of an upright camera that is aimed at `target`.

    Args:
        target: The point on the optical axis, shape (3,).
        direction: Unit vector from `target` towards the camera.
        distance: From `target` to the camera, in metres.
    """
    forward = -np.asarray(direction, np.float64)
    azimuth = np.arctan2(forward[1], forward[0])
    right = np.array([np.sin(azimuth), -np.cos(azimuth), 0])
    pose = make_translation(np.asarray(target) - distance * forward)
    pose[:3, :3] = np.column_stack([right, np.cross(forward, right), forward])
    return pose


def transform_points(pose: Pose, points: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return `points`, of shape (n, 3), transformed by `pose`."""
    return np.asarray(points @ pose[:3, :3].T + pose[:3, 3])
