"""One target: its particle filter, its fixed-lag smoother and its event candidates."""

import math
from dataclasses import replace

import numpy as np

from flow_recognition.common.array_types import Float64Array
from flow_recognition.common.box import Box, predict_box
from flow_recognition.events.filter.condensation import Condensation, TerminatedMass
from flow_recognition.events.filter.fixed_lag_smoother import Completions, FixedLagSmoother
from flow_recognition.events.filter.particles import EXTENT, FIT, PHASE, VX, VY, Samples
from flow_recognition.events.filter.search_region import SearchRegion, compute_gate_box
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.events.tracking.candidates import (
    MIN_TRUNCATED_PHASE,
    CompletionAccumulator,
    CycleSegmenter,
    EventCandidate,
)
from flow_recognition.events.tracking.holds import HOLD_PARAMS, HoldDetector, HoldState
from flow_recognition.events.tracking.variants import select_best_variants
from flow_recognition.flow.field import FlowField

MIN_ACTIVE_PROBABILITY = 0.25
"""A filter has a target when the probability of an event exceeds this."""
_MIN_ELASTIC_TRUNCATED_PHASE = 0.45
"""`MIN_TRUNCATED_PHASE` of an elastic event."""
_FLUSH_MARGIN_FRAMES = 2
"""A filter without samples runs for its lag and this many frames more, so that its last completions settle."""
_ABORT_PROBABILITIES = {
    HoldState.MOVING: 0.0,
    HoldState.RESUMING: HOLD_PARAMS.abort_probability,
    HoldState.EXPIRED: 1.0,
}


class TargetFilter:
    """Tracks the events of one person or object.

    Attributes:
        filter_id: Identifies the filter within its `FilterBank`.
        particle_filter: The posterior.
        probabilities: Shape (motions,): the probability that each event is in progress.
        expected_states: Shape (STATE_DIM, motions): the expected state, given each event.
        label_probabilities: Shape (labels,): the sum of ``probabilities`` over the variants of every label.
        best_variants: Shape (labels,): the index of the most probable motion model of every label.
        best_motion_index: The index of the most probable variant of the most probable label.
        gate_box: The box that is reserved for the target. It is extrapolated while the filter is inactive.
        velocity: The velocity at ``last_active_time``, in source pixels per second.
        scale: The size at ``last_active_time``, relative to the trained size.
        last_active_time: The time of the last frame in which the filter was active, in seconds.
    """

    def __init__(self, filter_id: int, model: EventModel, particle_filter: Condensation, lag_s: float) -> None:
        self.filter_id = filter_id
        self.particle_filter = particle_filter
        self._model = model
        self._lag_s = lag_s
        self._smoother = FixedLagSmoother(model.succession)
        self._completion_accumulator = CompletionAccumulator(model, particle_filter.hold_log)
        self._hold_detector = HoldDetector(model)
        self._cycle_segmenter = CycleSegmenter(model)
        self.gate_box = Box(0, 0, 0, 0)
        self.velocity: Float64Array = np.zeros(2)
        self.scale = 1.0
        self.last_active_time = -math.inf
        self._last_sampling_time = -math.inf
        self._update_marginals()

    @property
    def null_probability(self) -> float:
        """The probability that no event is in progress."""
        return self.particle_filter.null_probability

    @property
    def is_active(self) -> bool:
        """Whether an event is probable enough for the filter to have a target."""
        return self.null_probability < 1 - MIN_ACTIVE_PROBABILITY

    @property
    def merge_priority(self) -> float:
        """The expected fit times the size of the gate. Size counts because one arm alone may fit another gesture."""
        expected_fit = float(self.probabilities @ self.expected_states[FIT])
        return expected_fit * math.sqrt(self.gate_box.width * self.gate_box.height)

    def update(self, region: SearchRegion, budget_fraction: float) -> list[EventCandidate]:
        """Process one frame, and return the events that it settles. The arguments are those of `Condensation.step`."""
        field = region.context.field
        samples = self.particle_filter.samples
        self._hold_detector.update(region.context, samples, self.gate_box if self.is_active else None)
        if len(samples) or region.has_motion:
            self._last_sampling_time = field.time
        elif field.time - self._last_sampling_time > self._lag_s + _FLUSH_MARGIN_FRAMES * field.interval:
            return []  # No event is in progress, and none is pending.

        terminated = self._step_filter(region, budget_fraction)
        self._smoother.record_step(field.time, terminated)
        self._predict_gate_box(field)
        self.update_estimate(field)

        one_shot_events = self._accumulate_completions(field.time)
        cycles = self._cycle_segmenter.update(field.time, self.probabilities, self.expected_states)
        return self._attach_filter_id(one_shot_events + cycles)

    def finish(self, time: float) -> list[EventCandidate]:
        """End the stream at ``time``, and return the events that are pending or nearly complete."""
        samples = self.particle_filter.samples
        is_one_shot = ~self._model.cyclic[samples.motion_indices]
        is_elastic = self._model.is_elastic[samples.motion_indices]
        min_phases = np.where(is_elastic, _MIN_ELASTIC_TRUNCATED_PHASE, MIN_TRUNCATED_PHASE)
        truncated = samples.select((samples.state[PHASE] >= min_phases) & is_one_shot)
        masses, mean_states = truncated.compute_group_means(truncated.motion_indices, len(self._model.motions))

        completions = self._smoother.smooth_completions(samples, self.null_probability)
        completions.append(Completions(time, Samples(mean_states.astype(np.float32), masses)))
        one_shot_events = self._completion_accumulator.update(completions, pending=[])
        return self._attach_filter_id(one_shot_events + self._cycle_segmenter.finish())

    def update_estimate(self, field: FlowField) -> None:
        """Recompute the public attributes from the samples of the particle filter."""
        self._update_marginals()
        if self.is_active:
            motion = self._model.motions[self.best_motion_index]
            state = self.expected_states[:, self.best_motion_index]
            self.gate_box = compute_gate_box(self._model, state)
            self.velocity = state[[VX, VY]]
            self.scale = state[EXTENT] / (motion.extent * field.size[1])
            self.last_active_time = field.time

    def _step_filter(self, region: SearchRegion, budget_fraction: float) -> TerminatedMass:
        """Let the phase dwell during a hold. Otherwise step the filter, with a history that omits recent holds."""
        hold_state = self._hold_detector.state
        if hold_state is HoldState.HOLDING:
            return self.particle_filter.dwell(region.context.field)
        abort_probability = _ABORT_PROBABILITIES[hold_state]
        spliced_context = self._hold_detector.spliced_context
        likelihood = self.particle_filter.likelihood
        if spliced_context is None or likelihood.needs_frames:  # A likelihood of images has no history of flow.
            return self.particle_filter.step(region, budget_fraction, abort_probability)

        # All filters share the likelihood, so it must observe the shared context again after the step.
        likelihood.observe(spliced_context, None)
        spliced_region = replace(region, context=spliced_context)
        terminated = self.particle_filter.step(spliced_region, budget_fraction, abort_probability)
        likelihood.observe(region.context, None)
        return terminated

    def _update_marginals(self) -> None:
        samples = self.particle_filter.samples
        self.probabilities, self.expected_states = samples.compute_group_means(
            samples.motion_indices, len(self._model.motions)
        )
        self.best_variants, self.label_probabilities = select_best_variants(
            self.probabilities, self._model.label_indices
        )
        self.best_motion_index = int(self.best_variants[self.label_probabilities.argmax()])

    def _predict_gate_box(self, field: FlowField) -> None:
        """Move the gate box by the target's velocity and by the ego-motion."""
        predicted_box = predict_box(self.gate_box, self.velocity, field.interval)
        self.gate_box = field.warp_box(predicted_box)

    def _accumulate_completions(self, time: float) -> list[EventCandidate]:
        """Smooth the recent completions, and pass those that are older than the lag to the accumulator."""
        samples = self.particle_filter.samples
        smoothed = self._smoother.smooth_completions(samples, self.null_probability)
        settled_count = sum(completions.time <= time - self._lag_s for completions in smoothed)
        self._smoother.discard_oldest(settled_count)
        pending = [*smoothed[settled_count:], Completions(time, samples)]
        return self._completion_accumulator.update(smoothed[:settled_count], pending)

    def _attach_filter_id(self, candidates: list[EventCandidate]) -> list[EventCandidate]:
        return [replace(candidate, filter_id=self.filter_id) for candidate in candidates]
