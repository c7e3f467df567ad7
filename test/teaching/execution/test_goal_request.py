"""The lead-in from the measured positions to the first point of a trajectory."""

from dataclasses import replace

import numpy as np
import pytest
from fake_cell import load_demo_rig

from flow_recognition.teaching.execution.goal_request import MIN_LEAD_TIME_S, build_motion_request
from flow_recognition.teaching.planning.planner import MotionPlanner
from flow_recognition.teaching.robot.arm import Arm
from flow_recognition.teaching.robot.trajectory import JointSpaceTrajectory

START_ERROR_RAD = 0.009


@pytest.fixture(scope="module")
def planner() -> MotionPlanner:
    return MotionPlanner(Arm(load_demo_rig()))


def build_goal_trajectory(planner: MotionPlanner, max_tool_speed: float, start_error: float) -> JointSpaceTrajectory:
    rig = replace(load_demo_rig(), max_tool_speed=max_tool_speed)
    points = np.array([planner.arm.limits.to_vector(rig.home_positions)] * 2)
    zeros = np.zeros_like(points)
    trajectory = JointSpaceTrajectory(planner.arm.joint_names, np.array([0.0, 1.0]), points, zeros, zeros)
    start_positions = {name: position + start_error for name, position in rig.home_positions.items()}
    return build_motion_request(rig, trajectory, start_positions, planner.compute_peak_tool_speed).trajectory


@pytest.mark.parametrize("max_tool_speed", [0.01, 0.03])
def test_lead_in_respects_cartesian_speed_limit(planner: MotionPlanner, max_tool_speed):
    trajectory = build_goal_trajectory(planner, max_tool_speed, START_ERROR_RAD)
    times, step_s = np.linspace(0, trajectory.times[1], 101, retstep=True)
    camera_positions = []
    for configuration in trajectory.sample(times):
        positions = dict(zip(trajectory.joint_names, configuration, strict=True))
        camera_positions.append(planner.arm.compute_camera_pose_in_base(positions)[:3, 3])
    peak_speed = np.linalg.norm(np.diff(camera_positions, axis=0), axis=1).max() / step_s
    assert 0.7 * max_tool_speed < peak_speed <= max_tool_speed


def test_lead_in_respects_acceleration_limit(planner: MotionPlanner):
    trajectory = build_goal_trajectory(planner, 5.0, START_ERROR_RAD)
    accelerations = trajectory.sample(np.linspace(0, trajectory.times[1], 101), 2)
    assert np.all(np.abs(accelerations) <= planner.arm.limits.acceleration)


def test_lead_in_has_minimum_duration_without_start_error(planner: MotionPlanner):
    trajectory = build_goal_trajectory(planner, 0.01, 0.0)
    assert trajectory.times[1] == MIN_LEAD_TIME_S


def test_turntable_lead_in_ignores_cartesian_speed_limit(planner: MotionPlanner):
    rig = replace(load_demo_rig(), max_tool_speed=0.01)
    zeros = np.zeros((2, 1))
    rotation = JointSpaceTrajectory(("platter",), np.array([0.0, 1.0]), zeros, zeros, zeros, is_for_turntable=True)
    request = build_motion_request(rig, rotation, {"platter": 0.001}, planner.compute_peak_tool_speed)
    assert request.trajectory.times[1] == MIN_LEAD_TIME_S
