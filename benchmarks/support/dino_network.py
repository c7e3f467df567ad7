"""DINOv2-small, which is downloaded from Hugging Face on first use."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModel

PATCH_SIDE_PX = 14
_MODEL_NAME = "facebook/dinov2-small"
_IMAGENET_MEAN = torch.tensor([0.485, 0.456, 0.406])[:, None, None]
_IMAGENET_STD = torch.tensor([0.229, 0.224, 0.225])[:, None, None]


def compute_image_features(images: Sequence[NDArray[np.uint8]]) -> np.ndarray:
    """Return unit feature vectors of shape (images, dimensions) for BGR `images` of one size."""
    network = _load_network("sdpa")
    with torch.inference_mode():
        features = network(pixel_values=_normalize_images(images)).pooler_output
        return np.asarray(torch.nn.functional.normalize(features).numpy())


def compute_patch_features(images: Sequence[NDArray[np.uint8]]) -> tuple[np.ndarray, np.ndarray]:
    """Return the features and the saliency of every patch of BGR `images` of one size.

    Returns:
        Unit feature vectors of shape (images, rows, columns, dimensions), and the class token's attention in the last
        layer, of shape (images, rows, columns).
    """
    network = _load_network("eager")  # Only this implementation returns the attention weights.
    height, width = images[0].shape[:2]
    grid_shape = (len(images), height // PATCH_SIDE_PX, width // PATCH_SIDE_PX)
    with torch.inference_mode():
        output = network(pixel_values=_normalize_images(images), output_attentions=True)
        features = torch.nn.functional.normalize(output.last_hidden_state[:, 1:], dim=2)
        saliency = output.attentions[-1][:, :, 0, 1:].mean(dim=1)
        return features.numpy().reshape(*grid_shape, -1), saliency.numpy().reshape(grid_shape)


@cache
def _load_network(attention_implementation: str) -> torch.nn.Module:
    return AutoModel.from_pretrained(_MODEL_NAME, attn_implementation=attention_implementation).eval()


def _normalize_images(images: Sequence[NDArray[np.uint8]]) -> torch.Tensor:
    """Return the network's input, of shape (images, RGB, height, width)."""
    bgr_images = torch.from_numpy(np.array(images)).permute(0, 3, 1, 2)
    return (bgr_images.flip(1) / 255 - _IMAGENET_MEAN) / _IMAGENET_STD
