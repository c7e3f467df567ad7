"""The rate of false alarms on negatives: footage that contains no event."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum

from flow_recognition.events.tracking.results import Event
from flow_recognition.events.tracking.tracker import EventTracker
from flow_recognition.flow.estimator import FlowEstimator
from flow_recognition.frames.frame import Frame

_SECONDS_PER_HOUR = 3600


class NegativeSource(StrEnum):
    """The origin of negatives. The values are keys of ``evaluate --json``."""

    RENDERED = "rendered"
    USER = "user"


@dataclass(frozen=True)
class FalseAlarmRate:
    """The number of events that a model reported in `duration_s` seconds of negatives."""

    count: int = 0
    duration_s: float = 0.0

    def __add__(self, other: "FalseAlarmRate") -> "FalseAlarmRate":
        return FalseAlarmRate(self.count + other.count, self.duration_s + other.duration_s)

    @property
    def per_hour(self) -> float | None:
        """The number of false alarms per hour; None if the duration is 0."""
        return self.count * _SECONDS_PER_HOUR / self.duration_s if self.duration_s else None


def count_false_alarms(tracker: EventTracker, frames: Iterable[Frame], labels: Collection[str]) -> FalseAlarmRate:
    """Run `tracker` on negative `frames`, and count its events with one of `labels`."""
    _, rate = find_false_alarms(tracker, frames, labels)
    return rate


def find_false_alarms(
    tracker: EventTracker, frames: Iterable[Frame], labels: Collection[str]
) -> tuple[list[Event], FalseAlarmRate]:
    """Run `tracker` on negative `frames`, and return its events with one of `labels`, and their rate.

    The duration is the sum of the flow intervals, so it excludes the gaps of a recording.
    """
    estimator = FlowEstimator(tracker.model.flow, silhouettes=False)
    events: list[Event] = []
    duration_s = 0.0
    for frame in frames:
        field = estimator.update(frame)
        duration_s += field.interval
        events += tracker.update(field, frame).events
    events += tracker.finish()
    false_alarms = [event for event in events if event.label in labels]
    return false_alarms, FalseAlarmRate(len(false_alarms), duration_s)
