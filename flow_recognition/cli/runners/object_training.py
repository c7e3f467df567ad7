"""The implementations of `train-objects`, `add-objects` and `remove-objects`."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from unicodedata import normalize

from flow_recognition.cli.output.model_tables import print_confusion_summaries
from flow_recognition.cli.output.progress import ProgressBar
from flow_recognition.cli.output.terminal import print_line
from flow_recognition.cli.runners.object_runner import create_optics
from flow_recognition.cli.runners.output_paths import check_output, lock_existing_model, write_model
from flow_recognition.errors import InputError
from flow_recognition.objects.model.object_model import ObjectModel
from flow_recognition.objects.model.serialization import KIND, load_object_model, save_object_model
from flow_recognition.objects.training.confusion_analysis import review_objects
from flow_recognition.objects.training.trainer import find_object_directories, train_objects
from flow_recognition.settings import FlowSettings, OpticsSettings, SourceSettings, WorkSettings


def run_train_objects(
    training_directory: Path,
    output_file: Path,
    *,
    overwrite: bool,
    method: str,
    optics_settings: OpticsSettings,
    flow_settings: FlowSettings,
    source_settings: SourceSettings,
    execution_settings: WorkSettings,
) -> None:
    """Train an object model, write it to `output_file`, and print its summary."""
    names = _check_training_paths(training_directory, output_file, overwrite)
    model = _train_with_progress(
        training_directory, method, optics_settings, flow_settings, source_settings, execution_settings
    )
    with lock_existing_model(output_file):
        write_model(save_object_model, model, output_file, overwrite)
    print_training_summary(model, names, output_file)


def run_add_objects(
    model_file: Path,
    training_directory: Path,
    output_file: Path,
    *,
    replace: bool,
    overwrite: bool,
    optics_settings: OpticsSettings,
    source_settings: SourceSettings,
    execution_settings: WorkSettings,
) -> None:
    """Train the objects of `training_directory`, and write `model_file` with them to `output_file`."""
    initial_model = load_object_model(model_file)
    new_names = _check_training_paths(training_directory, output_file, overwrite)
    casefolded_new_names = {name.casefold() for name in new_names}

    def find_replaced_names(model: ObjectModel) -> list[str]:
        names = [name for name in model.names if name.casefold() in casefolded_new_names]
        if names and not replace:
            raise InputError(f"{model_file}: already has {', '.join(map(repr, names))}; pass --replace to retrain")
        return names

    find_replaced_names(initial_model)  # Fail before the training.
    new_model = _train_with_progress(
        training_directory,
        initial_model.method,
        optics_settings,
        initial_model.flow,
        source_settings,
        execution_settings,
    )

    def merge_objects(current_model: ObjectModel) -> ObjectModel:
        """Add the new objects to the model as it is after the training, which another process may have changed."""
        if (current_model.method, current_model.flow) != (new_model.method, new_model.flow):
            raise InputError(f"{model_file}: its method or flow settings changed during training; try again")
        replaced_names = find_replaced_names(current_model)
        kept_objects = tuple(template for template in current_model.objects if template.name not in replaced_names)
        return dataclasses.replace(current_model, objects=kept_objects + new_model.objects)

    merged_model = _edit_model(model_file, merge_objects, output_file, overwrite)
    print_training_summary(merged_model, new_names, output_file)


def run_remove_objects(model_file: Path, names: Sequence[str], output_file: Path, overwrite: bool) -> None:
    """Write `model_file` without the objects `names` to `output_file`."""
    load_object_model(model_file)  # Report an unusable MODEL as such, and before a lock file is created for it.
    check_output(output_file, (), KIND, overwrite)
    removed_names = {normalize("NFC", name) for name in names}  # The form that the trainer stores.

    def remove_names(model: ObjectModel) -> ObjectModel:
        if removed_names == set(model.names):
            raise InputError(f"{model_file}: would have no object left; a model needs at least one")
        return model.without(removed_names)

    remaining_model = _edit_model(model_file, remove_names, output_file, overwrite)
    print_line(f"Removed {len(removed_names)} of {len(removed_names) + len(remaining_model.objects)} objects.")
    print_line(f"Wrote {output_file}")


def _check_training_paths(training_directory: Path, output_file: Path, overwrite: bool) -> list[str]:
    """Check the training directory and the output path, and return the names of the objects to train."""
    objects_by_name = find_object_directories(training_directory)
    input_clips: list[Path] = []
    for _, clips in objects_by_name.values():
        input_clips += clips
    check_output(output_file, input_clips, KIND, overwrite)
    return list(objects_by_name)


def _train_with_progress(
    training_directory: Path,
    method: str,
    optics_settings: OpticsSettings,
    flow_settings: FlowSettings,
    source_settings: SourceSettings,
    execution_settings: WorkSettings,
) -> ObjectModel:
    optics = create_optics(optics_settings)
    with ProgressBar() as progress_bar:
        progress = progress_bar.update_and_log
        return train_objects(
            training_directory, method, optics, flow_settings, source_settings, progress, execution_settings
        )


def _edit_model(
    model_file: Path, edit: Callable[[ObjectModel], ObjectModel], output_file: Path, overwrite: bool
) -> ObjectModel:
    """Read `model_file`, apply `edit`, and write the result to `output_file` under its lock. Return the result."""
    with lock_existing_model(output_file):
        edited_model = edit(load_object_model(model_file))
        write_model(save_object_model, edited_model, output_file, overwrite)
    return edited_model


def print_training_summary(model: ObjectModel, names: Sequence[str], output_file: Path) -> None:
    """Print how well `model` distinguishes the objects `names`, and its path."""
    with ProgressBar() as progress_bar:
        progress_bar.update("Analyzing confusions", 0, None)
        summaries = review_objects(model, names)
    print_confusion_summaries(summaries)
    print_line()
    print_line(f"Wrote {output_file}")
