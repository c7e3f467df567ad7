"""The metrics of cross-validation and evaluation, as tables and as JSON."""

from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import Any

from flow_recognition.cli.output.terminal import print_line, print_paragraph, print_table
from flow_recognition.common.error_cases import ErrorCase, ErrorKind
from flow_recognition.common.metrics import HIGH_CONFIDENCE_PROBABILITY, Evaluation, ReliabilityBin, Score
from flow_recognition.events.evaluation.evaluate import EventEvaluation
from flow_recognition.events.evaluation.false_alarms import FalseAlarmRate, NegativeSource
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.objects.training.evaluate import ObjectEvaluation
from flow_recognition.views.confusion import ConfusionMatrix

_MAX_MATRIX_COLUMNS = 12
"""A wider confusion matrix does not fit a terminal, so its off-diagonal entries are listed instead."""
_NEGATIVE_SOURCE_NAMES = {NegativeSource.RENDERED: "rendered negatives", NegativeSource.USER: "your negatives"}
_ERROR_KIND_NAMES = {ErrorKind.MISS: "miss", ErrorKind.FALSE_ALARM: "false alarm"}


def print_cross_validation(model: EventModel, scores: Mapping[str, Score]) -> None:
    """Print the held-out `scores` of every label, and the detection threshold."""
    threshold = model.calibration.threshold
    if not any(score.takes for score in scores.values()):
        print_paragraph(
            "No cross-validation: no instance could be held out, so there is no accuracy estimate. "
            f"The threshold is {threshold:.2f}. Provide at least two instances per label."
        )
        return
    print_paragraph("Cross-validation on held-out instances:")
    _print_score_table({label: scores.get(label, Score()) for label in model.labels}, "instances")
    print_line()
    print_paragraph(f"Detection threshold: {threshold:.2f}.")
    print_paragraph("These scores apply to video like the training clips.")
    print_paragraph("Expect lower scores for other people, viewpoints and backgrounds.")


def print_false_alarm_rates(rates: Mapping[NegativeSource, FalseAlarmRate]) -> None:
    """Print the false alarms per hour for every source of negatives, with the count and the duration."""
    for source, rate in rates.items():
        rate_text = "unknown rate" if rate.per_hour is None else f"{rate.per_hour:,.0f} per hour"
        basis = f"{rate.count} in {rate.duration_s:,.0f} s"
        print_paragraph(f"False alarms on {_NEGATIVE_SOURCE_NAMES[source]}: {rate_text} ({basis}).")


def print_evaluation(evaluation: Evaluation) -> None:
    """Print the scores, the confusion matrix, the errors, the reliability table and a summary line."""
    _print_score_table(evaluation.scores, "clips" if isinstance(evaluation, ObjectEvaluation) else "instances")
    print_line()
    matrix = ConfusionMatrix.from_evaluation(evaluation)
    if len(matrix.predicted_labels) <= _MAX_MATRIX_COLUMNS:
        _print_confusion_matrix(matrix)
    else:
        _print_confusion_list(matrix)
    print_line()
    _print_error_cases(evaluation.errors)
    _print_reliability(evaluation)
    if isinstance(evaluation, EventEvaluation):
        print_false_alarm_rates(evaluation.false_alarm_rates)
    if isinstance(evaluation, ObjectEvaluation):
        print_paragraph(
            f"Correct in {evaluation.right} of {evaluation.clips} clips, {evaluation.misnamed} misclassified: "
            f"accuracy {evaluation.accuracy:.3f}"
        )
    else:
        score = evaluation.overall
        print_paragraph(
            f"Detected {score.found} of {score.takes}, with {score.false_alarms} false positives: F1 {score.f1:.3f}"
        )


def _print_score_table(scores: Mapping[str, Score], count_heading: str) -> None:
    """Print one row per label and a total. `count_heading` names the column of ground-truth counts."""
    rows = [_format_score_row(label, score) for label, score in scores.items()]
    rows.append(_format_score_row("(all)", sum(scores.values(), Score())))
    print_table(("label", f">{count_heading}", ">TP", ">FP", ">precision", ">recall", ">F1"), rows)


def _format_score_row(label: str, score: Score) -> tuple[str, ...]:
    counts = (score.takes, score.found, score.false_alarms)
    ratios = (score.precision, score.recall, score.f1 if score.takes else None)
    ratio_cells = ["-" if ratio is None else f"{ratio:.2f}" for ratio in ratios]
    return label, *map(str, counts), *ratio_cells


def _print_confusion_matrix(matrix: ConfusionMatrix) -> None:
    """Print the matrix with numbered columns, since the labels would not fit."""
    *labels, null_caption = matrix.predicted_labels
    label_numbers = [str(index + 1) for index in range(len(labels))]
    column_headings = [f">{caption}" for caption in (*label_numbers, null_caption)]
    rows = []
    for number, true_label, counts in zip([*label_numbers, ""], matrix.true_labels, matrix.counts, strict=True):
        count_cells = [str(count or ".") for count in counts]
        rows.append((number, true_label, *count_cells))
    print_table((">", "true \\ predicted", *column_headings), rows)


def _print_confusion_list(matrix: ConfusionMatrix) -> None:
    """Print the non-zero off-diagonal entries, largest first."""
    errors = []
    for row, column in permutations(range(len(matrix.counts)), 2):
        count = matrix.counts[row][column]
        if count:
            errors.append((matrix.true_labels[row], matrix.predicted_labels[column], count))
    errors.sort(key=lambda error: error[2], reverse=True)
    rows = [(true_label, predicted_label, str(count)) for true_label, predicted_label, count in errors]
    print_table(("true", "predicted", ">count"), rows or [("(no errors)", "", "")])


def _print_error_cases(cases: Sequence[ErrorCase]) -> None:
    """Print one line per miss and false alarm. A table would wrap the paths, which could then not be copied."""
    if not cases:
        return
    print_line("Misses and false alarms:")
    for case in cases:
        description = f"{_ERROR_KIND_NAMES[case.kind]}, {case.label}"
        if case.start is not None and case.end is not None:
            description += f", {case.start:.2f} to {case.end:.2f} s"
        if case.probability is not None:
            description += f", probability {case.probability:.2f}"
        print_line(f"  {case.clip}: {description}")
    print_line()


def _print_reliability(evaluation: Evaluation) -> None:
    headings = ("probability", ">predictions", ">correct", ">precision")
    print_table(headings, map(_format_reliability_row, evaluation.reliability))
    print_line()
    score = evaluation.high_confidence_score
    threshold = HIGH_CONFIDENCE_PROBABILITY
    prediction_count = score.found + score.false_alarms
    print_paragraph(
        f"Of {prediction_count} predictions with probability {threshold} or more, {score.found} were correct."
    )
    print_paragraph(f"Of {score.takes} correct predictions, {score.found} reached {threshold}.")


def _format_reliability_row(reliability_bin: ReliabilityBin) -> tuple[str, ...]:
    return (
        f"{reliability_bin.min_probability:.1f} to {reliability_bin.max_probability:.1f}",
        str(reliability_bin.prediction_count),
        str(reliability_bin.correct_count),
        f"{reliability_bin.correct_count / reliability_bin.prediction_count:.2f}",
    )


def serialize_evaluation(evaluation: Evaluation) -> dict[str, Any]:
    """Return the JSON object of `evaluate --json`. The keys are a released format."""
    record = _serialize_score(evaluation.overall)
    if isinstance(evaluation, ObjectEvaluation):
        record["clips"] = evaluation.clips
        record["right"] = evaluation.right
        record["misnamed"] = evaluation.misnamed
        record["accuracy"] = evaluation.accuracy
    if isinstance(evaluation, EventEvaluation):
        record["false_alarm_rates"] = {
            source.value: {"count": rate.count, "duration_s": round(rate.duration_s, 3), "per_hour": rate.per_hour}
            for source, rate in evaluation.false_alarm_rates.items()
        }
    record["errors"] = [_serialize_error_case(case) for case in evaluation.errors]
    high_confidence = evaluation.high_confidence_score
    return record | {
        "labels": {label: _serialize_score(score) for label, score in evaluation.scores.items()},
        "confusion": {
            "labels": [*evaluation.scores, None],
            "counts": ConfusionMatrix.from_evaluation(evaluation).counts,
        },
        "reliability": [_serialize_reliability_bin(reliability_bin) for reliability_bin in evaluation.reliability],
        "sure": {
            "claims": high_confidence.found + high_confidence.false_alarms,
            "right": high_confidence.found,
            "all_right": high_confidence.takes,
        },
    }


def _serialize_score(score: Score) -> dict[str, Any]:
    """Return the JSON keys of one label's score, or of the overall score."""
    return {
        "takes": score.takes,
        "found": score.found,
        "false_alarms": score.false_alarms,
        "precision": score.precision,
        "recall": score.recall,
        "f1": score.f1,
    }


def _serialize_error_case(case: ErrorCase) -> dict[str, Any]:
    """Return one entry of the JSON key `errors`."""
    return {
        "kind": case.kind.value,
        "clip": str(case.clip),
        "label": case.label,
        "start": case.start,
        "end": case.end,
        "probability": case.probability,
    }


def _serialize_reliability_bin(reliability_bin: ReliabilityBin) -> dict[str, float]:
    """Return one entry of the JSON key `reliability`."""
    return {
        "low": reliability_bin.min_probability,
        "high": reliability_bin.max_probability,
        "claims": reliability_bin.prediction_count,
        "right": reliability_bin.correct_count,
        "mean_probability": reliability_bin.mean_probability,
    }
