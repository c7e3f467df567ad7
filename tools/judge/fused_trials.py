"""Generate trials of the fused method: a sequence is matched against a model that may lack its object."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from flow_recognition.objects.model.fused_features import FusedFeatureExtractor
from flow_recognition.objects.model.method import ObjectView
from flow_recognition.objects.model.object_model import ObjectTemplate
from tools.judge.fused_views import GROUP_SIZE, HOME_SEQUENCE_COUNT, Lighting, ViewSequence
from tools.judge.training import UNKNOWN_INDEX, RecognitionTrial

_GROUP_OBJECT_COUNTS = (1, 1, 2, 3, 3, 4)
_EXTRA_OBJECT_COUNTS = (0, 0, 0, 3, 7, 20)
_HOME_QUERY_PROBABILITY = 0.75
"""Of a query from the scene that the model was trained in."""
_OTHER_REFERENCE_PROBABILITY = 0.2
_GRAY_MODEL_PROBABILITY = 0.3
_QUERY_LIGHTING_PROBABILITIES = (0.62, 0.33, 0.05)
_NO_IMAGE_PROBABILITY = 0.03
_MIN_VIEW_COUNT = 3


def generate_fused_trials(
    rng: np.random.Generator, groups: Sequence[list[list[ViewSequence]]]
) -> Iterator[RecognitionTrial]:
    """Yield one trial for every object of a random group, against a model of some of them and of other groups'."""
    group_index, *other_indices = rng.permutation(len(groups))
    group = [groups[group_index][index] for index in rng.permutation(GROUP_SIZE)]
    query_index, reference_indices = _split_sequences(rng, len(group[0]))
    model_lighting = Lighting.GRAY if rng.random() < _GRAY_MODEL_PROBABILITY else Lighting.ORIGINAL

    known_count = rng.choice(_GROUP_OBJECT_COUNTS)
    extra_objects = [
        groups[index][rng.integers(GROUP_SIZE)] for index in other_indices[: rng.choice(_EXTRA_OBJECT_COUNTS)]
    ]
    templates = []
    model_indices = {}
    for index, sequences in enumerate(group[:known_count] + extra_objects):
        template = _build_template(sequences, reference_indices, model_lighting)
        if len(template.views) >= _MIN_VIEW_COUNT:
            model_indices[index] = len(templates)
            templates.append(template)
    if not templates:
        return

    extract_features = FusedFeatureExtractor(templates)
    for index, sequences in enumerate(group[: 2 * known_count]):
        views = _sample_query(rng, sequences[query_index], model_lighting)
        frame_matches = [extract_features(*pair)[:2] for pair in zip(views, [None, *views], strict=False)]
        true_index = model_indices.get(index, UNKNOWN_INDEX) if index < known_count else UNKNOWN_INDEX
        if frame_matches:
            yield RecognitionTrial(frame_matches, len(templates), true_index)


def _split_sequences(rng: np.random.Generator, sequence_count: int) -> tuple[int, list[int]]:
    """Return the index of the query sequence, and those of the reference sequences."""
    home_indices = rng.permutation(HOME_SEQUENCE_COUNT).tolist()
    other_indices = (HOME_SEQUENCE_COUNT + rng.permutation(sequence_count - HOME_SEQUENCE_COUNT)).tolist()
    query_index = (home_indices if rng.random() < _HOME_QUERY_PROBABILITY else other_indices).pop()
    reference_indices = home_indices[: max(rng.integers(1, 2 * HOME_SEQUENCE_COUNT), 1)]
    if rng.random() < _OTHER_REFERENCE_PROBABILITY:
        reference_indices += other_indices
    return query_index, sorted(reference_indices)


def _build_template(sequences: list[ViewSequence], indices: list[int], lighting: Lighting) -> ObjectTemplate:
    views = [variants[lighting] for index in indices for variants in sequences[index]]
    return ObjectTemplate(
        name="",
        views=np.array([view.descriptor for view in views]),
        sizes=np.array([view.log_sizes for view in views]),
        directions=np.full((len(views), 2), np.nan, np.float32),
        clips=np.array([str(index) for index in indices for _ in sequences[index]]),
    )


def _sample_query(rng: np.random.Generator, sequence: ViewSequence, model_lighting: Lighting) -> list[ObjectView]:
    lighting = Lighting(rng.choice(len(Lighting), p=_QUERY_LIGHTING_PROBABILITIES))
    if model_lighting == Lighting.GRAY and lighting == Lighting.ORIGINAL:
        lighting = Lighting.GRAY
    views = [variants[lighting] for variants in sequence]
    if rng.random() >= _NO_IMAGE_PROBABILITY:
        return views
    is_signature_plane = np.array([1, 1, 0, 0], np.uint8)[:, None, None]
    return [replace(view, descriptor=view.descriptor * is_signature_plane) for view in views]
