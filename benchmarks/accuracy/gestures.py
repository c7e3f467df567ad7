"""Three arm gestures in leave-one-person-out cross-validation. The training clips have no start and end times."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.support.harness import (
    GESTURE_LABELS,
    GESTURE_PERSON_IDS,
    GESTURES_DIRECTORY,
    Record,
    Row,
    create_work_directory,
    detect_events,
    list_labelled_clips,
    run_command,
    score_events,
)
from benchmarks.support.perturbations import (
    Perturbation,
    add_camera_shake,
    detect_perturbed,
    detect_side_by_side,
    double_distance,
    halve_frame_rate,
    halve_resolution,
    insert_pause,
    measure_false_positives,
    mirror_frames,
)

_CONDITIONS: tuple[tuple[str, Perturbation, str], ...] = (
    ("half resolution", halve_resolution, "0.90"),
    ("double distance", double_distance, "0.90"),
    ("half frame rate", halve_frame_rate, "0.90"),
    ("mirrored", mirror_frames, ""),
    ("camera shake", add_camera_shake, "0.08 less"),
    ("3 s pause at the apex", insert_pause, "0.92"),
    ("3 s pause with tremor and noise", partial(insert_pause, has_tremor=True), "0.92"),
)
"""The title, the perturbation and the target F1."""


def run_benchmark() -> Iterator[Row]:
    """Yield the F1 on original and perturbed clips, and the false positives."""
    with create_work_directory() as work_directory:
        test_clips_by_model = {}
        for person_id in GESTURE_PERSON_IDS:
            model_path = work_directory / f"not_p{person_id}.npz"
            run_command("train-events", GESTURES_DIRECTORY / f"train_not_p{person_id}.csv", "-o", model_path)
            test_clips_by_model[model_path] = list_labelled_clips(GESTURES_DIRECTORY / f"test_p{person_id}.csv")

        yield "Gestures, leave one person out", "0.95", _score_folds(test_clips_by_model, detect_events)
        detect = partial(detect_side_by_side, work_directory=work_directory)
        yield "Gestures, side by side", "0.05 less", _score_folds(test_clips_by_model, detect)
        for condition, perturb, target in _CONDITIONS:
            detect = partial(detect_perturbed, perturb=perturb, work_directory=work_directory)
            yield f"Gestures, {condition}", target, _score_folds(test_clips_by_model, detect)
        background_clip = list_labelled_clips(GESTURE_LABELS)[0]
        yield measure_false_positives("Gestures", list(test_clips_by_model), background_clip, work_directory)


def _score_folds(
    test_clips_by_model: dict[Path, list[Path]], detect: Callable[[Path, list[Path]], list[Record]]
) -> str:
    """Return the score of the pooled events that `detect` reports for every model on its held-out clips."""
    events = []
    for model_path, clips in test_clips_by_model.items():
        events.extend(detect(model_path, clips))
    return score_events(GESTURE_LABELS, events)
