from dataclasses import replace

import numpy as np
import pytest
from rigs import DEMO_URDF, apply_replacements, make_box, write_rig
from scipy.spatial import ConvexHull

from benchmarks.planning import add_turntable, load_example_rig
from flow_recognition.errors import InputError
from flow_recognition.teaching.planning.planner import MotionPlanner
from flow_recognition.teaching.robot.arm import Arm, is_tf_required
from flow_recognition.teaching.robot.collision_bodies import build_arm_bodies
from flow_recognition.teaching.robot.convex_hulls import decompose_mesh
from flow_recognition.teaching.robot.kinematics import BatchKinematics
from flow_recognition.teaching.robot.rig_file import DEMO_RIG_PATH, read_rig
from flow_recognition.teaching.viewpoints.poses import make_rotation, make_translation

RIG = read_rig(DEMO_RIG_PATH)
FINGER_XML = """<link name="finger"><collision><origin xyz="0.05 0 0"/><geometry><box size="0.1 0.01 0.01"/></geometry>
</collision></link><joint name="knuckle" type="{}"><parent link="wrist_3_link"/><child link="finger"/>
<axis xyz="0 0 1"/><limit lower="0" upper="0.1" velocity="1" effort="1"/>{}</joint></robot>"""
RAIL_XML = """<link name="floor"/><joint name="rail" type="prismatic"><parent link="floor"/><child link="base_link"/>
<origin xyz="0 0 0.04"/><axis xyz="0 1 0"/><limit lower="-0.4" upper="0.4" velocity="0.5" effort="1"/>
</joint></robot>"""
RAIL_YAML = "base_link: floor\n  joints:\n    rail: {range_m: [-0.3, 0.3], acceleration_m_s2: 1, home_m: 0}"
OPTICAL_FRAME_XML = """<link name="optical"/><joint name="lens" type="fixed"><parent link="flange"/>
<child link="optical"/><origin xyz="0 0.025 0.045" rpy="1.57079633 0 3.14159265"/></joint></robot>"""
COLLAR = make_box("collar", [0.02, 0.02, 0.02], [0, 0, 0.1])


@pytest.fixture
def rail_arm(tmp_path):
    rig = read_rig(write_rig(tmp_path, "base_link: base_link\n  joints:", RAIL_YAML))
    return Arm(rig, apply_replacements(DEMO_URDF, "</robot>", RAIL_XML))


@pytest.fixture
def frame_mount_rig(tmp_path):
    return read_rig(write_rig(tmp_path, "xyz_m: [0, 0.025, 0.045], rpy_deg: [90, 0, 180]", "frame: optical"))


@pytest.fixture
def continuous_wrist_urdf():
    start = DEMO_URDF.index('<joint name="wrist_3"')
    limit = '<limit lower="-6.28" upper="6.28" velocity="3.14" effort="100"/>'
    return DEMO_URDF[:start] + apply_replacements(DEMO_URDF[start:], "revolute", "continuous", limit, "")


def test_camera_pose_at_zero_configuration_sums_link_offsets():
    pose = Arm(RIG).compute_camera_pose_in_base(dict.fromkeys(RIG.home_positions, 0) | {"gripper": np.nan})
    expected_position = [0, 0.14 - 0.115 + 0.095 + 0.08 + 0.045, 0.12 + 0.45 + 0.42 + 0.1 - 0.025]
    assert pose[:3, 3] == pytest.approx(expected_position, abs=1e-6)
    assert pose[:3, 2] == pytest.approx([0, 0, -1], abs=1e-6)


def test_object_frame_rotates_with_turntable():
    arm = Arm(add_turntable(RIG))
    initial_pose = arm.compute_camera_pose_in_object(arm.rig.home_positions)
    rotated_pose = arm.compute_camera_pose_in_object(arm.rig.home_positions | {"turntable_joint": 0.7})
    assert initial_pose == pytest.approx(
        make_translation(-arm.rig.object_centre) @ arm.compute_camera_pose_in_base(arm.rig.home_positions)
    )
    assert rotated_pose == pytest.approx(make_rotation([0, 0, -0.7]) @ initial_pose)


def test_base_link_may_differ_from_urdf_root(data):
    rig = load_example_rig("ur5", data / "arms")
    pose_in_root = Arm(rig).compute_camera_pose_in_base(rig.home_positions)
    pose_in_base = Arm(replace(rig, base_link="base")).compute_camera_pose_in_base(rig.home_positions)
    assert pose_in_base == pytest.approx(make_rotation([0, 0, np.pi]) @ pose_in_root)


def test_mount_frame_is_resolved_from_urdf(frame_mount_rig):
    urdf = apply_replacements(DEMO_URDF, "</robot>", OPTICAL_FRAME_XML)
    assert not is_tf_required(frame_mount_rig, urdf)
    assert Arm(frame_mount_rig, urdf).compute_camera_pose_in_object(RIG.home_positions) == pytest.approx(
        Arm(RIG).compute_camera_pose_in_object(RIG.home_positions), abs=1e-6
    )


def test_mount_frame_outside_urdf_requires_tf(frame_mount_rig):
    assert is_tf_required(frame_mount_rig)
    with pytest.raises(InputError, match="tf2_echo flange optical"):
        Arm(frame_mount_rig)
    resolved_rig = frame_mount_rig.with_mount_pose(RIG.mount.pose)
    assert not is_tf_required(resolved_rig)
    assert Arm(resolved_rig).compute_camera_pose_in_object(RIG.home_positions) == pytest.approx(
        Arm(RIG).compute_camera_pose_in_object(RIG.home_positions)
    )


def test_limits_take_stricter_of_rig_and_urdf(tmp_path):
    rig = read_rig(write_rig(tmp_path, "[-20, 160]", "[-20, 300], velocity_deg_s: 90"))
    limits = Arm(rig).limits
    assert limits.lower[2] == pytest.approx(np.radians(-20))
    assert limits.upper[2] == pytest.approx(3.14)
    assert limits.velocity[1:3] == pytest.approx(rig.speed_fraction * np.array([3.14, np.pi / 2]))


def test_continuous_joint_without_limit_requires_velocity_key(continuous_wrist_urdf):
    with pytest.raises(InputError, match="wrist_3 needs velocity_deg_s"):
        Arm(RIG, continuous_wrist_urdf)


def test_continuous_joint_is_not_wrapped(continuous_wrist_urdf, tmp_path):
    rig = read_rig(write_rig(tmp_path, "wrist_3: {", "wrist_3: {velocity_deg_s: 90, "))
    planner = MotionPlanner(Arm(rig, continuous_wrist_urdf))
    assert planner.plan_trajectories(RIG.home_positions, ["003_arc_up"]).view_indices == (3,)
    with pytest.raises(InputError, match="wrist_3 at 360 degrees, outside its range"):
        planner.plan_trajectories(RIG.home_positions | {"wrist_3": 2 * np.pi})


def test_batch_kinematics_matches_pinocchio_and_finite_differences(rail_arm):
    kinematics = BatchKinematics(rail_arm)
    configurations = np.random.default_rng(0).uniform(kinematics.lower_bounds, kinematics.upper_bounds, (20, 7))
    poses, jacobians = kinematics.compute_poses_and_jacobians(configurations)
    for pose, configuration in zip(poses, configurations, strict=True):
        positions = dict(zip(rail_arm.joint_names, configuration, strict=True))
        assert pose == pytest.approx(rail_arm.compute_camera_pose_in_base(positions))
    for joint_index, step in enumerate(1e-6 * np.eye(7)):
        stepped_poses, _ = kinematics.compute_poses_and_jacobians(configurations + step)
        assert (stepped_poses - poses)[:, :3, 3] / 1e-6 == pytest.approx(jacobians[:, :3, joint_index], abs=1e-5)


def test_planner_supports_prismatic_rail(rail_arm):
    assert MotionPlanner(rail_arm).plan_trajectories(rail_arm.rig.home_positions, ["020_slide_up"]).view_indices == (
        20,
    )


@pytest.mark.parametrize(
    ("joint_type", "mimic_xml", "finger_poses"),
    [
        ("prismatic", "", [make_translation([0, 0, height]) for height in (0, 0.03, 0.1)]),
        ("continuous", "", [make_rotation([0, 0, angle]) for angle in np.arange(0, 6.3, 0.05)]),
        (
            "revolute",
            '<mimic joint="elbow" multiplier="-0.5"/>',
            [make_rotation([0, 0, angle]) for angle in np.arange(-1.57, 1.57, 0.05)],
        ),
    ],
)
def test_finger_body_encloses_its_swept_volume(joint_type, mimic_xml, finger_poses):
    arm = Arm(RIG, apply_replacements(DEMO_URDF, "</robot>", FINGER_XML.format(joint_type, mimic_xml)))
    (finger,) = (body for body in build_arm_bodies(arm) if body.name == "finger")
    tip_positions = np.array([pose @ [0.1, 0.005, 0.005, 1] for pose in finger_poses])
    assert finger.joint_id == 6
    assert (tip_positions @ ConvexHull(finger.points).equations.T).max() < 1e-9
    assert np.abs(finger.points).max() < 0.11


@pytest.mark.parametrize("seed", range(3))
def test_decompose_mesh_encloses_dumbbell_and_preserves_concavity(seed):
    rng = np.random.default_rng(seed)
    parts = [rng.uniform(-0.05, 0.05, (40, 3)) + np.array([x, 0, 0]) for x in (-0.3, 0.3)]
    parts.append(rng.uniform(-1, 1, (40, 3)) * [0.3, 0.01, 0.01])
    triangles = np.vstack([points[ConvexHull(points).simplices] for points in parts])
    interior_points = np.vstack([rng.dirichlet(np.full(40, 0.05), 500) @ points for points in parts])
    query_points = np.vstack([interior_points, [0, 0.03, 0]])
    hull_planes = [ConvexHull(piece).equations for piece in decompose_mesh(triangles)]
    hull_distances = [np.max(query_points @ planes[:, :3].T + planes[:, 3], axis=1) for planes in hull_planes]
    signed_distances = np.min(hull_distances, axis=0)
    assert signed_distances[:-1].max() < 1e-9
    assert signed_distances[-1] > 0.01


def test_ur5_start_is_valid_at_any_wrist_angle(data):
    rig = load_example_rig("ur5", data / "arms").with_mount_pose(np.eye(4))
    planner = MotionPlanner(
        Arm(replace(rig, tool_shapes=(), camera_shapes=(make_box("camera", [0.01] * 3, [0, 0, 0]),)))
    )
    for angle in np.radians(range(-280, 80, 10)):
        planner.validate_start_state(rig.home_positions | {"wrist_1_joint": angle}, "the start")


def test_permanent_contact_raises_input_error():
    with pytest.raises(InputError, match=r"touch in every pose.*\[shoulder_link, collar\] to arm.may_touch"):
        MotionPlanner(Arm(replace(RIG, obstacles=(COLLAR,))))


def test_may_touch_exempts_permanent_contact():
    rig = replace(RIG, obstacles=(COLLAR,), allowed_collision_pairs=(("shoulder_link", "collar"),))
    assert MotionPlanner(Arm(rig)).plan_trajectories(RIG.home_positions, ["003_arc_up"]).trajectories


def test_may_touch_cannot_exempt_object():
    with pytest.raises(InputError, match="may_touch cannot name object"):
        MotionPlanner(Arm(replace(RIG, allowed_collision_pairs=(("camera", "object"),))))
