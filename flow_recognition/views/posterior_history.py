"""The history of the event posterior and of the object beliefs, in bounded memory, for plotting."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from heapq import nlargest
from typing import TYPE_CHECKING

import numpy as np

from flow_recognition.common.array_types import Float32Array, Float64Array
from flow_recognition.events.filter.particles import AMPLITUDE, PHASE, X, Y
from flow_recognition.events.tracking.results import Estimate, Event, compute_expected_phase

if TYPE_CHECKING:  # An event plot does not need the object recognizer.
    from flow_recognition.objects.tracking.recognizer import Belief
_BIN_COUNT = 48
_MAX_EVENTS_PER_COLUMN = 4
_MIN_WEIGHT_SUM = 1e-300


@dataclass(frozen=True)
class PosteriorColumn:
    """A summary of the posterior over consecutive frames.

    Attributes:
        time: The time of the last frame, in seconds.
        frame_count: The number of frames.
        probabilities: (labels,), the mean probability of each label.
        completions: (labels,), the peak completion probability of each label.
        marginals: (3, bins), histograms of phase, x and y. Each sums to the probability of any event.
        map_index: The index of the maximum a posteriori (MAP) label.
        phase: The expected phase, given the MAP label's most probable variant.
        coefficients: The expected basis coefficients, given the MAP label's most probable variant.
        events: The most probable events that were detected in these frames.
    """

    time: float
    frame_count: int
    probabilities: Float64Array
    completions: Float64Array
    marginals: Float64Array
    map_index: int
    phase: float
    coefficients: Float32Array
    events: tuple[Event, ...]

    @classmethod
    def from_estimate(cls, estimate: Estimate, image_size: tuple[int, int]) -> "PosteriorColumn":
        """Return the summary of one frame. `image_size` is its width and height, in pixels."""
        samples = estimate.samples
        upper_limits = np.array([1, *image_size], np.float32)
        normalized_states = samples.state[[PHASE, X, Y]] / upper_limits[:, None]
        bin_indices = np.clip(normalized_states * _BIN_COUNT, 0, _BIN_COUNT - 1).astype(np.int64)
        marginals = np.array([np.bincount(indices, samples.weights, _BIN_COUNT) for indices in bin_indices], float)

        map_index = int(estimate.probabilities.argmax())
        map_motion, map_samples = estimate.select_map_variant(estimate.model.labels[map_index])
        conditional_weights = map_samples.weights / max(map_samples.weights.sum(), _MIN_WEIGHT_SUM)
        weighted_amplitudes = conditional_weights * map_samples.state[AMPLITUDE]
        coefficients = weighted_amplitudes @ map_motion.interpolate_coefficients(map_samples.state[PHASE])
        return cls(
            time=estimate.time,
            frame_count=1,
            probabilities=estimate.probabilities.copy(),
            completions=estimate.completions,
            marginals=marginals,
            map_index=map_index,
            phase=compute_expected_phase(map_motion, map_samples),
            coefficients=coefficients.astype(np.float32),
            events=estimate.events,
        )


def _merge_columns(earlier: PosteriorColumn, later: PosteriorColumn) -> PosteriorColumn:
    """Return the summary of two adjacent columns.

    Distributions are averaged. A completion lasts one frame, which an average would hide, so its peak is kept.
    """
    frame_count = earlier.frame_count + later.frame_count
    probability_sums = earlier.frame_count * earlier.probabilities + later.frame_count * later.probabilities
    marginal_sums = earlier.frame_count * earlier.marginals + later.frame_count * later.marginals
    most_confident = max(earlier, later, key=lambda column: column.probabilities.max())
    events = nlargest(_MAX_EVENTS_PER_COLUMN, earlier.events + later.events, key=lambda event: event.probability)
    return PosteriorColumn(
        time=later.time,
        frame_count=frame_count,
        probabilities=probability_sums / frame_count,
        completions=np.maximum(earlier.completions, later.completions),
        marginals=marginal_sums / frame_count,
        map_index=most_confident.map_index,
        phase=most_confident.phase,
        coefficients=most_confident.coefficients,
        events=tuple(events),
    )


class PosteriorHistory:
    """Posterior summaries, initially one per frame. Adjacent pairs merge whenever there are `capacity` columns.

    Attributes:
        labels: The model's labels.
        columns: The summaries, oldest first.
        start_time: The time of the first frame, in seconds.
        image_size: The width and height of the first frame, in pixels.
    """

    def __init__(self, labels: list[str], capacity: int = 2048) -> None:
        self.labels = labels
        self.columns: list[PosteriorColumn] = []
        self.start_time = 0.0
        self.image_size = (1, 1)
        self._capacity = capacity + capacity % 2  # Merging in pairs needs an even count.
        self._frames_per_column = 1

    def add_estimate(self, estimate: Estimate, image_size: tuple[int, int]) -> None:
        """Append one frame's estimate. `image_size` is the frame's width and height, in pixels."""
        column = PosteriorColumn.from_estimate(estimate, image_size)
        if not self.columns:
            self.start_time = estimate.time
            self.image_size = image_size
        elif self.columns[-1].frame_count < self._frames_per_column:
            column = _merge_columns(self.columns.pop(), column)
        elif len(self.columns) == self._capacity:
            pairs = zip(self.columns[::2], self.columns[1::2], strict=True)
            self.columns = [_merge_columns(earlier, later) for earlier, later in pairs]
            self._frames_per_column *= 2
        self.columns.append(column)


class BeliefHistory:
    """An evenly spaced subsample of a belief stream. The stride doubles whenever `capacity` beliefs are exceeded.

    Attributes:
        beliefs: The stored beliefs, oldest first, without their detections.
        latest_time: The time of the latest belief in seconds, whether or not it was stored.
    """

    def __init__(self, capacity: int = 2048) -> None:
        self.beliefs: list[Belief] = []
        self.latest_time = 0.0
        self._capacity = capacity

    def record_beliefs(self, beliefs: Iterable["Belief"]) -> Iterator["Belief"]:
        """Yield `beliefs` unchanged, and store a subsample of them."""
        stride = 1
        for index, belief in enumerate(beliefs):
            self.latest_time = belief.time
            if index % stride == 0:
                self.beliefs.append(_strip_detections(belief))
            if len(self.beliefs) > self._capacity:
                self.beliefs = self.beliefs[::2]
                stride *= 2
            yield belief


def _strip_detections(belief: "Belief") -> "Belief":
    """Return a copy of `belief` without detections, whose masks would take most of the memory."""
    others = tuple(replace(other, detection=None) for other in belief.others)
    return replace(belief, detection=None, others=others)
