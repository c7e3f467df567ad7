"""Event extraction: thresholding and repeat suppression of the candidates, after they have received track ids.

`EventTracker` does it online. Cross-validation replays it on recorded candidates, for each trial threshold.
"""

from collections import deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from flow_recognition.common.box import compute_intersection_over_area
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.events.model.probability_calibration import ProbabilityCalibration
from flow_recognition.events.tracking.candidates import overlaps_event
from flow_recognition.events.tracking.results import Event

_RECENT_EVENT_COUNT = 64
"""The number of reported events that are kept for repeat suppression."""
_MIN_RETURN_TIME_S = 0.4


@dataclass(frozen=True)
class TrackedCandidate:
    """An event candidate with its track id, and the inputs of the probability calibration.

    Attributes:
        event: The event that is reported, unless it is below the threshold or a repeat.
        posterior: The filter's uncalibrated probability of the event.
        fit_score: The mean probability that single frames gave the event.
    """

    event: Event
    posterior: float
    fit_score: float

    def calibrate_event(self, calibration: ProbabilityCalibration) -> Event:
        """Return the event with its probability according to ``calibration``."""
        return replace(self.event, probability=calibration.compute_probability(self.posterior, self.fit_score))


class EventExtractor:
    """Selects the events of one stream that are reported.

    Args:
        stroke_labels: The result of `find_stroke_labels`.
    """

    def __init__(self, stroke_labels: Collection[str] = ()) -> None:
        self._stroke_labels = stroke_labels
        self._recent_events: deque[Event] = deque(maxlen=_RECENT_EVENT_COUNT)

    def extract_events(self, events: Iterable[Event], threshold: float = 0.0) -> tuple[Event, ...]:
        """Return those of the next ``events`` whose probability reaches ``threshold`` and that are not repeats."""
        reported_events = []
        for event in events:
            if event.probability < threshold or self.is_known_occurrence(event):
                continue
            reported_events.append(event)
            self._recent_events.append(event)
        return tuple(reported_events)

    def is_known_occurrence(self, event: Event, other_events: Iterable[Event] = ()) -> bool:
        """Return whether ``event`` is a repeat of a reported event, or of one of ``other_events``."""
        is_stroke = event.label in self._stroke_labels
        return any(is_repeat(event, earlier, is_stroke) for earlier in (*self._recent_events, *other_events))


def find_stroke_labels(model: EventModel) -> frozenset[str]:
    """Return the labels of the elastic events that cannot recur until the performer has returned to the start."""
    return frozenset(motion.label for motion in model.motions if motion.is_elastic and motion.is_stroke)


def is_repeat(event: Event, earlier: Event, is_stroke: bool = False) -> bool:
    """Return whether ``event`` is the same occurrence as ``earlier``.

    Later evidence can raise the probability of another completion of an event that has been reported, and a second
    filter can take over the target. A stroke that follows another without time to return is the same stroke, continued,
    even on another track whose box overlaps.
    """
    if event.label != earlier.label:
        return False
    is_same_track = event.track == earlier.track
    if not is_stroke:
        return is_same_track and bool(overlaps_event(event.start, earlier))
    has_overlap = compute_intersection_over_area(event.box, earlier.box) > 0
    return (is_same_track or has_overlap) and event.start < earlier.end + _MIN_RETURN_TIME_S
