"""Detection metrics and calibration statistics of an event or object model on labelled clips."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from flow_recognition.common.error_cases import ErrorCase

HIGH_CONFIDENCE_PROBABILITY = 0.9
"""The minimum probability of a high-confidence prediction."""
_RELIABILITY_BIN_COUNT = 10


@dataclass(frozen=True)
class Score:
    """Detection counts of one label, or of several.

    Attributes:
        takes: The number of ground-truth instances.
        found: True positives.
        false_alarms: False positives.
    """

    takes: int = 0
    found: int = 0
    false_alarms: int = 0

    def __add__(self, other: "Score") -> "Score":
        return Score(self.takes + other.takes, self.found + other.found, self.false_alarms + other.false_alarms)

    @property
    def precision(self) -> float | None:
        """The fraction of the predictions that are correct; None without predictions."""
        return compute_fraction(self.found, self.found + self.false_alarms)

    @property
    def recall(self) -> float | None:
        """The fraction of the ground-truth instances that are detected; None without instances."""
        return compute_fraction(self.found, self.takes)

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall; 0 without a true positive."""
        return 2 * self.found / max(self.takes + self.found + self.false_alarms, 1)


class Prediction(NamedTuple):
    """One detected event or one answer about an object, and whether it matches the ground truth."""

    probability: float
    is_correct: bool


class ReliabilityBin(NamedTuple):
    """The predictions in [`min_probability`, `max_probability`). The last bin includes 1."""

    min_probability: float
    max_probability: float
    prediction_count: int
    correct_count: int
    mean_probability: float


@dataclass(frozen=True)
class Evaluation:
    """The result of running a model on labelled clips.

    Attributes:
        scores: The score of each label.
        confusion: Counts by (true label, predicted label). None is no event, or an unknown object.
        predictions: Every prediction, for the calibration statistics.
        notes: Warnings about the labels.
        read_errors: The error of each unreadable clip. Its instances count as missed.
        errors: Every miss and false alarm in the labelled clips, and then the false alarms in any negative clips.
    """

    scores: dict[str, Score]
    confusion: Counter[tuple[str | None, str | None]]
    predictions: tuple[Prediction, ...]
    notes: tuple[str, ...] = ()
    read_errors: tuple[str, ...] = ()
    errors: tuple[ErrorCase, ...] = ()

    @property
    def overall(self) -> Score:
        """The sum of all labels' scores."""
        return sum(self.scores.values(), Score())

    @property
    def high_confidence_score(self) -> Score:
        """The score of the high-confidence predictions. Its recall is relative to all correct predictions."""
        confident = [
            prediction for prediction in self.predictions if prediction.probability >= HIGH_CONFIDENCE_PROBABILITY
        ]
        correct_count = sum(bool(prediction.is_correct) for prediction in self.predictions)
        confident_correct_count = sum(bool(prediction.is_correct) for prediction in confident)
        return Score(correct_count, confident_correct_count, len(confident) - confident_correct_count)

    @property
    def reliability(self) -> list[ReliabilityBin]:
        """The non-empty bins of the reliability diagram, by increasing probability."""
        inner_edges = [index / _RELIABILITY_BIN_COUNT for index in range(1, _RELIABILITY_BIN_COUNT)]
        predictions_by_bin: dict[int, list[Prediction]] = {}
        for prediction in sorted(self.predictions):
            bin_index = bisect_right(inner_edges, prediction.probability)
            predictions_by_bin.setdefault(bin_index, []).append(prediction)
        return [_summarize_bin(bin_index, predictions) for bin_index, predictions in predictions_by_bin.items()]


def compute_fraction(part: int, whole: int) -> float | None:
    """Return `part / whole`, or None if `whole` is 0."""
    return part / whole if whole else None


def _summarize_bin(bin_index: int, predictions: Sequence[Prediction]) -> ReliabilityBin:
    """Return the statistics of the predictions in one reliability bin."""
    min_probability = bin_index / _RELIABILITY_BIN_COUNT
    max_probability = (bin_index + 1) / _RELIABILITY_BIN_COUNT
    correct_count = sum(prediction.is_correct for prediction in predictions)
    mean_probability = sum(prediction.probability for prediction in predictions) / len(predictions)
    return ReliabilityBin(min_probability, max_probability, len(predictions), correct_count, mean_probability)
