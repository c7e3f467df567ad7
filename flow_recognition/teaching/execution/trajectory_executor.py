"""Executes one trajectory at a time from a corroborated start state, monitors it, and cancels it on any fault."""

from collections.abc import Callable

from flow_recognition.teaching.execution.cell_state import CellState, GoalHandle, GoalRequest, TrajectoryController
from flow_recognition.teaching.execution.goal_request import ToolSpeedFunction, build_hold_request, build_motion_request
from flow_recognition.teaching.execution.joint_deviation import (
    JointDeviation,
    find_max_deviation,
    format_deviation,
    format_position,
)
from flow_recognition.teaching.execution.joint_state_buffer import CLOCK_RESET_S, Positions
from flow_recognition.teaching.execution.path_monitor import PathMonitor
from flow_recognition.teaching.execution.scheduler import Scheduler, SessionAbortedError
from flow_recognition.teaching.execution.state_validation import (
    MAX_SAMPLE_AGE_S,
    REST_TOLERANCE_RAD,
    JointStateValidator,
)
from flow_recognition.teaching.robot.rig import Rig
from flow_recognition.teaching.robot.trajectory import JointSpaceTrajectory

MAX_IMAGE_DELAY_S = 5.0  # Of the image stamps behind the joint stamps.
MAX_IMAGE_AGE_S = 1.0
DISCOVERY_TIMEOUT_S = 3.0  # Added to the timeout, for nodes that have only just been launched.
MIN_SPEED_FRACTION = 0.07  # Of the planned speed. A slower arm may be reported as stalled.
SETTLING_TIMEOUT_S = 0.5  # From the controller's success to the arm's arrival.
REST_DURATION_S = 0.25
CONFLICT_OBSERVATION_S = CLOCK_RESET_S + 0.1  # Reveals a publisher at 1 Hz, or with any clock offset.
CANCEL_TIMEOUT_S = 3.0
STOP_TIMEOUT_S = 1.0


class TrajectoryExecutor:
    """Sends and monitors goals. Every method that waits raises `SessionAbortedError` on a fault or a stop request.

    Args:
        timeout_s: How long the arm may make no progress, or a topic or controller may send nothing.
    """

    def __init__(self, cell: CellState, scheduler: Scheduler, rig: Rig, timeout_s: float) -> None:
        self._cell = cell
        self._scheduler = scheduler
        self._rig = rig
        self._timeout_s = timeout_s
        self._joint_names = list(rig.home_positions)
        self._validator = JointStateValidator(cell, scheduler, rig)
        self._controllers = [cell.get_controller(rig.action_name)]
        if rig.turntable:
            self._controllers.append(cell.get_controller(rig.turntable.action_name))

    @property
    def positions(self) -> Positions:
        """The latest positions on ``joint_states``."""
        return self._cell.joints.get_latest_positions(self._joint_names)

    @property
    def stamp(self) -> float:
        """The stamp up to which all joints are known."""
        return self._cell.joints.get_latest_stamp(self._joint_names)

    async def connect(self) -> None:
        """Wait until the controllers, the joint states and the camera are available and consistent."""
        await self._scheduler.wait_until(
            lambda: self._cell.joints.conflict or not self._find_input_fault(), self._timeout_s + DISCOVERY_TIMEOUT_S
        )
        self.check_inputs()
        if len(self._cell.list_joint_publishers()) > 1:
            await self.wait_for_rest(CONFLICT_OBSERVATION_S)
        assert self._cell.latest_frame_stamp is not None
        offset_s = self.stamp - self._cell.latest_frame_stamp
        if abs(offset_s) > MAX_IMAGE_DELAY_S:
            raise SessionAbortedError(
                f"the images are stamped {offset_s:.3g} s before joint_states (limit {MAX_IMAGE_DELAY_S:g} s): "
                "both need the same clock"
            )

    async def wait_for_rest(self, duration_s: float = REST_DURATION_S) -> Positions:
        """Return the corroborated positions, once they have been constant for `duration_s`."""
        motion = await self._observe_rest(duration_s, self._timeout_s)
        self.check_inputs()
        if motion:
            raise SessionAbortedError(
                f"the arm is moving without a goal of this session, or publishers disagree: {motion} "
                f"({self._validator.format_publishers()})"
            )
        await self.wait_for_start_state()
        return self.positions

    async def wait_for_start_state(self) -> None:
        """Wait for recent images, and for recent joint states with which every controller agrees."""
        deadline = self._scheduler.now + self._timeout_s
        while True:
            self.check_inputs()
            if self._are_inputs_recent():
                faults = map(self._validator.find_start_fault, self._controllers)
                fault = next(filter(None, faults), None)
                if fault is None:
                    return
                if self._scheduler.now > deadline:
                    raise SessionAbortedError(fault)
            await self._scheduler.wait_for_tick()

    def check_inputs(self) -> None:
        """Abort on a stop request, or if an input is missing, stale or conflicting."""
        self._scheduler.raise_if_stopped()
        fault = self._validator.find_conflict() or self._find_input_fault()
        if fault:
            raise SessionAbortedError(fault)

    async def execute_trajectory(
        self, trajectory: JointSpaceTrajectory, compute_tool_speed: ToolSpeedFunction, on_tick: Callable[[], None]
    ) -> None:
        """Execute `trajectory`, and return when the arm has arrived. On any exception, the goal is cancelled first.

        Args:
            trajectory: A validated trajectory that starts within the start tolerance of the measured positions.
            compute_tool_speed: Limits the speed of the lead-in from the measured positions to the first point.
            on_tick: Called on every tick while a goal is active.
        """
        controller = self._controllers[-1 if trajectory.is_for_turntable else 0]
        await self.wait_for_start_state()
        state = self._cell.get_controller_state(controller.name, MAX_SAMPLE_AGE_S)
        measured_positions = self.positions | (state.actual if state else {})
        start_positions = {name: measured_positions[name] for name in trajectory.joint_names}
        deviation = find_max_deviation(start_positions, trajectory.start_positions, self._rig.tolerances.get_start)
        if deviation.is_violation:
            raise SessionAbortedError(format_deviation(self._rig, deviation, "the start of the planned trajectory"))
        if state is None or not state.actual.keys() >= start_positions.keys():
            # Without a state topic, only a goal can make the controller corroborate the positions.
            await self._execute_goal(controller, build_hold_request(start_positions, REST_TOLERANCE_RAD), on_tick)
            self.check_inputs()
        request = build_motion_request(self._rig, trajectory, start_positions, compute_tool_speed)
        await self._execute_goal(controller, request, on_tick)

    async def _execute_goal(
        self, controller: TrajectoryController, request: GoalRequest, on_tick: Callable[[], None]
    ) -> None:
        self._validator.begin_goal(controller)
        goal = controller.send_goal(request)
        try:
            await self._monitor_goal(controller, request, goal, on_tick)
            await self._verify_result(controller, request, goal)
        except Exception as error:
            cause, warning = await self._stop_arm(controller, goal)
            if not cause and not warning:
                raise
            sentences = [self._scheduler.stop_reason, cause] if cause else [str(error)]
            raise SessionAbortedError(". ".join(filter(None, [*sentences, warning]))) from error

    async def _monitor_goal(
        self, controller: TrajectoryController, request: GoalRequest, goal: GoalHandle, on_tick: Callable[[], None]
    ) -> None:
        """Return when the goal has ended."""
        scheduler = self._scheduler
        monitor = PathMonitor(request.trajectory)
        initial_positions = self.positions  # The joints of the other controller must stay there.
        if not await scheduler.wait_until(lambda: goal.is_accepted or goal.has_ended, self._timeout_s):
            raise SessionAbortedError(f"{controller.name} did not answer the goal within {self._timeout_s:g} s")
        lead_time_s = float(request.trajectory.times[1])

        def compute_deadline() -> float:
            planned_s = monitor.dwell_time + max(lead_time_s - monitor.time, 0)
            return scheduler.now + self._timeout_s + planned_s / MIN_SPEED_FRACTION

        deadline = compute_deadline()
        while not goal.has_ended:
            self.check_inputs()
            fault = self._validator.find_motion_fault(controller)
            if fault:
                raise SessionAbortedError(fault)
            positions = self.positions
            if monitor.update(positions):
                deadline = compute_deadline()
            expected_positions = initial_positions | monitor.path_positions
            deviation = find_max_deviation(positions, expected_positions, self._rig.tolerances.get_path)
            if deviation.is_violation:
                raise SessionAbortedError(format_deviation(self._rig, deviation, "the planned path"))
            if scheduler.now > deadline:
                raise SessionAbortedError(self._diagnose_stall(controller, request))
            on_tick()
            await scheduler.wait_for_tick()

    async def _verify_result(self, controller: TrajectoryController, request: GoalRequest, goal: GoalHandle) -> None:
        """Abort unless the goal succeeded and ``joint_states`` confirms the arrival."""
        if goal.failure:
            raise SessionAbortedError(self._diagnose_failure(controller, request, goal))
        has_arrived = await self._scheduler.wait_until(
            lambda: not self._find_goal_deviation(request).is_violation, SETTLING_TIMEOUT_S
        )
        if has_arrived:
            return
        while not self._are_inputs_recent():
            self.check_inputs()
            await self._scheduler.wait_for_tick()
        deviation = self._find_goal_deviation(request)
        if deviation.is_violation:
            raise SessionAbortedError(
                f"{controller.name} reported success early: {format_deviation(self._rig, deviation, 'the goal')}"
            )

    def _diagnose_stall(self, controller: TrajectoryController, request: GoalRequest) -> str:
        deviation = self._find_goal_deviation(request)
        if not deviation.is_violation:
            return f"{controller.name} never ended the goal, though the arm has arrived"
        description = format_deviation(self._rig, deviation, "the goal")
        goal_positions = request.trajectory.end_positions
        feedback = self._cell.action_feedback.get(controller.name)
        if feedback and feedback.reference:
            remaining = find_max_deviation(feedback.reference, goal_positions, lambda _: REST_TOLERANCE_RAD)
        else:
            remaining = find_max_deviation(self.positions, goal_positions, self._rig.tolerances.get_path)
        if not remaining.is_violation:
            return f"the trajectory has ended, but {description}; tune the controller or raise the rig's goal tolerance"
        return (
            f"no trajectory progress within the timeout (patience={self._timeout_s:g} s): {description}; "
            "check for a pause, a protective stop or a failed driver"
        )

    def _diagnose_failure(self, controller: TrajectoryController, request: GoalRequest, goal: GoalHandle) -> str:
        """Add the joint and its error to a tolerance violation, of which the controller's result names neither."""
        message = f"{controller.name} {goal.failure}"
        if goal.violated_tolerance == "goal":
            return f"{message}: {format_deviation(self._rig, self._find_goal_deviation(request), 'the goal')}"
        if goal.violated_tolerance != "path":
            return message
        feedback = self._cell.action_feedback.get(controller.name)
        if feedback is None or not feedback.reference.keys() >= request.path_tolerances.keys():
            return (
                f"{message} before any feedback: the arm is not where joint_states reports it "
                f"({self._validator.format_publishers()})"
            )
        reference = {name: feedback.reference[name] for name in request.path_tolerances}
        deviation = find_max_deviation(feedback.actual, reference, request.path_tolerances.__getitem__)
        if deviation.error > deviation.tolerance / 2:
            description = f"in the last feedback {format_deviation(self._rig, deviation, 'its commanded position')}"
        else:  # The controller publishes no feedback for the cycle in which it aborts.
            goal_deviation = self._find_goal_deviation(request)
            description = f"the arm fell behind, and {format_deviation(self._rig, goal_deviation, 'the goal')}"
        return (
            f"{message}: {description}; "
            "check for a protective stop, an obstacle or a controller that ignores the speed slider"
        )

    async def _stop_arm(self, controller: TrajectoryController, goal: GoalHandle) -> tuple[str | None, str | None]:
        """Cancel `goal` and wait for rest.

        Returns:
            A fault of ``joint_states``, if there is one, and a warning, if the stop is not certain. False joint states
            look like a stall or a path error at first, so that fault replaces the apparent cause.
        """
        scheduler = self._scheduler
        deadline = scheduler.now + CANCEL_TIMEOUT_S
        self._cell.cancel_goal(goal)
        while not goal.has_ended and scheduler.now < deadline:
            if scheduler.stop_reason and not controller.count_servers():  # As when Ctrl-C ends a whole launch.
                break
            await scheduler.yield_tick()
        if not goal.has_ended:
            warning = "The controller has not confirmed the cancel, so the arm may still move: use its emergency stop"
            return self._validator.find_conflict(), warning
        goal_ranges = dict(self._cell.joints.position_ranges)
        motion = await self._observe_rest(REST_DURATION_S, STOP_TIMEOUT_S)
        conflict = self._validator.find_conflict()
        if conflict:
            return conflict, None
        if motion:
            return None, f"The arm is still moving ({motion}): use its emergency stop"
        return self._validator.find_stop_fault(controller, goal_ranges), None

    async def _observe_rest(self, duration_s: float, timeout_s: float) -> str | None:
        """Return None once all samples have been constant for `duration_s`, or the motion seen after `timeout_s`."""
        scheduler = self._scheduler
        deadline = scheduler.now + timeout_s
        while True:
            self._cell.joints.reset_ranges()
            rest_positions = self.positions
            end_time = scheduler.now + duration_s
            motion = None
            while motion is None:
                if scheduler.now > end_time:
                    return None
                await scheduler.yield_tick()
                motion = self._find_motion(rest_positions)
            if scheduler.now > deadline or self._cell.joints.conflict:
                return motion

    def _find_motion(self, rest_positions: Positions) -> str | None:
        for name, position in rest_positions.items():
            minimum, maximum = self._cell.joints.position_ranges[name]
            if max(position - minimum, maximum - position) > REST_TOLERANCE_RAD:
                limits = [format_position(self._rig, name, limit) for limit in (minimum, maximum)]
                return f"{name} varies between {' and '.join(limits)}"
        return None

    def _find_goal_deviation(self, request: GoalRequest) -> JointDeviation:
        return find_max_deviation(self.positions, request.trajectory.end_positions, self._rig.tolerances.get_goal)

    def _are_inputs_recent(self) -> bool:
        stale_joints = self._cell.find_stale_joints(self._joint_names, MAX_SAMPLE_AGE_S)
        return not stale_joints and not self._cell.is_camera_stale(MAX_IMAGE_AGE_S)

    def _find_input_fault(self) -> str | None:
        for controller in self._controllers:
            server_count = controller.count_servers()
            if server_count == 0:
                return f"no server for the action {controller.name}; start the controller, or correct the rig file"
            if server_count > 1:
                return f"{server_count} controllers serve the action {controller.name}; stop all but one"
        if self._cell.goal_pending_cancel:
            return "the controller has not confirmed the cancel of the previous goal; restart it if it is stalled"
        is_camera_stale = self._cell.is_camera_stale(self._timeout_s)
        # If both stop together the camera times out first, having the lower rate, but it is not the cause.
        max_joint_age_s = self._timeout_s / 2 if is_camera_stale else self._timeout_s
        stale_joints = self._cell.find_stale_joints(self._joint_names, max_joint_age_s)
        faults = []
        if stale_joints:
            faults.append(f"no new position of {', '.join(stale_joints)} arrives on joint_states")
        if is_camera_stale:
            faults.append("no new image arrives on wrist/image_raw")
        if faults:
            return f"{' and '.join(faults)} (patience={self._timeout_s:g} s)"
        if self._cell.calibration_error:
            return f"wrist/camera_info cannot be used: {self._cell.calibration_error}"
        if self._cell.rectifier is None:
            return "no message received on wrist/camera_info; start the camera driver, or remap the topic"
        return None
