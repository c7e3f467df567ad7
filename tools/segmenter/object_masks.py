"""Train the network that separates an object from the hand, the turntable and the background that its outline has."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.flow.estimator import FlowEstimator
from flow_recognition.flow.field import FlowField
from flow_recognition.flow.unet import BLOCK_SIDE_PX
from flow_recognition.frames.frame import Frame
from flow_recognition.objects.descriptors.components import ByteMask, is_large_enough
from flow_recognition.objects.descriptors.object_crop import (
    CROP_FEATURE_COUNT,
    CropWindow,
    ObjectCrop,
    compute_crop_features,
    extract_crop,
)
from flow_recognition.objects.tracking.detection import find_outlines
from tools.corpus.objects.clips import Label, ObjectClip, render_object_clip
from tools.segmenter.augmentation import sample_color_transform
from tools.segmenter.training import Architecture, UNetTrainer

OBJECT_MASK_ARCHITECTURE = Architecture(CROP_FEATURE_COUNT, (32, 48, 64, 80), BLOCK_SIDE_PX)

_SEED_LIMIT = 2**31
_FRAME_COUNT = 4
_CLIP_KINDS = ("in_hand",) * 4 + ("turntable",) * 3 + ("free",) + ("orbit",) * 2

_BATCH_SIZE = 16
_INITIAL_EXAMPLE_COUNT = 2500
_NEW_EXAMPLES_PER_STEP = 1.5
_FRAME_STRIDE = 2
_LOOSE_OUTLINE_PROBABILITY = 0.55
_MAX_OTHER_MOVING_FRACTION = 0.3
_SHIFT_STD = 0.07
"""Of a window, relative to its side."""
_LOG_SCALE_STD = 0.15


class CropExample(NamedTuple):
    """A crop, and its true masks of the object and of the hand, shape (side, side, 2)."""

    crop: ObjectCrop
    true_masks: NDArray[np.uint8]


def collect_crop_examples(rng: np.random.Generator, clip: ObjectClip) -> Iterator[CropExample]:
    """Yield crops of both passes of `segment_object`: around a detection's outline, and around the object itself."""
    has_loose_outlines = rng.random() < _LOOSE_OUTLINE_PROBABILITY
    estimator = FlowEstimator(silhouettes=not has_loose_outlines)
    for index, (image, labels) in enumerate(zip(clip.images, clip.labels, strict=True)):
        field = estimator.update(Frame(image, index / clip.frame_rate))
        if index % _FRAME_STRIDE != 1:
            continue
        row_count, column_count = field.grid_shape
        grid_labels = labels[: row_count * field.cell, : column_count * field.cell]
        mask_labels = cv2.resize(grid_labels, (2 * column_count, 2 * row_count), interpolation=cv2.INTER_NEAREST_EXACT)
        if has_loose_outlines:
            field = _attach_loose_masks(rng, field, mask_labels)
        outline, _ = next(find_outlines(field, remove_arms=True), (None, False))
        if outline is None:
            continue
        if np.mean(mask_labels[outline > 0] == Label.OTHER_MOVING) > _MAX_OTHER_MOVING_FRACTION:
            continue
        true_masks = np.dstack([labels == Label.OBJECT, labels == Label.HAND]) * np.uint8(255)
        object_mask = (mask_labels == Label.OBJECT) * np.uint8(255)
        centring_masks = [outline]
        if is_large_enough(object_mask):
            centring_masks.append(object_mask)
        for mask in centring_masks:
            window = _sample_window(rng, mask)
            yield CropExample(
                extract_crop(field, image, outline, window), window.sample_image(true_masks, field.cell / 2)
            )


def _attach_loose_masks(rng: np.random.Generator, field: FlowField, labels: NDArray[np.uint8]) -> FlowField:
    """Return `field` with masks that include the turntable or the fingers, and have ragged edges.

    The segmenters make these errors more often on real footage than on rendered scenes.
    """
    object_radius_px = np.sqrt(np.count_nonzero(labels == Label.OBJECT) / np.pi)
    object_distances_px = cv2.distanceTransform((labels != Label.OBJECT).view(np.uint8), cv2.DIST_L2, 3)
    is_arm = (labels == Label.HAND) & (object_distances_px > rng.uniform(0.3, 3) * object_radius_px)
    is_moving = labels != Label.BACKGROUND
    blur_px = 1 + int(rng.uniform(0, 0.8) * object_radius_px)
    noise = cv2.resize(rng.normal(0, rng.uniform(0, 0.25), (24, 24)).astype(np.float32), labels.shape[::-1])
    silhouette = (cv2.blur(is_moving.astype(np.float32), (blur_px, blur_px)) * (1 + 2 * noise) > 0.4) * np.uint8(255)
    return replace(field, silhouette=silhouette, subject=silhouette * ~is_arm)


def _sample_window(rng: np.random.Generator, mask: ByteMask) -> CropWindow:
    window = CropWindow.from_mask(mask)
    side = window.side * np.exp(rng.normal(0, _LOG_SCALE_STD))
    dx, dy = rng.normal(0, _SHIFT_STD * side, 2) + (window.side - side) / 2
    return CropWindow(window.left + dx, window.top + dy, side)


def _augment_example(rng: np.random.Generator, example: CropExample) -> tuple[Float32Array, NDArray[np.uint8]]:
    """Return the features and the masks of a mirrored and recoloured copy. The features ignore the flow's direction."""
    column_step = int(rng.choice([-1, 1]))
    crop = ObjectCrop(*(np.ascontiguousarray(plane[:, ::column_step]) for plane in example.crop))
    crop = crop._replace(image=sample_color_transform(rng)(crop.image))
    return compute_crop_features(crop), example.true_masks[:, ::column_step]


def train_object_mask_network(trainer: UNetTrainer, progress_values: Iterable[float]) -> Iterator[Float32Array]:
    """Take one step for each of `progress_values`, and yield its soft IoUs. The pool of examples grows meanwhile."""
    rng = np.random.default_rng(0)
    examples: list[CropExample] = []
    for step, progress in enumerate(progress_values):
        while len(examples) < _INITIAL_EXAMPLE_COUNT + _NEW_EXAMPLES_PER_STEP * step:
            clip = render_object_clip(rng.choice(_CLIP_KINDS), rng.integers(_SEED_LIMIT), _FRAME_COUNT)
            examples += collect_crop_examples(rng, clip)
        batch = [_augment_example(rng, examples[index]) for index in rng.integers(len(examples), size=_BATCH_SIZE)]
        features, true_masks = zip(*batch, strict=True)
        _, ious = trainer.train_step(np.stack(features), np.stack(true_masks), progress)
        yield ious
