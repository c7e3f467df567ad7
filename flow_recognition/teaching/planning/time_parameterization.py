"""Time parameterization: from rest to a constant speed and back to rest, with continuous acceleration.

A ramp's velocity follows the smoothstep 3u^2 - 2u^3, so its peak acceleration is 1.5 times the mean.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.polynomial import polynomial

from flow_recognition.common.array_types import Float64Array
from flow_recognition.teaching.planning.sweep_paths import RAMP_FRACTION, SweepJointPath
from flow_recognition.teaching.planning.tool_speed import ToolPoints, estimate_peak_tool_speed
from flow_recognition.teaching.robot.arm import JointLimits
from flow_recognition.teaching.robot.kinematics import BatchKinematics
from flow_recognition.teaching.robot.trajectory import JointSpaceTrajectory
from flow_recognition.teaching.viewpoints.sweeps import SWEEP_HALF_ANGLE_RAD

_MIN_CRUISE_DURATION_S = 1.2
"""Of a sweep's constant-speed interval: 18 frames at 15 Hz."""
_CRUISE_POINT_COUNT = 9
_RAMP_POINT_COUNT = 3
_MIN_RAMP_DURATION_S = 0.15
_PEAK_TO_MEAN_ACCELERATION = 1.5
_MAX_RAMP_DISTANCE_FRACTION = 0.9
"""The fraction of a transit segment that its two ramps may cover together."""
_JOINT_LIMIT_SAFETY_FACTOR = 1.001
_TOOL_SPEED_SAFETY_FACTOR = 1.02
"""Covers the peaks between the samples of `estimate_peak_tool_speed`."""


def parameterize_transit(
    waypoints: list[Float64Array], limits: JointLimits, is_for_turntable: bool = False
) -> JointSpaceTrajectory:
    """Return a trajectory within the joint limits along straight segments. It stops at every waypoint."""
    times = [np.zeros(1)]
    positions = [waypoints[0][None]]
    velocities = [np.zeros((1, len(waypoints[0])))]
    for start, end in pairwise(waypoints):
        # Rates and accelerations are those of the path parameter, which runs from 0 to 1.
        displacement = end - start
        distances = np.abs(displacement) + 1e-12
        mean_acceleration = np.min(limits.acceleration / distances) / _PEAK_TO_MEAN_ACCELERATION
        cruise_rate = min(
            np.min(limits.velocity / distances),
            np.sqrt(_MAX_RAMP_DISTANCE_FRACTION * mean_acceleration),
            _MAX_RAMP_DISTANCE_FRACTION / _MIN_RAMP_DURATION_S,
        )
        ramp_duration = max(cruise_rate / mean_acceleration, _MIN_RAMP_DURATION_S)
        ramp_displacement = cruise_rate * ramp_duration / 2 * displacement
        times.append(times[-1][-1] + np.array([ramp_duration, 1 / cruise_rate, 1 / cruise_rate + ramp_duration]))
        positions.append(np.array([start + ramp_displacement, end - ramp_displacement, end]))
        velocities.append(np.outer([cruise_rate, cruise_rate, 0], displacement))
    all_velocities = np.concatenate(velocities)
    trajectory = JointSpaceTrajectory(
        limits.joint_names,
        np.concatenate(times),
        np.concatenate(positions),
        all_velocities,
        np.zeros_like(all_velocities),
        is_for_turntable=is_for_turntable,
    )
    return _limit_joint_motion(trajectory, limits)


def parameterize_sweep(path: SweepJointPath, is_reversed: bool, limits: JointLimits) -> JointSpaceTrajectory:
    """Return a trajectory within the joint limits along `path`, from parameter -1 to 1, or back if `is_reversed`."""
    sign = -1 if is_reversed else 1
    ramp_duration = RAMP_FRACTION * _MIN_CRUISE_DURATION_S
    times, *profile = _compute_sweep_profile(ramp_duration)
    parameters, rates, accelerations = sign * np.array(profile)
    positions = polynomial.polyval(parameters, path.coefficients).T
    first_derivatives = polynomial.polyval(parameters, polynomial.polyder(path.coefficients, 1)).T
    second_derivatives = polynomial.polyval(parameters, polynomial.polyder(path.coefficients, 2)).T
    camera_speed = float(sign * 2 * SWEEP_HALF_ANGLE_RAD * path.sweep.distance / _MIN_CRUISE_DURATION_S)
    trajectory = JointSpaceTrajectory(
        limits.joint_names,
        times - times[0],
        positions,
        first_derivatives * rates[:, None],
        first_derivatives * accelerations[:, None] + second_derivatives * rates[:, None] ** 2,
        replace(path.sweep, speed=camera_speed),
        (ramp_duration, ramp_duration + _MIN_CRUISE_DURATION_S),
    )
    return _limit_joint_motion(trajectory, limits)


def limit_tool_speed(
    trajectory: JointSpaceTrajectory, kinematics: BatchKinematics, tool_points: ToolPoints, max_speed: float
) -> JointSpaceTrajectory:
    """Return an arm trajectory, slowed uniformly if one of `tool_points` would exceed `max_speed` (m/s)."""
    peak_speed = estimate_peak_tool_speed(trajectory, kinematics, tool_points)
    return _scale_time(trajectory, max(1.0, _TOOL_SPEED_SAFETY_FACTOR * peak_speed / max_speed))


def _compute_sweep_profile(ramp_duration: float) -> Float64Array:
    """Return four rows: the time from the midpoint, and the path parameter with its first and second derivative."""
    cruise_end_parameter = 1 / (1 + RAMP_FRACTION)
    cruise_rate = 2 * cruise_end_parameter / _MIN_CRUISE_DURATION_S
    ramp_phases = np.linspace(0, 1, _RAMP_POINT_COUNT, endpoint=False)
    acceleration_ramp = np.array(
        [
            ramp_duration * (ramp_phases - 1) - _MIN_CRUISE_DURATION_S / 2,
            cruise_rate * ramp_duration * (ramp_phases**3 - ramp_phases**4 / 2) - 1,
            cruise_rate * (3 * ramp_phases**2 - 2 * ramp_phases**3),
            cruise_rate / ramp_duration * 6 * ramp_phases * (1 - ramp_phases),
        ]
    )
    cruise_phases = np.linspace(-1, 1, _CRUISE_POINT_COUNT)
    cruise = np.array(
        [
            cruise_phases * _MIN_CRUISE_DURATION_S / 2,
            cruise_phases * cruise_end_parameter,
            np.full_like(cruise_phases, cruise_rate),
            np.zeros_like(cruise_phases),
        ]
    )
    deceleration_ramp = acceleration_ramp[:, ::-1] * [[-1], [-1], [1], [-1]]
    return np.hstack([acceleration_ramp, cruise, deceleration_ramp])


def _limit_joint_motion(trajectory: JointSpaceTrajectory, limits: JointLimits) -> JointSpaceTrajectory:
    """Return `trajectory`, slowed uniformly if it would exceed a joint's velocity or acceleration limit."""
    velocity_factor = np.max(trajectory.bounds.max_speed / limits.velocity)
    acceleration_factor = np.sqrt(np.max(trajectory.bounds.max_acceleration / limits.acceleration))
    required_factor = float(max(velocity_factor, acceleration_factor))
    return _scale_time(trajectory, max(1.0, _JOINT_LIMIT_SAFETY_FACTOR * required_factor))


def _scale_time(trajectory: JointSpaceTrajectory, factor: float) -> JointSpaceTrajectory:
    """Return the same path with its duration multiplied by `factor`."""
    sweep = trajectory.sweep
    interval = trajectory.constant_speed_interval
    return replace(
        trajectory,
        times=trajectory.times * factor,
        velocities=trajectory.velocities / factor,
        accelerations=trajectory.accelerations / factor**2,
        sweep=replace(sweep, speed=sweep.speed / factor) if sweep else None,
        constant_speed_interval=(interval[0] * factor, interval[1] * factor) if interval else None,
    )
