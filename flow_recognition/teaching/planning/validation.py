"""Validate a joint trajectory against limits and collisions, using only the points sent to the controller."""

from dataclasses import replace

import numpy as np

from flow_recognition.errors import InputError
from flow_recognition.teaching.planning.tool_speed import ToolPoints
from flow_recognition.teaching.robot.arm import Arm, JointLimits, JointPositions
from flow_recognition.teaching.robot.collision_checker import CollisionChecker
from flow_recognition.teaching.robot.dependencies import pinocchio
from flow_recognition.teaching.robot.trajectory import JointSpaceTrajectory

_MIN_POINT_INTERVAL_S = 0.001
_POSITION_ROUNDING_ERROR = 1e-9
# The sampling of the tool speed. It is denser than that of the time parameterization.
_MIN_SAMPLES_PER_SEGMENT = 13
_MAX_SAMPLE_STEP_RAD = 0.02


class UnsafeTrajectoryError(InputError):
    """A trajectory that must not be sent to a controller."""


class TrajectoryValidator:
    """The final check of a trajectory. It uses no result of the planning or the time parameterization."""

    def __init__(self, arm: Arm, collision_checker: CollisionChecker, tool_points: ToolPoints) -> None:
        self._arm = arm
        self._collision_checker = collision_checker
        self._tool_points = tool_points

    def validate_trajectory(self, trajectory: JointSpaceTrajectory, positions: JointPositions) -> None:
        """Check a trajectory that is to start from the measured `positions`.

        Raises:
            UnsafeTrajectoryError: It is malformed, starts elsewhere, exceeds a limit or violates the clearance.
        """
        trajectory = replace(trajectory)  # A copy has no cached spline or bounds.
        limits = self._arm.turntable_limits if trajectory.is_for_turntable else self._arm.limits
        if limits is None or trajectory.joint_names != limits.joint_names:
            raise _make_error(trajectory, "is for other joints than its controller's")
        _validate_points(trajectory)
        self._validate_start(trajectory, limits, positions)
        _validate_joint_limits(trajectory, limits)
        self._validate_tool_speed(trajectory)
        self._validate_clearance(trajectory, positions)

    def compute_peak_tool_speed(self, trajectory: JointSpaceTrajectory) -> float:
        """Return the peak speed of the camera and the tool in metres per second, from Pinocchio's joint twists."""
        if trajectory.is_for_turntable:
            return 0.0
        model = self._arm.model
        data = model.createData()
        times = trajectory.compute_sample_times(_MIN_SAMPLES_PER_SEGMENT, _MAX_SAMPLE_STEP_RAD)
        twists = {joint_id: np.empty((len(times), 1, 6)) for joint_id in self._tool_points}
        states = zip(trajectory.sample(times), trajectory.sample(times, 1), strict=True)
        for sample_index, (joint_positions, joint_velocities) in enumerate(states):
            pinocchio.forwardKinematics(model, data, joint_positions, joint_velocities)
            for joint_id, joint_twists in twists.items():
                joint_twists[sample_index] = data.v[joint_id].vector
        peak_speeds = []
        for joint_id, points in self._tool_points.items():
            point_velocities = twists[joint_id][..., :3] + np.cross(twists[joint_id][..., 3:], points)
            peak_speeds.append(np.linalg.norm(point_velocities, axis=-1).max())
        return float(np.max(peak_speeds))

    def _validate_start(self, trajectory: JointSpaceTrajectory, limits: JointLimits, positions: JointPositions) -> None:
        errors = np.abs(limits.to_vector(positions) - trajectory.positions[0])
        for joint, error in zip(limits.joints, errors, strict=True):
            tolerance = self._arm.rig.tolerances.get_start(joint.name)
            if error > tolerance:
                raise _make_error(
                    trajectory,
                    f"starts {joint.format_position(error)} from the measured position of {joint.name}; "
                    f"the start tolerance is {joint.format_position(tolerance)}",
                )

    def _validate_tool_speed(self, trajectory: JointSpaceTrajectory) -> None:
        peak_speed = self.compute_peak_tool_speed(trajectory)
        max_speed = self._arm.rig.max_tool_speed
        if not peak_speed <= max_speed:
            raise _make_error(
                trajectory, f"moves the camera or tool at {peak_speed:.3f} m/s; max_tool_speed_m_s is {max_speed:g}"
            )

    def _validate_clearance(self, trajectory: JointSpaceTrajectory, positions: JointPositions) -> None:
        checker = self._collision_checker
        configuration = self._arm.limits.to_vector(positions)
        if trajectory.is_for_turntable:
            violation = checker.find_violation(configuration, 0)
        else:
            violation = checker.find_path_violation(trajectory.spline, trajectory.duration, trajectory.bounds.max_speed)
            # The controller first corrects the start error. That motion may use the clearance, but must not collide.
            start_error = trajectory.positions[0] - configuration
            if not violation and start_error.any():
                violation = checker.find_path_violation(
                    lambda fraction: configuration + fraction * start_error,
                    duration=1,
                    max_speeds=np.abs(start_error),
                    margins=-checker.required_clearances,
                )
        if violation:
            raise _make_error(trajectory, f"has {violation}, after {violation.time:.2f} s")


def _validate_points(trajectory: JointSpaceTrajectory) -> None:
    times = trajectory.times
    arrays = (trajectory.positions, trajectory.velocities, trajectory.accelerations)
    expected_shape = (times.size, len(trajectory.joint_names))
    if times.ndim != 1 or len(times) < 2 or any(array.shape != expected_shape for array in arrays):
        raise _make_error(trajectory, "lacks a position, velocity or acceleration")
    if not all(np.isfinite(array).all() for array in (times, *arrays)):
        raise _make_error(trajectory, "contains a number that is not finite")
    if times[0] != 0 or np.diff(times).min() < _MIN_POINT_INTERVAL_S:
        raise _make_error(trajectory, f"has times that do not increase from 0 by at least {_MIN_POINT_INTERVAL_S} s")
    if trajectory.velocities[[0, -1]].any() or trajectory.accelerations[[0, -1]].any():
        raise _make_error(trajectory, "does not start and end at rest")


def _validate_joint_limits(trajectory: JointSpaceTrajectory, limits: JointLimits) -> None:
    bounds = trajectory.bounds
    violation = limits.find_range_violation(
        bounds.min_position + _POSITION_ROUNDING_ERROR, bounds.max_position - _POSITION_ROUNDING_ERROR
    )
    if violation:
        raise _make_error(trajectory, f"puts {violation}")
    ratios_by_quantity = {
        "velocity": bounds.max_speed / limits.velocity,
        "acceleration": bounds.max_acceleration / limits.acceleration,
    }
    for quantity, ratios in ratios_by_quantity.items():
        if not ratios.max() <= 1:
            joint_name = limits.joint_names[ratios.argmax()]
            raise _make_error(trajectory, f"takes {joint_name} to {ratios.max():.0%} of its allowed {quantity}")


def _make_error(trajectory: JointSpaceTrajectory, cause: str) -> UnsafeTrajectoryError:
    if trajectory.sweep:
        description = f"the sweep {trajectory.sweep.name}"
    elif trajectory.is_for_turntable:
        description = "a turntable rotation"
    else:
        description = "a transit"
    return UnsafeTrajectoryError(f"{description} is rejected: it {cause}")
