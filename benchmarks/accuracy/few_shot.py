"""Few-shot accuracy: gestures trained on three instances by one person, and the calibration of such models."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.support.harness import (
    ACTION_TEST_LABELS,
    ACTIONS_DIRECTORY,
    GESTURE_PERSON_IDS,
    GESTURES_DIRECTORY,
    HIGH_CONFIDENCE,
    Record,
    Row,
    create_work_directory,
    detect_events,
    list_labelled_clips,
    read_csv_rows,
    run_command,
    score_events,
)
from flow_recognition.frames.sources import open_source
from flow_recognition.frames.video.video_writer import write_video


def run_benchmark() -> Iterator[Row]:
    """Yield the F1 on the other two people and the calibration, for original clips and for clips from ``record``."""
    with create_work_directory() as work_directory:
        model_path = work_directory / "model.npz"
        for input_title, uses_record in (("the original clips", False), ("`record` on concatenated clips", True)):
            evaluations = []
            for person_id in GESTURE_PERSON_IDS:
                training_path = GESTURES_DIRECTORY / f"test_p{person_id}.csv"
                if uses_record:
                    training_path = _record_instances(training_path, work_directory)
                run_command("train-events", training_path, "-o", model_path)
                test_labels = GESTURES_DIRECTORY / f"train_not_p{person_id}.csv"
                events = detect_events(model_path, list_labelled_clips(test_labels))
                title = f"Gestures trained on person {person_id}, from {input_title}"
                yield title, "0.85", score_events(test_labels, events)
                evaluations.append(_evaluate_model(model_path, test_labels))
            yield from _summarize_calibration(f"Gestures trained on one person, from {input_title}", evaluations)
        run_command("train-events", ACTIONS_DIRECTORY / "train.csv", "-o", model_path)
        yield from _summarize_calibration("Actions", [_evaluate_model(model_path, ACTION_TEST_LABELS)])


def _record_instances(labels_path: Path, work_directory: Path) -> Path:
    """Return a directory of the clips that ``record`` segments from one concatenated video per label."""
    rows = read_csv_rows(labels_path)
    output_directory = work_directory / f"recorded_{labels_path.stem}"
    video_path = work_directory / "concatenated.mp4"
    for label in dict.fromkeys(row["label"] for row in rows):
        clips = [labels_path.parent / row["file"] for row in rows if row["label"] == label]
        _concatenate_clips(clips, video_path)
        run_command("record", label, video_path, "-o", output_directory)
    return output_directory


def _concatenate_clips(clips: Sequence[Path], output_path: Path) -> None:
    """Write `clips` to one video, with no pause between them."""
    with write_video(output_path) as video:
        offset_s = 0.0
        for clip in clips:
            times = []
            for frame in open_source(clip):
                video.write(frame.image, offset_s + frame.time)
                times.append(frame.time)
            clip_duration_s = times[-1] * len(times) / (len(times) - 1)
            offset_s += clip_duration_s


def _evaluate_model(model_path: Path, labels_path: Path) -> Record:
    result = run_command("evaluate", model_path, labels_path, "--json")
    return dict(json.loads(result.stdout))


def _summarize_calibration(title: str, evaluations: Sequence[Record]) -> Iterator[Row]:
    """Yield the precision of confident detections, and the fraction of true positives that are confident."""
    counts: Counter[str] = Counter()
    for evaluation in evaluations:
        counts.update(evaluation["sure"])
    confidence = f"probability {HIGH_CONFIDENCE} or more"
    yield f"{title}: precision at {confidence}", "90%", f"{counts['right']} of {counts['claims']}"
    yield f"{title}: true positives with {confidence}", "50%", f"{counts['right']} of {counts['all_right']}"
