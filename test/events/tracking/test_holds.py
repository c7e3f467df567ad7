"""Holds: their detection in synthetic flow, and held gestures of rendered people."""

from dataclasses import replace

import numpy as np
import pytest
from tracks import build_model, build_motion, build_samples

from flow_recognition import Box, EventTracker, FlowEstimator, load_model
from flow_recognition.events.features.motion_context import MotionContext
from flow_recognition.events.tracking.holds import DEFAULT_MAX_HOLD_S, HoldDetector, HoldState, compute_hold_profile
from flow_recognition.flow.field import FlowField
from flow_recognition.sim.people.demo_scene import DemoScene

IMAGE_SIZE = 128, 64
CELL_PX = 4
INTERVAL_S = 0.04
GATE_BOX = Box(32, 32, 64, 64)
"""The left half of the image."""
FULL_STEP = 256
TIME_TOLERANCE_S = 0.45


class DetectorHarness:
    """Feeds horizontal flow to a `HoldDetector` whose target has just moved at ``FULL_STEP`` per frame."""

    def __init__(self, max_hold_s=1.0, phase=0.5, fit=0.9, **motion_fields):
        model = replace(build_model(build_motion(**motion_fields)), max_hold_s=max_hold_s)
        self.detector = HoldDetector(model)
        self.context = MotionContext(FlowField.create_empty(0, 0, IMAGE_SIZE, CELL_PX))
        self._samples = build_samples(0.9, phase=phase, fit=fit)
        self.feed_steps([FULL_STEP] * 10)

    def feed_steps(self, steps, outside_step=0):
        """Return the state after every frame. ``outside_step`` is the displacement outside the gate box."""
        states = []
        for step in steps:
            vectors = np.zeros((*self.context.field.grid_shape, 2), np.int16)
            inside, outside = np.hsplit(vectors[..., 0], 2)
            inside[:] = step
            outside[:] = outside_step
            mask = np.zeros(vectors.shape[:2], np.uint8)
            time = self.context.field.time + INTERVAL_S
            self.context.update(FlowField(time, INTERVAL_S, IMAGE_SIZE, CELL_PX, (0, 0), vectors, mask), None)
            self.detector.update(self.context, self._samples, GATE_BOX)
            states.append(self.detector.state)
        return states


@pytest.mark.parametrize("steps", [[0, 0], [100, -100]], ids=["still", "tremor"])
def test_detector_holds_while_target_stays_in_position(steps):
    states = DetectorHarness().feed_steps(steps * 10, outside_step=FULL_STEP)
    assert set(states[8:]) == {HoldState.HOLDING}


@pytest.mark.parametrize(
    "options", [{"max_hold_s": 0}, {"phase": 0.1}, {"phase": 0.9}, {"fit": 0.1}, {"cyclic": True}, {"duration": 0.3}]
)
def test_detector_holds_only_middle_of_long_recognized_one_shot_event(options):
    assert set(DetectorHarness(**options).feed_steps([0] * 20)) == {HoldState.MOVING}


def test_detector_does_not_hold_at_reversal():
    assert set(DetectorHarness().feed_steps([-FULL_STEP] * 10)) == {HoldState.MOVING}


def test_detector_expires_hold_after_max_hold_time():
    states = DetectorHarness(max_hold_s=1.0).feed_steps([0] * 30)
    hold_frame_count = states.index(HoldState.EXPIRED) - states.index(HoldState.HOLDING)
    assert hold_frame_count * INTERVAL_S == pytest.approx(1.0, abs=1.5 * INTERVAL_S)


def test_spliced_context_keeps_history_from_before_hold():
    harness = DetectorHarness(max_hold_s=10)
    harness.feed_steps([0] * 100)
    assert HoldState.RESUMING in harness.feed_steps([FULL_STEP] * 2)
    spliced_speed = harness.detector.spliced_context.temporal_filters.get_speed(-2).max()
    assert spliced_speed > 10 * harness.context.temporal_filters.get_speed(-2).max()


def test_hold_profile_excludes_still_end_of_trained_event():
    trajectory = np.float32([1] * 10 + [0] * 10)[:, None]
    assert compute_hold_profile(build_motion(trajectory=trajectory)) == pytest.approx((0.1, 0.4, 0), abs=0.02)


def test_hold_profile_measures_still_middle_of_trained_event():
    trajectory = np.float32([1] * 10 + [0] * 20 + [-1] * 10)[:, None]
    _, _, rest_time_s = compute_hold_profile(build_motion(trajectory=trajectory, duration=2))
    assert rest_time_s == pytest.approx(1, abs=0.05)


@pytest.fixture(scope="module")
def model(demo_model):
    return replace(load_model(demo_model), max_hold_s=DEFAULT_MAX_HOLD_S)


@pytest.fixture(scope="module")
def scene():
    return DemoScene(["raise_arms"], seed=12)


@pytest.fixture(scope="module")
def fields(model, scene):
    estimator = FlowEstimator(model.flow, silhouettes=False)
    return [estimator.update(frame) for frame in scene]


def track_with_pause(model, scene, fields, pause_s):
    """Return the estimates for ``fields`` with ``pause_s`` seconds without motion at the middle of the action."""
    (action,) = scene.actions
    apex_index = round((action.start + action.end) / 2 / INTERVAL_S)
    still_field = FlowField.create_empty(0, INTERVAL_S, fields[0].size, fields[0].cell)
    pause = [still_field] * round(pause_s / INTERVAL_S)
    paused_fields = [*fields[:apex_index], *pause, *fields[apex_index:], *[still_field] * 25]
    tracker = EventTracker(model)
    return [tracker.update(replace(field, time=index * INTERVAL_S)) for index, field in enumerate(paused_fields)]


@pytest.mark.parametrize("pause_s", [0.5, 3, DEFAULT_MAX_HOLD_S])
def test_held_gesture_is_one_event_of_one_uninterrupted_track(model, scene, fields, pause_s):
    estimates = track_with_pause(model, scene, fields, pause_s)
    (action,) = scene.actions
    (event,) = [event for estimate in estimates for event in estimate.events]
    assert event.label == action.label
    assert (event.start, event.end) == pytest.approx((action.start, action.end + pause_s), abs=TIME_TOLERANCE_S)
    for estimate in estimates:
        if event.start + TIME_TOLERANCE_S < estimate.time < event.end - TIME_TOLERANCE_S:
            assert (event.track, event.label) in [(track.id, track.label) for track in estimate.tracks]


def test_track_ends_after_max_hold_time(model, scene, fields):
    estimates = track_with_pause(replace(model, max_hold_s=1), scene, fields, pause_s=4)
    (action,) = scene.actions
    late_pause_index = round(((action.start + action.end) / 2 + 2) / INTERVAL_S)
    assert not estimates[late_pause_index].tracks
    assert not any(estimate.events for estimate in estimates)


def test_gesture_without_hold_is_not_reported_later(model, scene, fields):
    report_times = []
    for max_hold_s in (0, DEFAULT_MAX_HOLD_S):
        estimates = track_with_pause(replace(model, max_hold_s=max_hold_s), scene, fields, pause_s=0)
        (report_time,) = [estimate.time for estimate in estimates if estimate.events]
        report_times.append(report_time)
    assert report_times[1] <= report_times[0] + INTERVAL_S
