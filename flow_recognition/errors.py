"""Errors in user input, which the command line prints without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A file, message or setting that cannot be used. The message names it and the cause."""


@contextmanager
def prefix_errors(name: str) -> Iterator[None]:
    """Prefix `name` to the message of an `InputError`, and convert an `OSError` to one."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    except OSError as error:
        raise InputError(f"{name}: cannot be read: {error.strerror or error}") from error
