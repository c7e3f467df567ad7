"""Plan validated trajectories through the feasible sweeps, and compute their viewsphere coverage. Nothing moves."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product

import numpy as np

from flow_recognition.common.array_types import Float64Array
from flow_recognition.errors import InputError
from flow_recognition.teaching.planning.rrt_connect import MIN_START_EXCESS_CLEARANCE_M, RrtConnectPlanner
from flow_recognition.teaching.planning.time_parameterization import (
    limit_tool_speed,
    parameterize_sweep,
    parameterize_transit,
)
from flow_recognition.teaching.planning.tool_speed import collect_tool_points
from flow_recognition.teaching.planning.validation import TrajectoryValidator
from flow_recognition.teaching.planning.view_configurations import ViewConfiguration, ViewConfigurationSolver
from flow_recognition.teaching.planning.view_ordering import order_views
from flow_recognition.teaching.robot.arm import Arm, JointPositions
from flow_recognition.teaching.robot.cell_geometry import CellGeometry
from flow_recognition.teaching.robot.collision_bodies import build_arm_bodies
from flow_recognition.teaching.robot.collision_checker import MIN_EXCESS_CLEARANCE_M, CollisionChecker
from flow_recognition.teaching.robot.kinematics import BatchKinematics
from flow_recognition.teaching.robot.rig import Rig
from flow_recognition.teaching.robot.trajectory import JointSpaceTrajectory
from flow_recognition.teaching.viewpoints.sweeps import SWEEP_KINDS, Sweep, compute_view_directions, get_sweep_names

_REASON_NO_PATH = "no collision-free path"
_NO_VIEW_INDEX = -1
_MIN_TRANSIT_DISTANCE_RAD = 1e-4
_MAX_CONFIGURATIONS_PER_VIEW = 3
_MAX_INITIAL_FAILURE_COUNT = 6
"""After this many failed path searches without any success, the start counts as enclosed."""
_TOTAL_TRAVEL_WEIGHT = 0.1
"""Weight of the sum over joints in a travel time. Without it, the slowest joint would mask all other motion."""


@dataclass(frozen=True, eq=False)
class MotionPlan:
    """The result of planning.

    Attributes:
        trajectories: The trajectories, to be executed strictly in sequence.
        skipped_views: The reason for every requested view that has no sweep, by view index.
    """

    trajectories: tuple[JointSpaceTrajectory, ...]
    skipped_views: dict[int, str]

    @property
    def sweeps(self) -> tuple[Sweep, ...]:
        """The sweeps, in order of execution."""
        return tuple(trajectory.sweep for trajectory in self.trajectories if trajectory.sweep)

    @property
    def view_indices(self) -> tuple[int, ...]:
        """The indices of the visited views, in order of execution."""
        return tuple(dict.fromkeys(sweep.view_index for sweep in self.sweeps))

    @property
    def duration(self) -> float:
        """The total duration of the trajectories, in seconds."""
        return sum(trajectory.duration for trajectory in self.trajectories)


class MotionPlanner:
    """The motion planner of one rig. It caches solved views, so later plans are faster. It is not thread-safe."""

    def __init__(self, arm: Arm) -> None:
        self.arm = arm
        arm_bodies = build_arm_bodies(arm)
        self.geometry = CellGeometry(arm, arm_bodies)
        self.collision_checker = CollisionChecker(arm, arm_bodies)
        self._kinematics = BatchKinematics(arm)
        self._tool_points = collect_tool_points(arm, arm_bodies)
        self._validator = TrajectoryValidator(arm, self.collision_checker, self._tool_points)
        self._view_solver = ViewConfigurationSolver(arm, self._kinematics, self.collision_checker)
        self._transit_planner = RrtConnectPlanner(
            self.collision_checker, self._kinematics.lower_bounds, self._kinematics.upper_bounds
        )

    def plan_trajectories(
        self, positions: JointPositions, requested_names: Collection[str] | None = None
    ) -> MotionPlan:
        """Return validated trajectories from `positions` through the named sweeps, or through all sweeps.

        Raises:
            InputError: The start is invalid or enclosed by obstacles, or a sweep name is unknown.
        """
        self.validate_start_state(positions, "the arm's current pose")
        current = ViewConfiguration(
            view_index=_NO_VIEW_INDEX,
            distance=0,
            turntable_angle=self.arm.get_turntable_angle(positions),
            joint_positions=self.arm.limits.to_vector(positions),
        )
        kinds_by_view = self._parse_sweep_names(requested_names)
        candidates_by_view = self._view_solver.find_configurations(kinds_by_view)
        skipped_views = {
            view_index: self._view_solver.get_failure_reason(view_index)
            for view_index in kinds_by_view
            if view_index not in candidates_by_view
        }
        trajectories: list[JointSpaceTrajectory] = []
        failure_count = 0
        for preferred in order_views(current, candidates_by_view, self._estimate_travel_times, self._is_feasible):
            view_index = preferred.view_index
            for configuration in self._rank_candidates(current, preferred, candidates_by_view[view_index]):
                if failure_count == _MAX_INITIAL_FAILURE_COUNT and not trajectories:
                    raise InputError(
                        f"no collision-free path from the current joint positions after {failure_count} attempts; "
                        "jog the arm away from obstacles"
                    )
                view_trajectories = self._plan_view(current, configuration, kinds_by_view[view_index])
                if view_trajectories:
                    trajectories += view_trajectories
                    current = replace(configuration, joint_positions=trajectories[-1].positions[-1])
                    break
                failure_count += 1
            else:
                skipped_views[view_index] = _REASON_NO_PATH
        for trajectory in trajectories:
            self.validate_trajectory(trajectory, positions)
            positions = {**positions, **trajectory.end_positions}
        return MotionPlan(tuple(trajectories), dict(sorted(skipped_views.items())))

    def validate_trajectory(self, trajectory: JointSpaceTrajectory, positions: JointPositions) -> None:
        """Raise `UnsafeTrajectoryError` unless `trajectory` is safe to execute from `positions`."""
        self._validator.validate_trajectory(trajectory, positions)

    def validate_start_state(self, positions: JointPositions, description: str) -> None:
        """Raise `InputError`, starting with `description`, if `positions` violate a joint range or the clearance.

        No recovery motion is planned: if the arm is where the rig file says that it cannot be, the file may be wrong.
        """
        arm = self.arm
        remedy = f"Start from another pose, or correct {arm.rig.path}"
        for limits in filter(None, (arm.limits, arm.turntable_limits)):
            joint_positions = limits.to_vector(positions)
            range_violation = limits.find_range_violation(joint_positions, joint_positions)
            if range_violation:
                raise InputError(f"{description} has {range_violation}. {remedy}")
        margin = MIN_START_EXCESS_CLEARANCE_M - MIN_EXCESS_CLEARANCE_M
        clearance_violation = self.collision_checker.find_violation(arm.limits.to_vector(positions), margin)
        if clearance_violation:
            raise InputError(f"{description} has {clearance_violation}. {remedy}")

    def find_reachable_sweeps(self) -> dict[int, tuple[Sweep, ...]]:
        """Return the sweeps of every feasible view. A plan sets their speed and may shift their midpoints slightly."""
        sweeps_by_view = {}
        for view_index, candidates in self._view_solver.find_configurations(range(self.arm.rig.view_count)).items():
            configuration = next(filter(self._is_feasible, candidates))
            sweeps_by_view[view_index] = tuple(path.sweep for path in self._view_solver.find_sweep_paths(configuration))
        return sweeps_by_view

    def compute_peak_tool_speed(self, trajectories: Sequence[JointSpaceTrajectory]) -> float:
        """Return the highest speed of any point of the camera or the tool, in metres per second."""
        return max(map(self._validator.compute_peak_tool_speed, trajectories), default=0.0)

    def _is_feasible(self, configuration: ViewConfiguration) -> bool:
        return bool(self._view_solver.find_sweep_paths(configuration))

    def _parse_sweep_names(self, requested_names: Collection[str] | None) -> dict[int, set[str]]:
        """Return the requested sweep kinds by view index. None requests all."""
        rig = self.arm.rig
        view_and_kind_by_name = {}
        for view_index in range(rig.view_count):
            for name, kind in zip(get_sweep_names(view_index), SWEEP_KINDS, strict=True):
                view_and_kind_by_name[name] = (view_index, kind)
        kinds_by_view: dict[int, set[str]] = {}
        names = list(view_and_kind_by_name) if requested_names is None else sorted(requested_names)
        for name in names:
            if name not in view_and_kind_by_name:
                raise InputError(f"there is no sweep {name} among the {rig.view_count} views of {rig.path}")
            view_index, kind = view_and_kind_by_name[name]
            kinds_by_view.setdefault(view_index, set()).add(kind)
        return kinds_by_view

    def _rank_candidates(
        self, current: ViewConfiguration, preferred: ViewConfiguration, candidates: list[ViewConfiguration]
    ) -> Iterator[ViewConfiguration]:
        """Return the feasible configurations to try for a view: `preferred`, then the nearest to `current`."""
        travel_times = self._estimate_travel_times([current], candidates)[0]
        ranked = dict.fromkeys([preferred, *(candidates[index] for index in travel_times.argsort())])
        return islice(filter(self._is_feasible, ranked), _MAX_CONFIGURATIONS_PER_VIEW)

    def _estimate_travel_times(
        self, starts: Sequence[ViewConfiguration], ends: Sequence[ViewConfiguration]
    ) -> Float64Array:
        """Return approximate seconds from every start to every end, ignoring obstacles and acceleration."""
        start_positions = np.array([start.joint_positions for start in starts])
        end_positions = np.array([end.joint_positions for end in ends])
        joint_times = np.abs(start_positions[:, None] - end_positions) / self.arm.limits.velocity
        travel_times = joint_times.max(-1) + _TOTAL_TRAVEL_WEIGHT * joint_times.sum(-1)
        if self.arm.turntable_limits:
            start_angles = [start.turntable_angle for start in starts]
            end_angles = [end.turntable_angle for end in ends]
            travel_times += np.abs(np.subtract.outer(start_angles, end_angles)) / self.arm.turntable_limits.velocity
        return np.asarray(travel_times)

    def _plan_view(
        self, current: ViewConfiguration, target: ViewConfiguration, kinds: set[str]
    ) -> list[JointSpaceTrajectory] | None:
        """Return the trajectories through a view's sweeps, nearest endpoint first, or None if a transit has no path."""
        limits = self.arm.limits
        trajectories = []
        turntable_rotation = abs(target.turntable_angle - current.turntable_angle)
        if self.arm.turntable_limits and turntable_rotation > _MIN_TRANSIT_DISTANCE_RAD:
            angles = [np.array([current.turntable_angle]), np.array([target.turntable_angle])]
            trajectories.append(parameterize_transit(angles, self.arm.turntable_limits, is_for_turntable=True))
        joint_positions = current.joint_positions
        remaining_paths = [path for path in self._view_solver.find_sweep_paths(target) if path.sweep.kind in kinds]
        while remaining_paths:
            endpoints = list(product(remaining_paths, (-1, 1)))
            travel_times = [
                np.max(np.abs(path.compute_configuration(parameter) - joint_positions) / limits.velocity)
                for path, parameter in endpoints
            ]
            path, start_parameter = endpoints[np.argmin(travel_times)]
            sweep_trajectory = parameterize_sweep(path, start_parameter == 1, limits)
            sweep_start = sweep_trajectory.positions[0]
            if np.abs(sweep_start - joint_positions).max() > _MIN_TRANSIT_DISTANCE_RAD:
                waypoints = self._transit_planner.plan_path(joint_positions, sweep_start)
                if not waypoints:
                    return None
                trajectories.append(self._limit_tool_speed(parameterize_transit(waypoints, limits)))
            trajectories.append(self._limit_tool_speed(sweep_trajectory))
            joint_positions = sweep_trajectory.positions[-1]
            remaining_paths.remove(path)
        return trajectories

    def _limit_tool_speed(self, trajectory: JointSpaceTrajectory) -> JointSpaceTrajectory:
        return limit_tool_speed(trajectory, self._kinematics, self._tool_points, self.arm.rig.max_tool_speed)


@dataclass(frozen=True, eq=False)
class ViewCoverage:
    """The coverage statistics of a plan through all sweeps."""

    rig: Rig
    plan: MotionPlan

    @property
    def views_above_table(self) -> set[int]:
        """The indices of the views whose camera is above the table top at the nominal distance."""
        rig = self.rig
        directions = compute_view_directions(rig.view_count)
        return {
            index for index, direction in enumerate(directions) if rig.is_above_table(direction, rig.camera_distance)
        }

    @property
    def reached_count(self) -> int:
        """The number of views above the table that the plan visits."""
        return len(self.views_above_table.intersection(self.plan.view_indices))

    @property
    def reached_fraction(self) -> float:
        """The fraction of the views above the table that the plan visits."""
        return self.reached_count / len(self.views_above_table)

    @property
    def skipped_views_by_reason(self) -> dict[str, list[int]]:
        """The indices of the skipped views by reason, with the most frequent reason first."""
        skipped_views = self.plan.skipped_views
        reason_counts = Counter(skipped_views.values())
        views_by_reason: dict[str, list[int]] = {reason: [] for reason, _ in reason_counts.most_common()}
        for view_index, reason in skipped_views.items():
            views_by_reason[reason].append(view_index)
        return views_by_reason
