"""Add the views of an object's new clips to a model file, and keep every view that it has."""

from collections.abc import Callable, Collection
from dataclasses import fields, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from flow_recognition.common.label_names import match_label_spellings
from flow_recognition.common.paths import is_directory, is_file
from flow_recognition.common.provenance import is_replaceable
from flow_recognition.common.storage import lock_file
from flow_recognition.errors import InputError
from flow_recognition.frames.file_types import list_visible_entries
from flow_recognition.frames.sources import is_recording_path
from flow_recognition.objects.geometry.optics import Optics
from flow_recognition.objects.model.object_model import MAX_OBJECTS, ObjectModel, ObjectTemplate
from flow_recognition.objects.model.serialization import KIND, load_object_model, save_object_model
from flow_recognition.objects.training.trainer import train_objects
from flow_recognition.runtime.executor import ProgressCallback
from flow_recognition.settings import FlowSettings, ObjectTrainingSettings, SourceSettings, WorkSettings


def load_existing_model(model_file: Path) -> ObjectModel | None:
    """Return the object model in `model_file`, or None if the file is absent, empty or of another kind."""
    has_object_model = is_file(model_file) and model_file.stat().st_size > 0 and is_replaceable(model_file, KIND)
    return load_object_model(model_file) if has_object_model else None


def get_training_settings(model: ObjectModel | None) -> tuple[str, FlowSettings]:
    """Return the method and the flow settings of `model`, or those of a new model if it is None."""
    return (model.method, model.flow) if model else (ObjectTrainingSettings().method, FlowSettings())


def find_template(model: ObjectModel | None, name: str) -> ObjectTemplate | None:
    """Return the object of `model` whose name equals `name` apart from case and Unicode form, if any."""
    if model is None:
        return None
    spelling = match_label_spellings(model.names, [name])[name]
    return next((template for template in model.objects if template.name == spelling), None)


def check_object_limit(model: ObjectModel | None, model_file: Path, name: str) -> None:
    """Raise `InputError` if `name` is a new object, and `model`, which is stored in `model_file`, is full."""
    if model and len(model.objects) >= MAX_OBJECTS and not find_template(model, name):
        raise InputError(f"{model_file}: has {MAX_OBJECTS} objects, which is the limit; remove one with remove-objects")


def update_object_model(
    model_file: str | Path,
    object_directory: str | Path,
    optics: Optics = Optics(),
    *,
    source_settings: SourceSettings = SourceSettings(),
    progress: ProgressCallback | None = None,
    save: Callable[[ObjectModel, Path], None] = save_object_model,
) -> ObjectModel:
    """Train on the clips of one object that a model does not have yet, and add their views to it.

    The file is created or replaced atomically, under its lock. No process is started, so a node can call this.

    Args:
        model_file: Keeps all its objects and views, whose clips are not needed.
        object_directory: The object's clips. It is named after the object.
        optics: Of the new clips.
        source_settings: How the clips are read.
        progress: Receives progress updates.
        save: Writes the model. The default replaces no file of another kind.

    Returns:
        The model as it is in the file.

    Raises:
        InputError: A new clip is unreadable, none shows a moving object, or `model_file` cannot be read or written.
    """
    model_file = Path(model_file)
    object_directory = Path(object_directory).absolute()
    if not is_directory(object_directory):
        raise InputError(f"{object_directory}: is not a directory; give the directory of one object's clips")
    with lock_file(model_file):
        model = load_existing_model(model_file)
        old_template = find_template(model, object_directory.name)
        trained_clip_names = set(old_template.clips) if old_template else set()
        new_entries = [
            entry for entry in list_visible_entries(object_directory) if entry.name not in trained_clip_names
        ]
        if model and old_template and not any(map(is_recording_path, new_entries)):
            return model  # A concurrent update has already added the clips.
        new_model = _train_entries(object_directory, new_entries, model, optics, source_settings, progress)
        if model:
            new_model = _add_template(model, new_model.objects[0])
        save(new_model, model_file)
    return new_model


def _train_entries(
    object_directory: Path,
    entries: Collection[Path],
    model: ObjectModel | None,
    optics: Optics,
    source_settings: SourceSettings,
    progress: ProgressCallback | None,
) -> ObjectModel:
    """Return a model of one object, with the settings of `model`, from the clips and sidecars in `entries`."""
    method, flow_settings = get_training_settings(model)
    with TemporaryDirectory(prefix="flow_recognition-") as root:
        link_directory = Path(root, object_directory.name)
        link_directory.mkdir()
        for entry in entries:
            (link_directory / entry.name).symlink_to(entry)
        try:
            return train_objects(root, method, optics, flow_settings, source_settings, progress, WorkSettings(jobs=1))
        except InputError as error:
            raise InputError(str(error).replace(root, str(object_directory.parent))) from error


def _add_template(model: ObjectModel, new_template: ObjectTemplate) -> ObjectModel:
    """Return `model` with the views of `new_template` appended to the object of that name, or with a new object."""
    old_template = find_template(model, new_template.name)
    if old_template is None:
        return replace(model, objects=(*model.objects, new_template))
    array_names = [field.name for field in fields(ObjectTemplate) if field.name != "name"]
    arrays = {name: np.concatenate([getattr(old_template, name), getattr(new_template, name)]) for name in array_names}
    merged_template = ObjectTemplate(old_template.name, **arrays)
    templates = (merged_template if template is old_template else template for template in model.objects)
    return replace(model, objects=tuple(templates))
