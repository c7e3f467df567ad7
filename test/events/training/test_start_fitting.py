"""The calibration of starts."""

from pathlib import Path

import pytest
from tracks import build_track

from flow_recognition import Box, Example
from flow_recognition.events.model.start_calibration import StartCalibration, StartEvidence
from flow_recognition.events.training.start_fitting import StartRecorder, StartSample, fit_start_calibration


def test_fitted_probability_matches_observed_precision():
    evidence = StartEvidence(fit_score=0.97, progress=0.3, competing_probability=0.01)
    samples = [StartSample(evidence, index % 5 < 3, 1.0) for index in range(200)]
    assert StartCalibration().compute_probability(evidence) > 0.95
    assert fit_start_calibration(samples).compute_probability(evidence) == pytest.approx(0.6, abs=0.02)


def test_fit_without_samples_returns_defaults():
    assert fit_start_calibration([]) == StartCalibration()


@pytest.mark.parametrize(
    ("label", "start_s", "is_correct"), [("person", 0, True), ("car", 0, False), ("person", 5, False)]
)
def test_recorder_labels_first_frames_of_track(label, start_s, is_correct):
    recorder = StartRecorder()
    for time in (0.25, 0.5, 0.75):
        recorder.update(time, [build_track(Box(50, 50, 20, 20), time=time)])
    samples = recorder.build_samples([Example(Path("a.mp4"), label, start=start_s, end=start_s + 1)])
    assert [(sample.is_correct, sample.weight) for sample in samples] == [(is_correct, 0.5)] * 2
