"""The layout of a data set: one directory of clips per label."""

from pathlib import Path

from flow_recognition.common.label_names import match_label_spellings
from flow_recognition.common.paths import path_exists
from flow_recognition.common.storage import check_writable, report_write_errors
from flow_recognition.errors import InputError
from flow_recognition.frames.file_types import is_hidden, list_visible_entries

_RESERVED_CHARACTERS = '/\\<>:"|?*'
"""Invalid in a directory name on some file system that the data set may be copied to."""
_MAX_NAME_BYTES = 255


def find_label_directory(root: Path, label: str) -> Path:
    """Return the directory of `label` in the data set `root`, in its existing spelling. Neither has to exist.

    Raises:
        InputError: `label` is not a portable directory name, or a clip could not be written to the directory.
    """
    _check_directory_name(label)
    try:
        existing_labels = [entry.name for entry in list_visible_entries(root)] if path_exists(root) else []
    except OSError as error:
        raise InputError(f"{root}: the directory cannot be created: {error.strerror}") from error
    directory = root / match_label_spellings(existing_labels, [label])[label]
    check_clips_writable(directory)
    return directory


def check_clips_writable(directory: Path) -> None:
    """Raise `InputError` unless `directory`, or else its nearest existing ancestor, can be written."""
    with report_write_errors(directory):
        existing_directory = next(filter(path_exists, (directory, *directory.parents)))
    check_writable(existing_directory / "clip.mp4")


def _check_directory_name(label: str) -> None:
    """Raise `InputError` unless `label` is a portable directory name."""
    has_reserved_character = not set(label).isdisjoint(_RESERVED_CHARACTERS)
    normalized_label = " ".join(label.split()).rstrip(".")
    if has_reserved_character or label != normalized_label or is_hidden(Path(label)):
        raise InputError(
            f"the label {label!r} is not a valid directory name: it must not contain any of {_RESERVED_CHARACTERS}, "
            "start or end with a dot or a space, or contain consecutive spaces"
        )
    byte_count = len(label.encode())
    if byte_count > _MAX_NAME_BYTES:
        raise InputError(
            f"the label {label!r} has {byte_count} bytes, and the limit of a directory name is {_MAX_NAME_BYTES}; "
            "shorten it"
        )
