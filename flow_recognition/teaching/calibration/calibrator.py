"""Decide whether the captured views determine the mount, and whether they contradict each other."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from flow_recognition.errors import InputError
from flow_recognition.settings.calibration import BoardSettings, HandEyeSettings
from flow_recognition.teaching.calibration.capture import BoardView
from flow_recognition.teaching.calibration.hand_eye import HandEyeSolution, check_solver_available, solve_hand_eye

# Observability.
MIN_VIEW_COUNT = 12
_MIN_ROTATION_SPREAD_DEG = 8.0
"""The standard deviation that the rotations need about each of two axes."""
_MIN_DISTANCE_RATIO = 1.2
"""At a constant distance, the board's scale cannot be told from the camera's offset along its optical axis."""

# Consistency.
_MAX_SCALE_ERROR = 0.02
_MAX_UNEXPLAINED_FRACTION = 0.5
"""The board counts as displaced in some views if that reduces the residual to this fraction."""
_NEGLIGIBLE_RESIDUAL_M = 0.0002
_MAX_OUTLIER_COUNT = 3
_MAX_RESIDUAL_TO_TOLERANCE = 2.0


class MountCalibrator:
    """Solves for the mount after every view.

    Attributes:
        views: The views in use, in the order of capture.
        outlier_numbers: The views that were discarded, counted from 1 in the order of capture.
        solution: The result, or None while the views do not determine it within the tolerances.
        requirement: What the user must add while there is no solution. Otherwise empty.
    """

    def __init__(self, board: BoardSettings, settings: HandEyeSettings) -> None:
        check_solver_available()
        self.views: list[BoardView] = []
        self.outlier_numbers: list[int] = []
        self.solution: HandEyeSolution | None = None
        self.requirement = _find_missing_motion([])
        self._view_numbers: list[int] = []
        self._board = board
        self._settings = settings

    @property
    def capture_count(self) -> int:
        """The number of views so far, including the outliers."""
        return len(self.views) + len(self.outlier_numbers)

    def add_views(self, views: Sequence[BoardView]) -> None:
        """Add `views`, and update `solution` and `requirement`.

        Raises:
            InputError: The views contradict each other or the board's size, so that more of them would not help.
        """
        for view in views:
            self.views.append(view)
            self._view_numbers.append(self.capture_count)
        self.solution = None
        while True:
            self.requirement = _find_missing_motion(self.views)
            if self.requirement:
                return
            solution = solve_hand_eye(self.views)
            if not self._discard_outlier(solution):
                break
        self._check_residual(solution)
        self._check_board_scale(solution)
        self.requirement = self._describe_excess_uncertainty(solution)
        if not self.requirement:
            self.solution = solution

    def _discard_outlier(self, solution: HandEyeSolution) -> bool:
        """Discard a view that alone contradicts the others, and return whether there was one.

        Raises:
            InputError: The board has one pose up to some view, and another pose afterwards.
        """
        if solution.residual_m < _NEGLIGIBLE_RESIDUAL_M:
            return False
        view_count = len(self.views)
        single_views = [range(index, index + 1) for index in range(view_count)]
        later_views = [range(index, view_count) for index in range(2, view_count - 1)]
        displaced_views = min(single_views + later_views, key=solution.fit_board_displacement)
        if solution.fit_board_displacement(displaced_views) > _MAX_UNEXPLAINED_FRACTION:
            return False
        number = self._view_numbers[displaced_views.start]
        if len(displaced_views) > 1 or len(self.outlier_numbers) == _MAX_OUTLIER_COUNT:
            raise InputError(
                f"the board or the camera moved before pose {min([number, *self.outlier_numbers])}: the residual is "
                f"{1000 * solution.residual_m:.1f} mm; fix the board to the table, tighten the mount, and start again"
            )
        self.outlier_numbers.append(number)
        del self.views[displaced_views.start]
        del self._view_numbers[displaced_views.start]
        return True

    def _check_residual(self, solution: HandEyeSolution) -> None:
        max_residual_mm = _MAX_RESIDUAL_TO_TOLERANCE * self._settings.position_tolerance
        if not 1000 * solution.residual_m <= max_residual_mm:
            raise InputError(
                f"the poses contradict each other: the residual is {1000 * solution.residual_m:.1f} mm, and the limit "
                f"is {max_residual_mm:g} mm. Check that the board is fixed, camera.mount.link, the URDF and "
                "camera_info; for an arm that is this inaccurate, raise --position-tolerance"
            )

    def _check_board_scale(self, solution: HandEyeSolution) -> None:
        if abs(solution.board_scale - 1) > _MAX_SCALE_ERROR + solution.scale_uncertainty:
            square_size = self._board.square_size
            raise InputError(
                f"by the arm's motion, a square measures {solution.board_scale * square_size:.1f} mm, not "
                f"{square_size:g} mm. Measure the board and correct --square-size; if it is right, the focal length "
                "in camera_info or the URDF is wrong"
            )

    def _describe_excess_uncertainty(self, solution: HandEyeSolution) -> str:
        position_mm = 1000 * solution.position_uncertainty
        rotation_deg = np.degrees(solution.rotation_uncertainty)
        settings = self._settings
        if position_mm <= settings.position_tolerance and rotation_deg <= settings.rotation_tolerance:
            return ""
        return (
            f"the uncertainty is {position_mm:.1f} mm and {rotation_deg:.2f} degrees, and the tolerances are "
            f"{settings.position_tolerance:g} mm and {settings.rotation_tolerance:g} degrees; "
            "add poses with larger rotations, both nearer to the board and further from it"
        )


def _find_missing_motion(views: Sequence[BoardView]) -> str:
    """Return the kind of pose that `views` lack, or an empty string if they determine the mount."""
    requirements = []
    if len(views) < MIN_VIEW_COUNT:
        requirements.append(f"add {MIN_VIEW_COUNT - len(views)} of the {MIN_VIEW_COUNT} poses that are required")
    if len(views) > 2:
        requirements.append(_find_missing_rotation(views))
        distances = [np.linalg.norm(view.board_pose[:3, 3]) for view in views]
        if max(distances) < _MIN_DISTANCE_RATIO * min(distances):
            requirements.append(f"vary the distance to the board by {_MIN_DISTANCE_RATIO - 1:.0%} or more")
    return "; ".join(filter(None, requirements))


def _find_missing_rotation(views: Sequence[BoardView]) -> str:
    """Rotations about one axis leave the mount's offset along it undetermined (Tsai and Lenz 1989)."""
    link_rotations = Rotation.from_matrix([view.link_pose[:3, :3] for view in views])
    # Relative to a view instead of the mean, rotations about one axis have parallel vectors at any angle.
    rotation_vectors = (link_rotations[0].inv() * link_rotations).as_rotvec(degrees=True)
    variances = np.linalg.eigvalsh(np.cov(rotation_vectors.T))
    _, second_spread_deg, first_spread_deg = np.sqrt(np.abs(variances))
    if second_spread_deg >= _MIN_ROTATION_SPREAD_DEG:
        return ""
    limit = f"and {_MIN_ROTATION_SPREAD_DEG:g} are required"
    if first_spread_deg < _MIN_ROTATION_SPREAD_DEG:
        return f"rotate the camera further, about two axes (the spread is {first_spread_deg:.1f} degrees, {limit})"
    return f"rotate the camera about a second axis (the spread about it is {second_spread_deg:.1f} degrees, {limit})"
