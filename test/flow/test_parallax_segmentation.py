"""Segmentation from a moving camera, on a layered scene whose flow no homography explains."""

import cv2
import numpy as np
import pytest

from flow_recognition import FlowEstimator, Frame
from flow_recognition.flow.color_features import normalize_colors
from flow_recognition.flow.parallax_detection import FramePair, ParallaxDetector
from flow_recognition.flow.parallax_features import compute_working_size, decompose_flow
from flow_recognition.flow.patch_matching import PatchMatcher

HEIGHT = 240
WIDTH = 320
HORIZON_ROW = 120
ROWS, COLUMNS = np.indices((HEIGHT, WIDTH), np.float32)
IS_OBJECT = (np.abs(COLUMNS - 160) < 30) & (ROWS > 70) & (ROWS < 170)
ORBIT_SPEEDS_PX = np.where(ROWS < HORIZON_ROW, -3, (ROWS - 170) / 20)


def create_texture(seed, mean_color):
    noise = np.random.default_rng(seed).normal(0, 160, (HEIGHT, WIDTH)).astype(np.float32)
    return (cv2.GaussianBlur(noise, (0, 0), 2)[..., None] + mean_color).clip(0, 255).astype(np.uint8)


def render_image(index, speeds_px, has_object=True):
    """Return a wall above a table that both slide sideways, as when a camera circles the object between them."""
    background = np.where(
        ROWS[..., None] < HORIZON_ROW, create_texture(0, (170, 170, 170)), create_texture(1, (90, 120, 150))
    )
    source_columns = np.asarray(COLUMNS - index * speeds_px, np.float32)
    image = cv2.remap(background, source_columns, ROWS, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    return np.where(IS_OBJECT[..., None] & has_object, create_texture(2, (160, 70, 40)), image)


def segment_last_frame(images):
    estimator = FlowEstimator()
    fields = [estimator.update(Frame(image, index / 25)) for index, image in enumerate(images)]
    return fields[-1].silhouette


def create_pairs(speeds_px):
    previous, current = (Frame(render_image(index, speeds_px), 0).image.astype(np.float32) for index in range(2))
    pair = FramePair(current, previous, PatchMatcher().compute_backward_flow(current, previous))
    return pair, pair


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("is_gray", [False, True])
def test_silhouette_covers_still_object_that_camera_circles(direction, is_gray):
    images = [render_image(index, direction * ORBIT_SPEEDS_PX) for index in range(6)]
    if is_gray:
        images = [cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in images]
    is_segmented = segment_last_frame(images) > 0
    assert np.count_nonzero(is_segmented & IS_OBJECT) / np.count_nonzero(is_segmented | IS_OBJECT) > 0.75


def test_silhouette_is_empty_when_camera_circles_bare_table():
    silhouette = segment_last_frame([render_image(index, ORBIT_SPEEDS_PX, has_object=False) for index in range(6)])
    assert silhouette is None or np.mean(silhouette > 0) < 0.01


def test_parallax_detector_holds_decision_briefly_after_motion_stops():
    detector = ParallaxDetector()
    detector.update(create_pairs(ORBIT_SPEEDS_PX), noise=1, interval_s=0.04)
    assert detector.has_parallax
    detector.update(None, noise=1, interval_s=0.04)
    assert detector.has_parallax
    detector.update(None, noise=1, interval_s=1)
    assert not detector.has_parallax


def test_parallax_detector_ignores_motion_along_one_side_of_static_camera():
    detector = ParallaxDetector()
    detector.update(create_pairs(np.where(ROWS > 200, 2, 0)), noise=1, interval_s=0.04)
    assert not detector.has_parallax


@pytest.mark.parametrize("size", [(16, 16), (640, 480), (360, 640), (8192, 16)])
def test_working_size_is_positive_multiple_of_network_stride(size):
    assert all(side > 0 and side % 32 == 0 for side in compute_working_size(size))


def test_decomposed_flow_is_invariant_to_direction():
    flow = np.random.default_rng(0).normal(1, 1, (8, 8, 2)).astype(np.float32)
    weights = np.ones((8, 8), np.float32)
    np.testing.assert_allclose(decompose_flow(-flow, weights), decompose_flow(flow, weights), atol=1e-4)


def test_normalized_colors_are_invariant_to_exposure():
    image = create_texture(0, (60, 120, 180)) // 4 * 4
    np.testing.assert_allclose(normalize_colors(image // 4), normalize_colors(image), atol=1e-4)
