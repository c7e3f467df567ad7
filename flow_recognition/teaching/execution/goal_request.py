"""Goals in which the controller checks the start state.

``joint_trajectory_controller`` interpolates from the arm's position to a first point that lies in the future, however
far away that point is, and the path tolerance sees no error. A first point at time 0 is compared with the arm's
position before any command is written, so a wrong start state aborts the goal without motion.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from flow_recognition.common.array_types import Float64Array
from flow_recognition.teaching.execution.cell_state import GoalRequest
from flow_recognition.teaching.execution.joint_state_buffer import Positions
from flow_recognition.teaching.robot.rig import Rig
from flow_recognition.teaching.robot.trajectory import JointSpaceTrajectory

MIN_LEAD_TIME_S = 0.1
QUINTIC_PEAK_ACCELERATION = 6.0  # Times distance / duration^2, from rest to rest; 5.77 rounded up.
TOOL_SPEED_SAFETY_FACTOR = 1.05  # Covers a peak between two samples of the tool speed.

ToolSpeedFunction = Callable[[Sequence[JointSpaceTrajectory]], float]
"""Returns the peak speed of the camera and the tool along trajectories, in metres per second."""


def build_motion_request(
    rig: Rig, trajectory: JointSpaceTrajectory, start_positions: Positions, compute_tool_speed: ToolSpeedFunction
) -> GoalRequest:
    """Return the goal for `trajectory`, preceded by a lead-in from the measured `start_positions` at time 0."""
    joint_names = trajectory.joint_names
    start = np.array([start_positions[name] for name in joint_names])
    lead_time_s = _compute_lead_time(rig, trajectory, start, compute_tool_speed)
    zeros = np.zeros_like(start)
    goal_trajectory = JointSpaceTrajectory(
        joint_names,
        np.concatenate([[0.0], trajectory.times + lead_time_s]),
        np.vstack([start, trajectory.positions]),
        np.vstack([zeros, trajectory.velocities]),
        np.vstack([zeros, trajectory.accelerations]),
    )
    path_tolerances = {name: rig.tolerances.get_path(name) for name in joint_names}
    goal_tolerances = {name: rig.tolerances.get_goal(name) for name in joint_names}
    return GoalRequest(goal_trajectory, path_tolerances, goal_tolerances)


def build_hold_request(positions: Positions, tolerance: float) -> GoalRequest:
    """Return a goal without motion, which the controller aborts unless the arm is within `tolerance` of `positions`."""
    points = np.array([list(positions.values())] * 2)
    zeros = np.zeros_like(points)
    trajectory = JointSpaceTrajectory(tuple(positions), np.array([0.0, MIN_LEAD_TIME_S]), points, zeros, zeros)
    tolerances = dict.fromkeys(positions, tolerance)
    return GoalRequest(trajectory, tolerances, tolerances)


def _compute_lead_time(
    rig: Rig, trajectory: JointSpaceTrajectory, start: Float64Array, compute_tool_speed: ToolSpeedFunction
) -> float:
    """Return the seconds from `start` to the first point, within the acceleration and Cartesian speed limits."""
    joints = [rig.turntable.joint] if trajectory.is_for_turntable and rig.turntable else rig.joints
    max_acceleration = rig.speed_fraction * min(joint.max_acceleration for joint in joints)
    distance = np.abs(trajectory.positions[0] - start).max()
    acceleration_time_s = math.sqrt(QUINTIC_PEAK_ACCELERATION * distance / max_acceleration)

    # The path is independent of the duration, so the peak speed is inversely proportional to the duration.
    endpoints = np.array([start, trajectory.positions[0]])
    zeros = np.zeros_like(endpoints)
    unit_times = np.array([0.0, 1.0])
    unit_lead_in = JointSpaceTrajectory(
        trajectory.joint_names, unit_times, endpoints, zeros, zeros, is_for_turntable=trajectory.is_for_turntable
    )
    tool_speed_time_s = TOOL_SPEED_SAFETY_FACTOR * compute_tool_speed([unit_lead_in]) / rig.max_tool_speed
    return max(MIN_LEAD_TIME_S, acceleration_time_s, tool_speed_time_s)
