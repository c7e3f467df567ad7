"""Distance queries, and continuous collision checking by conservative advancement."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from flow_recognition.common.array_types import Float64Array
from flow_recognition.errors import InputError
from flow_recognition.teaching.robot.arm import Arm, compute_joint_twist
from flow_recognition.teaching.robot.collision_bodies import (
    OBJECT_BODY_NAME,
    TABLE_BODY_NAME,
    TURNTABLE_BODY_NAME,
    CollisionBody,
    build_scene_bodies,
    build_view_cone,
)
from flow_recognition.teaching.robot.dependencies import pinocchio
from flow_recognition.teaching.viewpoints.poses import transform_points

MIN_EXCESS_CLEARANCE_M = 0.0003
"""Less excess clearance counts as a violation. Without this floor, conservative advancement would not terminate."""
_MAX_PLANNING_MARGIN_M = 0.004
_REQUERY_FRACTION = 0.7
"""A pair is queried again after this fraction of its safe interval, so that pairs share the forward kinematics."""

# Pairs that cannot keep the rig's clearance.
_CONFIGURATION_SAMPLE_COUNT = 200
_PERMANENT_CONTACT_DISTANCE_M = 0.005
_NEARBY_LINK_CLEARANCE_M = 0.01
_MAX_NEARBY_JOINT_COUNT = 3
_MAX_NEARBY_JOINT_COUNT_FROM_BASE = 2


@dataclass(frozen=True)
class ClearanceViolation:
    """Two bodies that are too close.

    Attributes:
        time: The path parameter at which it occurs.
        body_names: The distal body first.
        distance: Between the bodies, in metres.
        required_clearance: In metres, without any planning margin.
    """

    time: float
    body_names: tuple[str, str]
    distance: float
    required_clearance: float

    @property
    def reason(self) -> str:
        """The text that `plan` reports for a view that this violation excludes."""
        return " too near ".join(self.body_names)

    def __str__(self) -> str:
        bodies = " and ".join(self.body_names)
        clearance = f"{1000 * self.required_clearance:.1f} mm"
        if self.distance >= self.required_clearance:
            return f"{bodies} at the edge of their {clearance} clearance"
        separation = "touching" if self.distance <= 0 else f"{1000 * self.distance:.1f} mm apart"
        return f"{bodies} {separation}, where the clearance is {clearance}"


class CollisionChecker:
    """Checks the clearance between the bodies of an arm and its scene. It is not thread-safe.

    A configuration is an array of the chain's joint positions.

    Attributes:
        required_clearances: The distance that every checked pair must keep, in metres.
        planning_margins: What plans add to it, so that an arm that stops slightly off its path can start again.
    """

    def __init__(self, arm: Arm, arm_bodies: list[CollisionBody]) -> None:
        """Select the pairs to check. Raises `InputError` for a pair that always touches and is not exempt."""
        self._arm = arm
        self._model_data = arm.model.createData()
        solid_bodies = [*arm_bodies, *build_scene_bodies(arm.rig)]
        view_cone = build_view_cone(arm)
        self._bodies = [*solid_bodies, view_cone]
        clearance_pairs = self._select_clearance_pairs(solid_bodies)
        occlusion_pairs = [
            (body_index, len(solid_bodies))
            for body_index, body in enumerate(solid_bodies)
            if body.joint_id < view_cone.joint_id
            and body.name not in (TABLE_BODY_NAME, OBJECT_BODY_NAME, TURNTABLE_BODY_NAME)
        ]
        self._pairs = clearance_pairs + occlusion_pairs
        self._occlusion_pair_ids = range(len(clearance_pairs), len(self._pairs))

        self._geometry_model = pinocchio.GeometryModel()
        for body_index, body in enumerate(self._bodies):
            self._geometry_model.addGeometryObject(
                pinocchio.GeometryObject(str(body_index), body.joint_id, pinocchio.SE3.Identity(), body.build_convex())
            )
        for pair in self._pairs:
            self._geometry_model.addCollisionPair(pinocchio.CollisionPair(*pair))
        self._geometry_data = self._geometry_model.createData()
        for request in self._geometry_data.distanceRequests:
            request.enable_signed_distance = False

        max_distances = self._estimate_max_distances(len(clearance_pairs))
        for pair_id in np.flatnonzero(max_distances < _PERMANENT_CONTACT_DISTANCE_M).tolist():
            self._validate_permanent_contact(pair_id)
        self._checked_pair_ids = np.flatnonzero(max_distances >= _PERMANENT_CONTACT_DISTANCE_M)
        self.required_clearances = self._compute_required_clearances(max_distances)
        self.planning_margins = np.minimum(_MAX_PLANNING_MARGIN_M, self.required_clearances / 2)
        self._motion_bounds = np.array(
            [self._compute_motion_bounds(pair_id) for pair_id in self._checked_pair_ids.tolist()]
        )

    def find_reduced_clearances(self) -> dict[tuple[str, str], float]:
        """Return the pairs of body names that cannot keep the nominal clearance, and the clearance that they keep."""
        nominal_clearances = [self._get_nominal_clearance(pair_id) for pair_id in self._checked_pair_ids.tolist()]
        indices = np.flatnonzero(self.required_clearances < nominal_clearances)
        descending_indices = indices[np.argsort(-self.required_clearances[indices])]
        return {
            self._get_body_names(self._checked_pair_ids[index]): float(self.required_clearances[index])
            for index in descending_indices
        }

    def compute_excess_clearances(self, configuration: Float64Array) -> Float64Array:
        """Return the distance of every checked pair minus its required clearance."""
        return self._compute_distances(configuration, self._checked_pair_ids.tolist()) - self.required_clearances

    def find_violation(self, configuration: Float64Array, margins: Float64Array | float) -> ClearanceViolation | None:
        """Return the worst pair that is closer than its required clearance plus `margins`, if any."""
        return self.find_path_violation(lambda _: configuration, 0, np.zeros(len(configuration)), margins)

    def find_path_violation(
        self,
        path: Callable[[float], Float64Array],
        duration: float,
        max_speeds: Float64Array,
        margins: Float64Array | float = 0.0,
    ) -> ClearanceViolation | None:
        """Return the first violation along a path, by conservative advancement.

        No pair can approach faster than its motion bound, so it needs no query until its excess clearance could be
        used up. No obstacle can pass between two queries, however thin it is.

        Args:
            path: Maps a time in [0, duration] to a configuration.
            duration: The end of the path.
            max_speeds: Upper bounds of the joint speeds along the path.
            margins: Added to the required clearances, in metres.
        """
        min_distances = self.required_clearances + margins
        approach_speeds = self._motion_bounds @ max_speeds + 1e-12
        safe_until = np.zeros(len(min_distances))
        next_query_times = np.zeros(len(min_distances))
        time = 0.0
        while True:
            due_indices = np.flatnonzero(next_query_times <= time)
            distances = self._compute_distances(path(time), self._checked_pair_ids[due_indices].tolist())
            excess_clearances = distances - min_distances[due_indices]
            if not excess_clearances.min() >= MIN_EXCESS_CLEARANCE_M:  # Also true for NaN.
                worst = excess_clearances.argmin()
                body_names = self._get_body_names(self._checked_pair_ids[due_indices[worst]])
                required_clearance = self.required_clearances[due_indices[worst]]
                return ClearanceViolation(time, body_names, distances[worst], required_clearance)
            safe_durations = excess_clearances / approach_speeds[due_indices]
            safe_until[due_indices] = time + safe_durations
            next_query_times[due_indices] = np.where(
                time + safe_durations < duration, time + _REQUERY_FRACTION * safe_durations, np.inf
            )
            time = safe_until.min()
            if time >= duration:
                return None

    def find_occluding_body(self, configuration: Float64Array) -> CollisionBody | None:
        """Return a body that is between the camera and the object, if any."""
        distances = self._compute_distances(configuration, self._occlusion_pair_ids)
        if distances.min() > 0:
            return None
        occluding_body, _ = self._get_bodies(self._occlusion_pair_ids[distances.argmin()])
        return occluding_body

    def _compute_distances(self, configuration: Float64Array, pair_ids: Iterable[int]) -> Float64Array:
        model = self._geometry_model
        data = self._geometry_data
        pinocchio.updateGeometryPlacements(self._arm.model, self._model_data, model, data, configuration)
        return np.array([pinocchio.computeDistance(model, data, pair_id).min_distance for pair_id in pair_ids])

    def _get_bodies(self, pair_id: int) -> tuple[CollisionBody, CollisionBody]:
        """Return the proximal body, which is nearer to the base in the chain, and the distal body."""
        bodies = (self._bodies[body_index] for body_index in self._pairs[pair_id])
        proximal, distal = sorted(bodies, key=lambda body: body.joint_id)
        return proximal, distal

    def _get_body_names(self, pair_id: int) -> tuple[str, str]:
        proximal, distal = self._get_bodies(pair_id)
        return distal.name, proximal.name

    def _select_clearance_pairs(self, bodies: list[CollisionBody]) -> list[tuple[int, int]]:
        """Return the index pairs of bodies that move relative to each other and are neither adjacent nor exempt."""
        rig = self._arm.rig
        exemptible_names = dict.fromkeys(body.name for body in bodies if body.name != OBJECT_BODY_NAME)
        for pair in rig.allowed_collision_pairs:
            for name in pair:
                if name not in exemptible_names:
                    raise InputError(
                        f"{rig.path}: arm.may_touch cannot name {name}; the parts are {', '.join(exemptible_names)}"
                    )
        exempt_pairs = set(map(frozenset, rig.allowed_collision_pairs))
        adjacent_links = self._arm.urdf.find_adjacent_links()
        pairs = []
        for (first_index, first), (second_index, second) in combinations(enumerate(bodies), 2):
            names = frozenset((first.name, second.name))
            are_adjacent = first.is_from_urdf and second.is_from_urdf and names in adjacent_links
            if first.joint_id != second.joint_id and names not in exempt_pairs and not are_adjacent:
                pairs.append((first_index, second_index))
        return pairs

    def _estimate_max_distances(self, pair_count: int) -> Float64Array:
        """Return the largest distance per pair over random configurations. Sampling stops at twice the clearance."""
        limits = self._arm.limits
        rng = np.random.default_rng(0)
        max_distances = np.zeros(pair_count)
        for configuration in rng.uniform(limits.lower, limits.upper, (_CONFIGURATION_SAMPLE_COUNT, len(limits.lower))):
            close_ids = np.flatnonzero(max_distances < 2 * self._arm.rig.clearance)
            distances = self._compute_distances(configuration, close_ids.tolist())
            max_distances[close_ids] = np.maximum(max_distances[close_ids], distances)
        return max_distances

    def _validate_permanent_contact(self, pair_id: int) -> None:
        """Raise `InputError` unless a pair that always touches consists of URDF links on the two sides of one joint."""
        proximal, distal = self._get_bodies(pair_id)
        if proximal.is_from_urdf and distal.is_from_urdf and distal.joint_id == proximal.joint_id + 1:
            return
        remedy = "Check their poses"
        if proximal.name != OBJECT_BODY_NAME:
            remedy += f", or if the contact is intended, add [{distal.name}, {proximal.name}] to arm.may_touch"
        raise InputError(f"{self._arm.rig.path}: {distal.name} and {proximal.name} touch in every pose. {remedy}")

    def _compute_required_clearances(self, max_distances: Float64Array) -> Float64Array:
        """Return the nominal clearances, limited to half of the largest distance for bodies as close as in a wrist."""
        pair_ids = self._checked_pair_ids.tolist()
        # The convex pieces of a link have one clearance to another link, but individual clearances to the scene.
        group_keys = [
            self._get_body_names(pair_id) if self._get_bodies(pair_id)[0].is_from_urdf else pair_id
            for pair_id in pair_ids
        ]
        distance_by_group: dict[object, float] = {}
        for key, distance in zip(group_keys, max_distances[pair_ids], strict=True):
            distance_by_group[key] = min(distance, distance_by_group.get(key, distance))
        group_distances = np.array([distance_by_group[key] for key in group_keys])
        nominal_clearances = [self._get_nominal_clearance(pair_id) for pair_id in pair_ids]
        return np.asarray(np.minimum(nominal_clearances, group_distances / 2))

    def _get_nominal_clearance(self, pair_id: int) -> float:
        """Return the rig's clearance, reduced for nearby URDF links.

        Their poses involve no manual measurement, and a large clearance would lock the joints between them.
        """
        proximal, distal = self._get_bodies(pair_id)
        max_joint_count = _MAX_NEARBY_JOINT_COUNT if proximal.joint_id else _MAX_NEARBY_JOINT_COUNT_FROM_BASE
        if proximal.is_from_urdf and distal.is_from_urdf and distal.joint_id - proximal.joint_id <= max_joint_count:
            return min(self._arm.rig.clearance, _NEARBY_LINK_CLEARANCE_M)
        return self._arm.rig.clearance

    def _compute_motion_bounds(self, pair_id: int) -> Float64Array:
        """Return, per joint, the largest relative displacement of a pair's points per unit of joint motion."""
        model = self._arm.model
        limits = self._arm.limits
        proximal, distal = self._get_bodies(pair_id)
        motion_bounds = np.zeros(model.nv)
        points = distal.points
        radii: float | Float64Array = 0.0
        for joint_id in range(distal.joint_id, proximal.joint_id, -1):
            index = joint_id - 1
            if limits.joints[index].is_prismatic:
                motion_bounds[index] = 1
                radii += max(-limits.lower[index], limits.upper[index])
            else:
                # At any joint angle, a point stays within its radius of its projection onto the axis.
                axis = compute_joint_twist(model, joint_id)[3:]
                projections = np.outer(points @ axis, axis)
                radii = radii + np.linalg.norm(points - projections, axis=1)
                points = projections
                motion_bounds[index] = np.max(radii)
            points = transform_points(model.jointPlacements[joint_id].homogeneous, points)
        return motion_bounds
