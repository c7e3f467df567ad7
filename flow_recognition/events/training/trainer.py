"""Train an event model from labelled clips, and estimate its accuracy by cross-validation."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from flow_recognition.common.metrics import Score
from flow_recognition.errors import InputError
from flow_recognition.events.alignment.alignment import is_cyclic
from flow_recognition.events.alignment.flow_cache import CachedFlowClip, cache_flow
from flow_recognition.events.alignment.instance import EventInstance
from flow_recognition.events.alignment.localization import localize_instances
from flow_recognition.events.alignment.motion_fitting import find_directional_labels, fit_motion_model, index_variants
from flow_recognition.events.alignment.variants import align_variants
from flow_recognition.events.annotations.labels import Example
from flow_recognition.events.evaluation.false_alarms import FalseAlarmRate, NegativeSource
from flow_recognition.events.evaluation.negative_clips import NegativePaths, find_negative_clips
from flow_recognition.events.model.brightness_parameters import BrightnessParameters
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.events.model.motion_model import MotionModel
from flow_recognition.events.tracking.holds import DEFAULT_MAX_HOLD_S
from flow_recognition.events.training.brightness_fitting import BrightnessTrainingSet
from flow_recognition.events.training.cross_validation import (
    cross_validate,
    evaluate_calibrated,
    fit_calibration,
)
from flow_recognition.events.training.false_alarm_threshold import (
    generate_false_alarm_notes,
    measure_false_alarms,
    raise_threshold,
)
from flow_recognition.events.training.folds import (
    TrainingSegment,
    add_negative_segments,
    assign_folds,
    collect_instances,
    split_segments,
)
from flow_recognition.events.training.gesture_rules import apply_gesture_rules
from flow_recognition.events.training.label_checks import check_training_data
from flow_recognition.events.training.negative_segments import check_negative_duration, split_negative_clip
from flow_recognition.events.training.start_fitting import fit_start_calibration
from flow_recognition.events.training.training_set import TrainingSet
from flow_recognition.runtime.executor import BatchExecutor, ProgressCallback
from flow_recognition.settings import FlowSettings, SourceSettings, TrainingSettings, WorkSettings

_FOLD_COUNT = 3
_MAX_INSTANCES_PER_FOLD = 200
_HOLDOUT_SPLIT_COUNT = 5
"""With more instances per fold, validating on one of this many splits is accurate enough, and faster."""

_MAX_SUCCESSION_GAP_S = 0.08
"""An instance directly follows another if it starts within this time of the other's end."""
_SUCCESSION_PRIOR_COUNT = 0.5
_SUCCESSION_PRIOR_TOTAL = 5
"""Pseudo-counts that smooth the succession probability."""


@dataclass(frozen=True)
class TrainingResult:
    """The result of `train`.

    Attributes:
        model: The calibrated model, trained on all examples.
        scores: The cross-validation score of each label. Empty if no label has a second example.
        notes: Warnings about the training data, for the user.
        false_alarm_rates: The false alarms on the negatives, which `scores` excludes. The key ``rendered`` is present
            with the flow likelihood, and ``user`` (held-out footage) if `train` was given negatives.
    """

    model: EventModel
    scores: dict[str, Score]
    notes: tuple[str, ...] = ()
    false_alarm_rates: dict[NegativeSource, FalseAlarmRate] = field(default_factory=dict)

    @property
    def overall(self) -> Score:
        """The cross-validation score over all labels."""
        return sum(self.scores.values(), Score())


class _LocalizedLabel(NamedTuple):
    instances: list[EventInstance]
    cyclic: bool


class _FittedLabel(NamedTuple):
    motions: list[MotionModel]
    instances: list[EventInstance]


def train(
    examples: Sequence[Example],
    settings: TrainingSettings = TrainingSettings(),
    flow: FlowSettings = FlowSettings(),
    source: SourceSettings = SourceSettings(),
    progress: ProgressCallback | None = None,
    spread: WorkSettings = WorkSettings(),
    negatives: NegativePaths = (),
) -> TrainingResult:
    """Train a model of every label in `examples`. The same examples and settings give the same model.

    Args:
        examples: The annotated clips, for example from `read_labels`.
        settings: The likelihood, the seed and the other training settings.
        flow: Settings of the optical flow estimator; they are stored in the model.
        source: Settings for reading the clips.
        progress: Called with a stage's name, its completed job count and its total job count.
        spread: The number of parallel jobs, or the address of a Dask cluster.
        negatives: Footage without any event: videos, bags, image directories, or directories of such clips, of at most
            30 minutes in total. The classifier is trained to reject it, and its false alarms raise the threshold.

    Raises:
        InputError: There is no example, a clip cannot be read, an annotation contains no usable motion, or the
            negatives are too long or include a labelled clip.
    """
    if not examples:
        raise InputError("there are no examples to train on; give at least one labelled clip")
    executor = BatchExecutor(progress, spread)
    labelled_files = [example.file for example in examples]
    negative_files = find_negative_clips(negatives, labelled_files, source)
    check_negative_duration(negative_files, source)
    with cache_flow([*labelled_files, *negative_files], flow, source, executor) as clips:
        base_model, segments = _fit_base_model(examples, clips, settings, flow, executor)
        negative_segments = [segment for file in negative_files for segment in split_negative_clip(clips[file])]
        if settings.likelihood == "flow":
            base_model = _apply_gesture_rules(base_model, collect_instances(segments))
            all_segments = [*segments, *negative_segments]
            training_set = TrainingSet(base_model.motions, base_model.aspect, all_segments, settings, executor)
            fit_without = partial(_add_classifier, base_model, training_set)
        elif any(instance.is_translating for instance in collect_instances(segments)):
            # The residual model has no term for the velocity of a sample's window.
            base_model = replace(base_model, brightness=BrightnessParameters(gain_control=True))
            fit_without = partial(_refit_motion_models, base_model, segments)
        else:
            brightness_set = BrightnessTrainingSet(base_model.aspect, segments, source, settings.seed, executor)
            fit_without = partial(_add_residual_model, base_model, brightness_set, segments)

        # The final model holds out nothing; each fold's model holds out that fold.
        folds = _choose_folds(segments, negative_segments)
        model, *fold_models = executor.map("Training", fit_without, [[], *folds])
        labelled_results, negative_results = cross_validate(model, fold_models, folds, source, executor)

        pooled_negative_results = list(chain.from_iterable(negative_results.values()))
        calibration = raise_threshold(fit_calibration(labelled_results), labelled_results, pooled_negative_results)
        start_samples = list(chain.from_iterable(result.start_samples for result in labelled_results))
        model = replace(model, calibration=calibration, start_calibration=fit_start_calibration(start_samples))
        evaluation = evaluate_calibrated(labelled_results, calibration)
        data_warnings = check_training_data(model, collect_instances(segments), evaluation)
    rates = {key: measure_false_alarms(results, calibration) for key, results in negative_results.items()}
    notes = (*_generate_model_notes(model, settings), *generate_false_alarm_notes(rates), *data_warnings)
    return TrainingResult(model, evaluation.scores, notes, rates)


def _fit_base_model(
    examples: Sequence[Example],
    clips: dict[Path, CachedFlowClip],
    settings: TrainingSettings,
    flow_settings: FlowSettings,
    executor: BatchExecutor,
) -> tuple[EventModel, list[TrainingSegment]]:
    """Localize and align the instances, and fit each variant's spatio-temporal model (Black 1999, section 3).

    Returns:
        A model without classifier or calibration, and the training segments with their aligned instances.
    """
    examples_by_label: dict[str, list[Example]] = defaultdict(list)
    for example in examples:
        examples_by_label[example.label].append(example)
    example_groups = [examples_by_label[label] for label in sorted(examples_by_label)]
    localized_labels = executor.map("Localizing instances", partial(_localize_label, clips), example_groups)

    aspect = _estimate_window_aspect(localized_labels)
    fitted_labels = executor.map("Aligning instances", partial(_fit_label, aspect, settings), localized_labels)
    if settings.mirror:
        fitted_labels = _decide_mirror_invariance(aspect, settings, localized_labels, fitted_labels)
    motions = [motion for label in fitted_labels for motion in label.motions]
    instances = [instance for label in fitted_labels for instance in label.instances]
    segments = split_segments(instances)
    succession_probability = _estimate_succession_probability(segments)
    model = EventModel(
        tuple(motions), aspect, succession_probability, flow_settings, None, max_hold_s=DEFAULT_MAX_HOLD_S
    )
    return model, segments


def _localize_label(clips: dict[Path, CachedFlowClip], examples: Sequence[Example]) -> _LocalizedLabel:
    """Localize the instances of one label, and decide whether its motion is cyclic."""
    instances = _localize_examples(clips, examples)
    cyclic = is_cyclic(instances, instances[0].box_aspect)
    if not cyclic and any(instance.is_translating for instance in instances):
        # Only a cyclic motion may have a translating box, so localize again with stationary boxes.
        instances = _localize_examples(clips, [replace(example, cyclic=False) for example in examples])
    return _LocalizedLabel(instances, cyclic)


def _localize_examples(clips: dict[Path, CachedFlowClip], examples: Sequence[Example]) -> list[EventInstance]:
    return [instance for example in examples for instance in localize_instances(example, clips[example.file])]


def _estimate_window_aspect(labels: Sequence[_LocalizedLabel]) -> float:
    """Return the geometric mean, over the labels, of each label's median box aspect."""
    median_log_aspects = []
    for label in labels:
        log_aspects = [np.log(instance.box_aspect) for instance in label.instances]
        median_log_aspects.append(np.median(log_aspects))
    return float(np.exp(np.mean(median_log_aspects)))


def _fit_label(aspect: float, settings: TrainingSettings, label: _LocalizedLabel) -> _FittedLabel:
    """Return the motion model of each variant of the label, and its aligned instances."""
    variants = align_variants(label.instances, aspect, label.cyclic, settings.mirror)
    motions = [fit_motion_model(instances, aspect, label.cyclic, settings.basis_flows) for instances in variants]
    return _FittedLabel(motions, list(chain.from_iterable(variants)))


def _decide_mirror_invariance(
    aspect: float,
    settings: TrainingSettings,
    localized_labels: Sequence[_LocalizedLabel],
    fitted_labels: Sequence[_FittedLabel],
) -> list[_FittedLabel]:
    """Mark all variants of each label as mirror-invariant, unless the mirror image of any is another label.

    A label with translating instances in both directions is always mirror-invariant.
    """
    directional_labels = find_directional_labels([motion for label in fitted_labels for motion in label.motions])
    decided_labels = []
    for localized, fitted in zip(localized_labels, fitted_labels, strict=True):
        mirrored_instances = [instance for instance in fitted.instances if instance.facing < 0]
        is_bidirectional = any(instance.is_translating for instance in mirrored_instances)
        if is_bidirectional or fitted.motions[0].label not in directional_labels:
            motions = [replace(motion, mirror_invariant=True) for motion in fitted.motions]
            decided_labels.append(_FittedLabel(motions, fitted.instances))
        elif mirrored_instances:
            # The tracker never mirrors this label, so it must be trained on its instances as they were recorded.
            decided_labels.append(_fit_label(aspect, replace(settings, mirror=False), localized))
        else:
            decided_labels.append(fitted)
    return decided_labels


def _estimate_succession_probability(segments: Sequence[TrainingSegment]) -> float:
    """Return the probability that an instance is directly followed by another."""
    has_successor = []
    for segment in segments:
        for instance in segment.instances:
            gaps_s = [abs(other.start - instance.end) for other in segment.instances if other is not instance]
            has_successor.append(any(gap_s < _MAX_SUCCESSION_GAP_S for gap_s in gaps_s))
    return (sum(has_successor) + _SUCCESSION_PRIOR_COUNT) / (len(has_successor) + _SUCCESSION_PRIOR_TOTAL)


def _apply_gesture_rules(model: EventModel, instances: Sequence[EventInstance]) -> EventModel:
    motions = []
    for motion in model.motions:
        label_instances = [instance for instance in instances if instance.label == motion.label]
        motions.append(apply_gesture_rules(motion, label_instances))
    return replace(model, motions=tuple(motions))


def _add_classifier(model: EventModel, training_set: TrainingSet, held_out: Sequence[TrainingSegment]) -> EventModel:
    """Return `model` with a classifier trained without the `held_out` segments."""
    return replace(model, classifier=training_set.fit_classifier(held_out))


def _add_residual_model(
    model: EventModel,
    training_set: BrightnessTrainingSet,
    segments: Sequence[TrainingSegment],
    held_out: Sequence[TrainingSegment],
) -> EventModel:
    """Return `model` with a residual model fitted without the `held_out` segments."""
    instances = collect_instances([segment for segment in segments if segment not in held_out])
    instance_groups = []
    for variant_key in index_variants(model.motions):
        instance_groups.append([instance for instance in instances if instance.variant_key == variant_key])
    residual_model = training_set.fit_residual_model(instance_groups, model.cyclic.tolist(), held_out)
    return replace(model, brightness=BrightnessParameters(gain_control=True, residual_model=residual_model))


def _refit_motion_models(
    model: EventModel, segments: Sequence[TrainingSegment], held_out: Sequence[TrainingSegment]
) -> EventModel:
    """Return `model` with its motion models fitted without the `held_out` segments."""
    training_instances = collect_instances([segment for segment in segments if segment not in held_out])
    motions = []
    for variant_key, motion in zip(index_variants(model.motions), model.motions, strict=True):
        instances = [instance for instance in training_instances if instance.variant_key == variant_key]
        refitted_motion = fit_motion_model(instances, model.aspect, motion.cyclic, len(motion.basis))
        motions.append(replace(refitted_motion, mirror_invariant=motion.mirror_invariant))
    return replace(model, motions=tuple(motions))


def _choose_folds(
    segments: Sequence[TrainingSegment], negative_segments: Sequence[TrainingSegment]
) -> list[list[TrainingSegment]]:
    """Return the folds of k-fold cross-validation, or a single holdout set if there are many instances."""
    is_k_fold = len(collect_instances(segments)) <= _FOLD_COUNT * _MAX_INSTANCES_PER_FOLD
    split_count = _FOLD_COUNT if is_k_fold else _HOLDOUT_SPLIT_COUNT
    folds = add_negative_segments(assign_folds(segments, split_count), negative_segments, split_count)
    return folds if is_k_fold else folds[:1]


def _generate_model_notes(model: EventModel, settings: TrainingSettings) -> Iterator[str]:
    """Yield notes on the limitations of the trained model."""
    single_instance_labels = [motion.label for motion in model.motions if motion.example_count == 1]
    if single_instance_labels:
        yield f"Only one instance of {', '.join(single_instance_labels)}: record at least three of each event."
    directional_labels = [label for label in model.labels if not model.get_variants(label)[0].mirror_invariant]
    if settings.mirror and directional_labels:
        yield f"Not mirrored, because the mirror image matches another label: {', '.join(directional_labels)}."
    if settings.likelihood == "brightness":
        yield (
            "The brightness likelihood was cross-validated with ground-truth positions. "
            "Without --prior its accuracy is far lower."
        )
