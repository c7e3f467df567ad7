"""Event candidates from the posterior of one filter."""

import numpy as np
import pytest
from tracks import build_model, build_motion, build_samples, build_translation_model

from flow_recognition.events.filter.fixed_lag_smoother import Completions
from flow_recognition.events.filter.hold_log import HoldLog
from flow_recognition.events.filter.particles import X
from flow_recognition.events.tracking.candidates import CompletionAccumulator, CycleSegmenter


def build_completions(time, probability, **rows):
    """Return the completion of an event that lasted one second."""
    return Completions(time, build_samples(probability, age=1, **rows))


def build_accumulator(labels=("push", "pull"), hold_log=None):
    return CompletionAccumulator(build_translation_model(*labels), hold_log or HoldLog())


def feed_cyclic_motion(segmenter, duration_s, probability=0.9):
    """Feed a motion that begins at time 0 at 20 Hz, and return its cycles."""
    cycles = []
    for time in np.arange(0, duration_s, 0.05):
        expected_states = build_samples(age=time).state.astype(np.float64)
        cycles += segmenter.update(time, np.array([probability]), expected_states)
    return cycles


@pytest.fixture
def cycle_segmenter():
    return CycleSegmenter(build_model(build_motion(cyclic=True, duration=1)))


def test_overlapping_completions_merge_into_weighted_mean():
    settled = [build_completions(2.0, 0.6), build_completions(2.4, 0.2)]
    (candidate,) = build_accumulator().update(settled, [])
    assert (candidate.start, candidate.end, candidate.posterior) == pytest.approx((1.1, 2.1, 0.8))


@pytest.mark.parametrize(("time", "motion_index"), [(2.9, 0), (2.0, 1)])
def test_consecutive_or_different_events_are_separate(time, motion_index):
    settled = [build_completions(2.0, 0.5), build_completions(time, 0.4, model=motion_index)]
    assert [candidate.posterior for candidate in build_accumulator().update(settled, [])] == [0.5, 0.4]


def test_candidate_stays_open_while_overlapping_completion_is_pending():
    accumulator = build_accumulator()
    later = build_completions(2.1, 0.3)
    assert not accumulator.update([build_completions(2.0, 0.6)], [later])
    (candidate,) = accumulator.update([later], [])
    assert candidate.posterior == pytest.approx(0.9)


def test_improbable_candidate_is_dropped():
    assert not build_accumulator().update([build_completions(2.0, 0.005)], [])


def test_candidate_position_is_at_middle_of_event():
    (candidate,) = build_accumulator().update([build_completions(2.0, 0.9, x=100, vx=40)], [])
    assert candidate.state[X] == 80


def test_variants_add_their_posteriors_and_best_gives_state():
    settled = [build_completions(2.0, 0.3, model=0, x=10), build_completions(2.0, 0.5, model=1, x=90)]
    (candidate,) = build_accumulator(("push", "push")).update(settled, [])
    assert (candidate.motion_index, candidate.state[X], candidate.posterior) == pytest.approx((1, 90, 0.8))


def test_candidate_stays_open_while_other_variant_is_pending():
    accumulator = build_accumulator(("push", "push"))
    assert not accumulator.update([build_completions(2.0, 0.6)], [build_completions(2.1, 0.3, model=1)])


def test_completion_that_began_after_hold_merges_without_moving_start():
    hold_log = HoldLog()
    hold_log.record_frame(time=11.0, interval=10.0)
    settled = [Completions(12.0, build_samples(0.7, age=12)), build_completions(12.0, 0.2)]
    (candidate,) = build_accumulator(hold_log=hold_log).update(settled, [])
    assert (candidate.start, candidate.hold_s, candidate.posterior) == pytest.approx((0, 10, 0.9))


def test_cyclic_variants_add_their_probabilities():
    variant = build_motion(cyclic=True)
    segmenter = CycleSegmenter(build_model(variant, variant))
    expected_states = build_samples(age=[1.5, 1.5]).state.astype(np.float64)
    (cycle,) = segmenter.update(1.5, np.array([0.3, 0.4]), expected_states)
    assert (cycle.motion_index, cycle.posterior) == pytest.approx((1, 0.7))


def test_cycles_are_consecutive(cycle_segmenter):
    cycles = feed_cyclic_motion(cycle_segmenter, 3.5)
    np.testing.assert_allclose([(cycle.start, cycle.end) for cycle in cycles], [(0, 1), (1, 2), (2, 3)], atol=1e-6)


def test_improbable_motion_has_no_cycles(cycle_segmenter):
    assert not feed_cyclic_motion(cycle_segmenter, 3.5, probability=0.4)


@pytest.mark.parametrize(("duration_s", "expected_count"), [(0.6, 0), (0.9, 1), (1.9, 0)])
def test_finish_reports_only_nearly_complete_first_cycle(cycle_segmenter, duration_s, expected_count):
    feed_cyclic_motion(cycle_segmenter, duration_s)
    assert len(cycle_segmenter.finish()) == expected_count
