"""The single misses and false alarms behind the counts of an evaluation."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path


class ErrorKind(StrEnum):
    """The kind of an `ErrorCase`. The values appear in ``evaluate --json``."""

    MISS = "miss"
    FALSE_ALARM = "false_alarm"


@dataclass(frozen=True)
class ErrorCase:
    """One miss or false alarm.

    Attributes:
        kind: Which of the two it is.
        clip: The recording.
        label: The true label of a miss, or the predicted label of a false alarm.
        start: Seconds; None if the error concerns the whole clip.
        end: Seconds; None if the error concerns the whole clip.
        probability: The probability of a false alarm; None for a miss.
    """

    kind: ErrorKind
    clip: Path
    label: str
    start: float | None = None
    end: float | None = None
    probability: float | None = None
