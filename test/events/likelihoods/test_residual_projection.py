"""The least-squares coefficients of the brightness residual, on a pattern whose flow is known."""

import numpy as np
import pytest
from tracks import build_samples

from flow_recognition.events.likelihoods.pyramid import DerivativeStream
from flow_recognition.events.likelihoods.residual_projection import solve_coefficients
from flow_recognition.frames.frame import Frame

IMAGE_SIDE_PX = 160
EXTENT_PX = 60
BASIS_SIDE = 16
INTERVAL_S = 0.04
TRANSLATION_BASIS = np.tile(np.eye(2, dtype=np.float32)[..., None, None], (BASIS_SIDE, BASIS_SIDE)) / BASIS_SIDE


def render_pattern(dx=0.0, dy=0.0, zoom=1):
    y, x = np.mgrid[: IMAGE_SIDE_PX * zoom, : IMAGE_SIDE_PX * zoom] / zoom
    return 120 + 50 * np.sin((x - dx) / 6) + 50 * np.sin((y - dy) / 7)


def measure_displacement(image, interval=INTERVAL_S, zoom=1, x=IMAGE_SIDE_PX / 2, facing=1):
    """Return the displacement from the undisplaced pattern to ``image``, in pixels at zoom 1."""
    stream = DerivativeStream(gain_control=False)
    stream.update(Frame(np.rint(render_pattern(zoom=zoom)).astype(np.uint8), 0), 0)
    derivatives = stream.update(Frame(np.rint(image).astype(np.uint8), interval), interval)
    state = build_samples(x=x * zoom, y=IMAGE_SIDE_PX / 2 * zoom, extent=EXTENT_PX * zoom, facing=facing).state
    (coefficients,) = solve_coefficients(derivatives, interval, state, 1.0, TRANSLATION_BASIS)
    return coefficients / BASIS_SIDE * EXTENT_PX * (interval or INTERVAL_S)


@pytest.mark.parametrize(("zoom", "interval"), [(1, 0.04), (1, 0.1), (5, 0.04)])
def test_coefficients_give_displacement_at_any_scale_and_frame_rate(zoom, interval):
    displacement = measure_displacement(render_pattern(1, -0.5, zoom), interval, zoom)
    assert displacement == pytest.approx([1, -0.5], abs=0.1)


def test_mirrored_window_negates_horizontal_flow():
    assert measure_displacement(render_pattern(1, -0.5), facing=-1) == pytest.approx([-1, -0.5], abs=0.1)


def test_uniform_brightness_change_is_not_flow():
    assert measure_displacement(render_pattern() + 15) == pytest.approx([0, 0], abs=0.01)


def test_window_outside_image_has_zero_coefficients():
    assert not measure_displacement(render_pattern(1), x=-500).any()


def test_zero_interval_gives_zero_coefficients():
    assert not measure_displacement(render_pattern(1), interval=0).any()
