"""Input features of the segmentation U-Net: 32 channels for each flow cell of 2x2 pixels.

Channels 0 to 23 hold six features for each of the cell's four pixels, in row-major order:

    0  local contrast of the square root of brightness
    1  frame difference
    2  motion-compensated frame difference
    3  difference from the background model
    4  previous probability of the moving mask, warped by the flow
    5  previous probability of the subject mask, warped by the flow

Channels 24 to 31 describe the whole cell:

    24      fraction of pixels whose background is valid
    25      mean previous probability of the moving mask, not warped
    26, 27  interpolated flow (u, v)
    28      1 if the measured flow is confident, otherwise 0
    29      local mean of the square root of brightness
    30      deviation of the measured flow from the interpolated flow
    31      proximity to the image border, where an arm enters

The trained weights depend on this order and on every scale factor in this module.
"""

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.common.median import compute_median
from flow_recognition.flow.field import STEPS_PER_CELL

INPUT_FEATURE_COUNT = 32

# Planes of the segmenter's state, which has shape (STATE_PLANE_COUNT, height, width).
BACKGROUND_PLANE = 0
"""The background model: each pixel's brightness when it was last seen as background."""
BACKGROUND_VALID_PLANE = 1
"""1 where the pixel has been seen as background, otherwise 0."""
MOVING_PLANE = 2
"""The last probability that the pixel is moving."""
SUBJECT_PLANE = 3
"""The last probability that the pixel belongs to the subject."""
STATE_PLANE_COUNT = 4

_FEATURES_PER_PIXEL = 6
_BRIGHTNESS_CHANNELS = [_FEATURES_PER_PIXEL * pixel + feature for pixel in range(4) for feature in range(4)]
_SPEED_CHANNELS = [26, 27, 30]
_IS_COMPRESSED_CHANNEL = np.isin(np.arange(INPUT_FEATURE_COUNT), _BRIGHTNESS_CHANNELS + _SPEED_CHANNELS)
"""The channels to which a signed square root is applied."""

_NOISE_SAMPLE_STRIDE_PX = 6
_MIN_THRESHOLD_TO_MEDIAN_RATIO = 4
"""A pixel's change threshold is at least this multiple of the image's median absolute frame difference."""
_MIN_THRESHOLD_STEPS = 1.5
"""In an amplified image, it is also at least this many quantization steps: a codec changes flat blocks by one step."""
_THRESHOLD_AT_BLACK = 1.5
_THRESHOLD_PER_GREY_LEVEL = 0.03
"""Sensor noise and compression errors grow with brightness. Both constants are in units of the `noise` setting."""
_BOX_FILTER_SIZE = (9, 9)
_GLOBAL_FLOW_WEIGHT = 0.02
"""Weight of the region's mean flow in the interpolation; it takes over far from any confident vector."""

_unsigned = np.uint32
"""Index type for which Numba omits the check for negative indices."""


def detect_changed_pixels(
    current: Float32Array, previous: Float32Array, noise: float, gain: float
) -> tuple[Float32Array, NDArray[np.bool_]]:
    """Return each pixel's change threshold in grey levels, and whether its frame difference exceeds that."""
    subsample = np.s_[::_NOISE_SAMPLE_STRIDE_PX, ::_NOISE_SAMPLE_STRIDE_PX]
    differences = np.abs(current[subsample] - previous[subsample])
    min_threshold = _MIN_THRESHOLD_TO_MEDIAN_RATIO * compute_median(differences)
    if gain > 1:
        min_threshold = max(min_threshold, _MIN_THRESHOLD_STEPS * gain)
    return _threshold_frame_difference(current, previous, np.float32(noise), np.float32(min_threshold))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _threshold_frame_difference(
    current: Float32Array, previous: Float32Array, noise: np.float32, min_threshold: np.float32
) -> tuple[Float32Array, NDArray[np.bool_]]:
    thresholds = np.empty_like(current)
    is_changed = np.empty(current.shape, np.bool_)
    for y in range(current.shape[0]):
        for x in range(current.shape[1]):
            brightness = min(current[y, x], previous[y, x])
            noise_factor = brightness * np.float32(_THRESHOLD_PER_GREY_LEVEL) + np.float32(_THRESHOLD_AT_BLACK)
            threshold = max(noise_factor * noise, min_threshold)
            is_changed[y, x] = abs(current[y, x] - previous[y, x]) > threshold
            thresholds[y, x] = threshold
    return thresholds, is_changed


def compute_input_features(
    images: tuple[Float32Array, Float32Array],
    change_thresholds: Float32Array,
    state: Float32Array,
    flow: tuple[NDArray[np.int16], NDArray[np.uint8]],
    region: tuple[slice, ...],
    size_multiple: int,
) -> Float32Array:
    """Return the U-Net input for one region of interest, shape (rows, columns, INPUT_FEATURE_COUNT).

    Args:
        images: The current and the previous image, two pixels per cell.
        change_thresholds: The per-pixel thresholds from `detect_changed_pixels`.
        state: The segmenter's state planes.
        flow: Fixed-point vectors and confidence mask of the whole grid.
        region: Row slice and column slice in pixels, with even bounds.
        size_multiple: Rows and columns are zero-padded to a multiple of this many cells.
    """
    current, previous = images
    vectors, confidence_mask = flow
    cell_region = tuple(slice(axis.start // 2, axis.stop // 2) for axis in region)

    # Normalized convolution extends the confident flow over its gaps and beyond its edge. The result is the motion
    # that each pixel would have if it belonged to the subject.
    confidence = (confidence_mask[cell_region] > 0).astype(np.float32)[..., None]
    flow_px = vectors[cell_region] * np.float32(2 / STEPS_PER_CELL)
    weighted_flow = np.concatenate([flow_px, np.ones_like(confidence)], axis=2) * confidence
    local_flow = cv2.blur(cv2.blur(weighted_flow, _BOX_FILTER_SIZE), _BOX_FILTER_SIZE)
    global_flow = np.array(cv2.mean(weighted_flow)[:3], np.float32)
    smoothed_flow = local_flow + global_flow * np.float32(_GLOBAL_FLOW_WEIGHT)

    # The square root stabilizes the noise variance, which is smaller in dark regions.
    root_brightness = np.sqrt(np.maximum(current[region], 0))
    mean_root_brightness = np.asarray(cv2.blur(root_brightness, _BOX_FILTER_SIZE), np.float32)

    padded_shape = [length + -length % size_multiple for length in weighted_flow.shape[:2]]
    features = np.zeros((*padded_shape, INPUT_FEATURE_COUNT), np.float32)
    _fill_features(
        features,
        current,
        previous,
        change_thresholds,
        state,
        weighted_flow,
        smoothed_flow,
        root_brightness,
        mean_root_brightness,
        region[0].start,
        region[1].start,
    )
    return features


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _fill_features(
    features: Float32Array,
    current: Float32Array,
    previous: Float32Array,
    change_thresholds: Float32Array,
    state: Float32Array,
    weighted_flow: Float32Array,
    smoothed_flow: Float32Array,
    root_brightness: Float32Array,
    mean_root_brightness: Float32Array,
    top: int,
    left: int,
) -> None:
    """Write the channels listed in the module docstring into `features`, which must be zero on entry.

    `current`, `previous`, `change_thresholds` and `state` cover the whole image. The other arrays cover the region
    whose first pixel is (`left`, `top`). The two flow arrays have the channels (weight * u, weight * v, weight).
    """
    height, width = current.shape
    background = state[BACKGROUND_PLANE]
    background_valid = state[BACKGROUND_VALID_PLANE]
    moving_probability = state[MOVING_PLANE]
    subject_probability = state[SUBJECT_PLANE]
    is_compressed = _IS_COMPRESSED_CHANNEL[np.arange(features[0].size) % INPUT_FEATURE_COUNT]
    zero = np.float32(0)
    quarter = np.float32(0.25)
    # Bilinear interpolation also reads the next row and column.
    max_y = np.float32(height - 1.001)
    max_x = np.float32(width - 1.001)
    for row in range(weighted_flow.shape[0]):
        for column in range(weighted_flow.shape[1]):
            cell = features[row, column]
            weight = smoothed_flow[row, column, 2] + np.float32(1e-9)
            u = smoothed_flow[row, column, 0] / weight
            v = smoothed_flow[row, column, 1] / weight
            confidence = weighted_flow[row, column, 2]
            for pixel in range(4):
                region_y = _unsigned(2 * row + pixel // 2)
                region_x = _unsigned(2 * column + pixel % 2)
                y = _unsigned(top) + region_y
                x = _unsigned(left) + region_x
                source_y = min(max(np.float32(y) - v, zero), max_y)
                source_x = min(max(np.float32(x) - u, zero), max_x)
                brightness = current[y, x]
                scale = np.float32(0.1) / change_thresholds[y, x]
                offset = _FEATURES_PER_PIXEL * pixel
                cell[offset] = root_brightness[region_y, region_x] - mean_root_brightness[region_y, region_x]
                cell[offset + 1] = (brightness - previous[y, x]) * scale
                cell[offset + 2] = (brightness - interpolate_bilinear(previous, source_y, source_x)) * scale
                cell[offset + 3] = (brightness - background[y, x]) * scale * background_valid[y, x]
                cell[offset + 4] = interpolate_bilinear(moving_probability, source_y, source_x)
                cell[offset + 5] = interpolate_bilinear(subject_probability, source_y, source_x)
                cell[24] += background_valid[y, x] * quarter
                cell[25] += moving_probability[y, x] * quarter
            cell[26] = u * quarter
            cell[27] = v * quarter
            cell[28] = confidence
            cell[29] = mean_root_brightness[2 * row, 2 * column] / 8 - 1
            flow_deviation = abs(weighted_flow[row, column, 0] - u) + abs(weighted_flow[row, column, 1] - v)
            cell[30] = confidence * flow_deviation * quarter
            cell_y = top + 2 * row
            cell_x = left + 2 * column
            border_distance_px = min(cell_y, cell_x, height - cell_y, width - cell_x)
            cell[31] = 24 / (16 + border_distance_px)
        _compress_range(features[row].ravel(), is_compressed)


@njit(inline="always")
def _compress_range(values: Float32Array, is_compressed: NDArray[np.bool_]) -> None:
    """Apply a clipped, signed square root in place where `is_compressed`. As a separate loop, it vectorizes."""
    for index in range(len(values)):
        root = min(np.sqrt(abs(values[index]) + np.float32(0.01)) - np.float32(0.1), np.float32(3))
        values[index] = np.copysign(root, values[index]) if is_compressed[index] else values[index]


@njit(inline="always")
def interpolate_bilinear(image: Float32Array, y: float | np.float32, x: float | np.float32) -> np.float32:
    """Sample `image` at a position that lies before its last row and its last column."""
    y0 = _unsigned(y)
    x0 = _unsigned(x)
    y_fraction = y - np.float32(y0)
    x_fraction = x - np.float32(x0)
    y1 = y0 + _unsigned(1)
    x1 = x0 + _unsigned(1)
    upper = image[y0, x0] + (image[y0, x1] - image[y0, x0]) * x_fraction
    lower = image[y1, x0] + (image[y1, x1] - image[y1, x0]) * x_fraction
    return np.float32(upper + (lower - upper) * y_fraction)
