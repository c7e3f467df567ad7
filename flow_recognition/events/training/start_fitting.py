"""Fit the calibration of starts to the first frames of held-out tracks."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import astuple
from typing import NamedTuple

import numpy as np

from flow_recognition.events.annotations.labels import Example
from flow_recognition.events.evaluation.matching import is_during_annotation
from flow_recognition.events.model.start_calibration import StartCalibration, StartEvidence
from flow_recognition.events.tracking.results import EventStart, Track
from flow_recognition.events.tracking.starts import compute_start_evidence
from flow_recognition.events.training.logistic_regression import fit_logistic_weights

_MAX_TRACK_AGE_S = 0.3
"""Nearly all starts are announced within this time of a track's confirmation."""
_PRIOR_STDS = np.array([0.4, 1.0, 0.15, 1.0])
"""A Gaussian prior on the fields of `StartCalibration`, about their defaults, limits overfitting to few examples."""
_WEIGHT_BOUNDS = (0, None), (0, None), (None, 0), (None, None)


class StartSample(NamedTuple):
    """One frame of a young track. The frames of a track are correlated, so their weights sum to 1."""

    evidence: StartEvidence
    is_correct: bool
    weight: float


class StartRecorder:
    """Records the starts that a tracker could announce in one stream."""

    def __init__(self) -> None:
        self._first_times: dict[tuple[int, str], float] = {}
        self._records: list[tuple[EventStart, StartEvidence]] = []

    def update(self, time: float, tracks: Iterable[Track]) -> None:
        """Record the young ones of the ``tracks`` of the frame at ``time`` (seconds)."""
        for track in tracks:
            if time - self._first_times.setdefault((track.id, track.label), time) <= _MAX_TRACK_AGE_S:
                start = EventStart(track.label, track.start, time, track.box, track.probability, track.id)
                self._records.append((start, compute_start_evidence(track)))

    def build_samples(self, annotations: Sequence[Example]) -> list[StartSample]:
        """Return the recorded frames, labelled by the ground truth."""
        frame_counts = Counter((start.track, start.label) for start, _ in self._records)
        samples = []
        for start, evidence in self._records:
            is_correct = any(is_during_annotation(annotation, start) for annotation in annotations)
            samples.append(StartSample(evidence, is_correct, 1 / frame_counts[start.track, start.label]))
        return samples


def fit_start_calibration(samples: Sequence[StartSample]) -> StartCalibration:
    """Regress whether a start is correct on its evidence. Without any sample, return the defaults."""
    if not samples:
        return StartCalibration()
    weights = fit_logistic_weights(
        design_matrix=np.array([sample.evidence.compute_features() for sample in samples]),
        targets=np.array([sample.is_correct for sample in samples]),
        sample_weights=np.array([sample.weight for sample in samples]),
        prior_mean=np.array(astuple(StartCalibration())),
        prior_stds=_PRIOR_STDS,
        bounds=_WEIGHT_BOUNDS,
    )
    return StartCalibration(*weights)
