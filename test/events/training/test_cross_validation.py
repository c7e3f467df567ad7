"""Cross-validation scores what the event tracker reports."""

from dataclasses import replace
from pathlib import Path

import pytest

from flow_recognition import Box, Event, EventTracker, Example, FlowSettings, SourceSettings, load_model
from flow_recognition.events.alignment.flow_cache import cache_flow
from flow_recognition.events.model.probability_calibration import ProbabilityCalibration
from flow_recognition.events.tracking.event_extraction import EventExtractor, TrackedCandidate
from flow_recognition.events.training.cross_validation import (
    ValidationResult,
    evaluate_calibrated,
    fit_calibration,
    validate_segment,
)
from flow_recognition.events.training.folds import TrainingSegment
from flow_recognition.runtime.executor import BatchExecutor
from flow_recognition.sim.people.demo_clips import write_clip
from flow_recognition.sim.people.demo_scene import DemoScene

GROUND_TRUTH = [Example(Path("clip.mp4"), "wave", start=1, end=2)]


def build_candidate(start, posterior, track_id=1):
    event = Event("wave", start, start + 1, Box(50, 50, 20, 40), posterior, track_id)
    return TrackedCandidate(event, posterior, fit_score=0.5)


@pytest.mark.parametrize(("track_id", "expected_count"), [(1, 0), (2, 1)])
def test_overlapping_candidate_is_false_alarm_only_on_another_track(track_id, expected_count):
    result = ValidationResult(GROUND_TRUTH, [build_candidate(1, 0.99), build_candidate(1.2, 0.9, track_id)])
    score = evaluate_calibrated([result], ProbabilityCalibration()).overall
    assert score.found == 1
    assert score.false_alarms == expected_count


def test_fitted_threshold_separates_true_from_false_candidates():
    results = [ValidationResult(GROUND_TRUTH, [build_candidate(1, 0.99), build_candidate(5, 0.7)])] * 10
    assert evaluate_calibrated(results, ProbabilityCalibration()).overall.false_alarms == 10
    assert evaluate_calibrated(results, fit_calibration(results)).overall.f1 == 1


@pytest.mark.slow
def test_validation_replays_events_of_tracker(demo_model, tmp_path):
    model = load_model(demo_model)
    clip_path = tmp_path / "clip.mp4"
    write_clip(clip_path, DemoScene(["squat", "wave"], seed=12, size=(240, 135), pause=0.6))
    with cache_flow([clip_path], FlowSettings(), SourceSettings(), BatchExecutor()) as clips:
        clip = clips[clip_path]
        segment = TrainingSegment(clip, range(len(clip.times)), instances=())
        result = validate_segment(replace(model, calibration=ProbabilityCalibration()), segment, SourceSettings())
        tracker = EventTracker(model)
        expected_events = []
        for field in clip.read_fields(segment.frames):
            expected_events += tracker.update(field).events
        expected_events += tracker.finish()

    events = EventExtractor().extract_events(result.calibrate_events(model.calibration), model.calibration.threshold)
    assert [event.label for event in events] == ["squat", "wave"]
    assert list(events) == expected_events
