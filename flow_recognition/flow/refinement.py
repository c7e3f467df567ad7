"""Refine a coarse flow field with one Lucas-Kanade step, and suppress vectors that the images do not support.

The coarse field has one vector per cell of 2x2 pixels. Patch matching finds large displacements, but misses fine
motion such as that of lips, and bleeds into textureless background. The Lucas-Kanade step corrects the first error.
Comparing the flow's residual with that of zero flow corrects the second.
"""

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from flow_recognition.common.median import compute_median
from flow_recognition.flow.field import MAX_VECTOR_STEPS, STEPS_PER_CELL

LUCAS_KANADE_WINDOW = (5, 5)
"""Size of the Gaussian window of the Lucas-Kanade step, in cells."""
_REGULARIZATION_WEIGHT = 4.0
"""The squared brightness gradient at which the image derivatives have the same weight as the coarse flow."""
_MIN_UNEXPLAINED_RESIDUAL = 12.0
"""In grey levels. A cell with a larger residual under both the flow and zero flow shows new image content."""
_RESIDUAL_SAMPLE_STRIDE_CELLS = 4

# confidence = gain * explained change / (squared frame difference + noise weight * noise power) - offset, from 0 to 1.
_CONFIDENCE_GAIN = 4
_CONFIDENCE_NOISE_WEIGHT = 4
_CONFIDENCE_OFFSET = 0.4

_MOMENT_COUNT = 7
_FLOW_RESIDUAL_INDEX = 5
_STATIC_RESIDUAL_INDEX = 6


def refine_flow(
    images: tuple[NDArray[np.float32], NDArray[np.float32]],
    backward_flow: NDArray[np.float32],
    noise: float,
    max_noise_variance: float,
    registration_error_px: float = 0.0,
) -> tuple[NDArray[np.int16], NDArray[np.uint8], float]:
    """Refine `backward_flow` and convert it to fixed-point forward flow.

    Args:
        images: The current and the previous image, two pixels per cell.
        backward_flow: Shape (rows, columns, 2): each cell's displacement into the previous image, in cells.
        noise: The `noise` setting, in grey levels.
        max_noise_variance: Upper bound on the squared frame difference that noise causes.
        registration_error_px: Possible misalignment of the images. A change that it explains is not motion.

    Returns:
        The forward vectors, the confidence mask, and the fraction of the current image that has no match in the
        previous image.
    """
    moments = np.asarray(cv2.GaussianBlur(_compute_moments(*images, backward_flow), LUCAS_KANADE_WINDOW, 0), np.float32)
    sampled_moments = moments[::_RESIDUAL_SAMPLE_STRIDE_CELLS, ::_RESIDUAL_SAMPLE_STRIDE_CELLS]
    residuals = np.minimum(sampled_moments[..., _FLOW_RESIDUAL_INDEX], sampled_moments[..., _STATIC_RESIDUAL_INDEX])
    # The median residual is noise. It is below the frame difference, because the best of many matches fits some noise.
    noise_variance = min(compute_median(residuals), max_noise_variance)
    unexplained_fraction = np.count_nonzero(residuals > _MIN_UNEXPLAINED_RESIDUAL**2) / residuals.size
    noise_power = _compute_noise_power(noise, noise_variance)
    vectors, mask = _solve_lucas_kanade(moments, backward_flow, noise_power, noise_variance, registration_error_px)
    return vectors, mask, unexplained_fraction


def compute_min_detectable_change(noise: float, noise_variance: float) -> float:
    """Return the squared frame difference below which no flow vector can reach full confidence.

    This solves the confidence formula of `_solve_lucas_kanade` for confidence 1 and a flow residual of zero.
    """
    full_confidence_level = 1 + _CONFIDENCE_OFFSET
    noise_term = full_confidence_level * _CONFIDENCE_NOISE_WEIGHT * _compute_noise_power(noise, noise_variance)
    return (_CONFIDENCE_GAIN * noise_variance + noise_term) / (_CONFIDENCE_GAIN - full_confidence_level)


def _compute_noise_power(noise: float, noise_variance: float) -> float:
    """Return the larger of the configured and the measured noise power, in squared grey levels."""
    return max(noise * noise, 2 * noise_variance)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _compute_moments(
    current: NDArray[np.float32], previous: NDArray[np.float32], backward_flow: NDArray[np.float32]
) -> NDArray[np.float32]:
    """Return seven means over each cell's pixels, shape (rows, columns, 7).

    The first five are the normal equations of brightness constancy, linearized at `backward_flow`: the structure
    tensor (xx, xy, yy) and the right-hand side (xt, yt). The last two are the squared residuals of `backward_flow`
    and of zero flow.
    """
    row_count, column_count, _ = backward_flow.shape
    height, width = current.shape
    moments = np.zeros((row_count, column_count, _MOMENT_COUNT), np.float32)
    one = np.float32(1)
    half = np.float32(0.5)
    quarter = np.float32(0.25)
    for row in range(row_count):
        for column in range(column_count):
            u = backward_flow[row, column, 0] * np.float32(2)
            v = backward_flow[row, column, 1] * np.float32(2)
            u_floor = np.floor(u)
            v_floor = np.floor(v)
            u_fraction = u - u_floor
            v_fraction = v - v_floor
            xx = xy = yy = xt = yt = flow_residual = static_residual = np.float32(0)
            for y in range(2 * row, 2 * row + 2):
                y0 = min(max(y + int(v_floor), 0), height - 2)
                y_above = max(y - 1, 0)
                y_below = min(y + 1, height - 1)
                for x in range(2 * column, 2 * column + 2):
                    x0 = min(max(x + int(u_floor), 0), width - 2)
                    upper = previous[y0, x0] * (one - u_fraction) + previous[y0, x0 + 1] * u_fraction
                    lower = previous[y0 + 1, x0] * (one - u_fraction) + previous[y0 + 1, x0 + 1] * u_fraction
                    warp_error = current[y, x] - upper * (one - v_fraction) - lower * v_fraction
                    gradient_x = (current[y, min(x + 1, width - 1)] - current[y, max(x - 1, 0)]) * half
                    gradient_y = (current[y_below, x] - current[y_above, x]) * half
                    linearized_difference = warp_error + gradient_x * u + gradient_y * v
                    frame_difference = current[y, x] - previous[y, x]
                    xx += gradient_x * gradient_x
                    xy += gradient_x * gradient_y
                    yy += gradient_y * gradient_y
                    xt += gradient_x * linearized_difference
                    yt += gradient_y * linearized_difference
                    flow_residual += warp_error * warp_error
                    static_residual += frame_difference * frame_difference
            for index, total in enumerate((xx, xy, yy, xt, yt, flow_residual, static_residual)):
                moments[row, column, index] = total * quarter
    return moments


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _solve_lucas_kanade(
    moments: NDArray[np.float32],
    backward_flow: NDArray[np.float32],
    noise_power: float,
    noise_variance: float,
    registration_error_px: float,
) -> tuple[NDArray[np.int16], NDArray[np.uint8]]:
    """Return forward fixed-point vectors, scaled by their confidence, and the mask of cells with full confidence."""
    row_count, column_count, _ = backward_flow.shape
    vectors = np.zeros((row_count, column_count, 2), np.int16)
    mask = np.zeros((row_count, column_count), np.uint8)
    for row in range(row_count):
        for column in range(column_count):
            xx, xy, yy, xt, yt, flow_residual, static_residual = moments[row, column]
            noise_floor = noise_variance + registration_error_px * registration_error_px * (xx + yy)
            coarse_u = 2 * backward_flow[row, column, 0]
            coarse_v = 2 * backward_flow[row, column, 1]

            # Regularize towards the coarse flow. Where the image barely changed, patch matching is unreliable, and
            # the prior shrinks towards zero flow.
            shrinkage_denominator = static_residual * static_residual + 16 * noise_power * noise_power
            prior_weight = _REGULARIZATION_WEIGHT * static_residual * static_residual / shrinkage_denominator
            xx = xx + _REGULARIZATION_WEIGHT
            yy = yy + _REGULARIZATION_WEIGHT
            xt = xt + prior_weight * coarse_u
            yt = yt + prior_weight * coarse_v

            determinant = xx * yy - xy * xy
            u = (yy * xt - xy * yt) / determinant
            v = (xx * yt - xy * xt) / determinant

            # Confidence grows with the part of the frame difference that the refined flow explains beyond noise.
            du = u - coarse_u
            dv = v - coarse_v
            refinement_gain = min(xx * du * du + 2 * xy * du * dv + yy * dv * dv, 0.5 * flow_residual)
            explained_change = static_residual - flow_residual + refinement_gain - noise_floor
            total_change = static_residual + _CONFIDENCE_NOISE_WEIGHT * noise_power
            confidence = min(max(_CONFIDENCE_GAIN * explained_change / total_change - _CONFIDENCE_OFFSET, 0.0), 1.0)

            steps_per_backward_px = -confidence * STEPS_PER_CELL / 2
            vectors[row, column, 0] = min(max(round(u * steps_per_backward_px), -MAX_VECTOR_STEPS), MAX_VECTOR_STEPS)
            vectors[row, column, 1] = min(max(round(v * steps_per_backward_px), -MAX_VECTOR_STEPS), MAX_VECTOR_STEPS)
            mask[row, column] = 255 if confidence >= 1 else 0
    return vectors, mask
