"""Six cyclic actions, trained on one person and tested on five others, and the walking experiment of Black (1999)."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.support.harness import (
    ACTION_TEST_LABELS,
    ACTIONS_DIRECTORY,
    Record,
    Row,
    create_work_directory,
    detect_events,
    list_labelled_clips,
    read_csv_rows,
    run_command,
    score_events,
)
from benchmarks.support.perturbations import (
    add_camera_shake,
    detect_perturbed,
    detect_side_by_side,
    halve_frame_rate,
    measure_false_positives,
    mirror_frames,
)

_TRAINING_LABELS = ACTIONS_DIRECTORY / "train.csv"
_TRUE_STRIDE_PERIODS_S = {
    "test/person20_walking_d3_uncomp.avi": 1.08,
    "test/person07_walking_d2_uncomp.avi": 0.93,
}
"""From the data set's notes."""
_SHAKE_SEED_COUNT = 4
"""With only 20 test instances, the score varies much between seeds."""
_STEPS_PER_CYCLE = 2


def run_benchmark() -> Iterator[Row]:
    """Yield the results of the flow likelihood, then those of the brightness likelihood."""
    with create_work_directory() as work_directory:
        yield from _evaluate_flow_likelihood(work_directory)
        yield from _evaluate_brightness_likelihood(work_directory)


def _evaluate_flow_likelihood(work_directory: Path) -> Iterator[Row]:
    model_path = work_directory / "flow.npz"
    clips = list_labelled_clips(ACTION_TEST_LABELS)
    run_command("train-events", _TRAINING_LABELS, "-o", model_path)
    events = detect_events(model_path, clips)
    yield "Actions, walking", "0.95", score_events(ACTION_TEST_LABELS, events, "--only", "walking")
    yield "Actions, all", "0.85", score_events(ACTION_TEST_LABELS, events)
    for clip_name, true_period_s in _TRUE_STRIDE_PERIODS_S.items():
        period_s = median(event["end"] - event["start"] for event in _select_walking_events(events, clip_name))
        yield f"Stride period of {_format_person(clip_name)}", f"{true_period_s} s ± 10%", f"{period_s:.2f} s"

    events = detect_side_by_side(model_path, clips, work_directory)
    yield "Actions, side by side", "0.05 less", score_events(ACTION_TEST_LABELS, events)
    for condition, perturb in (("mirrored", mirror_frames), ("half frame rate", halve_frame_rate)):
        events = detect_perturbed(model_path, clips, perturb, work_directory)
        yield f"Actions, {condition}", "", score_events(ACTION_TEST_LABELS, events)
    for seed in range(_SHAKE_SEED_COUNT):
        events = detect_perturbed(model_path, clips, partial(add_camera_shake, seed=seed), work_directory)
        yield f"Actions, camera shake, seed {seed}", "0.08 less", score_events(ACTION_TEST_LABELS, events)
    yield measure_false_positives("Actions", [model_path], clips[2], work_directory)


def _evaluate_brightness_likelihood(work_directory: Path) -> Iterator[Row]:
    """Count walking cycles with the torso's position given, as in the paper."""
    model_path = work_directory / "brightness.npz"
    run_command("train-events", _TRAINING_LABELS, "-o", model_path, "--likelihood", "brightness")
    clips = [ACTIONS_DIRECTORY / clip_name for clip_name in _TRUE_STRIDE_PERIODS_S]
    events = detect_events(model_path, clips, "--prior", ACTIONS_DIRECTORY / "torsos.csv")
    step_rows = read_csv_rows(ACTIONS_DIRECTORY / "steps.csv")
    for clip_name in _TRUE_STRIDE_PERIODS_S:
        step_times = [float(row["time"]) for row in step_rows if row["file"] == clip_name]
        cycle_times = [(event["start"] + event["end"]) / 2 for event in _select_walking_events(events, clip_name)]
        expected = ", ".join(f"{count / _STEPS_PER_CYCLE:g}" for count in _count_per_pass(step_times, clip_name))
        measured = ", ".join(map(str, _count_per_pass(cycle_times, clip_name)))
        title = f"Brightness likelihood with a position prior, cycles per pass of {_format_person(clip_name)}"
        yield title, f"{expected} ± 1", measured


def _select_walking_events(events: list[Record], clip_name: str) -> list[Record]:
    return [event for event in events if event["source"].endswith(clip_name) and event["label"] == "walking"]


def _count_per_pass(times: list[float], clip_name: str) -> list[int]:
    """Return the number of `times` in every labelled interval of the clip, which is one pass through the image."""
    counts = []
    for row in read_csv_rows(ACTION_TEST_LABELS):
        if row["file"] == clip_name:
            counts.append(sum(float(row["start"]) <= time < float(row["end"]) for time in times))
    return counts


def _format_person(clip_name: str) -> str:
    """Return "person 07" for "test/person07_walking_d2_uncomp.avi"."""
    prefix = Path(clip_name).name.split("_")[0]
    return prefix.replace("person", "person ")
