"""Find the arm configurations from which the sweeps of a view are feasible."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from flow_recognition.common.array_types import Float64Array
from flow_recognition.teaching.planning.sweep_paths import (
    MIN_SINGULAR_VALUE,
    REASON_SINGULARITY,
    InfeasibleViewError,
    SweepJointPath,
    SweepPathPlanner,
)
from flow_recognition.teaching.robot.arm import Arm
from flow_recognition.teaching.robot.collision_checker import CollisionChecker
from flow_recognition.teaching.robot.kinematics import BatchKinematics, compute_min_singular_values, wrap_angles
from flow_recognition.teaching.viewpoints.poses import compute_look_at_pose
from flow_recognition.teaching.viewpoints.sweeps import compute_view_directions

REASON_UNDER_TABLE = "under the table"
_REASON_OUT_OF_REACH = "out of reach"
_IK_SEED_COUNT = 32
_MAX_SOLUTIONS_PER_VIEW = 12
_MIN_SOLUTION_DISTANCE_RAD = 0.3
"""Solutions that differ by less in every joint are duplicates."""
_CAMERA_BEARINGS_RAD = np.radians([70, 100, 40, 130, -70, -100, -40, -130, 170])
"""With a turntable: the camera azimuths to try, best first, seen from the object with the arm's base at 0."""
_TURNTABLE_RANGE_MARGIN_RAD = 0.02


@dataclass(frozen=True, eq=False)
class ViewConfiguration:
    """An inverse kinematics solution for a view.

    Attributes:
        view_index: Index on the viewsphere.
        distance: From the camera to the object's centre, in metres.
        turntable_angle: In radians, or 0 without a turntable.
        joint_positions: Of the arm's chain.
    """

    view_index: int
    distance: float
    turntable_angle: float
    joint_positions: Float64Array


class ViewConfigurationSolver:
    """Solves views on demand and caches them. Results depend only on the rig, so a resumed session gets the same."""

    def __init__(self, arm: Arm, kinematics: BatchKinematics, collision_checker: CollisionChecker) -> None:
        self._rig = arm.rig
        self._kinematics = kinematics
        self._collision_checker = collision_checker
        self._path_planner = SweepPathPlanner(kinematics, collision_checker)
        self._directions = compute_view_directions(arm.rig.view_count)
        rng = np.random.default_rng(0)
        self._seeds = rng.uniform(kinematics.lower_bounds, kinematics.upper_bounds, (_IK_SEED_COUNT, arm.joint_count))
        self._seeds[0] = arm.limits.to_vector(arm.rig.home_positions)
        self._configurations_by_view: dict[int, list[ViewConfiguration]] = {}
        self._paths_by_configuration: dict[ViewConfiguration, list[SweepJointPath]] = {}
        self._failure_counts_by_view: dict[int, Counter[str]] = defaultdict(Counter)

    def find_configurations(self, view_indices: Iterable[int]) -> dict[int, list[ViewConfiguration]]:
        """Return the collision-free configurations of the feasible views. At least one per view has sweep paths."""
        view_indices = list(view_indices)
        cache = self._configurations_by_view
        self._solve_views([index for index in view_indices if index not in cache])
        return {index: list(cache[index]) for index in view_indices if cache[index]}

    def find_sweep_paths(self, configuration: ViewConfiguration) -> list[SweepJointPath]:
        """Return one path of every sweep kind, or an empty list if any is infeasible from `configuration`."""
        if configuration not in self._paths_by_configuration:
            view_index = configuration.view_index
            try:
                paths = self._path_planner.plan_view_paths(
                    view_index,
                    self._directions[view_index],
                    configuration.distance,
                    self._rig.compute_object_pose(configuration.turntable_angle),
                    configuration.joint_positions,
                )
            except InfeasibleViewError as error:
                self._failure_counts_by_view[view_index][str(error)] += 1
                paths = []
            self._paths_by_configuration[configuration] = paths
        return self._paths_by_configuration[configuration]

    def get_failure_reason(self, view_index: int) -> str:
        """Return the most frequent reason for which the configurations of a view were rejected."""
        if not self._rig.is_above_table(self._directions[view_index], self._rig.camera_distance):
            return REASON_UNDER_TABLE
        failure_counts = self._failure_counts_by_view[view_index]
        return failure_counts.most_common(1)[0][0] if failure_counts else _REASON_OUT_OF_REACH

    def _solve_views(self, view_indices: list[int]) -> None:
        """Fill the cache, trying the nominal distance first and then the ends of the distance range."""
        rig = self._rig
        cache = self._configurations_by_view
        cache.update({index: [] for index in view_indices})
        fallback_distances = sorted(rig.camera_distance_range, key=lambda distance: abs(distance - rig.camera_distance))
        bearings = _CAMERA_BEARINGS_RAD if rig.turntable else [0]
        for distance in dict.fromkeys([rig.camera_distance, *fallback_distances]):
            pending_views = [index for index in view_indices if rig.is_above_table(self._directions[index], distance)]
            for bearing in bearings:
                pending_views = [index for index in pending_views if not cache[index]]
                if not pending_views:
                    break
                for configurations in self._solve_ik(pending_views, distance, bearing):
                    if any(map(self.find_sweep_paths, configurations)):
                        cache[configurations[0].view_index] = configurations

    def _solve_ik(self, view_indices: list[int], distance: float, bearing: float) -> Iterator[list[ViewConfiguration]]:
        """Yield the distinct valid solutions of every view, from one batch over all views and seeds."""
        angles = [self._compute_turntable_angle(view_index, bearing) for view_index in view_indices]
        target_poses = [
            self._rig.compute_object_pose(angle)
            @ compute_look_at_pose(np.zeros(3), self._directions[view_index], distance)
            for view_index, angle in zip(view_indices, angles, strict=True)
        ]
        solutions, has_converged = self._kinematics.solve_ik(
            np.repeat(target_poses, _IK_SEED_COUNT, 0), np.tile(self._seeds, (len(view_indices), 1))
        )
        for batch_index, (view_index, angle) in enumerate(zip(view_indices, angles, strict=True)):
            rows = slice(batch_index * _IK_SEED_COUNT, (batch_index + 1) * _IK_SEED_COUNT)
            configurations = []
            for joint_positions in _remove_duplicates(solutions[rows][has_converged[rows]]):
                try:
                    self._validate_solution(joint_positions)
                except InfeasibleViewError as error:
                    self._failure_counts_by_view[view_index][str(error)] += 1
                else:
                    configurations.append(ViewConfiguration(view_index, distance, angle, joint_positions))
            yield configurations

    def _compute_turntable_angle(self, view_index: int, bearing: float) -> float:
        """Return the turntable angle within its range that brings the view nearest to `bearing`."""
        if not self._rig.turntable:
            return 0.0
        centre = self._rig.object_centre
        direction = self._directions[view_index]
        lower, upper = self._rig.turntable.joint.position_range
        ideal_angle = np.arctan2(-centre[1], -centre[0]) + bearing - np.arctan2(direction[1], direction[0])
        angle = wrap_angles(ideal_angle, (lower + upper) / 2)
        return float(np.clip(angle, lower + _TURNTABLE_RANGE_MARGIN_RAD, upper - _TURNTABLE_RANGE_MARGIN_RAD))

    def _validate_solution(self, joint_positions: Float64Array) -> None:
        """Raise `InfeasibleViewError` for a clearance violation, an occlusion or a near-singular Jacobian."""
        checker = self._collision_checker
        violation = checker.find_violation(joint_positions, checker.planning_margins)
        if violation:
            raise InfeasibleViewError(violation.reason)
        occluding_body = checker.find_occluding_body(joint_positions)
        if occluding_body:
            raise InfeasibleViewError(f"hidden by {occluding_body.name}")
        _, jacobians = self._kinematics.compute_poses_and_jacobians(joint_positions[None])
        if compute_min_singular_values(jacobians)[0] < MIN_SINGULAR_VALUE:
            raise InfeasibleViewError(REASON_SINGULARITY)


def _remove_duplicates(solutions: Float64Array) -> list[Float64Array]:
    distinct_solutions: list[Float64Array] = []
    while len(solutions) and len(distinct_solutions) < _MAX_SOLUTIONS_PER_VIEW:
        distinct_solutions.append(solutions[0])
        solutions = solutions[np.abs(solutions - solutions[0]).max(1) > _MIN_SOLUTION_DISTANCE_RAD]
    return distinct_solutions
