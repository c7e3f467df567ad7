"""Lip reading: words detected in whole sentences. Only the brightness likelihood is given the mouth's position."""

import csv
import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.support.harness import (
    HIGH_CONFIDENCE,
    WORDS_DIRECTORY,
    Record,
    Row,
    create_work_directory,
    detect_events,
    list_labelled_clips,
    read_csv_rows,
    run_command,
    score_events,
)
from benchmarks.support.perturbations import detect_side_by_side, measure_false_positives

_TARGET_F1_BY_WORD_COUNT = {8: "0.85", 51: "0.75"}
_EIGHT_WORD_TRAINING_LABELS = WORDS_DIRECTORY / "train_8.csv"
_EIGHT_WORD_TEST_LABELS = WORDS_DIRECTORY / "test_8.csv"
_TRAINING_VIDEO_DURATION_S = 1500
_SUBSET_ROWS_PER_WORD = 10
_COMMAND_WORDS = "bin,lay,place,set"
_PRIOR_TIMES_S = [index / 2 for index in range(7)]
"""They span a sentence, at the longest interval over which a position prior is interpolated."""


def run_benchmark() -> Iterator[Row]:
    """Yield the F1 for two vocabularies and two small training sets, the cost of training, and the false positives."""
    clips = list_labelled_clips(_EIGHT_WORD_TEST_LABELS)
    with create_work_directory() as work_directory:
        model_paths = []
        for word_count in _TARGET_F1_BY_WORD_COUNT:
            model_path = work_directory / f"{word_count}.npz"
            model_paths.append(model_path)
            yield from _evaluate_vocabulary(word_count, model_path, clips, work_directory)

        rows = read_csv_rows(_EIGHT_WORD_TRAINING_LABELS)
        shuffled_rows = random.Random(0).sample(rows, len(rows))
        for selection, ordered_rows in (("first", rows), ("random", shuffled_rows)):
            model_path = work_directory / f"{selection}.npz"
            model_paths.append(model_path)
            run_command("train-events", _write_subset_labels(ordered_rows, work_directory), "-o", model_path)
            score = score_events(_EIGHT_WORD_TEST_LABELS, detect_events(model_path, clips))
            yield f"8 words, {_SUBSET_ROWS_PER_WORD} rows per word ({selection})", "0.70", score
        yield measure_false_positives("Words", model_paths, clips[0], work_directory)

        model_path = work_directory / "brightness.npz"
        run_command("train-events", _EIGHT_WORD_TRAINING_LABELS, "-o", model_path, "--likelihood", "brightness")
        events = detect_events(model_path, clips, "--prior", _write_mouth_prior(work_directory))
        yield "8 words, brightness likelihood with a position prior", "", score_events(_EIGHT_WORD_TEST_LABELS, events)
        score = score_events(_EIGHT_WORD_TEST_LABELS, events, "--only", _COMMAND_WORDS)
        yield "4 command words, brightness likelihood with a position prior", "0.60", score


def _evaluate_vocabulary(word_count: int, model_path: Path, clips: list[Path], work_directory: Path) -> Iterator[Row]:
    """Train a model of `word_count` words at `model_path`, and yield its scores and its training cost."""
    training = run_command("train-events", WORDS_DIRECTORY / f"train_{word_count}.csv", "-o", model_path)
    test_labels = WORDS_DIRECTORY / f"test_{word_count}.csv"
    events = detect_events(model_path, clips)
    yield f"{word_count} words", _TARGET_F1_BY_WORD_COUNT[word_count], score_events(test_labels, events)
    if test_labels == _EIGHT_WORD_TEST_LABELS:
        paired_events = detect_side_by_side(model_path, clips, work_directory)
        yield "8 words, side by side", "0.05 less", score_events(test_labels, paired_events)

    confident_events = [event for event in events if event["probability"] >= HIGH_CONFIDENCE]
    score_without_f1 = score_events(test_labels, confident_events).rsplit(",", 1)[0]
    yield f"{word_count} words, events with probability {HIGH_CONFIDENCE} or more", "", score_without_f1
    real_time_factor = _TRAINING_VIDEO_DURATION_S / training.wall_time_s
    cost = f"{real_time_factor:.1f}x ({training.wall_time_s:.0f} s), {training.peak_memory_mb:.0f} MB"
    yield f"Training {word_count} words on 500 sentences, against real time", "5x, 2000 MB", cost


def _write_mouth_prior(output_directory: Path) -> Path:
    """Write a position prior with the mouth box of every test sentence, for the whole sentence."""
    rows_by_file = {row["file"]: row for row in read_csv_rows(_EIGHT_WORD_TEST_LABELS)}
    prior_path = output_directory / "mouths.csv"
    with prior_path.open("w", newline="") as file:
        writer = csv.DictWriter(file, ["file", "time", "x", "y", "width", "height"], extrasaction="ignore")
        writer.writeheader()
        for clip_name, row in rows_by_file.items():
            writer.writerows(row | {"file": WORDS_DIRECTORY / clip_name, "time": time_s} for time_s in _PRIOR_TIMES_S)
    return prior_path


def _write_subset_labels(rows: list[Record], output_directory: Path) -> Path:
    """Write a labels file with the first rows of every word. Other instances in the same clips become unlabelled."""
    row_counts: Counter[str] = Counter()
    labels_path = output_directory / "subset.csv"
    with labels_path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        for row in rows:
            row_counts[row["label"]] += 1
            if row_counts[row["label"]] <= _SUBSET_ROWS_PER_WORD:
                writer.writerow(row | {"file": WORDS_DIRECTORY / row["file"]})
    return labels_path
