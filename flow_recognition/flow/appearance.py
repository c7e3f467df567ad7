"""Appearance change: the image's oriented edges and local contrast, wherever the image has changed.

Black 1999 proposes appearance change beside the flow. The flow of a hand or of a frontal walker is a blob, and the
appearance gives its shape. A static background has none, so a model does not learn the room.

Stored encoders were trained on these values: a change to a constant needs a new version of the model file format.
"""

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.flow.change_detection import ChangedRegion
from flow_recognition.flow.field import APPEARANCE_CHANNEL_COUNT, BLOCK_SIDE_CELLS
from flow_recognition.flow.refinement import compute_min_detectable_change

EDGE_ORIENTATION_COUNT = APPEARANCE_CHANNEL_COUNT - 1
QUANTIZATION_STEPS = 127

_BLOCK_SIDE_PX = 2 * BLOCK_SIDE_CELLS
_HALF_STRENGTH_DIFFERENCE = np.float32(45)
"""The central difference, in grey levels, of an edge of half the maximum strength."""
_SURROUND_SIZE_BLOCKS = 9, 9
_HALF_CONTRAST_DIFFERENCE = np.float32(40)
"""The difference from its surround, in grey levels, of a block of half the maximum contrast."""
_GATE_OFFSET = 0.5
_GATE_GAIN = 2
"""The gate opens linearly from a quarter to three quarters of the least change that flow can detect."""


def compute_appearance_change(
    image: Float32Array, change: ChangedRegion, noise: float, block_shape: tuple[int, int]
) -> NDArray[np.int8]:
    """Return `FlowField.appearance`.

    Args:
        image: The current image, at two pixels per cell.
        change: Its difference from the previous image, without ego-motion compensation.
        noise: The `noise` setting, in grey levels.
        block_shape: Row count and column count of the grid of blocks.
    """
    # With a moving camera the median change is not noise, and would hide the subjects straight ahead.
    min_change = compute_min_detectable_change(noise, min(change.noise_variance, noise**2))
    gates = np.clip(change.squared_change * np.float32(_GATE_GAIN / min_change) - np.float32(_GATE_OFFSET), 0, 1)
    appearance = np.zeros((*block_shape, APPEARANCE_CHANNEL_COUNT), np.int8)
    _accumulate_edges(image, gates, appearance)
    block_gates = _average_blocks(gates, block_shape, BLOCK_SIDE_CELLS)
    brightness = _average_blocks(image, block_shape, _BLOCK_SIDE_PX)
    difference = brightness - cv2.blur(brightness, _SURROUND_SIZE_BLOCKS)
    contrast = difference / (np.abs(difference) + _HALF_CONTRAST_DIFFERENCE)
    appearance[..., EDGE_ORIENTATION_COUNT] = QUANTIZATION_STEPS * block_gates * contrast
    return appearance


def _average_blocks(values: Float32Array, block_shape: tuple[int, int], block_side: int) -> Float32Array:
    row_count, column_count = block_shape
    cropped = values[: row_count * block_side, : column_count * block_side]
    return np.asarray(cv2.resize(cropped, (column_count, row_count), interpolation=cv2.INTER_AREA), np.float32)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _accumulate_edges(image: Float32Array, gates: Float32Array, edges: NDArray[np.int8]) -> None:
    """Fill ``edges`` with the square root of every block's mean gated strength. ``gates`` has one value per cell."""
    height, width = image.shape
    row_count, column_count, _ = edges.shape
    column_sums = np.empty((EDGE_ORIENTATION_COUNT, width), np.float32)
    pixel_gates = np.empty(width, np.float32)
    for row in range(row_count):
        column_sums[:] = 0
        for y in range(max(row * _BLOCK_SIDE_PX, 1), min((row + 1) * _BLOCK_SIDE_PX, height - 1)):
            if gates[y // 2].any():
                for x in range(width):
                    pixel_gates[x] = gates[y // 2, x // 2]
                _add_row_strengths(image[y - 1], image[y], image[y + 1], pixel_gates, column_sums)
        for orientation in range(EDGE_ORIENTATION_COUNT):
            for column in range(column_count):
                total = np.float32(0)
                for x in range(column * _BLOCK_SIDE_PX, min((column + 1) * _BLOCK_SIDE_PX, width)):
                    total += column_sums[orientation, x]
                edges[row, column, orientation] = QUANTIZATION_STEPS * np.sqrt(total) / _BLOCK_SIDE_PX


@njit(inline="always")
def _add_row_strengths(
    above: Float32Array, centre: Float32Array, below: Float32Array, gates: Float32Array, sums: Float32Array
) -> None:
    """Add one image row to ``sums``, of shape (orientations, width).

    The orientations are the positive and negative parts of the cosine and the sine of twice the gradient's angle.
    """
    zero = np.float32(0)
    for x in range(len(centre) - 2):
        dx = centre[x + 2] - centre[x]
        dy = below[x + 1] - above[x + 1]
        weight = gates[x + 1] / (dx * dx + dy * dy + _HALF_STRENGTH_DIFFERENCE * _HALF_STRENGTH_DIFFERENCE)
        cosine = weight * (dx * dx - dy * dy)
        sine = weight * (dx + dx) * dy
        sums[0, x + 1] += max(cosine, zero)
        sums[1, x + 1] += max(-cosine, zero)
        sums[2, x + 1] += max(sine, zero)
        sums[3, x + 1] += max(-sine, zero)
