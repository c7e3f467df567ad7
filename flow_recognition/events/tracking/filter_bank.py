"""Multi-target filtering: from one uninterrupted stream of flow fields to event candidates.

Targets at different positions are independent, so every target has a separate filter and none competes with another for
samples. A *search filter* covers the rest of the image. When it detects an event, a new target is split off from it.
"""

from itertools import combinations, count

import numpy as np

from flow_recognition.common.box import Box
from flow_recognition.events.features.motion_context import MotionContext
from flow_recognition.events.features.surround_motion import SpeedHistory, compute_surround_coupling
from flow_recognition.events.filter.condensation import Condensation
from flow_recognition.events.filter.search_region import (
    UNASSIGNED,
    SearchRegion,
    compute_gate_box,
    compute_gated_iou,
)
from flow_recognition.events.likelihoods.registry import get_likelihood_type
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.events.tracking.candidates import EventCandidate
from flow_recognition.events.tracking.results import compute_event_box
from flow_recognition.events.tracking.target import MIN_ACTIVE_PROBABILITY, TargetFilter
from flow_recognition.flow.field import FlowField
from flow_recognition.frames.frame import Frame
from flow_recognition.settings import TrackerSettings

INACTIVE_TIMEOUT_S = 0.5
"""An inactive target keeps its filter for the smoothing lag plus this time."""
_SEARCH_BUDGET_FRACTION = 0.8
"""The sample budget of the search filter while there is a target, relative to that of a target filter."""
_MIN_RELATIVE_SEARCH_SCALE = 0.6
"""The minimum scale of a new target, relative to the smallest target. Smaller detections are heads or shadows,
unless a regressor has moved the window onto the whole subject."""
_MIN_CROSSING_SPEED_HEIGHTS_PER_S = 0.4
"""Two overlapping targets with a higher relative speed are crossing, and are not merged."""


class FilterBank:
    """A bank of particle filters: one for every target, and one that searches for new targets.

    Attributes:
        context: The current frame.
    """

    def __init__(
        self, model: EventModel, settings: TrackerSettings, first_field: FlowField, first_frame: Frame | None
    ) -> None:
        self._model = model
        self._lag_s = settings.lag
        self._filter_ids = count()
        self.context = MotionContext(first_field)
        has_surround_limit = any(motion.max_surround_coupling for motion in model.motions)
        self._speed_history = SpeedHistory() if has_surround_limit else None
        self._likelihood = get_likelihood_type(model)(model, settings.seed)
        self._likelihood.observe(self.context, first_frame)
        self._max_filter_count = min(settings.subjects, self._likelihood.max_targets or settings.subjects)
        self._target_filters: list[TargetFilter] = []
        self._search_filter = self._create_filter(Condensation(model, self._likelihood, settings))

    @property
    def filters(self) -> list[TargetFilter]:
        """All filters, oldest first. The last is the search filter, which tracks a target itself at the limit."""
        return [*self._target_filters, self._search_filter]

    def update(
        self, field: FlowField, frame: Frame | None = None, prior: Box | None = None, budget_fraction: float = 1.0
    ) -> list[EventCandidate]:
        """Process one frame, and return the events that it settles.

        Args:
            field: The flow since the previous frame.
            frame: The image, if the likelihood needs it.
            prior: The target's box according to an external source. While it is given, no new target is split off.
            budget_fraction: The fraction of the maximum sample count that a filter may use.
        """
        self.context.update(field, prior)
        self._record_speeds(field)
        self._likelihood.observe(self.context, frame)
        candidates = self._update_filters(budget_fraction)
        if not prior:
            self._split_new_targets()
        self._merge_duplicate_targets()
        return self._drop_partial_motions(candidates + self._remove_inactive_targets())

    def finish(self) -> list[EventCandidate]:
        """End the stream, and return the events that are pending or nearly complete."""
        candidates = []
        for target in self.filters:
            candidates += target.finish(self.context.field.time)
        return self._drop_partial_motions(candidates)

    def _record_speeds(self, field: FlowField) -> None:
        if self._speed_history is None:
            return
        if field.camera is not None:
            self._speed_history.clear()  # Parallax moves both sides of any box, so the surround tells nothing.
        elif field.vectors.size:
            self._speed_history.record_frame(field.time, self.context.temporal_filters.get_speed(stage=0))

    def _drop_partial_motions(self, candidates: list[EventCandidate]) -> list[EventCandidate]:
        """Return the candidates that are not part of a larger motion; see `MotionModel.max_surround_coupling`."""
        whole_candidates = []
        for candidate in candidates:
            motion = self._model.motions[candidate.motion_index]
            if self._speed_history and motion.max_surround_coupling:
                speed_maps = self._speed_history.get_speed_maps(candidate.start, candidate.end)
                box = compute_event_box(motion, candidate.state)
                if compute_surround_coupling(speed_maps, box, self.context.block_size) > motion.max_surround_coupling:
                    continue
            whole_candidates.append(candidate)
        return whole_candidates

    def _create_filter(self, particle_filter: Condensation) -> TargetFilter:
        return TargetFilter(next(self._filter_ids), self._model, particle_filter, self._lag_s)

    def _update_filters(self, budget_fraction: float) -> list[EventCandidate]:
        """Step every filter in its region, which the gate boxes of the previous frame define."""
        gate_boxes = [target.gate_box for target in self._target_filters]
        candidates = []
        for index, target in enumerate(self._target_filters):
            candidates += target.update(SearchRegion(self.context, gate_boxes, index), budget_fraction)

        min_scale = 0.0
        if self._target_filters:
            budget_fraction *= _SEARCH_BUDGET_FRACTION
            if not self._model.is_steered:
                smallest_scale = min(target.scale for target in self._target_filters)
                min_scale = _MIN_RELATIVE_SEARCH_SCALE * min(1, smallest_scale)
        search_region = SearchRegion(self.context, gate_boxes, UNASSIGNED, min_scale)
        return candidates + self._search_filter.update(search_region, budget_fraction)

    def _split_new_targets(self) -> None:
        """Turn every sufficiently probable mode of the search filter into a target.

        The search filter keeps the samples in the gate of its heaviest sample and becomes a target filter, so that it
        keeps its smoother. A new search filter takes the other samples.
        """
        while len(self.filters) < self._max_filter_count and self._search_filter.is_active:
            target = self._search_filter
            samples = target.particle_filter.samples
            heaviest_state = samples.state[:, samples.weights.argmax()].astype(np.float64)
            gate_box = compute_gate_box(self._model, heaviest_state)
            is_in_gate = compute_gated_iou(samples.state, self._model.gate_sizes[samples.motion_indices], gate_box) > 0

            # The samples in the gate alone must make a filter active: mass / (mass + null) > MIN_ACTIVE_PROBABILITY.
            gated_mass = samples.weights[is_in_gate].sum()
            if gated_mass * (1 - MIN_ACTIVE_PROBABILITY) <= MIN_ACTIVE_PROBABILITY * target.null_probability:
                return
            self._search_filter = self._create_filter(target.particle_filter.split_samples(~is_in_gate))
            self._target_filters.append(target)
            target.update_estimate(self.context.field)
            self._search_filter.update_estimate(self.context.field)

    def _merge_duplicate_targets(self) -> None:
        """Of the first two filters that track the same target, keep the better one under the older one's id."""
        active_targets = [target for target in self._target_filters if target.is_active]
        for older, newer in combinations(active_targets, 2):
            if self._is_same_target(older, newer):
                self._target_filters.remove(newer)
                if newer.merge_priority > older.merge_priority:
                    newer.filter_id = older.filter_id
                    self._target_filters[self._target_filters.index(older)] = newer
                return

    def _is_same_target(self, older: TargetFilter, newer: TargetFilter) -> bool:
        """Return whether ``newer`` is in the gate of ``older`` and has a similar velocity."""
        relative_speed = np.hypot(*(older.velocity - newer.velocity))
        height = max(older.gate_box.height, newer.gate_box.height)
        if relative_speed > _MIN_CROSSING_SPEED_HEIGHTS_PER_S * height:
            return False
        state = newer.expected_states[:, [newer.best_motion_index]].astype(np.float32)
        gate_size = self._model.gate_sizes[newer.best_motion_index]
        return bool(compute_gated_iou(state, gate_size, older.gate_box)[0])

    def _remove_inactive_targets(self) -> list[EventCandidate]:
        """Return the regions and samples of timed-out targets to the search filter, and return their last events."""
        field = self.context.field
        timeout_s = self._lag_s + INACTIVE_TIMEOUT_S
        expired = [target for target in self._target_filters if field.time - target.last_active_time > timeout_s]
        candidates = []
        for target in expired:
            self._target_filters.remove(target)
            self._search_filter.particle_filter.merge_samples(target.particle_filter)
            self._search_filter.update_estimate(field)
            candidates += target.finish(field.time)
        return candidates
