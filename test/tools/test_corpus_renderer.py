"""The renderer of the training corpus: projection, occlusion and determinism."""

import numpy as np
import pytest

from tools.corpus.cameras import create_camera_path
from tools.corpus.props.primitives import create_ball, create_box
from tools.corpus.rendering.renderer import render_scene
from tools.corpus.scenarios.distractors import sample_distractor_scene
from tools.corpus.scene import Activity, Material, Scene

pytestmark = pytest.mark.slow  # The first call compiles the kernels.

BRIGHT_LEVEL = 145  # Below the lowest saturation level of the sensor.
BLACK = Material(0.001)
LAMP = Material(5.0)
BALL_CENTRE = np.array([1.0, 4.0, 1.5])
BALL_RADIUS_M = 0.2


def render_ball(occluders=()):
    """Render a luminous ball before a black wall, from a height of 1 m, with a focal length of 120 px."""
    rng = np.random.default_rng(0)
    camera = create_camera_path([[0, 0, 1]], 0, 0, 90, (320, 240), rng)
    corners = BALL_CENTRE + BALL_RADIUS_M * np.array([[[-1, 0, -1], [1, 0, 1]]])
    activity = Activity("standing", np.zeros(1), corners, BALL_CENTRE[None, None])
    backdrop = [create_box((0, 5, 0), (50, 1, 50), BLACK), create_box((0, 0, 0), (50, 50, 0.01), BLACK)]
    shapes = [create_ball(BALL_CENTRE, BALL_RADIUS_M, LAMP), *backdrop, *occluders]
    return render_scene(Scene(10, camera, shapes, [activity]), rng)


def test_render_scene_draws_ball_at_pinhole_projection():
    rows, columns = np.nonzero(render_ball().images[0] > BRIGHT_LEVEL)
    assert columns.mean() == pytest.approx(189.5, abs=0.5)
    assert rows.mean() == pytest.approx(104.5, abs=0.5)


def test_render_scene_annotates_visible_ball():
    annotation = render_ball().annotations[0]
    assert annotation.boxes[0] == pytest.approx([189.5, 104.5, 12, 12])
    assert annotation.visible_fractions[0] == 1


def test_render_scene_occludes_ball_behind_cuboid_that_crosses_near_plane():
    rendered = render_ball([create_box((0.4, 0, 0), (0.1, 6, 3), BLACK)])
    assert rendered.annotations[0].visible_fractions[0] == 0
    assert rendered.images[0, 104, 189] < BRIGHT_LEVEL


def test_render_scene_is_deterministic():
    generators = [np.random.default_rng(12) for _ in range(2)]
    first, second = [render_scene(sample_distractor_scene(rng), rng) for rng in generators]
    np.testing.assert_array_equal(first.images, second.images)
