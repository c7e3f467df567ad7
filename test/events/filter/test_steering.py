"""Steering of samples by a regressor, and the candidate windows of a steered model."""

import numpy as np
import pytest
from tracks import build_samples

from flow_recognition.events.filter.motion_map_sampling import sample_multiscale_windows
from flow_recognition.events.filter.particles import EXTENT, SCALE_RATE, VX, VY, X, Y
from flow_recognition.events.filter.steering import locate_subjects, steer_states

REGRESSIONS = np.float32([[5, 0.2, -0.1, np.log(1.5), 1, 0.5, 0.3]])
SUBJECT_STATE = build_samples(x=120, y=90, extent=80, vx=40, scale_rate=0.5).state


@pytest.mark.parametrize("facing", [1, -1])
def test_locate_subjects_converts_window_units_to_pixels(facing):
    window_state = build_samples(x=200, y=100, extent=50, facing=facing).state
    state = locate_subjects(window_state, REGRESSIONS)[:, 0]
    expected = 200 + 10 * facing, 95, 75, 50 * facing, 25, 0.3
    assert state[[X, Y, EXTENT, VX, VY, SCALE_RATE]] == pytest.approx(expected)


def test_steer_states_moves_survivor_partly_and_gives_birth_the_rates():
    state = build_samples(x=[100, 100], y=90, extent=80).state
    steer_states(state, np.array([0, 0]), SUBJECT_STATE, np.float32([1]), 1, 0.04)
    assert 100 < state[X, 0] < 120
    assert 0 < state[VX, 0] < 40
    assert state[[VX, SCALE_RATE], 1] == pytest.approx([40, 0.5])


@pytest.mark.parametrize(("window_index", "presence"), [(-1, 1), (0, 0)])
def test_steer_states_keeps_survivor_without_window_or_subject(window_index, presence):
    state = build_samples(x=100).state
    expected = state.copy()
    steer_states(state, np.array([window_index]), SUBJECT_STATE, np.float32([presence]), 1, 0.04)
    np.testing.assert_array_equal(state, expected)


def test_broad_windows_cover_slow_regions_and_whole_scale_range():
    motion_map = np.zeros((20, 60), np.float32)
    motion_map[:, :10] = 2
    motion_map[:, 50:] = 40
    extents = np.full(2000, 10, np.float32)
    state = sample_multiscale_windows(motion_map, 4, extents, (0.5, 2), np.random.default_rng(0))
    assert np.mean(state[X] < 60) > 0.35
    assert not np.any((state[X] > 60) & (state[X] < 180))
    assert (state[EXTENT].min(), state[EXTENT].max()) == pytest.approx((5, 20), rel=0.02)
