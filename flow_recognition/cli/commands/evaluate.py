"""The `evaluate` command."""

from pathlib import Path
from typing import Annotated

import typer

from flow_recognition.cli.commands.options import AnyModelArgument, OverwriteOption
from flow_recognition.settings import OpticsSettings, SourceSettings, TrackerSettings, WorkSettings


def evaluate_model(
    model_file: AnyModelArgument,
    labels_path: Annotated[
        Path,
        typer.Argument(
            metavar="LABELS", help="Ground truth: a CSV file of events, or a directory with one subdirectory per label."
        ),
    ],
    *,
    only: Annotated[
        list[str] | None, typer.Option(metavar="LABEL,...", help="Score only these labels. May be repeated.")
    ] = None,
    negatives: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH",
            help="Footage without any event, on which to count false alarms per hour: a video, a bag, an image "
            "directory, or a directory of such clips. May be repeated.",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object instead of tables.")] = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="IMAGE", help="Plot the confusion matrix and the reliability diagram.")
    ] = None,
    overwrite: OverwriteOption = False,
    source_settings: SourceSettings,
    tracker_settings: TrackerSettings,
    optics_settings: OpticsSettings,
    execution_settings: WorkSettings,
) -> None:
    """Evaluate a model on labelled clips.

    Reports precision, recall, F1, the confusion matrix and the calibration of the probabilities. For an event model,
    also lists the clip and the time of every miss and false alarm, and reports false alarms per hour on rendered
    negatives and on --negatives. For an object model, clips in a directory
    whose name starts with "unknown" are expected to get no label.
    """
    from flow_recognition.cli.runners.evaluation import run_evaluate

    run_evaluate(
        model_file,
        labels_path,
        label_filters=only or [],
        negative_paths=negatives or [],
        as_json=as_json,
        plot=plot,
        overwrite=overwrite,
        source_settings=source_settings,
        tracker_settings=tracker_settings,
        optics_settings=optics_settings,
        execution_settings=execution_settings,
    )
