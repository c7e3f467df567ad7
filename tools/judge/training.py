"""Train a match scorer to minimize the cross-entropy of the sequential posterior after every frame."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from flow_recognition.objects.tracking.recognizer import compute_prior

MAX_OBJECT_COUNT = 40
UNKNOWN_INDEX = -1

_INITIAL_WEIGHT_STD = 0.05
_STEP_COUNT = 1500
_BATCH_SIZE = 256
_INITIAL_LEARNING_RATE = 0.02
_PENALIZED_WEIGHTS = ("first", "second", "direct")
_PADDING_LOG_PRIOR = -1e4


class RecognitionTrial(NamedTuple):
    """One query sequence, matched against one model.

    Attributes:
        frame_matches: For each frame, the indices of the candidate objects and their features.
        object_count: The number of objects in the model.
        true_index: The query object's index in the model, or `UNKNOWN_INDEX` if the model lacks it.
    """

    frame_matches: list[tuple[NDArray[np.intp], NDArray[np.float32]]]
    object_count: int
    true_index: int


class ScorerSpec(NamedTuple):
    """One method's scorer.

    Attributes:
        compute_log_odds: Given features and weights, returns the log odds of the candidates and of any other object.
        frame_weights: The decay of the accumulated evidence and the weight of a frame, at the trials' frame rate.
        hidden_unit_count: Of the MLP.
        output_count: Of the MLP.
        l2_penalty: The weight of its squared weights in the loss.
    """

    compute_log_odds: Callable[[torch.Tensor, dict[str, torch.Tensor]], tuple[torch.Tensor, Any]]
    frame_weights: tuple[float, float]
    hidden_unit_count: int
    output_count: int
    l2_penalty: float


class _TrialTensors(NamedTuple):
    """Trials, padded to a common frame count, candidate count and object count.

    Attributes:
        features: Shape (trials, frames, candidates, features).
        candidate_indices: Shape (trials, frames, candidates). Padding is `MAX_OBJECT_COUNT`, a discarded column.
        frame_mask: Shape (trials, frames); 1 for a frame, 0 for padding.
        log_priors: Shape (trials, hypotheses), with the unknown object last.
        true_indices: Shape (trials,); -1 for the unknown object.
    """

    features: torch.Tensor
    candidate_indices: torch.Tensor
    frame_mask: torch.Tensor
    log_priors: torch.Tensor
    true_indices: torch.Tensor


def train_match_scorer(trials: Sequence[RecognitionTrial], spec: ScorerSpec) -> dict[str, NDArray[np.float32]]:
    """Return the scorer's weights, trained by Adam with a linearly decaying learning rate."""
    torch.manual_seed(0)
    dataset = _pad_trials(trials)
    weights = _initialize_weights(dataset.features.shape[-1], spec)
    optimizer = torch.optim.Adam(weights.values())
    for step in range(_STEP_COUNT):
        trial_indices = torch.randint(len(trials), (_BATCH_SIZE,))
        batch = _TrialTensors(*(tensor[trial_indices] for tensor in dataset))
        _compute_loss(weights, batch, spec).backward()
        optimizer.param_groups[0]["lr"] = _INITIAL_LEARNING_RATE * (1 - step / _STEP_COUNT)
        optimizer.step()
        optimizer.zero_grad()
    return {name: tensor.detach().numpy() for name, tensor in weights.items()}


def _initialize_weights(feature_count: int, spec: ScorerSpec) -> dict[str, torch.Tensor]:
    shapes = {
        "first": (feature_count, spec.hidden_unit_count),
        "biases": (spec.hidden_unit_count,),
        "second": (spec.hidden_unit_count, spec.output_count),
        "direct": (feature_count, spec.output_count),
        "bias": (spec.output_count,),
    }
    return {name: (_INITIAL_WEIGHT_STD * torch.randn(shape)).requires_grad_() for name, shape in shapes.items()}


def _compute_loss(weights: dict[str, torch.Tensor], batch: _TrialTensors, spec: ScorerSpec) -> torch.Tensor:
    """Return the mean cross-entropy per frame, plus the L2 penalty."""
    log_posteriors = _compute_log_posteriors(weights, batch, spec)
    cross_entropies = -log_posteriors[torch.arange(_BATCH_SIZE), :, batch.true_indices]
    squared_norm = sum(weights[name].square().sum() for name in _PENALIZED_WEIGHTS)
    mean_cross_entropy = (cross_entropies * batch.frame_mask).sum() / batch.frame_mask.sum()
    return mean_cross_entropy + spec.l2_penalty * squared_norm


def _compute_log_posteriors(weights: dict[str, torch.Tensor], batch: _TrialTensors, spec: ScorerSpec) -> torch.Tensor:
    """Return the log posterior after every frame: shape (trials, frames, hypotheses), with the unknown object last."""
    candidate_log_odds, other_log_odds = spec.compute_log_odds(batch.features, weights)
    default_log_odds = other_log_odds + torch.zeros(*batch.frame_mask.shape, MAX_OBJECT_COUNT + 1)
    object_log_odds = default_log_odds.scatter(2, batch.candidate_indices, candidate_log_odds)[..., :-1]
    log_odds = torch.nn.functional.pad(object_log_odds, (0, 1))  # The unknown object has log odds of zero.

    frame_indices = torch.arange(log_odds.shape[1])
    frame_ages = frame_indices[:, None] - frame_indices
    decay, frame_weight = spec.frame_weights
    fusion_matrix = frame_weight * (decay**frame_ages).tril()
    return (batch.log_priors[:, None] + fusion_matrix @ log_odds).log_softmax(2)


def _pad_trials(trials: Sequence[RecognitionTrial]) -> _TrialTensors:
    trial_count = len(trials)
    max_frame_count = max(len(trial.frame_matches) for trial in trials)
    _, first_features = trials[0].frame_matches[0]
    max_candidate_count = max(len(trial.frame_matches[0][0]) for trial in trials)
    feature_count = first_features.shape[1]

    features = np.zeros((trial_count, max_frame_count, max_candidate_count, feature_count), np.float32)
    candidate_indices = np.full((trial_count, max_frame_count, max_candidate_count), MAX_OBJECT_COUNT)
    frame_mask = np.zeros((trial_count, max_frame_count), np.float32)
    log_priors = np.full((trial_count, MAX_OBJECT_COUNT + 1), _PADDING_LOG_PRIOR, np.float32)
    for trial_index, trial in enumerate(trials):
        log_priors[trial_index, [*range(trial.object_count), UNKNOWN_INDEX]] = np.log(compute_prior(trial.object_count))
        frame_mask[trial_index, : len(trial.frame_matches)] = 1
        for frame_index, (frame_candidates, frame_features) in enumerate(trial.frame_matches):
            candidate_count = len(frame_candidates)
            candidate_indices[trial_index, frame_index, :candidate_count] = frame_candidates
            features[trial_index, frame_index, :candidate_count] = frame_features
    true_indices = np.array([trial.true_index for trial in trials])
    return _TrialTensors(*map(torch.from_numpy, (features, candidate_indices, frame_mask, log_priors, true_indices)))
