from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from rigs import make_box, write_rig

from benchmarks.planning import add_turntable, load_example_rig
from benchmarks.resampling import SAMPLE_RATE_HZ, find_violations, resample_trajectory
from flow_recognition.teaching.planning.planner import MotionPlanner
from flow_recognition.teaching.planning.time_parameterization import parameterize_transit
from flow_recognition.teaching.planning.validation import UnsafeTrajectoryError
from flow_recognition.teaching.robot.arm import Arm
from flow_recognition.teaching.robot.rig_file import DEMO_RIG_PATH, read_rig
from flow_recognition.teaching.robot.trajectory import JointSpaceTrajectory

RIG = read_rig(DEMO_RIG_PATH)
PLANNER = MotionPlanner(Arm(RIG))
LIMITS = PLANNER.arm.limits
HOME = LIMITS.to_vector(RIG.home_positions)
PAN_STEP = np.eye(6)[0]
PAN_TRANSIT = parameterize_transit([HOME, HOME + PAN_STEP], LIMITS)


def replace_row(field_name, row_index, value):
    """Return `PAN_TRANSIT` with one row of one array replaced."""
    values = getattr(PAN_TRANSIT, field_name).copy()
    values[row_index] = value
    return replace(PAN_TRANSIT, **{field_name: values})


def scale_speed(trajectory, factor):
    return replace(
        trajectory,
        times=trajectory.times / factor,
        velocities=trajectory.velocities * factor,
        accelerations=trajectory.accelerations * factor**2,
    )


def make_overshooting_trajectory():
    """Return a trajectory whose points are in range, but whose spline between the last two is not."""
    positions = HOME + np.outer([0, 3.1, 3.1], PAN_STEP)
    return JointSpaceTrajectory(
        LIMITS.joint_names, np.array([0.0, 9, 18]), positions, np.outer([0, 0.3, 0], PAN_STEP), 0 * positions
    )


def make_random_trajectory(seed):
    rng = np.random.default_rng(seed)
    return JointSpaceTrajectory(("a", "b"), np.cumsum([0, *rng.uniform(0.2, 1, 4)]), *rng.normal(size=(3, 5, 2)))


@pytest.mark.parametrize("seed", range(5))
def test_trajectory_spline_matches_reference_quintic(seed):
    trajectory = make_random_trajectory(seed)
    expected_positions = resample_trajectory(trajectory)
    times = (np.arange(len(expected_positions)) - 2) / SAMPLE_RATE_HZ
    assert trajectory.sample(times) == pytest.approx(expected_positions, abs=1e-8)


@pytest.mark.parametrize("seed", range(5))
def test_trajectory_bounds_tightly_enclose_spline(seed):
    trajectory = make_random_trajectory(seed)
    positions, velocities, accelerations = (trajectory.sample(np.linspace(0, 4, 9000), order) for order in range(3))
    extrema = np.array([-positions.min(0), positions.max(0), np.abs(velocities).max(0), np.abs(accelerations).max(0)])
    upper_bounds = np.array(trajectory.bounds) * [[-1], [1], [1], [1]]
    assert np.all(extrema <= upper_bounds + 1e-9)
    assert upper_bounds == pytest.approx(extrema, rel=0.05, abs=0.02)


@pytest.mark.parametrize(
    ("trajectory", "message"),
    [
        (replace_row("positions", 1, np.nan), "not finite"),
        (replace_row("accelerations", 1, np.inf), "not finite"),
        (replace_row("times", 2, 0.01), "times that do not increase"),
        (replace_row("velocities", -1, 1e-9), "at rest"),
        (replace_row("positions", 0, HOME + 0.02 * PAN_STEP), "1.1459 degrees from the measured position of shoulder"),
        (replace(PAN_TRANSIT, accelerations=np.empty((4, 0))), "lacks a position, velocity or acceleration"),
        (replace(PAN_TRANSIT, joint_names=PAN_TRANSIT.joint_names[::-1]), "other joints"),
        (replace(PAN_TRANSIT, is_for_turntable=True), "other joints"),
        (scale_speed(PAN_TRANSIT, 1.02), "shoulder_pan to 102% of its allowed velocity"),
        (
            scale_speed(parameterize_transit([HOME, HOME + 0.3 * PAN_STEP], LIMITS), 1.02),
            "104% of its allowed acceleration",
        ),
        (make_overshooting_trajectory(), "shoulder_pan at .* outside its range"),
        (parameterize_transit([HOME, HOME + np.array([0, 1.2, 0, 0, 0, 0])], LIMITS), "and (table|object)"),
        (parameterize_transit([HOME, np.radians([0, -40, 155, 90, 180, 0])], LIMITS), "bracket and shoulder_link"),
    ],
)
def test_validator_rejects_unsafe_trajectory(trajectory, message):
    PLANNER.validate_trajectory(PAN_TRANSIT, RIG.home_positions)
    with pytest.raises(UnsafeTrajectoryError, match=message):
        PLANNER.validate_trajectory(trajectory, RIG.home_positions)


def test_validator_uses_start_tolerance_of_rig_file(tmp_path):
    rig = read_rig(write_rig(tmp_path, "obstacles:", "tolerances: {joints: {elbow: {goal_deg: 1}}}\nobstacles:"))
    planner = MotionPlanner(Arm(rig))
    planner.validate_trajectory(PAN_TRANSIT, RIG.home_positions | {"elbow": RIG.home_positions["elbow"] + 0.012})
    with pytest.raises(UnsafeTrajectoryError, match=r"wrist_3; the start tolerance is 0.57"):
        planner.validate_trajectory(PAN_TRANSIT, RIG.home_positions | {"wrist_3": 0.012})


def test_validator_rejects_tool_tip_speed_while_camera_is_slow():
    probe = replace(make_box("probe", [0.6, 0.002, 0.002], [0.3, 0, 0.02]), link="flange")
    planner = MotionPlanner(Arm(replace(RIG, tool_shapes=(probe,), max_tool_speed=0.25)))
    wrist_rotation = parameterize_transit([HOME, HOME + 0.8 * np.eye(6)[5]], LIMITS)
    expected_speed = 0.6 * wrist_rotation.velocities.max()
    assert PLANNER.compute_peak_tool_speed([wrist_rotation]) < 0.25
    assert planner.compute_peak_tool_speed([wrist_rotation]) == pytest.approx(expected_speed, rel=1e-4)
    with pytest.raises(UnsafeTrajectoryError, match=f"{expected_speed:.3f} m/s; max_tool_speed_m_s is 0.25"):
        planner.validate_trajectory(wrist_rotation, RIG.home_positions)


def test_validator_ignores_cached_bounds():
    trajectory = parameterize_transit([HOME, HOME + PAN_STEP], LIMITS)
    assert trajectory.bounds.max_speed[0] <= LIMITS.velocity[0]
    trajectory.positions[1] += PAN_STEP
    with pytest.raises(UnsafeTrajectoryError, match="velocity"):
        PLANNER.validate_trajectory(trajectory, RIG.home_positions)


@pytest.mark.parametrize("path_fraction", [0.31, 0.5, 0.77])
def test_validator_detects_thin_obstacle_between_points(path_fraction):
    positions = dict(zip(LIMITS.joint_names, HOME + path_fraction * PAN_STEP, strict=True))
    wire = make_box("wire", [0.001] * 3, PLANNER.arm.compute_camera_pose_in_base(positions)[:3, 3])
    rig = replace(RIG, clearance=0.005, obstacles=(wire,))
    with pytest.raises(UnsafeTrajectoryError, match="and wire"):
        MotionPlanner(Arm(rig)).validate_trajectory(PAN_TRANSIT, RIG.home_positions)
    assert "wire" in next(find_violations(rig, [PAN_TRANSIT], RIG.home_positions))


def test_validator_applies_turntable_limits():
    arm = Arm(add_turntable(RIG))
    planner = MotionPlanner(arm)
    planner.validate_trajectory(
        parameterize_transit([np.zeros(1), np.array([3.0])], arm.turntable_limits, True), arm.rig.home_positions
    )
    with pytest.raises(UnsafeTrajectoryError, match=r"turntable_joint at 229.* outside its range"):
        planner.validate_trajectory(
            parameterize_transit([np.zeros(1), np.array([4.0])], arm.turntable_limits, True), arm.rig.home_positions
        )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["demo", "ur5", "panda"])
def test_validator_agrees_with_reference_checker_on_random_transits(name, request):
    rig = RIG
    if name != "demo":
        rig = replace(
            load_example_rig(name, request.getfixturevalue("data") / "arms"), speed_fraction=1, max_tool_speed=np.inf
        )
    planner = MotionPlanner(Arm(rig))
    limits = planner.arm.limits
    outcome_counts = Counter()
    for start, other in np.random.default_rng(0).uniform(limits.lower, limits.upper, (110, 2, len(rig.joints))):
        trajectory = parameterize_transit([start, 0.75 * start + 0.25 * other], limits)
        reference_violations = list(find_violations(rig, [trajectory], trajectory.start_positions))
        try:
            planner.validate_trajectory(trajectory, trajectory.start_positions)
        except UnsafeTrajectoryError as error:
            message = str(error)
            # The validator is stricter than the reference: it keeps a clearance between links, and any object yaw.
            assert reference_violations or "touching" not in message or "object" in message
            outcome_counts["rejected by both"] += bool(reference_violations)
        else:
            assert not reference_violations
            outcome_counts["accepted by both"] += 1
    assert outcome_counts["accepted by both"] >= 20
    assert outcome_counts["rejected by both"] >= 10


@pytest.mark.parametrize(
    ("trajectories", "expected_message"),
    [
        ([scale_speed(PAN_TRANSIT, 1.02)], "exceeds its velocity limit"),
        ([make_overshooting_trajectory()], "exceeds its position limits"),
        ([PAN_TRANSIT, PAN_TRANSIT], "is discontinuous at the start"),
    ],
)
def test_reference_checker_detects_limit_violations(trajectories, expected_message):
    assert expected_message in next(find_violations(RIG, trajectories, RIG.home_positions))
