"""The state machine of starts and aborts, on hand-built tracks."""

from dataclasses import replace

import numpy as np
import pytest
from release_fixtures import RELEASE_DIRECTORY
from tracks import build_model, build_motion, build_track

from flow_recognition import Box, Event, TrackerSettings, detect, load_model, read_prior
from flow_recognition.events.filter.particles import FIT
from flow_recognition.events.tracking.event_extraction import EventExtractor
from flow_recognition.events.tracking.label_thresholds import resolve_label_thresholds
from flow_recognition.events.tracking.results import EventAbort, EventStart
from flow_recognition.events.tracking.starts import StartDetector

MODEL = build_model(build_motion(label="wave"), build_motion(label="stop"), build_motion(label="walk", cyclic=True))
BOX = Box(50, 50, 20, 20)
FRAME_INTERVAL_S = 0.1
DEFAULT_SETTINGS = TrackerSettings()


class Stream:
    """Drives a `StartDetector` as the tracker does, and logs what it reports."""

    def __init__(self, settings=DEFAULT_SETTINGS):
        self.detector = StartDetector()
        self.notifications = []
        self.time = 0.0
        self._settings = settings
        self._extractor = EventExtractor()

    def advance(self, frame_count, label=None, start=0.0, fit=0.98, events=()):
        thresholds = resolve_label_thresholds(MODEL, self._settings)
        for _ in range(frame_count):
            self.time += FRAME_INTERVAL_S
            tracks = [self._build_track(label, start, fit)] if label else []
            reported = self._extractor.extract_events(events)
            self.detector.close_starts(self.time, reported, MODEL.cyclic_labels)
            is_repeat = self._extractor.is_known_occurrence
            started = self.detector.update(self.time, tracks, reported, self._settings, thresholds, is_repeat)
            self.notifications += [*self.detector.pop_aborts(), *reported, *started]

    def build_event(self, label, start=0.0):
        return Event(label, start, self.time, BOX, 0.9, 1)

    def summarize(self):
        return [(type(notification), notification.label) for notification in self.notifications]

    def _build_track(self, label, start, fit):
        track = build_track(BOX, MODEL, self.time, MODEL.labels.index(label))
        track.posterior.expected[FIT] = fit
        return replace(track, start=start)


def test_event_is_announced_once_and_closed_by_its_completion():
    stream = Stream()
    stream.advance(10, "wave")
    stream.advance(3, "wave", events=[stream.build_event("wave")])
    stream.advance(20)
    assert stream.summarize() == [(EventStart, "wave"), (Event, "wave")]
    assert stream.notifications[0].time == pytest.approx(2 * FRAME_INTERVAL_S)


@pytest.mark.parametrize(("frame_count", "fit"), [(1, 0.98), (10, 0.5)])
def test_single_frame_or_poor_fit_is_not_announced(frame_count, fit):
    stream = Stream()
    stream.advance(frame_count, "wave", fit=fit)
    assert stream.notifications == []


@pytest.mark.parametrize("settings", [TrackerSettings(start_threshold=1), TrackerSettings(label_thresholds="wave=1")])
def test_thresholds_suppress_start(settings):
    stream = Stream(settings)
    stream.advance(10, "wave")
    assert stream.notifications == []


def test_lost_track_is_aborted_only_after_smoothing_lag():
    stream = Stream(TrackerSettings(lag=2))
    stream.advance(5, "wave")
    stream.advance(24)
    assert stream.summarize() == [(EventStart, "wave")]
    stream.advance(3)
    assert stream.summarize() == [(EventStart, "wave"), (EventAbort, "wave")]


def test_event_of_another_label_aborts_start():
    stream = Stream()
    stream.advance(5, "wave")
    stream.advance(1, events=[stream.build_event("stop")])
    assert stream.summarize() == [(EventStart, "wave"), (EventAbort, "wave"), (Event, "stop")]


def test_competing_label_replaces_start_in_later_frame():
    stream = Stream()
    stream.advance(3, "wave")
    stream.advance(3, "stop")
    assert stream.summarize() == [(EventStart, "wave"), (EventAbort, "wave"), (EventStart, "stop")]
    assert stream.notifications[1].time < stream.notifications[2].time


def test_successive_event_waits_for_closure_of_previous_start():
    stream = Stream()
    stream.advance(10, "wave")
    wave = stream.build_event("wave")
    stream.advance(3, "stop", start=wave.end)
    stream.advance(2, "stop", start=wave.end, events=[wave])
    assert stream.summarize() == [(EventStart, "wave"), (Event, "wave"), (EventStart, "stop")]


def test_repetition_of_one_shot_event_starts_again():
    stream = Stream()
    stream.advance(10, "wave")
    stream.advance(3, "wave", start=stream.time, events=[stream.build_event("wave")])
    assert stream.summarize() == [(EventStart, "wave"), (Event, "wave"), (EventStart, "wave")]


def test_cyclic_motion_starts_once_until_it_stops():
    stream = Stream()
    for _ in range(3):
        cycle_start = stream.time
        stream.advance(10, "walk", start=cycle_start)
        stream.advance(1, "walk", start=cycle_start, events=[stream.build_event("walk", cycle_start)])
    stream.advance(10)
    stream.advance(10, "walk", start=stream.time)
    assert stream.summarize() == [(EventStart, "walk"), *[(Event, "walk")] * 3, (EventStart, "walk")]


@pytest.mark.parametrize("seed", range(5))
def test_every_start_is_closed_exactly_once_in_random_stream(seed):
    rng = np.random.default_rng(seed)
    stream = Stream()
    for _ in range(60):
        label, event_label = rng.choice([None, *MODEL.labels], 2)
        events = [stream.build_event(event_label, stream.time - 0.3)] if event_label and rng.random() < 0.5 else []
        stream.advance(rng.integers(1, 10), label, start=stream.time, events=events)
    stream.detector.finish(stream.time)
    open_label = None
    for notification in (*stream.notifications, *stream.detector.pop_aborts()):
        if isinstance(notification, EventStart):
            assert open_label is None
            open_label = notification.label
        else:
            is_unannounced_event = isinstance(notification, Event) and open_label is None
            assert is_unannounced_event or notification.label == open_label
            open_label = None
    assert open_label is None
    assert {type(notification) for notification in stream.notifications} == {EventStart, Event, EventAbort}


@pytest.mark.slow
def test_version_1_brightness_model_announces_its_event():
    model = load_model(RELEASE_DIRECTORY / "events_brightness.npz")
    clip = RELEASE_DIRECTORY / "gestures.mp4"
    prior = read_prior(RELEASE_DIRECTORY / "prior.csv").for_source(clip)
    start, event = detect(model, clip, TrackerSettings(samples=4000), prior, starts=True)
    assert (type(start), start.label, start.track) == (EventStart, event.label, event.track)
