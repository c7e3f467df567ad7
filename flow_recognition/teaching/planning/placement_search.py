"""Search the table, by hill climbing, for an object position at which the arm reaches more views."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from flow_recognition.common.array_types import Float64Array
from flow_recognition.errors import InputError
from flow_recognition.teaching.planning.view_configurations import ViewConfigurationSolver
from flow_recognition.teaching.robot.arm import Arm
from flow_recognition.teaching.robot.collision_bodies import (
    OBJECT_BODY_NAME,
    TABLE_BODY_NAME,
    TURNTABLE_BODY_NAME,
    CollisionBody,
    build_arm_bodies,
    build_scene_bodies,
)
from flow_recognition.teaching.robot.collision_checker import CollisionChecker
from flow_recognition.teaching.robot.dependencies import coal
from flow_recognition.teaching.robot.kinematics import BatchKinematics

_INITIAL_RADII_M = (0.35, 0.55, 0.8)
"""Distances from the base that are tried first, because far from a good position a small step changes nothing."""
_STEP_SIZES_M = (0.12, 0.06)
_STEP_DIRECTIONS = np.array([[-1, 0], [0, 1], [1, 0], [0, -1]])
_MAX_CANDIDATE_COUNT = 20
_POSITION_DECIMALS = 2
_TABLE_EDGE_MARGIN_M = 0.005
"""Keeps the object on the table when its position is rounded."""


@dataclass(frozen=True, eq=False)
class ObjectPlacement:
    """A position of the object's centre, and the indices of the views that are reachable there."""

    centre: Float64Array
    reachable_views: frozenset[int]


def find_better_placement(arm: Arm, reachable_views: set[int]) -> ObjectPlacement | None:
    """Return a placement with more views than `reachable_views`, those of the rig's placement, or None."""
    centre = arm.rig.object_centre
    search = _PlacementSearch(arm, ObjectPlacement(centre, frozenset(reachable_views)))
    radial_direction = centre[:2] / (np.linalg.norm(centre[:2]) or 1)
    for radius in _INITIAL_RADII_M:
        search.try_position(radius * radial_direction)
    for step_size in _STEP_SIZES_M:
        has_improved = True
        while has_improved:
            neighbours = search.best.centre[:2] + step_size * _STEP_DIRECTIONS
            has_improved = any(map(search.try_position, neighbours))
    return search.best if len(search.best.reachable_views) > len(reachable_views) else None


class _PlacementSearch:
    """Evaluates candidate positions and keeps the best."""

    def __init__(self, arm: Arm, initial: ObjectPlacement) -> None:
        self._arm = arm
        self._arm_bodies = build_arm_bodies(arm)
        self._kinematics = BatchKinematics(arm)
        self._visited_centres = {tuple(initial.centre.round(_POSITION_DECIMALS))}
        self.best = initial

    def try_position(self, xy: Float64Array) -> bool:
        """Evaluate the nearest position to `xy` on the table, and return whether it became the best."""
        rig = self._arm.rig
        footprint_radius = max(np.hypot(*rig.object_size[:2]), rig.turntable.diameter if rig.turntable else 0) / 2
        table_lower, table_upper = np.transpose([rig.table.x_range, rig.table.y_range])
        lower = table_lower + (footprint_radius + _TABLE_EDGE_MARGIN_M)
        upper = table_upper - (footprint_radius + _TABLE_EDGE_MARGIN_M)
        centre = np.array([*xy.clip(lower, upper).round(_POSITION_DECIMALS), rig.object_centre[2]])
        key = tuple(centre.round(_POSITION_DECIMALS))
        if np.any(lower > upper) or key in self._visited_centres or len(self._visited_centres) > _MAX_CANDIDATE_COUNT:
            return False
        self._visited_centres.add(key)
        arm = self._arm.with_object_centre(centre)
        if _is_object_obstructed([*self._arm_bodies, *build_scene_bodies(arm.rig)], rig.clearance):
            return False
        try:
            solver = ViewConfigurationSolver(arm, self._kinematics, CollisionChecker(arm, self._arm_bodies))
        except InputError:  # The object would touch the arm in every configuration.
            return False
        # Most positions gain nothing, which the few missing views reveal soonest.
        if not solver.find_configurations(set(range(rig.view_count)) - self.best.reachable_views):
            return False
        reachable_views = frozenset(solver.find_configurations(range(rig.view_count)))
        if len(reachable_views) <= len(self.best.reachable_views):
            return False
        self.best = ObjectPlacement(centre, reachable_views)
        return True


def _is_object_obstructed(bodies: list[CollisionBody], clearance: float) -> bool:
    """Return whether the object or its turntable is within `clearance` of the base or an obstacle."""
    movable_names = (OBJECT_BODY_NAME, TURNTABLE_BODY_NAME)
    movable = [body.build_convex() for body in bodies if body.name in movable_names]
    static = [
        body.build_convex()
        for body in bodies
        if not body.joint_id and body.name not in (*movable_names, TABLE_BODY_NAME)
    ]
    identity = coal.Transform3s()
    return any(
        coal.distance(first, identity, second, identity, coal.DistanceRequest(), coal.DistanceResult()) < clearance
        for first, second in product(movable, static)
    )
