"""Checks of the training data: warn of outlier instances, and of labels that are hard to distinguish."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from flow_recognition.common.array_types import Float32Array
from flow_recognition.common.metrics import Evaluation
from flow_recognition.events.alignment.alignment import normalize_flows
from flow_recognition.events.alignment.instance import EventInstance
from flow_recognition.events.alignment.motion_fitting import index_variants
from flow_recognition.events.alignment.time_warping import compute_mean_trajectory
from flow_recognition.events.features.patches import PATCH_SIDE
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.events.model.motion_model import MotionModel, mirror_flow

_MAX_CHECKED_INSTANCE_COUNT = 30
"""For a label with more, one outlier is harmless, and cross-validation finds similar labels better than correlation."""
_MAX_WARNINGS_PER_KIND = 5
_SEQUENCE_PHASE_COUNT = 12

# Outlier instances
_OUTLIER_CORRELATION_MARGIN = 0.3
"""An instance is an outlier if its nearest-neighbour correlation is this far below the others' median."""
_OUTLIER_THRESHOLD_RANGE = (0.35, 0.65)
"""That threshold is clipped to this range."""
_MAX_INLIER_DURATION_RATIO = 2.5

# Similar labels
_MIN_SIMILAR_CORRELATION = 0.65
_MAX_SIMILAR_DURATION_RATIO = 1.6
_MAX_SIMILAR_SPEED_DIFFERENCE_FRACTION = 0.25
"""Labels with correlated flow are still distinguishable if their durations or window speeds differ by more."""
_MIN_CONFUSION_COUNT = 2
_MIN_CONFUSION_FRACTION = 0.25
"""Two labels are similar if at least this number and this fraction of their held-out instances were confused."""


class _MeanSequence(NamedTuple):
    """A variant's motion model, and the mean flow sequence of its inliers, of unit norm."""

    motion: MotionModel
    flows: Float32Array


def check_training_data(
    model: EventModel, instances: Sequence[EventInstance], cross_validation: Evaluation
) -> list[str]:
    """Return warnings for the user: first about outlier instances, then about similar labels.

    Args:
        model: The trained model.
        instances: The aligned training instances. Their flow cache must still exist.
        cross_validation: The evaluation on the held-out segments.
    """
    outlier_warnings = []
    mean_sequences: dict[str, list[_MeanSequence]] = {label: [] for label in model.labels}
    instance_counts = Counter(instance.label for instance in instances)
    for variant_key, motion in zip(index_variants(model.motions), model.motions, strict=True):
        if instance_counts[motion.label] > _MAX_CHECKED_INSTANCE_COUNT:
            continue
        members = [instance for instance in instances if instance.variant_key == variant_key]
        sequences = np.array([_resample_flow_sequence(instance, motion, model.aspect) for instance in members])
        anomalies = list(_describe_anomalies(members, sequences, motion))
        for instance, anomaly in zip(members, anomalies, strict=True):
            if anomaly:
                outlier_warnings.append(_format_outlier_warning(instance, anomaly))
        is_inlier = [anomaly is None for anomaly in anomalies]
        if any(is_inlier):
            mean_flows = _normalize_sequence(sequences[is_inlier].mean(axis=0))
            mean_sequences[motion.label].append(_MeanSequence(motion, mean_flows))

    similarity_warnings = []
    for first, second in combinations(model.labels, 2):
        evidence = _describe_confusion(first, second, cross_validation)
        evidence = evidence or _describe_correlation(mean_sequences[first], mean_sequences[second])
        if evidence:
            similarity_warnings.append(
                f"{first!r} and {second!r} are similar: {evidence}. "
                "Make the motions more distinct, or merge the labels."
            )
    return [
        *_truncate_warnings(outlier_warnings, "instances are outliers"),
        *_truncate_warnings(similarity_warnings, "pairs of labels are similar"),
    ]


def _resample_flow_sequence(instance: EventInstance, motion: MotionModel, aspect: float) -> Float32Array:
    """Return the normalized flow of `instance` at evenly spaced phases, shape (phases, 2, side, side), of unit norm."""
    flows = normalize_flows(instance.pool_flows(aspect, PATCH_SIDE))
    signal = flows.reshape(len(flows), -1)
    knots = compute_mean_trajectory([signal], [instance.phases], _SEQUENCE_PHASE_COUNT + 1, motion.cyclic)
    return _normalize_sequence(knots[:-1].reshape(_SEQUENCE_PHASE_COUNT, *flows.shape[1:]))


def _normalize_sequence(sequence: Float32Array) -> Float32Array:
    return np.asarray(sequence / (np.linalg.norm(sequence) + 1e-9))


def _describe_anomalies(
    instances: Sequence[EventInstance], sequences: Float32Array, motion: MotionModel
) -> Iterator[str | None]:
    """Yield, for each instance of one variant, why it is an outlier, or None if it is an inlier."""
    instance_count = len(instances)
    flattened = sequences.reshape(instance_count, -1)
    correlations = flattened @ flattened.T - 2 * np.eye(instance_count)  # The offset excludes self-matches.
    nearest_correlations = correlations.max(axis=1)
    durations = np.array([instance.compute_duration(motion.cyclic) for instance in instances])
    for index, duration in enumerate(durations):
        if instance_count < 2:
            yield None
            continue
        typical_correlation = np.median(np.delete(nearest_correlations, index))
        min_correlation = np.clip(typical_correlation - _OUTLIER_CORRELATION_MARGIN, *_OUTLIER_THRESHOLD_RANGE)
        typical_duration = np.median(np.delete(durations, index))
        if nearest_correlations[index] < min_correlation:
            yield (
                f"has a flow correlation of at most {nearest_correlations[index]:.2f} with the others, "
                f"below {min_correlation:.2f}"
            )
        elif instance_count > 2 and abs(np.log(duration / typical_duration)) > np.log(_MAX_INLIER_DURATION_RATIO):
            yield f"lasts {duration:.1f} s, and the others about {typical_duration:.1f} s"
        else:
            yield None


def _format_outlier_warning(instance: EventInstance, anomaly: str) -> str:
    location = f"{instance.example.file}, {max(instance.start, 0):.1f} s to {instance.end:.1f} s"
    return f"{location}: this instance of {instance.label!r} {anomaly}. Review it, and remove it if it is mislabelled."


def _describe_confusion(first: str, second: str, evaluation: Evaluation) -> str | None:
    """Describe how often cross-validation confused the two labels, or return None if that was rare."""
    confusion_count = evaluation.confusion[first, second] + evaluation.confusion[second, first]
    if confusion_count < _MIN_CONFUSION_COUNT:
        return None
    instance_count = evaluation.scores[first].takes + evaluation.scores[second].takes
    if confusion_count < _MIN_CONFUSION_FRACTION * instance_count:
        return None
    return f"cross-validation confused them in {confusion_count} of {instance_count} instances"


def _describe_correlation(first: Sequence[_MeanSequence], second: Sequence[_MeanSequence]) -> str | None:
    """Describe the correlation of two labels' most similar variants, or return None if all are distinguishable."""
    correlation = max((_correlate_variants(*pair) for pair in product(first, second)), default=0)
    return f"their flows have a correlation of {correlation:.2f}" if correlation >= _MIN_SIMILAR_CORRELATION else None


def _correlate_variants(first: _MeanSequence, second: _MeanSequence) -> float:
    """Return the correlation of two mean flow sequences, or 0 if their durations or speeds distinguish them."""
    if abs(np.log(first.motion.duration / second.motion.duration)) > np.log(_MAX_SIMILAR_DURATION_RATIO):
        return 0
    first_speed = np.hypot(*first.motion.velocity)
    second_speed = np.hypot(*second.motion.velocity)
    if abs(first_speed - second_speed) > _MAX_SIMILAR_SPEED_DIFFERENCE_FRACTION * max(first_speed, second_speed):
        return 0

    second_facings = [second.flows]
    if first.motion.mirror_invariant or second.motion.mirror_invariant:
        second_facings.append(mirror_flow(second.flows))
    shifts = range(_SEQUENCE_PHASE_COUNT if first.motion.cyclic or second.motion.cyclic else 1)
    return max(
        float(np.vdot(first.flows, np.roll(flows, shift, axis=0))) for flows, shift in product(second_facings, shifts)
    )


def _truncate_warnings(warnings: list[str], summary: str) -> list[str]:
    """Replace the warnings beyond `_MAX_WARNINGS_PER_KIND` with a count, unless that would replace only one."""
    excess_count = len(warnings) - _MAX_WARNINGS_PER_KIND
    if excess_count < 2:
        return warnings
    return [*warnings[:_MAX_WARNINGS_PER_KIND], f"{excess_count} more {summary}."]
