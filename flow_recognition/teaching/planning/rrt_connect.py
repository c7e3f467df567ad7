"""Collision-free paths between configurations: straight in joint space, or by RRT-Connect (Kuffner, LaValle 2000)."""

import numpy as np

from flow_recognition.common.array_types import Float64Array
from flow_recognition.teaching.robot.collision_checker import MIN_EXCESS_CLEARANCE_M, CollisionChecker

MIN_START_EXCESS_CLEARANCE_M = 3 * MIN_EXCESS_CLEARANCE_M
"""The excess clearance that a configuration needs for a path to leave it."""
_MAX_ITERATION_COUNT = 400
_MAX_EXTENSION_RAD = 1.0
_MIN_EXTENSION_RAD = 0.1
_BLOCKED_EXTENSION_FRACTION = 0.7
"""A blocked extension keeps this fraction of its collision-free part."""
# Most detours are small, so samples start near the straight path and spread slowly.
_INITIAL_SAMPLE_STD_RAD = 0.3
_ITERATIONS_PER_STD_RAD = 100

_JointPath = list[Float64Array]
_Tree = list[_JointPath]
"""A node is stored as the whole path from the root to it."""


class RrtConnectPlanner:
    """A seeded, and therefore deterministic, RRT-Connect planner with greedy shortcutting."""

    def __init__(
        self, collision_checker: CollisionChecker, lower_bounds: Float64Array, upper_bounds: Float64Array
    ) -> None:
        self._collision_checker = collision_checker
        self._lower_bounds = lower_bounds
        self._upper_bounds = upper_bounds

    def plan_path(self, start: Float64Array, goal: Float64Array) -> list[Float64Array] | None:
        """Return waypoints from `start` to `goal`, both included, or None if the search finds no path."""
        checker = self._collision_checker
        if self._is_segment_free(start, goal, checker.planning_margins):
            return [start, goal]
        # An endpoint may lie within the planning margin, so the margin shrinks to half of what the endpoints have.
        endpoint_excess = np.minimum(checker.compute_excess_clearances(start), checker.compute_excess_clearances(goal))
        margins = np.minimum(checker.planning_margins, endpoint_excess / 2)
        if self._is_segment_free(start, goal, margins):
            return [start, goal]
        path = self._connect_trees(start, goal, margins)
        return self._shortcut_path(path, margins) if path else None

    def _is_segment_free(self, start: Float64Array, end: Float64Array, margins: Float64Array) -> bool:
        return self._compute_free_fraction(start, end, margins) == 1

    def _compute_free_fraction(self, start: Float64Array, end: Float64Array, margins: Float64Array) -> float:
        """Return the fraction of the straight segment before its first clearance violation."""
        step = end - start
        violation = self._collision_checker.find_path_violation(
            lambda fraction: start + fraction * step, 1, np.abs(step), margins
        )
        return violation.time if violation else 1.0

    def _connect_trees(self, start: Float64Array, goal: Float64Array, margins: Float64Array) -> _JointPath | None:
        rng = np.random.default_rng(0)
        start_tree: _Tree = [[start]]
        goal_tree: _Tree = [[goal]]
        for iteration in range(_MAX_ITERATION_COUNT):
            is_start_tree_active = iteration % 2 == 0
            active_tree = start_tree if is_start_tree_active else goal_tree
            other_tree = goal_tree if is_start_tree_active else start_tree
            sample_mean = start + rng.random() * (goal - start)
            sample_std = _INITIAL_SAMPLE_STD_RAD + iteration / _ITERATIONS_PER_STD_RAD
            sample = rng.normal(sample_mean, sample_std).clip(self._lower_bounds, self._upper_bounds)
            active_path, _ = self._extend_tree(active_tree, sample, _MAX_EXTENSION_RAD, margins)
            if not active_path:
                continue
            other_path, is_connected = self._extend_tree(other_tree, active_path[-1], np.inf, margins)
            if other_path and is_connected:
                path = active_path + other_path[-2::-1]
                return path if is_start_tree_active else path[::-1]
        return None

    def _extend_tree(
        self, tree: _Tree, target: Float64Array, max_distance: float, margins: Float64Array
    ) -> tuple[_JointPath | None, bool]:
        """Add a node to `tree`, at most `max_distance` from its nearest node towards `target`.

        Returns:
            The path to the new node, or None if the tree is trapped; and whether the extension was unobstructed.
        """
        distances = np.linalg.norm([path[-1] for path in tree] - target, axis=1)
        nearest_path = tree[distances.argmin()]
        nearest = nearest_path[-1]
        distance = float(distances.min())
        if distance > max_distance:
            target = nearest + (target - nearest) * max_distance / distance
            distance = max_distance
        free_fraction = self._compute_free_fraction(nearest, target, margins)
        is_blocked = free_fraction < 1
        if is_blocked:
            if free_fraction * distance < _MIN_EXTENSION_RAD:
                return None, False
            target = nearest + _BLOCKED_EXTENSION_FRACTION * free_fraction * (target - nearest)
        tree.append([*nearest_path, target])
        return tree[-1], not is_blocked

    def _shortcut_path(self, path: _JointPath, margins: Float64Array) -> _JointPath:
        """Return `path` with every waypoint joined to the farthest one that a free segment reaches."""
        shortened_path = [path[0]]
        index = 0
        while index < len(path) - 1:
            next_index = len(path) - 1
            while next_index > index + 1 and not self._is_segment_free(path[index], path[next_index], margins):
                next_index -= 1
            shortened_path.append(path[next_index])
            index = next_index
        return shortened_path
