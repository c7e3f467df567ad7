"""Convert one filter's posterior, which changes at every frame, into discrete event candidates."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array, Float64Array
from flow_recognition.events.filter.fixed_lag_smoother import Completions
from flow_recognition.events.filter.hold_log import HoldLog
from flow_recognition.events.filter.particles import AGE, EXTENT, FIT, MODEL, RATE, VX, VY, X, Y
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.events.tracking.results import Event
from flow_recognition.events.tracking.variants import select_best_variants

MIN_TRUNCATED_PHASE = 0.75
"""An event that is truncated after this phase counts as complete: clips are cut tightly, and runners leave the view."""

_MAX_SUCCESSIVE_OVERLAP_FRACTION = 0.25
"""The fraction of an event's duration by which the next event may overlap it, because their times are estimates."""

# One-shot events.
_MIN_CANDIDATE_POSTERIOR = 0.01
_MIN_COMPLETION_POSTERIOR = _MIN_CANDIDATE_POSTERIOR / 10
_MAX_PENDING_FRACTION = 0.1
"""A candidate is closed when the pending completions could add less than this fraction to its posterior."""

# Cyclic events.
_MIN_CYCLIC_POSTERIOR = 0.5
_MAX_BACKLOG_CYCLES = 2
"""A cycle starts at most this many periods before the current frame."""
_MAX_TRAJECTORY_LENGTH = 128
_PARTIAL_CYCLE_FIT_RATIO = 1.1
"""A partial cycle is not replaced by a later one if its fit is better by more than this factor."""


@dataclass(frozen=True)
class EventCandidate:
    """An event according to one filter, before calibration and thresholding.

    Attributes:
        motion_index: The index of the motion model.
        start: The start time, in seconds.
        end: The end time, in seconds.
        posterior: The filter's probability that the event occurred.
        state: Shape (STATE_DIM,): the expected state, with the position at the middle of the event.
        filter_id: The id of the `TargetFilter` that detected it.
        hold_s: The seconds between the start and the end for which the event was held.
    """

    motion_index: int
    start: float
    end: float
    posterior: float
    state: Float64Array
    filter_id: int = 0
    hold_s: float = 0.0


def overlaps_event(start: float | Float32Array, earlier: EventCandidate | Event) -> bool | NDArray[np.bool_]:
    """Return whether an event that begins at ``start`` overlaps ``earlier`` too much to be another occurrence.

    Args:
        start: Seconds. For an array of start times, the result is an array.
        earlier: An event with the same label and target.
    """
    hold_s = earlier.hold_s if isinstance(earlier, EventCandidate) else 0.0
    tolerance_s = _MAX_SUCCESSIVE_OVERLAP_FRACTION * (earlier.end - earlier.start - hold_s)
    return start < earlier.end - tolerance_s


class _OpenEvent:
    """The completions of one event so far.

    They are averaged separately for every variant, and with and without a hold, because a mean of different boxes or of
    start times on both sides of a hold would describe neither.

    Attributes:
        candidate: The most probable of these means, with the total posterior of all.
    """

    def __init__(self, first: EventCandidate) -> None:
        self._means: dict[tuple[int, bool], EventCandidate] = {}
        self.add_completion(first)

    def add_completion(self, completion: EventCandidate) -> None:
        key = completion.motion_index, completion.hold_s > 0
        existing = self._means.get(key)
        self._means[key] = _merge_candidates(existing, completion) if existing else completion
        best = max(self._means.values(), key=lambda mean: mean.posterior)
        self.candidate = replace(best, posterior=sum(mean.posterior for mean in self._means.values()))


class CompletionAccumulator:
    """Sums the completions that are the same event: those of one label whose time spans overlap substantially.

    No hypothesis contains two overlapping events, so the sum is the probability that the event occurred.

    Args:
        model: The event model.
        hold_log: The holds of the filter whose completions are accumulated.
    """

    def __init__(self, model: EventModel, hold_log: HoldLog) -> None:
        self._label_indices = model.label_indices
        self._hold_log = hold_log
        self._open_events: list[_OpenEvent] = []

    def update(self, settled: Sequence[Completions], pending: Sequence[Completions]) -> list[EventCandidate]:
        """Accumulate completions, and return the candidates whose posterior is nearly final.

        Args:
            settled: The completions whose smoothing lag has just elapsed.
            pending: The later completions, and the events that are still in progress.
        """
        for completions in settled:
            for index in np.flatnonzero(completions.samples.weights > _MIN_COMPLETION_POSTERIOR):
                self._accumulate_candidate(self._build_candidate(completions, index))

        closed_candidates = []
        open_events = []
        for event in self._open_events:
            if self._sum_pending_mass(event.candidate, pending) < _MAX_PENDING_FRACTION * event.candidate.posterior:
                closed_candidates.append(event.candidate)
            else:
                open_events.append(event)
        self._open_events = open_events
        return [candidate for candidate in closed_candidates if candidate.posterior > _MIN_CANDIDATE_POSTERIOR]

    def _build_candidate(self, completions: Completions, index: int | np.intp) -> EventCandidate:
        """Return the event of the completed sample at ``index``."""
        state = completions.samples.state[:, index].astype(np.float64)
        end = completions.time
        start = end - state[AGE]
        hold_s = self._hold_log.compute_hold_time(start, end)
        state[[X, Y]] -= state[[VX, VY]] * (state[AGE] - hold_s) / 2
        posterior = completions.samples.weights[index]
        return EventCandidate(round(state[MODEL]), start, end, posterior, state, hold_s=hold_s)

    def _accumulate_candidate(self, new: EventCandidate) -> None:
        """Add ``new`` to the first open event that is the same event, or open it as another event."""
        for event in self._open_events:
            existing = event.candidate
            is_same_label = self._label_indices[existing.motion_index] == self._label_indices[new.motion_index]
            if is_same_label and overlaps_event(new.start, existing):
                event.add_completion(new)
                return
        self._open_events.append(_OpenEvent(new))

    def _sum_pending_mass(self, candidate: EventCandidate, pending: Sequence[Completions]) -> float:
        """Return the probability of the ``pending`` completions that would be merged into ``candidate``."""
        is_variant = self._label_indices == self._label_indices[candidate.motion_index]
        mass = 0.0
        for completions in pending:
            state = completions.samples.state
            overlaps = overlaps_event(completions.time - state[AGE], candidate)
            is_same_label = is_variant[np.rint(state[MODEL]).astype(np.int64)]
            mass += completions.samples.weights[overlaps & is_same_label].sum()
        return mass


def _merge_candidates(existing: EventCandidate, new: EventCandidate) -> EventCandidate:
    """Return the posterior-weighted mean of two candidates, with the sum of their posteriors."""
    posterior = existing.posterior + new.posterior
    fraction = new.posterior / posterior
    start = existing.start + fraction * (new.start - existing.start)
    end = existing.end + fraction * (new.end - existing.end)
    state = existing.state + fraction * (new.state - existing.state)
    hold_s = existing.hold_s + fraction * (new.hold_s - existing.hold_s)
    return EventCandidate(existing.motion_index, start, end, posterior, state, hold_s=hold_s)


class CycleSegmenter:
    """Segments a cyclic motion into consecutive cycles, starting at whatever phase it began."""

    def __init__(self, model: EventModel) -> None:
        self._motions = model.motions
        self._label_indices = model.label_indices
        self._last_cycle_end = -np.inf
        self._is_steered = model.is_steered
        self._trajectory: deque[tuple[float, Float64Array]] = deque(maxlen=_MAX_TRAJECTORY_LENGTH)
        """The time and the expected state in the recent frames of the motion."""
        self._partial_cycle: EventCandidate | None = None
        """A first cycle that is nearly complete. It is reported if the motion is lost before it completes."""
        self._peak_label_index = 0
        self._peak_posterior = 0.0
        """The maximum during the current cycle. The latest posterior would be low for a target that leaves the view."""

    def update(self, time: float, probabilities: Float64Array, expected_states: Float64Array) -> list[EventCandidate]:
        """Return the cycle that ends at this frame, if there is one.

        Args:
            time: The time of the frame, in seconds.
            probabilities: Shape (motions,): the probability that each event is in progress.
            expected_states: Shape (STATE_DIM, motions): the expected state, given each event.
        """
        best_variants, label_probabilities = select_best_variants(probabilities, self._label_indices)
        label_index = int(label_probabilities.argmax())
        motion_index = int(best_variants[label_index])
        motion = self._motions[motion_index]
        if not motion.cyclic or label_probabilities[label_index] < _MIN_CYCLIC_POSTERIOR:
            return self.finish()
        self._update_peak_posterior(label_index, label_probabilities[label_index])

        state = expected_states[:, motion_index].copy()
        period = motion.duration / state[RATE]
        start = max(time - state[AGE], self._last_cycle_end, time - _MAX_BACKLOG_CYCLES * period)
        end = min(start + period, time)
        if self._is_steered:
            # The velocity omits the camera's motion, so it does not lead back to where the target was in the image.
            self._trajectory.append((time, state.copy()))
            _, middle_state = min(self._trajectory, key=lambda point: abs(point[0] - (end - period / 2)))
            state[X : EXTENT + 1] = middle_state[X : EXTENT + 1]
        else:
            state[[X, Y]] -= state[[VX, VY]] * (time - end + period / 2)
        cycle = EventCandidate(motion_index, end - period, end, self._peak_posterior, state)
        if start + period <= time:
            self._last_cycle_end = end
            self._reset_cycle()
            return [cycle]

        is_first_cycle = cycle.start >= self._last_cycle_end
        is_nearly_complete = time - start >= MIN_TRUNCATED_PHASE * period
        stored = self._partial_cycle
        is_stored_better = stored is not None and stored.state[FIT] > _PARTIAL_CYCLE_FIT_RATIO * state[FIT]
        if is_first_cycle and is_nearly_complete and not is_stored_better:
            self._partial_cycle = cycle
        return []

    def finish(self) -> list[EventCandidate]:
        """End the motion, and return its first cycle if that was nearly complete."""
        partial_cycle = self._partial_cycle
        self._reset_cycle()
        self._trajectory.clear()
        if partial_cycle is None:
            return []
        self._last_cycle_end = partial_cycle.end
        return [partial_cycle]

    def _update_peak_posterior(self, label_index: int, posterior: float) -> None:
        if label_index != self._peak_label_index:
            self._peak_label_index = label_index
            self._peak_posterior = 0.0
        self._peak_posterior = max(posterior, self._peak_posterior)

    def _reset_cycle(self) -> None:
        self._partial_cycle = None
        self._peak_posterior = 0.0
