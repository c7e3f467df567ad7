"""The `train-objects`, `add-objects` and `remove-objects` commands."""

from typing import Annotated

import typer

from flow_recognition.cli.commands.options import (
    EditedModelOption,
    NewModelOption,
    ObjectDirectoryArgument,
    ObjectModelArgument,
    OverwriteOption,
)
from flow_recognition.settings import FlowSettings, ObjectTrainingSettings, OpticsSettings, SourceSettings, WorkSettings


def train_objects(
    training_directory: ObjectDirectoryArgument,
    *,
    output_file: NewModelOption,
    overwrite: OverwriteOption = False,
    training_settings: ObjectTrainingSettings,
    optics_settings: OpticsSettings,
    flow_settings: FlowSettings,
    source_settings: SourceSettings,
    execution_settings: WorkSettings,
) -> None:
    """Train an object model on clips of moving objects.

    A clip may be a camera sweep, or show the object on a turntable or rotated by hand. --fov and --distance apply to
    clips without a sidecar file.
    """
    from flow_recognition.cli.runners.object_training import run_train_objects

    run_train_objects(
        training_directory,
        output_file,
        overwrite=overwrite,
        method=training_settings.method,
        optics_settings=optics_settings,
        flow_settings=flow_settings,
        source_settings=source_settings,
        execution_settings=execution_settings,
    )


def add_objects(
    model_file: ObjectModelArgument,
    training_directory: ObjectDirectoryArgument,
    *,
    output_file: EditedModelOption = None,
    replace: Annotated[bool, typer.Option("--replace", help="Retrain objects that MODEL already has.")] = False,
    overwrite: OverwriteOption = False,
    optics_settings: OpticsSettings,
    source_settings: SourceSettings,
    execution_settings: WorkSettings,
) -> None:
    """Add objects to a model.

    The clips of the existing objects are not needed. The method and the flow settings are read from MODEL.
    """
    from flow_recognition.cli.runners.object_training import run_add_objects

    run_add_objects(
        model_file,
        training_directory,
        output_file or model_file,
        replace=replace,
        overwrite=overwrite,
        optics_settings=optics_settings,
        source_settings=source_settings,
        execution_settings=execution_settings,
    )


def remove_objects(
    model_file: ObjectModelArgument,
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="The objects to remove.")],
    *,
    output_file: EditedModelOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Remove objects from a model.

    No clips are needed.
    """
    from flow_recognition.cli.runners.object_training import run_remove_objects

    run_remove_objects(model_file, names, output_file or model_file, overwrite)
