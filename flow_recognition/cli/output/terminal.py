"""Print results to standard output and messages to standard error, with control characters escaped."""

import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.box import SIMPLE_HEAD
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table

from flow_recognition.runtime.log_forwarding import PACKAGE_LOGGER_NAME


def escape_text(text: str) -> str:
    """Return `text` with control characters and undecodable file name bytes as backslash escapes."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def pad_to_width(text: str, width: int) -> str:
    """Left-justify `text` to `width` terminal cells. A wide character has two cells, and a combining one has none."""
    return text + " " * (width - cell_len(text))


def print_line(text: str = "") -> None:
    """Print one line without wrapping it, so that a path in it can be copied."""
    print(escape_text(text))


def print_paragraph(text: str) -> None:
    """Print prose, wrapped to the width of the terminal."""
    _create_console().print(escape_text(text))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a table. A heading that starts with `>` makes its column right-aligned."""
    table = Table(box=SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings:
        table.add_column(heading.lstrip(">"), justify="right" if heading.startswith(">") else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(escape_text, row))
    _create_console().print(table)


def print_status(message: str) -> None:
    """Print one line to standard error. A running `ProgressBar` redirects that stream, and stays below the line."""
    sys.stderr.write(f"{escape_text(message)}\n")  # One write, so that lines from two threads do not interleave.
    sys.stderr.flush()


def print_warning(message: str) -> None:
    """Print `warning: message` to standard error."""
    print_status(f"warning: {message}")


def print_error(message: str) -> None:
    """Print `error: message` to standard error."""
    print_status(f"error: {message}")


@contextmanager
def print_logged_warnings() -> Iterator[None]:
    """Print the warnings that the package logs within the block."""
    logger = logging.getLogger(PACKAGE_LOGGER_NAME)
    handler = _WarningHandler()
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


class _WarningHandler(logging.Handler):
    """Prints every distinct warning once, even if many sources or cross-validation runs log it."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._printed_messages: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if message not in self._printed_messages:
            self._printed_messages.add(message)
            print_warning(message)


def _create_console() -> Console:
    return Console(markup=False, emoji=False, highlight=False)
