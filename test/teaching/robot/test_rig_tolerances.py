import math

import pytest
from rigs import TURNTABLE_SECTION, write_rig

from flow_recognition.errors import InputError
from flow_recognition.teaching.robot.rig_file import RIG_DIRECTORY, read_rig

RAIL = "  joints:\n    rail: {range_m: [-0.3, 0.3], acceleration_m_s2: 1, home_m: 0}\n"


def read_joint_tolerances(directory, section, joint_name):
    """Return (start, path, goal) of a joint of the demo rig with a rail and a turntable."""
    path = write_rig(directory, "  joints:\n", RAIL, "obstacles:", f"{section}\n{TURNTABLE_SECTION}\nobstacles:")
    tolerances = read_rig(path).tolerances
    return tolerances.get_start(joint_name), tolerances.get_path(joint_name), tolerances.get_goal(joint_name)


@pytest.mark.parametrize(
    ("section", "joint_name", "expected"),
    [
        ("", "elbow", (0.01, 0.05, 0.01)),
        ("", "platter", (0.01, 0.05, 0.01)),
        ("", "rail", (0.005, 0.02, 0.005)),
        ("tolerances: {goal_deg: 1}", "elbow", (math.radians(1), 0.05, math.radians(1))),
        ("tolerances: {goal_deg: 1}", "rail", (0.005, 0.02, 0.005)),
        ("tolerances: {goal_deg: 3}", "elbow", (math.radians(3), math.radians(6), math.radians(3))),
        ("tolerances: {path_m: 0.001}", "rail", (0.001, 0.001, 0.001)),
        ("tolerances: {path_deg: 4, joints: {elbow: {path_deg: 5}}}", "elbow", (0.01, math.radians(5), 0.01)),
        ("tolerances: {path_deg: 4, joints: {elbow: {path_deg: 5}}}", "wrist_1", (0.01, math.radians(4), 0.01)),
    ],
)
def test_tolerances_resolve_in_joint_units(section, joint_name, expected, tmp_path):
    assert read_joint_tolerances(tmp_path, section, joint_name) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("{goal_deg: 0.012}", r"goal_deg must be a number from 0.1 to 3 \(in degrees\)"),
        ("{path_deg: 45}", "path_deg must be a number from 0.1 to 10"),
        ("{start_m: 5}", "start_m must be a number from 0.0001 to 0.02"),
        ("{goal_deg: 2, start_deg: 1}", "start_deg is 1 for shoulder_pan, but must be at least goal_deg"),
        ("{joints: {elbo: {goal_deg: 1}}}", "did you mean elbow"),
        ("{joints: {rail: {goal_deg: 1}}}", "did you mean goal_m"),
    ],
)
def test_invalid_tolerance_raises_input_error(section, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_joint_tolerances(tmp_path, f"tolerances: {section}", "elbow")


@pytest.mark.parametrize("name", ["panda", "fr3"])
def test_franka_examples_tolerate_effort_control_deadband(name):
    rig = read_rig(RIG_DIRECTORY / f"{name}.yaml")
    assert min(rig.tolerances.get_goal(joint.name) for joint in rig.joints) > 0.012
