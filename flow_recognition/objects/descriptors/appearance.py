"""The appearance within an object's mask: histograms of colour and texture, and their layout on the polar grid.

Colours are chromaticities and luminances are relative to the object's mean, so neither depends on the exposure. Only
the brightness histogram does. Histograms are stored as square roots, so that their Euclidean distance is Hellinger's.
"""

import math

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.flow.color_features import compress_signed
from flow_recognition.objects.descriptors.components import ByteMask
from flow_recognition.objects.descriptors.signature import ANGLE_COUNT, RING_COUNT, locate_mass, sample_polar

_CHROMA_BIN_COUNT = 7
_CHROMA_BIN_WIDTH = 0.4
_SHADE_BIN_COUNT = 4
"""The bins of relative luminance in the joint colour histogram."""
_SHADE_BIN_WIDTH = 0.6
_LEVEL_BIN_COUNT = 16
_CONTRAST_BIN_WIDTH = 0.2
_GRADIENT_BIN_COUNT = 8
_DIRECTION_BIN_COUNT = 4

APPEARANCE_DTYPE = np.dtype(
    [
        ("luminance_layout", np.uint8, (RING_COUNT, ANGLE_COUNT)),
        ("chroma_layout", np.uint8, (2, RING_COUNT // 2, ANGLE_COUNT // 2)),
        ("color", np.uint8, _SHADE_BIN_COUNT * _CHROMA_BIN_COUNT**2),
        ("contrast", np.uint8, _LEVEL_BIN_COUNT),
        ("brightness", np.uint8, _LEVEL_BIN_COUNT),
        ("texture", np.uint8, _GRADIENT_BIN_COUNT * _DIRECTION_BIN_COUNT),
        ("has_image", np.bool_),
        ("has_color", np.bool_),
        ("padding", np.uint8, 26),
    ]
)
"""The size of a record is that of two planes of a signature. All zero means that there was no image."""
LAYOUT_ZERO_LEVEL = 128
_LAYOUT_STEPS_PER_UNIT = 60

_BLACK_LEVEL = 4
_RELATIVE_BLACK_LEVEL = 0.15
"""Both are added to the luminance, the second times its mean. Dark pixels have unreliable ratios."""
_EDGE_KERNEL_PX = (5, 5)
_MIN_TEXTURE_STEP_PX = 1.0
_TEXTURE_STEPS_PER_RADIUS = 12
_TEXTURE_SIGMA_STEPS = 0.6
_MIN_CHROMA_LEVELS = 3
"""An image in which no pixel is further from grey is monochrome."""


def compute_appearance(image: NDArray[np.uint8], mask: ByteMask) -> NDArray[np.uint8]:
    """Return the `APPEARANCE_DTYPE` record of the object within ``mask`` in a BGR ``image``, as two planes of bytes."""
    occupancy = mask * np.float32(1 / 255)
    centroid, radius_px = locate_mass(occupancy)
    # Pixels near the mask's edge may be background, or mixed with it.
    weights = np.asarray(occupancy * cv2.blur(occupancy, _EDGE_KERNEL_PX) ** 4, np.float32)
    planes, brightness, has_color = _convert_pixels(image, weights)

    step_px = max(radius_px / _TEXTURE_STEPS_PER_RADIUS, _MIN_TEXTURE_STEP_PX)
    smoothed_luminance = np.asarray(
        cv2.GaussianBlur(planes[..., 0], (0, 0), _TEXTURE_SIGMA_STEPS * step_px), np.float32
    )
    color, contrast, texture = _accumulate_histograms(planes, weights, smoothed_luminance, tuple(centroid), step_px)

    deviations = (planes - np.array(_compute_means(planes, weights), np.float32)) * weights[..., None]
    layouts = sample_polar(deviations, centroid, radius_px)
    chroma_layout = cv2.resize(layouts[..., 1:], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)

    record = np.zeros((), APPEARANCE_DTYPE)
    record["luminance_layout"] = _quantize_layout(layouts[..., 0])
    record["chroma_layout"] = _quantize_layout(chroma_layout.transpose(2, 0, 1))
    for name, histogram in (("color", color), ("contrast", contrast), ("brightness", brightness), ("texture", texture)):
        record[name] = np.rint(255 * np.sqrt(histogram.ravel() / histogram.sum()))
    record["has_image"] = True
    record["has_color"] = has_color
    return record.reshape(1).view(np.uint8).reshape(2, RING_COUNT, ANGLE_COUNT)


def get_appearance_records(descriptors: NDArray[np.uint8]) -> NDArray[np.void]:
    """Return the records of fused ``descriptors``, whose shape is (views, 4, rings, angles), without a copy."""
    return descriptors[:, 2:].reshape(len(descriptors), -1).view(APPEARANCE_DTYPE)[:, 0]


def sum_over_shades(color_histograms: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return the histograms of chroma alone, given joint ones of shape (views, bins)."""
    roots = color_histograms.reshape(len(color_histograms), _SHADE_BIN_COUNT, -1).astype(np.float32)
    return np.asarray(np.sqrt(np.square(roots).sum(axis=1)).clip(max=255).round(), np.uint8)


def _compute_means(planes: Float32Array, weights: Float32Array) -> Float32Array:
    return np.asarray(weights.ravel() @ planes.reshape(weights.size, -1) / weights.sum())


def _quantize_layout(layout: NDArray[np.generic]) -> NDArray[np.uint8]:
    levels = LAYOUT_ZERO_LEVEL + _LAYOUT_STEPS_PER_UNIT * layout.astype(np.float32)
    return np.asarray(np.rint(levels).clip(0, 255), np.uint8)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _convert_pixels(image: NDArray[np.uint8], weights: Float32Array) -> tuple[Float32Array, Float32Array, bool]:
    """Return log relative luminance and two chroma planes, the brightness histogram, and whether there is colour."""
    height, width, _ = image.shape
    planes = np.empty((height, width, 3), np.float32)
    brightness = np.zeros(_LEVEL_BIN_COUNT, np.float32)
    weighted_sum = np.float32(0)
    for y in range(height):
        for x in range(width):
            luminance = np.float32(0.114 * image[y, x, 0] + 0.587 * image[y, x, 1] + 0.299 * image[y, x, 2])
            planes[y, x, 0] = luminance
            if weights[y, x]:
                weighted_sum += weights[y, x] * luminance
                position = (_LEVEL_BIN_COUNT - 1) * np.sqrt(luminance / 255)
                index, fraction = _split_position(position, _LEVEL_BIN_COUNT)
                brightness[index] += weights[y, x] * (1 - fraction)
                brightness[index + 1] += weights[y, x] * fraction
    mean_luminance = weighted_sum / weights.sum()
    black_level = np.float32(_BLACK_LEVEL + _RELATIVE_BLACK_LEVEL * mean_luminance)

    max_chroma = np.float32(0)
    for y in range(height):
        for x in range(width):
            luminance = planes[y, x, 0]
            blue_difference = np.float32(image[y, x, 0]) - luminance
            red_difference = np.float32(image[y, x, 2]) - luminance
            max_chroma = max(max_chroma, abs(blue_difference), abs(red_difference))
            chroma_scale = np.float32(3) / (luminance + black_level)
            planes[y, x, 0] = np.log((luminance + black_level) / (mean_luminance + black_level))
            planes[y, x, 1] = compress_signed(blue_difference * chroma_scale)
            planes[y, x, 2] = compress_signed(red_difference * chroma_scale)
    return planes, brightness, bool(max_chroma >= _MIN_CHROMA_LEVELS)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _accumulate_histograms(
    planes: Float32Array, weights: Float32Array, luminance: Float32Array, centroid: tuple[float, float], step_px: float
) -> tuple[Float32Array, Float32Array, Float32Array]:
    """Return the colour, contrast and texture histograms. A pixel is shared linearly between adjacent bins.

    The texture histogram has the gradient's magnitude per ``step_px``, and its direction relative to the centroid.
    """
    color = np.zeros((_SHADE_BIN_COUNT, _CHROMA_BIN_COUNT, _CHROMA_BIN_COUNT), np.float32)
    contrast = np.zeros(_LEVEL_BIN_COUNT, np.float32)
    texture = np.full((_GRADIENT_BIN_COUNT, _DIRECTION_BIN_COUNT), 1e-9, np.float32)
    for y in range(1, weights.shape[0] - 1):
        for x in range(1 + y % 2, weights.shape[1] - 1, 2):
            weight = weights[y, x]
            if not weight:
                continue
            level, level_fraction = _split_centred(planes[y, x, 0] / _CONTRAST_BIN_WIDTH, _LEVEL_BIN_COUNT)
            shade, shade_fraction = _split_centred(planes[y, x, 0] / _SHADE_BIN_WIDTH, _SHADE_BIN_COUNT)
            blue, blue_fraction = _split_centred(planes[y, x, 1] / _CHROMA_BIN_WIDTH, _CHROMA_BIN_COUNT)
            red, red_fraction = _split_centred(planes[y, x, 2] / _CHROMA_BIN_WIDTH, _CHROMA_BIN_COUNT)
            dx = luminance[y, x + 1] - luminance[y, x - 1]
            dy = luminance[y + 1, x] - luminance[y - 1, x]
            magnitude = math.sqrt(dx * dx + dy * dy)
            strength, strength_fraction = _split_position(2 * math.log1p(25 * step_px * magnitude), _GRADIENT_BIN_COUNT)
            radial_x = x - centroid[0]
            radial_y = y - centroid[1]
            squared_cosine = (dx * radial_x + dy * radial_y) ** 2 / (magnitude**2 * (radial_x**2 + radial_y**2) + 1e-12)
            direction, direction_fraction = _split_position(
                (_DIRECTION_BIN_COUNT - 1) * squared_cosine, _DIRECTION_BIN_COUNT
            )
            for first in range(2):
                contrast[level + first] += weight * _get_bin_weight(level_fraction, first)
                for second in range(2):
                    texture_weight = _get_bin_weight(strength_fraction, first) * _get_bin_weight(
                        direction_fraction, second
                    )
                    texture[strength + first, direction + second] += weight * weight * texture_weight
                    chroma_weight = (
                        weight * _get_bin_weight(blue_fraction, first) * _get_bin_weight(red_fraction, second)
                    )
                    color[shade, blue + first, red + second] += chroma_weight * (1 - shade_fraction)
                    color[shade + 1, blue + first, red + second] += chroma_weight * shade_fraction
    return color, contrast, texture


@njit(inline="always")
def _split_position(position: float, bin_count: int) -> tuple[int, float]:
    """Return the lower of the two bins around ``position``, and the fraction that the upper one gets."""
    clamped_position = min(max(position, 0.0), bin_count - 1.001)
    return int(clamped_position), clamped_position - int(clamped_position)


@njit(inline="always")
def _split_centred(position: float, bin_count: int) -> tuple[int, float]:
    """As `_split_position`, for a position relative to the histogram's centre."""
    return _split_position(position + (bin_count - 1) / 2, bin_count)


@njit(inline="always")
def _get_bin_weight(upper_fraction: float, bin_offset: int) -> float:
    return upper_fraction if bin_offset else 1 - upper_fraction
