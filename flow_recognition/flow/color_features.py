"""Colour inputs of the segmentation networks: exposure-normalized colours, and their foreground likelihood."""

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array

COLOR_CHANNEL_COUNT = 3

_HOT_PIXEL_FRACTION = 0.005
_MIN_PEAK_LEVEL = 24
"""Limits the gain, so that the noise of a black image does not become texture."""
_CHROMA_OFFSET = 0.08
"""Is added to the luminance, relative to the peak, by which chroma is divided. Dark pixels have unreliable chroma."""
_LUMINANCE_BIN_COUNT = 10
_CHROMA_BIN_COUNT = 11
_CHROMA_BINS_PER_UNIT = 4.5
_MIN_BIN_PROBABILITY = 0.002


def shrink_image(image: NDArray[np.uint8], size: tuple[int, int]) -> NDArray[np.uint8]:
    """Return `image` at `size` (width, height), without aliasing."""
    # OpenCV halves ten times as fast as it averages over any other ratio.
    while image.shape[0] > 1.5 * size[1] and image.shape[1] > 1.5 * size[0]:
        even_crop = image[: image.shape[0] // 2 * 2, : image.shape[1] // 2 * 2]
        image = np.asarray(cv2.resize(even_crop, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), np.uint8)
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_LINEAR), np.uint8)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def normalize_colors(image: NDArray[np.uint8]) -> Float32Array:
    """Return the luminance and two chroma channels of a BGR image, each of order one and invariant to exposure."""
    height, width, _ = image.shape
    level_counts = np.zeros(256, np.intp)
    for y in range(0, height, 2):
        for x in range(0, width, 2):
            level_counts[max(image[y, x, 0], image[y, x, 1], image[y, x, 2])] += 1
    cumulative_counts = level_counts.cumsum()
    peak_level = np.searchsorted(cumulative_counts, (1 - _HOT_PIXEL_FRACTION) * cumulative_counts[-1])
    gain = np.float32(1 / max(peak_level, _MIN_PEAK_LEVEL))

    colors = np.empty((height, width, COLOR_CHANNEL_COUNT), np.float32)
    for y in range(height):
        for x in range(width):
            blue = gain * np.float32(image[y, x, 0])
            green = gain * np.float32(image[y, x, 1])
            red = gain * np.float32(image[y, x, 2])
            luminance = np.float32(0.114) * blue + np.float32(0.587) * green + np.float32(0.299) * red
            chroma_scale = np.float32(3) / (luminance + np.float32(_CHROMA_OFFSET))
            colors[y, x, 0] = np.float32(5) * np.sqrt(min(luminance, np.float32(1.2))) - np.float32(3.2)
            colors[y, x, 1] = compress_signed((blue - luminance) * chroma_scale)
            colors[y, x, 2] = compress_signed((red - luminance) * chroma_scale)
    return colors


@njit(inline="always")
def compress_signed(value: np.float32) -> np.float32:
    """Return a signed square root that has a slope of one at zero."""
    return np.float32(value / (np.sqrt(abs(value) + np.float32(0.25)) + np.float32(0.5)))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def quantize_colors(colors: Float32Array) -> NDArray[np.uint16]:
    """Return the histogram bin of every pixel of the result of `normalize_colors`."""
    height, width, _ = colors.shape
    bins = np.empty((height, width), np.uint16)
    for y in range(height):
        for x in range(width):
            index = min(int((colors[y, x, 0] + np.float32(3.2)) * np.float32(2)), _LUMINANCE_BIN_COUNT - 1)
            for channel in (1, 2):
                position = colors[y, x, channel] * np.float32(_CHROMA_BINS_PER_UNIT) + np.float32(_CHROMA_BIN_COUNT / 2)
                index = index * _CHROMA_BIN_COUNT + min(max(int(position), 0), _CHROMA_BIN_COUNT - 1)
            bins[y, x] = index
    return bins


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def compute_color_log_ratios(
    bins: NDArray[np.uint16], foreground_weights: Float32Array, background_weights: Float32Array
) -> Float32Array:
    """Return for every pixel half the log ratio of its colour's foreground and background probability.

    Args:
        bins: From `quantize_colors`.
        foreground_weights: The weight of every pixel in the foreground histogram.
        background_weights: The same for the background histogram.
    """
    foreground, background = np.zeros((2, _LUMINANCE_BIN_COUNT * _CHROMA_BIN_COUNT**2), np.float32)
    height, width = bins.shape
    for y in range(height):
        for x in range(y % 2, width, 2):
            foreground[bins[y, x]] += foreground_weights[y, x]
            background[bins[y, x]] += background_weights[y, x]
    foreground = foreground / (foreground.sum() + np.float32(1)) + np.float32(_MIN_BIN_PROBABILITY)
    background = background / (background.sum() + np.float32(1)) + np.float32(_MIN_BIN_PROBABILITY)
    bin_log_ratios = np.float32(0.5) * np.log(foreground / background)
    log_ratios = np.empty((height, width), np.float32)
    for y in range(height):
        for x in range(width):
            log_ratios[y, x] = bin_log_ratios[bins[y, x]]
    return log_ratios
