"""The received state of the work cell, and the interface of its controllers. The node keeps the state current."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from flow_recognition.errors import InputError
from flow_recognition.frames.frame import Frame
from flow_recognition.teaching.execution.joint_state_buffer import JointStateBuffer, Positions
from flow_recognition.teaching.execution.rectification import Rectifier
from flow_recognition.teaching.execution.scheduler import Scheduler
from flow_recognition.teaching.execution.static_transforms import StaticTransformBuffer
from flow_recognition.teaching.robot.rig import Rig
from flow_recognition.teaching.robot.trajectory import JointSpaceTrajectory

FRAME_QUEUE_LENGTH = 60
CANCEL_PERIOD_S = 0.25


@dataclass
class GoalHandle:
    """The client's view of one goal.

    Attributes:
        request_cancel: Sends one cancel request. It may be called repeatedly, and before the goal is accepted.
        failure: What the controller did, if it ended the goal with anything but success.
        violated_tolerance: "path" or "goal" if the controller aborted for that tolerance.
    """

    request_cancel: Callable[[], None]
    is_accepted: bool = False
    has_ended: bool = False
    failure: str = ""
    violated_tolerance: str = ""


class GoalRequest(NamedTuple):
    """A trajectory, and the position tolerances by joint name that the controller is to enforce."""

    trajectory: JointSpaceTrajectory
    path_tolerances: Positions
    goal_tolerances: Positions


class ControllerSample(NamedTuple):
    """A controller's measured and commanded positions, with the scheduler time of their receipt."""

    actual: Positions
    reference: Positions
    receive_time: float


class TrajectoryController(Protocol):
    """A client of a ``FollowJointTrajectory`` action, whose resolved name is `name`."""

    name: str

    def count_servers(self) -> int:
        """Return the number of servers of the action."""

    def has_state_topic(self) -> bool:
        """Return whether ``controller_state`` has a publisher."""

    def send_goal(self, request: GoalRequest) -> GoalHandle:
        """Send a goal that starts on receipt."""


class CellState:
    """The latest messages from the work cell.

    Attributes:
        get_controller: Returns the client of an action.
        list_joint_publishers: Returns the node name of each publisher on ``joint_states``.
        description: The URDF on ``robot_description``.
        rectifier: Built from the latest ``camera_info``. None if there is none, or if it is invalid.
        calibration_error: Why the latest ``camera_info`` is invalid, or None.
        frames: Wrist images whose times are their stamps.
        controller_states: The latest ``controller_state`` by action name.
        action_feedback: The latest feedback of the latest goal by action name.
        latched_positions: By action name, what ``joint_states`` reported when it disagreed with that controller.
        goal_pending_cancel: The goal whose cancel is not confirmed yet.
    """

    def __init__(
        self,
        scheduler: Scheduler,
        get_controller: Callable[[str], TrajectoryController],
        list_joint_publishers: Callable[[], list[str]],
    ) -> None:
        self.get_controller = get_controller
        self.list_joint_publishers = list_joint_publishers
        self.description: str | None = None
        self.transforms = StaticTransformBuffer()
        self.rectifier: Rectifier | None = None
        self.calibration_error: InputError | None = None
        self.joints = JointStateBuffer()
        self.frames: deque[Frame] = deque(maxlen=FRAME_QUEUE_LENGTH)
        self.latest_frame_stamp: float | None = None
        self.controller_states: dict[str, ControllerSample] = {}
        self.action_feedback: dict[str, ControllerSample] = {}
        self.latched_positions: dict[str, Positions] = {}
        self.goal_pending_cancel: GoalHandle | None = None
        self._scheduler = scheduler
        self._joint_receive_times: dict[str, float] = {}
        self._frame_receive_time = -math.inf
        self._next_cancel_time = 0.0

    def reset(self, rig: Rig) -> None:
        """Discard the samples from before this session. A latched disagreement and an unconfirmed cancel persist."""
        self.joints.reset({name: rig.tolerances.get_path(name) for name in rig.home_positions})
        self.frames.clear()
        self.controller_states.clear()
        self._joint_receive_times.clear()
        self._frame_receive_time = -math.inf

    def on_joint_state(self, stamp: float, names: Iterable[str], positions: Iterable[float]) -> None:
        """Store a ``joint_states`` message."""
        for name in self.joints.add_sample(stamp, names, positions):
            self._joint_receive_times[name] = self._scheduler.now

    def on_controller_state(self, action: str, actual: Positions, reference: Positions) -> None:
        """Store a ``controller_state`` message."""
        self.controller_states[action] = ControllerSample(actual, reference, self._scheduler.now)

    def on_action_feedback(self, action: str, actual: Positions, reference: Positions) -> None:
        """Store a goal's feedback."""
        self.action_feedback[action] = ControllerSample(actual, reference, self._scheduler.now)

    def on_frame(self, frame: Frame) -> None:
        """Queue a wrist image, unless it repeats the previous stamp."""
        if frame.time != self.latest_frame_stamp:
            self.frames.append(frame)
            self.latest_frame_stamp = frame.time
            self._frame_receive_time = self._scheduler.now

    def on_calibration(self, rectifier: Rectifier) -> None:
        """Store the rectifier of a valid ``camera_info``. An equal one is kept, since it caches its pixel map."""
        self.calibration_error = None
        if rectifier != self.rectifier:
            self.rectifier = rectifier

    def on_calibration_error(self, error: InputError) -> None:
        """Store the error of an invalid ``camera_info``, and discard the previous calibration."""
        self.calibration_error = error
        self.rectifier = None

    def find_stale_joints(self, names: Iterable[str], max_age_s: float) -> list[str]:
        """Return the joints without a new sample in the last `max_age_s`."""
        min_time = self._scheduler.now - max_age_s
        return [name for name in names if self._joint_receive_times.get(name, -math.inf) < min_time]

    def is_camera_stale(self, max_age_s: float) -> bool:
        """Return whether no new image arrived in the last `max_age_s`."""
        return self._frame_receive_time < self._scheduler.now - max_age_s

    def get_controller_state(self, action: str, max_age_s: float) -> ControllerSample | None:
        """Return the latest ``controller_state``, if it arrived in the last `max_age_s`."""
        state = self.controller_states.get(action)
        return state if state and state.receive_time >= self._scheduler.now - max_age_s else None

    def cancel_goal(self, goal: GoalHandle) -> None:
        """Request the cancel of `goal` at once, and have `repeat_cancel` repeat it."""
        self.goal_pending_cancel = goal
        self._next_cancel_time = self._scheduler.now
        self.repeat_cancel()

    def repeat_cancel(self) -> None:
        """Repeat an unconfirmed cancel when it is due. Call this every tick, also after the session has halted."""
        if self.goal_pending_cancel is None or self.goal_pending_cancel.has_ended:
            self.goal_pending_cancel = None
        elif self._scheduler.now >= self._next_cancel_time:
            self._next_cancel_time = self._scheduler.now + CANCEL_PERIOD_S
            self.goal_pending_cancel.request_cancel()
