"""Calibrate the built-in model on rendered clips that it was not trained on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from flow_recognition.events.model.classifier import Classifier
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.events.model.probability_calibration import ProbabilityCalibration
from flow_recognition.events.tracking.event_extraction import TrackedCandidate
from flow_recognition.events.tracking.results import Event
from flow_recognition.events.training.cross_validation import create_recording_tracker, fit_logistic_regression
from flow_recognition.runtime.executor import BatchExecutor
from tools.builtin.corpus import CorpusClip
from tools.builtin.labels import CLASS_OFFSETS, PHASE_CLASS_COUNTS

_THRESHOLD = 0.5
_WAVE_LOGIT_OFFSET = 1.3
"""The rise and the fall of a wave are like those of any gesture, so single frames give it a low probability."""
_MAX_OFFSET_BOX_SIDES = 0.75


def add_wave_logit_offset(classifier: Classifier) -> Classifier:
    """Return ``classifier`` with `_WAVE_LOGIT_OFFSET` added to the biases of the wave's classes."""
    label_index = list(PHASE_CLASS_COUNTS).index("wave")
    *hidden_biases, class_biases = classifier.network.biases
    class_biases = class_biases.copy()
    class_biases[CLASS_OFFSETS[label_index] : CLASS_OFFSETS[label_index + 1]] += _WAVE_LOGIT_OFFSET
    return replace(classifier, network=replace(classifier.network, biases=(*hidden_biases, class_biases)))


def calibrate_model(model: EventModel, clips: Sequence[CorpusClip], executor: BatchExecutor) -> ProbabilityCalibration:
    """Fit the calibration to the candidates in ``clips``, and print the true and false detections of every label."""
    candidates = []
    true_positive_flags = []
    candidates_by_clip = executor.map("Calibrating", partial(_track_clip, model), clips, use_processes=True)
    for clip, clip_candidates in zip(clips, candidates_by_clip, strict=True):
        candidates += clip_candidates
        true_positive_flags += [_is_true_positive(candidate.event, clip) for candidate in clip_candidates]
    calibration = replace(fit_logistic_regression(candidates, true_positive_flags), threshold=_THRESHOLD)

    counts: Counter[tuple[str, bool]] = Counter()
    for candidate, is_true_positive in zip(candidates, true_positive_flags, strict=True):
        event = candidate.calibrate_event(calibration)
        counts[event.label, is_true_positive] += event.probability >= _THRESHOLD
    for label in model.labels:
        print(f"{label}: {counts[label, True]} true and {counts[label, False]} false detections")
    return calibration


def _track_clip(model: EventModel, clip: CorpusClip) -> list[TrackedCandidate]:
    candidates: list[TrackedCandidate] = []
    tracker = create_recording_tracker(model, candidates)
    for field in clip.flow.read_fields(range(len(clip.flow.times))):
        tracker.update(field)
    tracker.finish()
    return candidates


def _is_true_positive(event: Event, clip: CorpusClip) -> bool:
    """Return whether an activity with the event's label is at its position at some time during it."""
    is_during_event = (clip.flow.times >= event.start) & (clip.flow.times <= event.end)
    for annotation in clip.annotations:
        if annotation.label == event.label:
            boxes = annotation.boxes[is_during_event & np.isfinite(annotation.phases)]
            offsets = np.abs(boxes[:, :2] - (event.box.x, event.box.y))
            if (offsets < _MAX_OFFSET_BOX_SIDES * boxes[:, 2:]).all(axis=1).any():
                return True
    return False
