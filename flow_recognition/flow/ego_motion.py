"""Ego-motion compensation: remove the flow caused by camera rotation and zoom, leaving only the subject's motion.

A homography is fitted to the flow along the image border, because a subject may fill most of the image but seldom
covers most of its border. Images have two pixels per flow cell.
"""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.common.median import compute_median

Homography = NDArray[np.float64]
"""The 3x3 homography that maps a pixel of the current image to its position in the previous image."""

_MIN_SHIFT_CELLS = 0.02
"""A smaller median shift is ignored: warping by it would only blur the image."""
_BORDER_STRIDE_CELLS = 4
_BORDER_RING_COUNT = 3
"""The fit uses the cells in this many outermost rings of the grid subsampled by `_BORDER_STRIDE_CELLS`."""
_INVALID_EDGE_PX = 2
"""Width of the image edge whose values are distorted by smoothing."""

_SIMILARITY_PARAMETER_COUNT = 4
_PERSPECTIVE_PARAMETER_COUNT = 6
_IRLS_ITERATION_COUNT = 4

_IMAGE_SIDE_COUNT = 4
_MIN_SUPPORTING_SIDE_COUNT = 3
"""A homography is accepted only if it reduces the photometric residual along this many sides of the image."""
_MAX_RESIDUAL_RATIO = 0.95
"""A homography is preferred to another only if the ratio of their residuals is below this."""

_RELATIVE_REGISTRATION_ERROR = 0.2
"""Error of a fitted homography as a fraction of its displacement. A textureless border and video codecs cause it."""
_MAX_REGISTRATION_ERROR_PX = 0.2


class _BorderGeometry(NamedTuple):
    """The border cells of a flow grid, and other values that depend only on the grid's shape.

    Attributes:
        indices: Row indices and column indices of the border cells.
        pixels: Shape (1, cells, 2): (x, y) of each border cell's top-left pixel.
        side_indices: For each border cell, the nearest of the four image sides.
        design_matrix: Shape (cells, 2, 6): the flow (dx, dy) per unit of each motion parameter. The parameters are
            x shift, y shift, zoom, roll, x perspective and y perspective.
        cell_centres: Shape (rows, columns, 2): (x, y) of the centre of every cell of the grid, in pixels.
        normalization: The transform from pixels to centred coordinates of order one.
    """

    indices: tuple[NDArray[np.intp], ...]
    pixels: Float32Array
    side_indices: NDArray[np.intp]
    design_matrix: Float32Array
    cell_centres: Float32Array
    normalization: Homography


def compensate_ego_motion(
    current: Float32Array, previous: Float32Array, backward_flow: Float32Array
) -> tuple[Float32Array, Float32Array, Homography | None]:
    """Estimate the camera's motion between two images, and remove it from the previous image and from the flow.

    Args:
        current: The current image, shape (2 * rows, 2 * columns).
        previous: The previous image, of the same shape.
        backward_flow: Shape (rows, columns, 2): each cell's displacement into the previous image, in cells.

    Returns:
        The previous image and the backward flow as a static camera would have given them, and the homography. If no
        camera motion is detected, both inputs are returned unchanged, with None.
    """
    border = _build_border_geometry(*backward_flow.shape[:2])
    border_flow = backward_flow[border.indices]
    if compute_median(np.abs(border_flow).sum(axis=1)) < _MIN_SHIFT_CELLS:
        return previous, backward_flow, None
    homography = _estimate_homography(current, previous, border_flow, border)
    if homography is None:
        return previous, backward_flow, None
    camera_flow_px = cv2.perspectiveTransform(border.cell_centres, homography) - border.cell_centres
    compensated_flow = np.asarray(backward_flow - camera_flow_px / 2, np.float32)
    return _register_previous_image(current, previous, homography), compensated_flow, homography


def estimate_registration_error(homography: Homography | None, image_shape: tuple[int, ...]) -> float:
    """Return the misalignment, in pixels, that may remain after an image is warped by `homography`."""
    if homography is None:
        return 0.0
    unit_corners = np.array([[[0, 0], [0, 1], [1, 0], [1, 1]]], np.float32)
    corners = unit_corners * np.array(image_shape[::-1], np.float32)
    max_displacement_px = float(np.abs(cv2.perspectiveTransform(corners, homography) - corners).max())
    return min(_RELATIVE_REGISTRATION_ERROR * max_displacement_px, _MAX_REGISTRATION_ERROR_PX)


def warp_image(image: Float32Array, homography: Homography, border_mode: int) -> Float32Array:
    """Warp `image` from the previous frame's coordinates to the current frame's. `border_mode` is a `cv2.BORDER_*`."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpPerspective(image, homography, image.shape[::-1], None, flags, border_mode), np.float32)


def convert_to_source_affine(homography: Homography, image_shape: tuple[int, ...], cell_size: int) -> Float32Array:
    """Return the 2x3 affine transform, in source pixels, that matches `homography` near the image centre."""
    triangle_in_quarters = np.array([[1, 1], [3, 1], [2, 3]], np.float32)
    current_points = triangle_in_quarters * np.array(image_shape[::-1], np.float32) / 4
    previous_points = cv2.perspectiveTransform(current_points[None], homography)[0]
    source_scale = cell_size / 2
    return np.asarray(cv2.getAffineTransform(current_points * source_scale, previous_points * source_scale), np.float32)


def _estimate_homography(
    current: Float32Array, previous: Float32Array, border_flow: Float32Array, border: _BorderGeometry
) -> Homography | None:
    """Fit a homography to `border_flow`. Return None if the photometric residual does not confirm it."""

    def compute_side_residuals(homography: Homography) -> NDArray[np.float64]:
        """Return the sum of absolute brightness differences along each image side after warping."""
        positions = cv2.perspectiveTransform(border.pixels, homography)
        warped = cv2.remap(previous, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        differences = np.abs(current[::2, ::2][border.indices] - warped[0])
        return np.bincount(border.side_indices, differences, _IMAGE_SIDE_COUNT).astype(np.float64)

    # A rotating wide-angle lens displaces the image edge more than the centre. For other lenses the two perspective
    # parameters only fit noise, so they must reduce the residual clearly.
    similarity = _fit_homography(border_flow, border, _SIMILARITY_PARAMETER_COUNT)
    perspective = _fit_homography(border_flow, border, _PERSPECTIVE_PARAMETER_COUNT)
    max_perspective_residual = _MAX_RESIDUAL_RATIO * compute_side_residuals(similarity).sum()
    homography = perspective if compute_side_residuals(perspective).sum() < max_perspective_residual else similarity

    # On a textureless background the border flow is noise or belongs to the subject. Any warp lowers the residual by
    # smoothing noise, so the inverse warp, which smooths equally, is a second baseline.
    residuals = compute_side_residuals(homography)
    identity_residuals = compute_side_residuals(np.eye(3))
    inverse_residuals = compute_side_residuals(np.linalg.inv(homography).astype(np.float64))
    is_supporting = (residuals < identity_residuals) & (residuals < _MAX_RESIDUAL_RATIO * inverse_residuals)
    if np.count_nonzero(is_supporting) < _MIN_SUPPORTING_SIDE_COUNT or residuals.sum() > identity_residuals.sum():
        return None
    return homography


def _fit_homography(border_flow: Float32Array, border: _BorderGeometry, parameter_count: int) -> Homography:
    """Fit the first `parameter_count` motion parameters by iteratively reweighted least squares (IRLS).

    The weights are those of the Geman-McClure loss, and the initial estimate is the median translation.
    """
    design_matrix = border.design_matrix[..., :parameter_count].reshape(border_flow.size, -1)
    observations = border_flow.ravel()
    parameters = np.zeros(_PERSPECTIVE_PARAMETER_COUNT)
    median_shift = np.array([compute_median(border_flow[:, 0]), compute_median(border_flow[:, 1])], np.float32)
    residuals = border_flow - median_shift
    for _ in range(_IRLS_ITERATION_COUNT):
        squared_residuals = residuals[:, 0] ** 2 + residuals[:, 1] ** 2
        weights = 1 / (1 + squared_residuals / (2 * compute_median(squared_residuals) + 1e-6)) ** 2
        weighted_transpose = design_matrix.T * weights.repeat(2)
        normal_matrix = weighted_transpose @ design_matrix + np.eye(parameter_count)
        solution = np.linalg.solve(normal_matrix, weighted_transpose @ observations)
        parameters[:parameter_count] = solution
        residuals = (observations - design_matrix @ solution.astype(np.float32)).reshape(-1, 2)

    dx, dy, zoom, roll, perspective_x, perspective_y = parameters
    normalized = np.array([[1 + zoom, -roll, dx], [roll, 1 + zoom, dy], [-perspective_x, -perspective_y, 1]])
    return np.linalg.solve(border.normalization, normalized @ border.normalization)


def _register_previous_image(current: Float32Array, previous: Float32Array, homography: Homography) -> Float32Array:
    """Warp `previous` onto `current`.

    Pixels that have just entered the view, and those of the distorted edge, are copied from `current`, so that they
    count as unchanged.
    """
    interior = np.s_[_INVALID_EDGE_PX:-_INVALID_EDGE_PX, _INVALID_EDGE_PX:-_INVALID_EDGE_PX]
    valid_previous = np.full_like(previous, np.nan)
    valid_previous[interior] = previous[interior]
    warped = warp_image(valid_previous, homography, cv2.BORDER_REPLICATE)[interior]
    registered = current.copy()
    np.copyto(registered[interior], warped, where=np.isfinite(warped))
    return registered


@lru_cache(maxsize=8)
def _build_border_geometry(row_count: int, column_count: int) -> _BorderGeometry:
    is_border = np.ones((row_count, column_count), bool)[::_BORDER_STRIDE_CELLS, ::_BORDER_STRIDE_CELLS]
    is_border[_BORDER_RING_COUNT:-_BORDER_RING_COUNT, _BORDER_RING_COUNT:-_BORDER_RING_COUNT] = False
    rows, columns = (_BORDER_STRIDE_CELLS * indices for indices in np.nonzero(is_border))
    side_distances = [columns, rows, column_count - 1 - columns, row_count - 1 - rows]

    scale = max(row_count, column_count)
    normalization = np.array([[1, 0, 0.5 - column_count], [0, 1, 0.5 - row_count], [0, 0, scale]]) / scale
    x = (2 * columns + 1 - column_count) / scale
    y = (2 * rows + 1 - row_count) / scale
    ones = np.ones_like(x)
    zeros = np.zeros_like(x)
    dx_terms = [ones, zeros, x, -y, x * x, x * y]
    dy_terms = [zeros, ones, y, x, x * y, y * y]
    design_matrix = np.array([dx_terms, dy_terms]) * (scale / 2)

    centre_coordinates = np.meshgrid(2 * np.arange(column_count) + 0.5, 2 * np.arange(row_count) + 0.5)
    return _BorderGeometry(
        indices=(rows, columns),
        pixels=2 * np.array([columns, rows], np.float32).T[None].copy(),
        side_indices=np.argmin(side_distances, axis=0),
        design_matrix=design_matrix.transpose(2, 0, 1).astype(np.float32),
        cell_centres=np.dstack(centre_coordinates).astype(np.float32),
        normalization=normalization,
    )
