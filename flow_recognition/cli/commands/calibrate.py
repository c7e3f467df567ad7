"""The `calibrate` and `draw-board` commands."""

from pathlib import Path
from typing import Annotated

import typer

from flow_recognition.cli.commands.options import OverwriteOption
from flow_recognition.settings.calibration import BoardSettings, HandEyeSettings


def calibrate_mount(
    rig_file: Annotated[
        Path, typer.Argument(metavar="RIG", help="The rig file. The pose of its mount may be a guess.", readable=False)
    ],
    bag: Annotated[
        Path | None, typer.Argument(metavar="BAG", help="A recording to use instead of live topics.", readable=False)
    ] = None,
    *,
    urdf: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The arm's URDF; overrides arm.urdf.", readable=False)
    ] = None,
    write: Annotated[bool, typer.Option("--write", help="Update RIG. The previous mount stays as a comment.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one line of JSON instead of a report.")] = False,
    board: BoardSettings,
    settings: HandEyeSettings,
) -> None:
    """Measure the wrist camera's mount with a ChArUco board.

    Fix the board from draw-board to the table, jog the arm so that the camera sees it from many sides and distances,
    and pause for a second in each pose. The command moves nothing. It ends when the mount is known within the
    tolerances, and prints the line for the rig file.
    """
    from flow_recognition.cli.runners.calibration import run_calibrate

    run_calibrate(rig_file, bag, urdf, board, settings, write=write, as_json=as_json)


def draw_board(
    output_file: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The .pdf or .svg file.")],
    *,
    overwrite: OverwriteOption = False,
    board: BoardSettings,
) -> None:
    """Write a printable ChArUco board for calibrate, at true scale."""
    from flow_recognition.cli.runners.board_page import run_draw_board

    run_draw_board(output_file, board, overwrite=overwrite)
