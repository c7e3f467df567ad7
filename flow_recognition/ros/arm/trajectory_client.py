"""A ``FollowJointTrajectory`` client that also reports the joint positions that the controller measures."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from uuid import uuid4

from action_msgs.msg import GoalInfo, GoalStatus
from action_msgs.srv import CancelGoal
from control_msgs.action import FollowJointTrajectory
from control_msgs.msg import JointTolerance, JointTrajectoryControllerState
from rclpy.action import ActionClient
from rclpy.action.client import ClientGoalHandle
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.task import Future
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from flow_recognition.ros.support.qos import make_best_effort_qos
from flow_recognition.teaching.execution.cell_state import CellState, GoalHandle, GoalRequest
from flow_recognition.teaching.execution.joint_state_buffer import Positions

Result = FollowJointTrajectory.Result
ERROR_NAMES = {
    Result.INVALID_GOAL: "INVALID_GOAL",
    Result.INVALID_JOINTS: "INVALID_JOINTS",
    Result.OLD_HEADER_TIMESTAMP: "OLD_HEADER_TIMESTAMP",
    Result.PATH_TOLERANCE_VIOLATED: "PATH_TOLERANCE_VIOLATED",
    Result.GOAL_TOLERANCE_VIOLATED: "GOAL_TOLERANCE_VIOLATED",
}
TOLERANCE_NAMES = {Result.PATH_TOLERANCE_VIOLATED: "path", Result.GOAL_TOLERANCE_VIOLATED: "goal"}
STATUS_VERBS = {GoalStatus.STATUS_CANCELED: "cancelled", GoalStatus.STATUS_ABORTED: "aborted"}
# A cancel may overtake its goal, so an unanswered goal counts as lost only after this many "unknown goal" responses.
MAX_UNKNOWN_GOAL_RESPONSES = 20


def get_state_topic(action: str) -> str:
    """Return the state topic of the controller that serves the resolved name `action`."""
    return f"{action.rpartition('/')[0]}/controller_state"


class TrajectoryClient:
    """Stores the controller's state and feedback in `cell`, and calls `on_update` when a goal is answered or ends."""

    def __init__(self, node: Node, action: str, cell: CellState, on_update: Callable[[], None]) -> None:
        self.name: str = node.resolve_topic_name(action)
        self._node = node
        self._cell = cell
        self._on_update = on_update
        self._client = ActionClient(node, FollowJointTrajectory, action)
        self._state_subscription = node.create_subscription(
            JointTrajectoryControllerState, get_state_topic(self.name), self._on_state, make_best_effort_qos(depth=1)
        )

    def count_servers(self) -> int:
        """Return the number of servers of the action."""
        # While a second server is being discovered, the client counts neither as ready.
        server_count = int(self._node.count_publishers(f"{self.name}/_action/status"))
        return server_count if server_count > 1 else int(self._client.server_is_ready())

    def has_state_topic(self) -> bool:
        """Return whether ``controller_state`` has a publisher."""
        return bool(self._state_subscription.get_publisher_count())

    def send_goal(self, request: GoalRequest) -> GoalHandle:
        """Send a goal that starts on receipt."""
        goal_id = GoalInfo().goal_id
        goal_id.uuid = list(uuid4().bytes)
        is_cancel_requested = False
        unknown_response_count = 0

        def request_cancel() -> None:
            # The id is ours, so no answer is needed: a stalled server finds the request even if we have exited.
            nonlocal is_cancel_requested
            if is_cancel_requested and not self.count_servers():
                return  # Each unanswered request would stay in memory.
            is_cancel_requested = True
            future = ClientGoalHandle(self._client, goal_id, None).cancel_goal_async()
            future.add_done_callback(partial(on_cancel_response, goal.is_accepted))

        def on_cancel_response(was_accepted: bool, future: Future) -> None:
            nonlocal unknown_response_count
            response: Any = future.result()
            if response.return_code == CancelGoal.Response.ERROR_UNKNOWN_GOAL_ID and not goal.has_ended:
                unknown_response_count += 1
                is_never_answered = not goal.is_accepted and unknown_response_count >= MAX_UNKNOWN_GOAL_RESPONSES
                if was_accepted or is_never_answered:
                    end_goal("does not know the goal: it has been restarted")

        def on_goal_response(future: Future) -> None:
            handle: Any = future.result()
            if not handle.accepted:
                end_goal("rejected the goal: it is inactive, or has other joints than the rig")
                return
            goal.is_accepted = True
            handle.get_result_async().add_done_callback(on_result)
            if is_cancel_requested:
                request_cancel()
            self._on_update()

        def on_result(future: Future) -> None:
            response: Any = future.result()
            goal.violated_tolerance = TOLERANCE_NAMES.get(response.result.error_code, "")
            end_goal(_describe_failure(response))

        def end_goal(failure: str) -> None:
            goal.has_ended = True
            goal.failure = failure
            self._on_update()

        goal = GoalHandle(request_cancel)
        response_future = self._client.send_goal_async(_build_goal(request), self._on_feedback, goal_id)
        response_future.add_done_callback(on_goal_response)
        return goal

    def _on_state(self, state: JointTrajectoryControllerState) -> None:
        actual = _read_positions(state.joint_names, state.feedback)
        reference = _read_positions(state.joint_names, state.reference)
        self._cell.on_controller_state(self.name, actual, reference)

    def _on_feedback(self, message: Any) -> None:
        feedback = message.feedback
        actual = _read_positions(feedback.joint_names, feedback.actual)
        reference = _read_positions(feedback.joint_names, feedback.desired)
        self._cell.on_action_feedback(self.name, actual, reference)


def _read_positions(joint_names: Sequence[str], point: JointTrajectoryPoint) -> Positions:
    """Return the finite positions of `point`, which may have none."""
    pairs = zip(joint_names, point.positions, strict=False)
    return {name: position for name, position in pairs if math.isfinite(position)}


def _build_goal(request: GoalRequest) -> FollowJointTrajectory.Goal:
    """Return the goal message for `request`.

    Its zero stamp means "on receipt", independently of any clock offset. The time tolerance stays the controller's.
    """
    trajectory = request.trajectory
    points = [
        JointTrajectoryPoint(
            time_from_start=Duration(seconds=time_s).to_msg(),
            positions=trajectory.positions[index].tolist(),
            velocities=trajectory.velocities[index].tolist(),
            accelerations=trajectory.accelerations[index].tolist(),
        )
        for index, time_s in enumerate(trajectory.times.tolist())
    ]
    return FollowJointTrajectory.Goal(
        trajectory=JointTrajectory(joint_names=trajectory.joint_names, points=points),
        path_tolerance=_build_tolerances(request.path_tolerances),
        # Without these the controller reports success when the time is up, wherever the arm is.
        goal_tolerance=_build_tolerances(request.goal_tolerances),
    )


def _build_tolerances(tolerances: Positions) -> list[JointTolerance]:
    return [JointTolerance(name=name, position=float(tolerance)) for name, tolerance in tolerances.items()]


def _describe_failure(response: Any) -> str:
    """Return what the controller did with a goal, or an empty string for success.

    A cancelled goal has the code SUCCESSFUL too. A preempted one is ABORTED on Jazzy and CANCELED on Humble.
    """
    result = response.result
    if response.status == GoalStatus.STATUS_SUCCEEDED and result.error_code == Result.SUCCESSFUL:
        return ""
    error_name = ERROR_NAMES.get(result.error_code, f"code {result.error_code}") if result.error_code else ""
    details = ": ".join(filter(None, (error_name, result.error_string)))
    return f"{STATUS_VERBS.get(response.status, 'failed')} the goal ({details or 'no reason given'})"
