"""The `record` command."""

from pathlib import Path
from typing import Annotated

import typer

from flow_recognition.cli.commands.options import OverwriteOption
from flow_recognition.settings import OpticsSettings, RecordingSettings, SourceSettings, TrainingSettings

_EVENT_DIRECTORY = Path("takes")
_OBJECT_DIRECTORY = Path("objects")


def record_event(
    label: Annotated[str, typer.Argument(metavar="LABEL", help="The name of the event or object.")],
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE", help="A V4L2 camera, rtsp:// URL, video, image directory or bag.", show_default=False
        ),
    ] = "",
    *,
    is_object: Annotated[bool, typer.Option("--object", help="Record an object instead of an event.")] = False,
    clip_directory: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            help=f"The directory of the clips: {_EVENT_DIRECTORY} by default, {_OBJECT_DIRECTORY} with --object.",
            readable=False,
        ),
    ] = None,
    model_file: Annotated[
        Path | None,
        typer.Option(
            "--train",
            metavar="MODEL",
            help="Then train on all of DIR, and replace MODEL. With --object, create or extend MODEL.",
            readable=False,
        ),
    ] = None,
    overwrite: OverwriteOption = False,
    recording_settings: RecordingSettings,
    optics_settings: OpticsSettings,
    source_settings: SourceSettings,
    training_settings: TrainingSettings,
) -> None:
    """Record training clips of a repeated motion, or of an object.

    A motion is segmented into clips, which are added to DIR for train-events. With --object, rotate the object slowly
    in your hand; one clip is added to DIR for train-objects, and --fov and --distance describe it.

    Without SOURCE, it captures the live ROS topic that --topic names, or else camera 0. Capture stops automatically;
    Ctrl-C stops it early and keeps what is recorded so far.
    """
    if is_object:
        from flow_recognition.cli.runners.object_recording import run_record_object

        run_record_object(
            label,
            source,
            clip_directory or _OBJECT_DIRECTORY,
            model_file,
            overwrite=overwrite,
            recording_settings=recording_settings,
            optics_settings=optics_settings,
            source_settings=source_settings,
        )
        return
    from flow_recognition.cli.runners.recording import run_record

    run_record(
        label,
        source,
        clip_directory or _EVENT_DIRECTORY,
        model_file,
        overwrite=overwrite,
        recording_settings=recording_settings,
        source_settings=source_settings,
        training_settings=training_settings,
    )
