"""The static transforms of TF, which include the camera's mount after a hand-eye calibration.

``tf2_ros`` does the same, but the install without ROS lacks it.
"""

import numpy as np

from flow_recognition.teaching.viewpoints.poses import Pose


class StaticTransformBuffer:
    """A forest of frames, each with its pose in its parent."""

    def __init__(self) -> None:
        self._parents: dict[str, tuple[str, Pose]] = {}

    def add_transform(self, parent: str, child: str, pose: Pose) -> None:
        """Store the pose of `child` in `parent`."""
        self._parents[child.lstrip("/")] = (parent.lstrip("/"), pose)

    def lookup_pose(self, frame: str, reference: str) -> Pose | None:
        """Return the pose of `frame` in `reference`, or None if no static transforms connect them."""
        frame_poses = self._compute_poses_in_ancestors(frame)
        reference_poses = self._compute_poses_in_ancestors(reference)
        ancestor = next((name for name in frame_poses if name in reference_poses), None)
        if ancestor is None:
            return None
        return np.asarray(np.linalg.inv(reference_poses[ancestor]) @ frame_poses[ancestor], np.float64)

    def _compute_poses_in_ancestors(self, frame: str) -> dict[str, Pose]:
        poses = {frame: np.eye(4)}
        while frame in self._parents and self._parents[frame][0] not in poses:
            parent, pose = self._parents[frame]
            poses[parent] = pose @ poses[frame]
            frame = parent
        return poses
