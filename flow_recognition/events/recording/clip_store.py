"""Append-only storage of one label's clips in a data set directory."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

from flow_recognition.common.paths import path_exists
from flow_recognition.common.storage import report_write_errors
from flow_recognition.events.annotations.labels import (
    Example,
    check_label,
    get_interval_file_path,
    read_label_directory,
)
from flow_recognition.events.recording.segmentation import TimeSpan
from flow_recognition.frames.frame import Frame
from flow_recognition.frames.video.video_writer import write_video
from flow_recognition.recording.data_set import check_clips_writable, find_label_directory

_UNCUT_DIRECTORY_NAME = ".uncut"
"""Holds the complete live recordings. It is hidden, so the trainer does not read it as a label."""
_CLIP_NUMBER_PATTERN = re.compile(r"[0-9]{1,9}(?=\.)")
_TIME_DECIMALS = 3


@dataclass(frozen=True)
class ClipStore:
    """The clips of `label` in the data set directory `root`."""

    root: Path
    label: str

    @classmethod
    def open(cls, root: Path, label: str) -> "ClipStore":
        """Create `root` if necessary, and return the store of `label`, in the spelling of its existing directory.

        Raises:
            InputError: Clips of `label` cannot be saved. This is checked before the user performs the motion.
        """
        check_label(label)
        directory = find_label_directory(root, label)
        check_clips_writable(root / _UNCUT_DIRECTORY_NAME)
        with report_write_errors(root):
            root.mkdir(parents=True, exist_ok=True)
        return cls(root, directory.name)

    @property
    def directory(self) -> Path:
        """The directory of the label's clips."""
        return self.root / self.label

    def read_examples(self) -> list[Example]:
        """Return the annotations of the stored clips."""
        return read_label_directory(self.directory) if path_exists(self.directory) else []

    def add_clip(self, frames: Iterable[Frame], instance: TimeSpan) -> Example:
        """Save `frames` as a new clip with an interval file for `instance`, and return its annotation."""
        frame_iterator = iter(frames)
        first_frame = next(frame_iterator)
        start = round(max(instance.start - first_frame.time, 0), _TIME_DECIMALS)
        end = round(instance.end - first_frame.time, _TIME_DECIMALS)
        is_cyclic = instance.cycles > 0
        with report_write_errors(self.directory):
            clip_path = _reserve_clip_path(self.directory)
        try:
            # The interval file is written first, because the trainer would segment a clip without one again.
            interval_path = get_interval_file_path(clip_path)
            with report_write_errors(interval_path):
                interval_path.write_text(f"start,end,cyclic\n{start},{end},{str(is_cyclic).lower()}\n")
            with write_video(clip_path) as video:
                for frame in chain([first_frame], frame_iterator):
                    video.write(frame.bgr_image, frame.time - first_frame.time)
        finally:
            if not path_exists(clip_path):
                release_clip_path(clip_path)
        return Example(clip_path, self.label, start, end, cyclic=is_cyclic, location=str(clip_path))

    def reserve_uncut_path(self) -> Path:
        """Return a new path for a complete recording. Call `release_clip_path` after writing it."""
        uncut_directory = self.root / _UNCUT_DIRECTORY_NAME
        with report_write_errors(uncut_directory):
            return _reserve_clip_path(uncut_directory / self.label)


def release_clip_path(clip_path: Path) -> None:
    """Remove the reservation of `clip_path`, and its directory if that is empty, which the trainer would reject."""
    get_interval_file_path(clip_path).unlink(missing_ok=True)
    with suppress(OSError):
        clip_path.parent.rmdir()


def _reserve_clip_path(directory: Path) -> Path:
    """Return a clip path with an unused number, reserved between processes by creating its interval file."""
    directory.mkdir(parents=True, exist_ok=True)
    matches = [_CLIP_NUMBER_PATTERN.match(entry.name) for entry in directory.iterdir()]
    max_number = max((int(match[0]) for match in matches if match), default=0)
    for number in count(max_number + 1):
        clip_path = directory / f"{number:03}.mp4"
        with suppress(FileExistsError):
            get_interval_file_path(clip_path).touch(exist_ok=False)
            if not path_exists(clip_path):
                break
            get_interval_file_path(clip_path).unlink()
    return clip_path
