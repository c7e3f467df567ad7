"""Data association of tracks and events with the persons of a position prior that has ids."""

import math
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import replace

from flow_recognition.common.box import Box, compute_centre_distance, compute_gaps, get_longest_side
from flow_recognition.events.annotations.position_prior import PriorBoxes
from flow_recognition.events.likelihoods.registry import get_likelihood_type
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.events.tracking.results import Event, Track

_HISTORY_DURATION_S = 15.0
"""An event is associated with the boxes at its middle, and may be reported after a hold of 10 s."""
_BOX_TIMEOUT_S = 1.0
"""A person's box applies to results within this time, which bridges the frames in which the detector misses them."""
_MAX_REACH_SIZES = 0.4
"""The maximum distance of a result's centre from a person's box, relative to its longest side: an arm's length."""
_CENTRE_DISTANCE_WEIGHT = 0.25
"""The weight of the distance between the centres, which decides between overlapping persons."""
_SWITCH_COST = 0.05
"""The cost of changing the person of a track, so that the id does not alternate between adjacent persons."""


def select_target_box(prior: PriorBoxes, model: EventModel) -> Box | None:
    """Return the box to which ``prior`` confines the position and the scale of the samples, if there is one.

    A person's box does not give the window of a gesture. Only the brightness likelihood, which has one target and
    depends on a position prior, is confined to the first person.
    """
    if not isinstance(prior, Mapping):
        return prior
    return next(iter(prior.values()), None) if get_likelihood_type(model).max_targets == 1 else None


class PersonAssigner:
    """Sets the ``person`` of results, and drops those that are out of every person's reach.

    Results at a time without any person's box pass unchanged.
    """

    def __init__(self) -> None:
        self._time = 0.0
        self._history: deque[tuple[float, Mapping[str, Box]]] = deque()
        self._persons_by_track: dict[int, str | None] = {}

    def update(self, time: float, prior: PriorBoxes) -> None:
        """Record the position prior of the frame at ``time`` (seconds)."""
        self._time = time
        if isinstance(prior, Mapping) and prior:
            self._history.append((time, dict(prior)))
        while self._history and time - self._history[0][0] > _HISTORY_DURATION_S:
            self._history.popleft()

    def assign_tracks(self, tracks: Iterable[Track]) -> tuple[Track, ...]:
        """Return the tracks of the current frame with their persons."""
        boxes = self._find_boxes(self._time)
        if not boxes:
            return tuple(tracks)
        assigned = [replace(track, person=self._select_person(track.box, track.id, boxes)) for track in tracks]
        self._persons_by_track = {track.id: track.person for track in assigned}
        return tuple(track for track in assigned if track.person is not None)

    def assign_events(self, events: Iterable[Event]) -> list[Event]:
        """Return ``events`` with their persons."""
        assigned = []
        for event in events:
            boxes = self._find_boxes((event.start + event.end) / 2)
            person = self._select_person(event.box, event.track, boxes)
            if person is not None or not boxes:
                assigned.append(replace(event, person=person))
        return assigned

    def _find_boxes(self, time: float) -> dict[str, Box]:
        """Return for every person the box that is nearest to ``time``, within `_BOX_TIMEOUT_S`."""
        records = [record for record in self._history if abs(record[0] - time) <= _BOX_TIMEOUT_S]
        boxes: dict[str, Box] = {}
        for _, record_boxes in sorted(records, key=lambda record: abs(record[0] - time), reverse=True):
            boxes.update(record_boxes)
        return boxes

    def _select_person(self, box: Box, track_id: int, boxes: Mapping[str, Box]) -> str | None:
        """Return the person with the lowest association cost, or None if ``box`` is out of everybody's reach."""
        costs = {}
        for person, person_box in boxes.items():
            size = get_longest_side(person_box)
            gap = _compute_outside_distance(box, person_box) / size
            if gap <= _MAX_REACH_SIZES:
                centre_cost = _CENTRE_DISTANCE_WEIGHT * compute_centre_distance(box, person_box) / size
                costs[person] = gap + centre_cost + _SWITCH_COST * (person != self._persons_by_track.get(track_id))
        return min(costs, key=costs.__getitem__, default=None)


def _compute_outside_distance(box: Box, container: Box) -> float:
    """Return the distance of the centre of ``box`` from ``container``; 0 inside it."""
    gap_x, gap_y = compute_gaps(replace(box, width=0, height=0), container)
    return math.hypot(max(gap_x, 0), max(gap_y, 0))
