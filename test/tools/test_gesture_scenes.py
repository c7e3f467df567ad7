"""The gesture scenes of the training corpus."""

import numpy as np
import pytest

from tools.corpus.hands.gestures import GESTURE_LABELS
from tools.corpus.scenarios.gestures import sample_gesture_scene, sample_idle_person_scene


@pytest.fixture(scope="module")
def scenes():
    return [sample_gesture_scene(np.random.default_rng(seed)) for seed in range(45)]


def compute_image_displacement(scene, activity):
    """Return the horizontal displacement of the fingertip over the stroke, in focal lengths."""
    frames = np.flatnonzero(np.isfinite(activity.phases))[[0, -1]]
    offsets = activity.hand[frames, 1] - scene.camera.positions[frames]
    optical_points = offsets @ scene.camera.rotations[frames[0]]
    columns = optical_points[:, 0] / optical_points[:, 2]
    return columns[1] - columns[0]


@pytest.mark.parametrize(("label", "expected_sign"), [("swipe_left", 1), ("swipe_right", -1)])
def test_swipe_direction_is_mirrored_in_the_image(scenes, label, expected_sign):
    signs = set()
    for scene in scenes:
        for activity in scene.activities:
            if activity.label == label and np.nanmax(activity.phases) - np.nanmin(activity.phases) > 0.5:
                signs.add(np.sign(compute_image_displacement(scene, activity)))
    assert signs == {expected_sign}


def test_gesture_scene_has_known_labels_and_finite_boxes(scenes):
    for scene in scenes:
        for activity in scene.activities:
            assert activity.label in GESTURE_LABELS
            assert np.isfinite(activity.box_points).all()


def test_gesture_scene_is_determined_by_the_seed(scenes):
    repeated_scene = sample_gesture_scene(np.random.default_rng(0))
    np.testing.assert_equal(repeated_scene.shapes, scenes[0].shapes)


def test_idle_scene_has_no_named_gesture():
    labels = set()
    for seed in range(8):
        scene = sample_idle_person_scene(np.random.default_rng(seed))
        labels.update(activity.label for activity in scene.activities)
    assert labels == {"other"}
