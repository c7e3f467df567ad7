"""Cues: rotation-invariant byte vectors by which a view is compared with all reference views at once."""

from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.objects.descriptors.appearance import LAYOUT_ZERO_LEVEL, get_appearance_records, sum_over_shades
from flow_recognition.objects.descriptors.manifold import compute_spectra
from flow_recognition.objects.descriptors.signature import RING_COUNT

DISTRACTOR_BANK_PATH = Path(__file__).with_name("distractors.npz")


class Cue(IntEnum):
    """The parts of a key. The first two are magnitudes of angular harmonics, and the rest are histograms."""

    OUTLINE = 0
    LAYOUT = 1
    CONTRAST = 2
    BRIGHTNESS = 3
    TEXTURE = 4
    COLOR = 5
    CHROMA = 6


_CUE_LENGTHS = (96, 48, 16, 16, 32, 196, 49)
_CUE_BOUNDS = np.cumsum([0, *_CUE_LENGTHS])
_KEY_HARMONIC_COUNT = 8
_OUTLINE_STEPS_PER_UNIT = 2.5
_LAYOUT_STEPS_PER_UNIT = 8
_DISTANCE_FLOORS = np.array([100, 30, 200, 400, 150, 300, 150], np.float32)
"""Of each cue's squared distance. A smaller difference is within the error of a good mask."""
_DISTANCE_UNIT = 3000
"""A typical squared distance, which makes the logarithms of order one."""

_SPREAD_VIEW_COUNT = 16
_SPREAD_BLOCK_COUNT = 6
"""In a single clip, views less than (view count / this) indices apart are not independent."""


class CueStatistics(NamedTuple):
    """How near a view is to every object. All are log squared distances, with the cues on the last axis.

    Attributes:
        view_distances: To every reference view.
        object_distances: To the nearest view of every object.
        bank_distances: To the nearest rendered distractor.
    """

    view_distances: Float32Array
    object_distances: Float32Array
    bank_distances: Float32Array


def compute_outline_keys(descriptors: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return the first cue of signatures or fused descriptors, shape (views, length)."""
    magnitudes = np.abs(compute_spectra(descriptors[:, 0].astype(np.float32))[..., :_KEY_HARMONIC_COUNT])
    return _quantize_key(_OUTLINE_STEPS_PER_UNIT * magnitudes)


def compute_keys(descriptors: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return the concatenated cues of fused descriptors, shape (views, length)."""
    records = get_appearance_records(descriptors)
    layouts = records["luminance_layout"] - np.float32(LAYOUT_ZERO_LEVEL)
    spectra = compute_spectra(layouts)[..., :_KEY_HARMONIC_COUNT]
    ring_pair_spectra = spectra.reshape(len(records), RING_COUNT // 2, 2, -1).sum(axis=2)
    cues = [
        compute_outline_keys(descriptors),
        _quantize_key(_LAYOUT_STEPS_PER_UNIT * np.abs(ring_pair_spectra)),
        records["contrast"],
        records["brightness"],
        records["texture"],
        records["color"],
        sum_over_shades(records["color"]),
    ]
    return np.concatenate(cues, axis=1)


@cache
def load_distractor_keys() -> NDArray[np.uint8]:
    """Return the keys of the rendered objects that ship with the package. The result is cached."""
    with np.load(DISTRACTOR_BANK_PATH) as archive:
        return np.ascontiguousarray(archive["keys"].T)


class CueIndex:
    """Compares a view with a model's reference views, and with the bank of distractors.

    Args:
        keys_by_object: From `compute_keys`, or all from `compute_outline_keys`.
        viewpoints_by_object: See `ObjectTemplate.viewpoints`.

    Attributes:
        view_bounds: The index of every object's first view, followed by the total view count.
        spreads: Shape (objects, cues): how far a view of the object typically is from its nearest independent one.
    """

    def __init__(self, keys_by_object: list[NDArray[np.uint8]], viewpoints_by_object: list[NDArray[np.str_]]) -> None:
        self._keys = np.concatenate(keys_by_object)
        self._bank_keys = np.ascontiguousarray(load_distractor_keys()[:, : self._keys.shape[1]])
        self.view_bounds = np.cumsum([0, *map(len, keys_by_object)])
        self.spreads = np.array(list(map(_measure_spread, keys_by_object, viewpoints_by_object)))

    def compare_key(self, key: NDArray[np.uint8], excluded_views: NDArray[np.bool_] | None = None) -> CueStatistics:
        """Return the distances of ``key``. The reference views in the mask ``excluded_views`` count as distant."""
        squared_distances = _compute_squared_distances(key, self._keys)
        if excluded_views is not None:
            squared_distances[:, excluded_views] = 2 * 255**2
        object_distances = np.minimum.reduceat(squared_distances, self.view_bounds[:-1], axis=1)
        bank_distances = _compute_squared_distances(key, self._bank_keys).min(axis=1)
        return CueStatistics(
            *(_take_logarithm(values.T) for values in (squared_distances, object_distances, bank_distances))
        )

    @staticmethod
    def compare_pair(first_key: NDArray[np.uint8], second_key: NDArray[np.uint8]) -> Float32Array:
        """Return the log squared distance of every cue between two keys."""
        return _take_logarithm(_compute_squared_distances(first_key, second_key[None])[:, 0])


def _quantize_key(values: NDArray[np.floating]) -> NDArray[np.uint8]:
    return np.asarray(np.rint(values).clip(max=255), np.uint8).reshape(len(values), -1)


def _take_logarithm(squared_distances: Float32Array) -> Float32Array:
    floors = _DISTANCE_FLOORS[: squared_distances.shape[-1]]
    return np.asarray(np.log((squared_distances + floors) * np.float32(1 / _DISTANCE_UNIT)))


def _measure_spread(keys: NDArray[np.uint8], viewpoints: NDArray[np.str_]) -> Float32Array:
    """Return the median distance from a view to the nearest one of another viewpoint or part of its clip."""
    view_indices = np.arange(len(keys))
    has_several_viewpoints = (viewpoints != viewpoints[0]).any()
    rows = []
    for index in np.linspace(0, len(keys) - 1, _SPREAD_VIEW_COUNT).astype(int):
        is_independent = np.abs(view_indices - index) >= len(keys) // _SPREAD_BLOCK_COUNT
        if has_several_viewpoints:
            is_independent = viewpoints != viewpoints[index]
        rows.append(_compute_squared_distances(keys[index], keys)[:, is_independent].min(axis=1))
    return _take_logarithm(np.sort(rows, axis=0)[len(rows) // 2])


@njit(cache=True, nogil=True, error_model="numpy")
def _compute_squared_distances(key: NDArray[np.uint8], references: NDArray[np.uint8]) -> Float32Array:
    """Return the squared distance of every cue that ``key`` has, shape (cues, references)."""
    cue_count = 1 if len(key) == _CUE_LENGTHS[0] else len(_CUE_LENGTHS)
    distances = np.empty((cue_count, len(references)), np.float32)
    for reference_index in range(len(references)):
        reference = references[reference_index]
        for cue in range(cue_count):
            total = np.int32(0)
            for index in range(np.uintp(_CUE_BOUNDS[cue]), np.uintp(_CUE_BOUNDS[cue + 1])):
                difference = np.int32(np.int32(key[index]) - np.int32(reference[index]))
                total = np.int32(total + np.int32(difference * difference))
            distances[cue, reference_index] = total
    return distances
