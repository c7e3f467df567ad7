"""What is measured on the corpus with the trained classifier: its classes' speeds, and the bank of negatives."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from flow_recognition.events.features.tokens import build_tokens
from flow_recognition.events.filter.motion_map_sampling import sample_windows_from_motion_map
from flow_recognition.events.filter.particles import FACING
from flow_recognition.events.filter.spatial_hash import compute_windows
from flow_recognition.events.model.classifier import Classifier, compute_features
from flow_recognition.events.model.encoder import MotionEncoder
from flow_recognition.events.training.negative_bank import UNNAMED_GROUP, NegativeBank
from tools.builtin.corpus import CorpusClip
from tools.builtin.labels import AUXILIARY_PHASE_COUNT, CORPUS_LABELS
from tools.builtin.sampling import play_clip, sample_windows

_BACKGROUND_INDEX = -1
_UNNAMED_WINDOW_COUNTS = {_BACKGROUND_INDEX: 14_000, CORPUS_LABELS.index("other"): 6000}
_WINDOWS_PER_NAMED_LABEL = 1000
_OTHER_ASPECT_PROBABILITY = 0.6

_DISTRACTOR_WINDOW_COUNT = 32_000
_DISTRACTOR_WINDOWS_PER_FRAME = 8
_DISTRACTOR_EXTENT_HEIGHTS = 0.55
_DISTRACTOR_LOG_ASPECT = -0.1, 0.25
"""The mean and the standard deviation."""


def measure_corpus(
    clips: Sequence[CorpusClip], classifier: Classifier, rng: np.random.Generator
) -> tuple[Classifier, NegativeBank]:
    """Return ``classifier`` with its `class_log_speeds`, and a bank with a fixed number of windows of each label."""
    feature_batches = []
    target_batches = []
    for patches, targets in sample_windows(clips, classifier, rng, _OTHER_ASPECT_PROBABILITY):
        features = compute_features(patches, classifier.projection, classifier.encoder)
        has_appearance = patches.appearance.any(axis=(1, 2, 3))
        feature_batches.append(features[has_appearance])
        target_batches.append(targets[has_appearance])
    features = np.concatenate(feature_batches)
    targets = np.concatenate(target_batches)

    class_count = len(classifier.class_log_speeds)
    log_speeds = [features[targets["event_class"] == index, -1] for index in range(class_count)]
    class_log_speeds = np.array([values.sum() / max(len(values), 1) for values in log_speeds], np.float32)

    label_indices = (targets["auxiliary_class"] - 1) // AUXILIARY_PHASE_COUNT
    embedding_groups = []
    groups = []
    for label_index in range(_BACKGROUND_INDEX, len(CORPUS_LABELS)):
        window_count = _UNNAMED_WINDOW_COUNTS.get(label_index, _WINDOWS_PER_NAMED_LABEL)
        indices = rng.permutation(np.flatnonzero(label_indices == label_index))[:window_count]
        embedding_groups.append(features[indices, :-1])
        groups += [UNNAMED_GROUP if label_index in _UNNAMED_WINDOW_COUNTS else 1 + label_index] * len(indices)
    bank = NegativeBank(np.concatenate(embedding_groups), np.array(groups))
    return replace(classifier, class_log_speeds=class_log_speeds), bank


def add_distractors(
    bank: NegativeBank, clips: Sequence[CorpusClip], encoder: MotionEncoder, rng: np.random.Generator
) -> NegativeBank:
    """Return ``bank`` with windows on the strongest motion of the clips without people, as a user's model proposes."""
    batches = []
    for clip in clips:
        if clip.annotations:
            continue
        for _, context in play_clip(clip, rng):
            if context.motion_mask.any():
                extents = np.full(_DISTRACTOR_WINDOWS_PER_FRAME, _DISTRACTOR_EXTENT_HEIGHTS * context.field.size[1])
                state = sample_windows_from_motion_map(context.motion_map, context.block_size, extents, rng)
                state[FACING] = rng.choice([-1, 1], len(extents))
                windows = compute_windows(state, aspect=rng.lognormal(*_DISTRACTOR_LOG_ASPECT))
                batches.append(encoder(build_tokens(context.pool_patches(windows))))
    embeddings = rng.permutation(np.concatenate(batches))[:_DISTRACTOR_WINDOW_COUNT]
    groups = np.full(len(embeddings), UNNAMED_GROUP)
    return NegativeBank(np.concatenate([bank.embeddings, embeddings]), np.concatenate([bank.groups, groups]))
