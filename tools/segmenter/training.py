"""Train a U-Net's weights with PyTorch."""

from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from flow_recognition.common.array_types import Float32Array
from flow_recognition.common.storage import atomic_output
from flow_recognition.flow.unet import BOTTLENECK_LAYER_COUNT, MASK_COUNT, UNET_LEVEL_COUNT, run_unet
from tools.muon import Muon

_HEAD_CHANNEL_COUNT = 32
_INITIAL_RESIDUAL_SCALE = 0.3

# Optimization
_PEAK_LEARNING_RATE = 4e-3
_WEIGHT_DECAY = 0.03
_MAX_GRADIENT_NORM = 1

# Loss
_IOU_SMOOTHING_PX = 10
_AREA_OFFSET_PX = 1500  # Bounds the weight of a small or empty mask's cross-entropy.
_LOSS_DIVISOR = 10


class Architecture(NamedTuple):
    """The sizes of a U-Net.

    Attributes:
        input_count: The channels of the input.
        level_channel_counts: The channels of each level, from the finest to the bottleneck.
        block_side_px: An input position gives a square of this many output pixels along a side.
    """

    input_count: int
    level_channel_counts: tuple[int, ...]
    block_side_px: int


class _LayerShape(NamedTuple):
    kernel_size: int
    input_count: int
    output_count: int


class UNetTrainer:
    """Holds a U-Net's parameters and their optimizers."""

    def __init__(self, architecture: Architecture) -> None:
        self._weights: dict[str, torch.Tensor] = {}
        self._biases: dict[str, torch.Tensor] = {}
        for name, shape in _compute_layer_shapes(architecture).items():
            self._weights[name] = _initialize_weights(shape).requires_grad_()
            self._biases[name] = torch.zeros(shape.output_count, requires_grad=True)
        self._weight_optimizer = Muon(self._weights.values(), _WEIGHT_DECAY)
        self._bias_optimizer = torch.optim.Adam(self._biases.values())

    @property
    def layers(self) -> dict[str, NDArray[np.float32]]:
        """Each layer's matrix in the layout of `UNet`, with the biases in the last row."""
        return {
            name: torch.vstack([weights, self._biases[name]]).detach().numpy()
            for name, weights in self._weights.items()
        }

    def train_step(
        self, features: Float32Array, true_masks: NDArray[np.uint8], progress: float
    ) -> tuple[Float32Array, Float32Array]:
        """Take one optimizer step.

        Args:
            features: Shape (batch, rows, columns, channels).
            true_masks: Shape (batch, height, width, MASK_COUNT), from 0 to 255.
            progress: The fraction of the whole training that is done.

        Returns:
            The logits before the step, with the shape of `true_masks`, and their soft IoUs, shape (batch, MASK_COUNT).
        """
        logits = run_unet(torch.from_numpy(features), self._apply_layer)
        targets = _flatten_pixels(torch.from_numpy(true_masks)) / 255
        loss, ious = _compute_loss_and_ious(_flatten_pixels(logits), targets)
        loss.backward()
        self._update_parameters(progress)
        return logits.detach().numpy(), ious.detach().numpy()

    def save_weights(self, path: Path) -> None:
        """Write the weights to `path` atomically, in half precision."""
        layers = {name: matrix.astype(np.float16) for name, matrix in self.layers.items()}
        with atomic_output(path) as temporary_path:
            np.savez_compressed(temporary_path, **layers)  # type: ignore[arg-type]

    def _update_parameters(self, progress: float) -> None:
        """Apply the gradients. The learning rate has a linear warm-up, a plateau and a linear decay."""
        torch.nn.utils.clip_grad_norm_([*self._weights.values(), *self._biases.values()], _MAX_GRADIENT_NORM)
        warm_up_factor = 0.1 + 200 * progress
        decay_factor = 1.25 * (1 - progress)
        learning_rate = _PEAK_LEARNING_RATE * min(warm_up_factor, 1, decay_factor)
        self._weight_optimizer.update_weights(learning_rate)
        self._bias_optimizer.param_groups[0]["lr"] = learning_rate / 2
        self._bias_optimizer.step()
        self._bias_optimizer.zero_grad()

    def _apply_layer(self, name: str, images: torch.Tensor) -> torch.Tensor:
        """Convolve `images`, shape (batch, rows, columns, channels), and apply a ReLU except in the output layer."""
        weights = self._weights[name]
        input_count = images.shape[-1]
        kernel_size = round((len(weights) / input_count) ** 0.5)
        if kernel_size == 1:
            outputs = functional.linear(images, weights.T, self._biases[name])
        else:
            kernel = weights.reshape(kernel_size, kernel_size, input_count, -1).permute(3, 2, 0, 1)
            channels_first = functional.conv2d(images.permute(0, 3, 1, 2), kernel, self._biases[name], padding=1)
            outputs = channels_first.permute(0, 2, 3, 1)
        return outputs if name == "out" else outputs.relu()


def _compute_layer_shapes(architecture: Architecture) -> dict[str, _LayerShape]:
    """Return the shape of every layer of `run_unet`, by its key in the weights file."""
    top_channels = architecture.level_channel_counts[0]
    bottleneck_channels = architecture.level_channel_counts[UNET_LEVEL_COUNT]
    shapes = {
        "in": _LayerShape(1, architecture.input_count, top_channels),
        "mix": _LayerShape(1, top_channels, _HEAD_CHANNEL_COUNT),
        "direct": _LayerShape(1, architecture.input_count, _HEAD_CHANNEL_COUNT),
        "out": _LayerShape(1, _HEAD_CHANNEL_COUNT, MASK_COUNT * architecture.block_side_px**2),
    }
    for level, (channels, coarser_channels) in enumerate(pairwise(architecture.level_channel_counts)):
        shapes[f"down{level}"] = _LayerShape(3, channels, channels)
        shapes[f"up{level}"] = _LayerShape(3, channels, channels)
        shapes[f"fold{level}"] = _LayerShape(1, 4 * channels, coarser_channels)
        shapes[f"unfold{level}"] = _LayerShape(1, coarser_channels, 4 * channels)
    for index in range(BOTTLENECK_LAYER_COUNT):
        shapes[f"middle{index}"] = _LayerShape(3, bottleneck_channels, bottleneck_channels)
    return shapes


def _initialize_weights(shape: _LayerShape) -> torch.Tensor:
    """Return random weights."""
    kernel_size, input_count, output_count = shape
    weights = torch.randn(kernel_size**2 * input_count, output_count) / (kernel_size * input_count**0.5)
    if kernel_size == 3:  # Close to the identity, so that a deep stack initially behaves like a shallow one.
        weights *= _INITIAL_RESIDUAL_SCALE
        centre_tap_rows = slice(4 * input_count, 5 * input_count)
        weights[centre_tap_rows] += torch.eye(input_count)
    return weights


def _flatten_pixels(images: torch.Tensor) -> torch.Tensor:
    """Convert shape (batch, rows, columns, masks) to floats of shape (batch, masks, pixels)."""
    return images.permute(0, 3, 1, 2).contiguous().float().flatten(2)


def _compute_loss_and_ious(logits: torch.Tensor, targets: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the sum of the area-normalized cross-entropy and the IoU loss, and the soft IoUs, shape (batch, masks)."""
    probabilities = logits.sigmoid()
    true_areas = targets.sum(2)
    intersections = (probabilities * targets).sum(2)
    unions = probabilities.sum(2) + true_areas - intersections
    ious = (intersections + _IOU_SMOOTHING_PX) / (unions + _IOU_SMOOTHING_PX)
    cross_entropies = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none").sum(2)
    losses = cross_entropies / (true_areas + _AREA_OFFSET_PX) + 1 - ious
    return losses.sum() / _LOSS_DIVISOR, ious
