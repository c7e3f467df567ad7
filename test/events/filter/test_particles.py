"""Resampling and spatial hashing of sample sets."""

import numpy as np
import pytest
from tracks import build_samples

from flow_recognition.events.filter.particles import (
    EXTENT,
    FACING,
    MODEL,
    STATE_DIM,
    Samples,
    X,
    Y,
    resample_systematic,
)
from flow_recognition.events.filter.spatial_hash import quantize_states


def draw_random_samples(rng, sample_count=3000):
    """Return samples of three motion models whose masses differ by factors of 10,000."""
    state = rng.uniform(20, 200, (STATE_DIM, sample_count)).astype(np.float32)
    state[MODEL] = rng.integers(3, size=sample_count)
    state[FACING] = rng.choice([-1, 1], sample_count)
    return Samples(state, rng.random(sample_count) * 10.0 ** (-4 * state[MODEL]))


@pytest.mark.parametrize("seed", range(30))
def test_systematic_resampling_counts_are_within_one_of_expectation(seed):
    rng = np.random.default_rng(seed)
    weights = rng.random(rng.integers(1, 200)) ** 4
    weights[1:] *= rng.random(len(weights) - 1) > 0.3
    weights = rng.permutation(weights)
    sample_count = int(rng.integers(1, 500))
    counts = np.bincount(resample_systematic(weights, sample_count, rng.random()), minlength=len(weights))
    assert np.abs(counts - sample_count * weights / weights.sum()).max() < 1 + 1e-9
    assert not counts[weights == 0].any()


def test_resampling_preserves_total_weight():
    resampled = build_samples([0.1, 0.3], x=[1, 2]).resample(8, 0.5)
    assert resampled.state[X].tolist() == [1] * 2 + [2] * 6
    assert resampled.weights == pytest.approx([0.05] * 8)


def test_resampling_zero_weight_returns_empty_set():
    samples = build_samples([0.0, 0.0])
    assert not len(samples.resample(8, 0.5))
    assert not len(samples.resample_tempered(8, 0.5, samples.motion_indices, 0.3))


def test_tempered_resampling_preserves_improbable_groups():
    samples = draw_random_samples(np.random.default_rng(0))
    resampled = samples.resample_tempered(8000, 0.5, samples.motion_indices, 0.3)
    expected_masses = np.bincount(samples.motion_indices, samples.weights)
    assert np.bincount(resampled.motion_indices).min() > 15
    assert np.bincount(resampled.motion_indices, resampled.weights) == pytest.approx(expected_masses, rel=0.4)
    assert 2 not in samples.resample(8000, 0.5).motion_indices


def test_group_means_are_weighted():
    samples = build_samples([0.1, 0.3, 0.2], model=[0, 0, 2], x=[10, 20, 50])
    masses, mean_states = samples.compute_group_means(samples.motion_indices, 3)
    assert masses == pytest.approx([0.4, 0, 0.2])
    assert mean_states[X] == pytest.approx([17.5, 0, 50])


@pytest.mark.parametrize("seed", range(5))
def test_quantization_error_is_at_most_half_a_bin(seed):
    state = draw_random_samples(np.random.default_rng(seed)).state
    bin_indices, bin_states = quantize_states(state, 16, 4, True)
    quantized = bin_states[:, bin_indices]
    assert (np.abs(quantized[[X, Y]] - state[[X, Y]]) <= quantized[EXTENT] / 32 + 1e-3).all()
    assert np.abs(np.log2(quantized[EXTENT] / state[EXTENT])).max() <= 1 / 8 + 1e-5
    assert (quantized[[MODEL, FACING]] == state[[MODEL, FACING]]).all()
    assert np.unique(bin_states, axis=1).shape == bin_states.shape
