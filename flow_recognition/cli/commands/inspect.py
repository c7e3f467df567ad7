"""The `inspect` command."""

from pathlib import Path
from typing import Annotated

import typer

from flow_recognition.cli.commands.options import AnyModelArgument, OverwriteOption


def inspect_model(
    model_file: AnyModelArgument,
    plot: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="IMAGE", help="Plot an event model's basis flows and coefficient trajectories."
        ),
    ] = None,
    labels: Annotated[list[str] | None, typer.Option("--label", help="Show only this label. May be repeated.")] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Show the labels and parameters of a model."""
    from flow_recognition.cli.runners.inspection import run_inspect

    run_inspect(model_file, labels or [], plot, overwrite)
