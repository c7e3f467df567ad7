"""Model-labelled object masks for clips of one centred object. They use no part of this package's segmentation.

DINOv2's attention seeds a linear classifier of patch features for every object. GrabCut refines its output in the
keyframes, and OpenCV's optical flow interpolates between them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_fill_holes

from benchmarks.support.dino_network import PATCH_SIDE_PX, compute_patch_features
from flow_recognition.frames.sources import open_source

_MAX_KEYFRAME_STRIDE = 8
_PATCH_COUNT = 192
_SEED_COUNT_PER_KEYFRAME = 4
_CENTRE_PRIOR_STD = 0.25
"""As a fraction of the image's width and height."""
_BACKGROUND_SALIENCY_QUANTILE = 0.5
_BACKGROUND_SIMILARITY_RATIO = 0.5
_RIDGE_PENALTY = 3e-3
_OBJECT_SCORE = 0.5
"""The classifier's target is 1 on the object and 0 elsewhere. This and the next three are thresholds of its output."""
_CERTAIN_OBJECT_SCORE = 0.85
_OUTER_BOUND_SCORE = 0.3
_CERTAIN_BACKGROUND_SCORE = 0.15
_GRABCUT_ITERATION_COUNT = 2


@dataclass(frozen=True)
class _Keyframes:
    """The keyframes of one clip. `compute_patch_features` gives the shapes of `features` and `saliency`."""

    indices: list[int]
    features: np.ndarray
    saliency: np.ndarray


def label_object_masks(clips: Sequence[Path]) -> dict[Path, NDArray[np.bool_]]:
    """Return masks of shape (frames, height, width, 2) for `clips` of two or more objects, one per directory.

    The first channel is the estimate of the object, and the second is an outer bound of it. Both have the resolution
    of the network's input, and exclude a hand that appears with several objects.
    """
    keyframes_by_clip = {clip: _compute_keyframes(clip) for clip in clips}
    masks_by_clip = {}
    for directory in dict.fromkeys(clip.parent for clip in clips):
        object_clips = [clip for clip in clips if clip.parent == directory]
        object_keyframes = [keyframes_by_clip[clip] for clip in object_clips]
        other_keyframes = [keyframes_by_clip[clip] for clip in clips if clip.parent != directory]
        weights = _fit_patch_classifier(object_keyframes, other_keyframes)
        for clip, keyframes in zip(object_clips, object_keyframes, strict=True):
            masks_by_clip[clip] = _segment_clip(_read_images(clip), keyframes.indices, keyframes.features @ weights)
    return masks_by_clip


def _read_images(clip: Path) -> list[NDArray[np.uint8]]:
    """Return the BGR images of `clip`, resized to about `_PATCH_COUNT` whole patches."""
    images = []
    for frame in open_source(clip):
        width, height = frame.size
        patches_per_px = math.sqrt(_PATCH_COUNT / (width * height))
        size = [PATCH_SIDE_PX * round(side * patches_per_px) for side in frame.size]
        images.append(cv2.resize(frame.bgr_image, size, interpolation=cv2.INTER_AREA))
    return images


def _compute_keyframes(clip: Path) -> _Keyframes:
    images = _read_images(clip)
    last_index = len(images) - 1
    keyframe_count = math.ceil(last_index / _MAX_KEYFRAME_STRIDE) + 1
    indices = np.linspace(0, last_index, keyframe_count).round().astype(int).tolist()
    return _Keyframes(indices, *compute_patch_features([images[index] for index in indices]))


def _fit_patch_classifier(object_keyframes: list[_Keyframes], other_keyframes: list[_Keyframes]) -> np.ndarray:
    """Return the weights, of shape (dimensions, 2), of two linear classifiers of whether a patch shows the object.

    The inclusive one uses all salient patches as seeds, so it also finds small parts and some clutter. The strict one
    uses only those that resemble the mean seed.
    """
    features = np.concatenate([keyframes.features for keyframes in object_keyframes])
    saliency = np.concatenate([keyframes.saliency for keyframes in object_keyframes])
    row_offsets, column_offsets = (np.linspace(-0.5, 0.5, count) for count in saliency.shape[1:])
    squared_distances = row_offsets[:, None] ** 2 + column_offsets**2
    saliency = saliency * np.exp(-squared_distances / (2 * _CENTRE_PRIOR_STD**2))
    sorted_saliency = np.sort(saliency.reshape(len(saliency), -1))
    is_seed = saliency >= sorted_saliency[:, -_SEED_COUNT_PER_KEYFRAME, None, None]
    is_background = saliency < np.quantile(saliency, _BACKGROUND_SALIENCY_QUANTILE)
    dimension = features.shape[-1]
    other_features = np.concatenate([keyframes.features[0].reshape(-1, dimension) for keyframes in other_keyframes])
    inclusive_weights = _fit_ridge_regression(features[is_seed], features[is_background], other_features)

    similarity = features @ features[is_seed].mean(axis=0)
    median_similarity = np.median(similarity[is_seed])
    is_seed &= similarity >= median_similarity
    is_background |= similarity < _BACKGROUND_SIMILARITY_RATIO * median_similarity
    strict_weights = _fit_ridge_regression(features[is_seed], features[is_background], other_features)
    return np.stack([inclusive_weights, strict_weights], axis=1)


def _fit_ridge_regression(positives: np.ndarray, *negative_groups: np.ndarray) -> np.ndarray:
    """Return the weights for a target of 1 on `positives` and 0 on the rest. All groups have equal total weight."""
    second_moments = _RIDGE_PENALTY * np.eye(positives.shape[1])
    for samples in (positives, *negative_groups):
        second_moments += samples.T @ samples / len(samples)
    return np.linalg.solve(second_moments, positives.mean(axis=0)).astype(np.float32)


def _segment_clip(images: list[NDArray[np.uint8]], indices: list[int], scores: np.ndarray) -> NDArray[np.bool_]:
    """Return the mask of every image, given the patch `scores` of the keyframes at `indices`."""
    keyframe_masks = {}
    for index, patch_scores in zip(indices, scores, strict=True):
        keyframe_masks[index] = _refine_mask(images[index], patch_scores)
    gray_images = [cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in images]
    masks = []
    for start, stop in pairwise(indices):
        forward_masks = _propagate_mask(keyframe_masks[start], gray_images[start : stop + 1])
        backward_masks = _propagate_mask(keyframe_masks[stop], gray_images[start : stop + 1][::-1])[::-1]
        for offset in range(stop - start):
            progress = offset / (stop - start)
            masks.append((1 - progress) * forward_masks[offset] + progress * backward_masks[offset])
    masks.append(keyframe_masks[indices[-1]])
    return np.array(masks) > 0.5


def _refine_mask(image: NDArray[np.uint8], patch_scores: np.ndarray) -> NDArray[np.float32]:
    """Return two channels, 1 on the object: GrabCut's mask from a trimap of `patch_scores`, and an outer bound."""
    normalized_scores = patch_scores / patch_scores.max(axis=(0, 1))
    classifier_scores = cv2.resize(normalized_scores, image.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    scores = classifier_scores.mean(axis=2)
    trimap = np.full(scores.shape, cv2.GC_BGD, np.uint8)
    trimap[scores > _CERTAIN_BACKGROUND_SCORE] = cv2.GC_PR_BGD
    trimap[scores > _OBJECT_SCORE] = cv2.GC_PR_FGD
    trimap[scores > _CERTAIN_OBJECT_SCORE] = cv2.GC_FGD
    cv2.setRNGSeed(0)
    cv2.grabCut(image, trimap, None, None, None, _GRABCUT_ITERATION_COUNT, cv2.GC_INIT_WITH_MASK)
    is_object = np.isin(trimap, (cv2.GC_FGD, cv2.GC_PR_FGD))
    is_seed = is_object & (scores > _OBJECT_SCORE)
    mask = binary_fill_holes(_select_components(is_object, is_seed))
    max_scores = classifier_scores.max(axis=2)
    outer_bound = mask | _select_components(max_scores > _OUTER_BOUND_SCORE, max_scores > _OBJECT_SCORE)
    return np.dstack([mask, outer_bound]).astype(np.float32)


def _select_components(mask: NDArray[np.bool_], is_seed: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return the connected components of `mask` that contain a seed."""
    _, components = cv2.connectedComponents(mask.astype(np.uint8))
    return np.isin(components, components[is_seed])


def _propagate_mask(mask: NDArray[np.float32], gray_images: list[NDArray[np.uint8]]) -> list[NDArray[np.float32]]:
    """Return the `mask` of the first image, warped to every image."""
    matcher = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    rows, columns = np.indices(mask.shape[:2], np.float32)
    masks = [mask]
    for previous, current in pairwise(gray_images):
        flow = matcher.calc(current, previous, None)
        masks.append(cv2.remap(masks[-1], columns + flow[..., 0], rows + flow[..., 1], cv2.INTER_LINEAR))
    return masks
