"""The order of a session's sweeps: the one that checks the aim comes first."""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import chain

from flow_recognition.teaching.planning.planner import MotionPlanner
from flow_recognition.teaching.robot.arm import JointPositions
from flow_recognition.teaching.robot.trajectory import JointSpaceTrajectory
from flow_recognition.teaching.viewpoints.sweeps import Sweep

AIM_SWEEP_KIND = "arc_across"
# From a lower elevation, an object that is too near or too far still appears centred.
AIM_ELEVATION_RAD = math.radians(55)


def select_aim_view(sweeps_by_view: Mapping[int, Sequence[Sweep]]) -> int:
    """Return the index of the view that checks the aim: one with many sweeps, near `AIM_ELEVATION_RAD`."""

    def compute_cost(view_index: int) -> tuple[int, float]:
        view_sweeps = sweeps_by_view[view_index]
        elevation = math.asin(-view_sweeps[0].midpoint_pose[2, 2])
        return -len(view_sweeps), abs(elevation - AIM_ELEVATION_RAD)

    return min(sweeps_by_view, key=compute_cost)


def format_aim_sweep_name(view_index: int) -> str:
    """Return the name of the sweep that checks the aim at a view."""
    return f"{view_index:03d}_{AIM_SWEEP_KIND}"


def plan_sweep_groups(
    planner: MotionPlanner, positions: JointPositions, sweep_groups: Sequence[Collection[str]]
) -> list[JointSpaceTrajectory]:
    """Return validated trajectories from `positions` through each group of sweep names in turn."""
    trajectories = []
    for sweep_names in filter(None, sweep_groups):
        for trajectory in planner.plan_trajectories(positions, sweep_names).trajectories:
            trajectories.append(trajectory)
            positions = {**positions, **trajectory.end_positions}
    return trajectories


def plan_teaching_session(planner: MotionPlanner, positions: JointPositions) -> list[JointSpaceTrajectory]:
    """Return the trajectories with which the trainer teaches a new object from `positions`."""
    sweeps_by_view = planner.find_reachable_sweeps()
    aim_sweep_name = format_aim_sweep_name(select_aim_view(sweeps_by_view))
    sweep_names = {sweep.name for sweep in chain.from_iterable(sweeps_by_view.values())}
    return plan_sweep_groups(planner, positions, [[aim_sweep_name], sweep_names - {aim_sweep_name}])
