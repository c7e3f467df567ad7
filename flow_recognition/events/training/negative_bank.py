"""The shipped bank of rendered negatives, and the verifier that tells a user's events from them.

A user's clips show nothing but the events, so a classifier of those alone accepts any similar motion. The bank holds
the embeddings of windows on traffic, driving, talking heads, everyday movements, gaits and gestures.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.archive import load_archive, save_archive
from flow_recognition.common.array_types import Float32Array, IndexArray
from flow_recognition.events.model.classifier import MultilayerPerceptron
from flow_recognition.events.model.encoder import MotionEncoder
from flow_recognition.events.model.serialization import BUILTIN_FILE, load_model
from flow_recognition.events.training.mlp_training import MIN_RELATIVE_EMBEDDING_STD, train_mlp

BANK_FILE = Path(__file__).with_name("negative_bank.npz")
UNNAMED_GROUP = 0
"""The group of the windows that show no particular gait or gesture."""

_KIND = "negative bank"
_VERSION = 1
_QUANTIZATION_LEVEL_COUNT = 16

_QUERIES_PER_MOTION = 200
_MIN_VOTE_FRACTION = 0.2
"""A group shows the user's own event, and is no negative, if it is nearest to this fraction of the event's windows."""

_HIDDEN_LAYER_SIZES = (64,)
_STEP_COUNT = 400
_INPUT_NOISE_STD = 0.6
_MIN_NEGATIVE_WEIGHT = 0.02
_POSITIVE_TO_NEGATIVE_RATIO = 8
"""The verifier is only to veto clear negatives, so it is trained with a prior in favour of the events."""


class NegativeBank(NamedTuple):
    """Rendered windows.

    Attributes:
        embeddings: Shape (windows, embedding size).
        groups: Shape (windows,): an index for the gait or gesture that a window shows, or `UNNAMED_GROUP`.
    """

    embeddings: Float32Array
    groups: IndexArray


@cache
def load_pretrained_encoder() -> MotionEncoder:
    """Return the encoder of the built-in model, which also made the bank's embeddings."""
    classifier = load_model(BUILTIN_FILE).classifier
    if classifier is None or classifier.encoder is None:
        raise RuntimeError(f"{BUILTIN_FILE} has no encoder; reinstall flow_recognition")
    return classifier.encoder


@cache
def load_negative_bank() -> NegativeBank:
    """Return the shipped bank."""
    _, _, arrays = load_archive(BANK_FILE, _KIND, _VERSION)
    return NegativeBank(np.square(arrays["levels"] * arrays["steps"]), arrays["groups"].astype(np.int64))


def save_negative_bank(bank: NegativeBank, path: Path) -> None:
    """Write ``bank`` with the square roots of its embeddings, which are not negative, quantized to four bits."""
    roots = np.sqrt(bank.embeddings)
    steps = roots.max(axis=0) / (_QUANTIZATION_LEVEL_COUNT - 1) + np.float32(1e-9)
    arrays = {"levels": np.rint(roots / steps).astype(np.uint8), "steps": steps, "groups": bank.groups.astype(np.uint8)}
    save_archive(path, _KIND, _VERSION, {}, arrays)


def train_verifier(embeddings: NDArray[np.float16], motion_indices: IndexArray, seed: int) -> MultilayerPerceptron:
    """Return a `Classifier.verifier`.

    Args:
        embeddings: Shape (windows, embedding size): the windows on the user's events.
        motion_indices: Shape (windows,): the motion model of every window.
        seed: Seed of the sampling and of the training.
    """
    rng = np.random.default_rng(seed)
    bank = load_negative_bank()
    is_matching = np.isin(bank.groups, find_matching_groups(bank, embeddings, motion_indices, rng))
    negatives = bank.embeddings[~is_matching].astype(np.float16)

    # Rendered examples of the user's events widen the accepted region beyond the few people in the user's clips.
    rendered_positives = bank.embeddings[is_matching].astype(np.float16)
    if len(rendered_positives):
        indices = rng.integers(len(rendered_positives), size=len(embeddings))
        embeddings = np.concatenate([embeddings, rendered_positives[indices]])

    # Hard negative mining: most of the bank is unlike any event, so a first fit selects the negatives of the second.
    first_verifier = _fit_verifier(negatives, embeddings, rng)
    weights = first_verifier(negatives.astype(np.float32))[:, 1].astype(np.float64) + _MIN_NEGATIVE_WEIGHT
    hard_negatives = negatives[rng.choice(len(negatives), len(negatives), p=weights / weights.sum())]
    return _fit_verifier(hard_negatives, embeddings, rng)


def _fit_verifier(
    negatives: NDArray[np.float16], positives: NDArray[np.float16], rng: np.random.Generator
) -> MultilayerPerceptron:
    features = np.concatenate([negatives, positives])
    classes = np.repeat([0, 1], [len(negatives), len(positives)])
    positive_indices = rng.integers(len(negatives), len(features), _POSITIVE_TO_NEGATIVE_RATIO * len(negatives))
    return train_mlp(
        features,
        classes,
        np.concatenate([np.arange(len(negatives)), positive_indices]),
        hidden_sizes=_HIDDEN_LAYER_SIZES,
        class_count=2,
        step_count=_STEP_COUNT,
        input_noise_std=_INPUT_NOISE_STD,
        seed=int(rng.integers(2**31)),
        min_relative_std=MIN_RELATIVE_EMBEDDING_STD,
    )


def find_matching_groups(
    bank: NegativeBank, embeddings: NDArray[np.float16], motion_indices: IndexArray, rng: np.random.Generator
) -> list[int]:
    """Return the named groups that show one of the user's events, by a vote of cosine nearest neighbours."""
    directions = bank.embeddings / (np.linalg.norm(bank.embeddings, axis=1, keepdims=True) + np.float32(1e-9))
    matching_groups: set[int] = set()
    for motion_index in np.unique(motion_indices):
        query_indices = rng.choice(np.flatnonzero(motion_indices == motion_index), _QUERIES_PER_MOTION)
        nearest_indices = (embeddings[query_indices].astype(np.float32) @ directions.T).argmax(axis=1)
        votes = np.bincount(bank.groups[nearest_indices])
        matching_groups.update(np.flatnonzero(votes >= _MIN_VOTE_FRACTION * _QUERIES_PER_MOTION).tolist())
    return sorted(matching_groups - {UNNAMED_GROUP})
