"""Object recognition on real footage: a dim turntable, objects in a hand, and a camera that circles an object."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from benchmarks.support.harness import (
    BENCH_EXTRA_MISSING,
    REAL_OBJECTS_DIRECTORY,
    Row,
    create_work_directory,
    find_data_files,
    recognize_objects,
    run_command,
    score_objects,
)

_TARGET_PERCENT_BY_DATA_SET = {"dim_turntable": 97, "in_hand": 93, "orbit": 88}


def run_benchmark() -> Iterator[Row]:
    """Yield the scores of the default method, of the silhouette method and of DINOv2 on every data set."""
    for name, target_percent in _TARGET_PERCENT_BY_DATA_SET.items():
        training_directory = REAL_OBJECTS_DIRECTORY / name / "train"
        clips = find_data_files(f"real_objects/{name}/test/*/*.mp4")
        yield name, f"{target_percent}%, 1% misnamed", _train_and_score(training_directory, clips)
        yield f"{name}, silhouette", "", _train_and_score(training_directory, clips, "--method", "silhouette")
        yield f"{name}, DINOv2-small on our masks, no rejection", "", _score_dino(training_directory, clips)


def _train_and_score(training_directory: Path, clips: list[Path], *training_options: str) -> str:
    with create_work_directory() as work_directory:
        model_path = work_directory / "model.npz"
        run_command("train-objects", training_directory, "-o", model_path, *training_options)
        return score_objects(clips, recognize_objects(model_path, clips))


def _score_dino(training_directory: Path, clips: list[Path]) -> str:
    if not find_spec("transformers"):
        return BENCH_EXTRA_MISSING
    from benchmarks.support.dino import DinoClassifier

    return score_objects(clips, DinoClassifier.from_clips(training_directory).classify_clips(clips))
