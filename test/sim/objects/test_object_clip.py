from dataclasses import replace
from itertools import combinations

import cv2
import numpy as np
import pytest

from flow_recognition.errors import InputError
from flow_recognition.sim.objects.object_clip import ObjectTestClip
from flow_recognition.sim.objects.shapes import NOVEL_SHAPES, TRAINING_SHAPES, make_shape
from flow_recognition.sim.objects.trajectories import TRAJECTORY_SAMPLERS

BOX_MESH = make_shape("box")


def compute_iou(first_mask, second_mask):
    return (first_mask & second_mask).sum() / (first_mask | second_mask).sum()


def stack_images(clip):
    return np.array([frame.image for frame in clip])


def test_clip_is_determined_by_seed():
    clip = ObjectTestClip(BOX_MESH, "hand_arc", 3, "clutter", held=True, retextured=True)
    assert [frame.time for frame in clip] == pytest.approx(np.arange(16) / 15)
    assert np.array_equal(stack_images(clip), stack_images(replace(clip)))
    assert not np.array_equal(clip.masks, replace(clip, seed=4).masks)


@pytest.mark.parametrize("motion", TRAJECTORY_SAMPLERS)
def test_clip_masks_match_foreground_on_black_background(motion):
    clip = ObjectTestClip(BOX_MESH, motion, 1)
    is_bright = stack_images(clip) > 30
    assert compute_iou(is_bright, clip.masks) > 0.95
    assert 0.5 < stack_images(clip)[:, :10, :10].std() < 2


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(("motion", "axis"), [("pendulum_across", 0), ("pendulum_toward", 2)])
def test_pendulum_swings_20_cm_along_named_axis(motion, axis, seed):
    poses = np.array(ObjectTestClip(BOX_MESH, motion, seed).poses)
    displacement_range = np.ptp(poses[:, :3, 3], axis=0)
    assert displacement_range[axis] == pytest.approx(0.2, abs=0.06)
    assert np.delete(displacement_range, axis).max() < 0.1


@pytest.mark.parametrize(
    ("angle_deg", "edge"), [(0, np.s_[:, -1]), (90, np.s_[0]), (180, np.s_[:, 0]), (270, np.s_[-1])]
)
def test_arm_enters_at_requested_angle_and_is_excluded_from_mask(angle_deg, edge):
    free_clip = ObjectTestClip(BOX_MESH, "hand_arc", 2, frame_count=3)
    held_clip = replace(free_clip, held=True, arm_angle_deg=angle_deg)
    assert all((frame.image[edge] > 30).sum() > 15 for frame in held_clip)
    assert not (held_clip.masks & ~free_clip.masks).any()
    assert held_clip.masks.sum() > 0.8 * free_clip.masks.sum()


def test_retexturing_changes_images_but_not_masks():
    original_clip = ObjectTestClip(BOX_MESH, "hand_arc", frame_count=3)
    retextured_clip = replace(original_clip, retextured=True)
    assert np.array_equal(original_clip.masks, retextured_clip.masks)
    original_pixels = stack_images(original_clip)[original_clip.masks]
    retextured_pixels = stack_images(retextured_clip)[original_clip.masks]
    assert np.corrcoef(original_pixels, retextured_pixels)[0, 1] < 0.5


def test_camouflaged_object_differs_from_background_only_in_motion():
    clip = ObjectTestClip(BOX_MESH, "hand_arc", 5, "camouflage")
    previous_image, image = stack_images(clip)[7:9]
    mask = clip.masks[8]
    assert image[mask].mean() == pytest.approx(image[~mask].mean(), abs=8)
    assert image[mask].std() == pytest.approx(image[~mask].std(), rel=0.15)
    difference = cv2.absdiff(previous_image, image)
    assert np.median(difference[mask]) > 10 * np.median(difference[~mask])


def test_shapes_have_distinct_silhouettes():
    silhouettes = [
        ObjectTestClip(make_shape(name), "pendulum_across", frame_count=1).masks[0]
        for name in TRAINING_SHAPES + NOVEL_SHAPES
    ]
    assert max(compute_iou(first, second) for first, second in combinations(silhouettes, 2)) < 0.7


def test_clip_rejects_unknown_motion():
    with pytest.raises(InputError, match="pendulum_across, pendulum_toward, hand_arc"):
        ObjectTestClip(BOX_MESH, "juggling")


def test_clip_rejects_unknown_background():
    with pytest.raises(InputError, match="black, clutter, camouflage"):
        ObjectTestClip(BOX_MESH, "hand_arc", background="beach")


def test_make_shape_rejects_unknown_name():
    with pytest.raises(InputError, match="mug, mallet"):
        make_shape("teapot")


def test_shapes_have_distinct_colors():
    mean_colors = []
    for name in TRAINING_SHAPES + NOVEL_SHAPES:
        clip = ObjectTestClip(make_shape(name), "pendulum_across", frame_count=1, size=(80, 60))
        (frame,) = clip
        mean_colors.append(frame.color[clip.masks[0]].mean(axis=0))
    assert min(np.ptp(first - second) for first, second in combinations(mean_colors, 2)) > 25
