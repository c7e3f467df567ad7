"""The `plan` command."""

from pathlib import Path
from typing import Annotated

import typer

from flow_recognition.cli.commands.options import OverwriteOption


def plan_sweeps(
    rig_file: Annotated[
        Path, typer.Argument(metavar="RIG", help="The rig file: arm, camera, table and object.", readable=False)
    ],
    urdf: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The arm's URDF; overrides arm.urdf.", readable=False)
    ] = None,
    plot: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="IMAGE", help="Plot the viewpoints and the camera path.")
    ] = None,
    animation: Annotated[
        Path | None, typer.Option("--animation", metavar="MP4", help="Write a video of the arm's whole session.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one line of JSON instead of a report.")] = False,
    overwrite: OverwriteOption = False,
) -> None:
    """Plan a teaching session without moving the arm.

    Reports the reachable views, the duration, the peak tool speed, and an object position with better coverage.
    """
    from flow_recognition.cli.runners.planning import run_plan

    run_plan(rig_file, urdf, plot, animation, as_json=as_json, overwrite=overwrite)
