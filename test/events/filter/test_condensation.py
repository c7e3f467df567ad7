"""The Condensation filter and its birth proposal, with a likelihood that is the same for all states."""

import numpy as np
import pytest
from tracks import build_model, build_motion, build_samples

from flow_recognition import Box, TrackerSettings
from flow_recognition.events.features.motion_context import MotionContext
from flow_recognition.events.filter.birth_proposal import COMPLETION_ORIGIN, BirthProposal, compute_initial_phase_prior
from flow_recognition.events.filter.condensation import CYCLIC_STOP_RATE_HZ, ONSET_RATE_HZ, Condensation
from flow_recognition.events.filter.likelihood import WindowScores
from flow_recognition.events.filter.particles import AGE, FACING, FIT, MODEL, ORIGIN, PHASE, Samples, X, Y
from flow_recognition.events.filter.search_region import SearchRegion
from flow_recognition.flow.field import FlowField

IMAGE_SIZE = 640, 480
CELL_PX = 4
INTERVAL_S = 0.04
CENTRE = {"x": 320, "y": 240, "extent": 144}


class ConstantLikelihood:
    """Gives every sample the same log ratio, and every birth hypothesis the odds of its motion model."""

    sample_range = 100, 2000
    resampling_exponent = 1.0
    includes_motion_map = True

    def __init__(self, log_ratio=0.0, odds_by_motion=(1, 1)):
        self._log_ratio = log_ratio
        self._odds_by_motion = np.float32(odds_by_motion)

    def score_candidate_windows(self, state, motion_indices, phases):
        window_count = state.shape[1]
        return WindowScores(np.tile(self._odds_by_motion[motion_indices], (window_count, 1)), np.ones(window_count))

    def compute_log_ratio(self, samples, cache=None):
        return np.full(len(samples), self._log_ratio, np.float32), np.ones(len(samples), np.float32)


def build_region(has_motion=True, gate_boxes=()):
    """Return the unassigned region of a frame in which at most a small patch at the centre moves."""
    context = MotionContext(FlowField.create_empty(0, 0, IMAGE_SIZE, CELL_PX))
    side = 4 if has_motion else 0
    vectors = np.full((side, side, 2), 256, np.int16)
    mask = np.full((side, side), 255, np.uint8)
    context.update(FlowField(INTERVAL_S, INTERVAL_S, IMAGE_SIZE, CELL_PX, (78, 58), vectors, mask), None)
    return SearchRegion(context, gate_boxes)


def build_filter(samples=None, log_ratio=0.0, succession=0, **motion_fields):
    model = build_model(build_motion(**motion_fields), succession=succession)
    particle_filter = Condensation(model, ConstantLikelihood(log_ratio), TrackerSettings())
    if samples:
        particle_filter.samples = samples
        particle_filter.null_probability = 1 - samples.weights.sum()
    return particle_filter


def draw_births(*motions, odds_by_motion=(1, 1), has_motion=True):
    likelihood = ConstantLikelihood(odds_by_motion=odds_by_motion)
    proposal = BirthProposal(build_model(*motions), likelihood, 160, np.random.default_rng(0))
    return proposal.draw_samples(build_region(has_motion), 1.0, 2000, 0.1, Samples.empty()).samples


@pytest.mark.parametrize("log_ratio", [0.0, 2.0])
def test_step_multiplies_onset_odds_by_likelihood_ratio(log_ratio):
    particle_filter = build_filter(log_ratio=log_ratio)
    particle_filter.step(build_region())
    event_probability = particle_filter.samples.weights.sum()
    expected_odds = np.expm1(ONSET_RATE_HZ * INTERVAL_S) * np.exp(log_ratio)
    assert event_probability / particle_filter.null_probability == pytest.approx(expected_odds, rel=0.02)
    assert event_probability + particle_filter.null_probability == pytest.approx(1)


def test_step_moves_completed_mass_to_successors_and_null():
    particle_filter = build_filter(build_samples(phase=1.0, **CENTRE), succession=0.25)
    terminated = particle_filter.step(build_region(has_motion=False))
    assert terminated.completed.weights.sum() == pytest.approx(1)
    assert particle_filter.null_probability == pytest.approx(0.75)
    samples = particle_filter.samples
    assert samples.weights[samples.state[ORIGIN] == COMPLETION_ORIGIN].sum() == pytest.approx(0.25)


def test_step_wraps_cyclic_phase_without_completion():
    particle_filter = build_filter(build_samples(phase=1.0, **CENTRE), cyclic=True)
    terminated = particle_filter.step(build_region(has_motion=False))
    assert not len(terminated.completed)
    assert particle_filter.samples.state[PHASE].max() < 0.2
    assert particle_filter.null_probability == pytest.approx(-np.expm1(-CYCLIC_STOP_RATE_HZ * INTERVAL_S))


def test_step_discards_samples_outside_image():
    particle_filter = build_filter(build_samples(0.9, x=-50, y=240))
    particle_filter.step(build_region(has_motion=False))
    assert not len(particle_filter.samples)


def test_step_moves_aborted_mass_to_null():
    particle_filter = build_filter(build_samples(phase=0.5, **CENTRE))
    particle_filter.step(build_region(has_motion=False), abort_probability=0.2)
    assert particle_filter.null_probability == pytest.approx(0.2, abs=1e-3)


def test_dwell_advances_age_but_not_phase():
    particle_filter = build_filter(build_samples(0.9, phase=0.5, age=1, **CENTRE))
    particle_filter.dwell(build_region().context.field)
    assert particle_filter.samples.state[[PHASE, AGE], 0] == pytest.approx([0.5, 1 + INTERVAL_S])
    assert particle_filter.samples.weights == pytest.approx([0.9])


def test_mean_fit_restarts_after_hold():
    particle_filter = build_filter(build_samples(phase=0.5, age=1, fit=0, **CENTRE))
    particle_filter.dwell(FlowField.create_empty(0, 10, IMAGE_SIZE, CELL_PX))
    particle_filter.step(build_region(has_motion=False))
    assert particle_filter.samples.state[FIT].mean() == pytest.approx(0.5)


def test_search_filter_discards_samples_in_gate_of_target():
    particle_filter = build_filter(build_samples([0.4, 0.4], x=[100, 500], y=240))
    particle_filter.step(build_region(has_motion=False, gate_boxes=[Box(100, 240, 64, 64)]))
    assert particle_filter.samples.state[X].min() > 400


@pytest.mark.parametrize(("position_range_px", "expected_count"), [(0, 90), (500, 1800)])
def test_kld_sampling_adapts_sample_count_to_spread(position_range_px, expected_count):
    rng = np.random.default_rng(0)
    x, y = 100 + position_range_px * rng.random((2, 2000)) * [[1], [0.5]]
    particle_filter = build_filter(build_samples(1 / 2000, x=x, y=y))
    for _ in range(2):
        particle_filter.step(build_region(has_motion=False))
    assert len(particle_filter.samples) == expected_count


def test_split_preserves_odds_against_null():
    particle_filter = build_filter(build_samples([0.2, 0.6], x=[1, 2]))
    other = particle_filter.split_samples(np.array([False, True]))
    assert particle_filter.samples.weights / particle_filter.null_probability == pytest.approx([1])
    assert other.samples.weights / other.null_probability == pytest.approx([3])


def test_merge_inverts_split():
    particle_filter = build_filter(build_samples([0.2, 0.6], x=[1, 2]))
    particle_filter.merge_samples(particle_filter.split_samples(np.array([False, True])))
    assert particle_filter.samples.weights == pytest.approx([0.2, 0.6])
    assert particle_filter.null_probability == pytest.approx(0.2)


def test_births_are_centred_on_motion():
    births = draw_births(build_motion())
    assert np.median(births.state[[X, Y]], axis=1) == pytest.approx([320, 240], abs=10)


def test_static_region_has_no_births():
    assert not len(draw_births(build_motion(), has_motion=False))


def test_birth_importance_weights_compensate_for_proposal():
    births = draw_births(build_motion(), build_motion(), odds_by_motion=(1, 16))
    assert np.bincount(births.motion_indices) == pytest.approx([400, 1600], rel=0.1)
    assert np.bincount(births.motion_indices, births.weights) == pytest.approx([0.05, 0.05], rel=0.1)


def test_birth_prior_is_uniform_over_labels():
    births = draw_births(build_motion(), build_motion(), build_motion(label="pull"), odds_by_motion=(1, 1, 1))
    assert np.bincount(births.motion_indices, births.weights) == pytest.approx([0.025, 0.025, 0.05], rel=0.1)


@pytest.mark.parametrize(("is_mirror_invariant", "expected_facings"), [(False, {1}), (True, {-1, 1})])
def test_births_are_mirrored_only_for_mirror_invariant_motion(is_mirror_invariant, expected_facings):
    births = draw_births(build_motion(mirror_invariant=is_mirror_invariant))
    assert set(births.state[FACING]) == expected_facings


def test_event_shorter_than_frame_interval_is_not_born():
    births = draw_births(build_motion(duration=INTERVAL_S), build_motion())
    assert set(births.state[MODEL]) == {1}


def test_one_shot_phase_prior_decreases_over_first_third():
    starts, widths, probabilities = compute_initial_phase_prior(build_motion())
    assert starts[-1] + widths[-1] == pytest.approx(1 / 3)
    assert probabilities.sum() == pytest.approx(1)
    assert (np.diff(probabilities) < 0).all()


def test_cyclic_phase_prior_is_uniform():
    _, widths, probabilities = compute_initial_phase_prior(build_motion(cyclic=True))
    assert widths.sum() == pytest.approx(1)
    assert probabilities == pytest.approx(widths)
