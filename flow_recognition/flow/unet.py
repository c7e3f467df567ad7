"""The small U-Net of the segmentation networks. ``tools/segmenter`` trains their weights on rendered scenes."""

import math
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.flow.convolution import VECTOR_LANE_COUNT, convolve_image

UNET_LEVEL_COUNT = 3
"""Number of downsampling steps. The input's row count and column count must be multiples of two to this power."""
BOTTLENECK_LAYER_COUNT = 3
MASK_COUNT = 2
BLOCK_SIDE_PX = 4
"""`pack_blocks` maps a square of this many pixels along a side to one input position."""


def run_unet[Tensor: Any](input_features: Tensor, apply_layer: Callable[[str, Tensor], Tensor]) -> Tensor:
    """Run the U-Net's forward pass. Inference (NumPy) and training (PyTorch) share this definition.

    Args:
        input_features: Shape (..., rows, columns, channels). A position describes a square of pixels.
        apply_layer: Applies a convolution and its activation, given the layer's key in the weights file.

    Returns:
        Logits of shape (..., height, width, MASK_COUNT), one position per pixel.
    """
    # Encoder
    activations = apply_layer("in", input_features)
    skip_connections = []
    for level in range(UNET_LEVEL_COUNT):
        activations = apply_layer(f"down{level}", activations)
        skip_connections.append(activations)
        activations = apply_layer(f"fold{level}", space_to_depth(activations))

    # Bottleneck
    for index in range(BOTTLENECK_LAYER_COUNT):
        activations = apply_layer(f"middle{index}", activations)

    # Decoder
    for level in reversed(range(UNET_LEVEL_COUNT)):
        upsampled = depth_to_space(apply_layer(f"unfold{level}", activations))
        activations = apply_layer(f"up{level}", skip_connections[level] + upsampled)

    # Output head, with a skip connection from the input
    activations = apply_layer("mix", activations) + apply_layer("direct", input_features)
    logits = apply_layer("out", activations)
    return depth_to_space(logits, math.isqrt(logits.shape[-1] // MASK_COUNT))


def space_to_depth[Tensor: Any](image: Tensor) -> Tensor:
    """Move each 2x2 block into the channel axis: (..., rows, columns, c) to (..., rows / 2, columns / 2, 4 * c)."""
    *batch_shape, rows, columns, channels = image.shape
    blocks = image.reshape(*batch_shape, rows // 2, 2, columns // 2, 2 * channels).swapaxes(-2, -3)
    return blocks.reshape(*batch_shape, rows // 2, columns // 2, 4 * channels)  # type: ignore[no-any-return]


def depth_to_space[Tensor: Any](image: Tensor, side: int = 2) -> Tensor:
    """Move the channels into blocks of `side` x `side` positions (a pixel shuffle). It inverts `space_to_depth`."""
    *batch_shape, rows, columns, channels = image.shape
    blocks = image.reshape(*batch_shape, rows, columns, side, channels // side).swapaxes(-2, -3)
    return blocks.reshape(*batch_shape, side * rows, side * columns, -1)  # type: ignore[no-any-return]


@njit(cache=True, nogil=True, error_model="numpy")
def pack_blocks(pixel_planes: tuple[Float32Array, ...], half_planes: tuple[Float32Array, ...]) -> Float32Array:
    """Return a network input with one position for each block of pixels, shape (rows, columns, channels).

    Args:
        pixel_planes: Contiguous, each of shape (BLOCK_SIDE_PX * rows, BLOCK_SIDE_PX * columns).
        half_planes: Contiguous, with half that resolution.
    """
    height, width = pixel_planes[0].shape
    pixel_channel_count = len(pixel_planes) * BLOCK_SIDE_PX**2
    channel_count = pixel_channel_count + len(half_planes) * (BLOCK_SIDE_PX // 2) ** 2
    features = np.empty((height // BLOCK_SIDE_PX, width // BLOCK_SIDE_PX, channel_count), np.float32)
    _copy_blocks(pixel_planes, BLOCK_SIDE_PX, features, 0)
    _copy_blocks(half_planes, BLOCK_SIDE_PX // 2, features, pixel_channel_count)
    return features


@njit(inline="always")
def _copy_blocks(planes: tuple[Float32Array, ...], side: int, features: Float32Array, first_channel: int) -> None:
    for row in range(features.shape[0]):
        for plane_index, plane in enumerate(planes):
            for dy in range(side):
                source = plane[side * row + dy]
                channel = first_channel + (plane_index * side + dy) * side
                for column in range(features.shape[1]):
                    for dx in range(side):
                        features[row, column, np.uintp(channel + dx)] = source[np.uintp(side * column + dx)]


class UNet:
    """U-Net inference on the CPU.

    Args:
        layers: Each layer's weight matrix by name, in the layout of `convolve_image` but with any output count.
    """

    def __init__(self, layers: Mapping[str, NDArray[np.floating]]) -> None:
        self._layers: dict[str, tuple[Float32Array, int]] = {}
        for name, matrix in layers.items():
            output_count = matrix.shape[1]
            padded_matrix = np.pad(matrix, [(0, 0), (0, -output_count % VECTOR_LANE_COUNT)])
            self._layers[name] = (padded_matrix.astype(np.float32, "C"), output_count)

    def __call__(self, input_features: Float32Array) -> Float32Array:
        """Return the logits of the masks, shape (height, width, MASK_COUNT)."""
        return run_unet(input_features, self._apply_layer)

    def _apply_layer(self, name: str, image: Float32Array) -> Float32Array:
        """Apply one convolution, followed by a ReLU unless it is the output layer."""
        matrix, output_count = self._layers[name]
        min_activation = np.float32(-np.inf if name == "out" else 0)
        return convolve_image(np.ascontiguousarray(image), matrix, min_activation)[..., :output_count]


@cache
def load_unet(weights_path: Path) -> UNet:
    """Return the U-Net whose weights are in the file `weights_path`. The result is cached."""
    with np.load(weights_path) as layers:
        return UNet(layers)
