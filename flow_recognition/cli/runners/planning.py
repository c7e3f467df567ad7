"""The implementation of `plan`: report the view coverage, duration and peak tool speed of a rig."""

import json
from dataclasses import replace
from pathlib import Path

from flow_recognition.cli.output.terminal import print_line, print_paragraph, print_table
from flow_recognition.cli.runners.output_paths import check_output
from flow_recognition.common.provenance import PLOT_KIND, make_signature
from flow_recognition.errors import InputError
from flow_recognition.teaching.planning.placement_search import ObjectPlacement, find_better_placement
from flow_recognition.teaching.planning.planner import MotionPlanner, ViewCoverage
from flow_recognition.teaching.planning.session_plan import plan_teaching_session
from flow_recognition.teaching.robot.arm import Arm
from flow_recognition.teaching.robot.rig import Rig
from flow_recognition.teaching.robot.rig_file import read_rig

_ANIMATION_KIND = "animation"
_ANIMATION_CRF = 23

_ClearanceByPair = dict[tuple[str, str], float]
"""The clearance in metres for pairs of body names."""


def read_offline_rig(rig_file: Path, urdf_file: Path | None) -> Rig:
    """Return a rig that has a URDF file, because no ``robot_description`` is read. `urdf_file` overrides arm.urdf."""
    rig = read_rig(rig_file)
    rig = replace(rig, urdf_path=urdf_file or rig.urdf_path)
    if rig.urdf_path is None:
        raise InputError(f"{rig_file}: arm.urdf is not set; pass the arm's URDF with --urdf")
    return rig


def run_plan(
    rig_file: Path, urdf_file: Path | None, plot: Path | None, animation: Path | None, *, as_json: bool, overwrite: bool
) -> None:
    """Plan the sweeps of a rig and print the report.

    Raises:
        InputError: The rig is invalid or, after the report, the arm reaches no view.
    """
    rig = read_offline_rig(rig_file, urdf_file)
    input_files = [rig_file, rig.urdf_path or ""]
    if plot:
        check_output(plot, input_files, PLOT_KIND, overwrite)
    if animation:
        if animation.suffix.lower() != ".mp4":
            raise InputError(f"{animation}: the name must end in .mp4")
        check_output(animation, input_files, _ANIMATION_KIND, overwrite)

    planner = MotionPlanner(Arm(rig))
    planner.validate_start_state(rig.home_positions, "the home pose (arm.joints)")
    coverage = ViewCoverage(rig, planner.plan_trajectories(rig.home_positions))
    reduced_clearances = planner.collision_checker.find_reduced_clearances()
    peak_tool_speed = planner.compute_peak_tool_speed(coverage.plan.trajectories)
    if not as_json:
        _print_report(coverage, peak_tool_speed, reduced_clearances)  # Before the placement search, which is slow.
    suggestion = find_better_placement(planner.arm, set(planner.find_reachable_sweeps()))
    if as_json:
        print(json.dumps(_build_json_report(coverage, peak_tool_speed, reduced_clearances, suggestion)))
    else:
        _print_suggestion(suggestion)

    if plot:
        from flow_recognition.views.coverage_plot import plot_coverage
        from flow_recognition.views.figures import save_figure

        save_figure(plot_coverage(planner.arm, coverage, suggestion), plot)
        if not as_json:
            print_line(f"Wrote {plot}")
    if not coverage.plan.view_indices:
        raise InputError(f"{rig_file}: the arm reaches no view")
    if animation:
        _write_animation(planner, animation)
        if not as_json:
            print_line(f"Wrote {animation}")


def _write_animation(planner: MotionPlanner, path: Path) -> None:
    """Write the video of the moves that the trainer would make from the home pose."""
    from flow_recognition.frames.video.video_writer import write_video
    from flow_recognition.views.session_animation import FRAME_RATE_HZ, draw_session_frames

    home_positions = planner.arm.rig.home_positions
    trajectories = plan_teaching_session(planner, home_positions)
    with write_video(path, _ANIMATION_CRF, {"comment": make_signature(_ANIMATION_KIND, path)}) as video:
        for index, image in enumerate(draw_session_frames(planner.geometry, trajectories, home_positions)):
            video.write(image, index / FRAME_RATE_HZ)


def _print_report(coverage: ViewCoverage, peak_tool_speed: float, reduced_clearances: _ClearanceByPair) -> None:
    rig = coverage.rig
    duration_min = coverage.plan.duration / 60
    print_paragraph(
        f"Views: {coverage.reached_count} of the {len(coverage.views_above_table)} above the table "
        f"({coverage.reached_fraction:.0%})."
    )
    print_paragraph(
        f"Sweeps: {len(coverage.plan.sweeps)}, in {duration_min:.1f} minutes at {rig.speed_fraction:.0%} of the limits."
    )
    print_paragraph(f"Peak speed of the camera and tool: {peak_tool_speed:.3f} m/s (limit {rig.max_tool_speed:g} m/s).")
    if coverage.skipped_views_by_reason:
        rows = [(str(len(views)), reason) for reason, views in coverage.skipped_views_by_reason.items()]
        print_line()
        print_table((">Skipped views", "Reason"), rows)
    if reduced_clearances:
        rows = [(f"{1000 * clearance:.0f} mm", " and ".join(names)) for names, clearance in reduced_clearances.items()]
        print_line()
        print_table((">Clearance", f"Parts that are closer than {1000 * rig.clearance:g} mm by design"), rows)
    print_line()


def _print_suggestion(suggestion: ObjectPlacement | None) -> None:
    if suggestion is None:
        print_paragraph("No better position for the object was found.")
        return
    coordinates = suggestion.centre + 0.0  # Turns -0.0 into 0.0.
    centre = ", ".join(f"{coordinate:g}" for coordinate in coordinates)
    print_paragraph(f"With object.centre_m at [{centre}], the arm would reach {len(suggestion.reachable_views)} views.")


def _build_json_report(
    coverage: ViewCoverage,
    peak_tool_speed: float,
    reduced_clearances: _ClearanceByPair,
    suggestion: ObjectPlacement | None,
) -> dict[str, object]:
    """Return the JSON object of `plan --json`. The keys are a released format."""
    suggestion_record = None
    if suggestion:
        suggestion_record = {"centre_m": suggestion.centre.tolist(), "views": len(suggestion.reachable_views)}
    return {
        "views": coverage.rig.view_count,
        "above_table": len(coverage.views_above_table),
        "planned": list(coverage.plan.view_indices),
        "coverage": round(coverage.reached_fraction, 3),
        "sweeps": len(coverage.plan.sweeps),
        "seconds": round(coverage.plan.duration, 1),
        "peak_tool_speed_m_s": round(peak_tool_speed, 3),
        "left_out": coverage.skipped_views_by_reason,
        "narrow": [
            {"parts": names, "clearance_m": round(clearance, 4)} for names, clearance in reduced_clearances.items()
        ],
        "suggestion": suggestion_record,
    }
