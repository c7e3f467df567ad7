"""Data association of filters with track ids, which persist while a target is idle or briefly occluded."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from flow_recognition.common.array_types import Float64Array
from flow_recognition.common.association import solve_assignment
from flow_recognition.common.box import Box, predict_box
from flow_recognition.flow.field import FlowField

# How long a track that is not observed can still be associated.
_STATIONARY_TRACK_TIMEOUT_S = 30.0
_MOVING_TRACK_TIMEOUT_S = 2.0
_TENTATIVE_TRACK_TIMEOUT_S = 0.5
_MIN_CONFIRMED_AGE_S = 0.5
"""A track that was observed for less time is tentative."""
_TRACK_DELETION_DELAY_S = 1
"""A track is stored for this long after its timeout, because its events are reported after a lag."""

_MIN_MOVING_SPEED_HEIGHTS_PER_S = 0.15
_VELOCITY_TIME_CONSTANT_S = 0.5
"""The velocity is low-pass filtered, because a filter's estimate degrades just before it loses its target."""

_ASSOCIATION_GATE = 1
"""The limit of the association cost, whose unit is the size of a box."""
_MIN_GATE_WIDTH_HEIGHTS = 0.7
_REVERSAL_COST = 0.5
_CONTINUITY_FRAMES = 1.5
"""A track that was observed within this many frame intervals is being tracked without interruption."""


@dataclass(frozen=True)
class TargetObservation:
    """One filter's estimate of its target.

    Attributes:
        filter_id: The filter that made the observation.
        time: Seconds.
        box: Source pixels.
        velocity: Source pixels per second.
    """

    filter_id: int
    time: float
    box: Box
    velocity: Float64Array


@dataclass
class TrackState:
    """The latest observation of one track.

    Attributes:
        filter_id: The filter that observed it.
        first_time: The time of the first observation, in seconds.
        last_time: The time of the latest observation, in seconds.
        box: The box, in source pixels of the current frame.
        velocity: The smoothed velocity, in source pixels per second.
    """

    filter_id: int
    first_time: float
    last_time: float
    box: Box
    velocity: Float64Array

    @property
    def timeout_s(self) -> float:
        """How long after ``last_time`` the track can be associated."""
        if self.last_time - self.first_time < _MIN_CONFIRMED_AGE_S:
            return _TENTATIVE_TRACK_TIMEOUT_S
        is_moving = math.hypot(*self.velocity) > _MIN_MOVING_SPEED_HEIGHTS_PER_S * self.box.height
        return _MOVING_TRACK_TIMEOUT_S if is_moving else _STATIONARY_TRACK_TIMEOUT_S

    def is_reversed_by(self, velocity: Float64Array) -> bool:
        """Return whether ``velocity`` is a significant motion against the track's direction."""
        min_speed = _MIN_MOVING_SPEED_HEIGHTS_PER_S * self.box.height
        return bool(self.velocity @ velocity < -(min_speed**2))

    def compute_association_cost(self, observation: TargetObservation) -> float:
        """Return the distance from the constant-velocity prediction in box sizes, plus a cost for a reversal."""
        elapsed_s = min(observation.time - self.last_time, _MOVING_TRACK_TIMEOUT_S)
        predicted_box = predict_box(self.box, self.velocity, elapsed_s)
        box = observation.box
        height = max(box.height, predicted_box.height)
        width = max(box.width, predicted_box.width, _MIN_GATE_WIDTH_HEIGHTS * height)
        distance = math.hypot((box.x - predicted_box.x) / width, (box.y - predicted_box.y) / height)
        return distance + _REVERSAL_COST * self.is_reversed_by(observation.velocity)

    def update(self, observation: TargetObservation) -> None:
        """Record an observation. A reversal resets the velocity filter."""
        velocity = observation.velocity
        elapsed_s = max(observation.time - self.last_time, 0)
        decay = 0 if self.is_reversed_by(velocity) else math.exp(-elapsed_s / _VELOCITY_TIME_CONSTANT_S)
        self.filter_id = observation.filter_id
        self.last_time = observation.time
        self.box = observation.box
        self.velocity = velocity + decay * (self.velocity - velocity)


class TrackIdAssigner:
    """Assigns track ids by optimal assignment of the filters' observations to the tracks.

    A filter exists only while its target is active, so one track may be observed by several filters in turn.

    Attributes:
        last_track_id: The highest id that has been issued. Ids start at 1.
    """

    def __init__(self, last_track_id: int = 0) -> None:
        self.last_track_id = last_track_id
        self._tracks: dict[int, TrackState] = {}
        self._continuity_start_time = -math.inf
        self._live_filter_ids: Collection[int] = ()

    def update(self, field: FlowField, live_filter_ids: Collection[int]) -> None:
        """Advance to the frame of ``field``: delete the expired tracks, and compensate the others for ego-motion."""
        self._live_filter_ids = live_filter_ids
        self._continuity_start_time = field.time - _CONTINUITY_FRAMES * field.interval
        self._tracks = {
            track_id: track
            for track_id, track in self._tracks.items()
            if field.time - track.last_time < track.timeout_s + _TRACK_DELETION_DELAY_S
        }
        for track in self._tracks.values():
            track.box = field.warp_box(track.box)

    def find_track_id(self, filter_id: int, min_time: float) -> int | None:
        """Return the id of the track that the filter observed last, or None if that was before ``min_time``."""
        track_ids = [
            track_id
            for track_id, track in self._tracks.items()
            if track.filter_id == filter_id and track.last_time >= min_time
        ]
        return max(track_ids, key=lambda track_id: self._tracks[track_id].last_time, default=None)

    def assign_track_ids(self, observations: Sequence[TargetObservation]) -> list[int]:
        """Associate simultaneous observations of different filters with tracks, update those, and return their ids.

        A filter keeps its track unless its velocity reverses, which means that it has switched to a crossing target.
        The other observations are assigned to the available tracks, or start new ones.
        """
        track_ids_by_filter = {}
        unassigned_observations = []
        for observation in observations:
            track_id = self.find_track_id(observation.filter_id, self._continuity_start_time)
            if track_id is None or self._tracks[track_id].is_reversed_by(observation.velocity):
                unassigned_observations.append(observation)
            else:
                track_ids_by_filter[observation.filter_id] = track_id
        track_ids_by_filter |= self._associate_observations(unassigned_observations)

        track_ids = []
        for observation in observations:
            track_id = track_ids_by_filter.get(observation.filter_id) or self._create_track(observation)
            self._tracks[track_id].update(observation)
            track_ids.append(track_id)
        return track_ids

    def _associate_observations(self, observations: Sequence[TargetObservation]) -> dict[int, int]:
        """Return the track id by filter id, for those ``observations`` that match an available track."""
        # These filters have lost or left their tracks, so two of them may exchange tracks.
        tracking_filter_ids = set(self._live_filter_ids) - {observation.filter_id for observation in observations}
        costs = np.full((len(observations), len(self._tracks)), np.inf)
        for observation_index, observation in enumerate(observations):
            for track_index, track in enumerate(self._tracks.values()):
                if self._is_available(track, observation, tracking_filter_ids):
                    costs[observation_index, track_index] = track.compute_association_cost(observation)

        track_ids = list(self._tracks)
        return {
            observations[observation_index].filter_id: track_ids[track_index]
            for observation_index, track_index in solve_assignment(costs, _ASSOCIATION_GATE).items()
        }

    def _is_available(self, track: TrackState, observation: TargetObservation, tracking_filter_ids: set[int]) -> bool:
        """Return whether ``track`` is from the observation's filter, or is neither being tracked nor timed out."""
        if track.filter_id == observation.filter_id:
            return True
        is_tracked = track.filter_id in tracking_filter_ids and track.last_time >= self._continuity_start_time
        return not is_tracked and observation.time - track.last_time < track.timeout_s

    def _create_track(self, observation: TargetObservation) -> int:
        """Start a track at ``observation``, and return its id."""
        self.last_track_id += 1
        self._tracks[self.last_track_id] = TrackState(
            filter_id=observation.filter_id,
            first_time=observation.time,
            last_time=observation.time,
            box=observation.box,
            velocity=observation.velocity,
        )
        return self.last_track_id
