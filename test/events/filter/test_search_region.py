"""Spatial gating."""

import numpy as np
import pytest
from tracks import build_samples

from flow_recognition import Box
from flow_recognition.events.features.motion_context import MotionContext
from flow_recognition.events.filter.search_region import UNASSIGNED, SearchRegion, compute_gated_iou
from flow_recognition.flow.field import FlowField

UNIT_GATE = np.ones(2, np.float32)
GATE_BOXES = [Box(40, 60, 40, 40), Box(60, 60, 40, 40)]


@pytest.fixture
def context():
    return MotionContext(FlowField.create_empty(0, 0, (160, 120), 4))


@pytest.mark.parametrize(
    ("x", "extent", "expected_iou"), [(40, 40, 1), (60, 40, 1 / 3), (40, 20, 1 / 4), (64, 40, 0), (400, 40, 0)]
)
def test_gated_iou_is_zero_outside_gate(x, extent, expected_iou):
    state = build_samples(x=x, y=60, extent=extent).state
    assert compute_gated_iou(state, UNIT_GATE, GATE_BOXES[0]) == pytest.approx([expected_iou])


@pytest.mark.parametrize(("target_index", "expected_x"), [(0, [45]), (1, [55]), (UNASSIGNED, [130])])
def test_state_belongs_to_region_with_highest_iou(context, target_index, expected_x):
    state = build_samples(x=[45, 55, 130], y=60, extent=40).state
    is_inside = SearchRegion(context, GATE_BOXES, target_index).contains(state, UNIT_GATE)
    assert np.array([45, 55, 130])[is_inside].tolist() == expected_x


@pytest.mark.parametrize(("x", "moving_region"), [(30, 0), (70, 1), (130, UNASSIGNED)])
def test_motion_counts_only_in_enclosing_region(context, x, moving_region):
    context.motion_mask = np.zeros_like(context.motion_mask)
    context.motion_mask[60 // context.block_size, x // context.block_size] = True
    regions = [SearchRegion(context, GATE_BOXES, index) for index in (0, 1, UNASSIGNED)]
    assert [region.target_index for region in regions if region.has_motion] == [moving_region]
