"""Object recognition: 25 scans trained on rendered sweeps and tested on rendered clips, and turntable photographs."""

from collections.abc import Iterator
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from statistics import median

from benchmarks.speed.recognition import measure_recognition_speed
from benchmarks.support.harness import (
    HIGH_CONFIDENCE,
    OPTICS_OPTIONS,
    TURNTABLE_TRAINING_DIRECTORY,
    Record,
    Row,
    create_work_directory,
    find_data_files,
    recognize_objects,
    run_command,
    score_objects,
)
from benchmarks.support.perturbations import add_camera_shake, join_side_by_side, write_labelled_clip
from flow_recognition.frames.sources import open_source
from flow_recognition.settings import ObjectTrainingSettings
from flow_recognition.sim.people.demo_clips import write_clip

_TARGET_BY_CONDITION = {
    "pendulum_across": "98%",
    "pendulum_toward": "98%",
    "hand_arc": "98%",
    "retextured": "1% misnamed",
    "camouflage": "1% misnamed",
    "forearm": "92%",
    "unknown": "95%",
}
"""Of the default method, which may reject an object whose texture has changed."""
_SILHOUETTE_TARGET_BY_CONDITION = {"retextured": "97%", "camouflage": "94%"}
_CLIPS_BY_CONDITION = {condition: find_data_files(f"moving/{condition}/*/*.mp4") for condition in _TARGET_BY_CONDITION}
_ALL_CLIPS = list(chain.from_iterable(_CLIPS_BY_CONDITION.values()))
_KNOWN_CLIPS = [clip for clip in _ALL_CLIPS if clip not in _CLIPS_BY_CONDITION["unknown"]]
"""Clips of trained objects. They come first in `_ALL_CLIPS`."""
_CLIP_WIDTH_PX = 320
_TIMED_CLIP_STRIDE = 10


def run_benchmark() -> Iterator[Row]:
    """Yield accuracy, calibration and speed, with DINOv2 and the silhouette and eigenflow methods as baselines."""
    scans = find_data_files("scans/*.obj")
    with create_work_directory() as work_directory:
        yield from _evaluate_turntable(work_directory)

        sweeps_directory = work_directory / "sweeps"
        model_path = work_directory / "model.npz"
        run_command("simulate", "sweeps", *scans, "-o", sweeps_directory)
        training = run_command("train-objects", sweeps_directory, "-o", model_path)
        yield "Training 25 objects", "2000 MB", f"{training.peak_memory_mb:.0f} MB, {training.wall_time_s:.0f} s"
        yield from _evaluate_original_clips(model_path)
        predictions = _recognize_side_by_side(model_path, work_directory)
        yield "Two clips side by side", "5 points less", _score_by_condition(predictions)
        yield "hand_arc, camera shake", "8 points less", _score_with_camera_shake(model_path, work_directory)
        yield from measure_recognition_speed(model_path, _KNOWN_CLIPS[::_TIMED_CLIP_STRIDE])
        if find_spec("transformers"):
            yield "DINOv2-small, nearest view", "", _score_by_condition(_classify_with_dino(sweeps_directory))
        predictions = recognize_objects(model_path, _ALL_CLIPS)
        yield "Without `--fov` and `--distance`", "8 points less", _score_by_condition(predictions)

        predictions = _train_and_recognize(sweeps_directory, work_directory, "--method", "silhouette")
        for condition, clips in _CLIPS_BY_CONDITION.items():
            target = _SILHOUETTE_TARGET_BY_CONDITION.get(condition, "")
            yield f"{condition}, silhouette", target, score_objects(clips, predictions)
        predictions = _train_and_recognize(sweeps_directory, work_directory, "--method", "eigenflow")
        yield "Eigenflow", "", _score_by_condition(predictions)
        near_sweeps_directory = work_directory / "near"
        run_command("simulate", "sweeps", *scans, "-o", near_sweeps_directory, "--distance", 0.4, "--fov", 60)
        score = _score_by_condition(_train_and_recognize(near_sweeps_directory, work_directory))
        yield "Trained at 0.4 m with a 60 degree field of view", "5 points less", score


def _evaluate_turntable(work_directory: Path) -> Iterator[Row]:
    clips = find_data_files("turntable/test/*/*.mp4")
    model_path = work_directory / "turntable.npz"
    for method, target in ((ObjectTrainingSettings().method, "93%"), ("silhouette", "93%"), ("eigenflow", "")):
        run_command("train-objects", TURNTABLE_TRAINING_DIRECTORY, "-o", model_path, "--method", method)
        yield f"Turntable, {method}", target, score_objects(clips, recognize_objects(model_path, clips))


def _evaluate_original_clips(model_path: Path) -> Iterator[Row]:
    predictions = recognize_objects(model_path, _ALL_CLIPS, *OPTICS_OPTIONS)
    for condition, clips in _CLIPS_BY_CONDITION.items():
        yield condition, _TARGET_BY_CONDITION[condition], score_objects(clips, predictions)
    yield "All clips of known objects", "1% misnamed", score_objects(_KNOWN_CLIPS, predictions)
    median_frame_count = median(prediction["frames"] for prediction in predictions[: len(_KNOWN_CLIPS)])
    yield "Frames to a decision, median", "6", f"{median_frame_count:g}"
    yield from _summarize_calibration(predictions)

    extra_tracks = []
    for prediction in predictions:
        extra_tracks.extend(prediction["objects"][1:])
    labelled_count = sum(track["label"] is not None for track in extra_tracks)
    yield "Extra tracks in single-object clips", "", f"{len(extra_tracks)}, {labelled_count} of them labelled"


def _summarize_calibration(predictions: list[Record]) -> Iterator[Row]:
    """Yield calibration over known and unknown objects. Any label for an unknown object is an error."""
    confident_count = 0
    correct_count = 0
    confident_correct_count = 0
    for prediction in predictions:
        if not prediction["label"]:
            continue
        is_confident = prediction["probability"] >= HIGH_CONFIDENCE
        is_correct = prediction["label"] == Path(prediction["source"]).parent.name
        confident_count += is_confident
        correct_count += is_correct
        confident_correct_count += is_confident and is_correct
    confidence = f"probability {HIGH_CONFIDENCE} or more"
    yield f"Precision at {confidence}", "90%", _format_fraction(confident_correct_count, confident_count)
    yield f"Correct labels with {confidence}", "50%", _format_fraction(confident_correct_count, correct_count)


def _format_fraction(count: int, total: int) -> str:
    return f"{count} of {total}, {count / total:.0%}"


def _score_by_condition(predictions: list[Record]) -> str:
    """Return the accuracy in percent for every condition, separated by commas."""
    percentages = []
    for clips in _CLIPS_BY_CONDITION.values():
        accuracy = float(score_objects(clips, predictions).split()[-1])
        percentages.append(f"{100 * accuracy:.0f}")
    return ", ".join(percentages)


def _train_and_recognize(sweeps_directory: Path, work_directory: Path, *training_options: str) -> list[Record]:
    model_path = work_directory / "variant.npz"
    run_command("train-objects", sweeps_directory, "-o", model_path, *training_options)
    return recognize_objects(model_path, _ALL_CLIPS, *OPTICS_OPTIONS)


def _classify_with_dino(sweeps_directory: Path) -> list[Record]:
    from benchmarks.support.dino import DinoClassifier

    classifier = DinoClassifier.from_clips(sweeps_directory, "*_slide_across.mp4", crops_per_clip=1)
    return classifier.classify_clips(_ALL_CLIPS)


def _recognize_side_by_side(model_path: Path, work_directory: Path) -> list[Record]:
    """Return a prediction for every clip joined with a clip of another object: the first track in its half."""
    pairs: list[tuple[Path, Path]] = []
    for clips in _CLIPS_BY_CONDITION.values():
        pairs.extend(zip(clips, clips[len(clips) // 2 :], strict=False))
    joined_paths = [work_directory / f"pair{index}.mp4" for index in range(len(pairs))]
    for joined_path, (left_clip, right_clip) in zip(joined_paths, pairs, strict=True):
        write_clip(joined_path, join_side_by_side(open_source(left_clip), open_source(right_clip)))

    joined_predictions = recognize_objects(model_path, joined_paths, *OPTICS_OPTIONS)
    predictions = []
    for pair, joined_prediction in zip(pairs, joined_predictions, strict=True):
        tracks = joined_prediction["objects"]
        for side_index, clip in enumerate(pair):
            labels = (track["label"] for track in tracks if track["x"] // _CLIP_WIDTH_PX == side_index)
            predictions.append({"source": str(clip), "label": next(labels, None)})
    return predictions


def _score_with_camera_shake(model_path: Path, work_directory: Path) -> str:
    perturbed_clips = []
    for clip in _CLIPS_BY_CONDITION["hand_arc"]:
        perturbed_clip = work_directory / "shaken" / clip.parent.name / clip.name
        write_labelled_clip(perturbed_clip, add_camera_shake(open_source(clip)))
        perturbed_clips.append(perturbed_clip)
    return score_objects(perturbed_clips, recognize_objects(model_path, perturbed_clips, *OPTICS_OPTIONS))
