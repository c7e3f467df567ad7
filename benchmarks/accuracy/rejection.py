"""Open-set rejection: models of one or two arm gestures, tested on the other gestures and on clapping."""

import csv
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations, cycle
from pathlib import Path

from benchmarks.support.harness import (
    GESTURE_LABELS,
    GESTURE_PERSON_IDS,
    GESTURES_DIRECTORY,
    Record,
    Row,
    create_work_directory,
    detect_events,
    find_data_files,
    read_csv_rows,
    run_command,
)

_MODEL_LABEL_COUNTS = (1, 2)


def run_benchmark() -> Iterator[Row]:
    """Yield the fraction of unknown clips without an event, and the recall of the known gestures.

    Every subset of the labels gives one model, and the held-out person rotates. All 18 combinations of subset and
    person would take three times as long.
    """
    labels = sorted({row["label"] for row in read_csv_rows(GESTURE_LABELS)})
    with create_work_directory() as work_directory:
        for label_count in _MODEL_LABEL_COUNTS:
            counts: Counter[str] = Counter()
            for known_labels, person_id in zip(combinations(labels, label_count), cycle(GESTURE_PERSON_IDS)):
                model_path = _train_model(known_labels, person_id, work_directory)
                counts.update(_count_outcomes(model_path, known_labels, person_id))
            yield from _summarize_outcomes(f"Rejection, {label_count}-label models", counts)


def _train_model(known_labels: Collection[str], held_out_person_id: int, work_directory: Path) -> Path:
    """Train on the clips of `known_labels` by the other people, and return the model's path."""
    labels_path = work_directory / f"{'+'.join(known_labels)}.csv"
    with labels_path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(("file", "label"))
        for clip, label in _read_clip_labels(GESTURES_DIRECTORY / f"train_not_p{held_out_person_id}.csv").items():
            if label in known_labels:
                writer.writerow((clip, label))
    model_path = labels_path.with_suffix(".npz")
    run_command("train-events", labels_path, "-o", model_path)
    return model_path


def _count_outcomes(model_path: Path, known_labels: Collection[str], held_out_person_id: int) -> dict[str, int]:
    """Return the clip counts and the correct outcomes for the unknown gestures, the clapping and the known gestures.

    The unknown gestures are those of all three people, and the known gestures those of the held-out person.
    """
    unknown_clips = [clip for clip, label in _read_clip_labels(GESTURE_LABELS).items() if label not in known_labels]
    clapping_clips = find_data_files("actions/*/*_handclapping_*.avi")
    held_out_labels = _read_clip_labels(GESTURES_DIRECTORY / f"test_p{held_out_person_id}.csv")
    known_clips = [clip for clip, label in held_out_labels.items() if label in known_labels]
    events = detect_events(model_path, [*unknown_clips, *clapping_clips, *known_clips])
    detections = {(Path(event["source"]), event["label"]) for event in events}
    return {
        "unknown": len(unknown_clips),
        "unknown_rejected": _count_rejected_clips(unknown_clips, events),
        "clapping": len(clapping_clips),
        "clapping_rejected": _count_rejected_clips(clapping_clips, events),
        "known": len(known_clips),
        "known_detected": sum((clip, held_out_labels[clip]) in detections for clip in known_clips),
    }


def _summarize_outcomes(title: str, counts: Counter[str]) -> Iterator[Row]:
    rejected_count = counts["unknown_rejected"] + counts["clapping_rejected"]
    rejection_rate = rejected_count / (counts["unknown"] + counts["clapping"])
    gesture_score = f"{counts['unknown_rejected']} of {counts['unknown']} other gestures"
    clapping_score = f"{counts['clapping_rejected']} of {counts['clapping']} clapping clips"
    yield f"{title}: unknown clips without an event", "90%", f"{rejection_rate:.0%}: {gesture_score}, {clapping_score}"
    yield f"{title}: known gestures detected", "", f"{counts['known_detected']} of {counts['known']}"


def _count_rejected_clips(clips: Sequence[Path], events: Sequence[Record]) -> int:
    clips_with_events = {Path(event["source"]) for event in events}
    return len(set(clips) - clips_with_events)


def _read_clip_labels(labels_path: Path) -> dict[Path, str]:
    """Return the label of every clip in a labels file, by the clip's absolute path."""
    return {labels_path.parent / row["file"]: row["label"] for row in read_csv_rows(labels_path)}
