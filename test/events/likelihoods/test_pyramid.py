"""The Gaussian pyramid and its brightness derivatives."""

import numpy as np
import pytest

from flow_recognition.events.likelihoods.pyramid import (
    MAX_BASE_LEVEL_PIXELS,
    PYRAMID_LEVEL_COUNT,
    DerivativeStream,
    GaussianPyramid,
)
from flow_recognition.frames.frame import Frame

PATTERN_WIDTH = 320


def build_sinusoid_pyramid(size, dx=0.0, dy=0.0):
    """Return the pyramid of a smooth pattern that is displaced by (dx, dy) / PATTERN_WIDTH of the image width."""
    width, height = size
    y, x = np.mgrid[:height, :width] / width * PATTERN_WIDTH
    image = 128 + 60 * np.sin((x - dx) / 9) + 60 * np.sin((y - dy) / 11)
    return GaussianPyramid(Frame(np.rint(image).astype(np.uint8), 0))


@pytest.mark.parametrize("size", [(320, 240), (1920, 1080)])
@pytest.mark.parametrize("level", [0, 1, 2])
def test_derivatives_give_displacement_in_pixels_of_level(size, level):
    derivatives = build_sinusoid_pyramid(size, 1.0, -0.5).compute_derivatives(build_sinusoid_pyramid(size))
    interior = derivatives.get_level(level)[4:-4, 4:-4].reshape(-1, 3)
    flow = np.linalg.lstsq(interior[:, :2], -interior[:, 2], rcond=None)[0]
    pixel_side = derivatives.levels[level, 3]
    expected = np.array([1.0, -0.5]) * size[0] / PATTERN_WIDTH
    assert flow * pixel_side == pytest.approx(expected, rel=0.06)


@pytest.mark.parametrize("size", [(1, 1), (3, 200), (161, 121), (3840, 2160)])
def test_pyramid_has_all_levels_within_pixel_limit(size):
    pyramid = GaussianPyramid(Frame(np.full(size[::-1], 90, np.uint8), 0))
    derivatives = pyramid.compute_derivatives(pyramid)
    pixel_counts = derivatives.levels[:, 1] * derivatives.levels[:, 2]
    assert len(pixel_counts) == PYRAMID_LEVEL_COUNT
    assert 0 < pixel_counts.min() <= pixel_counts.max() <= MAX_BASE_LEVEL_PIXELS
    assert derivatives.values.shape == (pixel_counts.sum(), 3)
    assert abs(derivatives.values).max() < 1e-4


def render_ramp(peak_level):
    return Frame(np.tile(np.linspace(0, peak_level, 64).astype(np.uint8), (48, 1)), 0)


@pytest.mark.parametrize(("peak_level", "expected_gain"), [(44, 5), (220, 1)])
def test_derivative_stream_amplifies_only_dim_frames(peak_level, expected_gain):
    frame = render_ramp(peak_level)
    unamplified = DerivativeStream(gain_control=False).update(frame, 0)
    amplified = DerivativeStream(gain_control=True).update(frame, 0)
    np.testing.assert_allclose(amplified.values, expected_gain * unamplified.values)


def test_derivative_stream_has_zero_temporal_derivative_when_gain_rises():
    stream = DerivativeStream(gain_control=True)
    stream.update(render_ramp(220), 0)
    first = stream.update(render_ramp(44), 0.04)
    later_values = np.array([stream.update(render_ramp(44), 0.04).values for _ in range(15)])
    assert later_values[-1, :, 0] == pytest.approx(5 * later_values[0, :, 0])
    assert first.values[:, 2].any()
    assert not later_values[..., 2].any()
