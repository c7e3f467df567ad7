"""``python -m tools.judge [METHOD...]``: retrain the match scorers, after any change to a mask or a match feature."""

import sys

import numpy as np
import torch

from flow_recognition.common.storage import atomic_output
from flow_recognition.objects.descriptors.cues import DISTRACTOR_BANK_PATH
from flow_recognition.objects.model.fused import FUSED_SCORER_PATH, MIN_LOG_ODDS, Fused, score_fused_matches
from flow_recognition.objects.model.fused_features import FUSED_FEATURE_NAMES
from flow_recognition.objects.model.match_features import FEATURE_NAMES
from flow_recognition.objects.model.scorer_weights import save_scorer_weights
from flow_recognition.objects.model.silhouette import SCORER_WEIGHTS_PATH, Silhouette, score_matches
from flow_recognition.runtime.thread_limits import limit_library_threads
from tools.judge import fused_views
from tools.judge.fused_trials import generate_fused_trials
from tools.judge.object_views import render_object_views
from tools.judge.training import ScorerSpec, train_match_scorer
from tools.judge.trials import generate_trials
from tools.segmenter import compositing

_SILHOUETTE_OBJECT_COUNT = 90
_SILHOUETTE_MODEL_COUNT = 200
_MIN_REFERENCE_VIEW_COUNT = 61
_DISTRACTOR_COUNT = 500
_FUSED_GROUP_COUNT = 40
_FUSED_MODEL_COUNT = 2000

SILHOUETTE_SCORER = ScorerSpec(
    compute_log_odds=lambda features, weights: score_matches(features, weights, torch),
    frame_weights=Silhouette.fusion_params.compute_weights(1 / compositing.FRAME_RATE_HZ),
    hidden_unit_count=12,
    output_count=2,
    l2_penalty=2e-3,
)
FUSED_SCORER = ScorerSpec(
    compute_log_odds=lambda features, weights: (score_fused_matches(features, weights, torch), MIN_LOG_ODDS),
    frame_weights=Fused.fusion_params.compute_weights(1 / fused_views.FRAME_RATE_HZ),
    hidden_unit_count=24,
    output_count=1,
    l2_penalty=4e-4,
)


def train_silhouette_scorer() -> None:
    """Replace the scorer of the silhouette method."""
    objects = []
    for seed in range(_SILHOUETTE_OBJECT_COUNT):
        object_views = render_object_views(seed)
        if len(object_views.reference_views) >= _MIN_REFERENCE_VIEW_COUNT and object_views.query_sequences:
            objects.append(object_views)
    rng = np.random.default_rng(0)
    trials = [trial for _ in range(_SILHOUETTE_MODEL_COUNT) for trial in generate_trials(rng, objects)]
    save_scorer_weights(train_match_scorer(trials, SILHOUETTE_SCORER), SCORER_WEIGHTS_PATH, FEATURE_NAMES)


def write_distractor_bank() -> None:
    """Replace the bank of distractors. Its keys are stored transposed, which compresses better."""
    keys = fused_views.render_distractor_keys(_DISTRACTOR_COUNT)
    with atomic_output(DISTRACTOR_BANK_PATH) as temporary_path:
        np.savez_compressed(temporary_path, keys=keys.T.copy())


def train_fused_scorer() -> None:
    """Replace the bank of distractors, and the scorer of the fused method."""
    write_distractor_bank()
    groups = [fused_views.render_group(seed) for seed in range(_FUSED_GROUP_COUNT)]
    rng = np.random.default_rng(0)
    trials = [trial for _ in range(_FUSED_MODEL_COUNT) for trial in generate_fused_trials(rng, groups)]
    save_scorer_weights(train_match_scorer(trials, FUSED_SCORER), FUSED_SCORER_PATH, FUSED_FEATURE_NAMES)


_TRAINERS = {"fused": train_fused_scorer, "silhouette": train_silhouette_scorer}

if __name__ == "__main__":
    with limit_library_threads():
        for method in sys.argv[1:] or _TRAINERS:
            _TRAINERS[method]()
