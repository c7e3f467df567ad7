"""The default method: match the colour and texture within a view's mask as well as its outline, depth and size.

A small multilayer perceptron (MLP) maps the match features to log odds against an unknown object. It was trained on
rendered objects, and is independent of the objects in a model.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.probability import compute_logistic
from flow_recognition.flow.field import FlowField
from flow_recognition.objects.descriptors.appearance import compute_appearance
from flow_recognition.objects.descriptors.components import ByteMask
from flow_recognition.objects.descriptors.object_mask import ObjectSegment, crop_outline, segment_object
from flow_recognition.objects.descriptors.signature import ANGLE_COUNT, RING_COUNT
from flow_recognition.objects.geometry.optics import Optics
from flow_recognition.objects.model.fused_features import FUSED_FEATURE_NAMES, FusedFeatureExtractor
from flow_recognition.objects.model.method import FusionParams, LikelihoodModel, ObjectView, measure_view
from flow_recognition.objects.model.object_model import ObjectTemplate
from flow_recognition.objects.model.scorer_weights import load_scorer_weights
from flow_recognition.objects.model.silhouette import Silhouette

FUSED_SCORER_PATH = Path(__file__).with_name("fused_scorer.npz")
MIN_LOG_ODDS = -6.0
_MAX_LOG_ODDS = 4.5
"""The range of the MLP's output for one observation."""
_DECISION_COST = 0.5
"""Is subtracted from the log odds, so that weak matches do not add up to a name: a wrong name costs more than none."""
_SWEPT_DECISION_COST = 0.3
"""The same for an object that was trained from sweeps, which has the evidence of a second scorer."""
_SILHOUETTE_WEIGHT = 0.5
"""Of that method's log odds, for an object that was swept. Only then do its outlines cover every direction."""
_GATE_LOG_ODDS = -1.0
_GATE_SLOPE = 3.0
"""Below these log odds a matching outline stops counting, so that it cannot outweigh another colour."""
_LOG_ODDS_FLOOR = -3.0
_FLOOR_SLOPE = 0.02
"""A floor lets a track follow a swap of objects within a second. Its slope keeps the objects ranked."""
_CHROMA_COLUMN = FUSED_FEATURE_NAMES.index("nearest_chroma")
_OUTLIER_CHROMA_DISTANCE = 3.25
_OUTLIER_PENALTY = 6.0
"""For each unit beyond that distance. The MLP has seen wrong masks of true matches, so it forgives any colour."""
_SIZE_COST_WEIGHT = 0.5
_MIN_OUTLINE_IOU = 0.8
"""If the object's mask overlaps the motion outline this well, the latter is kept: it has the finer edge."""


class Fused(LikelihoodModel):
    """The default `LikelihoodModel`. A descriptor is a signature followed by an appearance record."""

    fusion_params: ClassVar[FusionParams] = FusionParams(
        observation_rate_hz=10,
        time_constant_s=1.0,
        convergence_entropy=0.1,
        min_label_probability=0.7,
        min_observation_interval_s=0.09,
    )
    descriptor_shape: ClassVar[tuple[int, ...]] = (4, RING_COUNT, ANGLE_COUNT)
    removes_arms: ClassVar[bool] = True
    needs_frames: ClassVar[bool] = True

    def __init__(self, templates: Sequence[ObjectTemplate]) -> None:
        self._object_count = len(templates)
        self._extract_features = FusedFeatureExtractor(templates)
        is_swept = np.array([np.isfinite(template.directions).any() for template in templates])
        self._decision_costs = np.where(is_swept, _SWEPT_DECISION_COST, _DECISION_COST)
        self._silhouette_weights = np.append(_SILHOUETTE_WEIGHT * is_swept, 0)
        self._silhouette = Silhouette(templates) if is_swept.any() else None

    @staticmethod
    def compute_descriptor(field: FlowField, outline: ByteMask) -> NDArray[np.uint8]:
        """Return the signature of the object within ``outline``, and an empty appearance record."""
        signature = Silhouette.compute_descriptor(field, outline)
        return np.concatenate([signature, np.zeros_like(signature)])

    @staticmethod
    def refine_view(
        view: ObjectView, field: FlowField, outline: ByteMask, optics: Optics, is_isolated: bool
    ) -> ObjectView | None:
        """Return the view of the object alone, with its appearance. Without a frame, return ``view``."""
        if field.frame is None:
            return view
        find_segment = crop_outline if is_isolated else segment_object
        segment = find_segment(field, field.frame.bgr_image, outline)
        return describe_segment(segment, view, field, outline, optics) if segment else None

    def compute_log_likelihoods(
        self, view: ObjectView, previous_view: ObjectView | None, excluded_views: NDArray[np.bool_] | None = None
    ) -> NDArray[np.float64]:
        """Return each object's log odds against an unknown object, then 0 for the unknown object itself."""
        matches = self._extract_features(view, previous_view, excluded_views)
        weights = load_scorer_weights(FUSED_SCORER_PATH, FUSED_FEATURE_NAMES)
        costs = self._decision_costs[matches.object_indices] + _SIZE_COST_WEIGHT * matches.size_costs
        costs += _OUTLIER_PENALTY * (matches.features[:, _CHROMA_COLUMN] - _OUTLIER_CHROMA_DISTANCE).clip(min=0)
        candidate_log_odds = score_fused_matches(matches.features, weights, np) - costs
        log_odds = np.append(np.full(self._object_count, min(candidate_log_odds.min(), MIN_LOG_ODDS)), 0.0)
        log_odds[matches.object_indices] = candidate_log_odds
        if self._silhouette:
            # Its scorer expects motion outlines, which include the part that a hand occludes.
            motion_view = view.motion_view or view
            previous_motion_view = previous_view and (previous_view.motion_view or previous_view)
            silhouette_log_odds = self._silhouette.compute_log_likelihoods(
                motion_view, previous_motion_view, excluded_views
            )
            gates = np.where(silhouette_log_odds > 0, compute_logistic(_GATE_SLOPE * (log_odds - _GATE_LOG_ODDS)), 1)
            log_odds += self._silhouette_weights * gates * silhouette_log_odds
        return np.asarray(np.maximum(log_odds, _LOG_ODDS_FLOOR + _FLOOR_SLOPE * log_odds))


def describe_segment(
    segment: ObjectSegment, view: ObjectView, field: FlowField, outline: ByteMask, optics: Optics
) -> ObjectView | None:
    """Return the view of ``segment``, which was found at the ``outline`` that ``view`` describes."""
    intersection_px = cv2.countNonZero(segment.outline & outline)
    if intersection_px >= _MIN_OUTLINE_IOU * cv2.countNonZero(segment.outline | outline):
        return attach_appearance(view, segment)
    object_view = measure_view(field, segment.outline, Fused, optics, view.is_hand_held)
    return attach_appearance(replace(object_view, motion_view=view), segment) if object_view else None


def attach_appearance(view: ObjectView, segment: ObjectSegment) -> ObjectView:
    """Return ``view`` with the appearance of ``segment``."""
    appearance = compute_appearance(segment.image, segment.mask)
    return replace(view, descriptor=np.concatenate([view.descriptor[:2], appearance]))


def score_fused_matches(features: Any, weights: Mapping[str, Any], array_module: ModuleType) -> Any:
    """Return the log odds of each candidate, shape (..., candidates).

    Args:
        features: Shape (..., candidates, features).
        weights: The MLP's parameters: `first` and `biases` of the hidden layer, `second` and `bias` of the output
            layer, and `direct` of a skip connection from the features to the output.
        array_module: NumPy, or PyTorch in training.
    """
    hidden = array_module.tanh(features @ weights["first"] + weights["biases"])
    outputs = array_module.tanh(hidden @ weights["second"] + features @ weights["direct"] + weights["bias"])
    return MIN_LOG_ODDS + (_MAX_LOG_ODDS - MIN_LOG_ODDS) * (outputs[..., 0] + 1) / 2
