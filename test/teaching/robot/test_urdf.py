import re
from dataclasses import replace
from urllib.parse import quote

import numpy as np
import pytest
from rigs import DEMO_URDF, apply_replacements, write_rig

from flow_recognition.errors import InputError
from flow_recognition.teaching.planning.planner import MotionPlanner
from flow_recognition.teaching.robot.arm import Arm
from flow_recognition.teaching.robot.collision_bodies import build_arm_bodies
from flow_recognition.teaching.robot.rig_file import DEMO_RIG_PATH, read_rig
from flow_recognition.teaching.robot.urdf import UrdfModel

RIG = read_rig(DEMO_RIG_PATH)
DECLARATION = '<?xml version="1.0"?>'
BASE_CYLINDER = '<cylinder radius="0.065" length="0.06"/>'
FOREARM_CYLINDER = '<cylinder radius="0.04" length="0.5"/>'
FLANGE_LINK = '<link name="flange"/>'
TRIANGLE_OBJ = "v 0 0 0\nv 60 0 0\nv 0 60 0\nf 1 2 3\n"
TRIANGLE_STL = """solid a\nfacet normal 0 0 1\nouter loop\nvertex 0 0 0\nvertex 60 0 0\nvertex 0 60 0
endloop\nendfacet\nendsolid a\n"""


def append_xml(xml):
    """Return the replacement that adds `xml` to the robot."""
    return "</robot>", f"{xml}</robot>"


def format_joint(joint_type, parent, child, content=""):
    links = f'<parent link="{parent}"/><child link="{child}"/>'
    return f'<joint name="{child}_joint" type="{joint_type}">{links}{content}</joint>'


def format_link(name, geometry):
    return f'<link name="{name}"><collision><geometry>{geometry}</geometry></collision></link>'


def assert_matches_demo_arm(arm):
    demo_arm = Arm(RIG)
    assert arm.compute_camera_pose_in_base(RIG.home_positions) == pytest.approx(
        demo_arm.compute_camera_pose_in_base(RIG.home_positions)
    )
    points_by_name = {body.name: body.points for body in build_arm_bodies(arm)}
    for expected_body in build_arm_bodies(demo_arm):
        np.testing.assert_allclose(points_by_name[expected_body.name], expected_body.points, atol=1e-12)


EQUIVALENT_URDFS = {
    "byte order mark": (DECLARATION, f"\ufeff{DECLARATION}"),
    "whitespace before declaration": (DECLARATION, f"\n\t {DECLARATION}"),
    "comment before declaration": (DECLARATION, f"<!-- licence -->\n{DECLARATION}"),
    "unknown encoding": (DECLARATION, '<?xml version="1.0" encoding="utf8-bom"?>'),
    "document type": (DECLARATION, f"{DECLARATION}<!DOCTYPE robot>"),
    "dashes in comment": append_xml("<!------ a -- b ------>"),
    "trailing NUL": ("</robot>", "</robot>\n\0"),
    "default namespace": ("<robot ", '<robot xmlns="http://www.ros.org" '),
    "leftover xacro namespace": ("<robot ", '<robot xmlns:xacro="http://www.ros.org/wiki/xacro" '),
    "undeclared prefix": append_xml('<gazebo><sensor:camera name="a"/><xacro_source/></gazebo>'),
    "bare ampersand": append_xml('<gazebo><plugin url="a?b&c">R&D <![CDATA[<!-- ]]></plugin></gazebo>'),
    "ros2_control": append_xml('<ros2_control><joint name="elbow"><state_interface/></joint></ros2_control>'),
    "transmission": append_xml('<transmission><joint name="elbow"/></transmission>'),
    "missing visual mesh": (
        FLANGE_LINK,
        '<link name="flange"><visual><geometry><mesh filename="package://a/b.dae"/></geometry></visual></link>',
    ),
    "empty collision": (FLANGE_LINK, '<link name="flange"><collision><geometry/></collision></link>'),
    "joint named as link": ('name="flange_joint"', 'name="flange"'),
    "unnormalized axis": ('<axis xyz="0 0 1"/>', '<axis xyz="0 0 2"/>'),
    "limit without range": ('lower="-6.28" upper="6.28" ', ""),
    "continuous joint": ('type="revolute"', 'type="continuous"'),
    "floating base": append_xml('<link name="world"/>' + format_joint("floating", "world", "base_link")),
    "planar base": append_xml('<link name="odom"/>' + format_joint("planar", "odom", "base_link")),
    "floating frame": append_xml('<link name="marker"/>' + format_joint("floating", "flange", "marker")),
}


@pytest.mark.parametrize("variant", EQUIVALENT_URDFS)
def test_equivalent_urdf_gives_same_arm(variant):
    assert_matches_demo_arm(Arm(RIG, apply_replacements(DEMO_URDF, *EQUIVALENT_URDFS[variant])))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_urdf_file_is_read_in_undeclared_encoding(encoding, tmp_path):
    path = tmp_path / "ARM.URDF"
    path.write_bytes(apply_replacements(DEMO_URDF, *append_xml("<!-- Träger, 90° -->")).encode(encoding))
    assert_matches_demo_arm(Arm(replace(RIG, urdf_path=path)))


@pytest.mark.parametrize("geometry", ['<box size="0 0 0"/>', '<sphere radius="0"/>', '<box size="0.01 0.01 0"/>'])
def test_degenerate_primitive_gets_minimum_thickness(geometry):
    arm = Arm(RIG, apply_replacements(DEMO_URDF, FLANGE_LINK, format_link("flange", geometry)))
    (body,) = (body for body in build_arm_bodies(arm) if body.name == "flange")
    assert body.build_convex().computeVolume() != 0
    assert np.ptp(body.points, axis=0).max() < 0.011


def test_continuous_mimic_chain_takes_range_from_leader():
    limit = '<limit lower="0" upper="0.8" velocity="1" effort="1"/>'
    gripper = '<link name="a"/><link name="b"/><link name="c"/>' + format_joint("revolute", "flange", "a", limit)
    gripper += format_joint("continuous", "a", "b", '<mimic joint="a_joint" multiplier="-1"/>')
    gripper += format_joint("continuous", "b", "c", '<mimic joint="b_joint" offset="0.1"/>')
    arm = Arm(RIG, apply_replacements(DEMO_URDF, *append_xml(gripper)))
    assert arm.urdf.compute_motion_range("c_joint") == pytest.approx((-0.7, 0.1))


def load_base_mesh_extent(uri, rig=RIG, scale="0.001 0.001 0.001"):
    """Return the largest coordinates of the base link, with its cylinder replaced by a mesh."""
    urdf = apply_replacements(DEMO_URDF, BASE_CYLINDER, f'<mesh filename="{uri}" scale="{scale}"/>')
    return build_arm_bodies(Arm(rig, urdf))[0].points.max(0)


@pytest.mark.parametrize("relative_path", ["base.STL", "run #2/100% ä?.stl", "a%20b/R&D's.Stl"])
@pytest.mark.parametrize("prefix", ["", "{root}/", "file://{root}/", "file://localhost{root}/", "package://"])
@pytest.mark.parametrize("encode", [str, quote])
def test_mesh_uri_resolves_with_any_path_characters(relative_path, prefix, encode, tmp_path):
    path = tmp_path / relative_path
    path.parent.mkdir(exist_ok=True)
    path.write_text(TRIANGLE_STL)
    rig = replace(RIG, urdf_path=tmp_path / "arm.urdf", package_directories=(tmp_path,))
    uri = prefix.format(root=tmp_path) + encode(relative_path)
    assert load_base_mesh_extent(uri, rig) == pytest.approx([0.06, 0.06, 0.03], abs=1e-4)


def test_symlinked_mesh_is_scaled_per_axis(tmp_path):
    (tmp_path / "blob").write_text(TRIANGLE_OBJ)
    (tmp_path / "base.obj").symlink_to(tmp_path / "blob")
    extent = load_base_mesh_extent(tmp_path / "base.obj", scale="0.002 -0.001 1")
    assert extent == pytest.approx([0.12, 0, 0.03], abs=1e-4)


def test_package_mesh_resolves_through_ament_prefix_path(tmp_path, monkeypatch):
    uri = "package://description/base.obj"
    (tmp_path / "share/description").mkdir(parents=True)
    (tmp_path / "share/description/base.obj").write_text(TRIANGLE_OBJ)
    with pytest.raises(InputError, match=f"{re.escape(uri)} .* not found.*arm.packages"):
        load_base_mesh_extent(uri)
    monkeypatch.setenv("AMENT_PREFIX_PATH", f"{tmp_path / 'other'}:{tmp_path}")
    assert load_base_mesh_extent(uri) == pytest.approx([0.06, 0.06, 0.03], abs=1e-4)


@pytest.mark.parametrize(
    ("replacements", "message"),
    [
        (("</robot>", ""), "is not XML: mismatched tag in line 83"),
        (("<robot ", "<sdf ", "</robot>", "</sdf>"), "has no <robot> element"),
        (append_xml("<xacro:include/>"), "is a xacro file"),
        (('<child link="flange"/>', '<child link="none"/>'), "not a valid URDF"),
        (('"elbow"', '"knee"'), "differ in elbow, knee"),
        (('"flange"', '"tip"', '"flange"', '"tip"'), "camera.mount.link: the URDF has no link flange"),
        (('type="revolute"', 'type="prismatic"'), "shoulder_pan is prismatic"),
        (('type="fixed"', 'type="floating"'), "flange_joint is floating, and lies between base_link and flange"),
        (('lower="-6.28" upper="6.28"', 'lower="0" upper="0"'), "which are 0 degrees to 0 degrees"),
        ((FOREARM_CYLINDER, '<cylinder radius="0.04"/>'), "forearm_link cannot be read"),
        ((FOREARM_CYLINDER, ""), "the link after elbow has no collision shape"),
    ],
)
def test_unusable_urdf_raises_input_error(replacements, message):
    with pytest.raises(InputError, match=message):
        MotionPlanner(Arm(RIG, apply_replacements(DEMO_URDF, *replacements)))


def test_found_meshes_get_file_uris(tmp_path):
    (tmp_path / "a&b.stl").touch()
    urdf = UrdfModel(read_rig(write_rig(tmp_path)))
    text = """<mesh scale="1 1 1" filename='a&amp;b.stl'/><mesh filename="package://absent/c.stl"/>"""
    expected_text = text.replace("'a&amp;b.stl'", f'"file://{tmp_path}/a&amp;b.stl"')
    assert urdf.resolve_mesh_uris(text) == expected_text
