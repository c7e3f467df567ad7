"""Hand-eye calibration on the simulated rig, with lens distortion, blur, sensor noise and joint errors."""

from collections.abc import Iterator

import numpy as np

from benchmarks.support.board_scene import BoardScene
from benchmarks.support.harness import Row
from flow_recognition.settings.calibration import BoardSettings, HandEyeSettings
from flow_recognition.teaching.calibration.calibrator import MountCalibrator
from flow_recognition.teaching.calibration.capture import compute_pose_difference

_SEED_COUNT = 8
_MAX_POSE_COUNT = 30
_CONDITIONS = (((320, 240), 0.0), ((320, 240), 0.03))
"""The image size, and the standard deviation in degrees of every joint's error."""


def run_benchmark() -> Iterator[Row]:
    """Yield the largest error of the mount over the seeds, and how often the stated uncertainty covers the error."""
    for size, joint_error_deg in _CONDITIONS:
        errors = []
        uncertainties = []
        pose_counts = []
        for seed in range(_SEED_COUNT):
            scene = BoardScene(seed, size)
            calibrator = _calibrate_until_solved(scene, joint_error_deg)
            solution = calibrator.solution
            if solution:
                errors.append(compute_pose_difference(solution.mount_pose, scene.mount_pose))
                uncertainties.append((solution.position_uncertainty, solution.rotation_uncertainty))
                pose_counts.append(calibrator.capture_count)
        max_distance, max_angle = np.max(errors, axis=0)
        covered_count = np.less_equal(errors, uncertainties).all(axis=1).sum()
        yield (
            f"Mount error, {size[0]}x{size[1]}, joint errors of {joint_error_deg:g}°, worst of {_SEED_COUNT} rigs",
            "2 mm, 0.3°",
            f"{1000 * max_distance:.2f} mm, {np.degrees(max_angle):.3f}°; {len(errors)} solved in {min(pose_counts)} "
            f"to {max(pose_counts)} poses, {covered_count} within the stated uncertainty",
        )


def _calibrate_until_solved(scene: BoardScene, joint_error_deg: float) -> MountCalibrator:
    """Add one view at a time, and stop where the live command does."""
    calibrator = MountCalibrator(BoardSettings(), HandEyeSettings())
    for positions in scene.sample_positions(_MAX_POSE_COUNT):
        calibrator.add_views(scene.capture_views([positions], joint_error_deg))
        if calibrator.solution:
            break
    return calibrator
