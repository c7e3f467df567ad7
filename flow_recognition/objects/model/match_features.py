"""Match features: how well a view matches each of the nearest objects. They are the input of `score_matches`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.objects.descriptors.manifold import (
    POSE_COSTS,
    Manifold,
    ViewMatches,
    compute_outline_distance,
    compute_spectra,
    invert_spectra,
)
from flow_recognition.objects.descriptors.signature import RING_COUNT, dequantize_signature
from flow_recognition.objects.geometry.optics import SIZE_IN_IMAGE_HEIGHTS, SIZE_IN_METRES
from flow_recognition.objects.model.method import ObjectView
from flow_recognition.objects.model.object_model import ObjectTemplate
from flow_recognition.objects.model.size_costs import SizeComparator

FEATURE_NAMES = (
    "best_view_distance",  # The outline distance to the object's best view.
    "blend_coarse_distance",  # To the weighted mean of its views, in the low harmonics.
    "blend_fine_distance",  # The same, in the other harmonics.
    "mean_view_distance",  # The weighted mean of the outline distances to its views.
    "blend_max_error",  # The largest local difference from the weighted mean of its views.
    "depth_similarity",  # The weighted mean correlation of the kinetic depths.
    "pose_cost",  # The weighted mean cost of roll and mirroring.
    "size_cost",  # The weighted mean cost of the size difference.
    "has_metric_size",  # Whether both the view and the best reference view have a size in metres.
    "matching_view_fraction",  # The effective fraction of its views that match.
    "view_count",  # The number of its reference views.
    "score_margin",  # Of its best view over that of the best other object.
    "object_count",  # In the model.
    "perimeter",  # Of the view's outline.
    "apparent_size",  # Of the view, in image heights.
    "is_hand_held",
    "is_first_view",  # Whether the track has no previous view.
    "outline_change",  # The outline distance to the track's previous view.
)
"""The columns of a feature matrix. The scorer's weights depend on this order, and on each feature's offset and scale,
which give it about zero mean and unit variance. After any change, run `python -m tools.judge silhouette`."""

MAX_CANDIDATE_OBJECTS = 8
"""The number of nearest objects for which features are computed."""

# A view's score is -exponent * log(squared distance + floor). The heavy tail keeps one bad outline from deciding.
_DISTANCE_EXPONENT = 4.0
_DISTANCE_FLOOR = 0.001

# Terms that are added to that score, and the deviations at which they take effect.
_DEPTH_SIMILARITY_GAIN = 3.0
_EXCLUDED_VIEW_COST = 100

_COARSE_HARMONIC_COUNT = 4
"""These harmonics describe an outline's proportions, and the others its detail."""
_MIN_OUTLINE_CHANGE = 3e-4
_MAX_OUTLINE_CHANGE = 0.03
_PERIMETER_NORMALIZER = 0.0125 * RING_COUNT**2


class MatchFeatureExtractor:
    """Finds the objects that are nearest to a view, and computes their match features."""

    def __init__(self, templates: Sequence[ObjectTemplate]) -> None:
        self._view_counts = np.array([len(template.views) for template in templates])
        self._view_object_indices = np.repeat(np.arange(len(templates)), self._view_counts)
        self._size_comparator = SizeComparator(templates)
        self._manifold = Manifold(dequantize_signature(template.views) for template in templates)

    def __call__(
        self, view: ObjectView, previous_view: ObjectView | None, excluded_views: NDArray[np.bool_] | None = None
    ) -> tuple[NDArray[np.intp], Float32Array]:
        """Return the indices of the nearest objects, best first, and their features, shape (candidates, features).

        Args:
            view: The measurement.
            previous_view: Of the same object, shortly before.
            excluded_views: A mask over the concatenated reference views to leave out.
        """
        outline, depth = dequantize_signature(view.descriptor)
        perimeter = _compute_relative_perimeter(outline)
        size_costs = self._size_comparator.compute_costs(view.log_sizes)
        if excluded_views is not None:
            size_costs[excluded_views] = _EXCLUDED_VIEW_COST
        matches = self._manifold.find_matches(outline, depth, np.exp(size_costs * np.float32(1 / _DISTANCE_EXPONENT)))

        # Score each view of the short list in its best pose.
        distance_costs = _DISTANCE_EXPONENT * np.log(matches.outline_distances + _DISTANCE_FLOOR * perimeter)
        pose_scores = _DEPTH_SIMILARITY_GAIN * matches.depth_similarities - distance_costs - POSE_COSTS
        poses = pose_scores.argmax(axis=1)
        match_indices = np.arange(len(poses))
        match_size_costs = size_costs[matches.view_indices]
        scores = pose_scores[match_indices, poses] - match_size_costs

        # The candidates are the objects of the best views.
        match_objects = self._view_object_indices[matches.view_indices]
        ranking = np.argsort(-scores, kind="stable")
        _, first_ranks = np.unique(match_objects[ranking], return_index=True)
        best_matches = ranking[np.sort(first_ranks)[:MAX_CANDIDATE_OBJECTS]]
        candidate_indices = match_objects[best_matches]

        # For each candidate, weight its views by a softmax of their scores; shape (candidates, matches).
        weights = np.exp(np.minimum(scores - scores[best_matches, None], 0))
        weights *= match_objects == candidate_indices[:, None]
        effective_view_counts = weights.sum(axis=1)
        weights /= effective_view_counts[:, None]

        # The best candidate competes with the second, and every other with the best.
        competitor_ranks = np.where(np.arange(len(best_matches)), 0, 1)
        competitor_scores = np.append(scores[best_matches], -np.inf)[competitor_ranks]
        reference_log_sizes = self._size_comparator.log_sizes[SIZE_IN_METRES, matches.view_indices[best_matches]]
        view_counts = self._view_counts[candidate_indices]
        outline_change = _MAX_OUTLINE_CHANGE
        if previous_view:
            previous_outline, _ = dequantize_signature(previous_view.descriptor)
            outline_change = compute_outline_distance(outline, previous_outline)

        columns = self._compute_outline_features(outline, matches, poses, best_matches, weights) | {
            "depth_similarity": 3 * weights @ matches.depth_similarities[match_indices, poses],
            "pose_cost": weights @ POSE_COSTS[poses] - 1,
            "size_cost": np.sqrt(weights @ match_size_costs) - 1,
            "has_metric_size": np.isfinite(view.log_sizes[SIZE_IN_METRES] + reference_log_sizes),
            "matching_view_fraction": np.log(effective_view_counts / view_counts) + 4,
            "view_count": np.log(view_counts) - 5,
            "score_margin": np.tanh((scores[best_matches] - competitor_scores) / 6) * 2,
            "object_count": np.log(len(self._view_counts)) - 2,
            "perimeter": 2 * np.log(perimeter),
            "apparent_size": 2 * view.log_sizes[SIZE_IN_IMAGE_HEIGHTS] + 4,
            "is_hand_held": view.is_hand_held,
            "is_first_view": previous_view is None,
            "outline_change": np.log(np.clip(outline_change, _MIN_OUTLINE_CHANGE, _MAX_OUTLINE_CHANGE)) + 6,
        }
        features = np.empty((len(candidate_indices), len(FEATURE_NAMES)), np.float32)
        for column_index, name in enumerate(FEATURE_NAMES):
            features[:, column_index] = columns[name]
        return candidate_indices, features

    def _compute_outline_features(
        self,
        outline: Float32Array,
        matches: ViewMatches,
        poses: NDArray[np.intp],
        best_matches: NDArray[np.intp],
        weights: Float32Array,
    ) -> dict[str, Any]:
        """Return the distances to each candidate's best view and to the blend of its views, which interpolates them."""
        aligned_spectra = self._manifold.align_outlines(matches.view_indices, poses)
        blends = weights @ aligned_spectra.view(np.float32).reshape(len(poses), -1)
        blend_errors = blends.view(np.complex64).reshape(len(best_matches), RING_COUNT, -1) - compute_spectra(outline)
        harmonic_errors = np.square(np.abs(blend_errors)).sum(axis=1)
        max_errors = np.abs(invert_spectra(blend_errors)).max(axis=(1, 2))
        view_distances = matches.outline_distances[np.arange(len(poses)), poses]
        return {
            "best_view_distance": _normalize_distances(view_distances[best_matches]),
            "blend_coarse_distance": _normalize_distances(harmonic_errors[:, :_COARSE_HARMONIC_COUNT].sum(axis=1)),
            "blend_fine_distance": _normalize_distances(harmonic_errors[:, _COARSE_HARMONIC_COUNT:].sum(axis=1)),
            "mean_view_distance": _normalize_distances(weights @ view_distances),
            "blend_max_error": 2 * np.log(max_errors + 0.02) + 2,
        }


def _normalize_distances(squared_distances: Float32Array) -> Float32Array:
    return np.asarray(np.log(np.maximum(squared_distances, 0) + 1e-4) + 6)


def _compute_relative_perimeter(outline: Float32Array) -> float:
    """Return the perimeter, about 1 for a simple shape. The longer it is, the more a small error changes an outline."""
    edge_density_by_ring = (outline * (1 - outline)).mean(axis=1)
    ring_radii = np.arange(RING_COUNT) + 0.5
    return float(edge_density_by_ring @ ring_radii) / _PERIMETER_NORMALIZER + 1e-3
