"""Read a position prior: external evidence of where the subject is, as boxes over time."""

import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import astuple
from pathlib import Path

from flow_recognition.common.box import Box
from flow_recognition.errors import InputError
from flow_recognition.events.annotations.csv_table import BOX_COLUMNS, read_csv_table

MAX_INTERPOLATION_GAP_S = 0.5  # Between two rows that are further apart, the subject is absent.
_TIME_TOLERANCE_S = 0.006  # Times that are rounded to two decimals still match their frames.
_NO_ID = ""

type PriorBoxes = Box | Mapping[str, Box] | None
"""A position prior at one time: the box of the only target, or the boxes of persons by id. None and {} are no prior."""
type _BoxesByPerson = Mapping[str, Mapping[float, Box]]


class _BoxInterpolator:
    """The boxes of one source, as a function of time."""

    def __init__(self, boxes_by_time: Mapping[float, Box]) -> None:
        self._boxes_by_time = boxes_by_time
        self._times_s = sorted(boxes_by_time)

    def __call__(self, time_s: float) -> Box | None:
        index = bisect_left(self._times_s, time_s)
        neighbor_times_s = self._times_s[max(index - 1, 0) : index + 1]
        if len(neighbor_times_s) == 2:
            start_s, end_s = neighbor_times_s
            if end_s - start_s <= MAX_INTERPOLATION_GAP_S + _TIME_TOLERANCE_S:
                return self._interpolate_box(start_s, end_s, time_s)
        for neighbor_time_s in neighbor_times_s:
            if abs(neighbor_time_s - time_s) <= _TIME_TOLERANCE_S:
                return self._boxes_by_time[neighbor_time_s]
        return None

    def _interpolate_box(self, start_s: float, end_s: float, time_s: float) -> Box:
        fraction = (time_s - start_s) / (end_s - start_s)
        start_values = astuple(self._boxes_by_time[start_s])
        end_values = astuple(self._boxes_by_time[end_s])
        values = [(1 - fraction) * start + fraction * end for start, end in zip(start_values, end_values, strict=True)]
        return Box(*values)


class _PersonInterpolator:
    """The boxes of the persons in one source, by id, as a function of time."""

    def __init__(self, boxes_by_person: _BoxesByPerson) -> None:
        self._interpolators = {person: _BoxInterpolator(boxes) for person, boxes in boxes_by_person.items()}

    def __call__(self, time_s: float) -> dict[str, Box]:
        boxes = {person: interpolate(time_s) for person, interpolate in self._interpolators.items()}
        return {person: box for person, box in boxes.items() if box}


class PositionPrior:
    """Boxes by source file, person and time."""

    def __init__(self, name: str, boxes_by_file: Mapping[Path | None, _BoxesByPerson]) -> None:
        """Store the boxes. Those under the key None apply to every source. Error messages start with `name`."""
        self._name = name
        self._boxes_by_file = boxes_by_file

    @property
    def has_ids(self) -> bool:
        """Whether the boxes are those of persons with ids, instead of the box of one target."""
        return all(_NO_ID not in boxes_by_person for boxes_by_person in self._boxes_by_file.values())

    def for_source(self, source: str | Path) -> Callable[[float], PriorBoxes]:
        """Return a function from a time in `source`, in seconds, to the box at that time, or to the boxes by id.

        There is no box before the first row, after the last row and in gaps. A source is matched by its path, or else
        by its file name.

        Raises:
            InputError: No rows match `source`, or several files have its name.
        """
        boxes_by_person = self._boxes_by_file[self._find_file(source)]
        if _NO_ID in boxes_by_person:
            return _BoxInterpolator(boxes_by_person[_NO_ID])
        return _PersonInterpolator(boxes_by_person)

    def _find_file(self, source: str | Path) -> Path | None:
        """Return the key of the boxes of `source`."""
        for file in (None, Path(os.path.realpath(source))):
            if file in self._boxes_by_file:
                return file
        matching_files = [file for file in self._boxes_by_file if file and file.name == Path(source).name]
        if not matching_files:
            raise InputError(f"{self._name}: has no rows for {source}")
        if len(matching_files) > 1:
            raise InputError(f"{self._name}: {source} could be any of {', '.join(map(str, matching_files))}")
        return matching_files[0]


def read_prior(path: str | Path) -> PositionPrior:
    """Read a CSV file with the columns `time,x,y,width,height`.

    It has `file` too if it covers several sources, and `id` if the boxes are those of persons.

    Raises:
        InputError: The file or one of its rows is invalid. The message names the line.
    """
    rows = read_csv_table(Path(path), ("time", *BOX_COLUMNS), ("file",), extra_columns=("id",))
    has_file_column = any(row.cells.get("file") for row in rows)
    has_id_column = any(row.cells.get("id") for row in rows)
    boxes_by_file: defaultdict[Path | None, dict[str, dict[float, Box]]] = defaultdict(dict)
    for row in rows:
        time_s = row.parse_number("time")
        box = row.parse_box()
        person = row.cells.get("id", _NO_ID)
        if time_s < 0:
            raise row.make_error(f"time ({time_s:g}) must not be negative")
        if box is None:
            raise row.make_error("the box is empty; omit the row where the subject is absent")
        if has_id_column and not person:
            raise row.make_error("id is empty, but other rows have one; give every row an id, or none")
        file = row.resolve_path("file") if has_file_column else None
        boxes_by_time = boxes_by_file[file].setdefault(person, {})
        if boxes_by_time.setdefault(time_s, box) != box:
            raise row.make_error(f"an earlier row gives another box at {time_s:g} s; give every person another id")
    return PositionPrior(str(path), dict(boxes_by_file))
