"""Five scanned objects, taught through the nodes and the simulated arm, and tested on rendered clips."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from benchmarks.support.harness import (
    OPTICS_OPTIONS,
    Row,
    create_work_directory,
    find_data_files,
    recognize_objects,
    run_command,
    score_objects,
)

_CONDITIONS = ("pendulum_across", "pendulum_toward", "hand_arc")
_SCAN_STRIDE = 5


def run_benchmark() -> Iterator[Row]:
    """Yield the cost of teaching and the accuracy of the resulting model."""
    scans = find_data_files("scans/*.obj")[::_SCAN_STRIDE]
    clips_by_condition = {condition: _find_test_clips(condition, scans) for condition in _CONDITIONS}
    all_clips = list(chain.from_iterable(clips_by_condition.values()))
    with create_work_directory() as work_directory:
        sweeps_directory = work_directory / "sweeps"
        model_path = work_directory / "model.npz"
        teaching = run_command("demo", "teach", *scans, "-o", sweeps_directory)
        time_per_scan_s = teaching.wall_time_s / len(scans)
        sweeps_per_scan = len(list(sweeps_directory.glob("*/*.mp4"))) / len(scans)
        yield "`demo teach`, per scan", "", f"{time_per_scan_s:.0f} s, {sweeps_per_scan:.0f} sweeps"
        run_command("train-objects", sweeps_directory, "-o", model_path)
        predictions = recognize_objects(model_path, all_clips, *OPTICS_OPTIONS)
    object_names = ", ".join(scan.stem for scan in scans)
    yield f"Taught by the arm: {object_names}", "90", score_objects(all_clips, predictions)
    for condition, clips in clips_by_condition.items():
        yield f"Taught by the arm, {condition}", "", score_objects(clips, predictions)


def _find_test_clips(condition: str, scans: list[Path]) -> list[Path]:
    clips = []
    for scan in scans:
        clips.extend(find_data_files(f"moving/{condition}/{scan.stem}/*.mp4"))
    return clips
