"""Multi-object tracking of textured polygons on scripted paths, through the real flow estimator and segmenter."""

from dataclasses import replace
from itertools import product

import cv2
import numpy as np
import pytest

from flow_recognition import FlowEstimator, Frame, ObjectRecognizer, observe, recognize, train_objects
from flow_recognition.flow.field import FlowField
from flow_recognition.objects.tracking.tracker import MAX_TRACKS
from flow_recognition.sim.people.demo_clips import write_clip

pytestmark = pytest.mark.slow

FRAME_RATE_HZ = 15
IMAGE_SHAPE = (180, 320)
POLYGONS = {
    "plank": [(-30, -12), (30, -12), (30, 12), (-30, 12)],
    "wedge": [(-26, 24), (26, 24), (0, -28)],
    "hook": [(-24, -26), (-8, -26), (-8, 10), (26, 10), (26, 26), (-24, 26)],
    "chip": [(-9, -9), (9, -9), (9, 9), (-9, 9)],
}
TEXTURE = cv2.resize(np.random.default_rng(0).integers(100, 256, (45, 80), np.uint8), IMAGE_SHAPE[::-1])


def render_scene(*actors):
    """Each actor is a polygon's name and its position in each frame, or None. Later actors occlude earlier ones."""
    names, paths = zip(*actors, strict=True)
    frames = []
    for index, positions in enumerate(zip(*paths, strict=True)):
        image = np.full(IMAGE_SHAPE, 20, np.uint8)
        for name, position in zip(names, positions, strict=True):
            if position:
                mask = cv2.fillPoly(np.zeros_like(image), [np.int32(POLYGONS[name]) + position], 1) > 0
                image[mask] = np.roll(TEXTURE, position, (1, 0))[mask]
        frames.append(Frame(image, index / FRAME_RATE_HZ))
    return frames


def make_path(start, *segments):
    """Each segment is a step (dx, dy) and the number of frames for which it is repeated."""
    steps = []
    for step, frame_count in segments:
        steps += [step] * frame_count
    return [tuple(position) for position in np.cumsum([start, *steps], axis=0).tolist()]


@pytest.fixture(scope="module")
def recognizer(tmp_path_factory):
    directory = tmp_path_factory.mktemp("polygons")
    path = make_path((100, 90), ((4, 0), 8), ((-3, 2), 8))
    for name in ("plank", "wedge", "hook"):
        (directory / name).mkdir()
        write_clip(directory / name / "clip.mp4", render_scene((name, path)))
    return ObjectRecognizer(train_objects(directory))


def collect_beliefs(recognizer, frames):
    return [result.belief for result in observe(recognizer, frames)]


def get_labels_by_track(main_belief):
    return {belief.track: belief.label for belief in main_belief.objects}


@pytest.mark.parametrize("segments", [[(5, 34)], [(5, 17), (-5, 17)]], ids=["crossing", "bounce"])
def test_tracks_keep_ids_and_posteriors_through_merge(recognizer, segments):
    left_path = make_path((60, 90), *[((dx, 0), frame_count) for dx, frame_count in segments])
    right_path = [(320 - x, y) for x, y in left_path]
    beliefs = collect_beliefs(recognizer, render_scene(("plank", left_path), ("wedge", right_path)))

    initial_labels = get_labels_by_track(beliefs[8])
    assert set(initial_labels.values()) == {"plank", "wedge"}
    assert all(get_labels_by_track(belief) == initial_labels for belief in beliefs[8:])
    assert [belief.frames for belief in beliefs[16].objects] == [belief.frames for belief in beliefs[18].objects]
    final_x = {belief.label: belief.detection.box.x for belief in beliefs[-1].objects}
    assert final_x == pytest.approx({"plank": left_path[-1][0], "wedge": right_path[-1][0]}, abs=5)


def test_stationary_object_keeps_track_through_occlusion(recognizer):
    stationary_path = make_path((130, 90), ((4, 0), 8), ((0, 0), 30), ((0, 4), 6))
    passing_path = make_path((290, 80), ((-5, 0), 44))
    beliefs = collect_beliefs(recognizer, render_scene(("hook", stationary_path), ("plank", passing_path)))

    assert set(get_labels_by_track(beliefs[8]).values()) == {"hook", "plank"}
    assert get_labels_by_track(beliefs[-1]) == get_labels_by_track(beliefs[8])
    assert all(belief.detection for belief in beliefs[-1].objects)
    assert set().union(*map(get_labels_by_track, beliefs)) == {1, 2}


def test_recognize_waits_for_second_track_to_converge(recognizer):
    first_path = make_path((40, 50), ((3, 0), 30))
    delayed_path = make_path((260, 130), ((0, 0), 1), ((-3, 0), 29))
    single_answer = recognize(recognizer, render_scene(("wedge", first_path)))
    pair_answer = recognize(recognizer, render_scene(("wedge", first_path), ("plank", delayed_path)))

    assert [(answer.track, answer.label) for answer in pair_answer.objects] == [(1, "wedge"), (2, "plank")]
    assert pair_answer.label == single_answer.label
    assert pair_answer.probability == pytest.approx(single_answer.probability, abs=0.02)
    assert single_answer.frames < pair_answer.frames < len(first_path)


def test_recognize_returns_after_unknown_object_timeout(recognizer):
    known_path = make_path((30, 50), ((3, 0), 70))
    unknown_path = make_path((280, 140), ((-3, 0), 70))
    answer = recognize(recognizer, render_scene(("wedge", known_path), ("chip", unknown_path)))
    assert [track_answer.label for track_answer in answer.objects] == ["wedge", None]
    assert answer.frames < len(known_path) / 2


def test_tentative_track_and_fragment_are_not_reported(recognizer):
    object_path = make_path((60, 60), ((4, 0), 14))
    fragment_path = [(x + 67, y) for x, y in object_path]
    transient_path = [(250, 150) if index == 6 else None for index in range(15)]
    frames = render_scene(("plank", object_path), ("chip", fragment_path), ("chip", transient_path))
    beliefs = collect_beliefs(recognizer, frames)
    assert [list(get_labels_by_track(belief)) for belief in beliefs[1:]] == [[1]] * 14
    assert beliefs[-1].label == "plank"


def test_stationary_box_is_compensated_for_ego_motion(recognizer):
    frames = render_scene(("hook", make_path((60, 90), ((4, 0), 6), ((0, 0), 10))))
    fields = list(map(FlowEstimator().update, frames))
    pan = np.float32([[1, 0, -12], [0, 1, 0]])
    recognizer.reset()
    for field in fields[:7]:
        moving_belief = recognizer.update(field)
    for field in fields[7:]:
        stationary_belief = recognizer.update(replace(field, camera=pan))

    assert stationary_belief.track == 1
    assert stationary_belief.label == "hook"
    assert stationary_belief.box.x == pytest.approx(moving_belief.box.x + 120)


def test_stream_restart_does_not_reuse_track_ids(recognizer):
    frames = render_scene(("hook", make_path((60, 90), ((4, 0), 4))))
    track_ids = [belief.track for belief in collect_beliefs(recognizer, frames * 2)]
    assert track_ids == [None, 1, 1, 1, 1, None, 2, 2, 2, 2]


def test_objects_with_equal_velocity_get_separate_tracks(recognizer):
    actors = [("plank", make_path((60, y), ((4, 0), 12))) for y in (60, 120)]
    answer = recognize(recognizer, render_scene(*actors))
    assert [track_answer.label for track_answer in answer.objects] == ["plank", "plank"]


@pytest.mark.parametrize("seed", range(3))
def test_track_count_is_limited(recognizer, seed):
    rng = np.random.default_rng(seed)
    starts = product(range(30, 320, 65), (25, 90, 155))
    actors = [("chip", make_path(start, (rng.choice([-3, -2, 2, 3], 2), 12))) for start in starts]
    track_counts = []
    for frame in render_scene(*actors):
        interval_s = 1 / FRAME_RATE_HZ if frame.time else 0
        empty_field = FlowField.create_empty(frame.time, interval_s, frame.size, 2)
        main_belief = recognizer.update(replace(empty_field, silhouette=cv2.inRange(frame.image, 50, 255)))
        track_ids = [belief.track for belief in (main_belief, *main_belief.others)]
        assert len(track_ids) == len(set(track_ids))
        track_counts.append(len(track_ids))
    assert max(track_counts) == MAX_TRACKS
