"""The `simulate sweeps` command."""

import typer

from flow_recognition.cli.commands.options import MeshesArgument, SweepDirectoryOption, expand_settings
from flow_recognition.settings import SweepSettings, WorkSettings

simulate_app = typer.Typer(help="Render training clips from meshes.", no_args_is_help=True, rich_markup_mode=None)


@simulate_app.command("sweeps")
@expand_settings
def simulate_sweeps(
    mesh_files: MeshesArgument,
    *,
    output_directory: SweepDirectoryOption,
    sweep_settings: SweepSettings,
    execution_settings: WorkSettings,
) -> None:
    """Render the camera sweeps that an arm would record.

    At every viewpoint on the viewsphere, the camera makes two arcs and two translations. An object is named after its
    mesh file.
    """
    from flow_recognition.cli.runners.simulation import run_simulate_sweeps

    run_simulate_sweeps(mesh_files, output_directory, sweep_settings, execution_settings)
