"""Rectification of the images that a CameraInfo describes."""

from dataclasses import astuple
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from flow_recognition.errors import InputError
from flow_recognition.frames.calibration import is_rectified_topic
from flow_recognition.messages.camera_info import read_rectifier

IMAGE_SHAPE = (241, 321)
K = np.array([[300.0, 0, 158], [0, 310, 121], [0, 0, 1]])
P = np.array([[250.0, 0, 150, -30], [0, 255, 125, 0], [0, 0, 1, 0]])
COEFFICIENTS = [-0.3, 0.1, 0.01, 0.002, 0.01, 0.05, 0.01, 0.002, 0.001, 0.002, 0.001, 0.002, 0.003, 0.004]
POINT = np.array([0.4, -0.3, 1.0])
NOISE_IMAGE = np.random.default_rng(0).integers(0, 256, IMAGE_SHAPE, np.uint8)


def make_camera_info(**changes):
    fields = {
        "width": 321,
        "height": 241,
        "distortion_model": "",
        "d": [],
        "k": K.ravel(),
        "r": np.zeros(9),
        "p": np.zeros(12),
        "binning_x": 0,
        "binning_y": 0,
        "roi": make_roi(0, 0, 0, 0),
    }
    return SimpleNamespace(**fields | changes)


def make_roi(x_offset, y_offset, width, height):
    return SimpleNamespace(x_offset=x_offset, y_offset=y_offset, width=width, height=height, do_rectify=False)


def check_point_is_rectified(rectifier, published_pixel):
    """Assert that a spot at `published_pixel` moves to the pinhole projection of POINT."""
    image = np.zeros(IMAGE_SHAPE, np.uint8)
    cv2.circle(image, np.rint(published_pixel).astype(int).tolist(), 3, 255, -1)
    rectified_image = rectifier.rectify_image(image)
    moments = cv2.moments(rectified_image)
    centroid = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    expected_pixel = (rectifier.output_intrinsics.camera_matrix @ POINT)[:2]
    assert np.linalg.norm(published_pixel - expected_pixel) > 8
    assert centroid == pytest.approx(expected_pixel, abs=1)
    assert rectified_image.shape == (240, 320)


@pytest.mark.parametrize("model", ["plumb_bob", "rational_polynomial", ""])
@pytest.mark.parametrize("coefficient_count", [2, 4, 5, 8, 12, 14])
def test_polynomial_distortion_is_removed(model, coefficient_count):
    coefficients = COEFFICIENTS[:coefficient_count]
    padded_coefficients = np.pad(coefficients, (0, 14 - coefficient_count))
    pixels, _ = cv2.projectPoints(POINT[None], np.zeros(3), np.zeros(3), K, padded_coefficients)
    check_point_is_rectified(read_rectifier(make_camera_info(distortion_model=model, d=coefficients)), pixels.ravel())


@pytest.mark.parametrize("model", ["equidistant", "fisheye"])
@pytest.mark.parametrize("trailing_zero_count", [0, 1, 4])
def test_fisheye_distortion_is_removed(model, trailing_zero_count):
    coefficients = [-0.1, 0.01, 0.02, 0.01]
    pixels, _ = cv2.fisheye.projectPoints(POINT[None, None], np.zeros(3), np.zeros(3), K, np.array(coefficients))
    info = make_camera_info(distortion_model=model, d=coefficients + [0] * trailing_zero_count)
    check_point_is_rectified(read_rectifier(info), pixels.ravel())


@pytest.mark.parametrize("model", ["plumb_bob", "equidistant", "", "other"])
@pytest.mark.parametrize("coefficient_count", [0, 5, 8])
def test_zero_coefficients_leave_image_unchanged(model, coefficient_count):
    rectifier = read_rectifier(make_camera_info(distortion_model=model, d=[0] * coefficient_count))
    np.testing.assert_array_equal(rectifier.rectify_image(NOISE_IMAGE), NOISE_IMAGE[:240, :320])


@pytest.mark.parametrize("rotation", [np.eye(3), np.zeros((3, 3))], ids=["identity", "zero"])
def test_rectified_topic_uses_p_without_distortion(rotation):
    info = make_camera_info(distortion_model="plumb_bob", d=COEFFICIENTS[:5], r=rotation.ravel(), p=P.ravel())
    rectifier = read_rectifier(info, "/wrist/image_rect")
    assert astuple(rectifier.output_intrinsics) == (250, 255, 150, 125, 320, 240)
    np.testing.assert_array_equal(rectifier.rectify_image(NOISE_IMAGE), NOISE_IMAGE[:240, :320])


def test_stereo_rectification_rotation_is_undone():
    rotation, _ = cv2.Rodrigues(np.array([0.02, -0.05, 0.03]))
    rectifier = read_rectifier(make_camera_info(r=rotation.ravel(), p=P.ravel()), "/left/image_rect")
    projected = P[:, :3] @ rotation @ POINT
    check_point_is_rectified(rectifier, projected[:2] / projected[2])


def test_raw_topic_ignores_r_and_p():
    rotation, _ = cv2.Rodrigues(np.array([0.02, -0.05, 0.03]))
    rectifier = read_rectifier(make_camera_info(r=rotation.ravel(), p=P.ravel()), "/left/image_raw")
    assert rectifier == read_rectifier(make_camera_info())


@pytest.mark.parametrize(
    ("topic", "changes", "expected_fx"),
    [("image_rect", {}, 300), ("image_raw", {"k": np.zeros(9), "p": P.ravel()}, 250)],
)
def test_zero_matrix_falls_back_to_the_other(topic, changes, expected_fx):
    assert read_rectifier(make_camera_info(**changes), topic).output_intrinsics.fx == expected_fx


@pytest.mark.parametrize(
    ("topic", "expected_intrinsics"),
    [("image_raw", (150, 155, 68.75, 55.25, 100, 50)), ("image_rect", (125, 127.5, 64.75, 57.25, 100, 50))],
)
def test_intrinsics_account_for_binning_and_roi(topic, expected_intrinsics):
    info = make_camera_info(p=P.ravel(), binning_x=2, binning_y=2, roi=make_roi(20, 10, 200, 100))
    assert astuple(read_rectifier(info, topic).input_intrinsics) == expected_intrinsics


@pytest.mark.parametrize("transport", ["", "/compressed"])
@pytest.mark.parametrize(
    ("topic", "expected"),
    [
        ("image_rect", True),
        ("/camera/image_rect_color", True),
        ("/camera/infra1/image_rect_raw", True),
        ("/stereo/left_image_rect", True),
        ("/camera/image_raw", False),
        ("/camera/image_color", False),
        ("/image_rect/image_raw", False),
    ],
)
def test_rectified_topic_is_identified_by_name(topic, transport, expected):
    assert is_rectified_topic(topic + transport) == expected


@pytest.mark.parametrize(
    ("changes", "topic", "expected_message"),
    [
        ({"k": np.zeros(9)}, "image_raw", "not calibrated"),
        ({"k": np.full(9, np.nan)}, "image_raw", "not calibrated"),
        ({"width": 0}, "image_raw", "image size 0x241"),
        ({"width": 640}, "image_raw", "321x241, but camera_info describes 640x241"),
        ({"distortion_model": "other", "d": [0.1]}, "image_raw", "'other' is not one of"),
        ({"distortion_model": "equidistant", "d": [0.1] * 5}, "image_raw", "at most 4 finite"),
        ({"distortion_model": "plumb_bob", "d": [np.nan] * 5}, "image_raw", "at most 14 finite"),
        ({"r": np.ones(9)}, "image_rect", "R must be a rotation"),
    ],
)
def test_invalid_camera_info_raises_input_error(changes, topic, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_rectifier(make_camera_info(**changes), topic).rectify_image(NOISE_IMAGE)
