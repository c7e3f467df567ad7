"""Run the command line as a user would, and score its output against the ground truth."""

import csv
import json
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from time import perf_counter
from typing import Any

_SHARED_DIRECTORY = Path(__file__).resolve().parents[3] / "shared"
DATA_DIRECTORY = _SHARED_DIRECTORY / "data"
ACTIONS_DIRECTORY = DATA_DIRECTORY / "actions"
ACTION_TEST_LABELS = ACTIONS_DIRECTORY / "test.csv"
GESTURES_DIRECTORY = DATA_DIRECTORY / "gestures"
GESTURE_LABELS = GESTURES_DIRECTORY / "all.csv"
GESTURE_PERSON_IDS = (1, 2, 3)
HANDS_DIRECTORY = DATA_DIRECTORY / "hands"
HAND_TEST_LABELS = HANDS_DIRECTORY / "test.csv"
WORDS_DIRECTORY = DATA_DIRECTORY / "words"
CROWD_SEQUENCE = DATA_DIRECTORY / "crowd/TUD-Campus"
REAL_OBJECTS_DIRECTORY = DATA_DIRECTORY / "real_objects"
TURNTABLE_TRAINING_DIRECTORY = DATA_DIRECTORY / "turntable/train"

OBJECT_CLIP_FOV_DEG = 30
OBJECT_CLIP_DISTANCE_M = 0.9
OPTICS_OPTIONS = ("--fov", OBJECT_CLIP_FOV_DEG, "--distance", OBJECT_CLIP_DISTANCE_M)
"""Options of ``recognize`` that describe the camera of the rendered object clips."""
HIGH_CONFIDENCE = 0.9
"""The probability from which a prediction counts as confident."""
BENCH_EXTRA_MISSING = "skipped: pip install '.[bench]'"
"""The measured value of a row that needs a neural network."""

EXECUTABLE = Path(sys.executable).with_name("flow-recognition")
_PEAK_MEMORY_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print("", resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""
"""Prints a command's peak memory in KiB. A child's peak starts at its parent's size, so the parent must be small."""

Row = tuple[str, str, str]
"""A metric's title, its target and its measured value."""
Record = dict[str, Any]
"""One line of JSON output, or one row of a CSV file."""


@dataclass(frozen=True)
class CommandResult:
    """The output and cost of one command.

    Attributes:
        stdout: Standard output.
        wall_time_s: Time from start to exit.
        peak_memory_mb: Peak resident memory of the largest process.
    """

    stdout: str
    wall_time_s: float
    peak_memory_mb: float


def run_command(*arguments: object) -> CommandResult:
    """Run ``flow-recognition`` with `arguments`. Raise RuntimeError with its standard error if it fails."""
    command = [sys.executable, "-c", _PEAK_MEMORY_SCRIPT, str(EXECUTABLE), *map(str, arguments)]
    start_time = perf_counter()
    process = subprocess.run(command, capture_output=True, text=True)
    wall_time_s = perf_counter() - start_time
    if process.returncode:
        raise RuntimeError(process.stderr)
    peak_memory_kib = int(process.stderr.split()[-1])
    return CommandResult(process.stdout, wall_time_s, peak_memory_kib / 1024)


@contextmanager
def create_work_directory() -> Iterator[Path]:
    """Yield a temporary directory, which is deleted on exit."""
    with TemporaryDirectory() as directory:
        yield Path(directory)


def find_data_files(pattern: str) -> list[Path]:
    """Return the sorted paths in the data directory that match the glob `pattern`."""
    return sorted(DATA_DIRECTORY.glob(pattern))


def read_csv_rows(csv_path: Path) -> list[Record]:
    """Return the rows of a CSV file, keyed by its header."""
    with csv_path.open(newline="") as file:
        return list(csv.DictReader(file))


def list_labelled_clips(labels_path: Path) -> list[Path]:
    """Return the distinct clips that a labels file names, in order of first appearance."""
    clips = (labels_path.parent / row["file"] for row in read_csv_rows(labels_path))
    return list(dict.fromkeys(clips))


def detect_events(model_path: Path, clips: Iterable[Path], *options: object) -> list[Record]:
    """Return the events that ``detect`` reports in `clips`."""
    return _run_json_command("detect", model_path, *clips, "--json", *options)


def recognize_objects(model_path: Path, clips: Iterable[Path], *options: object) -> list[Record]:
    """Return the prediction of ``recognize`` for every clip, in the order of `clips`."""
    return _run_json_command("recognize", model_path, *clips, "--json", *options)


def score_events(labels_path: Path, events: Iterable[Record], *options: str) -> str:
    """Return the scorer's line for `events` against a labels file. It ends in the F1."""
    with _write_json_lines(events) as results_path:
        return _run_scorer("events", labels_path, results_path, *options)


def score_pedestrians(boxes_path: Path, events: Iterable[Record]) -> str:
    """Return the scorer's line for walking and running `events` against annotated boxes. It ends in the F1."""
    with _write_json_lines(events) as results_path:
        return _run_scorer("pedestrians", boxes_path, results_path)


def score_objects(clips: Iterable[Path], predictions: Iterable[Record]) -> str:
    """Return the scorer's line for the `predictions` of `clips`. It ends in the accuracy, as a fraction."""
    with _write_json_lines(predictions) as results_path:
        return _run_scorer("objects", results_path, *clips)


def _run_json_command(*arguments: object) -> list[Record]:
    lines = run_command(*arguments).stdout.splitlines()
    return [json.loads(line) for line in lines]


@contextmanager
def _write_json_lines(records: Iterable[Record]) -> Iterator[Path]:
    """Yield the path of a temporary file with one line of JSON per record."""
    with NamedTemporaryFile("w") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
        file.flush()
        yield Path(file.name)


def _run_scorer(*arguments: str | Path) -> str:
    command: list[str | Path] = [sys.executable, _SHARED_DIRECTORY / "score.py", *arguments]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    return process.stdout.strip()
