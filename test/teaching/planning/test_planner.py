from dataclasses import replace

import numpy as np
import pytest
from rigs import make_box

from benchmarks.planning import add_turntable, load_example_rig
from benchmarks.resampling import find_violations
from flow_recognition.errors import InputError
from flow_recognition.teaching.planning.planner import MotionPlanner, ViewCoverage
from flow_recognition.teaching.planning.time_parameterization import parameterize_transit
from flow_recognition.teaching.robot.arm import Arm
from flow_recognition.teaching.robot.rig_file import DEMO_RIG_PATH, RIG_DIRECTORY, read_rig
from flow_recognition.teaching.viewpoints.poses import make_translation
from flow_recognition.teaching.viewpoints.sweeps import (
    FRAMES_PER_SWEEP,
    SWEEP_HALF_ANGLE_RAD,
    SWEEP_KINDS,
    compute_view_directions,
    get_sweep_names,
)

RIG = replace(read_rig(DEMO_RIG_PATH), view_count=30)


@pytest.fixture(scope="module")
def planner():
    return MotionPlanner(Arm(RIG))


@pytest.fixture(scope="module")
def plan(planner):
    return planner.plan_trajectories(RIG.home_positions)


def sample_positions(trajectory, time):
    return dict(zip(trajectory.joint_names, trajectory.sample(time), strict=True))


def assert_camera_follows_sweeps(arm, plan):
    """Check that the camera follows every sweep at constant speed, upright and near its view, for enough frames."""
    positions = arm.rig.home_positions
    for trajectory in plan.trajectories:
        sweep = trajectory.sweep
        if sweep:
            start_time, end_time = trajectory.constant_speed_interval
            duration = end_time - start_time
            assert 15 * duration > 3 * FRAMES_PER_SWEEP
            assert abs(sweep.speed) * duration == pytest.approx(2 * SWEEP_HALF_ANGLE_RAD * sweep.distance)
            for time in np.linspace(start_time, end_time, 6):
                pose = arm.compute_camera_pose_in_object(positions | sample_positions(trajectory, time))
                assert np.abs(pose - sweep.compute_pose(time - (start_time + end_time) / 2)).max() < 2e-4
            x_axis, y_axis, optical_axis, camera_position = sweep.midpoint_pose[:3].T
            assert x_axis[2] == pytest.approx(0)
            assert y_axis[2] < 0
            assert camera_position == pytest.approx(-sweep.distance * optical_axis)
            assert -optical_axis @ compute_view_directions(arm.rig.view_count)[sweep.view_index] > np.cos(
                1.26 * SWEEP_HALF_ANGLE_RAD
            )
        positions |= trajectory.end_positions


def measure_peak_camera_speed(arm, trajectory):
    """Return the lens's peak speed by finite differences of its position."""
    times, time_step = np.linspace(0, trajectory.duration, 40, retstep=True)
    points = [arm.compute_camera_pose_in_base(sample_positions(trajectory, time))[:3, 3] for time in times]
    return np.linalg.norm(np.diff(points, axis=0), axis=1).max() / time_step


def sum_transit_durations(trajectories):
    return sum(trajectory.duration for trajectory in trajectories if not trajectory.sweep)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ur5", "panda"])
@pytest.mark.parametrize(("has_turntable", "min_coverage"), [(False, 0.6), (True, 0.9)])
def test_example_rig_plan_is_safe_and_covers_views(name, has_turntable, min_coverage, data):
    rig = load_example_rig(name, data / "arms")
    rig = add_turntable(rig) if has_turntable else rig
    planner = MotionPlanner(Arm(rig))
    plan = planner.plan_trajectories(rig.home_positions)
    assert ViewCoverage(rig, plan).reached_fraction >= min_coverage
    assert planner.compute_peak_tool_speed(plan.trajectories) <= 0.25
    assert_camera_follows_sweeps(planner.arm, plan)

    # The lowest views are nearest to the table. A high speed keeps the reference checker's sample count low.
    lowest_sweep_names = []
    for view_index in sorted(plan.view_indices)[:-10:-3]:
        lowest_sweep_names += get_sweep_names(view_index)
    fast_rig = replace(rig, speed_fraction=0.5, max_tool_speed=5)
    fast_plan = MotionPlanner(Arm(fast_rig)).plan_trajectories(rig.home_positions, lowest_sweep_names)
    assert len(fast_plan.sweeps) == len(lowest_sweep_names)
    assert list(find_violations(fast_rig, fast_plan.trajectories, rig.home_positions)) == []


def test_fr3_example_plans_with_panda_geometry(data):
    """The two arms have the same link lengths."""
    panda_rig = load_example_rig("panda", data / "arms")
    urdf = panda_rig.urdf_path.read_text().replace('"panda_', '"fr3_')
    rig = replace(read_rig(RIG_DIRECTORY / "fr3.yaml"), package_directories=panda_rig.package_directories)
    assert MotionPlanner(Arm(rig, urdf)).plan_trajectories(rig.home_positions, get_sweep_names(3)).view_indices == (3,)


@pytest.mark.parametrize("max_tool_speed", [0.25, 0.05])
def test_plan_limits_camera_speed_in_transits_and_sweeps(max_tool_speed):
    planner = MotionPlanner(Arm(replace(RIG, max_tool_speed=max_tool_speed, view_count=6)))
    plan = planner.plan_trajectories(RIG.home_positions)
    measured_speed = max(measure_peak_camera_speed(planner.arm, trajectory) for trajectory in plan.trajectories)
    reported_speed = planner.compute_peak_tool_speed(plan.trajectories)
    assert 0.8 * max_tool_speed < measured_speed <= reported_speed <= max_tool_speed
    assert_camera_follows_sweeps(planner.arm, plan)


def test_plan_has_every_sweep_kind_or_a_reason_for_every_view(planner, plan):
    expected_names = [name for view_index in plan.view_indices for name in get_sweep_names(view_index)]
    assert sorted(sweep.name for sweep in plan.sweeps) == sorted(expected_names)
    assert sorted([*plan.view_indices, *plan.skipped_views]) == list(range(30))
    assert set(plan.view_indices) == planner.find_reachable_sweeps().keys()
    assert {sweep.kind for sweep in planner.find_reachable_sweeps()[0]} == set(SWEEP_KINDS)
    assert len(plan.view_indices) >= 14
    assert plan.skipped_views[29] == "under the table"


def test_plan_moves_camera_along_sweeps(planner, plan):
    assert_camera_follows_sweeps(planner.arm, plan)


@pytest.mark.slow
def test_plan_passes_reference_checker(plan):
    assert list(find_violations(RIG, plan.trajectories, RIG.home_positions)) == []


def test_plan_is_deterministic(plan):
    second_plan = MotionPlanner(Arm(RIG)).plan_trajectories(RIG.home_positions)
    for first, second in zip(plan.trajectories, second_plan.trajectories, strict=True):
        assert np.array_equal(first.positions, second.positions)


def test_view_order_is_faster_than_index_order(planner, plan):
    positions = RIG.home_positions
    index_order_trajectories = []
    for view_index in sorted(plan.view_indices):
        index_order_trajectories += planner.plan_trajectories(positions, get_sweep_names(view_index)).trajectories
        positions = index_order_trajectories[-1].end_positions
    assert sum_transit_durations(plan.trajectories) < 0.8 * sum_transit_durations(index_order_trajectories)


def test_plan_resumes_from_any_point_of_a_trajectory(planner, plan):
    rng = np.random.default_rng(0)
    for index in rng.choice(len(plan.trajectories) - 1, 15):
        interrupted = plan.trajectories[index]
        stop_positions = interrupted.sample(rng.uniform(0, interrupted.duration)) + rng.uniform(-0.001, 0.001, 6)
        remaining_names = [trajectory.sweep.name for trajectory in plan.trajectories[index:] if trajectory.sweep][:3]
        resumed_plan = planner.plan_trajectories(
            dict(zip(interrupted.joint_names, stop_positions, strict=True)), remaining_names
        )
        assert sorted(sweep.name for sweep in resumed_plan.sweeps) == sorted(remaining_names)
        assert resumed_plan.trajectories[0].positions[0] == pytest.approx(stop_positions)


def test_empty_request_gives_empty_plan(planner):
    assert planner.plan_trajectories(RIG.home_positions, []).trajectories == ()


def test_unknown_sweep_name_raises_input_error(planner):
    with pytest.raises(InputError, match="no sweep 030_arc_up"):
        planner.plan_trajectories(RIG.home_positions, ["030_arc_up"])


def test_transit_avoids_obstacle_on_straight_path():
    rig = replace(RIG, obstacles=(make_box("screen", [0.5, 0.02, 0.8], [0.15, -0.55, 0.4]),))
    planner = MotionPlanner(Arm(rig))
    start = RIG.home_positions | {"shoulder_pan": -2.6, "shoulder_lift": 0.5}
    trajectories = planner.plan_trajectories(start, get_sweep_names(1)).trajectories
    straight_transit = parameterize_transit(list(trajectories[0].positions[[0, -1]]), planner.arm.limits)
    assert "screen" in next(find_violations(rig, [straight_transit], start))
    assert list(find_violations(rig, trajectories, start)) == []


def test_occluded_view_is_skipped():
    post = make_box("post", [0.02, 0.02, 0.02], RIG.object_centre + 0.2 * compute_view_directions(30)[5])
    plan = MotionPlanner(Arm(replace(RIG, obstacles=(post,)))).plan_trajectories(RIG.home_positions, get_sweep_names(5))
    assert plan.skipped_views == {5: "hidden by post"}


def test_large_clearance_does_not_lock_adjacent_joints():
    rig = replace(RIG, clearance=0.04, view_count=12)
    plan = MotionPlanner(Arm(rig)).plan_trajectories(rig.home_positions)
    assert len(plan.view_indices) >= 4
    assert list(find_violations(rig, plan.trajectories, rig.home_positions)) == []


def test_wide_stand_does_not_occlude_upper_views():
    stand = make_box("stand", [0.25, 0.25, 0.1], [0.5, 0, 0.05])
    rig = replace(
        RIG, object_centre=np.array([0.5, 0, 0.11]), object_size=np.array([0.2, 0.2, 0.02]), obstacles=(stand,)
    )
    skipped_views = MotionPlanner(Arm(rig)).plan_trajectories(RIG.home_positions).skipped_views
    assert all(view_index >= 12 for view_index, reason in skipped_views.items() if "hidden" in reason)


def test_unreachable_object_gives_empty_plan():
    rig = replace(RIG, object_centre=np.array([2.5, 0, 0.075]), table=replace(RIG.table, x_range=(-0.1, 3)))
    plan = MotionPlanner(Arm(rig)).plan_trajectories(RIG.home_positions)
    assert plan.trajectories == ()
    assert set(plan.skipped_views.values()) == {"out of reach", "under the table"}


@pytest.mark.slow
def test_enclosed_start_raises_input_error():
    wall = make_box("wall", [0.01, 4, 4], [-0.25, 0, 1])
    rig = replace(
        RIG, obstacles=(wall,), allowed_collision_pairs=(("upper_arm_link", "wall"), ("forearm_link", "wall"))
    )
    with pytest.raises(InputError, match="no collision-free path from the current joint positions"):
        MotionPlanner(Arm(rig)).plan_trajectories(RIG.home_positions | {"shoulder_lift": -1.1, "elbow": 0})


@pytest.mark.parametrize(
    ("changed_positions", "message"),
    [
        ({"elbow": np.nan}, "position of joint elbow is nan"),
        ({"wrist_1": 4}, "wrist_1 at 229.18 degrees, outside its range of -200 degrees to 200 degrees"),
        ({"shoulder_lift": 1.2}, "and (table|object) touching"),
    ],
)
def test_invalid_start_raises_input_error(planner, changed_positions, message):
    with pytest.raises(InputError, match=message):
        planner.plan_trajectories(RIG.home_positions | changed_positions)


def test_start_within_clearance_reports_distance(planner):
    lamp_pose = planner.arm.compute_camera_pose_in_base(RIG.home_positions) @ make_translation([0, 0, 0.015])
    lamp = replace(make_box("lamp", [0.01] * 3, [0, 0, 0]), pose=lamp_pose)
    with pytest.raises(InputError, match=r"camera and lamp 10.0 mm apart, where the clearance is 15.0 mm"):
        MotionPlanner(Arm(replace(RIG, obstacles=(lamp,)))).plan_trajectories(RIG.home_positions)
