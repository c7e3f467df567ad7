"""Five hand gestures at a webcam, tested on another day's recordings, against MediaPipe's hand landmarks."""

import json
import os
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from time import process_time
from typing import NamedTuple

import numpy as np

from benchmarks.support.everyday import measure_everyday_false_alarms
from benchmarks.support.harness import (
    HAND_TEST_LABELS,
    HANDS_DIRECTORY,
    Row,
    create_work_directory,
    detect_events,
    list_labelled_clips,
    read_csv_rows,
    run_command,
    score_events,
)
from benchmarks.support.timing import format_milliseconds, limit_cores
from flow_recognition import EventModel, Frame, TrackerSettings, load_model, open_source, watch
from flow_recognition.common.paths import is_file

_TARGET_F1_BY_TRAINING_FILE = {"train.csv": "0.96", "train_5.csv": "0.88"}
_FORCED_CHOICE_SETTINGS = TrackerSettings(threshold=0.01)
"""The threshold is low because the baseline cannot reject a clip either."""

_BENCHMARKS_DIRECTORY = Path(__file__).resolve().parents[1]
_BASELINE_SCRIPT = _BENCHMARKS_DIRECTORY / "support/hand_landmarks.py"
_DEFAULT_BASELINE_PYTHON = _BENCHMARKS_DIRECTORY.parent / ".venv/mediapipe/bin/python"


class _ForcedChoiceResult(NamedTuple):
    """One predicted label per test clip, and the CPU time per processed frame, without decoding."""

    predictions: list[str]
    frame_time_s: float


def run_benchmark() -> Iterator[Row]:
    """Yield the F1, the false alarms and the forced-choice accuracy for both training sets, then the baseline's."""
    clips = list_labelled_clips(HAND_TEST_LABELS)
    labels = sorted({row["label"] for row in read_csv_rows(HAND_TEST_LABELS)})
    with create_work_directory() as work_directory:
        for training_file, target_f1 in _TARGET_F1_BY_TRAINING_FILE.items():
            title = f"Hands, {training_file}"
            model_path = (work_directory / training_file).with_suffix(".npz")
            run_command("train-events", HANDS_DIRECTORY / training_file, "-o", model_path)
            events = detect_events(model_path, clips)
            yield title, target_f1, score_events(HAND_TEST_LABELS, events)
            for label in labels:
                yield f"{title}, {label}", "", score_events(HAND_TEST_LABELS, events, "--only", label)
            yield f"{title}, false alarms in everyday footage", "2", measure_everyday_false_alarms(model_path)
            result = _classify_clips(load_model(model_path), clips)
            yield f"{title}, forced choice", "", _format_forced_choice(result)
    yield from _evaluate_baseline()


def _evaluate_baseline() -> Iterator[Row]:
    """Yield the forced-choice accuracy of MediaPipe's landmarks with extra trees, for both training sets."""
    python_path = Path(os.environ.get("MEDIAPIPE_PYTHON", _DEFAULT_BASELINE_PYTHON))
    title = "MediaPipe hand landmarks with extra trees"
    if not is_file(python_path):
        yield title, "", f"skipped: {python_path} does not exist; see Dependencies in benchmarks/README.md"
        return
    training_paths = [HANDS_DIRECTORY / training_file for training_file in _TARGET_F1_BY_TRAINING_FILE]
    command = [python_path, _BASELINE_SCRIPT, HAND_TEST_LABELS, *training_paths]
    with limit_cores(1):
        process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode:
        raise RuntimeError(process.stderr)
    for training_path, line in zip(training_paths, process.stdout.splitlines(), strict=True):
        result = _ForcedChoiceResult(**json.loads(line))
        yield f"{title}, {training_path.name}, forced choice", "", _format_forced_choice(result)


def _classify_clips(model: EventModel, clips: Sequence[Path]) -> _ForcedChoiceResult:
    """Classify every clip on one core. The time includes the optical flow."""
    predictions = []
    cpu_time_s = 0.0
    frame_count = 0
    with limit_cores(1):
        _classify_frames(model, list(open_source(clips[0])))  # Loads the kernels.
        for clip in clips:
            frames = list(open_source(clip))
            start_time = process_time()
            predictions.append(_classify_frames(model, frames))
            cpu_time_s += process_time() - start_time
            frame_count += len(frames)
    return _ForcedChoiceResult(predictions, cpu_time_s / frame_count)


def _classify_frames(model: EventModel, frames: Sequence[Frame]) -> str:
    """Return the label of the most probable event or, without an event, the label with the highest mean posterior."""
    events = []
    posterior_sums = np.zeros(len(model.labels))
    for result in watch(model, frames, _FORCED_CHOICE_SETTINGS):
        events.extend(result.estimate.events)
        posterior_sums += result.estimate.probabilities
    if events:
        return max(events, key=lambda event: event.probability).label
    return model.labels[int(posterior_sums.argmax())]


def _format_forced_choice(result: _ForcedChoiceResult) -> str:
    rows = read_csv_rows(HAND_TEST_LABELS)
    correct_count = sum(row["label"] == prediction for row, prediction in zip(rows, result.predictions, strict=True))
    accuracy = f"{correct_count} of {len(rows)}, accuracy {correct_count / len(rows):.3f}"
    return f"{accuracy}; {format_milliseconds(result.frame_time_s)} of CPU time per processed frame"
