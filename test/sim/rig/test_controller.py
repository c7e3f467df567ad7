import math

import pytest

from flow_recognition.settings import PendantSettings
from flow_recognition.sim.rig.controller import (
    GOAL_TOLERANCE_VIOLATED,
    INVALID_GOAL,
    PATH_TOLERANCE_VIOLATED,
    SUCCESSFUL,
    SimulatedController,
    TrajectoryGoal,
    TrajectoryPoint,
)

AT_REST = TrajectoryPoint(1, [1, 2], [0, 0], [0, 0])
PERIOD_S = 0.01


def run_goal(goal, cycle_count=1000, **pendant):
    controller = SimulatedController({"a": 0, "b": 0})
    assert controller.find_goal_error(goal) is None
    controller.start_goal(goal)
    outcomes = (controller.run_cycle(PERIOD_S, PendantSettings(**pendant)) for _ in range(cycle_count))
    return controller, next((outcome.error_code for outcome in outcomes if outcome), None)


@pytest.mark.parametrize(
    "goal",
    [
        TrajectoryGoal("a", [TrajectoryPoint(1, [1])]),
        TrajectoryGoal("ac", [AT_REST]),
        TrajectoryGoal("ab", []),
        TrajectoryGoal("ab", [TrajectoryPoint(1, [1])]),
        TrajectoryGoal("ab", [TrajectoryPoint(1, [1, 2], [0])]),
        TrajectoryGoal("ab", [TrajectoryPoint(1, [1, 2], [0, 0.01])]),
        TrajectoryGoal("ab", [TrajectoryPoint(1, [1, 2], effort=[1, 1])]),
        TrajectoryGoal("ab", [AT_REST, AT_REST]),
        TrajectoryGoal("ab", [AT_REST], delay=-1.5),
    ],
)
def test_controller_rejects_invalid_goal(goal):
    assert SimulatedController({"a": 0, "b": 0}).find_goal_error(goal)


@pytest.mark.parametrize(
    ("point", "fraction"),
    [(TrajectoryPoint(1, [1, 2]), 0.25), (TrajectoryPoint(1, [1, 2], [0, 0]), 0.15625), (AT_REST, 0.103516)],
)
def test_controller_interpolates_by_given_derivatives_in_any_joint_order(point, fraction):
    controller, _ = run_goal(TrajectoryGoal("ba", [point]), cycle_count=25)
    assert controller.positions == pytest.approx([2 * fraction, fraction], abs=1e-5)


def test_speed_scaling_slows_trajectory():
    assert run_goal(TrajectoryGoal("ab", [AT_REST]), cycle_count=990, speed_scaling=0.1)[1] is None
    controller, code = run_goal(TrajectoryGoal("ab", [AT_REST]), cycle_count=1010, speed_scaling=0.1)
    assert (code, controller.positions.tolist()) == (SUCCESSFUL, pytest.approx([1, 2]))


@pytest.mark.parametrize(
    ("tolerances", "code"),
    [
        ({}, SUCCESSFUL),
        ({"goal_tolerance": (("a", 0.01),)}, None),
        ({"goal_tolerance": (("a", 0.01),), "goal_time_tolerance": 0.5}, GOAL_TOLERANCE_VIOLATED),
        ({"path_tolerance": (("b", 0.1),)}, PATH_TOLERANCE_VIOLATED),
    ],
)
def test_protective_stop_is_detected_only_by_tolerances(tolerances, code):
    controller, outcome = run_goal(TrajectoryGoal("ab", [AT_REST], **tolerances), protective_stop=True)
    assert (outcome, controller.positions.tolist()) == (code, [0, 0])


def test_nan_position_is_accepted_and_aborts_goal():
    controller, code = run_goal(TrajectoryGoal("ab", [TrajectoryPoint(1, [math.nan, 0])]))
    assert (code, controller.positions.tolist()) == (INVALID_GOAL, [0, 0])


@pytest.mark.parametrize(
    ("first_time", "expected_code", "expected_positions"),
    [(0.0, PATH_TOLERANCE_VIOLATED, [0, 0]), (0.5, SUCCESSFUL, [1, 2])],
)
def test_path_tolerance_guards_start_only_for_point_at_time_zero(first_time, expected_code, expected_positions):
    first_point = TrajectoryPoint(first_time, [1, 2], [0, 0], [0, 0])
    controller, code = run_goal(TrajectoryGoal("ab", [first_point, AT_REST], path_tolerance=(("a", 0.05),)))
    assert code == expected_code
    assert controller.positions.tolist() == pytest.approx(expected_positions)
