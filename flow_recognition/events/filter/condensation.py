"""The Condensation particle filter of Black 1999, section 5, for one target.

The filter computes equation 1, with the additional evidence m of section 4:

    p(s_t | z_1..t, m_t) = k p(z_t | s_t) p(m_t | s_t) p(s_t | z_1..t-1)

It extends the paper with the *null hypothesis* that no event is in progress. The null probability and the sample
weights sum to 1, and all likelihoods are relative to that of the null hypothesis.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array, IndexArray
from flow_recognition.events.features.motion_context import MotionContext
from flow_recognition.events.filter.birth_proposal import BirthProposal
from flow_recognition.events.filter.dynamics import RENEWAL_STATES_PER_FRAME, Dynamics, compensate_ego_motion
from flow_recognition.events.filter.hold_log import HoldLog
from flow_recognition.events.filter.likelihood import ClassifiedWindows, Likelihood
from flow_recognition.events.filter.particles import AGE, FIT, ORIGIN, PHASE, Samples
from flow_recognition.events.filter.position_likelihood import (
    compute_motion_map_log_likelihood,
    compute_prior_log_likelihood,
    is_inside_image,
)
from flow_recognition.events.filter.search_region import SearchRegion
from flow_recognition.events.filter.spatial_hash import quantize_states
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.flow.field import FlowField
from flow_recognition.settings import TrackerSettings

# The rates of the Poisson processes that move probability between the null hypothesis and the samples.
ONSET_RATE_HZ = 1.0
ONE_SHOT_ABORT_RATE_HZ = 1e-3
CYCLIC_STOP_RATE_HZ = 0.3

# KLD sampling (Fox 2003), to first order: ten samples for every occupied bin keep the Kullback-Leibler divergence
# below 0.05. A bin is a motion model, a phase interval, a position and a scale.
_KLD_SAMPLES_PER_BIN = 10
_KLD_BINS_PER_EXTENT = 6
_KLD_BINS_PER_OCTAVE = 3
_PHASE_BIN_COUNT = 4

_CYCLIC_FIT_TIME_CONSTANT_S = 1.0
"""The time over which the fit of a cyclic sample is averaged. That of a one-shot sample covers its whole age."""
_MAX_ABS_LOG_RATIO = 80
"""The clipping limit that keeps the exponential within the range of float32."""
_MIN_EVENT_PROBABILITY = 1e-12
"""If the samples together are less probable, they are discarded."""


@dataclass(frozen=True)
class TerminatedMass:
    """The probability mass that flowed into the renewal states in one step, before the measurement update.

    Attributes:
        completed: The samples that reached the end of a one-shot event.
        stopped: All the predicted samples, with the part of their weight that stopped without completing.
        null_mass: The part of the null probability that stayed with the null hypothesis.
    """

    completed: Samples
    stopped: Samples
    null_mass: float


class Condensation:
    """A particle filter over the state of one target's event.

    Attributes:
        likelihood: The measurement density.
        samples: The weighted samples of the posterior.
        null_probability: The probability that no event is in progress.
        hold_log: The time spans of the calls of `dwell`.
    """

    def __init__(
        self,
        model: EventModel,
        likelihood: Likelihood,
        settings: TrackerSettings,
        rng: np.random.Generator | None = None,
    ) -> None:
        """Create a filter that is certain of no event. Without ``rng``, it seeds a generator from ``settings``."""
        self._model = model
        self.likelihood = likelihood
        self._settings = settings
        self._rng = rng or np.random.default_rng(settings.seed)
        self._dynamics = Dynamics(model.motions)
        self._birth_proposal = BirthProposal(model, likelihood, settings.places, self._rng)
        self._cyclic = model.cyclic
        self._box_sizes = model.box_sizes

        sample_range = (settings.samples, settings.samples) if settings.samples else likelihood.sample_range
        self._min_sample_count, self._max_sample_count = sample_range
        self._kld_sample_count = self._max_sample_count

        self.samples = Samples.empty()
        self.null_probability = 1.0
        self.hold_log = HoldLog()

    def step(
        self, region: SearchRegion, budget_fraction: float = 1.0, abort_probability: float = 0.0
    ) -> TerminatedMass:
        """Advance the posterior by one frame (equation 1). The likelihood must have observed the frame.

        Args:
            region: The part of the current frame that this filter is responsible for.
            budget_fraction: The fraction of the maximum sample count that may be used.
            abort_probability: The probability, in addition to the usual rates, that the event stops in this frame.

        Returns:
            The mass that left the samples, which the fixed-lag smoother needs.
        """
        field = region.context.field
        self._apply_gating(region)

        # Of the S samples, a fraction q comes from the initialization prior and the rest from the posterior.
        sample_count = min(self._kld_sample_count, round(self._max_sample_count * budget_fraction))
        birth_count = max(round(sample_count * self._settings.birth_share), 1)
        survivor_count = max(sample_count - birth_count, 1)

        # 1. Resample from the previous posterior p(s_t-1 | z_1..t-1).
        survivors = self._resample(survivor_count)
        self._adapt_sample_count(survivors)

        # 2. Propagate through the dynamical model p(s_t | s_t-1), which gives the temporal prior p(s_t | z_1..t-1).
        self._dynamics.propagate(survivors.state, field.interval, self._rng)
        if field.camera_warp is not None:
            compensate_ego_motion(survivors.state, field.camera_warp)

        # Mass balance. Every unit of probability goes to exactly one of the survivors, the births and the null:
        #   previous null    = null that stays + onset
        #   previous samples = survivors + stopped + completed
        #   births           = onset + successors, the part of completed that another event follows at once
        #   null             = null that stays + stopped + completed - successors
        terminated = self._terminate_samples(survivors, field.interval, abort_probability)
        completed = terminated.completed
        onset_mass = self.null_probability - terminated.null_mass
        successors = Samples(completed.state, completed.weights * self._model.succession)
        stopped_mass = terminated.stopped.weights.sum()
        null_mass = terminated.null_mass + stopped_mass + completed.weights.sum() - successors.weights.sum()

        # 3. Draw births from the initialization prior p(s_t | s_0).
        births = self._birth_proposal.draw_samples(region, budget_fraction, birth_count, onset_mass, successors)
        predicted = survivors.concatenate(births.samples)

        # 4. Reweight by the measurement density p(z_t | s_t) and the additional evidence p(m_t | s_t).
        weighted = self._reweight(predicted, len(survivors), region.context, births.cache)

        # 5. Normalize, which applies the constant k and gives the weights pi_t of section 5.
        self._normalize(weighted, null_mass)
        return terminated

    def dwell(self, field: FlowField) -> TerminatedMass:
        """Pass one frame of a hold: the samples age and follow the ego-motion, but keep their phases and weights."""
        state = self.samples.state.copy()  # Earlier estimates refer to the previous array.
        state[AGE] += field.interval
        state[ORIGIN] += RENEWAL_STATES_PER_FRAME
        if field.camera_warp is not None:
            compensate_ego_motion(state, field.camera_warp)
        self.samples = Samples(state, self.samples.weights)
        self.hold_log.record_frame(field.time, field.interval)
        return TerminatedMass(Samples.empty(), Samples.empty(), self.null_probability)

    def split_samples(self, mask: NDArray[np.bool_]) -> "Condensation":
        """Move the samples in ``mask`` to a new filter, and return it.

        Every sample keeps its odds against the null hypothesis. The two filters share one random number generator.
        """
        other = Condensation(self._model, self.likelihood, self._settings, self._rng)
        other._kld_sample_count = self._kld_sample_count
        other._birth_proposal.previous_candidates = self._birth_proposal.previous_candidates
        other._normalize(self.samples.select(mask), self.null_probability)
        self._normalize(self.samples.select(~mask), self.null_probability)
        return other

    def merge_samples(self, other: "Condensation") -> None:
        """Add the samples of ``other``, with their odds against the null hypothesis: the inverse of `split_samples`."""
        weight_scale = self.null_probability / other.null_probability
        rescaled = Samples(other.samples.state, other.samples.weights * weight_scale)
        self._normalize(self.samples.concatenate(rescaled), self.null_probability)

    def _apply_gating(self, region: SearchRegion) -> None:
        """In the search filter, discard the samples that are inside the gate of a target."""
        if region.gate_boxes and region.is_unassigned:
            gate_sizes = self._model.gate_sizes[self.samples.motion_indices]
            self.samples = self.samples.select(region.contains(self.samples.state, gate_sizes))

    def _resample(self, sample_count: int) -> Samples:
        """Return ``sample_count`` samples of the posterior, by systematic resampling."""
        offset = self._rng.random()
        exponent = self.likelihood.resampling_exponent
        if exponent == 1:
            return self.samples.resample(sample_count, offset)
        return self.samples.resample_tempered(sample_count, offset, _compute_phase_groups(self.samples), exponent)

    def _adapt_sample_count(self, samples: Samples) -> None:
        """Set the sample count of the next step from the spread of the resampled ``samples``, by KLD sampling."""
        if self._min_sample_count < self._max_sample_count and len(samples):
            required_count = _KLD_SAMPLES_PER_BIN * _count_occupied_bins(samples)
            self._kld_sample_count = min(max(required_count, self._min_sample_count), self._max_sample_count)

    def _terminate_samples(self, samples: Samples, interval: float, abort_probability: float) -> TerminatedMass:
        """Wrap the phases, and remove the weight of the events that end from ``samples``, in place."""
        is_cyclic = self._cyclic[samples.motion_indices]
        phases = samples.state[PHASE]
        is_completed = (phases >= 1) & ~is_cyclic
        completed = samples.select(is_completed)
        phases -= np.floor(phases)
        samples.weights[is_completed] = 0

        cyclic_stop_probability = -np.expm1(-CYCLIC_STOP_RATE_HZ * interval)
        one_shot_abort_probability = -np.expm1(-ONE_SHOT_ABORT_RATE_HZ * interval)
        stop_probabilities = np.where(is_cyclic, cyclic_stop_probability, one_shot_abort_probability)
        stop_probabilities += abort_probability * (1 - stop_probabilities)
        stopped_weights = samples.weights * stop_probabilities
        samples.weights[:] -= stopped_weights

        null_mass = self.null_probability * np.exp(-ONSET_RATE_HZ * interval)
        return TerminatedMass(completed, Samples(samples.state, stopped_weights), null_mass)

    def _reweight(
        self, samples: Samples, survivor_count: int, context: MotionContext, cache: ClassifiedWindows | None
    ) -> Samples:
        """Return ``samples`` with their weights multiplied by p(z | s) p(m | s) / p(z | no event).

        The first ``survivor_count`` samples are survivors and the rest are births. Their states are updated in place.
        """
        if not len(samples):
            return samples
        log_ratios, frame_fits = self.likelihood.compute_log_ratio(samples, cache)
        self._update_mean_fit(samples, frame_fits, survivor_count, context.field)
        if context.prior:
            log_ratios += compute_prior_log_likelihood(samples, context.prior, self._box_sizes)
        elif not self.likelihood.includes_motion_map:
            log_ratios += compute_motion_map_log_likelihood(samples.state, context)
        log_ratios[~is_inside_image(samples.state, context.field.size)] = -np.inf
        ratios = np.exp(np.clip(log_ratios, -_MAX_ABS_LOG_RATIO, _MAX_ABS_LOG_RATIO))
        if self._model.is_steered:
            self.likelihood.steer_samples(samples, survivor_count)
        return Samples(samples.state, samples.weights * ratios)

    def _update_mean_fit(
        self, samples: Samples, frame_fits: Float32Array, survivor_count: int, field: FlowField
    ) -> None:
        """Add ``frame_fits`` to the running mean in the FIT row. The mean of a birth starts at this frame.

        The mean also restarts after a hold, so that a good fit before it cannot make up for an unrelated motion.
        """
        interval = field.interval
        ages = np.minimum(samples.state[AGE], field.time - self.hold_log.last_end_time)
        is_cyclic = self._cyclic[samples.motion_indices]
        averaging_times = np.where(is_cyclic, np.minimum(ages, _CYCLIC_FIT_TIME_CONSTANT_S), ages)
        gains = interval / (averaging_times + interval)
        gains[survivor_count:] = 1
        samples.state[FIT] += gains * (frame_fits - samples.state[FIT])

    def _normalize(self, samples: Samples, null_mass: float) -> None:
        """Set the posterior to ``samples`` and ``null_mass``, scaled to sum to 1."""
        event_mass = samples.weights.sum()
        total_mass = event_mass + null_mass
        self.null_probability = null_mass / total_mass
        if event_mass > _MIN_EVENT_PROBABILITY * total_mass:
            self.samples = Samples(samples.state, samples.weights / total_mass)
        else:
            self.samples = Samples.empty()


def _compute_phase_groups(samples: Samples) -> IndexArray:
    """Return an index for every sample that identifies its motion model and phase bin."""
    phase_bins = (samples.state[PHASE] * _PHASE_BIN_COUNT).astype(np.int64)
    return np.asarray(samples.motion_indices * _PHASE_BIN_COUNT + phase_bins)


def _count_occupied_bins(samples: Samples) -> int:
    """Return the number of KLD sampling bins that contain a sample."""
    spatial_bins, _ = quantize_states(samples.state, _KLD_BINS_PER_EXTENT, _KLD_BINS_PER_OCTAVE, by_motion=True)
    phase_bins = _compute_phase_groups(samples) % _PHASE_BIN_COUNT
    return int(np.count_nonzero(np.bincount(spatial_bins * _PHASE_BIN_COUNT + phase_bins)))
