"""Read CSV files in the dialects that spreadsheets save. Label files and position priors both use this reader."""

import csv
import io
import math
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from flow_recognition.common.box import Box
from flow_recognition.errors import InputError, prefix_errors

BOX_COLUMNS = ("x", "y", "width", "height")
MAX_ROW_COUNT = 100_000
MAX_FILE_SIZE_BYTES = 32 * 2**20
MAX_LINE_LENGTH = 100_000
MAX_QUOTED_LENGTH = 60  # Characters of a cell that an error message shows.

_DELIMITERS = ",;\t"
_COMMENT_COLUMNS = ("note", "notes", "comment", "comments", "remark", "remarks")
# A decimal number whose mark cannot be a thousands separator: 0,5 or 12.25, but not 1,234.
_UNAMBIGUOUS_DECIMAL = re.compile(r"[+-]?(?![1-9]\d{0,2}[.,]\d{3}$)\d*([.,])\d+")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")
_POSSIBLE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_BOOLEANS = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(("false", "no", "n", "0"), False)


@dataclass(frozen=True)
class CsvRow:
    """One row of a table. Every method raises an `InputError` that names the line if its cell is invalid.

    Attributes:
        location: The file and line, for error messages.
        cells: The stripped cells by lower-case column name.
        directory: The directory of the file, to which paths are relative.
        decimal_marks: The decimal marks that the other numbers of the file use.
    """

    location: str
    cells: dict[str, str]
    directory: Path
    decimal_marks: str

    def make_error(self, cause: str) -> InputError:
        """Return an error that gives the location of this row and `cause`."""
        return InputError(f"{self.location}: {cause}")

    def get_text(self, column: str) -> str:
        """Return the cell, which must not be empty or contain control characters."""
        text = self.cells.get(column, "")
        if not text:
            raise self.make_error(f"{column} is empty")
        if _CONTROL_CHARACTER.search(text):
            quoted_text = repr(text[:MAX_QUOTED_LENGTH])
            raise self.make_error(f"{column} contains a line break or another control character: {quoted_text}")
        return text

    def parse_number(self, column: str) -> float:
        """Return the cell as a finite number. Its decimal mark is a point or a comma."""
        text = self.get_text(column).replace("\N{MINUS SIGN}", "-")
        value = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.nan
        if not math.isfinite(value):
            quoted_text = repr(text[:MAX_QUOTED_LENGTH])
            raise self.make_error(f"{column} must be a number without unit or thousands separator, not {quoted_text}")
        match = _POSSIBLE_THOUSANDS.fullmatch(text)
        if match and self.decimal_marks != match[1]:
            raise self.make_error(f"{column} {text!r} is ambiguous; write {text}0 or {text.replace(match[1], '')}")
        return value

    def parse_number_group(self, *columns: str) -> list[float] | None:
        """Return numbers that are only meaningful together, or None if all their cells are empty."""
        empty_columns = [column for column in columns if not self.cells.get(column)]
        if len(empty_columns) == len(columns):
            return None
        if empty_columns:
            raise self.make_error(f"give all of {', '.join(columns)} or none; missing: {', '.join(empty_columns)}")
        return [self.parse_number(column) for column in columns]

    def parse_boolean(self, column: str) -> bool | None:
        """Return the cell as a boolean, or None if it is empty."""
        text = self.cells.get(column, "")
        if text and text.casefold() not in _BOOLEANS:
            raise self.make_error(f"{column} must be true, false or empty, not {text[:MAX_QUOTED_LENGTH]!r}")
        return _BOOLEANS.get(text.casefold())

    def resolve_path(self, column: str) -> Path:
        """Return the real path of the file that the cell names, relative to the table.

        A file with exactly that name is preferred. Otherwise backslashes are separators, as on Windows, and accented
        letters match in either Unicode form, because macOS stores them decomposed.
        """
        name = self.cells.get(column, "")
        if not name or not os.path.lexists(self.directory / name):
            name = self.get_text(column).replace("\\", "/")
            spellings = [name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)]
            existing_spellings = (spelling for spelling in spellings if os.path.lexists(self.directory / spelling))
            name = next(existing_spellings, name)
        try:
            return Path(os.path.realpath(self.directory / name))
        except UnicodeEncodeError as error:
            raise self.make_error(
                f"{column} {name!r} cannot be encoded as {error.encoding}; use a UTF-8 locale"
            ) from error

    def parse_box(self) -> Box | None:
        """Return the box in `BOX_COLUMNS`, or None if they are empty."""
        values = self.parse_number_group(*BOX_COLUMNS)
        if values is None:
            return None
        box = Box(*values)
        if box.width <= 0 or box.height <= 0:
            raise self.make_error(f"width and height must be above 0, not {box.width:g} and {box.height:g}")
        return box


class _Record(NamedTuple):
    """The cells of one row in file order, before they are assigned to columns."""

    location: str
    cells: list[str]


def read_csv_table(
    path: Path, required_columns: Sequence[str], optional_columns: Sequence[str], extra_columns: Sequence[str] = ()
) -> list[CsvRow]:
    """Return the rows below the header, without the blank ones.

    Unknown columns are ignored if the header has all required and optional ones. `extra_columns` are optional too, but
    need not be present for that.

    Raises:
        InputError: The file cannot be read, exceeds a limit, or its header or the shape of a row is invalid.
    """
    text = _read_text(path)
    header_index, delimiter = _find_header(path, text, required_columns)
    records = _parse_records(path, text, header_index, delimiter)
    header = next(records, _Record(str(path), []))
    columns = [name.casefold() for name in header.cells]
    _check_columns(header.location, columns, required_columns, optional_columns, extra_columns)

    body = list(islice(records, MAX_ROW_COUNT + 1))
    if not body:
        raise InputError(f"{path}: has no rows under its header")
    if len(body) > MAX_ROW_COUNT:
        raise InputError(f"{path}: has more than the limit of {MAX_ROW_COUNT:,} rows")
    known_columns = {*required_columns, *optional_columns, *extra_columns}
    cells_by_row = [_map_cells_to_columns(record, columns, known_columns) for record in body]
    decimal_marks = _find_decimal_marks(body, delimiter)
    directory = path.parent
    return [
        CsvRow(record.location, cells, directory, decimal_marks)
        for record, cells in zip(body, cells_by_row, strict=True)
    ]


def _read_text(path: Path) -> str:
    with prefix_errors(str(path)):
        with path.open("rb") as file:
            data = file.read(MAX_FILE_SIZE_BYTES + 1)  # A pipe or a device has no size to check beforehand.
        if len(data) > MAX_FILE_SIZE_BYTES:
            raise InputError(f"is larger than the limit of {MAX_FILE_SIZE_BYTES >> 20} MB")
        try:
            return data.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise InputError(f'is not UTF-8 text at byte {error.start}; save it as "CSV UTF-8"') from error


def _split_lines(path: Path, text: str) -> Iterator[str]:
    """Yield the lines of `text`, with any line ending converted to LF."""
    for line_number, line in enumerate(io.StringIO(text, newline=None), 1):
        if len(line) > MAX_LINE_LENGTH:
            raise InputError(f"{path}, line {line_number}: is longer than the limit of {MAX_LINE_LENGTH:,} characters")
        yield line


def _find_header(path: Path, text: str, required_columns: Sequence[str]) -> tuple[int, str]:
    """Return the index and the delimiter of the header line.

    The header is the first line that names all required columns. Failing that, it is the first line
    with several cells, so that the error lists the misspelled names. A title or comments may precede it.
    """
    fallback = None
    for index, line in enumerate(islice(_split_lines(path, text), MAX_ROW_COUNT)):
        delimiter = max(_DELIMITERS, key=line.count)
        cells = [cell.strip().strip('" ').casefold() for cell in line.split(delimiter)]
        if line.startswith("#") or sum(map(bool, cells)) < 2:
            continue
        if set(required_columns) <= set(cells):
            return index, delimiter
        fallback = fallback or (index, delimiter)
    if fallback is None:
        raise InputError(f"{path}: has no header; its first line must name the columns {', '.join(required_columns)}")
    return fallback


def _parse_records(path: Path, text: str, header_index: int, delimiter: str) -> Iterator[_Record]:
    """Yield the non-blank records from the header on, with their cells stripped."""
    lines = islice(_split_lines(path, text), header_index, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line_number = header_index + 1
    try:
        for raw_cells in reader:
            cells = [cell.strip() for cell in raw_cells]
            if any(cells):
                yield _Record(f"{path}, line {line_number}", cells)
            line_number = header_index + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line_number}: {error}") from error


def _check_columns(
    location: str,
    columns: list[str],
    required_columns: Sequence[str],
    optional_columns: Sequence[str],
    extra_columns: Sequence[str],
) -> None:
    known_columns = [*required_columns, *optional_columns, *extra_columns]
    is_complete = {*required_columns, *optional_columns} <= set(columns)  # Then no other column is a misspelling.
    for name, count in Counter(filter(None, columns)).items():
        quoted_name = repr(name[:MAX_QUOTED_LENGTH])
        if not is_complete and name not in known_columns and name not in _COMMENT_COLUMNS:
            raise InputError(f"{location}: the column {quoted_name} is not one of {', '.join(known_columns)}, notes")
        if count > 1:
            raise InputError(f"{location}: the column {quoted_name} appears twice")
    missing_columns = [name for name in required_columns if name not in columns]
    if missing_columns:
        raise InputError(f"{location}: the header lacks {', '.join(missing_columns)}")


def _map_cells_to_columns(record: _Record, columns: list[str], known_columns: set[str]) -> dict[str, str]:
    for index, cell in enumerate(record.cells):
        if cell and (index >= len(columns) or not columns[index]):
            raise InputError(
                f"{record.location}: {cell[:MAX_QUOTED_LENGTH]!r} is under no column; put a cell with a comma in quotes"
            )
    return {column: cell for column, cell in zip(columns, record.cells, strict=False) if column in known_columns}


def _find_decimal_marks(records: list[_Record], delimiter: str) -> str:
    """Return the decimal marks of the unambiguous numbers. Without any, semicolons imply decimal commas."""
    marks: set[str] = set()
    for record in records:
        matches = filter(None, map(_UNAMBIGUOUS_DECIMAL.fullmatch, record.cells))
        marks.update(match[1] for match in matches)
    return "".join(sorted(marks)) or ("," if delimiter == ";" else ".")
