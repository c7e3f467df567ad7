"""Window pooling and temporal filtering of flow."""

import numpy as np
import pytest
from scipy.linalg import expm

from flow_recognition.events.features.pooling import compute_summed_area_table, pool_windows
from flow_recognition.events.features.temporal_filter import (
    TIME_CONSTANTS_S,
    TemporalFilterBank,
    compute_matrix_exponential,
)
from flow_recognition.events.model.motion_model import mirror_flow

VELOCITY = np.random.default_rng(0).standard_normal((2, 24, 32)).astype(np.float32)
CENTRED_WINDOW = [16, 12, 16, 16]


def pool_velocity(windows, side):
    return pool_windows(compute_summed_area_table(VELOCITY), np.float32(windows), side, 2)


def test_pooling_returns_bin_means_in_extents():
    (patch,) = pool_velocity([CENTRED_WINDOW], 4)
    bin_means = VELOCITY[:, 4:20, 8:24].reshape(2, 4, 4, 4, 4).mean(axis=(2, 4))
    assert patch == pytest.approx(bin_means / 16, abs=1e-5)


def test_pooling_mirrors_window_with_negative_width():
    patch, mirrored_patch = pool_velocity([[13.3, 9.1, 11.7, 14.2], [13.3, 9.1, -11.7, 14.2]], 6)
    assert mirrored_patch == pytest.approx(mirror_flow(patch), abs=1e-5)


def test_pooling_returns_zero_outside_image():
    assert not pool_velocity([[-50, 12, 16, 16]], 4).any()


def test_temporal_filters_are_independent_of_frame_rate():
    def filter_at_rate(rate_hz):
        filters = TemporalFilterBank(24, 32)
        for velocity in (VELOCITY, -2 * VELOCITY):
            for _ in range(rate_hz // 5):
                filters.update(velocity, 1 / rate_hz)
        return filters.pool_patches(np.float32([CENTRED_WINDOW]), 4)

    assert filter_at_rate(10) == pytest.approx(filter_at_rate(50), abs=1e-4)


def test_translate_moves_history_and_pads_with_zeros():
    filters = TemporalFilterBank(24, 32)
    filters.update(VELOCITY, 0.04)
    speed = filters.get_speed(0).copy()
    filters.translate(3, -2)
    expected = np.zeros_like(speed)
    expected[:-2, 3:] = speed[2:, :-3]
    assert np.array_equal(filters.get_speed(0), expected)


@pytest.mark.parametrize("interval_s", [0.001, 0.04, 30])
def test_matrix_exponential_matches_scipy(interval_s):
    decay_rates = 1 / TIME_CONSTANTS_S
    matrix = np.diag(decay_rates[1:], -1) - np.diag(decay_rates)
    assert compute_matrix_exponential(matrix, interval_s) == pytest.approx(expm(matrix * interval_s), abs=1e-6)
