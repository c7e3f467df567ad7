"""Solve for the camera's mount: OpenCV's closed form, refined by minimizing the reprojection error.

The unknowns are the mount, the board's pose in the base frame and the board's scale. The scale is estimated because a
printer's error of 0.5% would otherwise move a camera at 0.4 m by 2 mm. The final step is a generalized least-squares
fit that allows for errors in the arm's poses, which on a real arm exceed those of the corners.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from flow_recognition.common.array_types import Float64Array
from flow_recognition.errors import InputError
from flow_recognition.teaching.calibration.capture import BoardView
from flow_recognition.teaching.viewpoints.poses import Pose, make_rotation, make_translation, transform_points

# The parameter vector: corrections to the initial poses, in metres and radians, and to the board's scale.
_MOUNT_TRANSLATION = slice(0, 3)
_MOUNT_ROTATION = slice(3, 6)
_MOUNT_POSE = slice(0, 6)
_BOARD_TRANSLATION = slice(6, 9)
_BOARD_ROTATION = slice(9, 12)
_BOARD_POSE = slice(6, 12)
_BOARD_SCALE = 12
_PARAMETER_COUNT = 13
_MAX_EVALUATION_COUNT = 500

# The noise model.
_ARM_ERROR_SCALES = np.array([0.3, 0.3, 0.3, 1.0, 1.0, 1.0])
"""The relative errors of the arm's pose in metres and radians: a joint's error acts through a lever of about 0.3 m."""
_MIN_CORNER_SIGMA_PX = 0.01
_COVERAGE_FACTOR = 2.5
"""Converts a root-mean-square error to a bound with about 95% coverage, although it is estimated from few views."""


@dataclass(frozen=True, eq=False)
class HandEyeSolution:
    """The mount that best explains a set of views. Uncertainties are bounds with about 95% coverage.

    Attributes:
        mount_pose: The optical frame in the mount's link.
        board_scale: The measured size of the board divided by its nominal size.
        position_uncertainty: In metres.
        rotation_uncertainty: In radians.
        scale_uncertainty: Of `board_scale`.
        metres_per_pixel: The size of a pixel at the board's mean distance.
        residuals: The reprojection errors of the unweighted fit, in pixels, shape (2 * corners,).
        jacobian: Of the residuals by the parameters, shape (2 * corners, 13).
        view_indices: The view of every residual.
    """

    mount_pose: Pose
    board_scale: float
    position_uncertainty: float
    rotation_uncertainty: float
    scale_uncertainty: float
    metres_per_pixel: float
    residuals: Float64Array
    jacobian: Float64Array
    view_indices: NDArray[np.int_]

    @property
    def residual_px(self) -> float:
        """The root-mean-square reprojection error of a corner."""
        return float(np.sqrt(2 * np.mean(self.residuals**2)))

    @property
    def residual_m(self) -> float:
        """`residual_px` as a length at the board."""
        return self.residual_px * self.metres_per_pixel

    def fit_board_displacement(self, displaced_views: Sequence[int]) -> float:
        """Return the fraction of `residual_px` that remains if the board has another pose in `displaced_views`."""
        is_displaced = np.isin(self.view_indices, displaced_views)
        jacobian = np.hstack([self.jacobian, self.jacobian[:, _BOARD_POSE] * is_displaced[:, None]])
        step = _solve_linear(np.column_stack([jacobian, self.residuals]))
        return float(np.linalg.norm(self.residuals - jacobian @ step) / np.linalg.norm(self.residuals))


def check_solver_available() -> None:
    """Raise `InputError` for OpenCV 5.0.0, whose Python bindings omit the solver (OpenCV issue 29565)."""
    if not hasattr(cv2, "calibrateHandEye"):
        raise InputError(f"OpenCV {cv2.__version__} lacks calibrateHandEye; install version 4, or 5.1 or later")


def solve_hand_eye(views: Sequence[BoardView]) -> HandEyeSolution:
    """Return the mount for `views`, whose rotations must span two axes."""
    initial_mount = _solve_closed_form(views)
    initial_board = views[0].link_pose @ initial_mount @ views[0].board_pose
    base_in_links = np.linalg.inv([view.link_pose for view in views])

    def compute_residuals(parameters: Float64Array) -> Float64Array:
        mount = _correct_pose(initial_mount, parameters[_MOUNT_TRANSLATION], parameters[_MOUNT_ROTATION])
        board = _correct_pose(initial_board, parameters[_BOARD_TRANSLATION], parameters[_BOARD_ROTATION])
        board_poses = np.linalg.inv(mount) @ base_in_links @ board
        residuals = []
        for view, board_pose in zip(views, board_poses, strict=True):
            points = transform_points(board_pose, (1 + parameters[_BOARD_SCALE]) * view.board_points)
            projections = points @ view.camera_matrix.T
            residuals.append(projections[:, :2] / projections[:, 2:] - view.pixels)
        return np.concatenate(residuals).ravel()

    fit = least_squares(compute_residuals, np.zeros(_PARAMETER_COUNT), method="lm", max_nfev=_MAX_EVALUATION_COUNT)
    view_indices = np.repeat(np.arange(len(views)), [view.pixels.size for view in views])
    whitened_views = _whiten_views(fit.jac, fit.fun, view_indices)
    parameters = fit.x - _solve_linear(np.vstack(whitened_views))  # One Gauss-Newton step from so near is enough.
    variances = _estimate_variances(whitened_views)
    pixel_sizes = [view.board_pose[2, 3] / view.camera_matrix[0, 0] for view in views]
    return HandEyeSolution(
        mount_pose=_correct_pose(initial_mount, parameters[_MOUNT_TRANSLATION], parameters[_MOUNT_ROTATION]),
        board_scale=float(1 + parameters[_BOARD_SCALE]),
        position_uncertainty=_COVERAGE_FACTOR * float(np.sqrt(variances[_MOUNT_TRANSLATION].sum())),
        rotation_uncertainty=_COVERAGE_FACTOR * float(np.sqrt(variances[_MOUNT_ROTATION].sum())),
        scale_uncertainty=_COVERAGE_FACTOR * float(np.sqrt(variances[_BOARD_SCALE])),
        metres_per_pixel=float(np.mean(pixel_sizes)),
        residuals=fit.fun,
        jacobian=fit.jac,
        view_indices=view_indices,
    )


def _solve_closed_form(views: Sequence[BoardView]) -> Pose:
    """Solve AX = XB by the method of Park and Martin (1994). Tsai's is singular for a mount rotated by 180 degrees."""
    rotation, translation = cv2.calibrateHandEye(
        [view.link_pose[:3, :3] for view in views],
        [view.link_pose[:3, 3] for view in views],
        [view.board_pose[:3, :3] for view in views],
        [view.board_pose[:3, 3] for view in views],
        method=cv2.CALIB_HAND_EYE_PARK,
    )
    mount = make_translation(translation.ravel())
    mount[:3, :3] = rotation
    if not np.isfinite(mount).all() or np.linalg.det(mount[:3, :3]) <= 0:
        raise InputError(
            "no mount explains the board's motion in the images; check that the camera is rigid with "
            "camera.mount.link, that the images are not mirrored, and that the URDF is this arm's"
        )
    return mount


def _correct_pose(pose: Pose, translation: Float64Array, rotation_vector: Float64Array) -> Pose:
    return pose @ make_translation(translation) @ make_rotation(rotation_vector)


def _whiten_views(
    jacobian: Float64Array, residuals: Float64Array, view_indices: NDArray[np.int_]
) -> list[Float64Array]:
    """Return the rows [jacobian, residual] of every view, transformed to have independent errors of equal variance.

    An error in the arm's pose moves all corners of a view together. It lies in the span of the view's derivatives by
    the mount, and only corner noise lies outside that span, which gives an estimate of both variances.
    """
    view_rows = [np.column_stack([jacobian, residuals])[view_indices == index] for index in np.unique(view_indices)]
    pose_jacobians = [rows[:, _MOUNT_POSE] * _ARM_ERROR_SCALES for rows in view_rows]
    corner_sum_of_squares = 0.0
    for rows, pose_jacobian in zip(view_rows, pose_jacobians, strict=True):
        pose_error = _solve_linear(np.column_stack([pose_jacobian, rows[:, -1]]))
        corner_sum_of_squares += np.sum((rows[:, -1] - pose_jacobian @ pose_error) ** 2)
    degrees_of_freedom = len(residuals) - len(_ARM_ERROR_SCALES) * len(view_rows)
    corner_variance = max(corner_sum_of_squares / degrees_of_freedom, _MIN_CORNER_SIGMA_PX**2)
    arm_sum_of_squares = max(residuals @ residuals - corner_variance * len(residuals), 0)
    arm_variance = arm_sum_of_squares / np.sum(np.vstack(pose_jacobians) ** 2)

    whitened_views = []
    for rows, pose_jacobian in zip(view_rows, pose_jacobians, strict=True):
        covariance = corner_variance * np.eye(len(rows)) + arm_variance * pose_jacobian @ pose_jacobian.T
        whitened_views.append(np.asarray(np.linalg.solve(np.linalg.cholesky(covariance), rows), np.float64))
    return whitened_views


def _estimate_variances(view_rows: list[Float64Array]) -> Float64Array:
    """Return the variance of every parameter by a jackknife over the views, which does not rely on the noise model."""
    view_count = len(view_rows)
    steps = [_solve_linear(np.vstack(view_rows[:index] + view_rows[index + 1 :])) for index in range(view_count)]
    return np.asarray((view_count - 1) * np.var(steps, axis=0))


def _solve_linear(rows: Float64Array) -> Float64Array:
    """Return the least-squares solution x of A x = b, given the rows [A, b]."""
    return np.asarray(np.linalg.lstsq(rows[:, :-1], rows[:, -1], rcond=None)[0], np.float64)
