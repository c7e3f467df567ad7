"""Rendered clips on disk: a training set, and a longer test clip of another person."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from flow_recognition.common.storage import atomic_output, report_write_errors
from flow_recognition.frames.frame import Frame
from flow_recognition.frames.video.video_writer import write_video
from flow_recognition.sim.people.demo_scene import DEFAULT_IMAGE_SIZE, DemoScene, GroundTruthEvent
from flow_recognition.sim.people.poses import MOTIONS

_TEST_SCRIPT = ("wave", "squat", "walking", "raise_arms", "wave", "walking", "squat", "raise_arms")
_TRAINING_PAUSE_S = 0.6


@dataclass(frozen=True)
class DemoClips:
    """The files of a rendered data set.

    Attributes:
        labels_file: The labels file of the training clips.
        test_clip: A clip of a person who is in no training clip.
        actions: The ground truth of `test_clip`.
    """

    labels_file: Path
    test_clip: Path
    actions: list[GroundTruthEvent]


def write_clip(path: Path, frames: Iterable[Frame]) -> None:
    """Write `frames` to the MP4 file `path`."""
    with write_video(path) as video:
        for frame in frames:
            video.write(frame.bgr_image, frame.time)


def write_demo_clips(
    output_directory: Path,
    seed: int = 0,
    labels: Sequence[str] = tuple(MOTIONS),
    person_count: int = 4,
    size: tuple[int, int] = DEFAULT_IMAGE_SIZE,
    rate: float = 25.0,
) -> DemoClips:
    """Write `labels.csv`, `clips/` with a clip of each label per training person, and `test.mp4` of one more person."""
    with report_write_errors(output_directory):
        (output_directory / "clips").mkdir(parents=True, exist_ok=True)
    test_person_seed = seed * (person_count + 1)
    rows = [("file", "label", "cyclic")]
    for label_index, label in enumerate(labels):
        for person_number in range(1, person_count + 1):
            name = f"clips/{label}_{person_number}.mp4"
            person_seed = test_person_seed + person_number
            scene = DemoScene([label], person_seed, label_index + person_number, size, rate, pause=_TRAINING_PAUSE_S)
            write_clip(output_directory / name, scene)
            rows.append((name, label, str(MOTIONS[label].cyclic).lower()))
    test_labels = [label for label in _TEST_SCRIPT if label in labels]
    test_scene = DemoScene(test_labels, test_person_seed, size=size, frame_rate=rate)
    clips = DemoClips(output_directory / "labels.csv", output_directory / "test.mp4", test_scene.actions)
    write_clip(clips.test_clip, test_scene)
    with atomic_output(clips.labels_file) as partial_file, partial_file.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)
    return clips
