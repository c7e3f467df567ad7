from dataclasses import replace

import numpy as np
import pytest

from flow_recognition import InputError
from flow_recognition.settings.calibration import BoardSettings, HandEyeSettings
from flow_recognition.teaching.calibration.board import compute_corner_points
from flow_recognition.teaching.calibration.calibrator import MountCalibrator
from flow_recognition.teaching.calibration.capture import BoardView, compute_pose_difference
from flow_recognition.teaching.viewpoints.poses import make_rotation, make_translation, transform_points

CAMERA_MATRIX = np.array([[600.0, 0, 320], [0, 600, 240], [0, 0, 1]])
MOUNT_POSE = make_translation([0.01, 0.06, 0.04]) @ make_rotation([0, 0, np.pi])
BOARD_POSE = make_translation([0.5, 0, 0]) @ make_rotation([np.pi, 0, 0])


def make_views(count=14, max_angles=(0.5, 0.5, 0.7), distances=(0.28, 0.45), scale=1.0, arm_error_m=0.0001, seed=0):
    """Return views with noise in the corners and in the arm's poses. The true board has `scale` times its size."""
    rng = np.random.default_rng(seed)
    points = compute_corner_points(BoardSettings())
    views = []
    for _ in range(count):
        board_pose = make_translation([0, 0, rng.uniform(*distances)]) @ make_rotation(
            rng.uniform(-1, 1, 3) * max_angles
        )
        projections = transform_points(board_pose, scale * points) @ CAMERA_MATRIX.T
        pixels = projections[:, :2] / projections[:, 2:] + rng.normal(0, 0.1, (len(points), 2))
        arm_error = make_translation(rng.normal(0, arm_error_m, 3)) @ make_rotation(rng.normal(0, 3 * arm_error_m, 3))
        link_pose = BOARD_POSE @ np.linalg.inv(MOUNT_POSE @ board_pose) @ arm_error
        board_pose[:3, 3] /= scale
        views.append(BoardView(link_pose, board_pose, points, pixels, CAMERA_MATRIX))
    return views


def displace_board(view, distance_m):
    """Return the view as if the board had moved along x, which is equivalent to the opposite motion of the arm."""
    return replace(view, link_pose=make_translation([-distance_m, 0, 0]) @ view.link_pose)


def calibrate(views):
    calibrator = MountCalibrator(BoardSettings(), HandEyeSettings())
    calibrator.add_views(views)
    return calibrator


@pytest.mark.parametrize("seed", range(4))
def test_uncertainty_covers_error(seed):
    solution = calibrate(make_views(seed=seed)).solution
    distance, angle = compute_pose_difference(solution.mount_pose, MOUNT_POSE)
    assert distance < solution.position_uncertainty < 0.002
    assert angle < solution.rotation_uncertainty < np.radians(0.3)


def test_printer_scale_error_does_not_bias_mount():
    solution = calibrate(make_views(scale=0.99)).solution
    distance, _ = compute_pose_difference(solution.mount_pose, MOUNT_POSE)
    assert solution.board_scale == pytest.approx(0.99, abs=0.002)
    assert distance < 0.001


@pytest.mark.parametrize(
    ("options", "expected_requirement"),
    [
        ({"count": 5}, "add 7 of the 12 poses"),
        ({"max_angles": (0, 0, 3)}, "about a second axis"),
        ({"max_angles": (0.05, 0.05, 0.05)}, "rotate the camera further"),
        ({"distances": (0.35, 0.36)}, "vary the distance"),
        ({"arm_error_m": 0.001}, "the uncertainty is"),
    ],
)
def test_undetermined_mount_has_no_solution(options, expected_requirement):
    calibrator = calibrate(make_views(**options))
    assert calibrator.solution is None
    assert expected_requirement in calibrator.requirement


def test_wrong_square_size_is_reported_with_measured_size():
    with pytest.raises(InputError, match=r"a square measures 3(2\.9|3\.[01]) mm, not 35 mm"):
        calibrate(make_views(scale=33 / 35))


@pytest.mark.parametrize("distance_m", [0.003, 0.05])
def test_moved_board_is_reported_with_pose_number(distance_m):
    views = make_views()
    views[8:] = [displace_board(view, distance_m) for view in views[8:]]
    with pytest.raises(InputError, match="moved before pose 9"):
        calibrate(views)


def test_single_outlier_is_discarded():
    views = make_views()
    views[4] = displace_board(views[4], 0.01)
    calibrator = calibrate(views)
    distance, _ = compute_pose_difference(calibrator.solution.mount_pose, MOUNT_POSE)
    assert calibrator.outlier_numbers == [5]
    assert distance < 0.001


def test_unrelated_arm_poses_are_rejected():
    views = make_views()
    other_views = make_views(seed=1)
    mixed_views = [replace(view, link_pose=other.link_pose) for view, other in zip(views, other_views, strict=True)]
    with pytest.raises(InputError, match=r"camera\.mount\.link"):
        calibrate(mixed_views)
