"""`TrajectoryExecutor` against a simulated controller on a fake clock."""

import math
from dataclasses import replace

import pytest
from fake_cell import MOVE_DISTANCE_RAD, MOVED_JOINT, RECTIFIER, FakeCell, load_demo_rig

from flow_recognition.errors import InputError
from flow_recognition.settings import PendantSettings

with_and_without_state_topic = pytest.mark.parametrize("has_state_topic", [True, False])


def assert_no_goal_is_running(cell):
    assert cell.active_goal is None
    assert not cell.pending_goals


@with_and_without_state_topic
@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"duplicates_joint_states": True},
        {"reorders_joint_states": True},
        {"joint_state_delay_ticks": 4},
        {"pendant": PendantSettings(speed_scaling=0.1)},
    ],
)
def test_executor_completes_move_despite_harmless_disturbance(has_state_topic, attributes):
    cell = FakeCell(has_state_topic)
    vars(cell).update(attributes)
    assert cell.run_session() is None
    assert cell.displacement == pytest.approx(MOVE_DISTANCE_RAD)
    assert cell.cancel_count == 0


def test_goal_starts_at_controller_positions_at_time_zero_with_rig_tolerances():
    cell = FakeCell()
    cell.joint_state_offset = 0.005
    assert cell.run_session() is None
    (request,) = cell.requests
    assert request.trajectory.times[0] == 0
    assert request.trajectory.start_positions == cell.rig.home_positions
    assert request.path_tolerances == {name: cell.rig.tolerances.get_path(name) for name in cell.rig.home_positions}
    assert request.goal_tolerances == {name: cell.rig.tolerances.get_goal(name) for name in cell.rig.home_positions}


@with_and_without_state_topic
@pytest.mark.parametrize("stamp_offset_s", [0.3, -0.3, 0.0, 0.01, 0.95, 1000, -1000])
@pytest.mark.parametrize("position_offset", [0.02, 1.0])
def test_conflicting_publishers_are_named_and_get_no_goal(has_state_topic, position_offset, stamp_offset_s):
    cell = FakeCell(has_state_topic)
    cell.second_publisher = (position_offset, stamp_offset_s)
    message = cell.run_session()
    assert "/driver, /joint_state_publisher" in message
    assert MOVED_JOINT in message
    assert cell.requests == []


def test_publisher_of_other_joints_is_accepted():
    cell = FakeCell()
    cell.state.list_joint_publishers = lambda: ["/driver", "/gripper"]
    cell.on_tick = lambda: cell.state.on_joint_state(cell.time + 1000, ["finger"], [math.sin(100 * cell.time)])
    assert cell.run_session() is None


@pytest.mark.parametrize("stamp_offset_s", [0.3, -0.3])
def test_publisher_that_appears_during_motion_is_named(stamp_offset_s):
    cell = FakeCell()
    cell.inject_during_motion(second_publisher=(1.0, stamp_offset_s))
    message = cell.run_session()
    assert f"conflicting positions of {MOVED_JOINT}" in message
    assert "/driver, /joint_state_publisher" in message
    assert_no_goal_is_running(cell)


@with_and_without_state_topic
def test_frozen_positions_latch_until_sources_agree(has_state_topic):
    cell = FakeCell(has_state_topic)
    cell.inject_during_motion(freezes_positions=True)
    assert f"disagrees with the feedback of {cell.name}: {MOVED_JOINT} is at 8" in cell.run_session()
    assert_no_goal_is_running(cell)
    request_count = len(cell.requests)
    assert "joint_states disagrees" in cell.run_session()
    assert len(cell.requests) == request_count
    cell.freezes_positions = False
    assert cell.run_session() is None


def test_false_start_state_gets_no_goal_when_controller_publishes_state():
    cell = FakeCell()
    cell.joint_state_offset = math.radians(2)
    assert "elbow is at 82.00 degrees against 80.00 degrees (tolerance 0.57 degrees" in cell.run_session()
    assert cell.requests == []


@pytest.mark.parametrize("offset", [0.005, 0.04, 1.0])
def test_false_start_state_aborts_without_motion_when_controller_publishes_no_state(offset):
    cell = FakeCell(has_state_topic=False)
    cell.joint_state_offset = offset
    assert "the arm is not where joint_states reports it" in cell.run_session()
    assert cell.max_speed == 0


@pytest.mark.parametrize(
    ("attributes", "expected_message"),
    [
        ({"server_count": 0}, "no server for the action"),
        ({"server_count": 2}, "2 controllers serve"),
        ({"mutes_controller_state": True}, "publishes no controller_state"),
        ({"mutes_joint_states": True}, "arrives on joint_states"),
        ({"mutes_images": True}, "no new image"),
    ],
)
def test_missing_input_gets_no_goal(attributes, expected_message):
    cell = FakeCell()
    vars(cell).update(attributes)
    assert expected_message in cell.run_session()
    assert cell.requests == []


def test_missing_calibration_gets_no_goal():
    cell = FakeCell()
    cell.state.rectifier = None
    assert "no message received on wrist/camera_info" in cell.run_session()
    assert cell.requests == []


def test_invalid_calibration_blocks_goals_until_valid_one_arrives():
    cell = FakeCell()
    cell.state.on_calibration_error(InputError("K is zero"))
    assert cell.run_session() == "wrist/camera_info cannot be used: K is zero"
    assert cell.requests == []
    cell.state.on_calibration(RECTIFIER)
    assert cell.run_session() is None


def test_executor_extends_lead_in_to_limit_tool_speed():
    cell = FakeCell()
    cell.compute_tool_speed = lambda _trajectories: 2 * cell.rig.max_tool_speed
    assert cell.run_session() is None
    (request,) = cell.requests
    assert request.trajectory.times[1] >= 2


def test_camera_on_another_clock_gets_no_goal():
    cell = FakeCell()
    cell.freezes_stamps = True
    cell.on_tick = lambda: setattr(cell, "_stamp", cell.time + 1000)
    assert "both need the same clock" in cell.run_session()
    assert cell.requests == []


SLOW_PENDANT = PendantSettings(speed_scaling=0.1)


@pytest.mark.parametrize(
    ("faults", "expected_message"),
    [
        ({"pendant": PendantSettings(speed_scaling=0.0)}, "no trajectory progress within the timeout (patience=0.6 s)"),
        ({"pendant": PendantSettings(protective_stop=True)}, "in the last feedback elbow is"),
        ({"withholds_result": True}, "never ended the goal"),
        ({"joint_state_offset": -0.3}, "joint_states"),
        ({"mutes_joint_states": True, "pendant": SLOW_PENDANT}, "arrives on joint_states"),
        ({"freezes_stamps": True, "pendant": SLOW_PENDANT}, "arrives on joint_states"),
        ({"joint_state_offset": math.nan, "pendant": SLOW_PENDANT}, "no new position of elbow arrives"),
        ({"mutes_images": True, "pendant": SLOW_PENDANT}, "no new image"),
        ({"mutes_images": True, "mutes_joint_states": True, "pendant": SLOW_PENDANT}, "joint_states and no new image"),
        ({"server_count": 2}, "2 controllers serve"),
    ],
)
def test_fault_during_motion_ends_goal_and_names_cause(faults, expected_message):
    cell = FakeCell()
    cell.inject_during_motion(**faults)
    assert expected_message in cell.run_session()
    assert_no_goal_is_running(cell)
    assert len(cell.requests) == 1


def test_joint_off_path_is_named_with_its_error():
    cell = FakeCell()

    def push_wrist():
        if cell.displacement > MOVE_DISTANCE_RAD / 3 and cell.active_goal:
            cell.is_stalled = not cell.cancel_count
            cell.controller.positions[-1] = math.radians(10)

    cell.on_tick = push_wrist
    assert cell.run_session().startswith("wrist_3 is 10.00 degrees from the planned path (tolerance 2.8")
    assert_no_goal_is_running(cell)


@pytest.mark.parametrize(
    ("failure", "violated_tolerance", "expected_message"),
    [
        ("aborted the goal (no reason given)", "", "aborted the goal (no reason given)"),
        ("aborted the goal", "goal", "aborted the goal: elbow is"),
        ("aborted the goal", "path", "the arm fell behind, and elbow is"),
        ("", "", "reported success early: elbow is"),
    ],
)
def test_early_result_aborts_session_without_cancel(failure, violated_tolerance, expected_message):
    cell = FakeCell()

    def end_goal_early():
        if cell.active_goal and cell.displacement > MOVE_DISTANCE_RAD / 3:
            cell.end_goal(failure, violated_tolerance)

    cell.on_tick = end_goal_early
    assert expected_message in cell.run_session()
    assert cell.cancel_count == 0


def test_steady_state_error_is_named_with_joint_and_tolerance():
    cell = FakeCell()
    cell.steady_state_error = 0.012
    message = cell.run_session()
    assert "elbow is 0.69 degrees from the goal (tolerance 0.57 degrees)" in message
    assert "protective" not in message


def test_steady_state_error_within_rig_tolerance_is_accepted():
    rig = load_demo_rig()
    by_joint = {name: replace(tolerance, goal=0.05) for name, tolerance in rig.tolerances.by_joint.items()}
    cell = FakeCell(rig=replace(rig, tolerances=replace(rig.tolerances, by_joint=by_joint)))
    cell.steady_state_error = 0.012
    assert cell.run_session() is None


def test_lost_cancel_is_repeated_after_halt_and_blocks_new_goals():
    cell = FakeCell()
    cell.inject_during_motion(drops_cancels=True, pendant=PendantSettings(speed_scaling=0.0))
    assert "has not confirmed the cancel" in cell.run_session()
    assert "cancel of the previous goal" in cell.run_session()
    assert len(cell.requests) == 1
    cell.run_idle(60)
    cell.drops_cancels = False
    cell.run_idle(0.5)
    assert_no_goal_is_running(cell)
    cancel_count = cell.cancel_count
    cell.run_idle(1)
    assert cell.cancel_count == cancel_count


def test_goal_accepted_after_timeout_is_cancelled_without_motion():
    cell = FakeCell()
    cell.on_tick = lambda: setattr(cell, "is_stalled", bool(cell.requests))
    assert "did not answer the goal within 0.6 s" in cell.run_session()
    cell.on_tick = lambda: None
    cell.is_stalled = False
    cell.run_idle(0.5)
    assert_no_goal_is_running(cell)
    assert cell.displacement == 0


def test_stop_request_cancels_goal():
    cell = FakeCell()

    def request_stop():
        if cell.displacement > MOVE_DISTANCE_RAD / 3:
            cell.scheduler.stop_reason = "cancelled"

    cell.on_tick = request_stop
    assert cell.run_session() == "cancelled"
    assert_no_goal_is_running(cell)
    assert cell.displacement < 0.7 * MOVE_DISTANCE_RAD
