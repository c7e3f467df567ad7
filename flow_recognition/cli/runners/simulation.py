"""The implementation of `simulate sweeps`."""

from collections.abc import Sequence
from pathlib import Path

from flow_recognition.cli.output.progress import ProgressBar
from flow_recognition.cli.output.terminal import print_line, print_warning
from flow_recognition.settings import SweepSettings, WorkSettings
from flow_recognition.sim.objects.sweep_renderer import render_sweeps


def run_simulate_sweeps(
    mesh_files: Sequence[Path], output_directory: Path, sweep_settings: SweepSettings, execution_settings: WorkSettings
) -> None:
    """Render the sweeps of every mesh to a subdirectory of `output_directory`."""
    with ProgressBar() as progress_bar:
        object_directories = render_sweeps(
            mesh_files, output_directory, sweep_settings, progress_bar.update_and_log, print_warning, execution_settings
        )
    for object_directory in object_directories:
        print_line(f"Wrote {object_directory}")
