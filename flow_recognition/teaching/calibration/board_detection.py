"""Locate the chessboard corners of a ChArUco board in an undistorted image.

OpenCV's ChArUco detector is not used: its corners are offset by half a pixel in versions 4.6 to 4.12 (OpenCV issue
25539), and it must be told the marker size and whether the board has the legacy layout. Both are measured here.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float64Array
from flow_recognition.errors import InputError
from flow_recognition.settings.calibration import BoardSettings
from flow_recognition.teaching.calibration.aruco import detect_markers
from flow_recognition.teaching.calibration.board import list_inner_corners, list_marker_squares

MIN_CORNER_COUNT = 8
_MIN_MARKER_COUNT = 6
_MAX_LAYOUT_ERROR_SQUARES = 0.08
_MARKER_CORNER_SIGNS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
_RANSAC_THRESHOLD_SQUARES = 0.2

# Subpixel refinement.
_WINDOW_RADIUS_RANGE_PX = (2, 10)
_REFINEMENT_CRITERIA = (cv2.TERM_CRITERIA_MAX_ITER | cv2.TERM_CRITERIA_EPS, 50, 0.001)
_MAX_CORNER_ERROR_SQUARES = 0.03
"""A corner this far from the homography of the others is occluded, or was attracted by a marker."""


@dataclass(frozen=True, eq=False)
class BoardDetection:
    """The chessboard corners in one image.

    Attributes:
        corner_ids: Increasing indices into `list_inner_corners`, shape (n,).
        pixels: Their image coordinates, shape (n, 2).
    """

    corner_ids: NDArray[np.intp]
    pixels: Float64Array


class _LayoutFit(NamedTuple):
    """How well the markers match one layout. Lengths are in squares, and `homography` maps pixels to squares."""

    error: float
    homography: Float64Array
    marker_size: float
    marker_centres: Float64Array


def detect_board(image: NDArray[np.uint8], board: BoardSettings) -> BoardDetection:
    """Return the corners of `board` in the grey `image` of a pinhole camera.

    Raises:
        InputError: Too little of the board is visible, or it is another board.
    """
    markers = detect_markers(image, board.dictionary)
    if len(markers) < _MIN_MARKER_COUNT:
        raise InputError(
            f"{len(markers)} markers of the {board.dictionary} dictionary are visible, and {_MIN_MARKER_COUNT} are "
            "needed; aim the camera at the board, move closer, or check --dictionary"
        )
    fits = [_fit_layout(markers, list_marker_squares(board, is_legacy)) for is_legacy in (False, True)]
    fit = min(filter(None, fits), key=lambda candidate: candidate.error, default=None)
    if fit is None or fit.error > _MAX_LAYOUT_ERROR_SQUARES:
        raise InputError(
            f"the markers do not form a board of {board.columns} columns and {board.rows} rows; "
            "check --columns and --rows, which may be swapped"
        )
    detection = _locate_corners(image, list_inner_corners(board), fit)
    if detection is None:
        raise InputError(f"fewer than {MIN_CORNER_COUNT} corners of the board are clearly visible; show more of it")
    return detection


def _fit_layout(markers: dict[int, Float64Array], marker_squares: NDArray[np.int_]) -> _LayoutFit | None:
    marker_ids = [marker_id for marker_id in markers if marker_id < len(marker_squares)]
    if len(marker_ids) < _MIN_MARKER_COUNT:
        return None
    corner_pixels = np.array([markers[marker_id] for marker_id in marker_ids])
    centres = marker_squares[marker_ids] + 0.5
    homography, _ = cv2.findHomography(corner_pixels.mean(axis=1), centres, cv2.RANSAC, _RANSAC_THRESHOLD_SQUARES)
    if homography is None:
        return None
    homography = np.asarray(homography, np.float64)
    offsets = _apply_homography(homography, corner_pixels) - centres[:, None]
    half_size = float(np.median(offsets * _MARKER_CORNER_SIGNS))
    errors = np.linalg.norm(offsets - half_size * _MARKER_CORNER_SIGNS, axis=2).mean(axis=1)
    # Not the median: half of the markers can match the wrong layout.
    clipped_error = float(np.minimum(errors, _RANSAC_THRESHOLD_SQUARES).mean())
    return _LayoutFit(clipped_error, homography, 2 * half_size, centres[errors < _RANSAC_THRESHOLD_SQUARES])


def _locate_corners(image: NDArray[np.uint8], corners: Float64Array, fit: _LayoutFit) -> BoardDetection | None:
    """Refine the corners whose two adjacent markers are visible, and discard the outliers."""
    is_adjacent = np.abs(corners[:, None] - fit.marker_centres).max(axis=2) < 1
    corner_ids = np.flatnonzero(is_adjacent.sum(axis=1) == 2)
    if len(corner_ids) < MIN_CORNER_COUNT:
        return None
    board_to_image = np.asarray(np.linalg.inv(fit.homography), np.float64)
    marker_margin = (1 - fit.marker_size) / 2
    pixels = np.array([_refine_corner(image, corners[index], board_to_image, marker_margin) for index in corner_ids])
    homography, is_inlier = cv2.findHomography(pixels, corners[corner_ids], cv2.RANSAC, _MAX_CORNER_ERROR_SQUARES)
    if homography is None or is_inlier.sum() < MIN_CORNER_COUNT:
        return None
    inlier_indices = np.flatnonzero(is_inlier)
    return BoardDetection(corner_ids[inlier_indices], pixels[inlier_indices])


def _refine_corner(
    image: NDArray[np.uint8], corner: Float64Array, board_to_image: Float64Array, marker_margin: float
) -> Float64Array:
    """Return the saddle point near `corner`, from the largest window that excludes the adjacent markers."""
    pixel = _apply_homography(board_to_image, corner)
    marker_pixels = _apply_homography(board_to_image, corner + marker_margin * _MARKER_CORNER_SIGNS)
    marker_distance_px = np.abs(marker_pixels - pixel).max(axis=1).min()
    radius_px = int(np.clip(marker_distance_px - 1, *_WINDOW_RADIUS_RANGE_PX))
    start = np.clip(pixel, 0, np.subtract(image.shape[::-1], 1)).astype(np.float32).reshape(1, 1, 2)
    refined = cv2.cornerSubPix(image, start, (radius_px, radius_px), (-1, -1), _REFINEMENT_CRITERIA)
    return np.asarray(refined, np.float64).ravel()


def _apply_homography(homography: Float64Array, points: Float64Array) -> Float64Array:
    """Return the transformed `points`, of shape (..., 2)."""
    transformed = cv2.perspectiveTransform(points.reshape(-1, 1, 2), homography)
    return np.asarray(transformed, np.float64).reshape(points.shape)
