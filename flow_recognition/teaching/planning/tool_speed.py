"""The points to which the Cartesian speed limit applies, and their peak speed along a trajectory."""

from collections import defaultdict
from itertools import product

import numpy as np

from flow_recognition.common.array_types import Float64Array
from flow_recognition.teaching.robot.arm import Arm
from flow_recognition.teaching.robot.collision_bodies import CollisionBody
from flow_recognition.teaching.robot.kinematics import BatchKinematics
from flow_recognition.teaching.robot.trajectory import JointSpaceTrajectory

ToolPoints = dict[int, Float64Array]
"""By joint id in `Arm.model`, points of shape (n, 3) in that joint's frame."""

_BOX_VERTEX_COUNT = 8
_MIN_SAMPLES_PER_SEGMENT = 8
_MAX_SAMPLE_STEP_RAD = 0.03
_FINITE_DIFFERENCE_STEP_S = 1e-6


def collect_tool_points(arm: Arm, arm_bodies: list[CollisionBody]) -> ToolPoints:
    """Return points whose hull contains the lens, the rig's tool shapes and every body that the last joint carries.

    The speed of a rigid body's points is a convex function of position, so its maximum is at one of these points.
    A body with more vertices than a box is replaced by its bounding box.
    """
    point_sets = defaultdict(list)
    point_sets[arm.joint_count].append(arm.mount_pose[None, :3, 3])
    for body in arm_bodies:
        is_moving_tool_shape = body.joint_id > 0 and not body.is_from_urdf
        if body.joint_id != arm.joint_count and not is_moving_tool_shape:
            continue
        points = body.points
        if len(points) > _BOX_VERTEX_COUNT:
            intervals = zip(points.min(0), points.max(0), strict=True)
            points = np.array(list(product(*intervals)))
        point_sets[body.joint_id].append(points)
    return {joint_id: np.vstack(sets) for joint_id, sets in point_sets.items()}


def estimate_peak_tool_speed(
    trajectory: JointSpaceTrajectory, kinematics: BatchKinematics, tool_points: ToolPoints
) -> float:
    """Return the highest sampled speed of `tool_points` along an arm trajectory, in metres per second."""
    times = trajectory.compute_sample_times(_MIN_SAMPLES_PER_SEGMENT, _MAX_SAMPLE_STEP_RAD)
    positions = trajectory.sample(times)
    advanced_positions = positions + _FINITE_DIFFERENCE_STEP_S * trajectory.sample(times, 1)
    pose_changes = kinematics.compute_joint_poses(advanced_positions) - kinematics.compute_joint_poses(positions)
    peak_speed = 0.0
    for joint_id, points in tool_points.items():
        pose_rates = pose_changes[joint_id - 1] / _FINITE_DIFFERENCE_STEP_S
        velocities = pose_rates[:, :3, :3] @ points.T + pose_rates[:, :3, 3:]
        peak_speed = max(peak_speed, float(np.linalg.norm(velocities, axis=1).max()))
    return peak_speed
