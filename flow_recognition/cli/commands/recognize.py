"""The `recognize` command."""

from flow_recognition.cli.commands.options import (
    BagOption,
    JsonOption,
    ObjectModelArgument,
    OverlayOption,
    OverwriteOption,
    PlotOption,
    SourcesArgument,
)
from flow_recognition.settings import OpticsSettings, SourceSettings, WorkSettings


def recognize_objects(
    model_file: ObjectModelArgument,
    sources: SourcesArgument = None,
    *,
    as_json: JsonOption = False,
    overlay: OverlayOption = None,
    plot: PlotOption = None,
    bag: BagOption = None,
    overwrite: OverwriteOption = False,
    optics_settings: OpticsSettings,
    source_settings: SourceSettings,
    execution_settings: WorkSettings,
) -> None:
    """Recognize moving objects in recordings or live video.

    The recognizer is reset for every source, which is read until the main object's posterior converges on a label and
    no other visible object is undecided. With --overlay, --plot or --bag the whole source is read, and a live source
    runs until Ctrl-C. Without --fov, a bag's camera_info gives the field of view.

    Without SOURCE, it reads the live ROS topic that --topic names.
    """
    from flow_recognition.cli.runners.object_runner import run_recognize
    from flow_recognition.cli.runners.output_paths import OutputPaths

    run_recognize(
        model_file,
        sources or [],
        as_json=as_json,
        output_options=OutputPaths(overlay, plot, bag),
        overwrite=overwrite,
        optics_settings=optics_settings,
        source_settings=source_settings,
        execution_settings=execution_settings,
    )
