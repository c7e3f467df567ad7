"""Match features of the fused method: how well a view matches each of the nearest objects, cue by cue.

A distance alone does not tell a match. It is given beside the object's own spread over views and the distance to the
nearest rendered distractor, so that the scorer's odds hold for a model of one object as for one of hundreds.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.objects.descriptors.alignment import align_views
from flow_recognition.objects.descriptors.appearance import get_appearance_records
from flow_recognition.objects.descriptors.cues import Cue, CueIndex, compute_keys
from flow_recognition.objects.model.method import ObjectView
from flow_recognition.objects.model.object_model import ObjectTemplate
from flow_recognition.objects.model.size_costs import SizeComparator

MAX_CANDIDATE_COUNT = 6
_VIEWS_PER_CANDIDATE = 10
_CUE_WEIGHTS = np.array([1.0, 0.5, 0.3, 0.2, 0.4, 1.0, 1.0], np.float32)
"""Of the log distances, in the cost by which candidates and their views are selected."""
_SIZE_COST_WEIGHT = 0.5
_ALIGNMENT_COST_WEIGHT = 0.7
_MAX_MARGIN = 4.0

_CUE_NAMES = [cue.name.lower() for cue in Cue]
FUSED_FEATURE_NAMES = (
    *(f"matched_{name}" for name in _CUE_NAMES),  # The distance to the object's best views.
    *(f"nearest_{name}" for name in _CUE_NAMES),  # To the view that is nearest in this cue alone.
    *(f"spread_{name}" for name in _CUE_NAMES),
    *(f"bank_{name}" for name in _CUE_NAMES),
    "aligned_outline",
    "aligned_layout",
    "aligned_chroma",
    "depth_similarity",
    "pose_cost",
    "layout_power",
    "margin",  # Of the object's cost below that of the best other object; 0 if there is none.
    "object_count",
    "view_count",
    "has_image",
    "has_color",
    "is_hand_held",
    "is_first_view",
    "outline_change",  # The distances to the track's previous view, which are large if the mask is unstable.
    "appearance_change",
)
"""The columns of a feature matrix. After any change, retrain the scorer with `python -m tools.judge fused`."""


class CandidateMatches(NamedTuple):
    """The objects that are nearest to one view.

    Attributes:
        object_indices: Into the model's objects.
        features: Shape (candidates, features).
        size_costs: Of their best views.
    """

    object_indices: NDArray[np.intp]
    features: Float32Array
    size_costs: Float32Array


class FusedFeatureExtractor:
    """Finds the objects that are nearest to a view, and computes their match features."""

    def __init__(self, templates: Sequence[ObjectTemplate]) -> None:
        self._templates = templates
        keys_by_object = [compute_keys(template.views) for template in templates]
        self._index = CueIndex(keys_by_object, [template.viewpoints for template in templates])
        self._size_comparator = SizeComparator(templates)
        # A grey object on a black background can give single views without any colour.
        self._has_color = np.array(
            [get_appearance_records(template.views)["has_color"].any() for template in templates]
        )
        self._view_counts = np.diff(self._index.view_bounds)

    def __call__(
        self, view: ObjectView, previous_view: ObjectView | None, excluded_views: NDArray[np.bool_] | None = None
    ) -> CandidateMatches:
        """Return the candidates for ``view``. The arguments are those of `compute_log_likelihoods`."""
        record = get_appearance_records(view.descriptor[None])[0]
        keys = compute_keys(np.array([view.descriptor, (previous_view or view).descriptor]))
        statistics = self._index.compare_key(keys[0], excluded_views)
        has_cues = np.ones((len(self._templates), len(Cue)), np.float32)
        has_cues[:, Cue.LAYOUT :] *= record["has_image"]
        has_cues[:, Cue.COLOR :] *= (record["has_color"] & self._has_color)[:, None]

        # A cue that cannot be compared costs as much as the nearest distractor's.
        size_costs = self._size_comparator.compute_costs(view.log_sizes)
        view_weights = np.repeat((has_cues * _CUE_WEIGHTS).T, self._view_counts, axis=1)
        cue_costs = np.einsum("cv,cv->v", (statistics.view_distances - statistics.bank_distances).T, view_weights)
        view_costs = cue_costs + _SIZE_COST_WEIGHT * size_costs
        object_costs = np.minimum.reduceat(view_costs, self._index.view_bounds[:-1])
        object_indices = np.argsort(object_costs, kind="stable")[:MAX_CANDIDATE_COUNT]

        view_indices, references = self._select_views(object_indices, view_costs)
        alignments = align_views(view.descriptor, references)
        costs = view_costs[view_indices] + _ALIGNMENT_COST_WEIGHT * alignments.costs.reshape(view_indices.shape)
        best_costs = costs.min(axis=1)
        weights = np.exp(best_costs[:, None] - costs)
        weights /= weights.sum(axis=1, keepdims=True)

        def average_over_views(values: Float32Array) -> Float32Array:
            return np.asarray((values.reshape(weights.shape) * weights).sum(axis=1))

        has_cues = has_cues[object_indices]
        has_color = has_cues[:, Cue.COLOR]
        changes = self._index.compare_pair(*keys) * has_cues * (previous_view is not None)
        cue_columns = [
            np.einsum("ov,ovc->oc", weights, statistics.view_distances[view_indices]),
            statistics.object_distances[object_indices],
            self._index.spreads[object_indices],
            statistics.bank_distances,
        ]
        other_columns = np.broadcast_arrays(
            average_over_views(alignments.outline_distances),
            average_over_views(alignments.layout_distances),
            average_over_views(alignments.chroma_distances) * has_color,
            2 * average_over_views(alignments.depth_similarities),
            average_over_views(alignments.pose_costs) - 1,
            (alignments.layout_power - 1) * record["has_image"],
            _compute_margins(best_costs),
            np.log(min(len(self._templates), 30)) - 1.5,
            np.log(self._view_counts[object_indices].clip(10, 100)) - 3.5,
            record["has_image"],
            has_color,
            view.is_hand_held,
            previous_view is None,
            changes[:, Cue.OUTLINE],
            changes[:, Cue.BRIGHTNESS],
        )
        features = np.column_stack([*(has_cues * columns for columns in cue_columns), *other_columns])
        return CandidateMatches(
            object_indices, features.astype(np.float32), average_over_views(size_costs[view_indices])
        )

    def _select_views(
        self, object_indices: NDArray[np.intp], view_costs: Float32Array
    ) -> tuple[NDArray[np.intp], NDArray[np.uint8]]:
        """Return the best views of every candidate: their indices, shape (candidates, views), and their descriptors."""
        view_indices = []
        descriptors = []
        for object_index in object_indices:
            start, stop = self._index.view_bounds[object_index : object_index + 2]
            best_indices = np.resize(np.argsort(view_costs[start:stop])[:_VIEWS_PER_CANDIDATE], _VIEWS_PER_CANDIDATE)
            view_indices.append(start + best_indices)
            descriptors.append(self._templates[object_index].views[best_indices])
        return np.array(view_indices), np.concatenate(descriptors)


def _compute_margins(costs: Float32Array) -> Float32Array:
    """Return by how much every cost is below the lowest of the others, saturating."""
    if len(costs) == 1:
        return np.zeros(1, np.float32)
    lowest_cost, second_cost = np.sort(costs)[:2]
    competitor_costs = np.where(costs == lowest_cost, second_cost, lowest_cost)
    return np.asarray(2 * np.tanh((competitor_costs - costs) / _MAX_MARGIN))
