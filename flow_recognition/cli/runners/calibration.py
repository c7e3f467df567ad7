"""The implementation of `calibrate`: capture views of the board, solve for the mount, and report it."""

import json
import math
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from scipy.spatial.transform import Rotation

from flow_recognition.cli.output.terminal import print_line, print_status, print_warning
from flow_recognition.cli.runners.teaching import require_ros
from flow_recognition.common.storage import check_writable
from flow_recognition.errors import InputError
from flow_recognition.settings.calibration import BoardSettings, HandEyeSettings
from flow_recognition.teaching.calibration.bag_capture import read_bag_views
from flow_recognition.teaching.calibration.calibrator import MountCalibrator
from flow_recognition.teaching.calibration.capture import compute_pose_difference
from flow_recognition.teaching.calibration.hand_eye import HandEyeSolution
from flow_recognition.teaching.robot.mount_entry import format_mount_entry, write_mount_entry
from flow_recognition.teaching.robot.rig import Rig
from flow_recognition.teaching.robot.rig_file import read_rig

_STATUS_PERIOD_S = 2.0


def run_calibrate(
    rig_file: Path,
    bag: Path | None,
    urdf_file: Path | None,
    board: BoardSettings,
    settings: HandEyeSettings,
    *,
    write: bool,
    as_json: bool,
) -> None:
    """Calibrate from `bag`, or from live topics if it is None, and update `rig_file` if `write` is set.

    Raises:
        InputError: An input is invalid, or the poses do not determine the mount.
    """
    rig = read_rig(rig_file)
    rig = replace(rig, urdf_path=urdf_file or rig.urdf_path)
    if write:
        check_writable(rig_file)
    calibrator = MountCalibrator(board, settings)
    if bag:
        calibrator.add_views(read_bag_views(bag, rig, board, settings))
    else:
        _capture_until_solved(calibrator, rig, board, settings)
    solution = calibrator.solution
    if solution is None:
        raise InputError(f"{len(calibrator.views)} poses do not determine the mount: {calibrator.requirement}")

    for number in calibrator.outlier_numbers:
        print_warning(f"pose {number} contradicts the others, and is not used")
    entry = format_mount_entry(rig.mount.link, solution.mount_pose)
    if as_json:
        _print_json(solution, len(calibrator.views), rig, board)
    else:
        _print_report(solution, len(calibrator.views), rig, board)
        print_line(entry)
    if write:
        write_mount_entry(rig_file, entry)
        print_status(f"Updated {rig_file}. Check it with: flow-recognition plan")
    else:
        print_status(f"{rig_file} is unchanged: replace its camera.mount with this one.")


def _capture_until_solved(
    calibrator: MountCalibrator, rig: Rig, board: BoardSettings, settings: HandEyeSettings
) -> None:
    """Add live views to `calibrator` until it has a solution, or until Ctrl-C."""
    require_ros("calibrate without a bag")
    from flow_recognition.ros.arm.calibration_subscribers import capture_live_views

    print_status("Jog the arm so that the camera sees the board, and pause for a second in each pose. Ctrl-C quits.")
    printed_status = ""
    next_status_time = time.monotonic() + _STATUS_PERIOD_S
    try:
        with closing(capture_live_views(rig, board, settings)) as updates:
            for update in updates:
                if not isinstance(update, str):
                    calibrator.add_views([update])
                    print_status(f"Pose {calibrator.capture_count} captured: {calibrator.requirement or 'done'}")
                    printed_status = ""
                    if calibrator.solution:
                        return
                elif update and update != printed_status and time.monotonic() >= next_status_time:
                    print_status(f"Waiting: {update}")
                    printed_status = update
                    next_status_time = time.monotonic() + _STATUS_PERIOD_S
    except KeyboardInterrupt:
        return


def _print_report(solution: HandEyeSolution, view_count: int, rig: Rig, board: BoardSettings) -> None:
    uncertainty = _format_pose_error(solution.position_uncertainty, solution.rotation_uncertainty)
    print_line(f"Poses:        {view_count}")
    print_line(f"Residual:     {solution.residual_px:.2f} pixels RMS, {1000 * solution.residual_m:.2f} mm at the board")
    print_line(f"Uncertainty:  {uncertainty} (95%, given camera_info and the URDF)")
    print_line(f"Square size:  {solution.board_scale * board.square_size:.2f} mm, nominally {board.square_size:g} mm")
    if rig.mount.pose is not None:
        change = _format_pose_error(*compute_pose_difference(rig.mount.pose, solution.mount_pose))
        print_line(f"Change:       {change} from the rig file's mount")


def _format_pose_error(distance_m: float, angle_rad: float) -> str:
    return f"{1000 * distance_m:.2f} mm and {math.degrees(angle_rad):.2f} degrees"


def _print_json(solution: HandEyeSolution, view_count: int, rig: Rig, board: BoardSettings) -> None:
    report = {
        "link": rig.mount.link,
        "xyz_m": solution.mount_pose[:3, 3].tolist(),
        "quaternion_xyzw": Rotation.from_matrix(solution.mount_pose[:3, :3]).as_quat(canonical=True).tolist(),
        "poses": view_count,
        "residual_px": solution.residual_px,
        "position_uncertainty_m": solution.position_uncertainty,
        "rotation_uncertainty_deg": math.degrees(solution.rotation_uncertainty),
        "square_size_mm": solution.board_scale * board.square_size,
    }
    print(json.dumps(report))
