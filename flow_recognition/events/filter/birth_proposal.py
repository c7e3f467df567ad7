"""The birth proposal: importance sampling from the initialization prior p(s_t | s_0) (Black 1999, section 4).

It draws candidate windows (position, scale and facing), lets the likelihood score every pair of a window and a
(motion model, phase interval) hypothesis, and draws new samples from the pairs.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flow_recognition.common.array_types import Float32Array, Float64Array, IndexArray
from flow_recognition.events.filter.dynamics import AMPLITUDE_RANGE, RATE_RANGE, compensate_ego_motion
from flow_recognition.events.filter.likelihood import ClassifiedWindows, Likelihood
from flow_recognition.events.filter.motion_map_sampling import sample_multiscale_windows, sample_windows_from_motion_map
from flow_recognition.events.filter.particles import (
    AGE,
    AMPLITUDE,
    EXTENT,
    FACING,
    MODEL,
    ORIGIN,
    PHASE,
    RATE,
    STATE_DIM,
    VX,
    VY,
    Samples,
    X,
    Y,
    resample_systematic,
)
from flow_recognition.events.filter.position_likelihood import (
    PRIOR_LOG_SCALE_STD,
    PRIOR_POSITION_STD_EXTENTS,
    compute_prior_extents,
)
from flow_recognition.events.filter.search_region import SearchRegion
from flow_recognition.events.filter.spatial_hash import quantize_states
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.events.model.motion_model import MotionModel

# The renewal states from which a sample can be born; see `FixedLagSmoother`.
COMPLETION_ORIGIN = 1
"""An event completed in this frame."""
PREVIOUS_NULL_ORIGIN = 2
"""No event was in progress in the previous frame."""


@dataclass(frozen=True)
class BirthParams:
    """The constants of the birth proposal."""

    min_window_count: int = 8
    target_window_fraction: float = 0.5
    """The number of candidate windows in one target's region, relative to that in the unassigned region."""
    steered_target_window_fraction: float = 0.125
    """The same for a steered model, whose windows need only be near a subject."""
    encoder_window_fraction: float = 0.4
    """The number of candidate windows of a model with an encoder, which costs more, relative to the setting."""
    successor_window_count: int = 32
    """The number of candidate windows that are drawn where an event has just completed."""

    # Windows near the candidates of the previous frame.
    jitter_position_std_extents: float = 0.06
    jitter_log_scale_std: float = 0.08

    scale_tolerance: float = 0.01
    """The relative margin on the scale limits, which admits a window that was clipped to them."""
    min_event_frames: float = 1.5
    """An event that spans no more frame intervals than this cannot be observed, so it is not proposed."""
    min_elastic_event_frames: float = 4.0
    """The same for an elastic event, of which a part suffices."""

    log_amplitude_std: float = 0.2
    """About the log rate: a faster event has a larger flow."""
    relative_velocity_std: float = 0.2

    cyclic_phase_intervals: int = 12
    max_one_shot_phase_intervals: int = 5
    one_shot_phase_divisor: int = 3
    """A one-shot event is born in its first third, so that its end alone never counts as the whole event."""
    max_elastic_phase: float = 0.45
    elastic_phase_scale: float = 0.15
    """The initial phase of an elastic event is exponential with this mean, truncated at the maximum."""
    paper_frame_interval_s: float = 0.04
    """The paper gives the initial phase in frames; this converts it to seconds."""


BIRTH_PARAMS = BirthParams()


class Births(NamedTuple):
    """New samples, and the classifier results that the likelihood can reuse when it weights them."""

    samples: Samples
    cache: ClassifiedWindows | None


class BirthProposal:
    """Draws new samples where the additional evidence suggests a target, and where an event has just completed."""

    def __init__(self, model: EventModel, likelihood: Likelihood, window_count: int, rng: np.random.Generator) -> None:
        """Create a proposal that scores up to ``window_count`` new candidate windows in a frame."""
        self._likelihood = likelihood
        self._window_count = window_count * (BIRTH_PARAMS.encoder_window_fraction if model.has_encoder else 1)
        self._target_window_fraction = (
            BIRTH_PARAMS.steered_target_window_fraction if model.is_steered else BIRTH_PARAMS.target_window_fraction
        )
        self._is_steered = model.is_steered
        self._scale_range = model.scale_range
        self._rng = rng

        motions = model.motions
        self._extents = np.array([motion.extent for motion in motions], np.float32)
        self._velocities = np.array([motion.velocity for motion in motions], np.float32)
        self._log_rate_stds = np.array([motion.rate_spread for motion in motions], np.float32)
        self._durations = np.array([motion.duration for motion in motions], np.float32)
        min_frame_counts = np.where(
            model.is_elastic, BIRTH_PARAMS.min_elastic_event_frames, BIRTH_PARAMS.min_event_frames
        )
        self._min_frame_counts = min_frame_counts.astype(np.float32)
        self._mirror_invariant = np.array([motion.mirror_invariant for motion in motions], np.float32)
        self._cyclic = model.cyclic.astype(np.float32)
        self._box_sizes = model.box_sizes
        self._median_gate_size = np.median(model.gate_sizes, axis=0)

        # The prior is uniform over the labels, and within a label over its variants.
        variant_counts = np.bincount(model.label_indices)
        self._inverse_priors = (len(variant_counts) * variant_counts[model.label_indices]).astype(np.float32)

        # A hypothesis is a motion model and one of its initial phase intervals.
        phase_priors = [compute_initial_phase_prior(motion) for motion in motions]
        interval_counts = [phase_prior.shape[1] for phase_prior in phase_priors]
        self._hypothesis_motions = np.repeat(np.arange(len(motions)), interval_counts)
        self._phase_starts, self._phase_widths, self._phase_probabilities = np.concatenate(phase_priors, axis=1)

        self.previous_candidates = Samples.empty()
        """The candidate windows of the previous frame, weighted by their foreground probability."""

    def draw_samples(
        self, region: SearchRegion, budget_fraction: float, sample_count: int, onset_mass: float, successors: Samples
    ) -> Births:
        """Draw ``sample_count`` new samples, or none if no window is plausible.

        Their weights sum to about ``onset_mass`` plus the weight of ``successors``, less the prior probability of the
        windows and hypotheses that are ruled out.

        Args:
            region: Where new windows may lie.
            budget_fraction: The fraction of the candidate windows to use.
            sample_count: The number of samples.
            onset_mass: The probability that an event begins after a frame with no event.
            successors: The samples that completed an event, weighted by the probability that another follows at once.
        """
        onset_windows = self._draw_onset_windows(region, budget_fraction, onset_mass)
        onset_windows.state[ORIGIN] = PREVIOUS_NULL_ORIGIN
        successor_windows = successors.resample(BIRTH_PARAMS.successor_window_count, self._rng.random())
        successor_windows.state[ORIGIN] = COMPLETION_ORIGIN
        windows = onset_windows.concatenate(successor_windows)
        if not len(windows):
            return Births(Samples.empty(), None)

        phase_centres = self._phase_starts + self._phase_widths / 2
        scores = self._likelihood.score_candidate_windows(windows.state, self._hypothesis_motions, phase_centres)
        candidate_state = windows.state if scores.subject_state is None else scores.subject_state
        self._store_candidates(candidate_state, scores.foreground_probabilities)

        # Importance sampling: the proposal favours pairs with high odds, and the weights prior / proposal compensate.
        motion_prior = self._compute_motion_prior(windows.state, region)
        hypothesis_prior = motion_prior[:, self._hypothesis_motions] * self._phase_probabilities
        prior = (hypothesis_prior * windows.weights[:, None]).ravel()
        proposal = prior * np.sqrt(scores.odds.ravel())
        proposal_total = proposal.sum()
        if not proposal_total > 0:
            return Births(Samples.empty(), scores.cache)
        pair_indices = resample_systematic(proposal, sample_count, self._rng.random())
        weights = prior[pair_indices] / proposal[pair_indices] * (proposal_total / sample_count)

        window_indices, hypothesis_indices = np.divmod(pair_indices, len(self._hypothesis_motions))
        state = windows.state.take(window_indices, axis=1)
        self._draw_event_parameters(state, hypothesis_indices)
        return Births(Samples(state, weights), scores.cache)

    def _draw_onset_windows(self, region: SearchRegion, budget_fraction: float, onset_mass: float) -> Samples:
        """Draw candidate windows: half from the additional evidence, and half near the previous frame's best."""
        if not region.has_motion:
            return Samples.empty()
        region_fraction = 1 if region.is_unassigned else self._target_window_fraction
        window_count = round(self._window_count * budget_fraction * region_fraction)
        window_count = max(window_count, BIRTH_PARAMS.min_window_count)

        jittered_state = self._draw_near_previous_candidates(region, window_count // 2)
        evidence_state = self._draw_from_evidence(region, window_count - jittered_state.shape[1])
        state = np.concatenate([evidence_state, jittered_state], axis=1)
        windows = Samples(state, np.full(window_count, onset_mass / window_count))
        return windows.select(region.contains(state, self._median_gate_size))

    def _draw_near_previous_candidates(self, region: SearchRegion, window_count: int) -> Float32Array:
        """Return the states of resampled and jittered previous candidates; none if there were none."""
        rng = self._rng
        state = self.previous_candidates.resample(window_count, rng.random()).state
        if self._is_steered:
            state[X : Y + 1] += state[VX : VY + 1] * np.float32(region.context.field.interval)
        ego_motion = region.context.field.camera_warp
        if ego_motion is not None:
            compensate_ego_motion(state, ego_motion)
        offsets = rng.normal(0, BIRTH_PARAMS.jitter_position_std_extents, (2, state.shape[1]))
        state[X : Y + 1] += state[EXTENT] * offsets
        state[EXTENT] *= rng.lognormal(0, BIRTH_PARAMS.jitter_log_scale_std, state.shape[1])
        return state

    def _draw_from_evidence(self, region: SearchRegion, window_count: int) -> Float32Array:
        """Return window states drawn from p(m | s): the position prior if there is one, otherwise the motion map."""
        rng = self._rng
        context = region.context
        motion_indices = rng.integers(len(self._extents), size=window_count)
        if context.prior:
            state = np.zeros((STATE_DIM, window_count), np.float32)
            prior_extents = compute_prior_extents(context.prior, self._box_sizes)[motion_indices]
            state[EXTENT] = prior_extents * rng.lognormal(0, PRIOR_LOG_SCALE_STD, window_count)
            offsets = state[EXTENT] * rng.normal(0, PRIOR_POSITION_STD_EXTENTS, (2, window_count))
            state[X] = context.prior.x + offsets[0]
            state[Y] = context.prior.y + offsets[1]
        else:
            image_height = context.field.size[1]
            extents = self._extents[motion_indices] * image_height
            if self._is_steered:
                state = sample_multiscale_windows(
                    region.motion_map, context.block_size, extents, self._scale_range, rng
                )
            else:
                state = sample_windows_from_motion_map(region.motion_map, context.block_size, extents, rng)
        is_mirrored = rng.random(window_count) < 0.5 * self._mirror_invariant[motion_indices]
        state[FACING] = np.where(is_mirrored, -1, 1)
        return state

    def _store_candidates(self, state: Float32Array, foreground_probabilities: Float32Array) -> None:
        """Keep the windows for the next frame.

        A window's weight is discounted by the total in its bin, or the first target found would attract them all.
        """
        bin_indices, _ = quantize_states(state, bins_per_extent=1, bins_per_octave=1, by_motion=False)
        bin_totals = np.bincount(bin_indices, foreground_probabilities)
        self.previous_candidates = Samples(state, foreground_probabilities / np.sqrt(1 + bin_totals)[bin_indices])

    def _compute_motion_prior(self, state: Float32Array, region: SearchRegion) -> Float64Array:
        """Return the prior of every motion model at a window's scale and facing, with shape (windows, motions)."""
        field = region.context.field
        scales = state[EXTENT, :, None] / (self._extents * field.size[1])
        min_scale, max_scale = self._scale_range
        is_large_enough = scales >= max(min_scale, region.min_scale) * (1 - BIRTH_PARAMS.scale_tolerance)
        is_small_enough = scales <= max_scale * (1 + BIRTH_PARAMS.scale_tolerance)
        has_valid_scale = (is_large_enough & is_small_enough) | (region.context.prior is not None)
        is_observable = self._durations > self._min_frame_counts * field.interval
        facing_prior = np.where(state[FACING, :, None] < 0, self._mirror_invariant, 1)
        return np.asarray((has_valid_scale & is_observable) * facing_prior / self._inverse_priors)

    def _draw_event_parameters(self, state: Float32Array, hypothesis_indices: IndexArray) -> None:
        """Complete window states in place: set the motion model, and draw the phase, rate, amplitude and velocity."""
        sample_count = len(hypothesis_indices)
        motion_indices = self._hypothesis_motions[hypothesis_indices]
        noise = self._rng.standard_normal((4, sample_count), np.float32)  # Rows: rate, amplitude, vx, vy.
        phase_offsets = self._phase_widths[hypothesis_indices] * self._rng.random(sample_count, np.float32)

        state[MODEL] = motion_indices
        state[PHASE] = self._phase_starts[hypothesis_indices] + phase_offsets
        state[RATE] = np.clip(np.exp(self._log_rate_stds[motion_indices] * noise[0]), *RATE_RANGE)
        state[AMPLITUDE] = np.clip(state[RATE] * np.exp(BIRTH_PARAMS.log_amplitude_std * noise[1]), *AMPLITUDE_RANGE)

        mean_velocity = self._velocities[motion_indices].T * state[EXTENT] * state[RATE]
        velocity_std = BIRTH_PARAMS.relative_velocity_std * np.hypot(*mean_velocity)
        state[VX : VY + 1] = mean_velocity + velocity_std * noise[2:]
        state[VX] *= state[FACING]

        # A one-shot event began at phase 0. A cyclic one begins now, whatever its phase.
        elapsed_phase = (1 - self._cyclic[motion_indices]) * state[PHASE]
        state[AGE] = elapsed_phase * self._durations[motion_indices] / state[RATE]


def compute_initial_phase_prior(motion: MotionModel) -> Float32Array:
    """Return the phase intervals in which ``motion`` may be born, as three rows: starts, widths and probabilities.

    The phase of a cyclic event is uniform. For a one-shot event, the paper draws y uniformly and starts
    (1 - sqrt(y)) / sqrt(y) frames in, so the probability of starting after frame f is (1 + f)^-2. That distribution is
    truncated here.
    """
    if motion.cyclic:
        edges = np.linspace(0, 1, BIRTH_PARAMS.cyclic_phase_intervals + 1)
        masses = np.diff(edges)
    elif motion.is_elastic:
        edges = np.linspace(0, BIRTH_PARAMS.max_elastic_phase, BIRTH_PARAMS.max_one_shot_phase_intervals + 1)
        masses = -np.diff(np.exp(-edges / BIRTH_PARAMS.elastic_phase_scale))
    else:
        frame_interval = BIRTH_PARAMS.paper_frame_interval_s
        frame_count = int(motion.duration / BIRTH_PARAMS.one_shot_phase_divisor / frame_interval)
        interval_count = min(frame_count + 1, BIRTH_PARAMS.max_one_shot_phase_intervals)
        edges = np.linspace(0, 1 / BIRTH_PARAMS.one_shot_phase_divisor, interval_count + 1)
        survival = (1 + edges * motion.duration / frame_interval) ** -2
        masses = -np.diff(survival)
    return np.array([edges[:-1], np.diff(edges), masses / masses.sum()], np.float32)
