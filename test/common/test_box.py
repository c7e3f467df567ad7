"""Bounding box geometry."""

import numpy as np
import pytest

from flow_recognition.common.box import Box, clamp_box, compute_gaps, compute_intersection_over_area, predict_box

CONTAINER = Box(0, 0, 100, 40)


def test_prediction_moves_centre_at_constant_velocity():
    assert predict_box(Box(10, 20, 4, 6), np.array([8.0, -2.0]), elapsed_s=0.5) == Box(14, 19, 4, 6)


def test_gap_is_negative_along_overlapping_axis():
    assert compute_gaps(Box(70, 10, 20, 20), CONTAINER) == (10, -20)


@pytest.mark.parametrize(("x", "expected_fraction"), [(0, 1), (50, 0.5), (70, 0)])
def test_intersection_over_area_is_fraction_inside_container(x, expected_fraction):
    assert compute_intersection_over_area(Box(x, 0, 10, 10), CONTAINER) == expected_fraction


def test_clamping_centres_box_along_axis_that_is_too_short():
    assert clamp_box(Box(80, 30, 20, 60), CONTAINER) == Box(40, 0, 20, 60)
