"""Raise the detection threshold until false alarms on the negatives are rare, at a bounded cost in F1."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from flow_recognition.events.evaluation.false_alarms import FalseAlarmRate, NegativeSource
from flow_recognition.events.model.probability_calibration import ProbabilityCalibration
from flow_recognition.events.training.cross_validation import (
    CANDIDATE_THRESHOLDS,
    ValidationResult,
    evaluate_calibrated,
    evaluate_thresholds,
)

MAX_FALSE_ALARMS_PER_HOUR = 10
_MAX_F1_LOSS = 0.02
"""Relative to the best cross-validated F1 score. With few instances, the loss of one instance is accepted instead."""
_MAX_UNVALIDATED_THRESHOLD = 0.8
"""The limit if no held-out instance shows what a higher threshold costs in recall."""


def raise_threshold(
    calibration: ProbabilityCalibration,
    labelled_results: Sequence[ValidationResult],
    negative_results: Sequence[ValidationResult],
) -> ProbabilityCalibration:
    """Return `calibration` with the lowest admissible threshold that meets `MAX_FALSE_ALARMS_PER_HOUR`.

    If none does, the lowest of those with the fewest false alarms is chosen: a higher one would only cost recall.

    Args:
        calibration: The result of `fit_calibration`. Its threshold is never lowered.
        labelled_results: The held-out segments with instances. They determine which thresholds are admissible.
        negative_results: The negatives, none of which the tracking model was trained on.
    """
    best_calibration = calibration
    best_rate = measure_false_alarms(negative_results, calibration)
    for threshold in _generate_admissible_thresholds(calibration, labelled_results):
        if _is_acceptable(best_rate):
            break
        trial_calibration = replace(calibration, threshold=threshold)
        rate = measure_false_alarms(negative_results, trial_calibration)
        if rate.count < best_rate.count:
            best_calibration = trial_calibration
            best_rate = rate
    return best_calibration


def measure_false_alarms(results: Sequence[ValidationResult], calibration: ProbabilityCalibration) -> FalseAlarmRate:
    """Return the rate of the events that a model with `calibration` would have reported on negatives."""
    count = evaluate_calibrated(results, calibration).overall.false_alarms
    return FalseAlarmRate(count, sum(result.duration_s for result in results))


def generate_false_alarm_notes(rates: Mapping[NegativeSource, FalseAlarmRate]) -> Iterator[str]:
    """Yield a note if the pooled `rates` exceed `MAX_FALSE_ALARMS_PER_HOUR`."""
    pooled_rate = sum(rates.values(), FalseAlarmRate())
    if _is_acceptable(pooled_rate):
        return
    yield (
        f"The negatives cause {pooled_rate.per_hour:,.0f} false alarms per hour. A threshold that meets the target of "
        f"{MAX_FALSE_ALARMS_PER_HOUR} would miss too many instances. This is expected if the negatives show a trained "
        "event; the rendered ones show traffic, driving, animals, talking heads and everyday hand movements. "
        "Otherwise add instances, or footage without events (--negatives)."
    )


def _is_acceptable(rate: FalseAlarmRate) -> bool:
    return (rate.per_hour or 0) <= MAX_FALSE_ALARMS_PER_HOUR


def _generate_admissible_thresholds(
    calibration: ProbabilityCalibration, labelled_results: Sequence[ValidationResult]
) -> Iterator[float]:
    """Yield the thresholds above that of `calibration`, in increasing order, until one costs too much F1."""
    thresholds = [round(float(threshold), 2) for threshold in CANDIDATE_THRESHOLDS]
    scores = [evaluation.overall for evaluation in evaluate_thresholds(labelled_results, calibration, thresholds)]
    best_f1 = max(score.f1 for score in scores)
    for threshold, score in zip(thresholds, scores, strict=True):
        if threshold <= calibration.threshold:
            continue
        if best_f1:
            is_admissible = best_f1 - score.f1 <= max(_MAX_F1_LOSS, 1 / score.takes) and score.found > 0
        else:
            is_admissible = threshold <= _MAX_UNVALIDATED_THRESHOLD
        if not is_admissible:
            return
        yield threshold
