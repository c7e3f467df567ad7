"""Multi-target tracking and ego-motion compensation, on rendered people."""

from collections import defaultdict
from itertools import chain

import cv2
import numpy as np
import pytest

from flow_recognition import EventTracker, FlowEstimator, Frame, TrackerSettings, detect, load_model, watch
from flow_recognition.sim.people.demo_scene import DemoScene

WIDTH = 240
HEIGHT = 135


@pytest.fixture(scope="module")
def model(demo_model):
    return load_model(demo_model)


def render_frames(labels, seed):
    return list(DemoScene(labels, seed=seed, size=(WIDTH, HEIGHT), pause=0.6))


def add_camera_motion(frames):
    """Yield the frames with a pan of up to 3 pixels per frame, and with jitter in position and roll."""
    rng = np.random.default_rng(0)
    for index, frame in enumerate(frames):
        transform = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), rng.normal(0, 0.15), 1.1)
        transform[:, 2] += rng.normal((30 * np.sin(index / 10), 0), 0.6)
        image = cv2.warpAffine(frame.image, transform, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REPLICATE)
        yield Frame(image, frame.time)


@pytest.fixture(scope="module")
def two_person_frames():
    """Two clips side by side. The right one is shorter, and its last frame is repeated."""
    left_frames = render_frames(["raise_arms", "wave", "squat"], 12)
    right_frames = render_frames(["squat", "raise_arms"], 11)
    frames = []
    for index, left in enumerate(left_frames):
        right = right_frames[min(index, len(right_frames) - 1)]
        frames.append(Frame(np.hstack([left.image, right.image]), left.time))
    return frames


def test_two_targets_have_separate_tracks(model, two_person_frames):
    estimates = [result.estimate for result in watch(model, two_person_frames)]
    events = list(chain.from_iterable(estimate.events for estimate in estimates))
    left_events = [event for event in events if event.box.x <= WIDTH]
    right_events = [event for event in events if event.box.x > WIDTH]
    assert [event.label for event in left_events] == ["raise_arms", "wave", "squat"]
    assert [event.label for event in right_events] == ["squat", "raise_arms"]

    left_ids = {event.track for event in left_events}
    right_ids = {event.track for event in right_events}
    assert (left_ids, right_ids) in [({1}, {2}), ({2}, {1})]

    track_pairs = [estimate.tracks for estimate in estimates if len(estimate.tracks) == 2]
    assert len(track_pairs) > 20
    for track in chain.from_iterable(track_pairs):
        assert len(track.posterior.samples) > 500
        assert track.posterior.samples.weights.sum() + track.posterior.none == pytest.approx(1)


def test_subjects_setting_limits_track_count(model, two_person_frames):
    results = watch(model, two_person_frames[:70], TrackerSettings(subjects=1))
    assert max(len(result.estimate.tracks) for result in results) == 1


def test_crossing_targets_keep_track_ids(model):
    walker_frames = render_frames(["walking"], 13)
    background = np.median([frame.image for frame in walker_frames], axis=0).astype(np.uint8)
    frames = []
    for frame in walker_frames:
        mirrored_foreground = cv2.absdiff(frame.image, background)[:, ::-1] > 12
        frames.append(Frame(np.where(mirrored_foreground, frame.image[:, ::-1], frame.image), frame.time))

    positions_by_id = defaultdict(list)
    for result in watch(model, frames):
        for track in result.estimate.tracks:
            positions_by_id[track.id].append(track.box.x)
    long_tracks = [positions for positions in positions_by_id.values() if len(positions) > 10]
    leftward, rightward = sorted(positions[-1] - positions[0] for positions in long_tracks)
    assert leftward < -WIDTH / 3
    assert rightward > WIDTH / 3


def test_events_are_detected_under_camera_motion(model):
    events = detect(model, add_camera_motion(render_frames(["raise_arms", "squat", "wave"], 12)))
    assert [(event.label, event.track) for event in events] == [("raise_arms", 1), ("squat", 1), ("wave", 1)]


def test_scene_cuts_and_camera_motion_cause_no_events(model):
    images = [render_frames(["wave"], seed)[0].image for seed in (1, 2, 3)]
    frames = [Frame(images[index // 20 % 3], index / 25) for index in range(120)]
    assert not list(detect(model, frames))
    assert not list(detect(model, add_camera_motion(frames)))


def test_sample_count_adapts_to_posterior_and_budget(model):
    estimator = FlowEstimator(silhouettes=False)
    fields = [estimator.update(frame) for frame in render_frames(["squat"], 12)]

    def count_samples(budget_fraction):
        tracker = EventTracker(model)
        estimates = [tracker.update(field, budget_fraction=budget_fraction) for field in fields]
        events = chain(*(estimate.events for estimate in estimates), tracker.finish())
        assert [event.label for event in events] == ["squat"]
        assert not len(estimates[5].samples)
        return [len(estimate.samples) for estimate in estimates]

    full_counts = count_samples(1)
    assert 1200 < full_counts[len(fields) // 2] < 0.8 * max(full_counts)
    assert max(count_samples(0.2)) <= 1200
