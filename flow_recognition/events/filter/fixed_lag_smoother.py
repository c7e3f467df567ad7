"""Fixed-lag smoothing: the probability of every recent completion, given the frames that came after it.

Between two events, every hypothesis passes through one of the two *renewal states* of a frame: "an event completed in
this frame" or "no event" (null). A sample records only the renewal state from which it was born, and every renewal
state records its *backward weights*: the fraction of its mass that came from each earlier one. Passing the current
weights back through these gives the exact smoothed posterior, without storing the ancestry of any sample.

Renewal states are indexed backwards from the current frame: 0 is its null state, 1 its completion state, 2 the null
state of the previous frame, and so on.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from flow_recognition.common.array_types import Float64Array, IndexArray
from flow_recognition.events.filter.birth_proposal import COMPLETION_ORIGIN, PREVIOUS_NULL_ORIGIN
from flow_recognition.events.filter.condensation import TerminatedMass
from flow_recognition.events.filter.dynamics import RENEWAL_STATES_PER_FRAME
from flow_recognition.events.filter.particles import MIN_DIVISOR, ORIGIN, Samples

_NULL_ORIGIN = 0
_RENEWAL_STATE_COUNT = 1024
"""Older renewal states are beyond any lag, so they share the last index."""
_MAX_FRAME_COUNT = _RENEWAL_STATE_COUNT // RENEWAL_STATES_PER_FRAME - 1
_MIN_COMPLETION_FRACTION = 1e-4
"""A completion with a smaller fraction of its frame's completed mass is discarded."""


@dataclass(frozen=True)
class Completions:
    """The events that completed at ``time`` (seconds): one sample for every motion model and origin."""

    time: float
    samples: Samples


@dataclass(frozen=True)
class _FrameRecord:
    """The backward weights of one frame's two renewal states.

    Attributes:
        completions: Weighted by their fraction of the completion state's mass.
        null_backward_weights: The fractions of the null state's mass, by origin relative to this frame.
    """

    completions: Completions
    null_backward_weights: Float64Array


class FixedLagSmoother:
    """Smooths the completions of one `Condensation` filter."""

    def __init__(self, succession_probability: float) -> None:
        self._succession_probability = succession_probability
        self._records: deque[_FrameRecord] = deque(maxlen=_MAX_FRAME_COUNT)

    def record_step(self, time: float, terminated: TerminatedMass) -> None:
        """Store the result of the filter step at ``time`` (seconds)."""
        null_inflow = _sum_weights_by_origin(terminated.stopped)
        null_inflow[COMPLETION_ORIGIN] += terminated.completed.weights.sum() * (1 - self._succession_probability)
        null_inflow[PREVIOUS_NULL_ORIGIN] += terminated.null_mass
        null_backward_weights = null_inflow / max(null_inflow.sum(), MIN_DIVISOR)
        completions = Completions(time, _merge_completions(terminated.completed))
        self._records.append(_FrameRecord(completions, null_backward_weights))

    def smooth_completions(self, samples: Samples, null_probability: float) -> list[Completions]:
        """Return the completions of every stored frame, oldest first, weighted by their smoothed probability.

        ``samples`` and ``null_probability`` are the filter's current posterior.
        """
        probabilities = np.zeros(RENEWAL_STATES_PER_FRAME * len(self._records) + _RENEWAL_STATE_COUNT)
        probabilities[:_RENEWAL_STATE_COUNT] = _sum_weights_by_origin(samples)
        probabilities[_NULL_ORIGIN] += null_probability

        smoothed = []
        for frames_ago, record in enumerate(reversed(self._records)):
            # A view in which the renewal states are indexed relative to the record's frame.
            offset = RENEWAL_STATES_PER_FRAME * frames_ago
            relative = probabilities[offset : offset + _RENEWAL_STATE_COUNT]
            relative += relative[_NULL_ORIGIN] * record.null_backward_weights
            recorded = record.completions.samples
            completed = Samples(recorded.state, recorded.weights * relative[COMPLETION_ORIGIN])
            if len(completed):
                relative += _sum_weights_by_origin(completed)
            smoothed.append(Completions(record.completions.time, completed))
        return smoothed[::-1]

    def discard_oldest(self, frame_count: int) -> None:
        """Remove the oldest ``frame_count`` frames."""
        for _ in range(frame_count):
            self._records.popleft()


def _get_origins(samples: Samples) -> IndexArray:
    """Return the index of the renewal state from which every sample was born."""
    return np.asarray(np.minimum(np.rint(samples.state[ORIGIN]), _RENEWAL_STATE_COUNT - 1), np.int64)


def _sum_weights_by_origin(samples: Samples) -> Float64Array:
    return np.bincount(_get_origins(samples), samples.weights, _RENEWAL_STATE_COUNT).astype(np.float64)


def _merge_completions(completed: Samples) -> Samples:
    """Return the mean sample of every motion model and origin, weighted by its fraction of the total mass."""
    if not completed.weights.sum() > 0:
        return Samples.empty()
    keys = completed.motion_indices * _RENEWAL_STATE_COUNT + _get_origins(completed)
    unique_keys, groups = np.unique(keys, return_inverse=True)
    masses, mean_states = completed.compute_group_means(groups, len(unique_keys))
    fractions = masses / masses.sum()
    merged = Samples(np.ascontiguousarray(mean_states, np.float32), fractions)
    return merged.select(fractions > _MIN_COMPLETION_FRACTION)
