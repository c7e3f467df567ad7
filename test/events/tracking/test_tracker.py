"""The whole event pipeline, on rendered people who are not in the training set."""

from dataclasses import replace

import numpy as np
import pytest

from flow_recognition import Box, EventTracker, FlowEstimator, Frame, TrackerSettings, detect, load_model, watch
from flow_recognition.events.tracking.results import Event, EventAbort, EventStart
from flow_recognition.sim.people.demo_scene import DemoScene

TIME_TOLERANCE_S = 0.45


@pytest.fixture(scope="module")
def model(demo_model):
    return load_model(demo_model)


@pytest.fixture(scope="module")
def wave_scene():
    return DemoScene(["wave"], seed=11)


def compute_time_at_phase(action, phase):
    return action.start + phase * (action.end - action.start)


def find_nearest_estimate(estimates, time):
    return min(estimates, key=lambda estimate: abs(estimate.time - time))


@pytest.mark.parametrize(("size", "rate_hz"), [((480, 270), 25), ((240, 135), 25), ((480, 270), 12), ((640, 480), 60)])
def test_detect_reports_every_event_once_at_true_time_and_position(model, size, rate_hz):
    scene = DemoScene(["raise_arms", "squat", "wave"], seed=12, size=size, frame_rate=rate_hz)
    events = list(detect(model, scene))
    assert [event.label for event in events] == [action.label for action in scene.actions]
    for event, action in zip(events, scene.actions, strict=True):
        assert (event.start, event.end) == pytest.approx((action.start, action.end), abs=TIME_TOLERANCE_S)
        assert abs(event.box.x - action.box.x) < action.box.width / 2
        assert abs(event.box.y - action.box.y) < action.box.height / 2


def test_detect_segments_walk_into_cycles_of_one_track(model):
    scene = DemoScene(["walking"], seed=13)
    start, *cycles = detect(model, scene, starts=True)
    assert [type(notification) for notification in (start, *cycles)] == [EventStart] + [Event] * len(cycles)
    assert {(cycle.label, cycle.track) for cycle in cycles} == {("walking", 1)}
    assert np.median([cycle.end - cycle.start for cycle in cycles]) == pytest.approx(scene.actions[0].period, rel=0.1)
    for cycle in cycles:
        expected_box = scene.compute_box((cycle.start + cycle.end) / 2)
        assert cycle.box.x == pytest.approx(expected_box.x, abs=expected_box.height / 4)


def test_mirrored_video_gives_same_event_with_opposite_facing(model, wave_scene):
    mirrored_flags = []
    for column_step in (1, -1):
        frames = (Frame(frame.image[:, ::column_step].copy(), frame.time) for frame in wave_scene)
        estimates = [result.estimate for result in watch(model, frames)]
        assert [event.label for estimate in estimates for event in estimate.events] == ["wave"]
        mirrored_flags.append(estimates[len(estimates) // 2].tracks[0].mirrored)
    assert mirrored_flags[0] != mirrored_flags[1]


def test_posterior_tracks_progress_of_event(model, wave_scene):
    estimates = [result.estimate for result in watch(model, wave_scene)]
    index = model.labels.index("wave")
    (action,) = wave_scene.actions
    early = find_nearest_estimate(estimates, compute_time_at_phase(action, 0.35))
    late = find_nearest_estimate(estimates, compute_time_at_phase(action, 0.75))
    completion = max(estimates, key=lambda estimate: estimate.completions[index])
    assert min(estimates[5].none, estimates[-1].none) > 0.9
    assert min(early.probabilities[index], late.probabilities[index]) > 0.9
    assert 0.15 < early.phases[index] < 0.55 < late.phases[index] < 0.95
    assert completion.time == pytest.approx(action.end, abs=0.4)
    assert all(estimate.samples.weights.sum() + estimate.none == pytest.approx(1) for estimate in estimates)


def test_aborted_event_is_started_and_aborted(model):
    scene = DemoScene(["raise_arms"], seed=12)
    frames = list(scene)
    abort_time = compute_time_at_phase(scene.actions[0], 0.35)
    frozen_frame = next(frame for frame in frames if frame.time >= abort_time)
    frames = [frame if frame.time < abort_time else replace(frozen_frame, time=frame.time) for frame in frames]
    assert [type(notification) for notification in detect(model, frames, starts=True)] == [EventStart, EventAbort]


def test_position_prior_selects_one_of_two_targets(model, wave_scene):
    width, height = next(iter(wave_scene)).size
    duplicated_frames = [Frame(np.hstack([frame.image] * 2), frame.time) for frame in wave_scene]
    (single_event,) = detect(model, wave_scene)
    for dx in (0, width):
        prior_box = replace(single_event.box, x=single_event.box.x + dx)
        (event,) = detect(model, duplicated_frames, prior=lambda time, box=prior_box: box)
        assert event.box.x == pytest.approx(prior_box.x, abs=height / 10)


def test_person_boxes_identify_performer_of_starts_and_events(model, wave_scene):
    width, _ = next(iter(wave_scene)).size
    tripled_frames = [Frame(np.hstack([frame.image] * 3), frame.time) for frame in wave_scene]
    box = wave_scene.actions[0].box
    boxes = {"left": box, "right": replace(box, x=box.x + 2 * width)}
    notifications = list(detect(model, tripled_frames, prior=lambda time: boxes, starts=True))
    for notification_type in (EventStart, Event):
        selected = [item for item in notifications if isinstance(item, notification_type)]
        assert sorted((item.person, item.box.x // width) for item in selected) == [("left", 0), ("right", 2)]


@pytest.fixture(scope="module")
def wave_fields(wave_scene):
    estimator = FlowEstimator(silhouettes=False)
    return [estimator.update(frame) for frame in wave_scene]


def track_until_start(tracker, fields):
    """Return the first start, having consumed ``fields`` up to its frame."""
    for field in fields:
        started = tracker.update(field).started
        if started:
            return started[0]
    pytest.fail("no event was announced")


@pytest.mark.parametrize(
    "interrupt",
    [
        EventTracker.finish,
        lambda tracker: tracker.reconfigure(tracker.model, TrackerSettings(seed=1)),
        lambda tracker: tracker.reconfigure(tracker.model, TrackerSettings(enabled_labels="squat")),
    ],
)
def test_finish_and_reconfigure_abort_open_start(model, wave_fields, interrupt):
    tracker = EventTracker(model)
    start = track_until_start(tracker, wave_fields)
    assert interrupt(tracker) == ()
    assert tracker.pop_aborts() == (EventAbort(**vars(start)),)
    assert tracker.pop_aborts() == ()


def test_stream_restart_aborts_open_start(model, wave_fields):
    tracker = EventTracker(model)
    start = track_until_start(tracker, wave_fields)
    assert tracker.update(wave_fields[0]).aborted == (EventAbort(**vars(start)),)


def test_label_settings_change_without_resetting_track(model, wave_scene, wave_fields):
    tracker = EventTracker(model)
    fields = iter(wave_fields)
    start = track_until_start(tracker, fields)
    tracker.reconfigure(model, TrackerSettings(enabled_labels="wave", label_thresholds="wave=0.6"))
    (event,) = [notification for field in fields for notification in tracker.update(field).notifications]
    assert (type(event), event.track) == (Event, start.track)
    assert start.time < compute_time_at_phase(wave_scene.actions[0], 0.4)


def test_disabled_label_gives_no_track_start_or_event(model, wave_fields):
    tracker = EventTracker(model, TrackerSettings(enabled_labels="squat"))
    estimates = [tracker.update(field) for field in wave_fields]
    assert not any(estimate.tracks or estimate.notifications for estimate in estimates)


def test_looping_stream_repeats_events_exactly(model, wave_scene):
    first, second = detect(model, [*wave_scene, *wave_scene])
    assert replace(second, track=first.track) == first


def test_dropped_flow_fields_preserve_event_timing(model, wave_scene):
    estimator = FlowEstimator()
    fields = [estimator.update(frame) for frame in wave_scene]
    tracker = EventTracker(model)
    events = []
    for field in fields[::2]:
        events += tracker.update(field).events
    events += tracker.finish()
    (event,) = events
    (action,) = wave_scene.actions
    assert (event.start, event.end) == pytest.approx((action.start, action.end), abs=TIME_TOLERANCE_S)


@pytest.mark.parametrize(
    ("settings", "expected_labels"), [(TrackerSettings(lag=5, threshold=0.2), []), (TrackerSettings(), ["wave"])]
)
def test_reconfigure_finishes_stream_unless_only_threshold_changes(model, wave_scene, settings, expected_labels):
    estimator = FlowEstimator(silhouettes=False)
    tracker = EventTracker(model, TrackerSettings(lag=5))  # The event is still pending at the end of the scene.
    for frame in wave_scene:
        tracker.update(estimator.update(frame))
    events = tracker.reconfigure(model, settings)
    assert [event.label for event in events] == expected_labels
    assert tracker.is_streaming == (not expected_labels)
    assert tracker.settings == settings


def test_position_prior_outside_image_gives_no_events(model, wave_scene):
    assert not list(detect(model, wave_scene, prior=lambda time: Box(1e7, -1e7, 1e-3, 1e6)))
