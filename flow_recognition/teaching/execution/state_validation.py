"""Cross-checks of ``joint_states`` against itself, the controller's state topic and the action's feedback."""

from flow_recognition.teaching.execution.cell_state import CellState, ControllerSample, TrajectoryController
from flow_recognition.teaching.execution.joint_deviation import JointDeviation, find_max_deviation, format_position
from flow_recognition.teaching.execution.joint_state_buffer import PositionRanges, Positions
from flow_recognition.teaching.execution.scheduler import Scheduler
from flow_recognition.teaching.robot.rig import Rig

MAX_SAMPLE_AGE_S = 0.25
MAX_JOINT_STATE_LAG_S = 0.5  # Behind the controller's own samples.
REST_TOLERANCE_RAD = 0.003


class JointStateValidator:
    """Each ``find_`` method returns the description of a fault, or None.

    The sources are compared by time of receipt, not by stamp: a faulty source may have another clock.
    """

    def __init__(self, cell: CellState, scheduler: Scheduler, rig: Rig) -> None:
        self._cell = cell
        self._scheduler = scheduler
        self._rig = rig
        self._joint_names = list(rig.home_positions)
        self._pending_samples: list[tuple[str, ControllerSample]] = []
        self._comparison_time = 0.0

    def format_publishers(self) -> str:
        """Return a clause that names the publishers on ``joint_states``."""
        return f"publishers on joint_states: {', '.join(self._cell.list_joint_publishers()) or 'none'}"

    def find_conflict(self) -> str | None:
        """Check that the samples on ``joint_states`` are consistent with each other."""
        conflict = self._cell.joints.conflict
        if conflict is None:
            return None
        position = format_position(self._rig, conflict.joint_name, conflict.position)
        other_position = format_position(self._rig, conflict.joint_name, conflict.other_position)
        return (
            f"joint_states has conflicting positions of {conflict.joint_name}: {position} and {other_position} "
            f"({self.format_publishers()}); only the driver may publish this joint"
        )

    def find_start_fault(self, controller: TrajectoryController) -> str | None:
        """Check the positions of a resting arm against the controller's, and clear the latch if they agree."""
        positions = self._get_positions()
        if controller.has_state_topic():
            state = self._cell.get_controller_state(controller.name, MAX_SAMPLE_AGE_S)
            if state is None:
                return f"the controller of {controller.name} publishes no controller_state: it is inactive or stalled"
            deviation = find_max_deviation(positions, state.actual, self._rig.tolerances.get_start)
            if deviation.is_violation:
                return self._format_disagreement(controller, "controller_state", deviation)
        elif controller.name in self._cell.latched_positions:
            # The last feedback precedes the stop, so it gets the path tolerance. Positions that have not changed since
            # the disagreement are frozen, however near they are.
            feedback = self._cell.action_feedback.get(controller.name)
            latched_positions = self._cell.latched_positions[controller.name]
            change = find_max_deviation(positions, latched_positions, lambda _: REST_TOLERANCE_RAD)
            get_tolerance = self._rig.tolerances.get_path if change.is_violation else self._rig.tolerances.get_start
            deviation = find_max_deviation(positions, feedback.actual if feedback else {}, get_tolerance)
            if deviation.is_violation:
                disagreement = self._format_disagreement(controller, "last feedback", deviation)
                return f"{disagreement}, or restart trainer_node if the arm has been moved since"
        self._cell.latched_positions.pop(controller.name, None)
        return None

    def begin_goal(self, controller: TrajectoryController) -> None:
        """Discard the samples of the previous goal."""
        self._cell.joints.reset_ranges()
        self._cell.action_feedback.pop(controller.name, None)
        self._pending_samples = []
        self._comparison_time = self._scheduler.now

    def find_motion_fault(self, controller: TrajectoryController) -> str | None:
        """Check that ``joint_states`` reaches each position that the controller reports, within the allowed lag."""
        if self._scheduler.now < self._comparison_time or self._are_joints_stale():
            return None
        for source, sample in self._pending_samples:
            nearest = _clip_positions(sample.actual, self._cell.joints.position_ranges)
            deviation = find_max_deviation(
                self._select_rig_joints(nearest), sample.actual, self._rig.tolerances.get_path
            )
            if deviation.is_violation:
                return self._latch_disagreement(controller, source, deviation)
        samples = {
            "feedback": self._cell.action_feedback.get(controller.name),
            "controller_state": self._cell.get_controller_state(controller.name, MAX_SAMPLE_AGE_S),
        }
        self._pending_samples = [(source, sample) for source, sample in samples.items() if sample]
        self._comparison_time = self._scheduler.now + MAX_JOINT_STATE_LAG_S
        return None

    def find_stop_fault(self, controller: TrajectoryController, goal_ranges: PositionRanges) -> str | None:
        """Check the positions after a failed goal, during which ``joint_states`` covered `goal_ranges`."""
        if self._are_joints_stale():
            return None
        positions = self._get_positions()
        state = self._cell.get_controller_state(controller.name, MAX_SAMPLE_AGE_S)
        state_deviation = find_max_deviation(positions, state.actual if state else {}, self._rig.tolerances.get_start)
        if state and not state_deviation.is_violation:
            return None
        feedback = self._cell.action_feedback.get(controller.name)
        if feedback:  # It is from before the stop, so it may be anywhere on the way to the present positions.
            ranges = {
                name: (min(position, goal_ranges[name][0]), max(position, goal_ranges[name][1]))
                for name, position in positions.items()
            }
            nearest = _clip_positions(feedback.actual, ranges)
            deviation = find_max_deviation(nearest, feedback.actual, self._rig.tolerances.get_start)
            if deviation.is_violation:
                return self._latch_disagreement(controller, "feedback", deviation)
        return self._latch_disagreement(controller, "controller_state", state_deviation) if state else None

    def _get_positions(self) -> Positions:
        return self._cell.joints.get_latest_positions(self._joint_names)

    def _select_rig_joints(self, positions: Positions) -> Positions:
        return {name: position for name, position in positions.items() if name in self._joint_names}

    def _are_joints_stale(self) -> bool:
        return bool(self._cell.find_stale_joints(self._joint_names, MAX_SAMPLE_AGE_S))

    def _latch_disagreement(self, controller: TrajectoryController, source: str, deviation: JointDeviation) -> str:
        positions = self._get_positions()
        self._cell.latched_positions[controller.name] = positions
        return self._format_disagreement(controller, source, deviation._replace(actual=positions[deviation.joint_name]))

    def _format_disagreement(self, controller: TrajectoryController, source: str, deviation: JointDeviation) -> str:
        name = deviation.joint_name
        actual = format_position(self._rig, name, deviation.actual)
        expected = format_position(self._rig, name, deviation.expected)
        tolerance = format_position(self._rig, name, deviation.tolerance)
        return (
            f"joint_states disagrees with the {source} of {controller.name}: {name} is at {actual} against {expected} "
            f"(tolerance {tolerance}; {self.format_publishers()}). "
            "No goal is sent until they agree: repair joint_states"
        )


def _clip_positions(positions: Positions, ranges: PositionRanges) -> Positions:
    """Return the nearest position in `ranges` for each joint that has one."""
    return {
        name: min(max(position, ranges[name][0]), ranges[name][1])
        for name, position in positions.items()
        if name in ranges
    }
