"""The `train-events` command."""

from pathlib import Path
from typing import Annotated

import typer

from flow_recognition.cli.commands.options import NewModelOption, OverwriteOption
from flow_recognition.settings import FlowSettings, SourceSettings, TrainingSettings, WorkSettings


def train_events(
    labels_path: Annotated[
        Path,
        typer.Argument(metavar="LABELS", help="A CSV file, or a directory with one subdirectory of clips per label."),
    ],
    *,
    output_file: NewModelOption,
    negatives: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH",
            help="Footage without any event, which the model is trained to reject: a video, a bag, an image "
            "directory, or a directory of such clips. May be repeated, up to 30 minutes in total.",
        ),
    ] = None,
    overwrite: OverwriteOption = False,
    training_settings: TrainingSettings,
    flow_settings: FlowSettings,
    source_settings: SourceSettings,
    execution_settings: WorkSettings,
) -> None:
    """Train an event model on labelled clips.

    A CSV file requires the columns file and label. The columns start, end, x, y, width, height and cyclic are optional.
    """
    from flow_recognition.cli.runners.event_training import run_train_events

    run_train_events(
        labels_path,
        output_file,
        negative_paths=negatives or [],
        overwrite=overwrite,
        training_settings=training_settings,
        flow_settings=flow_settings,
        source_settings=source_settings,
        execution_settings=execution_settings,
    )
