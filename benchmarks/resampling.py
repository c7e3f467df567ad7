"""An independent check of a plan, which shares no code with the planner.

It interpolates the trajectories at 100 Hz as joint_trajectory_controller does, checks the joint limits, and checks
the full meshes for collisions with Pinocchio.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations

import coal
import numpy as np
import pinocchio
from numpy.typing import ArrayLike

from flow_recognition.teaching.robot.rig import JointSpec, Rig, Shape
from flow_recognition.teaching.robot.trajectory import JointSpaceTrajectory

SAMPLE_RATE_HZ = 100
_REST_SAMPLE_COUNT = 2
_QUINTIC_COEFFICIENT_COUNT = 6
_MAX_START_ERROR_RAD = 2e-4
_REDUCED_CLEARANCE_M = 0.002
"""For pairs that are too close by construction to keep the rig's clearance."""
_LAST_BASE_JOINT_INDEX = 2
"""The links up to this joint stay next to the table."""
_TABLE_THICKNESS_M = 1
_FINGER_OPENINGS = (0.0, 0.5, 1.0)
"""Fractions of the finger joints' range. Successive samples cycle through them."""


def resample_trajectory(trajectory: JointSpaceTrajectory) -> np.ndarray:
    """Return positions of shape (samples, joints) from quintic splines, with two samples at rest at both ends."""
    duration_s = trajectory.times[-1]
    sample_indices = np.arange(-_REST_SAMPLE_COUNT, duration_s * SAMPLE_RATE_HZ + (_REST_SAMPLE_COUNT + 1))
    sample_times = np.clip(sample_indices / SAMPLE_RATE_HZ, 0, duration_s)
    segment_indices = np.clip(np.searchsorted(trajectory.times, sample_times) - 1, 0, None)
    derivatives = (trajectory.positions, trajectory.velocities, trajectory.accelerations)
    positions = np.empty((len(sample_times), len(trajectory.joint_names)))
    for index, segment_duration_s in enumerate(np.diff(trajectory.times)):
        boundary_values = np.vstack([derivative[index : index + 2] for derivative in derivatives])
        coefficients = np.linalg.solve(_make_boundary_matrix(segment_duration_s), boundary_values)
        is_in_segment = segment_indices == index
        elapsed_s = sample_times[is_in_segment] - trajectory.times[index]
        positions[is_in_segment] = np.vander(elapsed_s, _QUINTIC_COEFFICIENT_COUNT, increasing=True) @ coefficients
    return positions


def find_violations(
    rig: Rig, trajectories: Sequence[JointSpaceTrajectory], start_positions: dict[str, float]
) -> Iterator[str]:
    """Yield a message for every violated joint limit, and for the first collision of every trajectory.

    Args:
        rig: The work cell and its limits.
        trajectories: The trajectories in order of execution.
        start_positions: Every joint's position before the first trajectory.
    """
    world = _CollisionWorld(rig)
    joint_positions = dict(start_positions)
    joint_by_name = {joint.name: joint for joint in rig.joints}
    if rig.turntable:
        joint_by_name[rig.turntable.joint.name] = rig.turntable.joint
    for trajectory_index, trajectory in enumerate(trajectories):
        positions = resample_trajectory(trajectory)
        for name, joint_samples in zip(trajectory.joint_names, positions.T, strict=True):
            if abs(joint_samples[0] - joint_positions[name]) > _MAX_START_ERROR_RAD:
                yield f"trajectory {trajectory_index}: {name} is discontinuous at the start"
            for message in _check_joint_limits(joint_samples, joint_by_name[name], world, rig.speed_fraction):
                yield f"trajectory {trajectory_index}: {name} {message}"
        for sample_index, sample in enumerate(positions):
            joint_positions.update(zip(trajectory.joint_names, sample, strict=True))
            finger_opening = _FINGER_OPENINGS[sample_index % len(_FINGER_OPENINGS)]
            collision = world.find_collision(joint_positions, finger_opening)
            if collision:
                yield f"trajectory {trajectory_index}: {collision} at sample {sample_index}"
                break


def _make_boundary_matrix(duration_s: float) -> np.ndarray:
    """Return the 6x6 map from a quintic's coefficients to its position, velocity and acceleration at both ends."""
    monomials = [np.polynomial.Polynomial.basis(degree) for degree in range(_QUINTIC_COEFFICIENT_COUNT)]
    rows = []
    for derivative_order in range(3):
        for time_s in (0, duration_s):
            rows.append([monomial.deriv(derivative_order)(time_s) for monomial in monomials])
    return np.array(rows)


def _check_joint_limits(
    samples: np.ndarray, joint: JointSpec, world: "_CollisionWorld", speed_fraction: float
) -> Iterator[str]:
    """Yield a message for every limit of the rig or the URDF that one joint's position `samples` exceed."""
    urdf_lower, urdf_upper, urdf_velocity = world.get_joint_limits(joint.name)
    lower = max(urdf_lower, joint.position_range[0])
    upper = min(urdf_upper, joint.position_range[1])
    if samples.min() < lower or samples.max() > upper:
        yield "exceeds its position limits"
    peak_velocity = np.abs(np.diff(samples)).max() * SAMPLE_RATE_HZ
    if peak_velocity > speed_fraction * min(urdf_velocity, joint.max_velocity or urdf_velocity):
        yield "exceeds its velocity limit"
    peak_acceleration = np.abs(np.diff(samples, 2)).max() * SAMPLE_RATE_HZ**2
    if peak_acceleration > speed_fraction * joint.max_acceleration:
        yield "exceeds its acceleration limit"


class _CollisionWorld:
    """The collision geometry of a rig whose URDF root is the base frame.

    The object is its bounding box, which rotates with the turntable.
    """

    def __init__(self, rig: Rig) -> None:
        assert rig.urdf_path is not None
        self._rig = rig
        self._model = pinocchio.buildModelFromUrdf(str(rig.urdf_path))
        package_directories = [str(directory) for directory in (*rig.package_directories, rig.urdf_path.parent)]
        self._geometry = pinocchio.buildGeomFromUrdf(
            self._model, str(rig.urdf_path), pinocchio.GeometryType.COLLISION, package_dirs=package_directories
        )
        link_shape_count = self._geometry.ngeoms
        self._add_attachments()
        robot_shape_count = self._geometry.ngeoms
        self._object_index = self._add_environment()
        margins_m = self._add_collision_pairs(link_shape_count, robot_shape_count)
        self._model_data = self._model.createData()
        self._geometry_data = self._geometry.createData()
        for request, margin_m in zip(self._geometry_data.collisionRequests, margins_m, strict=True):
            request.security_margin = margin_m

    def get_joint_limits(self, joint_name: str) -> tuple[float, float, float]:
        """Return the URDF's lower, upper and velocity limits, which are infinite for a joint that it lacks."""
        model = self._model
        if not model.existJointName(joint_name):
            return -np.inf, np.inf, np.inf
        index = model.joints[model.getJointId(joint_name)].idx_q
        return model.lowerPositionLimit[index], model.upperPositionLimit[index], model.velocityLimit[index]

    def find_collision(self, joint_positions: dict[str, float], finger_opening: float) -> str | None:
        """Return a message that names the first colliding pair, or None.

        Joints that `joint_positions` lacks are fingers, and are set to the fraction `finger_opening` of their range.
        """
        model = self._model
        shapes = self._geometry.geometryObjects
        joint_ranges = model.upperPositionLimit - model.lowerPositionLimit
        default_positions = model.lowerPositionLimit + finger_opening * joint_ranges
        joint_names = list(model.names)[1:]  # The first is Pinocchio's "universe".
        configuration = np.array(
            [joint_positions.get(name, default) for name, default in zip(joint_names, default_positions, strict=True)]
        )
        if self._rig.turntable:
            rotation = pinocchio.rpy.rpyToMatrix(0, 0, joint_positions[self._rig.turntable.joint.name])
            shapes[self._object_index].placement = pinocchio.SE3(rotation, self._rig.object_centre)
        if not pinocchio.computeCollisions(
            model, self._model_data, self._geometry, self._geometry_data, configuration, True
        ):
            return None
        results = zip(self._geometry.collisionPairs, self._geometry_data.collisionResults, strict=True)
        colliding_pair = next(pair for pair, result in results if result.isCollision())
        return f"{shapes[colliding_pair.first].name} collides with {shapes[colliding_pair.second].name}"

    def _add_attachments(self) -> None:
        """Add the camera and the tool."""
        rig = self._rig
        for shape in rig.camera_shapes:
            assert rig.mount.pose is not None
            self._add_shape(shape.name, _make_primitive(shape), rig.mount.pose @ shape.pose, rig.mount.link)
        for shape in rig.tool_shapes:
            self._add_shape(shape.name, _make_primitive(shape), shape.pose, shape.link)

    def _add_environment(self) -> int:
        """Add the table, the object, the turntable and the obstacles. Return the object's index."""
        rig = self._rig
        table = rig.table
        table_box = coal.Box(np.ptp(table.x_range), np.ptp(table.y_range), _TABLE_THICKNESS_M)
        table_centre = [np.mean(table.x_range), np.mean(table.y_range), table.height - _TABLE_THICKNESS_M / 2]
        self._add_shape("table", table_box, _make_translation(table_centre))
        object_index = self._add_shape("object", coal.Box(*rig.object_size), _make_translation(rig.object_centre))
        if rig.turntable:
            cylinder = coal.Cylinder(rig.turntable.diameter / 2, rig.object_bottom_height - table.height)
            cylinder_centre = [*rig.object_centre[:2], (rig.object_bottom_height + table.height) / 2]
            self._add_shape("turntable", cylinder, _make_translation(cylinder_centre))
        for shape in rig.obstacles:
            self._add_shape(shape.name, _make_primitive(shape), shape.pose)
        return object_index

    def _add_collision_pairs(self, link_shape_count: int, robot_shape_count: int) -> list[float]:
        """Add every pair of shapes that may not touch, and return the pairs' margins in metres.

        The shapes are ordered: links up to `link_shape_count`, attachments up to `robot_shape_count`, the environment.
        """
        margins_m = []
        indexed_shapes = enumerate(self._geometry.geometryObjects)
        for (first_index, first_shape), (second_index, second_shape) in combinations(indexed_shapes, 2):
            proximal_joint, distal_joint = sorted((first_shape.parentJoint, second_shape.parentJoint))
            if proximal_joint == distal_joint:
                continue
            if self._is_finger(proximal_joint) and self._is_finger(distal_joint):
                continue
            are_adjacent = self._model.parents[distal_joint] == proximal_joint
            if are_adjacent and (second_index < link_shape_count or self._is_finger(distal_joint)):
                continue
            self._geometry.addCollisionPair(pinocchio.CollisionPair(first_index, second_index))
            is_base_on_table = second_shape.name == "table" and distal_joint <= _LAST_BASE_JOINT_INDEX
            needs_clearance = second_index >= robot_shape_count and not is_base_on_table
            margins_m.append(self._rig.clearance if needs_clearance else _REDUCED_CLEARANCE_M)
        return margins_m

    def _is_finger(self, joint_index: int) -> bool:
        return self._model.names[joint_index] not in (*self._rig.home_positions, "universe")

    def _add_shape(self, name: str, primitive: object, pose: np.ndarray, link: str | None = None) -> int:
        """Attach `primitive` at the 4x4 `pose` in `link`, or in the base frame if None. Return its index."""
        frame = self._model.frames[self._model.getFrameId(link) if link else 0]
        placement = frame.placement * pinocchio.SE3(pose)
        return int(
            self._geometry.addGeometryObject(pinocchio.GeometryObject(name, frame.parentJoint, placement, primitive))
        )


def _make_translation(position: ArrayLike) -> np.ndarray:
    pose = np.eye(4)
    pose[:3, 3] = position
    return pose


def _make_primitive(shape: Shape) -> object:
    if shape.kind == "box":
        return coal.Box(*shape.size)
    radius_m = shape.size[0] / 2
    if shape.kind == "sphere":
        return coal.Sphere(radius_m)
    return coal.Cylinder(radius_m, shape.size[2])
