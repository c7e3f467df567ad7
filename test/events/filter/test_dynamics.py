"""The dynamical model and ego-motion compensation."""

import numpy as np
import pytest
from tracks import build_motion, build_samples

from flow_recognition.events.filter.dynamics import (
    AMPLITUDE_RANGE,
    POSITION_NOISE_STD_EXTENTS,
    RATE_RANGE,
    Dynamics,
    compensate_ego_motion,
)
from flow_recognition.events.filter.particles import AGE, AMPLITUDE, EXTENT, PHASE, RATE, VX, VY, X, Y


def propagate_samples(interval_s, step_count=1, **rows):
    """Return the states of 4,000 initially equal samples of a stationary event of two seconds."""
    state = build_samples(np.ones(4000), **rows).state
    dynamics = Dynamics([build_motion(duration=2)])
    rng = np.random.default_rng(0)
    for _ in range(step_count):
        dynamics.propagate(state, interval_s, rng)
    return state


def test_mean_state_advances_by_rate_and_velocity():
    state = propagate_samples(0.5, rate=1.5, vx=40, vy=-20)
    assert state[PHASE].mean() == pytest.approx(1.5 * 0.5 / 2, abs=0.01)
    assert state[[X, Y]].mean(axis=1) == pytest.approx([20, -10], abs=0.5)
    assert state[AGE] == pytest.approx(0.5)


@pytest.mark.parametrize("rate_hz", [5, 50])
def test_position_diffusion_is_independent_of_frame_rate(rate_hz):
    state = propagate_samples(1 / rate_hz, rate_hz, extent=100)
    assert state[X].std() == pytest.approx(100 * POSITION_NOISE_STD_EXTENTS, rel=0.1)


def test_phase_never_decreases():
    assert propagate_samples(0.001, phase=0.5)[PHASE].min() == 0.5


def test_rate_and_amplitude_are_clipped_to_range():
    state = propagate_samples(1, 50)
    assert (state[RATE].min(), state[RATE].max()) == pytest.approx(RATE_RANGE)
    assert (state[AMPLITUDE].min(), state[AMPLITUDE].max()) == pytest.approx(AMPLITUDE_RANGE)


def test_stationary_event_gains_no_velocity():
    assert not propagate_samples(0.1, 10)[[VX, VY]].any()


def test_ego_motion_compensation_transforms_position_and_extent():
    state = build_samples(x=10, y=20, extent=30).state
    compensate_ego_motion(state, np.float32([[2, 0, 5], [0, 2, -5]]))
    assert state[[X, Y, EXTENT], 0].tolist() == [25, 35, 60]


def test_propagate_applies_scale_rate():
    samples = build_samples(np.ones(4000), scale_rate=0.5)
    Dynamics([build_motion()]).propagate(samples.state, 0.2, np.random.default_rng(0))
    assert samples.state[EXTENT].mean() == pytest.approx(64 * np.exp(0.1), rel=0.01)


@pytest.mark.parametrize(
    ("is_elastic", "phase", "is_skipping"), [(True, 0.7, True), (True, 0.3, False), (False, 0.7, False)]
)
def test_propagate_lets_only_late_elastic_samples_skip_to_end(is_elastic, phase, is_skipping):
    samples = build_samples(np.ones(4000), phase=phase)
    Dynamics([build_motion(is_elastic=is_elastic)]).propagate(samples.state, 0.04, np.random.default_rng(0))
    assert (samples.state[PHASE] >= 1).any() == is_skipping
