"""Checks that an event model may be replaced by one that is trained on a data set directory."""

from collections.abc import Iterable
from pathlib import Path

from flow_recognition.common.label_names import format_labels, match_label_spellings
from flow_recognition.common.paths import is_directory, is_file, is_same_file
from flow_recognition.common.provenance import is_replaceable
from flow_recognition.errors import InputError
from flow_recognition.events.annotations.labels import read_label_directory
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.events.model.serialization import BUILTIN_FILE, BUILTIN_NAME, KIND, load_model


def check_not_builtin(model_file: Path) -> None:
    """Raise `InputError` if `model_file` is the shipped model, by name or by path."""
    if str(model_file) == BUILTIN_NAME or is_same_file(model_file, BUILTIN_FILE):
        raise InputError(f"{model_file}: the shipped model cannot be changed; name a file, such as events.npz")


def load_existing_model(model_file: Path) -> EventModel | None:
    """Return the event model in `model_file`, or None if the file is absent, empty or of another kind."""
    has_event_model = is_file(model_file) and model_file.stat().st_size > 0 and is_replaceable(model_file, KIND)
    return load_model(model_file) if has_event_model else None


def check_labels_kept(
    model: EventModel, model_file: Path, clip_directory: Path, pending_labels: Iterable[str], remedy: str
) -> None:
    """Raise `InputError` if `model` has a label without clips in `clip_directory`.

    Args:
        model: The model to be replaced.
        model_file: Its path, for the message.
        clip_directory: The data set of the new model.
        pending_labels: Labels that need no clips yet, because they are about to be recorded.
        remedy: The end of the message.
    """
    label_directories = filter(is_directory, clip_directory.glob("[!.]*"))
    stored_labels = [directory.name for directory in label_directories if read_label_directory(directory)]
    new_labels = [*pending_labels, *stored_labels]
    old_labels = match_label_spellings(new_labels, model.labels).values()
    lost_labels = set(old_labels).difference(new_labels)
    if lost_labels:
        raise InputError(
            f"{model_file}: would lose the labels {format_labels(lost_labels)}, which have no clips in "
            f"{clip_directory}; {remedy}"
        )
