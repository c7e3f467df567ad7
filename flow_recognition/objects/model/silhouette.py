"""The silhouette method: match a view's outline, kinetic depth and size against each object's reference views.

A small multilayer perceptron (MLP) maps the match features to log odds against an unknown object. It was trained on
synthetic objects, so that posteriors are calibrated, and is independent of the objects in a model.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from flow_recognition.flow.field import FlowField
from flow_recognition.objects.descriptors.components import ByteMask
from flow_recognition.objects.descriptors.cues import Cue, CueIndex, compute_outline_keys
from flow_recognition.objects.descriptors.signature import (
    ANGLE_COUNT,
    RING_COUNT,
    compute_signature,
    quantize_signature,
)
from flow_recognition.objects.model.match_features import FEATURE_NAMES, MatchFeatureExtractor
from flow_recognition.objects.model.method import FusionParams, LikelihoodModel, ObjectView
from flow_recognition.objects.model.object_model import ObjectTemplate
from flow_recognition.objects.model.scorer_weights import load_scorer_weights

SCORER_WEIGHTS_PATH = Path(__file__).with_name("match_scorer.npz")
_MAX_LOG_ODDS = 8.0
"""The magnitude of the MLP's output for one frame."""
_DISTANCE_COLUMN = FEATURE_NAMES.index("best_view_distance")
_OUTLIER_DISTANCE = 3.3
"""The value of that feature that 1% of true matches exceed."""
_OUTLIER_PENALTY = 2.0
"""The log odds that are subtracted for each unit beyond it."""
_SPREAD_MARGIN = 0.5
"""A true match may be this much further from an object than its own views are from each other, in log distance."""
_CHANGE_MARGIN = 2.0
"""Or this much further than it is from its previous view. A poor mask changes from frame to frame."""
_OPEN_SET_PENALTY = 8.0
"""The log odds that are subtracted for each unit beyond these and the distance to the nearest distractor."""
_DISTINCTIVE_MARGIN = 0.7
"""A match that is more than this nearer than any distractor gets a bonus."""
_SMALL_MODEL_OBJECT_COUNT = 20
"""The bonus and the penalty fade out towards this size. Beyond it, the other objects serve as distractors."""


class Silhouette(LikelihoodModel):
    """A `LikelihoodModel` that ignores colour and texture."""

    fusion_params: ClassVar[FusionParams] = FusionParams(
        observation_rate_hz=10, time_constant_s=1.0, convergence_entropy=0.25, min_label_probability=0.5
    )
    descriptor_shape: ClassVar[tuple[int, ...]] = (2, RING_COUNT, ANGLE_COUNT)
    removes_arms: ClassVar[bool] = True
    needs_frames: ClassVar[bool] = False

    def __init__(self, templates: Sequence[ObjectTemplate]) -> None:
        self._object_count = len(templates)
        self._extract_features = MatchFeatureExtractor(templates)
        self._penalty_weight = _OPEN_SET_PENALTY * max(1 - len(templates) / _SMALL_MODEL_OBJECT_COUNT, 0)
        self._cue_index = None
        if self._penalty_weight:
            keys_by_object = [compute_outline_keys(template.views) for template in templates]
            self._cue_index = CueIndex(keys_by_object, [template.viewpoints for template in templates])

    @staticmethod
    def compute_descriptor(field: FlowField, outline: ByteMask) -> NDArray[np.uint8]:
        """Return the quantized signature of the object within ``outline``."""
        return quantize_signature(*compute_signature(field, outline))

    def compute_log_likelihoods(
        self, view: ObjectView, previous_view: ObjectView | None, excluded_views: NDArray[np.bool_] | None = None
    ) -> NDArray[np.float64]:
        """Return each object's log odds against an unknown object, then 0 for the unknown object itself."""
        candidate_indices, features = self._extract_features(view, previous_view, excluded_views)
        weights = load_scorer_weights(SCORER_WEIGHTS_PATH, FEATURE_NAMES)
        candidate_log_odds, other_log_odds = score_matches(features, weights, np)
        log_odds = np.append(np.full(self._object_count, other_log_odds), 0.0)
        log_odds[candidate_indices] = candidate_log_odds
        if self._cue_index:
            log_odds[:-1] += self._compare_with_distractors(self._cue_index, view, previous_view, excluded_views)
        return log_odds

    def _compare_with_distractors(
        self,
        index: CueIndex,
        view: ObjectView,
        previous_view: ObjectView | None,
        excluded_views: NDArray[np.bool_] | None,
    ) -> NDArray[np.float32]:
        """Return for every object a bonus if its match is distinctive, or a penalty if no true match is as distant."""
        key, previous_key = compute_outline_keys(np.array([view.descriptor, (previous_view or view).descriptor]))
        statistics = index.compare_key(key, excluded_views)
        distances = statistics.object_distances[:, Cue.OUTLINE]
        bank_distance = statistics.bank_distances[Cue.OUTLINE]
        max_bonus = np.log(_SMALL_MODEL_OBJECT_COUNT / self._object_count)
        bonuses = (bank_distance - distances - _DISTINCTIVE_MARGIN).clip(0, max_bonus)
        if previous_view is None:
            return np.asarray(bonuses)
        change = index.compare_pair(key, previous_key)[Cue.OUTLINE]
        spread_limits = index.spreads[:, Cue.OUTLINE] + _SPREAD_MARGIN
        max_distances = np.maximum(spread_limits, max(change + _CHANGE_MARGIN, bank_distance))
        return np.asarray(bonuses - self._penalty_weight * (distances - max_distances).clip(min=0))


def score_matches(features: Any, weights: Mapping[str, Any], array_module: ModuleType) -> tuple[Any, Any]:
    """Return the log odds of each candidate, shape (..., candidates), and of any other object, shape (..., 1).

    For a poor outline all are near zero, so that it adds no evidence. The MLP saturates; an unbounded penalty on the
    distance assigns a view that matches nothing to the unknown object.

    Args:
        features: Shape (..., candidates, features), with the best candidate first.
        weights: The MLP's parameters: `first` and `biases` of the hidden layer, `second` and `bias` of the output
            layer, and `direct` of a skip connection from the features to the output.
        array_module: NumPy, or PyTorch in training.
    """
    hidden = array_module.tanh(features @ weights["first"] + weights["biases"])
    outputs = array_module.tanh(hidden @ weights["second"] + features @ weights["direct"] + weights["bias"])
    other_log_odds = _MAX_LOG_ODDS * (outputs[..., :1, 1] - 1) / 2
    candidate_log_odds = other_log_odds + (_MAX_LOG_ODDS - other_log_odds) * (outputs[..., 0] + 1) / 2
    penalties = _OUTLIER_PENALTY * (features[..., _DISTANCE_COLUMN] - _OUTLIER_DISTANCE).clip(min=0)
    return candidate_log_odds - penalties, other_log_odds - array_module.amax(penalties, -1)[..., None]
