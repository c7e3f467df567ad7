import numpy as np
import pytest

from flow_recognition import FlowEstimator, Frame
from flow_recognition.flow.field import STEPS_PER_CELL
from flow_recognition.flow.segmentation import MotionSegmenter
from flow_recognition.flow.segmentation_features import INPUT_FEATURE_COUNT
from flow_recognition.sim.objects.object_clip import ObjectTestClip
from flow_recognition.sim.objects.shapes import make_shape

WARM_UP_FRAME_COUNT = 2


def compute_iou(first_mask, second_mask):
    return (first_mask & second_mask).sum() / (first_mask | second_mask).sum()


def predict_moving_without_subject(features):
    row_count, column_count, _ = features.shape
    return np.full((2 * row_count, 2 * column_count, 2), (5, -5), np.float32)


def segment_appearing_square(**segmenter_options):
    """Return the masks for a frame in which rows 40 to 59 and columns 60 to 79 change."""
    previous = np.full((120, 160), 50, np.float32)
    current = previous.copy()
    current[40:60, 60:80] = 200
    vectors = np.full((60, 80, 2), STEPS_PER_CELL, np.int16)
    confidence_mask = np.full((60, 80), 255, np.uint8)
    segmenter = MotionSegmenter(previous, **segmenter_options)
    return segmenter.update((current, previous), (vectors, confidence_mask), None, 1.0)


@pytest.mark.slow
@pytest.mark.parametrize("background", ["black", "clutter", "camouflage"])
def test_silhouette_overlaps_ground_truth(background):
    clip = ObjectTestClip(make_shape("bottle"), "hand_arc", 3, background)
    estimator = FlowEstimator()
    silhouettes = [estimator.update(frame).silhouette for frame in clip]
    mask_pairs = zip(silhouettes[WARM_UP_FRAME_COUNT:], clip.masks[WARM_UP_FRAME_COUNT:], strict=True)
    ious = [compute_iou(silhouette > 0, true_mask > 0) for silhouette, true_mask in mask_pairs]
    assert np.median(ious) > 0.85


@pytest.mark.slow
def test_subject_mask_excludes_arm():
    clip = ObjectTestClip(make_shape("box"), "hand_arc", 1, "clutter", held=True)
    estimator = FlowEstimator()
    fields = [estimator.update(frame) for frame in clip]
    subject_mask = fields[-1].subject > 0
    moving_mask = fields[-1].silhouette > 0
    object_mask = clip.masks[-1]
    assert (subject_mask & object_mask).sum() > 0.9 * object_mask.sum()
    assert (subject_mask & ~object_mask).sum() < 0.3 * (moving_mask & ~object_mask).sum()


def test_segmenter_applies_given_network_to_changed_region():
    masks = segment_appearing_square(network=predict_moving_without_subject)
    assert masks.moving[30:70, 50:90].all()
    assert not masks.moving[:, 100:].any()
    assert not masks.subject.any()


def test_segmenter_passes_features_and_region_to_callback():
    calls = []
    masks = segment_appearing_square(
        network=predict_moving_without_subject,
        on_features=lambda features, region: calls.append((features, region)),
    )
    ((features, region),) = calls
    assert features.shape == (32, 32, INPUT_FEATURE_COUNT)
    assert masks.moving[region].size == np.count_nonzero(masks.moving)


def test_one_level_flicker_of_dark_background_is_not_segmented():
    rng = np.random.default_rng(0)
    patch = rng.integers(20, 60, (12, 12), np.uint8).repeat(3, axis=0).repeat(3, axis=1)
    estimator = FlowEstimator()
    for index in range(5):
        is_block_raised = rng.random((15, 20)) < 0.2
        image = (8 + is_block_raised.repeat(16, axis=0).repeat(16, axis=1)).astype(np.uint8)
        image[100:136, 100 + 3 * index : 136 + 3 * index] = patch
        field = estimator.update(Frame(image, index / 15))
    assert 0.7 * patch.size < np.count_nonzero(field.silhouette) < 2 * patch.size
