"""Match detected events to ground-truth annotations. `evaluate` and cross-validation both score by these rules."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from flow_recognition.common.box import Box
from flow_recognition.common.error_cases import ErrorCase, ErrorKind
from flow_recognition.common.metrics import Evaluation, Prediction, Score
from flow_recognition.events.annotations.labels import Example
from flow_recognition.events.tracking.results import Event, EventStart

_MIN_TEMPORAL_IOU = 0.3
"""The minimum intersection over union of the time spans of an event and a timed one-shot annotation."""
_MIN_UNTIMED_MATCH_DURATION_S = 0.3
"""The minimum duration of an event that matches a one-shot annotation without times."""
_CYCLIC_COVERAGE_DIVISOR = 5
"""A timed cyclic annotation is detected when the matched cycles cover its duration divided by this."""

type _Match = tuple[Event, int | None]


def evaluate_detections(clips: Iterable[tuple[Sequence[Example], Sequence[Event]]]) -> Evaluation:
    """Return the scores, the confusion matrix and the reliability data of some detections.

    Args:
        clips: For every clip, its annotations and the events that were detected in it.
    """
    scores: dict[str, Score] = defaultdict(Score)
    confusion: Counter[tuple[str | None, str | None]] = Counter()
    predictions = []
    for annotations, detections in clips:
        matches = _match_clip(annotations, detections)
        for annotation, is_detected in zip(annotations, _find_detected(annotations, matches), strict=True):
            scores[annotation.label] += Score(1, int(is_detected))
            confusion[annotation.label, annotation.label if is_detected else None] += 1

        for event, annotation_index in matches:
            predictions.append(Prediction(event.probability, annotation_index is not None))
            if annotation_index is None:
                scores[event.label] += Score(false_alarms=1)
                confusion[_find_confused_label(annotations, event), event.label] += 1
    return Evaluation(dict(sorted(scores.items())), confusion, tuple(predictions))


def list_error_cases(clip: Path, annotations: Sequence[Example], detections: Sequence[Event]) -> list[ErrorCase]:
    """Return the misses and then the false alarms that `evaluate_detections` counts in one clip."""
    matches = _match_clip(annotations, detections)
    cases = []
    for annotation, is_detected in zip(annotations, _find_detected(annotations, matches), strict=True):
        if not is_detected:
            cases.append(ErrorCase(ErrorKind.MISS, clip, annotation.label, annotation.start, annotation.end))
    for event, annotation_index in matches:
        if annotation_index is None:
            cases.append(ErrorCase(ErrorKind.FALSE_ALARM, clip, event.label, event.start, event.end, event.probability))
    return cases


def _match_clip(annotations: Sequence[Example], detections: Sequence[Event]) -> list[_Match]:
    """Return the detections in the order of their end times, with the results of `match_events`."""
    events = sorted(detections, key=lambda event: event.end)
    return list(zip(events, match_events(annotations, events), strict=True))


def _find_detected(annotations: Sequence[Example], matches: Sequence[_Match]) -> list[bool]:
    """Return for every annotation whether it is a true positive."""
    flags = []
    for index, annotation in enumerate(annotations):
        matched_events = [event for event, annotation_index in matches if annotation_index == index]
        flags.append(_is_detected(annotation, matched_events))
    return flags


def match_events(annotations: Sequence[Example], events: Sequence[Event]) -> list[int | None]:
    """Match the events greedily, in the given order, to the first annotation that can accept them.

    Returns:
        For every event, the index of its annotation, or None for a false alarm.
    """
    indices_by_label: dict[str, list[int]] = defaultdict(list)
    for index, annotation in enumerate(annotations):
        indices_by_label[annotation.label].append(index)

    matched_events: list[list[Event]] = [[] for _ in annotations]
    annotation_indices: list[int | None] = []
    for event in events:
        matched_index = None
        for index in indices_by_label[event.label]:
            annotation = annotations[index]
            if _overlaps_annotation(annotation, event) and _can_accept_match(annotation, matched_events[index], event):
                matched_index = index
                matched_events[index].append(event)
                break
        annotation_indices.append(matched_index)
    return annotation_indices


def is_during_annotation(annotation: Example, start: EventStart) -> bool:
    """Return whether ``start`` has the label and the position of ``annotation``, and overlaps it in time."""
    if start.label != annotation.label or not _contains_centre(annotation, start.box):
        return False
    if annotation.start is None or annotation.end is None:
        return True
    return start.start < annotation.end and annotation.start < start.time


def _contains_centre(annotation: Example, box: Box) -> bool:
    """Return whether the centre of ``box`` is in the box of ``annotation``. One without a box contains everything."""
    container = annotation.box
    if container is None:
        return True
    return abs(box.x - container.x) <= container.width / 2 and abs(box.y - container.y) <= container.height / 2


def _find_confused_label(annotations: Sequence[Example], event: Event) -> str | None:
    """Return the label of the first annotation with another label that ``event`` overlaps, if there is one."""
    for annotation in annotations:
        if annotation.label != event.label and _overlaps_annotation(annotation, event):
            return annotation.label
    return None


def _overlaps_annotation(annotation: Example, event: Event) -> bool:
    """Return whether ``event`` agrees with ``annotation`` in position and time. The labels are not compared."""
    if not _contains_centre(annotation, event.box):
        return False
    duration = event.end - event.start
    if annotation.start is None or annotation.end is None:
        return bool(annotation.cyclic) or duration >= _MIN_UNTIMED_MATCH_DURATION_S
    if annotation.cyclic:
        return annotation.start <= event.start + duration / 2 < annotation.end
    intersection = _compute_time_overlap(event, annotation.start, annotation.end)
    union = annotation.end - annotation.start + duration - intersection
    return intersection >= _MIN_TEMPORAL_IOU * union


def _can_accept_match(annotation: Example, matched_events: Sequence[Event], event: Event) -> bool:
    """Return whether ``annotation`` can be matched to ``event`` in addition to ``matched_events``.

    A one-shot annotation accepts one event. A cyclic one accepts all cycles that overlap by less than half.
    """
    if not annotation.cyclic:
        return not matched_events
    for other in matched_events:
        shorter_duration = min(event.end - event.start, other.end - other.start)
        if 2 * _compute_time_overlap(event, other.start, other.end) >= shorter_duration:
            return False
    return True


def _is_detected(annotation: Example, matched_events: Sequence[Event]) -> bool:
    """Return whether ``matched_events`` make ``annotation`` a true positive."""
    if not annotation.cyclic or annotation.start is None or annotation.end is None:
        return bool(matched_events)
    covered_s = sum(_compute_time_overlap(event, annotation.start, annotation.end) for event in matched_events)
    return covered_s >= (annotation.end - annotation.start) / _CYCLIC_COVERAGE_DIVISOR


def _compute_time_overlap(event: Event, start: float, end: float) -> float:
    """Return the seconds that ``event`` shares with a time span; negative if they are disjoint."""
    return min(event.end, end) - max(event.start, start)
