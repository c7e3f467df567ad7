"""Cross-validation: run the event tracker on held-out segments, then calibrate its probabilities and its threshold."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, repeat
from operator import call

import numpy as np

from flow_recognition.common.box import Box
from flow_recognition.common.metrics import Evaluation
from flow_recognition.events.alignment.instance import EventInstance
from flow_recognition.events.annotations.labels import Example
from flow_recognition.events.evaluation.false_alarms import NegativeSource, count_false_alarms
from flow_recognition.events.evaluation.matching import evaluate_detections, match_events
from flow_recognition.events.evaluation.rendered_negatives import SHARD_COUNT, read_negative_shard, reset_max_gap
from flow_recognition.events.likelihoods.registry import get_likelihood_type
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.events.model.motion_model import MotionModel
from flow_recognition.events.model.probability_calibration import ProbabilityCalibration
from flow_recognition.events.tracking.event_extraction import EventExtractor, TrackedCandidate, find_stroke_labels
from flow_recognition.events.tracking.results import Event
from flow_recognition.events.tracking.tracker import EventTracker
from flow_recognition.events.training.brightness_fitting import find_nearest_instance
from flow_recognition.events.training.folds import TrainingSegment, count_frames
from flow_recognition.events.training.logistic_regression import fit_logistic_weights
from flow_recognition.events.training.start_fitting import StartRecorder, StartSample
from flow_recognition.frames.frame import Frame
from flow_recognition.frames.sources import open_source
from flow_recognition.runtime.executor import MIN_FRAMES_FOR_WORKERS, BatchExecutor
from flow_recognition.settings import SourceSettings, TrackerSettings

_CALIBRATION_PRIOR_STDS = np.array([0.3, 0.5, 1.0])
"""A Gaussian prior on the posterior weight, the fit weight and the bias limits overfitting to few examples."""
CANDIDATE_THRESHOLDS = np.linspace(0.05, 0.95, 91)
_MIN_F1_TOLERANCE = 0.003
"""A threshold whose F1 score is this close to the best is near-optimal, however many instances there are."""
_MIN_PREFERRED_THRESHOLD = 0.3


@dataclass(frozen=True)
class ValidationResult:
    """The tracker's output for one held-out segment, before thresholding and repeat suppression.

    Attributes:
        ground_truth: The segment's instances as annotations.
        candidates: All event candidates, in the order in which the tracker found them.
        duration_s: The sum of the flow intervals.
        stroke_labels: See `EventExtractor`.
        start_samples: The first frames of the tracks.
    """

    ground_truth: list[Example]
    candidates: list[TrackedCandidate]
    duration_s: float = 0.0
    stroke_labels: frozenset[str] = frozenset()
    start_samples: Sequence[StartSample] = ()

    def calibrate_events(self, calibration: ProbabilityCalibration) -> list[Event]:
        """Return the candidates' events with calibrated probabilities."""
        return [candidate.calibrate_event(calibration) for candidate in self.candidates]


def cross_validate(
    final_model: EventModel,
    fold_models: Sequence[EventModel],
    folds: Sequence[Sequence[TrainingSegment]],
    source_settings: SourceSettings,
    executor: BatchExecutor,
) -> tuple[list[ValidationResult], dict[NegativeSource, list[ValidationResult]]]:
    """Run each fold's model on that fold's segments and, with the flow likelihood, `final_model` on rendered negatives.

    Returns:
        The results of the segments with instances, and those of the negatives by their source.
    """
    jobs: list[Callable[[], ValidationResult]] = []
    job_sources: list[NegativeSource | None] = []
    if final_model.likelihood == "flow":
        jobs += [partial(validate_rendered_negatives, final_model, index) for index in range(SHARD_COUNT)]
        job_sources += [NegativeSource.RENDERED] * SHARD_COUNT
    use_processes = bool(jobs) or sum(map(count_frames, folds)) > MIN_FRAMES_FOR_WORKERS
    for fold_model, fold in zip(fold_models, folds, strict=True):
        jobs += [partial(validate_segment, fold_model, segment, source_settings) for segment in fold]
        job_sources += [None if segment.instances else NegativeSource.USER for segment in fold]
    results = executor.map("Cross-validating", call, jobs, use_processes)

    labelled_results = []
    negative_results: dict[NegativeSource, list[ValidationResult]] = {}
    for source, result in zip(job_sources, results, strict=True):
        if source is None:
            labelled_results.append(result)
        else:
            negative_results.setdefault(source, []).append(result)
    return labelled_results, negative_results


def validate_segment(model: EventModel, segment: TrainingSegment, source_settings: SourceSettings) -> ValidationResult:
    """Track the events in `segment` with a model that was trained without it."""
    needs_frames = get_likelihood_type(model).needs_frames
    frames: Iterable[Frame | None] = repeat(None)
    if needs_frames:
        frames = islice(open_source(segment.clip.file, source_settings), segment.frames.start, None)

    candidates: list[TrackedCandidate] = []
    tracker = create_recording_tracker(model, candidates)
    start_recorder = StartRecorder()
    for field, frame in zip(segment.clip.read_fields(segment.frames), frames, strict=False):
        # The likelihood that reads frames is meant for a target whose position is known, so it is validated that way.
        position_prior = _find_true_box(model, segment, field.time) if needs_frames else None
        estimate = tracker.update(field, frame, position_prior)
        start_recorder.update(estimate.time, estimate.tracks)
    tracker.finish()

    ground_truth = [
        _build_annotation(instance, model.get_variants(instance.label)[instance.variant])
        for instance in segment.instances
    ]
    duration_s = float(segment.clip.intervals[segment.frames.start : segment.frames.stop].sum())
    start_samples = start_recorder.build_samples(ground_truth)
    return ValidationResult(ground_truth, candidates, duration_s, find_stroke_labels(model), start_samples)


def validate_rendered_negatives(model: EventModel, shard_index: int) -> ValidationResult:
    """Track the events in one shard of the rendered negatives."""
    candidates: list[TrackedCandidate] = []
    tracker = create_recording_tracker(reset_max_gap(model), candidates)
    rate = count_false_alarms(tracker, read_negative_shard(shard_index), model.labels)
    return ValidationResult([], candidates, rate.duration_s, find_stroke_labels(model))


def fit_calibration(results: Sequence[ValidationResult]) -> ProbabilityCalibration:
    """Fit the probability calibration and the detection threshold. Without any detection, return the defaults."""
    if not any(result.candidates for result in results):
        return ProbabilityCalibration()
    calibration = _calibrate_candidates(results)
    return replace(calibration, threshold=_select_threshold(results, calibration))


def evaluate_calibrated(results: Sequence[ValidationResult], calibration: ProbabilityCalibration) -> Evaluation:
    """Evaluate the events that a model with `calibration` would have reported."""
    (evaluation,) = evaluate_thresholds(results, calibration, [calibration.threshold])
    return evaluation


def create_recording_tracker(model: EventModel, candidates: list[TrackedCandidate]) -> EventTracker:
    """Return a tracker that appends all its event candidates to `candidates`, whatever their probability."""
    unthresholded_model = replace(model, calibration=ProbabilityCalibration(threshold=0))
    settings = TrackerSettings(start_threshold=1)  # A start confirms its track early, which would bias the samples.
    return EventTracker(unthresholded_model, settings, check_frame_rate=False, on_candidate=candidates.append)


def _find_true_box(model: EventModel, segment: TrainingSegment, time: float) -> Box | None:
    """Return the box of the instance that is nearest to `time`, or None where the subject's position is unknown.

    The subject of a residual model is stationary. Its box applies between instances too, where false positives occur.
    """
    if not segment.instances:
        return None
    instance = find_nearest_instance(segment.instances, time)
    if model.brightness.residual_model is None and not instance.start <= time <= instance.end:
        return None
    x, y = instance.get_centre(time)
    return Box(x, y, *instance.size)


def _build_annotation(instance: EventInstance, motion: MotionModel) -> Example:
    """Return `instance` as a ground-truth annotation.

    A cyclic instance is extended by half a period, so that a cycle that partly overlaps it is no false positive.
    """
    margin_s = motion.duration / 2 if motion.cyclic else 0
    x, y = instance.centres[0]
    return replace(
        instance.example,
        start=instance.start - margin_s,
        end=instance.end + margin_s,
        box=None if instance.is_translating else Box(x, y, *instance.size),
        cyclic=motion.cyclic,
    )


def _calibrate_candidates(results: Sequence[ValidationResult]) -> ProbabilityCalibration:
    """Return the calibration of the candidates of `results`, with the default threshold.

    The calibration precedes repeat suppression in the tracker, so it is fitted to all candidates. A less probable
    repeat counts as a false positive; a small training set has few other negatives.
    """
    all_candidates = []
    true_positive_flags = []
    for result in results:
        candidates = sorted(result.candidates, key=lambda candidate: candidate.posterior, reverse=True)
        all_candidates += candidates
        annotation_indices = match_events(result.ground_truth, [candidate.event for candidate in candidates])
        true_positive_flags += [index is not None for index in annotation_indices]
    return fit_logistic_regression(all_candidates, true_positive_flags)


def fit_logistic_regression(
    candidates: Sequence[TrackedCandidate], true_positive_flags: Sequence[bool]
) -> ProbabilityCalibration:
    """Regress whether a candidate is a true positive on the log odds of its posterior and fit score (Platt scaling)."""
    feature_rows = [ProbabilityCalibration.compute_features(item.posterior, item.fit_score) for item in candidates]
    default = ProbabilityCalibration()
    weights = fit_logistic_weights(
        design_matrix=np.column_stack([feature_rows, np.ones(len(candidates))]),
        targets=np.array(true_positive_flags),
        sample_weights=np.ones(len(candidates)),
        prior_mean=np.array([default.posterior_weight, default.fit_weight, default.bias]),
        prior_stds=_CALIBRATION_PRIOR_STDS,
        bounds=[(0, None), (0, None), (None, None)],
    )
    return ProbabilityCalibration(*weights)


def _select_threshold(results: Sequence[ValidationResult], calibration: ProbabilityCalibration) -> float:
    """Return a threshold whose F1 score is within about one instance of the best.

    For calibrated probabilities the optimal threshold is half the best F1 score, so the nearest to that is chosen.
    """
    scores = [evaluation.overall for evaluation in evaluate_thresholds(results, calibration, CANDIDATE_THRESHOLDS)]
    f1_scores = np.array([score.f1 for score in scores])
    f1_tolerance = max(_MIN_F1_TOLERANCE, 1 / scores[0].takes)
    near_optimal_thresholds = CANDIDATE_THRESHOLDS[f1_scores >= f1_scores.max() - f1_tolerance]
    preferred_threshold = max(f1_scores.max() / 2, _MIN_PREFERRED_THRESHOLD)
    threshold = near_optimal_thresholds[np.abs(near_optimal_thresholds - preferred_threshold).argmin()]
    return round(float(threshold), 2)


def evaluate_thresholds(
    results: Sequence[ValidationResult], calibration: ProbabilityCalibration, thresholds: Iterable[float]
) -> list[Evaluation]:
    """Return, for each threshold, the evaluation of the events that the tracker would report with it."""
    calibrated_events = [result.calibrate_events(calibration) for result in results]
    evaluations = []
    for threshold in thresholds:
        truth_and_detections = []
        for result, events in zip(results, calibrated_events, strict=True):
            detections = EventExtractor(result.stroke_labels).extract_events(events, threshold)
            truth_and_detections.append((result.ground_truth, detections))
        evaluations.append(evaluate_detections(truth_and_detections))
    return evaluations
