"""Serves ``FollowJointTrajectory`` and ``controller_state`` with a simulated controller."""

import time
from collections.abc import Callable
from typing import Any

from control_msgs.action import FollowJointTrajectory
from control_msgs.msg import JointTrajectoryControllerState
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.action.server import ServerGoalHandle
from rclpy.node import Node
from rclpy.task import Future
from trajectory_msgs.msg import JointTrajectoryPoint

from flow_recognition.messages.timestamps import SECOND_NS, convert_stamp_to_ns, make_stamp_message
from flow_recognition.ros.arm.trajectory_client import get_state_topic
from flow_recognition.ros.support.publisher_sink import make_ros_message
from flow_recognition.settings import PendantSettings
from flow_recognition.sim.rig.controller import (
    INVALID_GOAL,
    SUCCESSFUL,
    SimulatedController,
    TrajectoryGoal,
    TrajectoryPoint,
)

FEEDBACK_PERIOD_S = 0.05  # Of real time.
RESULT_LIFETIME_S = 10


class TrajectoryServer:
    """The ROS interface of one controller. `get_time_ns` returns the simulated time."""

    def __init__(
        self, node: Node, action: str, controller: SimulatedController, get_time_ns: Callable[[], int]
    ) -> None:
        self.controller = controller
        self.pendant = PendantSettings()
        self._node = node
        self._get_time_ns = get_time_ns
        self._active_goal: ServerGoalHandle | None = None
        self._outcome_futures: dict[bytes, Future] = {}
        self._next_feedback_time = 0.0
        self._wake_guard = node.create_guard_condition(lambda: None)  # The executor resumes coroutines when it wakes.
        state_topic = get_state_topic(node.resolve_topic_name(action))
        self._state_publisher = node.create_publisher(JointTrajectoryControllerState, state_topic, 1)
        self._server = ActionServer(
            node,
            FollowJointTrajectory,
            action,
            self._wait_for_outcome,
            goal_callback=self._on_goal_request,
            handle_accepted_callback=self._on_goal_accepted,
            cancel_callback=self._on_cancel_request,
            result_timeout=RESULT_LIFETIME_S,
        )

    @property
    def is_progressing(self) -> bool:
        """Whether a goal is approaching its end."""
        is_held = self.pendant.protective_stop or not self.pendant.speed_scaling
        return self._active_goal is not None and not is_held and self.controller.time < self.controller.duration

    def run_cycle(self, period_s: float) -> None:
        """Run one control cycle, and publish feedback if it is due."""
        if not self.pendant.active:
            self._end_goal("abort", INVALID_GOAL, "Current goal cancelled during deactivate transition.")
        outcome = self.controller.run_cycle(period_s, self.pendant)
        if outcome:
            self._end_goal("succeed" if outcome.error_code == SUCCESSFUL else "abort", *outcome)
        if self._active_goal and time.monotonic() > self._next_feedback_time:
            self._next_feedback_time = time.monotonic() + FEEDBACK_PERIOD_S
            feedback = FollowJointTrajectory.Feedback()
            self._fill_message(feedback, feedback.desired, feedback.actual)
            self._active_goal.publish_feedback(feedback)

    def publish_state(self) -> None:
        """Publish ``controller_state``, unless the controller is inactive."""
        if self.pendant.active:
            state = JointTrajectoryControllerState(speed_scaling_factor=float(self.pendant.speed_scaling))
            self._fill_message(state, state.reference, state.feedback)
            self._state_publisher.publish(state)

    def _fill_message(self, message: Any, reference: JointTrajectoryPoint, actual: JointTrajectoryPoint) -> None:
        """Fill a feedback or state `message`, of which `reference` and `actual` are fields."""
        controller = self.controller
        message.header.stamp = make_stamp_message(make_ros_message, self._get_time_ns())
        message.joint_names = controller.joint_names
        message.error.positions = (controller.reference - controller.positions).tolist()
        reference.positions = controller.reference.tolist()
        actual.positions = controller.positions.tolist()

    def _on_goal_request(self, goal: FollowJointTrajectory.Goal) -> GoalResponse:
        error = self.controller.find_goal_error(self._read_goal(goal))
        if not self.pendant.active:
            error = "the controller is inactive"
        if error:
            self._node.get_logger().error(f"Rejecting a goal: {error}")
        return GoalResponse.REJECT if error else GoalResponse.ACCEPT

    def _on_goal_accepted(self, goal: ServerGoalHandle) -> None:
        self._end_goal("abort", INVALID_GOAL, "Current goal preempted by new incoming action.")
        self._active_goal = goal
        self._outcome_futures[bytes(goal.goal_id.uuid)] = Future()
        self.controller.start_goal(self._read_goal(goal.request))
        goal.execute()

    def _on_cancel_request(self, goal: ServerGoalHandle) -> CancelResponse:
        if goal is self._active_goal:
            self._end_goal("canceled", SUCCESSFUL, "")
        return CancelResponse.ACCEPT

    def _end_goal(self, transition: str, error_code: int, error_string: str) -> None:
        """End the active goal, if any. `transition` is the name of the goal handle's method."""
        if self._active_goal:
            self.controller.hold_position()
            future = self._outcome_futures[bytes(self._active_goal.goal_id.uuid)]
            future.set_result((transition, error_code, error_string))
            self._active_goal = None
            self._wake_guard.trigger()

    async def _wait_for_outcome(self, goal: ServerGoalHandle) -> FollowJointTrajectory.Result:
        goal_id = bytes(goal.goal_id.uuid)
        transition, error_code, error_string = await self._outcome_futures[goal_id]
        del self._outcome_futures[goal_id]
        getattr(goal, transition)()
        return FollowJointTrajectory.Result(error_code=error_code, error_string=error_string)

    def _read_goal(self, goal: FollowJointTrajectory.Goal) -> TrajectoryGoal:
        stamp_ns = convert_stamp_to_ns(goal.trajectory.header.stamp)
        return TrajectoryGoal(
            goal.trajectory.joint_names,
            [_read_point(point) for point in goal.trajectory.points],
            (stamp_ns - self._get_time_ns()) / SECOND_NS if stamp_ns else None,
            tuple((tolerance.name, tolerance.position) for tolerance in goal.path_tolerance),
            tuple((tolerance.name, tolerance.position) for tolerance in goal.goal_tolerance),
            convert_stamp_to_ns(goal.goal_time_tolerance) / SECOND_NS,
        )


def _read_point(point: JointTrajectoryPoint) -> TrajectoryPoint:
    time_s = convert_stamp_to_ns(point.time_from_start) / SECOND_NS
    return TrajectoryPoint(time_s, point.positions, point.velocities, point.accelerations, point.effort)
