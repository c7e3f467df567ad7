"""Arguments and options that commands share, and the options that are generated from the settings dataclasses."""

from collections.abc import Callable
from dataclasses import Field, fields
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from flow_recognition.settings import Settings, get_setting_spec

# With `readable=False`, Typer leaves an unreadable path to the runner, which reports it like any other input error.
EventModelArgument = Annotated[
    str, typer.Argument(metavar="MODEL", help="An event model file from train-events, or builtin.")
]
ObjectModelArgument = Annotated[
    Path, typer.Argument(metavar="MODEL", help="An object model file from train-objects.", readable=False)
]
AnyModelArgument = Annotated[str, typer.Argument(metavar="MODEL", help="An event or object model file, or builtin.")]
SourcesArgument = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="SOURCE", help="Videos, image directories, bags, a V4L2 camera or an rtsp:// URL.", show_default=False
    ),
]
ObjectDirectoryArgument = Annotated[
    Path,
    typer.Argument(
        metavar="DIR", help="A directory with one subdirectory of clips per object, named after it.", readable=False
    ),
]
MeshesArgument = Annotated[
    list[Path], typer.Argument(metavar="MESH...", help="OBJ or STL files, in metres, with z up.", readable=False)
]

JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON Lines instead of a table.")]
OverlayOption = Annotated[
    Path | None, typer.Option(metavar="PATH", help="Draw the results on the video: an .mp4 file or a directory.")
]
PlotOption = Annotated[
    Path | None, typer.Option(metavar="PATH", help="Plot the posterior over time: an image file or a directory.")
]
BagOption = Annotated[
    Path | None, typer.Option(metavar="PATH", help="Write the results to a new ROS 2 bag: a directory or .mcap file.")
]
OverwriteOption = Annotated[
    bool,
    typer.Option("--overwrite", help="Let an output replace any file, not only an earlier output of the same kind."),
]
NewModelOption = Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")]
EditedModelOption = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="Write the result to FILE, and leave MODEL unchanged."),
]
SweepDirectoryOption = Annotated[
    Path, typer.Option("--output", "-o", metavar="DIR", help="Output directory, with one subdirectory per mesh.")
]


def expand_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Return a wrapper of `command` in which every `Settings` parameter is replaced by one option per field.

    Typer reads the wrapper's signature. The wrapper builds the dataclasses from the options and calls `command`.
    """
    settings_classes = {}
    parameters = []
    for name, parameter in signature(command).parameters.items():
        if parameter.annotation in Settings.__subclasses__():
            settings_classes[name] = parameter.annotation
        else:
            parameters.append(parameter)
    for settings_class in settings_classes.values():
        parameters += map(_create_option, fields(settings_class))

    @wraps(command)
    def call_command(**arguments: Any) -> None:
        settings_by_name = {}
        for name, settings_class in settings_classes.items():
            field_values = {field.name: arguments.pop(field.name) for field in fields(settings_class)}
            settings_by_name[name] = settings_class(**field_values)
        command(**arguments, **settings_by_name)

    call_command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    call_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call_command


def _create_option(field: "Field[Any]") -> Parameter:
    """Return the option for a setting. The dataclass validates it, so the error is that of the API and the nodes."""
    spec = get_setting_spec(field)
    metavar = "|".join(spec.choices) or spec.unit.upper().replace(" ", "_") or None
    help_text = spec.description
    if spec.limits:
        help_text += " From {:.10g} to {:.10g}.".format(*spec.limits)
    option = typer.Option(help=help_text, metavar=metavar, show_default=field.default != "")
    annotation = Annotated[field.type, option]  # type: ignore[name-defined]
    return Parameter(field.name, Parameter.KEYWORD_ONLY, default=field.default, annotation=annotation)
