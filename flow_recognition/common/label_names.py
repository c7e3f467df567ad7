"""Comparison, selection and formatting of class labels."""

import unicodedata
from collections.abc import Collection, Iterable, Sequence

from flow_recognition.errors import InputError


def match_label_spellings(known_labels: Iterable[str], requested_labels: Iterable[str]) -> dict[str, str]:
    """Map each requested label to the known one that differs only in case or Unicode form, or else to itself."""
    spellings = {_normalize_label(label): label for label in known_labels}
    return {label: spellings.get(_normalize_label(label), label) for label in requested_labels}


def select_labels(requested_labels: Sequence[str], annotated_labels: Collection[str]) -> set[str]:
    """Return `requested_labels` as `annotated_labels` spells them.

    Raises:
        InputError: No clip has one of the requested labels.
    """
    labels = set(match_label_spellings(annotated_labels, requested_labels).values())
    missing_labels = sorted(labels.difference(annotated_labels))
    if missing_labels:
        raise InputError(f"no clip is labelled {missing_labels[0]!r}; the labels are {format_labels(annotated_labels)}")
    return labels


def format_labels(labels: Iterable[str], max_count: int = 12) -> str:
    """Return the first `max_count` sorted labels, separated by commas, and the number of the omitted ones."""
    sorted_labels = sorted(labels)
    text = ", ".join(sorted_labels[:max_count])
    omitted_count = len(sorted_labels) - max_count
    return f"{text} and {omitted_count} more" if omitted_count > 0 else text


def _normalize_label(label: str) -> str:
    """Return `label` in the form in which labels are compared."""
    return unicodedata.normalize("NFC", label).casefold()
