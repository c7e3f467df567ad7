"""Early triggers: announce an event in progress once, and close the start with its event or with an abort."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from flow_recognition.events.filter.particles import FIT
from flow_recognition.events.model.start_calibration import StartEvidence
from flow_recognition.events.tracking.filter_bank import INACTIVE_TIMEOUT_S
from flow_recognition.events.tracking.results import Event, EventAbort, EventStart, Track
from flow_recognition.events.tracking.track_confirmation import MAX_DETECTION_NULL_PROBABILITY
from flow_recognition.settings import TrackerSettings

_MIN_DETECTION_TIME_S = 0.055
"""An event must have been detected for this time without interruption, which takes at least two frames."""

type RepeatPredicate = Callable[[Event, Sequence[Event]], bool]
"""Returns whether an event is the same occurrence as a reported event, or as one of the given ones."""


@dataclass
class _Activity:
    """The frames in which one label is the most probable event of one track.

    Attributes:
        last_time: The time of the latest of them, in seconds.
        detection_start_time: The start of the current run of detections, in seconds; None if it is not detected.
        has_completed_cycle: Whether it is a cyclic motion of which a cycle has been reported.
    """

    last_time: float
    detection_start_time: float | None = None
    has_completed_cycle: bool = False


def compute_start_evidence(track: Track) -> StartEvidence:
    """Return the inputs of `StartCalibration` for the event of ``track``."""
    posterior = track.posterior
    motion, _ = posterior.select_map_variant(track.label)
    fit_score = float(posterior.expected[FIT, posterior.model.labels.index(track.label)])
    # A cyclic motion begins at any phase.
    progress = (posterior.time - track.start) * track.rate / motion.duration if motion.cyclic else track.phase
    return StartEvidence(fit_score, progress, float(posterior.probabilities.sum()) - track.probability)


class StartDetector:
    """Keeps at most one open start for every track, so that the track id identifies it."""

    def __init__(self) -> None:
        self._open_starts: dict[int, EventStart] = {}
        self._activities: dict[tuple[int, str], _Activity] = {}
        self._aborts: list[EventAbort] = []

    def close_starts(self, time: float, events: Sequence[Event], cyclic_labels: Collection[str]) -> None:
        """Close the starts of the tracks of ``events``, which are reported at ``time``. One of another label aborts."""
        for event in events:
            start = self._open_starts.get(event.track)
            if start and start.label == event.label:
                del self._open_starts[event.track]
            if event.label in cyclic_labels:
                self._activities.setdefault((event.track, event.label), _Activity(time)).has_completed_cycle = True
        for event in events:
            if event.track in self._open_starts:
                self._abort_start(event.track, time)

    def update(
        self,
        time: float,
        tracks: Sequence[Track],
        events: Sequence[Event],
        settings: TrackerSettings,
        thresholds: dict[str, float],
        is_repeat: RepeatPredicate,
    ) -> tuple[EventStart, ...]:
        """Abort the starts that cannot complete, and return the new ones. Call `close_starts` first.

        Args:
            time: The time of the frame, in seconds.
            tracks: The tracks of the frame, confirmed or not. Their labels are in ``thresholds``.
            events: The events of the frame.
            settings: The tracker's settings.
            thresholds: The result of `resolve_label_thresholds`.
            is_repeat: The tracker's repeat suppression.
        """
        self._update_activities(time, tracks, settings.lag + INACTIVE_TIMEOUT_S)
        # A track is never closed and started in one frame, so that the order of separate topics does not matter.
        closed_ids = {event.track for event in events} | {abort.track for abort in self._aborts}
        new_starts = []
        for track in tracks:
            open_start = self._open_starts.get(track.id)
            if track.id in closed_ids or (open_start and open_start.label == track.label):
                continue
            start = self._propose_start(time, track, settings.start_threshold, thresholds[track.label])
            if start is None or is_repeat(_extend_start(start, time), self._list_open_events(time)):
                continue
            if open_start is None:
                self._open_starts[track.id] = start
                new_starts.append(start)
            elif start.start < open_start.time:  # It explains the same frames. A later event waits for the closure.
                self._abort_start(track.id, time)
        return tuple(new_starts)

    def finish(self, time: float) -> None:
        """End the stream at ``time`` (seconds): abort all open starts."""
        self.abort_disabled_labels(time, enabled_labels=())
        self._activities.clear()

    def abort_disabled_labels(self, time: float, enabled_labels: Collection[str]) -> None:
        """Abort the open starts whose label is not in ``enabled_labels``."""
        for start in list(self._open_starts.values()):
            if start.label not in enabled_labels:
                self._abort_start(start.track, time)

    def pop_aborts(self) -> tuple[EventAbort, ...]:
        """Return the aborts since the previous call."""
        aborts = tuple(self._aborts)
        self._aborts.clear()
        return aborts

    def _update_activities(self, time: float, tracks: Sequence[Track], timeout_s: float) -> None:
        """Record ``tracks``, and end the activities that have been absent for ``timeout_s``, with their starts.

        By then their filters have reported their last events.
        """
        detected_keys = set()
        for track in tracks:
            key = track.id, track.label
            self._activities.setdefault(key, _Activity(time)).last_time = time
            if track.posterior.none <= MAX_DETECTION_NULL_PROBABILITY:
                detected_keys.add(key)
        for key, activity in list(self._activities.items()):
            if key not in detected_keys:
                activity.detection_start_time = None
            elif activity.detection_start_time is None:
                activity.detection_start_time = time
            if time - activity.last_time > timeout_s:
                del self._activities[key]
        for start in list(self._open_starts.values()):
            if (start.track, start.label) not in self._activities:
                self._abort_start(start.track, time)

    def _propose_start(
        self, time: float, track: Track, start_threshold: float, event_threshold: float
    ) -> EventStart | None:
        """Return the start of the track's event if that is probable enough, and is no later cycle."""
        activity = self._activities[track.id, track.label]
        if activity.has_completed_cycle or activity.detection_start_time is None:
            return None
        if time - activity.detection_start_time < _MIN_DETECTION_TIME_S:
            return None
        model = track.posterior.model
        evidence = compute_start_evidence(track)
        # An event that would not reach its threshold with this fit, even with a posterior of 1, would be aborted.
        if model.calibration.compute_probability(1, evidence.fit_score) < event_threshold:
            return None
        if model.classifier:
            probability = model.start_calibration.compute_probability(evidence)
        else:  # The fit of the brightness likelihood has another scale, which only the events' calibration knows.
            probability = model.calibration.compute_probability(track.probability, evidence.fit_score)
        if probability < start_threshold:
            return None
        return EventStart(track.label, track.start, time, track.box, probability, track.id, track.person)

    def _list_open_events(self, time: float) -> list[Event]:
        return [_extend_start(start, time) for start in self._open_starts.values()]

    def _abort_start(self, track_id: int, time: float) -> None:
        start = self._open_starts.pop(track_id)
        self._aborts.append(EventAbort(**vars(replace(start, time=time))))


def _extend_start(start: EventStart, time: float) -> Event:
    """Return the part of the event of ``start`` that has passed at ``time``."""
    return Event(start.label, start.start, time, start.box, start.probability, start.track)
