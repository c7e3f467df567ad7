"""The work cell as triangle meshes for display. They are the collision bodies, so they show what the planner avoids."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import ConvexHull

from flow_recognition.common.array_types import Float64Array
from flow_recognition.teaching.robot.arm import Arm, JointPositions
from flow_recognition.teaching.robot.collision_bodies import CollisionBody, build_scene_bodies
from flow_recognition.teaching.robot.convex_hulls import compute_hull_vertices, compute_primitive_hull
from flow_recognition.teaching.robot.trajectory import JointSpaceTrajectory
from flow_recognition.teaching.viewpoints.poses import Pose
from flow_recognition.teaching.viewpoints.sweeps import compute_view_directions

_TABLE_THICKNESS_M = 0.03
_MAX_VERTEX_COUNT = 64
"""Of one mesh. The hull of a detailed link has thousands, which would slow every frame of an animation."""
_MAX_PATH_STEP_RAD = 0.05


class MeshRole(StrEnum):
    """What a mesh represents. A turntable is an obstacle, and the camera is part of the tool."""

    LINK = "link"
    TOOL = "tool"
    OBJECT = "object"
    TABLE = "table"
    OBSTACLE = "obstacle"


@dataclass(frozen=True, eq=False)
class DisplayMesh:
    """A convex mesh.

    Attributes:
        joint_id: The joint of `Arm.model` that carries it, or 0 for none.
        triangles: Shape (n, 3, 3), in metres in the mesh's frame, anticlockwise as seen from outside.
    """

    role: MeshRole
    joint_id: int
    triangles: Float64Array


class CellGeometry:
    """The meshes of the arm, the table, the object and the obstacles, and their poses for given joint positions."""

    def __init__(self, arm: Arm, arm_bodies: Sequence[CollisionBody]) -> None:
        self.arm = arm
        rig = arm.rig
        table_body, _, *obstacle_bodies = build_scene_bodies(rig)
        table_points = table_body.points.copy()
        table_points[:, 2] = np.maximum(table_points[:, 2], rig.table.height - _TABLE_THICKNESS_M)
        self.meshes = [
            _build_mesh(MeshRole.TABLE, 0, table_points),
            _build_mesh(MeshRole.OBJECT, 0, compute_primitive_hull("box", rig.object_size)),
        ]
        self.meshes += [_build_mesh(MeshRole.OBSTACLE, 0, body.points) for body in obstacle_bodies]
        for body in arm_bodies:
            role = MeshRole.LINK if body.is_from_urdf else MeshRole.TOOL
            self.meshes.append(_build_mesh(role, body.joint_id, body.points))

    def compute_mesh_poses(self, positions: JointPositions) -> list[Pose]:
        """Return the pose of every mesh in the base frame."""
        joint_poses = self.arm.compute_joint_poses(positions)
        object_pose = self.arm.compute_object_pose(positions)
        return [object_pose if mesh.role is MeshRole.OBJECT else joint_poses[mesh.joint_id] for mesh in self.meshes]

    def sample_camera_path(self, trajectory: JointSpaceTrajectory, start_positions: JointPositions) -> Float64Array:
        """Return the camera's positions along `trajectory`, shape (n, 3), in the base frame."""
        times = trajectory.compute_sample_times(1, _MAX_PATH_STEP_RAD)
        camera_positions = []
        for joint_vector in trajectory.sample(times):
            positions = {**start_positions, **dict(zip(trajectory.joint_names, joint_vector, strict=True))}
            camera_positions.append(self.arm.compute_camera_pose_in_base(positions)[:3, 3])
        return np.array(camera_positions)


def _build_mesh(role: MeshRole, joint_id: int, points: Float64Array) -> DisplayMesh:
    if len(points) > _MAX_VERTEX_COUNT:
        points = compute_hull_vertices(points[_select_support_indices(points)])
    hull = ConvexHull(points)
    triangles = points[hull.simplices]
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    is_clockwise = np.sum(normals * hull.equations[:, :3], axis=1) < 0
    triangles[is_clockwise] = triangles[is_clockwise, ::-1]
    return DisplayMesh(role, joint_id, triangles)


def _select_support_indices(points: Float64Array) -> NDArray[np.intp]:
    """Return the indices of the extreme points in evenly spaced directions, after whitening for elongated bodies."""
    whitened_points = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)[0]
    projections = whitened_points @ compute_view_directions(_MAX_VERTEX_COUNT).T
    return np.unique(projections.argmax(axis=0))
