"""Confusion analysis: leave-one-out classification of a model's reference views."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from flow_recognition.objects.model.method import LikelihoodModel, ObjectView
from flow_recognition.objects.model.object_model import ObjectModel, ObjectTemplate
from flow_recognition.objects.model.registry import METHODS
from flow_recognition.runtime.thread_limits import limit_library_threads

_MAX_TEST_VIEWS = 64
"""For each object."""
_SAME_DIRECTION_TOLERANCE_DEG = 2
_SINGLE_CLIP_BLOCK_COUNT = 20
"""With a single clip, the views within (view count / this) indices of the test view are held out."""


@dataclass(frozen=True)
class ConfusionSummary:
    """How well single views of one object are classified, with the views of the same clip or direction held out.

    Attributes:
        name: The object's label.
        view_count: The number of its reference views.
        accuracy: The fraction of test views that are classified correctly.
        confusions: The fraction that is assigned to each other object, largest first.
        most_distinctive_clip: The clip of the view with the largest margin over all other objects.
        most_distinctive_direction: That view's azimuth and elevation in degrees, if its clip had a sidecar.
    """

    name: str
    view_count: int
    accuracy: float
    confusions: dict[str, float]
    most_distinctive_clip: str
    most_distinctive_direction: tuple[float, float] | None


def review_objects(model: ObjectModel, names: Collection[str] | None = None) -> list[ConfusionSummary]:
    """Return the confusion summary of each object in ``names``, by default of all, in the model's order."""
    likelihood_model = METHODS[model.method](model.objects)
    with limit_library_threads():
        return [
            _summarize_confusions(model, likelihood_model, object_index)
            for object_index, name in enumerate(model.names)
            if names is None or name in names
        ]


def _summarize_confusions(model: ObjectModel, likelihood_model: LikelihoodModel, object_index: int) -> ConfusionSummary:
    template = model.objects[object_index]
    test_indices = np.unique(np.linspace(0, len(template.views) - 1, _MAX_TEST_VIEWS).astype(int))
    rows = []
    for view_index in test_indices:
        view = ObjectView(template.views[view_index], template.sizes[view_index])
        excluded_views = model.expand_view_mask(object_index, _find_held_out_views(template, view_index))
        rows.append(likelihood_model.compute_log_likelihoods(view, None, excluded_views)[:-1])
    log_likelihoods = np.array(rows)

    fractions = np.bincount(log_likelihoods.argmax(axis=1), minlength=len(model.objects)) / len(test_indices)
    confusions = {
        model.objects[index].name: float(fractions[index])
        for index in np.argsort(-fractions)
        if index != object_index and fractions[index]
    }
    margins = log_likelihoods[:, object_index]
    if len(model.objects) > 1:
        margins = margins - np.delete(log_likelihoods, object_index, axis=1).max(axis=1)
    best_view_index = test_indices[margins.argmax()]
    azimuth, elevation = map(float, template.directions[best_view_index])
    direction = None if np.isnan(azimuth) else (azimuth, elevation)
    accuracy = float(fractions[object_index])
    clip_name = str(template.clips[best_view_index])
    return ConfusionSummary(template.name, len(template.views), accuracy, confusions, clip_name, direction)


def _find_held_out_views(template: ObjectTemplate, view_index: int) -> NDArray[np.bool_]:
    """Return the mask of the views from the same clip or direction, or if those are all, of the adjacent views."""
    is_same_clip = template.clips == template.clips[view_index]
    angle_differences_deg = np.abs(template.directions - template.directions[view_index])
    is_held_out = is_same_clip | (angle_differences_deg < _SAME_DIRECTION_TOLERANCE_DEG).all(axis=1)
    if is_held_out.all():
        view_count = len(template.views)
        is_held_out = np.abs(np.arange(view_count) - view_index) <= view_count // _SINGLE_CLIP_BLOCK_COUNT
    return np.asarray(is_held_out)
