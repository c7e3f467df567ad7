import numpy as np
import pytest

from flow_recognition.events.alignment.period import compute_autocorrelation, find_periods
from flow_recognition.events.alignment.time_warping import build_template, warp_to_template


def generate_signal(phases, fundamental_amplitude=1.0):
    """Return a signal that repeats every half cycle, except for a component of `fundamental_amplitude`."""
    angles = 2 * np.pi * phases
    features = [np.sin(2 * angles), np.cos(2 * angles), fundamental_amplitude * np.sin(angles)]
    return np.column_stack(features).astype(np.float32)


@pytest.mark.parametrize("exponent", [0.7, 1.0, 1.4])
def test_time_warping_recovers_nonlinear_phases(exponent):
    linear_phases = (np.arange(50) + 0.5) / 50
    true_phases = linear_phases**exponent
    template = build_template([generate_signal(linear_phases)], [linear_phases], cyclic=False)
    phases, _ = warp_to_template(generate_signal(true_phases), linear_phases, template, cyclic=False)
    assert phases == pytest.approx(true_phases, abs=0.04)


def test_cyclic_time_warping_recovers_phase_offset():
    linear_phases = np.arange(90) / 30
    true_phases = linear_phases + 0.6
    template = build_template([generate_signal(linear_phases)], [linear_phases], cyclic=True)
    phases, _ = warp_to_template(generate_signal(true_phases), linear_phases, template, cyclic=True)
    assert phases == pytest.approx(true_phases, abs=0.03)


@pytest.mark.parametrize(
    ("fundamental_amplitude", "is_gait", "expected_period_s"),
    [
        pytest.param(0, False, 0.6, id="equal-halves"),
        pytest.param(0.5, False, 1.2, id="unequal-halves"),
        pytest.param(0, True, 1.2, id="gait"),
    ],
)
def test_find_periods_doubles_period_only_for_unequal_halves_or_gait(fundamental_amplitude, is_gait, expected_period_s):
    times = np.arange(0, 4, 0.04)
    signals = [generate_signal(times / cycle_s, fundamental_amplitude) for cycle_s in (1.2, 1.1 * 1.2)]
    curves = [compute_autocorrelation(times, signal) for signal in signals]
    periods, _ = find_periods(curves, is_gait)
    assert periods == pytest.approx([expected_period_s, 1.1 * expected_period_s], rel=0.03)


def test_find_periods_returns_none_for_aperiodic_signal():
    times = np.arange(0, 2, 0.04)
    ramp = np.float32(times[:, None])
    assert find_periods([compute_autocorrelation(times, ramp)], False) is None
