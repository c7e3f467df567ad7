"""Colour coding of flow fields."""

import numpy as np

from flow_recognition.flow.field import FlowField
from flow_recognition.views.canvas import colourize_flow

CYAN_BGR = [255, 255, 0]
RED_BGR = [0, 0, 255]


def test_flow_image_encodes_direction_as_hue_and_speed_as_brightness():
    vectors = np.array([[(-32768, 0), (256, 0), (8, 0)]], np.int16)
    mask = np.full((1, 3), 255, np.uint8)
    image = colourize_flow(FlowField(1, 0.04, (64, 32), 2, (4, 3), vectors, mask))
    fast_leftward, fast_rightward, slow_rightward = image[3, 4:7].tolist()
    assert image.shape == (16, 32, 3)
    assert fast_leftward == CYAN_BGR
    assert fast_rightward == RED_BGR
    assert 0 < slow_rightward[2] < 128
    assert image.any(axis=2).sum() == 3


def test_flow_image_of_empty_field_is_black():
    field = FlowField.create_empty(0, 0, (64, 32), 2)
    assert not colourize_flow(field).any()
