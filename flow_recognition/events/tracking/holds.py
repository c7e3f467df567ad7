"""Holds: a target's clock stops while it pauses within a one-shot event.

The temporal filters forget the first part of an event during a pause, and the classifier was not trained on such a
history. A target that holds therefore gets a private copy of the motion context, which skips the frames of the pause.
When the motion resumes, the classifier sees the event as if it had been performed without the pause.
"""

from collections import deque
from copy import deepcopy
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from flow_recognition.common.array_types import Float32Array
from flow_recognition.common.box import Box, compute_grid_slice
from flow_recognition.events.features.motion_context import MotionContext
from flow_recognition.events.filter.particles import FIT, PHASE, Samples
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.events.model.motion_model import MotionModel
from flow_recognition.flow.field import FlowField

DEFAULT_MAX_HOLD_S = 10.0
"""`EventModel.max_hold_s` of a newly trained model."""


@dataclass(frozen=True)
class HoldParams:
    """The constants of hold detection.

    Attributes:
        min_event_duration_s: A shorter event, such as a spoken word, never dwells.
        min_progress: The fraction of an event's total motion that must precede a hold.
        max_progress: After this fraction of its total motion, an event that stops has ended and is not delayed.
        min_probability: The minimum posterior probability of the samples that may dwell.
        min_fit: Their minimum mean single-frame probability, so that an unknown motion does not begin a hold.
        still_speed_fraction: A target is still below this fraction of its typical speed.
        resume_speed_fraction: A hold ends above this fraction of the typical speed.
        min_still_time_s: A hold begins after this time, plus the time for which the motion model itself is still.
        displacement_window_s: Flow is summed over this time, in which tremor and noise cancel.
        speed_time_constant_s: The memory of the typical speed.
        abort_probability: The probability that the motion after a hold does not continue the event.
        history_duration_s: After this time the temporal filters have forgotten a pause.
    """

    min_event_duration_s: float = 0.6
    min_progress: float = 0.2
    max_progress: float = 0.8
    min_probability: float = 0.6
    min_fit: float = 0.3
    still_speed_fraction: float = 0.2
    resume_speed_fraction: float = 0.25
    min_still_time_s: float = 0.09
    displacement_window_s: float = 0.19
    speed_time_constant_s: float = 1.0
    abort_probability: float = 0.2
    history_duration_s: float = 2.0


HOLD_PARAMS = HoldParams()
_PROFILE_POINT_COUNT = 101
_SPEED_EPSILON = 1e-12


class HoldState(Enum):
    """What a filter does in the current frame."""

    MOVING = auto()
    """It steps normally."""
    HOLDING = auto()
    """Its phase dwells."""
    RESUMING = auto()
    """It takes the first step after a hold."""
    EXPIRED = auto()
    """The hold has exceeded `EventModel.max_hold_s`, so the event is aborted."""


class SpeedMonitor:
    """Measures the speed in a target's box, relative to the recent typical speed in it."""

    def __init__(self) -> None:
        self._fields: deque[tuple[float, Float32Array]] = deque()
        self._distance = 0.0
        self._speed_weighted_distance = 0.0

    def measure_relative_speed(self, field: FlowField, box: Box, is_holding: bool) -> float:
        """Add a frame, and return its relative speed in ``box``. If ``is_holding``, the typical speed is kept."""
        speed = self._measure_speed(field, box)
        if not is_holding:
            # The mean speed is weighted by distance, so that still frames do not lower it.
            decay = np.exp(-field.interval / HOLD_PARAMS.speed_time_constant_s)
            distance = speed * field.interval
            self._distance = decay * self._distance + distance
            self._speed_weighted_distance = decay * self._speed_weighted_distance + speed * distance
        return speed * self._distance / (self._speed_weighted_distance + _SPEED_EPSILON)

    def _measure_speed(self, field: FlowField, box: Box) -> float:
        """Return the lower of the instantaneous and the net speed, summed over the cells in ``box``.

        The instantaneous speed falls without delay when the target stops. The net speed stays low during tremor.
        """
        self._fields.append((field.interval, field.to_dense_flow()))
        elapsed_s = sum(interval for interval, _ in self._fields)
        while elapsed_s - self._fields[0][0] >= HOLD_PARAMS.displacement_window_s:
            elapsed_s -= self._fields.popleft()[0]

        cells = compute_grid_slice(box.y, box.height, field.cell), compute_grid_slice(box.x, box.width, field.cell)
        displacements = [flow[cells] for _, flow in self._fields]
        instantaneous_speed = _sum_magnitudes(displacements[-1]) / field.interval
        net_speed = _sum_magnitudes(np.sum(displacements, axis=0)) / elapsed_s
        return min(instantaneous_speed, net_speed)


class HoldDetector:
    """Decides when the event of one target is held, and maintains the motion context without the pauses.

    Attributes:
        state: The decision for the current frame.
        spliced_context: The context without the frames of the holds; None if it would equal the shared context.
    """

    def __init__(self, model: EventModel) -> None:
        self._max_hold_s = model.max_hold_s
        profiles = np.array([compute_hold_profile(motion) for motion in model.motions])
        self._min_phases, self._max_phases, self._rest_times_s = profiles.T
        self._is_enabled = model.max_hold_s > 0 and bool((self._min_phases < self._max_phases).any())
        self._speed_monitor = SpeedMonitor()
        self._still_time_s = 0.0
        self._hold_start_time = -np.inf
        self._hold_end_time = -np.inf
        self.state = HoldState.MOVING
        self.spliced_context: MotionContext | None = None

    def update(self, context: MotionContext, samples: Samples, gate_box: Box | None) -> None:
        """Advance to the current frame of the shared ``context``.

        Args:
            context: The context that all filters share.
            samples: The posterior of the previous frame.
            gate_box: The target's box, or None if the filter is inactive.
        """
        if self._is_enabled:
            self.state = self._compute_state(context.field, samples, gate_box)
            self._update_spliced_context(context)

    def _compute_state(self, field: FlowField, samples: Samples, gate_box: Box | None) -> HoldState:
        if gate_box is None:
            self._speed_monitor = SpeedMonitor()
            self._still_time_s = 0.0
            return HoldState.MOVING

        is_holding = self.state is HoldState.HOLDING
        relative_speed = self._speed_monitor.measure_relative_speed(field, gate_box, is_holding)
        if is_holding:
            if relative_speed > HOLD_PARAMS.resume_speed_fraction:
                return HoldState.RESUMING
            is_expired = field.time - self._hold_start_time > self._max_hold_s
            return HoldState.EXPIRED if is_expired else HoldState.HOLDING

        is_still = relative_speed < HOLD_PARAMS.still_speed_fraction
        self._still_time_s = self._still_time_s + field.interval if is_still else 0.0
        if is_still and self._can_hold(samples):
            self._hold_start_time = field.time
            self._still_time_s = 0.0
            return HoldState.HOLDING
        return HoldState.MOVING

    def _can_hold(self, samples: Samples) -> bool:
        """Return whether ``samples`` are confidently in the middle of an event that does not explain the stillness."""
        motion_indices = samples.motion_indices
        phases = samples.state[PHASE]
        is_in_middle = (phases > self._min_phases[motion_indices]) & (phases < self._max_phases[motion_indices])
        is_overdue = self._still_time_s > HOLD_PARAMS.min_still_time_s + self._rest_times_s[motion_indices]
        weights = samples.weights * (is_in_middle & is_overdue)
        probability = weights.sum()
        has_good_fit = weights @ samples.state[FIT] > HOLD_PARAMS.min_fit * probability
        return bool(probability > HOLD_PARAMS.min_probability and has_good_fit)

    def _update_spliced_context(self, context: MotionContext) -> None:
        field = context.field
        if self.state is HoldState.HOLDING:
            self._hold_end_time = field.time
            if self.spliced_context is None:
                self.spliced_context = deepcopy(context)
            else:
                # A field of no duration applies only the ego-motion, which keeps the history aligned with the scene.
                empty_field = FlowField.create_empty(field.time, 0.0, field.size, field.cell)
                self.spliced_context.update(replace(empty_field, camera=field.camera), context.prior)
        elif self.state is HoldState.EXPIRED or field.time - self._hold_end_time > HOLD_PARAMS.history_duration_s:
            self.spliced_context = None
        elif self.spliced_context:
            self.spliced_context.update(field, context.prior)


def compute_hold_profile(motion: MotionModel) -> tuple[float, float, float]:
    """Return the range of phases in which ``motion`` may be held, and the seconds for which it is itself still in it.

    The range is defined by the distance covered, so that a still end of the trained event is outside it. It is empty
    for a cyclic or a short event.
    """
    if motion.cyclic or motion.duration < HOLD_PARAMS.min_event_duration_s:
        return 0.0, 0.0, 0.0
    phases = np.linspace(0, 1, _PROFILE_POINT_COUNT)
    speeds = np.linalg.norm(motion.interpolate_coefficients(phases), axis=1).astype(np.float64) + _SPEED_EPSILON
    progress = np.cumsum(speeds) / speeds.sum()
    min_phase, max_phase = np.interp([HOLD_PARAMS.min_progress, HOLD_PARAMS.max_progress], progress, phases)

    typical_speed = speeds @ speeds / speeds.sum()
    is_still = speeds < HOLD_PARAMS.still_speed_fraction * typical_speed
    rest_fraction = np.mean(is_still & (phases > min_phase) & (phases < max_phase))
    return float(min_phase), float(max_phase), float(rest_fraction * motion.duration)


def _sum_magnitudes(vectors: Float32Array) -> float:
    return float(np.sqrt(vectors[..., 0] ** 2 + vectors[..., 1] ** 2).sum())
