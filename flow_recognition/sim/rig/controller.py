"""Simulated joints under a controller that behaves as Jazzy's ``joint_trajectory_controller`` does, with a pendant."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicHermiteSpline, make_interp_spline

from flow_recognition.common.array_types import Float64Array
from flow_recognition.settings import PendantSettings
from flow_recognition.teaching.robot.trajectory import JointSpaceTrajectory

# The error codes of FollowJointTrajectory.
SUCCESSFUL = 0
INVALID_GOAL = -1
PATH_TOLERANCE_VIOLATED = -4
GOAL_TOLERANCE_VIOLATED = -5

MAX_JOINT_SPEED_RAD_S = 4 * np.pi  # Of a joint that catches up with its command.
MAX_FINAL_SPEED_RAD_S = np.finfo(np.float32).eps
MIN_SEGMENT_DURATION_S = 1e-3

NamedTolerances = tuple[tuple[str, float], ...]


class GoalOutcome(NamedTuple):
    """The fields of the action's result."""

    error_code: int
    error_string: str


@dataclass(frozen=True)
class TrajectoryPoint:
    """A ``JointTrajectoryPoint``, whose `time` is in seconds from the start."""

    time: float
    positions: Sequence[float]
    velocities: Sequence[float] = ()
    accelerations: Sequence[float] = ()
    effort: Sequence[float] = ()


@dataclass(frozen=True)
class TrajectoryGoal:
    """A ``FollowJointTrajectory`` goal. A tolerance that is not positive is not enforced.

    Attributes:
        delay: Seconds from the present to the header's stamp, or None if the stamp is zero.
    """

    joint_names: Sequence[str]
    points: Sequence[TrajectoryPoint]
    delay: float | None = None
    path_tolerance: NamedTolerances = ()
    goal_tolerance: NamedTolerances = ()
    goal_time_tolerance: float = 0.0


class SimulatedController:
    """Like the real controller, it checks no joint limit and no collision.

    Attributes:
        reference: The commanded positions.
        time: Seconds of the active trajectory that have elapsed, of `duration`.
    """

    def __init__(self, positions: dict[str, float]) -> None:
        self.joint_names = list(positions)
        self.positions = np.array(list(positions.values()), np.float64)
        self.reference = self.positions
        self.velocities = np.zeros_like(self.positions)
        self.time = 0.0
        self.duration = 0.0
        self._goal: TrajectoryGoal | None = None
        self._curve: Callable[[float], Float64Array] | None = None
        self._is_first_cycle = False

    def find_goal_error(self, goal: TrajectoryGoal) -> str | None:
        """Return the reason to reject `goal`, if there is one."""
        points = goal.points
        joint_count = len(self.joint_names)
        if sorted(goal.joint_names) != sorted(self.joint_names):
            return f"its joints are not the controller's: {', '.join(self.joint_names)}"
        if not points:
            return "it has no points"
        if any(abs(velocity) > MAX_FINAL_SPEED_RAD_S for velocity in points[-1].velocities):
            return "its last point is not at rest"
        if goal.delay is not None and goal.delay + points[-1].time < 0:
            return "it ends in the past"
        if any(np.diff([point.time for point in points]) <= 0):
            return "its times do not increase"
        for point in points:
            derivative_lengths = {len(point.velocities), len(point.accelerations)}
            if len(point.positions) != joint_count or derivative_lengths - {0, joint_count}:
                return "a point has arrays of the wrong length"
            if point.effort:
                return "it has efforts"
        return None

    def start_goal(self, goal: TrajectoryGoal) -> None:
        """Replace the active trajectory."""
        self._goal = goal
        self.time = 0.0
        self.duration = goal.points[-1].time + (goal.delay or 0)
        self._curve = self._build_curve(goal)
        self._is_first_cycle = True

    def hold_position(self) -> None:
        """Drop the active trajectory, which stops the joints at once."""
        self._goal = None
        self.reference = self.positions

    def run_cycle(self, period_s: float, pendant: PendantSettings) -> GoalOutcome | None:
        """Run one control cycle, and return the outcome if the goal ended in it."""
        previous_positions = self.positions
        outcome = self._follow_trajectory(self._goal, period_s, pendant) if self._goal else None
        self.velocities = (self.positions - previous_positions) / period_s
        if outcome:
            self.hold_position()
        return outcome

    def _follow_trajectory(self, goal: TrajectoryGoal, period_s: float, pendant: PendantSettings) -> GoalOutcome | None:
        """As in the real controller, the path tolerance is checked before the next command is written."""
        if self._curve is None:
            return GoalOutcome(INVALID_GOAL, "The arm faulted on a command that is not a number")
        if self._is_first_cycle:
            self.reference = self._curve(min(0.0, self.duration))
        if (self._is_first_cycle or self.time < self.duration) and self._is_tolerance_violated(goal.path_tolerance):
            return GoalOutcome(PATH_TOLERANCE_VIOLATED, "Aborted due to path tolerance violation")
        self._is_first_cycle = False
        self.time += period_s * pendant.speed_scaling
        self.reference = self._curve(min(self.time, self.duration))
        if not pendant.protective_stop:
            max_step = MAX_JOINT_SPEED_RAD_S * period_s
            self.positions = self.positions + np.clip(self.reference - self.positions, -max_step, max_step)
        if self.time < self.duration:
            return None
        if not self._is_tolerance_violated(goal.goal_tolerance):
            return GoalOutcome(SUCCESSFUL, "Goal successfully reached!")
        if 0 < goal.goal_time_tolerance < self.time - self.duration:
            return GoalOutcome(GOAL_TOLERANCE_VIOLATED, "Aborted due to goal_time_tolerance")
        return None

    def _is_tolerance_violated(self, tolerances: NamedTolerances) -> bool:
        errors = dict(zip(self.joint_names, np.abs(self.reference - self.positions).tolist(), strict=True))
        return any(0 < tolerance < errors.get(name, 0) for name, tolerance in tolerances)

    def _build_curve(self, goal: TrajectoryGoal) -> Callable[[float], Float64Array] | None:
        """Return a linear, cubic or quintic spline, by the derivatives that all points give, or None if one is NaN.

        The present state is prepended if the first point is in the future, or is the only one.
        """
        points = goal.points
        column_order = [list(goal.joint_names).index(name) for name in self.joint_names]
        times = np.array([point.time for point in points]) + (goal.delay or 0)
        present_state = {
            "positions": self.positions,
            "velocities": self.velocities,
            "accelerations": np.zeros_like(self.positions),
        }
        prepends_state = times[0] > 0 or len(points) == 1
        if prepends_state:
            times = np.concatenate([[min(0, times[0] - MIN_SEGMENT_DURATION_S)], times])
        tables = []
        for field, present_values in present_state.items():
            rows = [getattr(point, field) for point in points]
            if not all(map(len, rows)):
                break
            table = np.array(rows)[:, column_order]
            tables.append(np.vstack([present_values, table]) if prepends_state else table)
        if not np.isfinite(tables).all():
            return None
        if len(tables) == len(present_state):
            return JointSpaceTrajectory(tuple(self.joint_names), times, tables[0], tables[1], tables[2]).sample
        spline: Callable[[float], Float64Array] = (
            CubicHermiteSpline(times, *tables) if len(tables) > 1 else make_interp_spline(times, tables[0], k=1)
        )
        return spline
