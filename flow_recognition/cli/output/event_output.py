"""Print the events of one source as they are detected, since a live source has no end to wait for."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rich.cells import cell_len

from flow_recognition.cli.output.position_output import serialize_position
from flow_recognition.cli.output.terminal import escape_text, pad_to_width, print_line
from flow_recognition.events.tracking.results import Event, EventAbort, EventNotification, EventStart
from flow_recognition.localization.measurement import Position

_HEADINGS = ("label", "start", "end", "x", "y", "width", "height", "probability", "track")
_ROW_FORMAT = "  {} {:>7} {:>7} {:>5} {:>5} {:>5} {:>6} {:>11} {:>5}"
_OPTIONAL_CELL_WIDTH = 9


@dataclass(frozen=True)
class LocalizedEvent(Event):
    """An event of a source that has depth. `position` is None if it could not be measured."""

    position: Position | None = None


_STATUS_BY_TYPE = {EventStart: "started", Event: "completed", LocalizedEvent: "completed", EventAbort: "aborted"}


class OptionalColumns(NamedTuple):
    """Which of the optional columns, or JSON keys, follow the others."""

    status: bool = False
    person: bool = False

    def select_cells(self, notification: EventNotification) -> dict[str, str | None]:
        """Return the values of the enabled columns by name."""
        cells: dict[str, str | None] = {}
        if self.status:
            cells["status"] = _STATUS_BY_TYPE[type(notification)]
        if self.person:
            cells["person"] = notification.person
        return cells


def print_events_as_json(columns: OptionalColumns, source_name: str, events: Iterable[EventNotification]) -> None:
    """Print one line of JSON per event. A start or an abort has `time` instead of `end`. The keys are released."""
    for event in events:
        record = {
            "source": source_name,
            "label": event.label,
            "start": event.start,
            "end" if isinstance(event, Event) else "time": _get_last_time(event),
            "x": event.box.x,
            "y": event.box.y,
            "width": event.box.width,
            "height": event.box.height,
            "probability": event.probability,
            "track": event.track,
        }
        position_keys = serialize_position(event.position) if isinstance(event, LocalizedEvent) else {}
        print(json.dumps(record | columns.select_cells(event) | position_keys))


class EventTable:
    """Prints one table per source. Its label column is wide enough for all `labels`."""

    def __init__(self, labels: Sequence[str], columns: OptionalColumns) -> None:
        self._label_width = max(cell_len(escape_text(label)) for label in ("label", *labels))
        self._columns = columns

    def print_events(self, source_name: str, events: Iterable[EventNotification]) -> None:
        """Print the source's name and one row per event, or a line that says that it has none.

        For a start or an abort, the column `end` has the time at which it was reported.
        """
        has_printed_headings = False
        for event in events:
            optional_cells = self._columns.select_cells(event)
            if not has_printed_headings:
                has_printed_headings = True
                print_line(source_name)
                self._print_row(_HEADINGS, optional_cells.keys())
            times = [f"{time:.2f}" for time in (event.start, _get_last_time(event))]
            box = [str(round(value)) for value in (event.box.x, event.box.y, event.box.width, event.box.height)]
            cells = (event.label, *times, *box, f"{event.probability:.2f}", str(event.track))
            self._print_row(cells, optional_cells.values())
        if not has_printed_headings:
            print_line(f"{source_name}: no events")

    def _print_row(self, cells: Sequence[str], optional_cells: Iterable[str | None]) -> None:
        label, *numbers = cells
        row = _ROW_FORMAT.format(pad_to_width(escape_text(label), self._label_width), *numbers)
        padded_cells = [escape_text(cell or "-").rjust(_OPTIONAL_CELL_WIDTH) for cell in optional_cells]
        print(" ".join([row, *padded_cells]))


def _get_last_time(notification: EventNotification) -> float:
    """Return the end of an event, or the time at which a start or an abort was reported."""
    return notification.end if isinstance(notification, Event) else notification.time
