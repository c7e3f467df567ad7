"""The collision bodies of the arm and the scene, as enclosing convex hulls."""

from collections import Counter
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from scipy.spatial import ConvexHull

from flow_recognition.common.array_types import Float64Array
from flow_recognition.errors import InputError
from flow_recognition.teaching.robot.arm import Arm, compute_joint_twist
from flow_recognition.teaching.robot.convex_hulls import (
    CIRCUMSCRIBED_POLYGON,
    compute_geometry_hulls,
    compute_hull_vertices,
    compute_primitive_hull,
)
from flow_recognition.teaching.robot.dependencies import coal
from flow_recognition.teaching.robot.rig import Rig, Shape
from flow_recognition.teaching.viewpoints.poses import Pose, make_rotation, make_translation, transform_points

TABLE_BODY_NAME = "table"
OBJECT_BODY_NAME = "object"
TURNTABLE_BODY_NAME = "turntable"
_VIEW_CONE_BODY_NAME = "line of sight"
_TABLE_DEPTH_M = 2.0
"""Covers the table's legs and whatever stands between them."""
_TABLE_OVERLAP_M = 0.01
"""How far the object's and the turntable's cylinders extend into the table."""
_SWEPT_VOLUME_STEP_RAD = np.radians(15)


@dataclass(frozen=True, eq=False)
class CollisionBody:
    """A convex collision body.

    Attributes:
        name: Of the link or the shape. The convex pieces of one link have the same name.
        joint_id: The joint of `Arm.model` that carries it, from 1, or 0 for a static body.
        points: Shape (n, 3), in that joint's frame, or in the base frame for a static body.
        is_from_urdf: False for a shape of the rig file.
    """

    name: str
    joint_id: int
    points: Float64Array
    is_from_urdf: bool = False

    def build_convex(self) -> Any:
        """Return the body as a `coal.Convex`."""
        hull = ConvexHull(self.points)
        vertex_index_by_point = {point_index: index for index, point_index in enumerate(hull.vertices)}
        vertices = coal.StdVec_Vec3s()
        vertices.extend(list(self.points[hull.vertices]))
        faces = coal.StdVec_Triangle()
        for simplex in hull.simplices:
            faces.append(coal.Triangle(*(vertex_index_by_point[point_index] for point_index in simplex)))
        return coal.Convex(vertices, faces)


def build_arm_bodies(arm: Arm) -> list[CollisionBody]:
    """Return the bodies of the URDF's links, the tool and the camera.

    Raises:
        InputError: A collision shape is unreadable, or a joint of the chain carries no shape.
    """
    bodies = _build_link_bodies(arm)
    for shape in arm.rig.tool_shapes:
        link_frame = arm.urdf.get_link_frame(shape.link or "", f"the link of {shape.name}")
        points = _compute_shape_points(shape, link_frame.placement.homogeneous @ shape.pose)
        joint_id, points = _attach_to_chain(arm, link_frame.parentJoint, points)
        bodies.append(CollisionBody(shape.name, joint_id, points))
    for joint_id, joint_name in enumerate(arm.joint_names, 1):
        if all(body.joint_id != joint_id for body in bodies):
            raise InputError(
                f"{arm.urdf.name}: the link after {joint_name} has no collision shape; add one there or under tool"
            )
    for shape in arm.rig.camera_shapes:
        points = _compute_shape_points(shape, arm.mount_pose @ shape.pose)
        bodies.append(CollisionBody(shape.name, arm.joint_count, points))
    return bodies


def build_scene_bodies(rig: Rig) -> list[CollisionBody]:
    """Return the static bodies: the table, the object, the obstacles and the turntable.

    The object is an upright cylinder down to the table, which encloses its stand and its box at any yaw.
    """
    table = rig.table
    table_points = np.array(list(product(table.x_range, table.y_range, (table.height - _TABLE_DEPTH_M, table.height))))
    object_diameter = float(np.hypot(*rig.object_size[:2]))
    object_points = _compute_upright_cylinder(rig, object_diameter, rig.object_bottom_height + rig.object_size[2])
    bodies = [CollisionBody(TABLE_BODY_NAME, 0, table_points), CollisionBody(OBJECT_BODY_NAME, 0, object_points)]
    bodies += [CollisionBody(shape.name, 0, _compute_shape_points(shape, shape.pose)) for shape in rig.obstacles]
    if rig.turntable:
        turntable_points = _compute_upright_cylinder(rig, rig.turntable.diameter, rig.object_bottom_height)
        bodies.append(CollisionBody(TURNTABLE_BODY_NAME, 0, turntable_points))
    return bodies


def build_view_cone(arm: Arm) -> CollisionBody:
    """Return the double cone from the lens to the object's centre, in which any body occludes the object.

    It narrows again towards the centre, so that it excludes the object's support.
    """
    object_size = arm.rig.object_size
    min_distance = arm.rig.camera_distance_range[0]
    base_distance = max(min_distance - np.linalg.norm(object_size) / 2, min_distance / 4)
    slopes = CIRCUMSCRIBED_POLYGON * object_size.max() / 2 / min_distance
    base_points = base_distance * np.column_stack([slopes, np.ones(len(slopes))])
    points = np.vstack([np.zeros(3), base_points, [0, 0, min_distance]])
    return CollisionBody(_VIEW_CONE_BODY_NAME, arm.joint_count, transform_points(arm.mount_pose, points))


def _build_link_bodies(arm: Arm) -> list[CollisionBody]:
    urdf = arm.urdf
    bodies = []
    loaded_counts: Counter[str] = Counter()
    for geometry_object in urdf.load_collision_geometry().geometryObjects:
        link_name = urdf.model.frames[geometry_object.parentFrame].name
        loaded_counts[link_name] += 1
        for hull in compute_geometry_hulls(geometry_object.geometry):
            points = transform_points(geometry_object.placement.homogeneous, hull)
            joint_id, points = _attach_to_chain(arm, geometry_object.parentJoint, points)
            bodies.append(CollisionBody(link_name, joint_id, points, is_from_urdf=True))
    # urdfdom skips a malformed collision element without failing.
    for link_name, expected_count in urdf.count_collision_elements().items():
        if loaded_counts[link_name] != expected_count:
            raise InputError(f"{urdf.name}: a collision shape of link {link_name} cannot be read")
    return bodies


def _attach_to_chain(arm: Arm, urdf_joint_id: int, points: Float64Array) -> tuple[int, Float64Array]:
    """Return the chain joint that carries `points` of a URDF joint, and the points in its frame.

    The position of a joint outside the chain, such as a finger's, is unknown, so the points become its swept volume.
    """
    model = arm.urdf.model
    while urdf_joint_id and urdf_joint_id not in arm.chain_joint_ids:
        swept_points = _compute_swept_volume(arm, urdf_joint_id, points)
        points = transform_points(model.jointPlacements[urdf_joint_id].homogeneous, swept_points)
        urdf_joint_id = model.parents[urdf_joint_id]
    if urdf_joint_id:
        return arm.chain_joint_ids.index(urdf_joint_id) + 1, points
    return 0, transform_points(arm.root_pose, points)


def _compute_swept_volume(arm: Arm, urdf_joint_id: int, points: Float64Array) -> Float64Array:
    """Return the vertices of a hull that contains `points` at every position of a joint."""
    joint_name = arm.urdf.model.names[urdf_joint_id]
    lower, upper = arm.urdf.compute_motion_range(joint_name)
    twist = compute_joint_twist(arm.urdf.model, urdf_joint_id)
    if arm.urdf.is_prismatic(joint_name):
        return compute_hull_vertices(np.vstack([points + position * twist[:3] for position in (lower, upper)]))
    axis = twist[3:]
    angles = np.linspace(lower, upper, int((upper - lower) / _SWEPT_VOLUME_STEP_RAD) + 2)
    axial_components = np.outer(points @ axis, axis)
    # The tangents at the two ends of a step intersect at these points, so the arc between them stays inside.
    tangent_points = axial_components + (points - axial_components) / np.cos((angles[1] - lower) / 2)
    point_sets = [transform_points(make_rotation(angle * axis), points) for angle in (lower, upper)]
    point_sets += [
        transform_points(make_rotation(angle * axis), tangent_points) for angle in (angles[:-1] + angles[1:]) / 2
    ]
    return compute_hull_vertices(np.vstack(point_sets))


def _compute_shape_points(shape: Shape, pose: Pose) -> Float64Array:
    return transform_points(pose, compute_primitive_hull(shape.kind, shape.size))


def _compute_upright_cylinder(rig: Rig, diameter: float, top: float) -> Float64Array:
    """Return the points of a cylinder around the object's vertical axis, from the table up to z = `top`."""
    bottom = rig.table.height - _TABLE_OVERLAP_M
    points = compute_primitive_hull("cylinder", np.array([diameter, diameter, top - bottom]))
    return transform_points(make_translation([*rig.object_centre[:2], (top + bottom) / 2]), points)
