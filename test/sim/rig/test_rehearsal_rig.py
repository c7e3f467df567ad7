"""The copy of a user's rig that `demo teach --rig` simulates."""

import pytest
from rigs import TURNTABLE_SECTION, write_rig

from flow_recognition.sim.objects.shapes import make_shape
from flow_recognition.sim.rig.rehearsal_rig import fit_object_box, write_rehearsal_rig
from flow_recognition.teaching.robot.rig_file import read_rig


def copy_rig(directory, *replacements):
    """Return the user's rig and its copy, which is in another directory."""
    rig = read_rig(write_rig(directory, *replacements))
    copy_path = directory / "copy" / "rig.yaml"
    copy_path.parent.mkdir()
    write_rehearsal_rig(copy_path, rig)
    return rig, read_rig(copy_path)


def test_copy_has_only_relative_actions(tmp_path):
    turntable_section = TURNTABLE_SECTION.replace("action: turn", "action: /cell/turn")
    replacements = ("action: arm_", "action: /cell/arm_", "obstacles: []", f"obstacles: []\n{turntable_section}")
    _, copy = copy_rig(tmp_path, *replacements)
    assert copy.action_name == "sim_arm_controller/follow_joint_trajectory"
    assert copy.turntable.action_name == "sim_turntable_controller/follow_joint_trajectory"


def test_copy_keeps_joints_speed_and_urdf(tmp_path):
    rig, copy = copy_rig(tmp_path, "home_deg: 80", "home_deg: 070", "speed: 0.5", "speed: 2e-1")
    assert copy.joints == rig.joints
    assert copy.speed_fraction == 0.2
    assert copy.urdf_path == rig.urdf_path


def test_object_box_is_kept_if_mesh_fits(tmp_path):
    rig = read_rig(write_rig(tmp_path)).with_object_size([0.3, 0.3, 0.3])
    assert fit_object_box(rig, make_shape("mug")) is rig


def test_object_box_grows_only_where_mesh_exceeds_it(tmp_path):
    mesh = make_shape("mug")
    rig = fit_object_box(read_rig(write_rig(tmp_path)).with_object_size([0.3, 0.3, 0.02]), mesh)
    assert rig.object_size == pytest.approx([0.3, 0.3, mesh.bounding_box.size[2]])
    assert rig.object_bottom_height == pytest.approx(0)
