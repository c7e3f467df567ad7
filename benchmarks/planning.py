"""Plan whole teaching sessions for a UR5 and a Panda from the example rig files, with and without a turntable."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from time import perf_counter

import numpy as np

from benchmarks.resampling import find_violations
from benchmarks.support.harness import DATA_DIRECTORY, Row
from flow_recognition.teaching.planning.planner import MotionPlanner, ViewCoverage
from flow_recognition.teaching.robot.arm import Arm
from flow_recognition.teaching.robot.rig import JointSpec, Rig, Turntable
from flow_recognition.teaching.robot.rig_file import DEMO_RIG_PATH, RIG_DIRECTORY, read_rig

_URDF_BY_ARM = {"ur5": "ur_description/urdf/ur5_robot.urdf", "panda": "panda_description/urdf/panda.urdf"}
_TABLE_EDGE_XY_M = (0.38, 0.37)
"""Near the table's edge, the wrist can reach lower views beside the table."""
_TABLE_CENTRE_XY_M = (0.45, 0.0)
_TURNTABLE_RANGE_RAD = (-3.49, 3.49)
_TURNTABLE_MAX_VELOCITY_RAD_S = np.pi
_TURNTABLE_MAX_ACCELERATION_RAD_S2 = 2 * np.pi
_TURNTABLE_DIAMETER_M = 0.25
_TURNTABLE_HEIGHT_M = 0.1


def load_example_rig(arm_name: str, arms_directory: Path = DATA_DIRECTORY / "arms") -> Rig:
    """Return the example rig of "ur5" or "panda", with its URDF from example-robot-data in `arms_directory`."""
    urdf_path = arms_directory / "example-robot-data/robots" / _URDF_BY_ARM[arm_name]
    return replace(
        read_rig(RIG_DIRECTORY / f"{arm_name}.yaml"), urdf_path=urdf_path, package_directories=(arms_directory,)
    )


def add_turntable(rig: Rig, position_xy_m: tuple[float, float] = _TABLE_EDGE_XY_M) -> Rig:
    """Return `rig` with its object on a turntable at `position_xy_m` in the base frame."""
    joint = JointSpec(
        "turntable_joint",
        position_range=_TURNTABLE_RANGE_RAD,
        max_acceleration=_TURNTABLE_MAX_ACCELERATION_RAD_S2,
        max_velocity=_TURNTABLE_MAX_VELOCITY_RAD_S,
        home_position=0,
    )
    turntable = Turntable("turntable", joint, _TURNTABLE_DIAMETER_M)
    object_centre = np.array([*position_xy_m, rig.object_centre[2] + _TURNTABLE_HEIGHT_M])
    return replace(rig, turntable=turntable, object_centre=object_centre)


def run_benchmark() -> Iterator[Row]:
    """Yield the view coverage, planning time and constraint violations of every rig."""
    for arm_name, title in (("ur5", "UR5"), ("panda", "Panda")):
        rig = load_example_rig(arm_name)
        yield from _evaluate_plan(title, rig, "60%")
        yield from _evaluate_plan(f"{title}, turntable near the table's edge", add_turntable(rig), "90%")
        centred_rig = add_turntable(rig, _TABLE_CENTRE_XY_M)
        yield from _evaluate_plan(f"{title}, turntable at the table's centre", centred_rig, "90%")
    yield from _evaluate_plan("The simulated arm", read_rig(DEMO_RIG_PATH), "")


def _evaluate_plan(title: str, rig: Rig, coverage_target: str) -> Iterator[Row]:
    start_time = perf_counter()
    plan = MotionPlanner(Arm(rig)).plan_trajectories(rig.home_positions)
    planning_time_s = perf_counter() - start_time

    coverage = ViewCoverage(rig, plan)
    upper_view_count = sum(view_index < rig.view_count / 2 for view_index in plan.view_indices)
    measured = (
        f"{coverage.reached_fraction:.1%} ({coverage.reached_count} of {len(coverage.views_above_table)}); "
        f"{upper_view_count} of the upper {rig.view_count // 2}"
    )
    yield f"{title}: coverage of views above the table", coverage_target, measured
    measured = f"{plan.duration / planning_time_s:.0f}x ({planning_time_s:.1f} s against {plan.duration:.0f} s)"
    yield f"{title}: planning time against execution time", "10x", measured
    violation_count = len(list(find_violations(rig, plan.trajectories, rig.home_positions)))
    yield f"{title}: violations at 100 Hz", "0", str(violation_count)
