"""A work cell without ROS for `TrajectoryExecutor`: a simulated controller on a fake clock, with injectable faults."""

import math
from collections import deque
from dataclasses import replace
from functools import cache

import numpy as np

from flow_recognition.frames.frame import Frame
from flow_recognition.objects.geometry.sidecar import Intrinsics
from flow_recognition.settings import PendantSettings
from flow_recognition.sim.rig.controller import (
    PATH_TOLERANCE_VIOLATED,
    SimulatedController,
    TrajectoryGoal,
    TrajectoryPoint,
)
from flow_recognition.teaching.execution.cell_state import CellState, GoalHandle
from flow_recognition.teaching.execution.rectification import Rectifier
from flow_recognition.teaching.execution.scheduler import Scheduler, SessionAbortedError
from flow_recognition.teaching.execution.trajectory_executor import TrajectoryExecutor
from flow_recognition.teaching.robot.rig_file import DEMO_RIG_PATH, read_rig
from flow_recognition.teaching.robot.trajectory import JointSpaceTrajectory

TICK_S = 0.0625
TIMEOUT_S = 0.6
MAX_SESSION_S = 120.0
MOVED_JOINT = "elbow"
MOVE_DISTANCE_RAD = 0.2
MOVE_DURATION_S = 1.0
PLANNED_SPEED_RAD_S = 1.875 * MOVE_DISTANCE_RAD / MOVE_DURATION_S  # The peak of a rest-to-rest quintic.
IMAGE = np.zeros((8, 8), np.uint8)
RECTIFIER = Rectifier(Intrinsics.from_fov(45, 8, 8))
DEFAULT_PENDANT = PendantSettings()


@cache
def load_demo_rig():
    return read_rig(DEMO_RIG_PATH)


class FakeCell:
    """Implements `TrajectoryController`. Each attribute in the first group of `__init__` is a fault."""

    name = "/arm_controller/follow_joint_trajectory"

    def __init__(self, has_state_topic=True, rig=None):
        self.mutes_joint_states = False
        self.freezes_stamps = False
        self.freezes_positions = False
        self.duplicates_joint_states = False
        self.reorders_joint_states = False
        self.joint_state_delay_ticks = 0
        self.joint_state_offset = 0.0
        self.second_publisher = None  # The offset of its constant pose from home, and that of its stamps.
        self.mutes_images = False
        self.mutes_controller_state = False
        self.drops_cancels = False
        self.is_stalled = False  # The controller neither runs nor answers.
        self.withholds_result = False
        self.steady_state_error = 0.0
        self.server_count = 1
        self.pendant = DEFAULT_PENDANT

        self.rig = rig or load_demo_rig()
        self.time = 0.0
        self.scheduler = Scheduler(lambda: self.time)
        self.state = CellState(self.scheduler, lambda _action: self, self._list_publishers)
        self.state.on_calibration(RECTIFIER)
        self.controller = SimulatedController(self.rig.home_positions)
        self.requests = []
        self.cancel_count = 0
        self.max_speed = 0.0
        self.active_goal = None
        self.pending_goals = deque()
        self.on_tick = lambda: None
        self.compute_tool_speed = lambda _trajectories: 0.0
        self._has_state_topic = has_state_topic
        self._pending_cancels = []
        self._joint_queue = deque()
        self._stamp = 0.0
        self._published_positions = self.positions

    @property
    def positions(self):
        return dict(zip(self.controller.joint_names, self.controller.positions.tolist(), strict=True))

    @property
    def displacement(self):
        return self.positions[MOVED_JOINT] - self.rig.home_positions[MOVED_JOINT]

    def count_servers(self):
        return self.server_count

    def has_state_topic(self):
        return self._has_state_topic

    def send_goal(self, request):
        assert self.active_goal is None, "a goal was sent while another was active"
        assert not self.pending_goals, "a goal was sent while another was unanswered"
        goal = GoalHandle(lambda: self._receive_cancel(goal))
        self.requests.append(request)
        self.pending_goals.append((goal, request))
        return goal

    def inject_during_motion(self, **faults):
        """Set these attributes once, when the arm is a third of the way through its move."""

        def inject_faults():
            if self.displacement > MOVE_DISTANCE_RAD / 3:
                self.on_tick = lambda: None
                for name, value in faults.items():
                    setattr(self, name, value)

        self.on_tick = inject_faults

    def end_goal(self, failure="", violated_tolerance=""):
        self.controller.hold_position()
        self.active_goal.has_ended = True
        self.active_goal.failure = failure
        self.active_goal.violated_tolerance = violated_tolerance
        self.active_goal = None

    def run_session(self):
        """Plan one move from the reported positions and execute it. Return the halt message, or None on success."""
        self.scheduler.stop_reason = None
        self.state.reset(self.rig)
        session = self._execute_move()
        deadline = self.time + MAX_SESSION_S
        while self.time < deadline:
            self.run_tick()
            try:
                session.send(None)
            except StopIteration:
                return None
            except SessionAbortedError as error:
                return str(error)
        raise AssertionError("the session never ended")

    def run_idle(self, duration_s):
        for _ in range(math.ceil(duration_s / TICK_S)):
            self.run_tick()

    def run_tick(self):
        self.time += TICK_S
        self.scheduler.advance_clock()
        self.on_tick()
        if not self.is_stalled:
            self._run_controller()
        self._publish_joint_states()
        if not self.mutes_images:
            self.state.on_frame(Frame(IMAGE, self.time))
        self.state.repeat_cancel()

    async def _execute_move(self):
        executor = TrajectoryExecutor(self.state, self.scheduler, self.rig, TIMEOUT_S)
        await executor.connect()
        start = await executor.wait_for_rest()
        end = start | {MOVED_JOINT: start[MOVED_JOINT] + MOVE_DISTANCE_RAD}
        points = np.array([list(start.values()), list(end.values())])
        trajectory = JointSpaceTrajectory(tuple(start), np.array([0, MOVE_DURATION_S]), points, 0 * points, 0 * points)
        await executor.execute_trajectory(trajectory, self.compute_tool_speed, lambda: None)

    def _list_publishers(self):
        return ["/driver", "/joint_state_publisher"] if self.second_publisher else ["/driver"]

    def _receive_cancel(self, goal):
        self.cancel_count += 1
        if not self.drops_cancels:
            self._pending_cancels.append(goal)

    def _run_controller(self):
        if self.pending_goals:
            self.active_goal, request = self.pending_goals.popleft()
            self.active_goal.is_accepted = True
            self.controller.start_goal(self._convert_request(request))
        if any(goal is self.active_goal for goal in self._pending_cancels):
            self.end_goal("cancelled the goal")
        self._pending_cancels.clear()
        if self.active_goal:
            self._run_cycle()
        actual = self.positions
        reference = dict(zip(actual, self.controller.reference.tolist(), strict=True))
        if self.active_goal:
            self.state.on_action_feedback(self.name, actual, reference)
        if self._has_state_topic and not self.mutes_controller_state:
            self.state.on_controller_state(self.name, actual, reference)

    def _run_cycle(self):
        controller = self.controller
        previous_positions = controller.positions
        is_in_deadband = self.steady_state_error and self.displacement >= MOVE_DISTANCE_RAD - self.steady_state_error
        pendant = replace(self.pendant, protective_stop=True) if is_in_deadband else self.pendant
        outcome = controller.run_cycle(TICK_S, pendant)
        if self.steady_state_error:
            max_position = self.rig.home_positions[MOVED_JOINT] + MOVE_DISTANCE_RAD - self.steady_state_error + 1e-9
            limits = self.rig.home_positions | {MOVED_JOINT: max_position}
            controller.positions = np.minimum(controller.positions, list(limits.values()))
        self.max_speed = max(self.max_speed, np.abs(controller.positions - previous_positions).max() / TICK_S)
        if outcome and outcome.error_code == PATH_TOLERANCE_VIOLATED:
            self.end_goal("aborted the goal (PATH_TOLERANCE_VIOLATED)", "path")
        elif outcome and not self.withholds_result:
            self.end_goal()

    def _convert_request(self, request):
        trajectory = request.trajectory
        rows = zip(trajectory.times, trajectory.positions, trajectory.velocities, trajectory.accelerations, strict=True)
        return TrajectoryGoal(
            trajectory.joint_names,
            [TrajectoryPoint(*row) for row in rows],
            path_tolerance=tuple(request.path_tolerances.items()),
            goal_tolerance=tuple(request.goal_tolerances.items()),
        )

    def _publish_joint_states(self):
        if not self.freezes_stamps:
            self._stamp = self.time
        if not self.freezes_positions:
            self._published_positions = self.positions
            self._published_positions[MOVED_JOINT] += self.joint_state_offset
        if not self.mutes_joint_states:
            self._joint_queue.append((self._stamp, self._published_positions))
        messages = []
        if not self.reorders_joint_states or len(self._joint_queue) > self.joint_state_delay_ticks + 1:
            while len(self._joint_queue) > self.joint_state_delay_ticks:
                messages.append(self._joint_queue.popleft())
        if self.reorders_joint_states:
            messages.reverse()
        if self.duplicates_joint_states:
            messages *= 2
        if self.second_publisher and round(self.time / TICK_S) % 2:
            position_offset, stamp_offset_s = self.second_publisher
            positions = self.rig.home_positions | {MOVED_JOINT: self.rig.home_positions[MOVED_JOINT] + position_offset}
            messages.append((self.time + stamp_offset_s, positions))
        for stamp, positions in messages:
            self.state.on_joint_state(stamp, positions, positions.values())
