"""An object's sweeps on disk, in the layout that ``train-objects`` reads, and the rules for its name.

A *placement* is one pose of the object on the table. Its number prefixes the names of its clips. A hidden marker file
identifies the placement whose session has not finished.
"""

import json
import re
import shutil
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from flow_recognition.common.paths import is_file, path_exists
from flow_recognition.common.storage import atomic_output
from flow_recognition.errors import InputError
from flow_recognition.frames.file_types import is_hidden, list_visible_entries
from flow_recognition.frames.frame import Frame
from flow_recognition.frames.video.video_writer import write_video
from flow_recognition.objects.geometry.sidecar import Sidecar, get_sidecar_path, write_sidecar
from flow_recognition.objects.model.object_model import MAX_OBJECTS, UNKNOWN_LABEL, ObjectTemplate

MAX_NAME_BYTES = 100
MARKER_FILE_NAME = ".unfinished"
TRIAL_DIRECTORY_NAME = ".trial"
VIDEO_CRF = 12  # The constant rate factor of H.264. A lower value gives a higher quality.


def validate_object_name(raw_name: str) -> str:
    """Return the name as a model stores it, or raise `InputError` unless it can name a visible directory anywhere."""
    name = unicodedata.normalize("NFC", raw_name)
    if not name:
        raise InputError("the object has no name: set the parameter object_name")
    has_bad_characters = not name.isprintable() or name != name.strip() or set(name) & set("/\\")
    if has_bad_characters or name[0] == "." or is_hidden(Path(name)):
        rule = "a name is printable, has no slash, starts with no dot and has no space at either end"
        raise InputError(f"{name!r} cannot name an object: {rule}")
    if len(name.encode()) > MAX_NAME_BYTES:
        raise InputError(f"an object's name may be at most {MAX_NAME_BYTES} bytes long, not {len(name.encode())}")
    if name.casefold() == UNKNOWN_LABEL:
        raise InputError(f"{name!r} cannot name an object: it is reserved for an unknown object")
    return name


class SweepStore:
    """The sweeps of one placement. Nothing on disk changes before the first sweep is saved.

    Args:
        placement_number: The prefix of the clips' names.
        geometry: The rig's values that must be unchanged for a session to resume.
        replaced_directory: A directory to rename to a hidden backup before the first sweep is saved.
    """

    def __init__(
        self, directory: Path, placement_number: int, geometry: list[float], replaced_directory: Path | None = None
    ) -> None:
        self.directory = directory
        self._placement_number = placement_number
        self._geometry = geometry
        self._replaced_directory = replaced_directory
        self._has_started = False

    @classmethod
    def create_for_trial(cls, root: Path) -> "SweepStore":
        """Return an empty store for a trial, deleting the previous trial's sweeps."""
        shutil.rmtree(root / TRIAL_DIRECTORY_NAME, ignore_errors=True)
        return cls(root / TRIAL_DIRECTORY_NAME, 1, [])

    @classmethod
    def open_for_object(
        cls, root: Path, name: str, mode: str, templates: Sequence[ObjectTemplate], geometry: list[float]
    ) -> "SweepStore":
        """Return the store for a session in `mode`, given the `templates` of the model.

        Raises:
            InputError: `mode` does not fit what is on disk and in the model, or `geometry` has changed since the
                session to resume began.
        """
        entries = list_visible_entries(root) if path_exists(root) else []
        directory = next((entry for entry in entries if is_same_name(entry.name, name)), root / name)
        if directory.is_symlink() or is_file(directory):
            raise InputError(f"{directory}: is a link or a file, not an object's directory; choose another name")
        has_sweeps = path_exists(directory) and any(
            entry.suffix != ".json" for entry in list_visible_entries(directory)
        )
        template = next((other for other in templates if is_same_name(other.name, name)), None)
        is_interrupted = has_sweeps and is_unfinished(directory)
        if not template and len(templates) >= MAX_OBJECTS:
            raise InputError(
                f"the model has the maximum of {MAX_OBJECTS} objects; replace one, or use another model file"
            )
        if mode == "replace" or (mode == "new" and not has_sweeps and not template):
            return cls(root / name, 1, geometry, directory if path_exists(directory) else None)
        if mode == "resume" and is_interrupted:
            placement_number = _read_placement_number(directory / MARKER_FILE_NAME, geometry)
            store = cls(directory, placement_number, geometry)
            store._has_started = True
            return store
        if mode == "extend" and has_sweeps:
            if template and not any(path_exists(directory / clip) for clip in template.clips):
                raise InputError(
                    f"the model's {name!r} was not trained from {directory}. Choose replace, or another name"
                )
            matches = (re.match(r"p([0-9]+)_", entry.name) for entry in list_visible_entries(directory))
            last_number = max((int(match[1]) for match in matches if match), default=0)
            return cls(directory, last_number + 1, geometry)
        raise InputError(_format_mode_error(name, directory, has_sweeps, bool(template), is_interrupted))

    @property
    def is_resumable(self) -> bool:
        """Whether a session could resume this placement."""
        return self._has_started and is_unfinished(self.directory)

    def has_sweep(self, sweep_name: str) -> bool:
        """Return whether the sweep is on disk."""
        return not self._replaced_directory and path_exists(self._get_clip_path(sweep_name))

    def save_sweep(self, sweep_name: str, frames: Sequence[Frame], sidecar: Sidecar) -> None:
        """Write a sweep. The clip appears last and atomically, so a sweep whose clip exists is complete."""
        clip_path = self._get_clip_path(sweep_name)
        try:
            if not self._has_started:
                self._create_directory()
            write_sidecar(clip_path, replace(sidecar, placement=self._placement_number))
            with write_video(clip_path, crf=VIDEO_CRF) as video:
                for frame in frames:
                    video.write(frame.bgr_image, frame.time)
            self._has_started = True
        finally:
            if not path_exists(clip_path):
                self._remove_partial_sweep(clip_path)

    def mark_finished(self) -> None:
        """Remove the marker file."""
        (self.directory / MARKER_FILE_NAME).unlink(missing_ok=True)

    def _get_clip_path(self, sweep_name: str) -> Path:
        return self.directory / f"p{self._placement_number}_{sweep_name}.mp4"

    def _create_directory(self) -> None:
        replaced = self._replaced_directory
        if replaced:
            backup_paths = (replaced.with_name(f".replaced-{number}-{replaced.name}") for number in count(1))
            replaced.rename(next(path for path in backup_paths if not path_exists(path)))
            self._replaced_directory = None
        self.directory.mkdir(parents=True, exist_ok=True)
        marker = {"placement": self._placement_number, "geometry": self._geometry}
        with atomic_output(self.directory / MARKER_FILE_NAME) as temporary_path:
            temporary_path.write_text(json.dumps(marker), "utf-8")

    def _remove_partial_sweep(self, clip_path: Path) -> None:
        """Remove the sidecar, and the directory if it is then empty: ``train-objects`` rejects one without clips."""
        with suppress(OSError):
            get_sidecar_path(clip_path).unlink(missing_ok=True)
            if not list_visible_entries(self.directory):
                self.mark_finished()
                self.directory.rmdir()


def is_unfinished(directory: Path) -> bool:
    """Return whether an object's directory has the marker of an interrupted session."""
    return path_exists(directory / MARKER_FILE_NAME)


def is_same_name(name: str, other_name: str) -> bool:
    """Return whether two names are equal, ignoring case and Unicode normalization."""
    return unicodedata.normalize("NFC", name).casefold() == unicodedata.normalize("NFC", other_name).casefold()


def _read_placement_number(marker_path: Path, geometry: list[float]) -> int:
    try:
        marker = json.loads(marker_path.read_bytes())
        placement_number = int(marker["placement"])
        stored_geometry = marker["geometry"]
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{marker_path}: is damaged, so the session cannot be resumed; choose extend or replace"
        ) from error
    if stored_geometry != geometry:
        raise InputError("the rig's object or views have changed since the session began; choose extend or replace")
    return placement_number


def _format_mode_error(name: str, directory: Path, has_sweeps: bool, is_in_model: bool, is_interrupted: bool) -> str:
    alternatives = "extend if it is the same object in another pose; replace to record it again; or another name"
    if is_interrupted:
        return (
            f"{name!r} has an interrupted session in {directory}. "
            f"Choose resume if it has not been moved; {alternatives}"
        )
    if has_sweeps:
        return f"{name!r} has a finished session in {directory}. Choose {alternatives}"
    if is_in_model:
        return f"the model has a {name!r}, whose sweeps are not in {directory}. Choose replace, or another name"
    return f"{directory} has no sweeps to resume or extend; choose new to teach {name!r}"
