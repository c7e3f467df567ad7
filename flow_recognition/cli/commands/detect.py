"""The `detect` command."""

from pathlib import Path
from typing import Annotated

import typer

from flow_recognition.cli.commands.options import (
    BagOption,
    EventModelArgument,
    JsonOption,
    OverlayOption,
    OverwriteOption,
    PlotOption,
    SourcesArgument,
)
from flow_recognition.settings import OverlaySettings, SourceSettings, TrackerSettings, WorkSettings


def detect_events(
    model_file: EventModelArgument,
    sources: SourcesArgument = None,
    *,
    as_json: JsonOption = False,
    with_starts: Annotated[
        bool, typer.Option("--starts", help="Also report when an event starts, and when a start is aborted.")
    ] = False,
    prior_file: Annotated[
        Path | None,
        typer.Option(
            "--prior",
            metavar="CSV",
            help="Position prior: the target's box over time or, with an id column, the box of every person.",
        ),
    ] = None,
    overlay: OverlayOption = None,
    plot: PlotOption = None,
    bag: BagOption = None,
    overwrite: OverwriteOption = False,
    source_settings: SourceSettings,
    tracker_settings: TrackerSettings,
    overlay_settings: OverlaySettings,
    execution_settings: WorkSettings,
) -> None:
    """Detect motion events in recordings or live video.

    The tracker is reset for every source. A live source runs until Ctrl-C.

    Without SOURCE, it reads the live ROS topic that --topic names.
    """
    from flow_recognition.cli.runners.event_runner import run_detect
    from flow_recognition.cli.runners.output_paths import OutputPaths

    run_detect(
        model_file,
        sources or [],
        as_json=as_json,
        with_starts=with_starts,
        prior_file=prior_file,
        output_options=OutputPaths(overlay, plot, bag),
        overwrite=overwrite,
        source_settings=source_settings,
        tracker_settings=tracker_settings,
        overlay_settings=overlay_settings,
        execution_settings=execution_settings,
    )
