"""The built-in model, which is trained on rendered people only, tested on recordings of real people."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.support.everyday import measure_everyday_false_alarms
from benchmarks.support.harness import (
    ACTION_TEST_LABELS,
    DATA_DIRECTORY,
    GESTURE_LABELS,
    HAND_TEST_LABELS,
    Record,
    Row,
    create_work_directory,
    detect_events,
    find_data_files,
    list_labelled_clips,
    read_csv_rows,
    score_events,
    score_pedestrians,
)
from benchmarks.support.perturbations import (
    Perturbation,
    add_camera_shake,
    detect_perturbed,
    double_distance,
    halve_frame_rate,
    write_negative_clips,
)
from flow_recognition.events.model.serialization import BUILTIN_FILE

_HAND_LABELS = ("swipe_left", "swipe_right", "stop")
_TARGET_PEDESTRIAN_F1_BY_CAMERA = {"fixed": "0.95", "moving": "0.70"}
_PERTURBATIONS: dict[str, Perturbation] = {
    "half frame rate": halve_frame_rate,
    "double distance": double_distance,
    "camera shake": add_camera_shake,
}


def run_benchmark() -> Iterator[Row]:
    """Yield the model's size, its accuracy on original and perturbed clips, and its false positives."""
    action_clips = list_labelled_clips(ACTION_TEST_LABELS)
    gesture_clips = list_labelled_clips(GESTURE_LABELS)
    yield "Builtin, file size", "under 10 MB with all other weights", f"{BUILTIN_FILE.stat().st_size / 1e6:.2f} MB"
    events = detect_events(BUILTIN_FILE, action_clips)
    for label, target in (("walking", "0.90"), ("running", "0.75")):
        yield f"Builtin, {label}", target, score_events(ACTION_TEST_LABELS, events, "--only", label)
    boxing_event_count = sum("boxing" in event["source"] for event in events)
    yield "Builtin, false positives on the boxing clips", "0", str(boxing_event_count)
    yield "Builtin, wave", "7 of 9", _score_waves(detect_events(BUILTIN_FILE, gesture_clips))
    for camera, target in _TARGET_PEDESTRIAN_F1_BY_CAMERA.items():
        events = detect_events(BUILTIN_FILE, find_data_files(f"pedestrians/{camera}/*.mp4"))
        boxes_path = DATA_DIRECTORY / f"pedestrians/{camera}.csv"
        yield f"Builtin, pedestrians, {camera} camera", target, score_pedestrians(boxes_path, events)
    yield from _evaluate_hand_gestures()
    yield "Builtin, false alarms in everyday footage", "0", measure_everyday_false_alarms(BUILTIN_FILE)

    with create_work_directory() as work_directory:
        for condition, perturb in _PERTURBATIONS.items():
            events = detect_perturbed(BUILTIN_FILE, action_clips, perturb, work_directory)
            score = score_events(ACTION_TEST_LABELS, events, "--only", "walking,running")
            yield f"Builtin, walking and running, {condition}", "", score
            events = detect_perturbed(BUILTIN_FILE, gesture_clips, perturb, work_directory)
            yield f"Builtin, wave, {condition}", "", _score_waves(events)
        negative_clips = write_negative_clips(gesture_clips[0], work_directory)
        negative_clips.append(DATA_DIRECTORY / "no_events/Megamind.avi")
        events = detect_events(BUILTIN_FILE, negative_clips)
        yield "Builtin: false positives on a tree, a film, sensor noise, flicker, a pan and cuts", "0", str(len(events))


def _evaluate_hand_gestures() -> Iterator[Row]:
    """Yield the scores of `_HAND_LABELS`. Their events in the clips of the two thumb gestures are false alarms."""
    events = detect_events(BUILTIN_FILE, list_labelled_clips(HAND_TEST_LABELS))
    score = score_events(HAND_TEST_LABELS, events, "--only", ",".join(_HAND_LABELS))
    yield "Builtin, hands, swipes and stop", "80% found", score
    for label in _HAND_LABELS:
        yield f"Builtin, hands, {label}", "", score_events(HAND_TEST_LABELS, events, "--only", label)
    other_event_count = sum(event["label"] not in _HAND_LABELS for event in events)
    yield "Builtin, hands, events with other labels", "", str(other_event_count)


def _score_waves(events: list[Record]) -> str:
    """Return the number of wave clips with a detected wave, and the number of all other events, as text."""
    label_by_clip = {Path(row["file"]).name: row["label"] for row in read_csv_rows(GESTURE_LABELS)}
    wave_clips = {clip_name for clip_name, label in label_by_clip.items() if label == "wave"}
    detected_clips = {Path(event["source"]).name for event in events if event["label"] == "wave"}
    true_positive_count = len(detected_clips & wave_clips)
    other_event_count = len(events) - true_positive_count
    return (
        f"in {true_positive_count} of {len(wave_clips)} clips; "
        f"{other_event_count} other events in all {len(label_by_clip)} gesture clips"
    )
