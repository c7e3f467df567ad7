"""The Typer declarations of `demo`, `demo teach` and `demo prepare`."""

from pathlib import Path
from typing import Annotated

import typer

from flow_recognition.cli.commands.options import MeshesArgument, OverwriteOption, SweepDirectoryOption

_DEFAULT_OUTPUT_DIRECTORY = Path("out/demo")

demo_app = typer.Typer(invoke_without_command=True, subcommand_metavar="[COMMAND]", rich_markup_mode=None)


@demo_app.callback()
def _run_demo_without_subcommand(
    context: typer.Context,
    output_directory: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The output directory.")
    ] = _DEFAULT_OUTPUT_DIRECTORY,
    overwrite: OverwriteOption = False,
) -> None:
    """Train and test on rendered events and objects.

    No data, camera or display is needed.
    """
    if context.invoked_subcommand is None:
        from flow_recognition.cli.demo.runner import run_demo

        run_demo(output_directory, overwrite)


@demo_app.command("teach")
def teach_meshes(
    mesh_files: MeshesArgument,
    *,
    output_directory: SweepDirectoryOption,
    model_file: Annotated[
        Path | None, typer.Option("--model", metavar="FILE", help="Also add the objects to this model.")
    ] = None,
    rig_file: Annotated[
        Path | None,
        typer.Option("--rig", metavar="FILE", help="Simulate this rig instead of the demo arm.", readable=False),
    ] = None,
    urdf_file: Annotated[
        Path | None,
        typer.Option("--urdf", metavar="FILE", help="The URDF for --rig; overrides arm.urdf.", readable=False),
    ] = None,
    view_count: Annotated[
        int | None,
        typer.Option("--views", min=4, max=500, help="Number of viewpoints on the whole viewsphere: 92, or the rig's."),
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Resume an interrupted run.")] = False,
) -> None:
    """Teach meshes with a simulated arm.

    trainer_node and sim_rig_node run headless, on this machine only. An object is named after its mesh file.
    No real controller is contacted, whatever actions --rig names.
    """
    from flow_recognition.cli.demo.teach import run_demo_teach

    run_demo_teach(mesh_files, output_directory, model_file, view_count, resume, rig_file, urdf_file)


@demo_app.command("prepare")
def prepare_demo(
    output_directory: Annotated[Path, typer.Argument(metavar="DIR", help="The output directory.")],
    overwrite: OverwriteOption = False,
) -> None:
    """Create the model and the clip for demo.launch.xml.

    They are DIR/model.npz and DIR/test.mp4. If both exist, they are kept.
    """
    from flow_recognition.cli.demo.runner import run_demo_prepare

    run_demo_prepare(output_directory, overwrite)
