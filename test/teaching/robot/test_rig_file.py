import re
from contextlib import suppress
from time import process_time

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from rigs import TURNTABLE_SECTION, write_rig
from scipy.spatial.transform import Rotation

from flow_recognition.errors import InputError
from flow_recognition.teaching.robot.rig_file import DEMO_RIG_PATH, RIG_DIRECTORY, read_rig

MOUNT_RPY = "[90, 0, 180]"
EXAMPLE_NAMES = ["ur5", "panda", "fr3"]
MAX_PARSE_TIME_S = 5


def test_read_rig_converts_to_metres_and_radians():
    rig = read_rig(DEMO_RIG_PATH)
    assert rig.joints[0].position_range == pytest.approx((-np.pi, np.pi))
    assert rig.home_positions["wrist_2"] == pytest.approx(np.pi / 2)
    assert rig.clearance == 0.015
    assert rig.object_bottom_height == 0
    assert rig.urdf_path == RIG_DIRECTORY / "demo_arm.urdf"


@pytest.mark.parametrize("rotation", ["rpy_deg: [90, 0, 90]", "quaternion_xyzw: [0.5, 0.5, 0.5, 0.5]"])
def test_mount_rotation_follows_urdf_convention(rotation, tmp_path):
    pose = read_rig(write_rig(tmp_path, f"rpy_deg: {MOUNT_RPY}", rotation)).mount.pose
    assert pose[:3, :3] == pytest.approx(np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0]]))


@pytest.mark.parametrize("name", EXAMPLE_NAMES)
def test_example_rig_has_reduced_speeds(name):
    rig = read_rig(RIG_DIRECTORY / f"{name}.yaml")
    assert rig.speed_fraction == 0.1
    assert rig.max_tool_speed == 0.25


@pytest.mark.parametrize("name", EXAMPLE_NAMES)
def test_example_rig_parses_with_commented_sections_enabled(name, tmp_path):
    original_rig = read_rig(RIG_DIRECTORY / f"{name}.yaml")
    assert original_rig.turntable is None
    assert original_rig.urdf_path is None
    text = re.sub(r"^# (turntable:|  \w+: |- )", r"\1", original_rig.path.read_text(), flags=re.MULTILINE)
    (tmp_path / "rig.yaml").write_text(text.replace("obstacles: []", "obstacles:"))
    rig = read_rig(tmp_path / "rig.yaml")
    assert rig.turntable.diameter == 0.25
    assert rig.obstacles[0].name == "wall"


@pytest.mark.parametrize(
    ("name", "controller", "first_joint"),
    [("ur5", "joint_trajectory_controller", "shoulder_pan_joint"), ("fr3", "fr3_arm_controller", "fr3_joint1")],
)
def test_example_rig_uses_driver_names(name, controller, first_joint):
    rig = read_rig(RIG_DIRECTORY / f"{name}.yaml")
    assert rig.action_name == f"{controller}/follow_joint_trajectory"
    assert rig.joints[0].name == first_joint


@pytest.mark.parametrize(
    "key",
    [
        *("tool", "table", "obstacles", "object", "clearance_m", "arm.action", "arm.base_link", "arm.joints"),
        *("camera.mount", "camera.shapes", "camera.distance_m", "table.height_m", "table.x_m", "object.centre_m"),
        *("object.size_m", "arm.joints.elbow.range_deg", "arm.joints.elbow.acceleration_deg_s2"),
    ],
)
def test_missing_geometry_key_raises_input_error(key, tmp_path):
    document = yaml.safe_load(DEMO_RIG_PATH.read_text())
    *parent_keys, leaf_key = key.split(".")
    section = document
    for parent_key in parent_keys:
        section = section[parent_key]
    del section[leaf_key]
    (tmp_path / "rig.yaml").write_text(yaml.safe_dump(document))
    with pytest.raises(InputError, match=f"{key} is missing"):
        read_rig(tmp_path / "rig.yaml")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("clearance_m: 0.015", "clearance_m: 15", r"line \d+: clearance_m must be .*in metres"),
        ("clearance_m: 0.015", "clearance_m: 0", "clearance_m must be a number from 0.005"),
        ("clearance_m: 0.015", "clearance_m: .nan", "clearance_m must be a number"),
        ("clearance_m: 0.015", "clearance_m: nan", "clearance_m must be a number"),
        ("clearance_m: 0.015", "clearance_m: 0,015", "not '0,015'"),
        ("clearance_m: 0.015", "clearance_m: 0.1 mm", "not '0.1 mm'"),
        ("clearance_m", "clearance", "did you mean clearance_m"),
        ("obstacles: []", "obstacles: []\nobstacles: []", "obstacles is given twice"),
        ("obstacles: []", "obstacles:", "obstacles must be a list"),
        ("obstacles: []", "obstacles: [{xyz_m: [1, 1, 1]}]", r"obstacles\[0\] needs exactly one of box_m"),
        ("[0.15, 0.15, 0.15]", "[150, 150, 150]", r"object.size_m\[0\] .*in metres"),
        ("[0.15, 0.15, 0.15]", "[0,15, 0,15, 0,15]", "object.size_m must be a list of 3"),
        ("[0.5, 0, 0.075]", "[0.5, 0, 0]", "the object 75 mm into the table"),
        ("[0.5, 0, 0.075]", "[-0.5, 0, 0.075]", "not over the table: x = -0.5"),
        ("[-180, 180]", "[180, -180]", "must be .lowest, highest"),
        (f", rpy_deg: {MOUNT_RPY}", "", "camera.mount needs exactly one of rpy_deg"),
        (f"rpy_deg: {MOUNT_RPY}", "quaternion_xyzw: [0, 0, 1, 1]", "must have length 1"),
        ("home_deg: 80", "home_deg: 170", "elbow.home_deg must be a number from -20 to 160"),
        ("home_deg: 80", "home_deg: 1 rad", "in degrees., not '1 rad'"),
        ("distance_m: 0.45", "distance_m: 0.3", "0.3 is outside camera.distance_range_m"),
        ("speed: 0.5", "speed: 50", "speed must be a number from 0.01 to 1"),
        ("speed: 0.5", "views: 9.5", "views must be a whole number"),
        ("speed_m_s: 5", "speed_m_s: 250", "from 0.01 to 5 .in metres per second"),
        ("speed: 0.5", TURNTABLE_SECTION.replace("platter", "elbow"), "turntable.joint is one of arm.joints"),
        ("\n  action", "\n\taction", "not valid YAML"),
        ("base_link: ", "base_link:\N{NO-BREAK SPACE}", "no-break space"),
        ("demo_arm.urdf", r'"\UFFFFFFFF"', "not valid YAML"),
        ("demo_arm.urdf", r'"a\0"', "contains a NUL or a surrogate"),
        ("demo_arm.urdf", r'"a\ud800"', "contains a NUL or a surrogate"),
        pytest.param("\narm:", "\n" + "#\n" * 200_000, "larger than 200 kB", id="oversized"),
    ],
)
def test_invalid_value_raises_input_error(old, new, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_rig(write_rig(tmp_path, old, new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (MOUNT_RPY, "[1.5708, 0, 3.1416]"),
        (MOUNT_RPY, "[0.52, 0, 0]"),
        (MOUNT_RPY, "[-2.09, 0.02, 0.01]"),
        (MOUNT_RPY, "[0, 0.05, 0]"),
        (MOUNT_RPY, "[90, 0, 3.1416]"),
        ("[0, 0, -0.015]", "[0, 0, -0.015], rpy_deg: [0, 0.35, 0]"),
        ("home_deg: -10", "home_deg: -1.74"),
        ("[-180, 180]", "[-3.14, 3.14]"),
        ("[-180, 180]", "[-3, 3]"),
        ("[-180, 180]", "[-3.14, 180]"),
        ("home_deg: 80", "home_deg: 80, velocity_deg_s: 5.26"),
        ("speed: 0.5", TURNTABLE_SECTION.replace("home_deg: 0", "home_deg: 0.79")),
    ],
)
def test_radians_under_degree_key_raise_input_error(old, new, tmp_path):
    with pytest.raises(InputError, match=r"_deg.* looks like radians.*if it is in degrees, write \S+ deg"):
        read_rig(write_rig(tmp_path, old, new))


@pytest.mark.parametrize(
    ("text", "expected_degrees"),
    [
        ("[0.52 deg, -0.3, 0]", [0.52, -0.3, 0]),
        ("[-2.09°, 0.02°, 0.01°]", [-2.09, 0.02, 0.01]),
        ("[-89.7, 0.52, 1.3]", [-89.7, 0.52, 1.3]),
        ("[0, 5, 0]", [0, 5, 0]),
        ("[0.004, 0, 0]", [0.004, 0, 0]),
    ],
)
def test_small_calibration_angles_are_read_as_degrees(text, expected_degrees, tmp_path):
    pose = read_rig(write_rig(tmp_path, MOUNT_RPY, text)).mount.pose
    assert Rotation.from_matrix(pose[:3, :3]).as_euler("xyz", degrees=True) == pytest.approx(expected_degrees, abs=1e-9)


def test_small_home_angle_with_unit_is_read_as_degrees(tmp_path):
    rig = read_rig(write_rig(tmp_path, "home_deg: -10", "home_deg: -1.74 deg"))
    assert rig.home_positions["shoulder_lift"] == pytest.approx(np.radians(-1.74))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_read_rig_accepts_windows_encodings_and_number_formats(encoding, tmp_path):
    path = write_rig(tmp_path, "clearance_m: 0.015", "clearance_m: 15e-3", "home_deg: 80", "home_deg: 070")
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    rig = read_rig(path)
    assert rig.clearance == 0.015
    assert rig.home_positions["elbow"] == pytest.approx(np.radians(70))


def test_resized_object_keeps_its_support_height(tmp_path):
    rig = read_rig(write_rig(tmp_path, "[0.5, 0, 0.075]", "[0.5, 0, 0.175]"))
    assert rig.with_object_size([0.1, 0.2, 0.3]).object_centre == pytest.approx([0.5, 0, 0.25])


def build_alias_bomb(depth):
    """Return a YAML list that expands to 9 ** depth items."""
    levels = [f"&a{level + 1} [{', '.join([f'*a{level}'] * 9)}]" for level in range(depth)]
    return f"[&a0 x, {', '.join(levels)}]"


@pytest.mark.parametrize(
    ("value", "message"),
    [
        pytest.param(build_alias_bomb(40), "needs a single value", id="alias bomb"),
        pytest.param("&a [*a]", "needs a single value", id="recursive alias"),
        pytest.param("\n    " + "- " * 20_000, "not valid YAML", id="deep nesting"),
        pytest.param(f"[&a {'x' * 5000}, *a]", "5000 characters; the limit is 4096", id="long scalar"),
        pytest.param(f"[&a x{', *a' * 600}]", "601 entries; the limit is 500", id="long list"),
    ],
)
def test_oversized_structure_raises_input_error_quickly(value, message, tmp_path):
    path = write_rig(tmp_path, "  base_link:", f"  packages: {value}\n  base_link:")
    start_time = process_time()
    with pytest.raises(InputError, match=message):
        read_rig(path)
    assert process_time() - start_time < MAX_PARSE_TIME_S


FUZZ_TOKENS = re.split(r"([\w.-]+)", re.sub("#.*", "", DEMO_RIG_PATH.read_text()) + TURNTABLE_SECTION)
FUZZ_VALUES = st.one_of(
    st.floats().map(repr),
    st.sampled_from(["", "~", ".inf", "1e999", "9" * 5000, "0x10", "1:30", "[]", "{}", "*a", "&a [*a]", "<<", "~/a"]),
    st.sampled_from(["!!binary /w==", "!!python/name:len ''", "? [a]", "range_m", "frame", "' '", "1 deg", "\n---\n"]),
    st.text(max_size=6),
)


@pytest.mark.slow
@settings(max_examples=120)
@given(st.dictionaries(st.sampled_from(range(1, len(FUZZ_TOKENS), 2)), FUZZ_VALUES, min_size=1, max_size=2))
def test_mutated_rig_file_gives_finite_rig_or_input_error(tmp_path_factory, value_by_token_index):
    path = tmp_path_factory.getbasetemp() / "mutated_rig.yaml"
    tokens = [value_by_token_index.get(index, token) for index, token in enumerate(FUZZ_TOKENS)]
    path.write_text("".join(tokens), encoding="utf-8")
    start_time = process_time()
    with suppress(InputError):
        rig = read_rig(path)
        assert np.isfinite(
            [*rig.object_centre, *rig.object_size, *rig.home_positions.values(), *rig.mount.pose.flat]
        ).all()
    assert process_time() - start_time < MAX_PARSE_TIME_S
