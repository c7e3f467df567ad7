"""Generate recognition trials: query sequences matched against models of many sizes, which may lack the object."""

from collections.abc import Iterator, Sequence

import numpy as np

from flow_recognition.objects.model.match_features import MatchFeatureExtractor
from flow_recognition.objects.model.method import ObjectView
from flow_recognition.objects.model.object_model import ObjectTemplate
from tools.judge.object_views import ObjectViews
from tools.judge.training import MAX_OBJECT_COUNT, UNKNOWN_INDEX, RecognitionTrial

_OBJECT_COUNT_PROBABILITIES = {1: 0.04, 2: 0.04, 3: 0.06, 5: 0.1, 10: 0.16, 20: 0.2, 25: 0.3, MAX_OBJECT_COUNT: 0.1}
_VIEW_FRACTIONS = (1, 1, 1, 0.5, 0.2)
_MIN_VIEW_COUNT = 3
_KNOWN_OPTICS_PROBABILITY = 0.6
_LOG_DISTANCE_ERROR_STD = 0.09
_TRIALS_PER_MODEL = 40
_UNKNOWN_PROBABILITY = 0.2


def generate_trials(rng: np.random.Generator, objects: Sequence[ObjectViews]) -> Iterator[RecognitionTrial]:
    """Yield trials against one random model, which may have few views and may be used without known optics."""
    object_count = int(rng.choice(list(_OBJECT_COUNT_PROBABILITIES), p=list(_OBJECT_COUNT_PROBABILITIES.values())))
    shuffled_indices = rng.permutation(len(objects))
    known_indices = shuffled_indices[:object_count]
    unknown_indices = shuffled_indices[object_count:]
    view_fraction = rng.choice(_VIEW_FRACTIONS)
    has_known_optics = rng.random() < _KNOWN_OPTICS_PROBABILITY
    templates = [_sample_template(rng, objects[index].reference_views, view_fraction) for index in known_indices]
    extract_features = MatchFeatureExtractor(templates)

    for _ in range(_TRIALS_PER_MODEL):
        if rng.random() < _UNKNOWN_PROBABILITY:
            true_index = UNKNOWN_INDEX
            query_object = objects[int(rng.choice(unknown_indices))]
        else:
            true_index = int(rng.integers(object_count))
            query_object = objects[known_indices[true_index]]
        frame_matches = []
        previous_view = None
        for view in _sample_query_sequence(rng, query_object, has_known_optics):
            frame_matches.append(extract_features(view, previous_view))
            previous_view = view
        yield RecognitionTrial(frame_matches, object_count, true_index)


def _sample_query_sequence(
    rng: np.random.Generator, query_object: ObjectViews, has_known_optics: bool
) -> list[ObjectView]:
    """Return a random sequence, either with an error in its assumed distance or with its size in pixels alone."""
    if has_known_optics:
        log_size_errors = np.array([0, 0, rng.normal(0, _LOG_DISTANCE_ERROR_STD)], np.float32)
    else:
        log_size_errors = np.array([0, np.nan, np.nan], np.float32)
    sequence_index = rng.integers(len(query_object.query_sequences))
    views = query_object.query_sequences[sequence_index]
    return [ObjectView(view.descriptor, view.log_sizes + log_size_errors, view.is_hand_held) for view in views]


def _sample_template(rng: np.random.Generator, views: list[ObjectView], view_fraction: float) -> ObjectTemplate:
    """Return a template of a random `view_fraction` of `views`.

    Most templates repeat every view four times, because by default a direction has four sweeps that look alike.
    """
    view_count = max(round(view_fraction * len(views)), _MIN_VIEW_COUNT)
    selected_indices = rng.permutation(len(views))[:view_count]
    repeat_count = rng.choice([1, 4], p=[0.3, 0.7])
    view_indices = selected_indices.repeat(repeat_count)
    descriptors = np.array([view.descriptor for view in views])
    log_sizes = np.array([view.log_sizes for view in views])
    directions = np.zeros((len(view_indices), 2), np.float32)
    clip_names = np.full(len(view_indices), "")
    return ObjectTemplate("", descriptors[view_indices], log_sizes[view_indices], directions, clip_names)
