"""The label filter and the per-label thresholds of `TrackerSettings`."""

import math

from flow_recognition.common.label_names import match_label_spellings
from flow_recognition.errors import InputError
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.settings import TrackerSettings


def resolve_label_thresholds(model: EventModel, settings: TrackerSettings) -> dict[str, float]:
    """Return the minimum probability of a reported event, for every label that is enabled.

    Raises:
        InputError: ``settings`` names a label that ``model`` does not have, or ``label_thresholds`` is malformed.
    """
    enabled_labels = [_find_label(model, name, "enabled_labels") for name in _split_items(settings.enabled_labels)]
    overrides = {}
    for item in _split_items(settings.label_thresholds):
        name, threshold = _parse_threshold(item)
        overrides[_find_label(model, name, "label_thresholds")] = threshold
    default_threshold = settings.threshold or model.calibration.threshold
    return {label: overrides.get(label) or default_threshold for label in enabled_labels or model.labels}


def _split_items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _parse_threshold(item: str) -> tuple[str, float]:
    """Return the label and the threshold of ``LABEL=THRESHOLD``."""
    name, _, value = item.rpartition("=")
    try:
        threshold = float(value)
    except ValueError:
        threshold = math.nan
    if not name or not 0 <= threshold <= 1:
        raise InputError(f"label_thresholds has {item!r}: write LABEL=THRESHOLD, with a threshold from 0 to 1")
    return name.strip(), threshold


def _find_label(model: EventModel, name: str, setting_name: str) -> str:
    """Return the model's spelling of the label ``name``."""
    label = match_label_spellings(model.labels, {name})[name]
    if label not in model.labels:
        raise InputError(f"{setting_name} has the unknown label {name!r}; the model has {', '.join(model.labels)}")
    return label
