"""Fixed-lag smoothing of completions."""

import pytest
from tracks import build_samples

from flow_recognition.events.filter.condensation import TerminatedMass
from flow_recognition.events.filter.fixed_lag_smoother import FixedLagSmoother
from flow_recognition.events.filter.particles import Samples


def build_terminated_mass(completed=None, null_mass=0.0):
    return TerminatedMass(completed or Samples.empty(), Samples.empty(), null_mass)


def test_completion_probability_equals_mass_of_descendants():
    smoother = FixedLagSmoother(succession_probability=0.5)
    smoother.record_step(1.0, build_terminated_mass(build_samples([0.3, 0.1], model=[0, 1], origin=8), null_mass=0.2))
    smoother.record_step(2.0, build_terminated_mass(null_mass=0.4))
    # 0.5 was born from the completion. The null has 0.2, half of it from the completion. The other 0.3 began earlier.
    posterior = build_samples([0.5, 0.3], model=[1, 0], origin=[3, 10])
    first, second = smoother.smooth_completions(posterior, null_probability=0.2)
    assert first.samples.weights == pytest.approx([0.6 * 0.75, 0.6 * 0.25])
    assert not len(second.samples)


def test_evidence_for_longer_event_lowers_completion_probability():
    smoother = FixedLagSmoother(succession_probability=0.0)
    smoother.record_step(1.0, build_terminated_mass(build_samples(0.99, model=0, origin=8)))
    (completions,) = smoother.smooth_completions(build_samples(0.98, model=1, origin=8), null_probability=0.02)
    assert completions.samples.weights == pytest.approx([0.02])


def test_discard_oldest_keeps_later_frames():
    smoother = FixedLagSmoother(succession_probability=0.0)
    for time in (1.0, 2.0, 3.0):
        smoother.record_step(time, build_terminated_mass(null_mass=1.0))
    smoother.discard_oldest(2)
    smoothed = smoother.smooth_completions(Samples.empty(), null_probability=1.0)
    assert [completions.time for completions in smoothed] == [3.0]
