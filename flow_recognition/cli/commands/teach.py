"""The `teach` command."""

from typing import Annotated

import typer


def teach_object(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The name of the object on the table.")],
    resume: Annotated[bool, typer.Option("--resume", help="Resume the object's interrupted session.")] = False,
    extend: Annotated[bool, typer.Option("--extend", help="Add another pose of a known object.")] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Replace the object of that name.")] = False,
    trial: Annotated[bool, typer.Option("--trial", help="Visit one view, check the aim, and skip training.")] = False,
    step: Annotated[bool, typer.Option("--step", help="Wait for Enter before each move.")] = False,
    node: Annotated[str, typer.Option("--node", metavar="NODE", help="The trainer_node, if several are running.")] = "",
) -> None:
    """Teach an object with the arm of a trainer_node.

    The arm moves. Ctrl-C cancels the session and keeps its sweeps.
    """
    from flow_recognition.cli.runners.teaching import run_teach

    mode_flags = {"resume": resume, "extend": extend, "replace": replace}
    run_teach(name, mode_flags, trial=trial, step=step, node_name=node)
