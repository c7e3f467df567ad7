"""The result types of the event tracker."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from flow_recognition.common.array_types import Float32Array, Float64Array
from flow_recognition.common.box import Box
from flow_recognition.events.filter.particles import (
    EXTENT,
    MIN_DIVISOR,
    PHASE,
    RATE,
    Samples,
    X,
    Y,
)
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.events.model.motion_model import MotionModel
from flow_recognition.events.tracking.expected_flow import compute_expected_flow


@dataclass(frozen=True)
class Event:
    """A completed event, or one cycle of a cyclic event.

    Attributes:
        label: The name of the event.
        start: The start time, in seconds.
        end: The end time, in seconds.
        box: The target's box at the middle of the event, in source pixels.
        probability: The calibrated probability that the event occurred.
        track: The id of the target's track. All cycles of a cyclic motion have the same one.
        person: The id of the person who made it, if the position prior has ids.
    """

    label: str
    start: float
    end: float
    box: Box
    probability: float
    track: int
    person: str | None = None


@dataclass(frozen=True)
class EventStart:
    """The announcement of an event in progress.

    It is closed by exactly one later `Event` or `EventAbort` with the same track and label. A track has at most one
    open start. A cyclic motion starts once: its first cycle closes the start, and its later cycles have no start.

    Attributes:
        label: The name of the event.
        start: The estimated time at which the event began, in seconds.
        time: The time of the announcement, in seconds.
        box: The target's box at ``time``, in source pixels.
        probability: The calibrated probability that this event is occurring.
        track: The id of the target's track.
        person: The id of the person who is making it, if the position prior has ids.
    """

    label: str
    start: float
    time: float
    box: Box
    probability: float
    track: int
    person: str | None = None


@dataclass(frozen=True)
class EventAbort:
    """The withdrawal of an `EventStart`. All attributes but ``time``, the time of the abort, are those of the start."""

    label: str
    start: float
    time: float
    box: Box
    probability: float
    track: int
    person: str | None = None


type EventNotification = Event | EventStart | EventAbort


@dataclass(frozen=True)
class Track:
    """A target's most probable event in progress, with its expected state.

    Attributes:
        id: The track id, from 1.
        label: The name of the event.
        start: The start time of the event, in seconds.
        box: The target's current box, in source pixels.
        probability: The posterior probability that the event is in progress.
        phase: The position in the event, from 0 to 1.
        rate: The speed of the phase, relative to the training examples.
        amplitude: The magnitude of the flow, relative to the training examples.
        mirrored: Whether the event is the mirror image of the trained one.
        posterior: The target's full posterior.
        person: The id of the person, if the position prior has ids.
    """

    id: int
    label: str
    start: float
    box: Box
    probability: float
    phase: float
    rate: float
    amplitude: float
    mirrored: bool
    posterior: "Posterior" = field(compare=False, repr=False)
    person: str | None = None


@dataclass(frozen=True)
class Posterior:
    """The posterior of one target after a frame. The labels are in the order of ``model.labels``.

    Attributes:
        model: The event model.
        time: The time of the frame, in seconds.
        interval: Seconds since the previous frame.
        samples: The weighted samples.
        probabilities: Shape (labels,): the probability that each event is in progress. With `none` they sum to 1.
        expected: Shape (STATE_DIM, labels): the expected state, given each event. For the phase, use `phases`.
    """

    model: EventModel
    time: float
    interval: float
    samples: Samples
    probabilities: Float64Array
    expected: Float64Array

    @property
    def none(self) -> float:
        """The probability that no event is in progress."""
        return max(1 - float(self.probabilities.sum()), 0.0)

    @property
    def effective_sample_size(self) -> float:
        """The squared sum of the weights over the sum of their squares; 0 without samples."""
        weights = self.samples.weights
        return float(weights.sum() ** 2 / max(float(weights @ weights), MIN_DIVISOR))

    @cached_property
    def phases(self) -> Float64Array:
        """Shape (labels,): the expected phase, given each event's most probable variant; a circular mean if cyclic."""
        return np.array([compute_expected_phase(*self.select_map_variant(label)) for label in self.model.labels])

    @cached_property
    def completions(self) -> Float64Array:
        """Shape (labels,): the probability that an event or cycle ends within a frame, p(mu*) of section 6.1."""
        state = self.samples.state
        motion_indices = self.samples.motion_indices
        durations = np.array([motion.duration for motion in self.model.motions])
        next_phases = state[PHASE] + state[RATE] * self.interval / durations[motion_indices]
        completing_weights = self.samples.weights * (next_phases >= 1)
        label_indices = self.model.label_indices[motion_indices]
        return np.bincount(label_indices, completing_weights, len(self.model.labels)).astype(np.float64)

    def select_map_variant(self, label: str) -> tuple[MotionModel, Samples]:
        """Return the most probable motion model of ``label``, and its samples.

        Phases, coefficients and windows are not comparable between variants, so they are averaged within this one.
        """
        motion_indices = self.samples.motion_indices
        motion_probabilities = np.bincount(motion_indices, self.samples.weights, len(self.model.motions))
        variant_indices = np.flatnonzero(self.model.label_indices == self.model.labels.index(label))
        map_index = variant_indices[motion_probabilities[variant_indices].argmax()]
        return self.model.motions[map_index], self.samples.select(motion_indices == map_index)

    def expected_flow(self, label: str) -> tuple[Box, Float32Array]:
        """Return the expected window and the expected flow E[u] in it, given the most probable variant of ``label``.

        Returns:
            The window in source pixels, and the flow with shape (2, side, side) in source pixels per second.
        """
        motion, samples = self.select_map_variant(label)
        state = samples.state
        conditional_weights = samples.weights / max(samples.weights.sum(), MIN_DIVISOR)
        flow = compute_expected_flow(self.model, motion, state, conditional_weights)
        x, y, extent = state[[X, Y, EXTENT]] @ conditional_weights
        width_per_extent = self.model.aspect**0.5
        return Box(x, y, extent * width_per_extent, extent / width_per_extent), flow


@dataclass(frozen=True)
class Estimate(Posterior):
    """The tracker's output for one frame.

    The inherited posterior is that of the first track or, without a track, of the filter most likely to have an event.

    Attributes:
        tracks: The confirmed events in progress, oldest target first.
        events: The events that are reported at this frame.
        started: The events that are announced at this frame.
        aborted: The starts that are withdrawn at this frame. The order within a frame is aborted, events, started.
    """

    tracks: tuple[Track, ...]
    events: tuple[Event, ...]
    started: tuple[EventStart, ...] = ()
    aborted: tuple[EventAbort, ...] = ()

    @property
    def notifications(self) -> tuple[EventNotification, ...]:
        """The aborts, the events and the starts of this frame, in the order in which they apply."""
        return *self.aborted, *self.events, *self.started

    @property
    def samples_by_track(self) -> dict[int, Samples]:
        """The samples of every track, by id. Without a track, the inherited samples are under the key 0."""
        return {track.id: track.posterior.samples for track in self.tracks} or {0: self.samples}


def compute_expected_phase(motion: MotionModel, samples: Samples) -> float:
    """Return the weighted mean phase of ``samples``; the circular mean if ``motion`` is cyclic."""
    phases = samples.state[PHASE]
    weights = samples.weights
    if motion.cyclic:
        angles = np.float32(2 * np.pi) * phases
        mean_angle = np.arctan2(weights @ np.sin(angles), weights @ np.cos(angles))
        return float(mean_angle / (2 * np.pi) % 1)
    return float(weights @ phases / max(weights.sum(), MIN_DIVISOR))


def compute_event_box(motion: MotionModel, state: Float64Array) -> Box:
    """Return the reported box of ``motion`` at ``state``, which has shape (STATE_DIM,), in source pixels."""
    width, height = motion.box
    return Box(float(state[X]), float(state[Y]), float(width * state[EXTENT]), float(height * state[EXTENT]))
