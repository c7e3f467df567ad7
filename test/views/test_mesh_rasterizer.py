"""The depth test of the mesh renderer."""

import numpy as np
import pytest

from flow_recognition.views.mesh_rasterizer import RenderTarget

RED = (0, 0, 255)
GREEN = (0, 255, 0)
FLAT_TRIANGLE = np.array([[[0, 0, 10], [0, 40, 10], [40, 0, 10]]], float)
SLOPED_TRIANGLE = np.array([[[0, 0, 0], [0, 40, 0], [40, 0, 40]]], float)


@pytest.mark.parametrize("step", [1, -1])
def test_nearer_surface_is_visible_in_either_drawing_order(step):
    target = RenderTarget.create_blank(32, (0, 0, 0))
    for triangles, color in [(FLAT_TRIANGLE, RED), (SLOPED_TRIANGLE, GREEN)][::step]:
        target.draw_mesh(triangles, color)
    assert target.image[5, 8].argmax() == np.argmax(GREEN)
    assert target.image[5, 12].argmax() == np.argmax(RED)


def test_back_face_is_not_drawn():
    target = RenderTarget.create_blank(32, (0, 0, 0))
    target.draw_mesh(FLAT_TRIANGLE[:, ::-1], RED)
    assert not target.image.any()
