import numpy as np
import pytest
from bags import create_moving_images

from flow_recognition.frames.intensity import IntensityScaler

IMAGES = create_moving_images(30)


def convert_stream(images):
    scaler = IntensityScaler()
    return [scaler.convert(image) for image in images]


@pytest.mark.parametrize(
    ("sample_type", "factor"),
    [("u2", 1), ("u2", 4), ("u2", 16), ("u2", 64), ("u2", 257), ("i4", 4), ("f4", 1 / 255), ("f8", 1)],
)
def test_scaler_recovers_8_bit_values_from_any_bit_depth(sample_type, factor):
    np.testing.assert_array_equal(convert_stream(image.astype(sample_type) * factor for image in IMAGES), IMAGES)


@pytest.mark.parametrize(
    ("sample_type", "factor", "offset"), [("u2", 2, 7000), ("u2", 8, 29_000), ("f4", 0.05, 290), ("i2", 4, -2000)]
)
def test_scaler_stretches_thermal_band_without_flicker(sample_type, factor, offset):
    converted = convert_stream(image.astype(sample_type) * factor + offset for image in IMAGES)
    assert np.ptp(converted[0]) >= 120
    np.testing.assert_array_equal(np.array(converted[1:])[..., :-1], np.array(converted[:-1])[..., 1:])


def test_scaler_ignores_hot_and_invalid_pixels():
    image = IMAGES[0].astype(np.float32) / 255
    image[0, :3] = (1e4, np.nan, np.inf)
    np.testing.assert_array_equal(IntensityScaler().convert(image)[1:], IMAGES[0][1:])


def test_scaler_extends_range_for_hot_object():
    background = IMAGES[0].astype(np.uint16) + 29_000
    with_object = background.copy()
    with_object[:20] += 600
    converted = convert_stream([background, with_object])[1]
    assert converted.max() < 255
    assert np.ptp(converted[:20]) > 20


@pytest.mark.parametrize("first_value", [0, 65_535])
def test_scaler_recovers_from_blank_first_image(first_value):
    images = [np.full((48, 64), first_value, np.uint16), *(image.astype(np.uint16) + 29_000 for image in IMAGES)]
    assert np.ptp(convert_stream(images)[-1]) >= 120


def test_scaler_does_not_stretch_noise():
    image = np.random.default_rng(0).normal(29_000, 20, (48, 64)).astype(np.uint16)
    assert IntensityScaler().convert(image).std() < 2.5
