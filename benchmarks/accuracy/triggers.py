"""Early triggers: whether starts are right, how many events they announce, and how early they come."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean, median

from benchmarks.support.harness import (
    GESTURE_PERSON_IDS,
    GESTURES_DIRECTORY,
    HAND_TEST_LABELS,
    HANDS_DIRECTORY,
    Record,
    Row,
    create_work_directory,
    detect_events,
    read_csv_rows,
    run_command,
)


@dataclass
class TriggerScore:
    """The starts and the events in clips that show one gesture each.

    Attributes:
        probabilities: The probability of every start.
        correct_count: The number of starts that are the first with their clip's label. A second one is wrong.
        event_count: The number of events with their clip's label.
        elapsed_fractions: For each of those that closes a start, the fraction of it that had passed at the start.
    """

    probabilities: list[float] = field(default_factory=list)
    correct_count: int = 0
    event_count: int = 0
    elapsed_fractions: list[float] = field(default_factory=list)

    def add_clip(self, true_label: str, records: Sequence[Record]) -> None:
        """Count the lines that ``detect --json --starts`` printed for one clip."""
        starts = [record for record in records if record["status"] == "started"]
        self.probabilities += [start["probability"] for start in starts]
        self.correct_count += any(start["label"] == true_label for start in starts)
        open_starts = {}
        for record in records:
            if record["status"] == "started":
                open_starts[record["track"]] = record
                continue
            start = open_starts.pop(record["track"], None)
            if record["status"] == "completed" and record["label"] == true_label:
                self.event_count += 1
                if start:
                    elapsed_s = start["time"] - record["start"]
                    self.elapsed_fractions.append(elapsed_s / (record["end"] - record["start"]))


def run_benchmark() -> Iterator[Row]:
    """Yield the scores on the arm gestures, leaving one person out, and on the hand gestures."""
    with create_work_directory() as work_directory:
        model_path = work_directory / "model.npz"
        gesture_score = TriggerScore()
        for person_id in GESTURE_PERSON_IDS:
            run_command("train-events", GESTURES_DIRECTORY / f"train_not_p{person_id}.csv", "-o", model_path)
            score_model(model_path, GESTURES_DIRECTORY / f"test_p{person_id}.csv", gesture_score)
        yield from format_score("Gestures", gesture_score)

        hand_score = TriggerScore()
        run_command("train-events", HANDS_DIRECTORY / "train.csv", "-o", model_path)
        score_model(model_path, HAND_TEST_LABELS, hand_score)
        yield from format_score("Hands", hand_score)


def score_model(model_path: Path, labels_path: Path, score: TriggerScore) -> None:
    """Add the model's results on the clips of a labels file to ``score``."""
    labels_by_clip = {labels_path.parent / row["file"]: row["label"] for row in read_csv_rows(labels_path)}
    records = detect_events(model_path, labels_by_clip, "--starts")
    for clip, label in labels_by_clip.items():
        score.add_clip(label, [record for record in records if record["source"] == str(clip)])


def format_score(title: str, score: TriggerScore) -> Iterator[Row]:
    """Yield the rows of one data set."""
    start_count = len(score.probabilities)
    announced_count = len(score.elapsed_fractions)
    yield f"{title}, correct starts", "0.95", _format_fraction(score.correct_count, start_count)
    yield f"{title}, mean probability of a start", "", f"{mean(score.probabilities):.3f}"
    yield f"{title}, announced events", "0.90", _format_fraction(announced_count, score.event_count)
    yield f"{title}, median fraction elapsed at the start", "under 0.40", f"{median(score.elapsed_fractions):.2f}"


def _format_fraction(count: int, total: int) -> str:
    return f"{count} of {total}, {count / total:.3f}"
