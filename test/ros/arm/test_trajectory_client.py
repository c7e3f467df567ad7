"""`TrajectoryClient` against an action server in this process."""

import pytest
from control_msgs.action import FollowJointTrajectory
from rclpy.action import ActionServer
from rclpy.action.server import GoalEvent

from flow_recognition.ros.arm.trajectory_client import TrajectoryClient
from flow_recognition.teaching.execution.cell_state import CellState
from flow_recognition.teaching.execution.goal_request import build_hold_request
from flow_recognition.teaching.execution.scheduler import Scheduler

ACTION = "arm_controller/follow_joint_trajectory"


def send_hold_goal(ros):
    client = TrajectoryClient(ros.node, ACTION, CellState(Scheduler(), None, list), lambda: None)
    ros.wait_until(client.count_servers)
    return client.send_goal(build_hold_request({"elbow": 0.0}, 0.01))


@pytest.mark.parametrize(
    ("transition", "error_code", "expected_failure", "expected_tolerance"),
    [
        ("succeed", 0, "", ""),
        ("succeed", -5, "failed the goal (GOAL_TOLERANCE_VIOLATED)", "goal"),
        ("abort", -4, "aborted the goal (PATH_TOLERANCE_VIOLATED)", "path"),
        ("abort", 0, "aborted the goal (no reason given)", ""),
        ("canceled", -1, "cancelled the goal (INVALID_GOAL)", ""),
    ],
)
def test_client_translates_result(ros, transition, error_code, expected_failure, expected_tolerance):
    def execute_goal(handle):
        if transition == "canceled":  # As Humble's controller ends a preempted goal.
            handle._update_state(GoalEvent.CANCEL_GOAL)
        getattr(handle, transition)()
        return FollowJointTrajectory.Result(error_code=error_code)

    ActionServer(ros.node, FollowJointTrajectory, ACTION, execute_goal)
    goal = send_hold_goal(ros)
    ros.wait_until(lambda: goal.has_ended)
    assert goal.failure == expected_failure
    assert goal.violated_tolerance == expected_tolerance


def test_cancel_ends_goal_unknown_to_restarted_server(ros):
    def start_server():
        return ActionServer(ros.node, FollowJointTrajectory, ACTION, print, handle_accepted_callback=lambda _: None)

    server = start_server()
    goal = send_hold_goal(ros)
    ros.wait_until(lambda: goal.is_accepted)
    ros.spin_for(0.2)  # The result request must reach the first server.
    server.destroy()
    start_server()

    def repeat_cancel():
        goal.request_cancel()
        return goal.has_ended

    ros.wait_until(repeat_cancel)
    assert "restarted" in goal.failure
