"""A square crop around an object at a fixed resolution, and the network input that is computed from it.

The trained weights depend on the order of the planes and on every scale factor in this module.
"""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array, Float64Array
from flow_recognition.flow.color_features import compute_color_log_ratios, normalize_colors, quantize_colors
from flow_recognition.flow.field import STEPS_PER_CELL, FlowField
from flow_recognition.flow.parallax_features import decompose_flow
from flow_recognition.flow.unet import BLOCK_SIDE_PX, pack_blocks
from flow_recognition.objects.descriptors.components import ByteMask

CROP_SIDE_PX = 96
CROP_FEATURE_COUNT = 7 * BLOCK_SIDE_PX**2 + 8 * (BLOCK_SIDE_PX // 2) ** 2
"""Seven planes at the crop's resolution, and eight at half of it."""

_HALF_SIDE_PX = CROP_SIDE_PX // 2
_MARGIN_FACTOR = 1.35
"""The side of a crop, relative to the longest side of the mask that it is centred on."""
_MIN_SIDE_MASK_PX = 32
_MAX_UNFILTERED_STEP_PX = 1.6
_CENTRE_SIGMA = 0.35

_Y, _X = (np.indices((CROP_SIDE_PX, CROP_SIDE_PX), np.float32) + np.float32(0.5)) / _HALF_SIDE_PX - 1
_CENTRE_WEIGHTS = np.exp((_X**2 + _Y**2) / np.float32(-2 * _CENTRE_SIGMA**2))
_BORDER_WEIGHTS = (np.maximum(np.abs(_X), np.abs(_Y)) > 0.8).astype(np.float32)
_HALF_Y = _Y[::2, ::2].copy()
_HALF_RADII = 2 * np.hypot(_X, _Y)[::2, ::2] - 1


class CropWindow(NamedTuple):
    """A square, in pixels of the motion mask. It may extend beyond the image."""

    left: float
    top: float
    side: float

    @classmethod
    def from_mask(cls, mask: ByteMask) -> "CropWindow":
        """Return the window that is centred on ``mask``, with a margin."""
        left, top, width, height = cv2.boundingRect(mask)
        side = max(_MARGIN_FACTOR * max(width, height), _MIN_SIDE_MASK_PX)
        return cls(left + (width - side) / 2, top + (height - side) / 2, side)

    def compute_transform(self, scale: float = 1, output_side_px: int = CROP_SIDE_PX) -> Float64Array:
        """Return the 2x3 transform from the crop to an image that has ``scale`` pixels per mask pixel."""
        step = scale * self.side / output_side_px
        offset = (step - 1) / 2
        return np.array([[step, 0, scale * self.left + offset], [0, step, scale * self.top + offset]])

    def sample_image(
        self, image: NDArray[Any], scale: float = 1, output_side_px: int = CROP_SIDE_PX, repeats_edge: bool = False
    ) -> NDArray[Any]:
        """Return this window of ``image``, which has ``scale`` pixels per mask pixel. Beyond the image it is zero."""
        transform = self.compute_transform(scale, output_side_px)
        border_mode = cv2.BORDER_REPLICATE if repeats_edge else cv2.BORDER_CONSTANT
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, transform, (output_side_px, output_side_px), None, flags, border_mode)

    def sample_color_image(self, image: NDArray[np.uint8], scale: float) -> NDArray[np.uint8]:
        """Return this window of a BGR image as `sample_image` does, but without aliasing."""
        if scale * self.side <= _MAX_UNFILTERED_STEP_PX * CROP_SIDE_PX:
            return self.sample_image(image, scale, repeats_edge=True)
        supersampled = self.sample_image(image, scale, 2 * CROP_SIDE_PX, repeats_edge=True)
        return np.asarray(cv2.resize(supersampled, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), np.uint8)


class ObjectCrop(NamedTuple):
    """One window of a frame and its flow field.

    Attributes:
        image: BGR, `CROP_SIDE_PX` along each side.
        moving: The mask of everything that moves.
        outline: The mask of the detection.
        flow: At half the resolution, in cells.
        confidence: The flow's confidence mask, at half the resolution.
        border_distances: At half the resolution: to the image border, in crop sides; negative beyond it.
    """

    image: NDArray[np.uint8]
    moving: ByteMask
    outline: ByteMask
    flow: Float32Array
    confidence: ByteMask
    border_distances: Float32Array


def extract_crop(field: FlowField, image: NDArray[np.uint8], outline: ByteMask, window: CropWindow) -> ObjectCrop:
    """Return ``window`` of ``field``, of its BGR ``image`` and of a detection's ``outline``."""
    assert field.silhouette is not None
    vectors = np.zeros((*field.grid_shape, 2), np.int16)
    vectors[field.grid_slices] = field.vectors
    flow = window.sample_image(vectors, 0.5, _HALF_SIDE_PX) * np.float32(1 / STEPS_PER_CELL)

    height, width = outline.shape
    offsets = (np.arange(_HALF_SIDE_PX, dtype=np.float32) + np.float32(0.5)) / _HALF_SIDE_PX
    x = offsets + np.float32(window.left / window.side)
    y = offsets + np.float32(window.top / window.side)
    x_distances = np.minimum(x, np.float32(width / window.side) - x)
    y_distances = np.minimum(y, np.float32(height / window.side) - y)
    return ObjectCrop(
        image=window.sample_color_image(image, field.cell / 2),
        moving=window.sample_image(field.silhouette),
        outline=window.sample_image(outline),
        flow=flow,
        confidence=window.sample_image(field.to_dense_mask(), 0.5, _HALF_SIDE_PX),
        border_distances=np.minimum.outer(y_distances, x_distances),
    )


def compute_crop_features(crop: ObjectCrop) -> Float32Array:
    """Return the network input, shape (rows, columns, CROP_FEATURE_COUNT)."""
    colors = normalize_colors(crop.image)
    color_bins = quantize_colors(colors)
    outline = crop.outline * np.float32(1 / 255)
    moving = crop.moving * np.float32(1 / 255)
    pixel_planes = (
        np.ascontiguousarray(colors[..., 0]),
        np.ascontiguousarray(colors[..., 1]),
        np.ascontiguousarray(colors[..., 2]),
        moving,
        outline,
        compute_color_log_ratios(color_bins, outline, 1 - moving),
        compute_color_log_ratios(color_bins, _CENTRE_WEIGHTS, _BORDER_WEIGHTS),
    )
    half_planes = (
        *decompose_flow(crop.flow, outline[::2, ::2].copy()),
        crop.confidence * np.float32(1 / 255),
        (crop.border_distances < 0) * np.float32(2),
        1 - 2 * crop.border_distances.clip(0, 1),
        _HALF_RADII,
        _HALF_Y,
    )
    return pack_blocks(pixel_planes, half_planes)
