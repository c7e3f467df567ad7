"""The entry point: register the commands, and convert errors to messages and exit codes."""

import os
import signal
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from flow_recognition.cli.commands import (
    calibrate,
    detect,
    evaluate,
    inspect,
    objects,
    plan,
    recognize,
    record,
    teach,
    train_events,
)
from flow_recognition.cli.commands.options import expand_settings
from flow_recognition.cli.commands.simulate import simulate_app
from flow_recognition.cli.demo.commands import demo_app
from flow_recognition.cli.output.terminal import print_error, print_logged_warnings
from flow_recognition.errors import InputError
from flow_recognition.runtime.process_tuning import configure_process

_COMMANDS: dict[str, Callable[..., None]] = {
    "record": record.record_event,
    "train-events": train_events.train_events,
    "detect": detect.detect_events,
    "train-objects": objects.train_objects,
    "add-objects": objects.add_objects,
    "remove-objects": objects.remove_objects,
    "recognize": recognize.recognize_objects,
    "evaluate": evaluate.evaluate_model,
    "inspect": inspect.inspect_model,
    "draw-board": calibrate.draw_board,
    "calibrate": calibrate.calibrate_mount,
    "plan": plan.plan_sweeps,
    "teach": teach.teach_object,
}

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command_name, command in _COMMANDS.items():
    app.command(command_name)(expand_settings(command))
app.add_typer(simulate_app, name="simulate")
app.add_typer(demo_app, name="demo")


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print("flow-recognition", version("flow_recognition"))
        raise typer.Exit


@app.callback()
def _prepare_command(
    context: typer.Context,
    _: Annotated[bool, typer.Option("--version", help="Show the version and exit.", callback=_print_version)] = False,
) -> None:
    """Train on example clips of motion events and objects, and recognize them in new video."""
    context.with_resource(print_logged_warnings())


def main() -> None:
    """Run the command line. An `InputError` or `OSError` gives one line on standard error and exit code 1."""
    configure_process()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Unwinding the stack removes partial files.
    sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)  # type: ignore[union-attr]
    try:
        app(prog_name="flow-recognition")
    except InputError as error:
        print_error(str(error))
        sys.exit(1)
    except OSError as error:
        print_error(_format_os_error(error))
        # If standard output failed, Python would flush it again at exit and report a second error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)


def _format_os_error(error: OSError) -> str:
    if error.filename:
        return f"{error.filename}: {error.strerror}"
    return error.strerror or str(error)
