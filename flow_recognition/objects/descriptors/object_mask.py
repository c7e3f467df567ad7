"""Separate an object from what moves with it: the hand, a turntable, a shadow, and background within its outline."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.flow.field import FlowField
from flow_recognition.flow.unet import load_unet
from flow_recognition.objects.descriptors.components import ByteMask, find_components, is_large_enough
from flow_recognition.objects.descriptors.object_crop import CropWindow, compute_crop_features, extract_crop

OBJECT_MASK_WEIGHTS_PATH = Path(__file__).with_name("object_mask.npz")

# A second pass is centred on the result of the first, unless the ratio of their windows' sides is within this range.
_MIN_SIDE_RATIO = 0.65
_MAX_SIDE_RATIO = 1.2


class ObjectSegment(NamedTuple):
    """The visible part of one object.

    Attributes:
        outline: Its mask in the whole image, at two pixels a cell.
        image: A BGR crop around it.
        mask: Its mask in that crop.
    """

    outline: ByteMask
    image: NDArray[np.uint8]
    mask: ByteMask


def crop_outline(field: FlowField, image: NDArray[np.uint8], outline: ByteMask) -> ObjectSegment:
    """Return the segment of an ``outline`` that is known to contain the object alone."""
    window = CropWindow.from_mask(outline)
    return ObjectSegment(outline, window.sample_color_image(image, field.cell / 2), window.sample_image(outline))


def segment_object(field: FlowField, image: NDArray[np.uint8], outline: ByteMask) -> ObjectSegment | None:
    """Return the object at a detection's ``outline``, or None if there is none, as in an empty hand.

    Args:
        field: The flow, with its silhouette.
        image: The BGR image of ``field``.
        outline: At two pixels a cell.
    """
    window = CropWindow.from_mask(outline)
    segment = _predict_segment(field, image, outline, window)
    if segment is None:
        return None
    centred_window = CropWindow.from_mask(segment.outline)
    if not _MIN_SIDE_RATIO <= centred_window.side / window.side <= _MAX_SIDE_RATIO:
        segment = _predict_segment(field, image, outline, centred_window)
    return segment if segment and is_large_enough(segment.outline) else None


def _predict_segment(
    field: FlowField, image: NDArray[np.uint8], outline: ByteMask, window: CropWindow
) -> ObjectSegment | None:
    crop = extract_crop(field, image, outline, window)
    object_logits: Float32Array = load_unet(OBJECT_MASK_WEIGHTS_PATH)(compute_crop_features(crop))[..., 0]
    is_in_image = np.repeat(np.repeat(crop.border_distances > 0, 2, axis=0), 2, axis=1)
    components = find_components(((object_logits > 0) & is_in_image) * np.uint8(255))
    if not components:
        return None
    interpolated = cv2.warpAffine(components[0], window.compute_transform(), outline.shape[::-1])
    _, object_outline = cv2.threshold(interpolated, 127, 255, cv2.THRESH_BINARY)
    return ObjectSegment(np.asarray(object_outline, np.uint8), crop.image, components[0])
