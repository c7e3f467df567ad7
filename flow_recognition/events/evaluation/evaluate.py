"""Evaluate an event model on labelled clips."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from flow_recognition.common.label_names import format_labels, match_label_spellings, select_labels
from flow_recognition.common.metrics import Evaluation
from flow_recognition.common.paths import is_directory
from flow_recognition.errors import InputError
from flow_recognition.events.annotations.labels import Example, read_labels
from flow_recognition.events.evaluation.false_alarms import (
    FalseAlarmRate,
    NegativeSource,
    count_false_alarms,
    find_false_alarms,
)
from flow_recognition.events.evaluation.matching import evaluate_detections, list_error_cases
from flow_recognition.events.evaluation.negative_clips import NegativePaths, find_negative_clips
from flow_recognition.events.evaluation.rendered_negatives import SHARD_COUNT, read_negative_shard, reset_max_gap
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.events.tracking.pipeline import detect_each
from flow_recognition.events.tracking.results import Event
from flow_recognition.events.tracking.tracker import EventTracker
from flow_recognition.frames.sources import open_source
from flow_recognition.runtime.executor import BatchExecutor, ProgressCallback
from flow_recognition.settings import SourceSettings, TrackerSettings, WorkSettings


@dataclass(frozen=True, kw_only=True)
class EventEvaluation(Evaluation):
    """The scores on the labelled clips, and the false alarms on the negatives.

    Attributes:
        false_alarm_rates: The false alarms on the negatives, which `scores` excludes. The key ``rendered`` is present
            with the flow likelihood, and ``user`` if one of the user's negatives could be read.
    """

    false_alarm_rates: dict[NegativeSource, FalseAlarmRate]


def evaluate(
    model: EventModel,
    labels: str | Path,
    only: Sequence[str] = (),
    settings: TrackerSettings = TrackerSettings(),
    source: SourceSettings = SourceSettings(),
    progress: ProgressCallback | None = None,
    spread: WorkSettings = WorkSettings(),
    negatives: NegativePaths = (),
) -> EventEvaluation:
    """Run ``model`` on labelled clips, and score its events against the annotations.

    Args:
        model: The model to evaluate.
        labels: A file or directory that `read_labels` accepts.
        only: If not empty, only the annotations and events with these labels are scored.
        settings: The tracker's settings.
        source: How the clips are read.
        progress: Called with the stage, the number of finished clips and the total.
        spread: How the clips are distributed over processes or a cluster.
        negatives: Footage without any event: videos, bags, image directories, or directories of such clips.

    Raises:
        InputError: ``labels`` or ``negatives`` is invalid, or no annotation has one of the labels in ``only``.
    """
    annotations = _adapt_annotations_to_model(model, read_labels(labels), is_directory(Path(labels)))
    annotated_labels = {annotation.label for annotation in annotations}
    scored_labels = select_labels(only, annotated_labels) or annotated_labels | set(model.labels)

    # A clip without a scored annotation is processed too, because it may cause false alarms.
    annotations_by_file: dict[Path, list[Example]] = {annotation.file: [] for annotation in annotations}
    for annotation in annotations:
        if annotation.label in scored_labels:
            annotations_by_file[annotation.file].append(annotation)

    events_by_clip: list[list[Event]] = []
    error_messages = []
    files = list(annotations_by_file)
    negative_files = find_negative_clips(negatives, files, source)
    for result in detect_each(model, files, settings, None, source, progress, spread):
        if isinstance(result, InputError):
            error_messages.append(str(result))
            events_by_clip.append([])
        else:
            events_by_clip.append([event for event in result if event.label in scored_labels])

    error_cases = []
    for file, events in zip(files, events_by_clip, strict=True):
        error_cases += list_error_cases(file, annotations_by_file[file], events)

    def track_negative_file(file: str) -> tuple[list[Event], FalseAlarmRate]:
        return find_false_alarms(EventTracker(model, settings), open_source(file, source), scored_labels)

    executor = BatchExecutor(progress, spread)
    rates = {}
    if model.likelihood == "flow":
        rates[NegativeSource.RENDERED] = _count_rendered_false_alarms(model, settings, scored_labels, executor)
    if negative_files:
        negative_results = executor.map_files("Tracking negatives", track_negative_file, negative_files, source)
        for file, negative_result in zip(negative_files, negative_results, strict=True):
            if isinstance(negative_result, InputError):
                error_messages.append(str(negative_result))
            else:
                false_alarms, rate = negative_result
                error_cases += list_error_cases(file, [], false_alarms)
                rates[NegativeSource.USER] = rates.get(NegativeSource.USER, FalseAlarmRate()) + rate

    evaluation = evaluate_detections(zip(annotations_by_file.values(), events_by_clip, strict=True))
    warnings = tuple(_describe_label_mismatches(model, annotations, evaluation))
    evaluation = replace(evaluation, notes=warnings, read_errors=tuple(error_messages), errors=tuple(error_cases))
    return EventEvaluation(**vars(evaluation), false_alarm_rates=rates)


def _count_rendered_false_alarms(
    model: EventModel, settings: TrackerSettings, labels: Collection[str], executor: BatchExecutor
) -> FalseAlarmRate:
    """Return the rate of the events with one of `labels` on the rendered negatives."""

    def count_in_shard(shard_index: int) -> FalseAlarmRate:
        tracker = EventTracker(reset_max_gap(model), settings, check_frame_rate=False)
        return count_false_alarms(tracker, read_negative_shard(shard_index), labels)

    rates = executor.map("Tracking rendered negatives", count_in_shard, range(SHARD_COUNT), use_processes=True)
    return sum(rates, FalseAlarmRate())


def _adapt_annotations_to_model(
    model: EventModel, annotations: Sequence[Example], is_from_directory: bool
) -> list[Example]:
    """Return the annotations with the model's spelling of their labels.

    A clip in a directory need not state whether it is cyclic; it takes that flag from the model.
    """
    spellings = match_label_spellings(model.labels, {annotation.label for annotation in annotations})
    cyclic_by_label = {motion.label: motion.cyclic for motion in model.motions}
    adapted_annotations = []
    for annotation in annotations:
        label = spellings[annotation.label]
        cyclic = annotation.cyclic
        if cyclic is None and is_from_directory:
            cyclic = cyclic_by_label.get(label)
        adapted_annotations.append(replace(annotation, label=label, cyclic=cyclic))
    return adapted_annotations


def _describe_label_mismatches(
    model: EventModel, annotations: Sequence[Example], evaluation: Evaluation
) -> Iterator[str]:
    """Yield a warning for every kind of disagreement between the model and the annotations that lowers the score."""
    scores = evaluation.scores
    remedy = "unless --only excludes them"
    unknown_labels = scores.keys() - set(model.labels)
    if unknown_labels:
        yield f"The model does not know {format_labels(unknown_labels)}: those annotations count as missed, {remedy}."

    unannotated_labels = [label for label, score in scores.items() if not score.takes]
    if unannotated_labels:
        yield f"No clip is labelled {format_labels(unannotated_labels)}: those events are false alarms, {remedy}."

    cyclic_labels = {motion.label for motion in model.motions if motion.cyclic and motion.label in scores}
    unmarked_labels = cyclic_labels & {annotation.label for annotation in annotations if not annotation.cyclic}
    if unmarked_labels:
        yield (
            f"Rows of {format_labels(unmarked_labels)} are not marked cyclic, "
            "so every cycle after the first is a false alarm."
        )
