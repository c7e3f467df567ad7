"""Derive the order and the timestamps of image files from their names.

A name is split into text and numeric fields. The text is its pattern: `left_007.png` has the pattern `left_#`.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations, pairwise
from pathlib import Path
from statistics import median, pvariance

from flow_recognition.errors import InputError

# A hyphen before the digits is either a minus sign or a separator. After a digit it is always a separator.
_NUMERIC_FIELD = re.compile(r"((?:(?<![0-9])-)?[0-9]+(?:\.[0-9]+)?)")
_SECONDS_AND_NANOSECONDS = re.compile(r"(?<![0-9])([12][0-9]{9})[_-]([0-9]{1,9})(?![0-9])")
_ENDS_WITH_WORD = re.compile(r"[^\W\d_]{3}[ _]?$")
_NANOSECOND_DIGIT_COUNT = 9

_MAX_CAMERA_INDEX = 16
_MAX_TRAILING_CAMERA_INDEX = 3  # Without a word before it, a larger last field may count frames within a second.
_MIN_DATE_TIME_FIELD_COUNT = 4  # Hours, minutes, seconds and their fraction.

_MIN_EPOCH_S = 946_684_800  # 2000-01-01
_MAX_EPOCH_S = 2_208_988_800  # 2040-01-01
_EPOCH_UNITS_PER_SECOND = (1, 10**3, 10**6, 10**9)
_MIN_FRAME_INTERVAL_S = 0.002
_MAX_FRAME_INTERVAL_S = 1.0


@dataclass(frozen=True)
class ImageSequence:
    """The frames of an image directory.

    Attributes:
        files: The frames in temporal order.
        times_s: The time of each frame since the first, if the names are timestamps.
        ignored_files: Images whose names do not follow the pattern of the sequence.
    """

    files: list[Path]
    times_s: list[float] | None
    ignored_files: list[Path]


@dataclass(frozen=True)
class _ParsedName:
    file: Path
    texts: tuple[str, ...]  # Before, between and after the numeric fields.
    fields: tuple[str, ...]


@dataclass(frozen=True)
class _Column:
    """One numeric field of all names."""

    values: list[Fraction]
    preceding_text: str
    is_decimal: bool


def order_image_files(files: list[Path]) -> ImageSequence:
    """Return the sequence that `files`, given in natural order, form.

    Raises:
        InputError: The files form several sequences, or their order is ambiguous.
    """
    groups = _group_by_pattern(files)
    sequences = [group for group in groups if len(group) > 1]
    has_few_matches = 2 * sum(map(len, sequences)) <= len(files)
    has_many_patterns = len(sequences) > 1 and len(groups) > _MAX_CAMERA_INDEX
    if has_few_matches or has_many_patterns:  # Free-form names, such as a counter followed by a hash.
        return ImageSequence(files, None, [])
    if len(sequences) > 1:
        _check_consecutive_patterns(sequences)
        return ImageSequence(files, None, [])

    names = sequences[0]
    ordered_files, times_s = _order_names(names)
    unmatched_names = [group[0] for group in groups if len(group) == 1]
    ignored_files = []
    for name in unmatched_names:
        # File managers number copies as "frame", "frame (2)", "frame (3)".
        if names[0].file.stem.casefold().rpartition("(")[0].rstrip() == name.file.stem.casefold():
            ordered_files.insert(0, name.file)
            times_s = None
        else:
            ignored_files.append(name.file)
    return ImageSequence(ordered_files, times_s, ignored_files)


def _group_by_pattern(files: list[Path]) -> list[list[_ParsedName]]:
    stems = [file.stem.casefold() for file in files]
    matches = filter(None, map(_SECONDS_AND_NANOSECONDS.search, stems))
    if any(len(match[2]) == _NANOSECOND_DIGIT_COUNT for match in matches):
        stems = [_SECONDS_AND_NANOSECONDS.sub(r"\1.\2", stem) for stem in stems]
    groups: defaultdict[tuple[str, ...], list[_ParsedName]] = defaultdict(list)
    for file, stem in zip(files, stems, strict=True):
        parts = _NUMERIC_FIELD.split(stem)
        name = _ParsedName(file, texts=tuple(parts[::2]), fields=tuple(parts[1::2]))
        groups[name.texts].append(name)
    return list(groups.values())


def _check_consecutive_patterns(sequences: list[list[_ParsedName]]) -> None:
    """Accept several patterns only where one counter runs through them, as in `001_idle`, `002_idle`, `003_wave`."""
    for first, second in combinations(sequences, 2):
        if not first[0].fields or not second[0].fields or first[0].texts[0] != second[0].texts[0]:
            raise _make_several_sequences_error(first[0].file, second[0].file)
    counters = []
    for pattern_index, names in enumerate(sequences):
        counters += [(abs(Fraction(name.fields[0])), pattern_index) for name in names]
    changes = [(before, after) for before, after in pairwise(sorted(counters)) if before[1] != after[1]]
    is_interleaved = len(changes) >= max(len(sequences), len(counters) / 3)
    if is_interleaved or any(before[0] == after[0] for before, after in changes):
        raise _make_several_sequences_error(sequences[0][0].file, sequences[1][0].file)


def _order_names(names: list[_ParsedName]) -> tuple[list[Path], list[float] | None]:
    """Return the files of one pattern in temporal order, and their times if the names are timestamps."""
    columns = [_parse_column(names, index) for index in range(len(names[0].fields))]
    columns = [column for column in columns if len(set(column.values)) > 1]
    _check_single_camera(names, columns)

    keys = [[column.values[index] for column in columns] for index in range(len(names))]
    order = sorted(range(len(names)), key=keys.__getitem__)
    for before, after in pairwise(order):
        if keys[before] == keys[after]:
            raise _make_several_sequences_error(names[before].file, names[after].file)

    files = [names[index].file for index in order]
    for column in columns:
        values = [column.values[index] for index in order]
        times_s = _convert_to_times(values, may_be_relative=column.is_decimal and len(columns) == 1)
        if times_s is not None:
            return files, times_s
    return files, None


def _parse_column(names: list[_ParsedName], field_index: int) -> _Column:
    fields = [name.fields[field_index] for name in names]
    preceding_text = names[0].texts[field_index]
    magnitudes = _parse_magnitudes([field.removeprefix("-") for field in fields])
    is_decimal = any("." in field for field in fields)
    if not all(field.startswith("-") for field in fields):
        values = [-value if field[0] == "-" else value for field, value in zip(fields, magnitudes, strict=True)]
        return _Column(values, preceding_text, is_decimal)
    may_be_sign = preceding_text[-1:] in ("", "_", "=", "(")
    if may_be_sign and 0 < min(magnitudes) < max(magnitudes):
        raise InputError(
            f"the order of the images is ambiguous: the hyphen in {names[0].file.name!r} may be a minus sign or a "
            "separator; number the files from 0"
        )
    return _Column(magnitudes, preceding_text, is_decimal)


def _parse_magnitudes(fields: list[str]) -> list[Fraction]:
    """Return the values of unsigned fields.

    The digits after a point are usually a decimal fraction (1.5 > 1.25), but may be an unpadded integer (1.5 < 1.25),
    as in names formatted from `sec` and `nanosec`. The reading with the more even intervals is chosen.
    """
    decimal_values = [Fraction(field) for field in fields]
    fraction_parts = [field.partition(".")[2] for field in fields]
    digit_counts = {len(part) for part in fraction_parts}
    has_leading_zero = any(part.startswith("0") and part != "0" for part in fraction_parts)
    if len(digit_counts) == 1 or 0 in digit_counts or has_leading_zero:
        return decimal_values
    denominator = 10 ** max(digit_counts)
    integer_values = [
        int(value) + Fraction(int(part), denominator)
        for value, part in zip(decimal_values, fraction_parts, strict=True)
    ]
    return min(decimal_values, integer_values, key=_measure_unevenness)


def _measure_unevenness(values: list[Fraction]) -> tuple[int, Fraction]:
    """Return the number of duplicates in `values`, and the variance of their intervals."""
    intervals = [after - before for before, after in pairwise(sorted(values))]
    return intervals.count(Fraction(0)), pvariance(intervals)


def _check_single_camera(names: list[_ParsedName], columns: list[_Column]) -> None:
    """Raise `InputError` if one of the varying `columns` indexes cameras or clips, as in `cam0_007`, `cam1_007`."""
    for column_index, column in enumerate(columns):
        if len(columns) == 1 or column.is_decimal:
            continue
        is_labeled = _ENDS_WITH_WORD.search(column.preceding_text) is not None
        if not is_labeled and (len(columns) > 2 or len(names[0].fields) >= _MIN_DATE_TIME_FIELD_COUNT):
            continue
        max_index = _MAX_CAMERA_INDEX if is_labeled or column_index == 0 else _MAX_TRAILING_CAMERA_INDEX
        if max(column.values) > max_index:
            continue
        other_columns = [other.values for other in columns if other is not column]
        keys_by_camera: defaultdict[Fraction, list[tuple[Fraction, ...]]] = defaultdict(list)
        for camera, key in zip(column.values, zip(*other_columns, strict=True), strict=True):
            keys_by_camera[camera].append(key)
        first_camera, second_camera = sorted(keys_by_camera)[:2]
        first_keys = keys_by_camera[first_camera]
        second_keys = keys_by_camera[second_camera]
        if max(min(first_keys), min(second_keys)) < min(max(first_keys), max(second_keys)):
            first_file = names[column.values.index(first_camera)].file
            second_file = names[column.values.index(second_camera)].file
            raise _make_several_sequences_error(first_file, second_file)


def _convert_to_times(values: list[Fraction], may_be_relative: bool) -> list[float] | None:
    """Return seconds since the first value, or None if `values` are not timestamps.

    Args:
        values: One field of all names, in temporal order.
        may_be_relative: Accept seconds from any origin. Otherwise only Unix times are timestamps.
    """
    intervals = [after - before for before, after in pairwise(values)]
    if min(intervals) <= 0:
        return None
    epoch_units = [unit for unit in _EPOCH_UNITS_PER_SECOND if _MIN_EPOCH_S <= values[0] / unit <= _MAX_EPOCH_S]
    if not epoch_units and (not may_be_relative or _is_counter_after_point(values, intervals)):
        return None
    units_per_second = epoch_units[0] if epoch_units else 1
    if not _MIN_FRAME_INTERVAL_S <= median(intervals) / units_per_second < _MAX_FRAME_INTERVAL_S:
        return None
    return [float((value - values[0]) / units_per_second) for value in values]


def _is_counter_after_point(values: list[Fraction], intervals: list[Fraction]) -> bool:
    """Return whether only the last digit steps and the integer part is constant, as in `take1.01`, `take1.02`."""
    return int(values[0]) == int(values[-1]) and median(intervals) in (Fraction(1, 10), Fraction(1, 100))


def _make_several_sequences_error(first_file: Path, second_file: Path) -> InputError:
    return InputError(
        f"the directory contains several image sequences, such as those of {first_file.name!r} and "
        f"{second_file.name!r}; move each sequence into a separate directory"
    )
