"""The display meshes of a work cell."""

import numpy as np
import pytest
from fake_cell import load_demo_rig
from rigs import TURNTABLE_SECTION, write_rig

from flow_recognition.teaching.robot.arm import Arm
from flow_recognition.teaching.robot.cell_geometry import CellGeometry, MeshRole
from flow_recognition.teaching.robot.collision_bodies import CollisionBody
from flow_recognition.teaching.robot.rig_file import read_rig
from flow_recognition.teaching.viewpoints.poses import make_rotation
from flow_recognition.teaching.viewpoints.sweeps import compute_view_directions


def test_detailed_body_is_decimated_to_similar_outward_facing_mesh():
    semi_axes = np.array([0.04, 0.05, 0.3])
    body = CollisionBody("link", 1, compute_view_directions(2000) * semi_axes, is_from_urdf=True)
    triangles = CellGeometry(Arm(load_demo_rig()), [body]).meshes[-1].triangles
    signed_volume = np.linalg.det(triangles).sum() / 6
    assert len(triangles) < 128
    assert signed_volume == pytest.approx(4 / 3 * np.pi * semi_axes.prod(), rel=0.12)


def test_object_mesh_rotates_with_turntable(tmp_path):
    rig = read_rig(write_rig(tmp_path, "obstacles: []", f"obstacles: []\n{TURNTABLE_SECTION}"))
    geometry = CellGeometry(Arm(rig), [])
    poses = geometry.compute_mesh_poses(rig.home_positions | {"platter": 0.5})
    object_index = [mesh.role for mesh in geometry.meshes].index(MeshRole.OBJECT)
    assert poses[object_index][:3, :3] == pytest.approx(make_rotation([0, 0, 0.5])[:3, :3])
