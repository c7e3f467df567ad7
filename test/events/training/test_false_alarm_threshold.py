"""The threshold is raised by false alarms on negatives, at a bounded cost in F1."""

from pathlib import Path

import pytest

from flow_recognition import Box, Event, Example
from flow_recognition.events.evaluation.false_alarms import FalseAlarmRate, NegativeSource
from flow_recognition.events.model.probability_calibration import ProbabilityCalibration
from flow_recognition.events.tracking.event_extraction import TrackedCandidate
from flow_recognition.events.training.cross_validation import ValidationResult
from flow_recognition.events.training.false_alarm_threshold import generate_false_alarm_notes, raise_threshold

IDENTITY_CALIBRATION = ProbabilityCalibration(posterior_weight=1, fit_weight=0, threshold=0.5)


def build_candidate(probability, start_s=1):
    event = Event("wave", start_s, start_s + 1, Box(50, 50, 20, 40), probability, 1)
    return TrackedCandidate(event, probability, fit_score=0.5)


@pytest.mark.parametrize(
    ("true_probabilities", "false_probabilities", "duration_s", "expected_threshold"),
    [
        pytest.param([0.9] * 10, [], 80, 0.5, id="no false alarm"),
        pytest.param([0.9] * 10, [0.605, 0.705], 80, 0.71, id="separable"),
        pytest.param([0.9] * 10, [0.605, 0.705], 400, 0.61, id="one false alarm is within the target rate"),
        pytest.param([0.55] + [0.9] * 9, [0.705], 80, 0.71, id="loss of one instance"),
        pytest.param([0.65] * 5 + [0.9] * 5, [0.555, 0.705], 80, 0.56, id="limited by F1"),
        pytest.param([0.9] * 10, [0.98], 80, 0.5, id="inseparable"),
        pytest.param([0.6], [0.705], 80, 0.5, id="only held-out instance stays detected"),
        pytest.param([], [0.705], 80, 0.71, id="no cross-validation"),
        pytest.param([], [0.9], 80, 0.5, id="limited without cross-validation"),
    ],
)
def test_raise_threshold_selects_lowest_useful_threshold(
    true_probabilities, false_probabilities, duration_s, expected_threshold
):
    ground_truth = [Example(Path("clip.mp4"), "wave", start=1, end=2)]
    labelled_results = [ValidationResult(ground_truth, [build_candidate(value)]) for value in true_probabilities]
    false_candidates = [build_candidate(value, 5 * index) for index, value in enumerate(false_probabilities)]
    negative_results = [ValidationResult([], false_candidates, duration_s)]
    calibration = raise_threshold(IDENTITY_CALIBRATION, labelled_results, negative_results)
    assert calibration.threshold == expected_threshold


def test_false_alarm_note_depends_on_pooled_rate():
    rates = {NegativeSource.RENDERED: FalseAlarmRate(1, 80)}
    (note,) = generate_false_alarm_notes(rates)
    assert "45 false alarms per hour" in note
    rates[NegativeSource.USER] = FalseAlarmRate(0, 600)
    assert list(generate_false_alarm_notes(rates)) == []
