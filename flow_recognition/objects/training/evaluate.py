"""Evaluate an object model on a directory that has one subdirectory of clips for each object."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from flow_recognition.common.error_cases import ErrorCase, ErrorKind
from flow_recognition.common.label_names import format_labels, match_label_spellings, select_labels
from flow_recognition.common.metrics import Evaluation, Prediction, Score
from flow_recognition.errors import InputError
from flow_recognition.objects.geometry.optics import Optics
from flow_recognition.objects.model.object_model import ObjectModel
from flow_recognition.objects.tracking.pipeline import Answer, recognize_each
from flow_recognition.objects.training.trainer import find_object_directories
from flow_recognition.runtime.executor import ProgressCallback
from flow_recognition.settings import SourceSettings, WorkSettings

_UNKNOWN_DIRECTORY_PREFIX = "unknown"
"""A directory whose name starts with this shows objects that must get no label."""


@dataclass(frozen=True, kw_only=True)
class ObjectEvaluation(Evaluation):
    """The scores of the labelled objects, and counts over all clips.

    Attributes:
        clips: The number of clips.
        right: The number of correct answers, including no label for an unknown object.
        misnamed: The number of answers with a wrong label.
    """

    clips: int
    right: int
    misnamed: int

    @property
    def accuracy(self) -> float:
        return self.right / self.clips


def evaluate_objects(
    model: ObjectModel,
    folder: str | Path,
    only: Sequence[str] = (),
    optics: Optics = Optics(),
    source: SourceSettings = SourceSettings(),
    progress: ProgressCallback | None = None,
    spread: WorkSettings = WorkSettings(),
) -> ObjectEvaluation:
    """Recognize labelled clips, and return the scores.

    Args:
        model: The objects to recognize.
        folder: Has one subdirectory of clips for each object.
        only: The subdirectories to evaluate; all if empty.
        optics: Of the camera that recorded the clips.
        source: How the clips are read.
        progress: Receives progress updates.
        spread: How the work is distributed over processes or a cluster.
    """
    directories = find_object_directories(Path(folder))
    selected_names = select_labels(only, directories) or set(directories)
    model_spellings = match_label_spellings(model.names, directories)
    true_labels: dict[Path, str | None] = {}
    for name, (_, clips) in directories.items():
        if name in selected_names:
            true_label = None if name.startswith(_UNKNOWN_DIRECTORY_PREFIX) else model_spellings[name]
            true_labels |= dict.fromkeys(clips, true_label)

    results = list(recognize_each(model, list(true_labels), optics, source, progress, spread))
    answers = [None if isinstance(result, InputError) else result for result in results]
    read_errors = tuple(str(result) for result in results if isinstance(result, InputError))
    evaluation = evaluate_answers(zip(true_labels.values(), answers, strict=True))

    notes = []
    missing_labels = {label for label in true_labels.values() if label} - set(model.names)
    if missing_labels:
        notes.append(
            f"The model does not know {format_labels(missing_labels)}. If the correct answer is no label, "
            f"start the directory's name with {_UNKNOWN_DIRECTORY_PREFIX!r}."
        )
    errors = tuple(_list_errors(true_labels, answers))
    return replace(evaluation, notes=tuple(notes), read_errors=read_errors, errors=errors)


def _list_errors(true_labels: dict[Path, str | None], answers: Sequence[Answer | None]) -> Iterator[ErrorCase]:
    """Yield the errors of every clip. A wrong label of a known object is both a miss and a false alarm."""
    for (clip, true_label), answer in zip(true_labels.items(), answers, strict=True):
        if answer and answer.label == true_label:
            continue
        if true_label:
            yield ErrorCase(ErrorKind.MISS, clip, true_label)
        if answer and answer.label:
            yield ErrorCase(ErrorKind.FALSE_ALARM, clip, answer.label, probability=answer.probability)


def evaluate_answers(clips: Iterable[tuple[str | None, Answer | None]]) -> ObjectEvaluation:
    """Return the scores of answers against the ground truth.

    Args:
        clips: For each clip, its true label (None for an unknown object) and its answer (None if it was unreadable).
    """
    scores: dict[str, Score] = defaultdict(Score)
    confusion: Counter[tuple[str | None, str | None]] = Counter()
    predictions = []
    clip_count = 0
    correct_count = 0
    wrong_label_count = 0
    for true_label, answer in clips:
        is_correct = answer is not None and answer.label == true_label
        clip_count += 1
        correct_count += is_correct
        if true_label:
            scores[true_label] += Score(1, int(is_correct))
        if answer is None:
            continue
        confusion[true_label, answer.label] += 1
        if answer.label and not is_correct:
            scores[answer.label] += Score(false_alarms=1)
            wrong_label_count += 1
        if answer.label or answer.probability > 0.5:  # Any other answer is undecided, and predicts nothing.
            predictions.append(Prediction(answer.probability, is_correct))
    sorted_scores = dict(sorted(scores.items()))
    return ObjectEvaluation(
        sorted_scores, confusion, tuple(predictions), clips=clip_count, right=correct_count, misnamed=wrong_label_count
    )
