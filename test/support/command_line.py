"""Run commands: `run_*` starts the executable, and `invoke_*` calls the command in this process, which is faster."""

import json
import os
import resource
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from typer.testing import CliRunner

from flow_recognition import InputError
from flow_recognition.cli.main import app

EXECUTABLE = Path(sys.executable).with_name("flow-recognition")
TERMINAL_ENVIRONMENT = {"COLUMNS": "80"}
COMMAND_TIMEOUT_S = 600


def build_command(*arguments):
    """Return the argument vector that runs the executable."""
    return [str(argument) for argument in (EXECUTABLE, *arguments)]


def run_command(*arguments, **options):
    """Run the executable, and return the `CompletedProcess`. `options` are those of `subprocess.run`."""
    defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": os.environ | TERMINAL_ENVIRONMENT}
    return subprocess.run(build_command(*arguments), text=True, timeout=COMMAND_TIMEOUT_S, **(defaults | options))


def run_expecting_success(*arguments, **options):
    """Run the executable, and return its standard output."""
    result = run_command(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def run_expecting_error(*arguments, **options):
    """Run the executable, which must exit with code 1 and print only one error line. Return that line."""
    result = run_command(*arguments, **options)
    assert result.returncode == 1, result.stderr
    assert not result.stdout
    (message,) = result.stderr.splitlines()
    assert message.startswith("error: ")
    return message


def list_imported_modules(*arguments):
    """Run the executable, and return the names of the modules that it imports."""
    result = run_command(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert result.returncode == 0, result.stderr
    return {line.split("|")[-1].strip() for line in result.stderr.splitlines()}


def make_file_size_limiter(max_bytes):
    """Return a `preexec_fn` that makes writes beyond `max_bytes` fail, as on a full disk."""
    return partial(resource.setrlimit, resource.RLIMIT_FSIZE, (max_bytes, max_bytes))


def invoke_with_exit_code(expected_exit_code, *arguments):
    """Run a command in this process, and return its result, which has `stdout` and `stderr`."""
    result = CliRunner().invoke(app, list(map(str, arguments)), env=TERMINAL_ENVIRONMENT, catch_exceptions=False)
    assert result.exit_code == expected_exit_code, result.output
    return result


def invoke_command(*arguments):
    """Run a command in this process, and return its standard output."""
    return invoke_with_exit_code(0, *arguments).stdout


def invoke_expecting_error(*arguments):
    """Run a command in this process, and return the message of the `InputError` that it must raise."""
    with pytest.raises(InputError) as error:
        invoke_command(*arguments)
    return str(error.value)


def parse_json_lines(text):
    """Return the records of JSON Lines output."""
    return [json.loads(line) for line in text.splitlines()]
