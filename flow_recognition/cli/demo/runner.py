"""The implementations of `demo` and `demo prepare`."""

from pathlib import Path

from flow_recognition.cli.demo.events import run_event_demo, train_demo_event_model
from flow_recognition.cli.demo.manifest import (
    EVENT_PATTERNS,
    MODEL_FILE,
    OBJECT_PATTERNS,
    TEST_CLIP_FILE,
    check_demo_files,
)
from flow_recognition.cli.output.terminal import print_line, print_paragraph
from flow_recognition.cli.runners.output_paths import OutputPaths, check_output, make_directory
from flow_recognition.common.paths import is_file
from flow_recognition.common.provenance import OVERLAY_KIND, PLOT_KIND
from flow_recognition.errors import InputError


def run_demo(output_directory: Path, overwrite: bool = False) -> None:
    """Run the event demo, and the object demo if this machine can render meshes."""
    event_directory = output_directory / "rendered"
    event_overlay = output_directory / "overlay.mp4"
    event_plot = output_directory / "posterior.png"
    object_directory = event_directory / "objects"
    object_overlay = output_directory / "object_overlay.mp4"
    object_plot = output_directory / "object_posterior.png"
    make_directory(output_directory)
    for overlay in (event_overlay, object_overlay):
        check_output(overlay, (), OVERLAY_KIND, overwrite)
    for plot in (event_plot, object_plot):
        check_output(plot, (), PLOT_KIND, overwrite)
    if not overwrite:
        check_demo_files(event_directory, EVENT_PATTERNS)
        check_demo_files(object_directory, OBJECT_PATTERNS)

    print_paragraph("The video in this demo is rendered, which is easier than real video.")
    run_event_demo(event_directory, OutputPaths(event_overlay, event_plot))
    _print_output_paths(event_overlay, event_plot, event_directory)
    print_line()
    rendering_error = _find_rendering_error()
    if rendering_error:
        print_paragraph(f"Skipping the object demo: {rendering_error}")
        return
    from flow_recognition.cli.demo.objects import run_object_demo

    run_object_demo(object_directory, OutputPaths(object_overlay, object_plot))
    _print_output_paths(object_overlay, object_plot, object_directory)


def run_demo_prepare(output_directory: Path, overwrite: bool) -> None:
    """Render the event clips and train their model, unless the model and the test clip exist."""
    is_prepared = is_file(output_directory / MODEL_FILE) and is_file(output_directory / TEST_CLIP_FILE)
    if not is_prepared:
        if not overwrite:
            check_demo_files(output_directory, EVENT_PATTERNS)
        train_demo_event_model(output_directory)
    print_line(f"Clips and model: {output_directory}")


def _find_rendering_error() -> str | None:
    """Return why meshes cannot be rendered, or None if they can."""
    try:
        from flow_recognition.sim.objects.demo_objects import check_rendering

        check_rendering()
    except InputError as error:
        return str(error)
    return None


def _print_output_paths(overlay: Path, plot: Path, clip_directory: Path) -> None:
    print_line()
    print_line(f"Overlay video:   {overlay}")
    print_line(f"Posterior plot:  {plot}")
    print_line(f"Clips and model: {clip_directory}")
