"""The viewsphere coverage of a plan, and a top view of the work cell."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Polygon, Rectangle
from numpy.typing import NDArray
from scipy.spatial import ConvexHull

from flow_recognition.teaching.planning.placement_search import ObjectPlacement
from flow_recognition.teaching.planning.planner import ViewCoverage
from flow_recognition.teaching.planning.view_configurations import REASON_UNDER_TABLE
from flow_recognition.teaching.robot.arm import Arm
from flow_recognition.teaching.robot.collision_bodies import OBJECT_BODY_NAME, TABLE_BODY_NAME, build_scene_bodies
from flow_recognition.teaching.viewpoints.sweeps import compute_view_directions
from flow_recognition.views.figures import LITERAL_TEXT_PROPERTIES
from flow_recognition.views.style import get_label_colour

_PLAN_COLOUR = get_label_colour(0)
_TABLE_COLOUR = "#efe6d5"
_REASON_MARKERS = "xs^vDP<>"
_MAX_LISTED_REASONS = 11
_MAX_REASON_LENGTH = 50
_POINTS_PER_SWEEP = 5
_POINTS_PER_TRANSIT = 20


def plot_coverage(arm: Arm, coverage: ViewCoverage, suggestion: ObjectPlacement | None) -> Figure:
    """Return a figure of the planned and unreachable views, beside a top view of the camera path.

    `suggestion` is an object position from which more views are reachable, if one was found.
    """
    figure = Figure((12, 6), layout="constrained")
    viewsphere_axes, top_view_axes = figure.subplots(1, 2, width_ratios=(3, 2))
    summary = f"{coverage.reached_count} of the {len(coverage.views_above_table)} views above the table"
    duration_min = coverage.plan.duration / 60
    figure.suptitle(f"{arm.rig.path.name}: {summary}, in {duration_min:.1f} minutes", **LITERAL_TEXT_PROPERTIES)
    _plot_viewsphere(viewsphere_axes, coverage)
    _plot_top_view(top_view_axes, arm, coverage, suggestion)
    _add_legend(viewsphere_axes, column_count=3)
    _add_legend(top_view_axes, column_count=2)
    return figure


def _add_legend(axes: Axes, column_count: int) -> None:
    """Add a legend below `axes`. Its texts may contain user-supplied names."""
    legend = axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.12), ncols=column_count, fontsize=8, frameon=False)
    for text in legend.get_texts():
        text.set(**LITERAL_TEXT_PROPERTIES)


def _plot_viewsphere(axes: Axes, coverage: ViewCoverage) -> None:
    """Plot every view by azimuth and elevation, marked as planned or with the reason for its exclusion."""
    x, y, z = compute_view_directions(coverage.rig.view_count).T
    azimuths = np.degrees(np.arctan2(y, x))
    elevations = np.degrees(np.arcsin(z))

    planned_views = list(coverage.plan.view_indices)
    caption = f"{len(planned_views)} planned"
    axes.scatter(azimuths[planned_views], elevations[planned_views], s=60, color=_PLAN_COLOUR, label=caption)

    views_by_reason = coverage.skipped_views_by_reason
    below_table_views = views_by_reason.pop(REASON_UNDER_TABLE, [])
    caption = f"{len(below_table_views)} {REASON_UNDER_TABLE}"
    axes.scatter(azimuths[below_table_views], elevations[below_table_views], s=12, color="0.75", label=caption)

    groups = _merge_rare_reasons(list(views_by_reason.items()))
    markers = cycle(_REASON_MARKERS)
    for colour_index, (reason, views) in enumerate(groups, start=1):
        caption = f"{len(views)} {reason[:_MAX_REASON_LENGTH]}"
        colour = get_label_colour(colour_index)
        axes.scatter(azimuths[views], elevations[views], s=40, color=colour, marker=next(markers), label=caption)

    axes.axhline(0, color="0.85", linewidth=1, zorder=0)
    axes.set(xlim=(-188, 188), ylim=(-90, 90), xticks=range(-180, 181, 45), yticks=range(-90, 91, 30))
    axes.set(xlabel="azimuth from the object's x axis (degrees)", ylabel="elevation (degrees)")
    axes.set_title("Viewpoints in the object frame", loc="left", fontsize=10)


def _merge_rare_reasons(groups: list[tuple[str, list[int]]]) -> list[tuple[str, list[int]]]:
    """Return at most `_MAX_LISTED_REASONS` pairs of reason and view indices, by merging the last of `groups`."""
    if len(groups) <= _MAX_LISTED_REASONS:
        return groups
    kept_count = _MAX_LISTED_REASONS - 1
    merged_views = []
    for _, views in groups[kept_count:]:
        merged_views.extend(views)
    return [*groups[:kept_count], ("for other reasons", merged_views)]


def _plot_top_view(axes: Axes, arm: Arm, coverage: ViewCoverage, suggestion: ObjectPlacement | None) -> None:
    """Plot the table, the obstacles, the object and the camera path in the xy plane of the arm's base."""
    rig = arm.rig
    min_x, max_x = rig.table.x_range
    min_y, max_y = rig.table.y_range
    axes.add_patch(Rectangle((min_x, min_y), max_x - min_x, max_y - min_y, color=_TABLE_COLOUR, label="table"))

    obstacles = [body for body in build_scene_bodies(rig) if body.name not in (TABLE_BODY_NAME, OBJECT_BODY_NAME)]
    for index, obstacle in enumerate(obstacles):
        points_xy = obstacle.points[:, :2]
        footprint = points_xy[ConvexHull(points_xy).vertices]
        caption = "obstacles and turntable" if index == 0 else ""
        axes.add_patch(Polygon(footprint, color="0.5", alpha=0.4, label=caption))

    object_radius = np.hypot(*rig.object_size[:2]) / 2
    axes.add_patch(Circle(tuple(rig.object_centre[:2]), object_radius, color="0.25", alpha=0.6, label="object bounds"))
    axes.plot(*_sample_camera_path(arm, coverage).T, color=_PLAN_COLOUR, linewidth=0.6, label="camera path")
    axes.plot(0, 0, "ks", markersize=9, label="arm base")
    if suggestion:
        caption = f"suggested position: {len(suggestion.reachable_views)} views"
        axes.plot(*suggestion.centre[:2], "*", color=get_label_colour(1), markersize=15, label=caption)
    axes.set(xlabel="x (m)", ylabel="y (m)", aspect="equal")
    axes.set_title("Top view", loc="left", fontsize=10)


def _sample_camera_path(arm: Arm, coverage: ViewCoverage) -> NDArray[np.float64]:
    """Return the camera's x and y along the arm's trajectories: (points, 2), in metres in the base frame."""
    positions_xy = []
    for trajectory in coverage.plan.trajectories:
        if trajectory.is_for_turntable:
            continue
        point_count = _POINTS_PER_SWEEP if trajectory.sweep else _POINTS_PER_TRANSIT
        times = np.linspace(0, trajectory.duration, point_count)
        for joint_positions in trajectory.sample(times):
            positions_by_joint = dict(zip(trajectory.joint_names, joint_positions, strict=True))
            camera_pose = arm.compute_camera_pose_in_base(positions_by_joint)
            positions_xy.append(camera_pose[:2, 3])
    return np.reshape(positions_xy, (-1, 2))
