"""Read labeled examples from a CSV file, or from a directory with one subdirectory of clips per label."""

import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from flow_recognition.common.box import Box
from flow_recognition.common.paths import is_directory, path_exists
from flow_recognition.errors import InputError, prefix_errors
from flow_recognition.events.annotations.csv_table import (
    BOX_COLUMNS,
    MAX_QUOTED_LENGTH,
    MAX_ROW_COUNT,
    CsvRow,
    read_csv_table,
)
from flow_recognition.frames.file_types import list_visible_entries
from flow_recognition.frames.sources import is_recording_path

MAX_LABEL_COUNT = 256
MAX_LABEL_LENGTH = 100
NO_EVENT_LABEL = "none"

_INTERVAL_COLUMNS = ("start", "end")
_DETAIL_COLUMNS = (*BOX_COLUMNS, "cyclic")


@dataclass(frozen=True)
class Example:
    """One labeled occurrence of a motion.

    Attributes:
        file: The video, image directory or bag.
        label: The name of the motion.
        start: The start in seconds. `start` and `end` are both given, or both None for the trainer to find.
        end: The end in seconds.
        box: The box around the subject in pixels, or None for the trainer to find.
        cyclic: Whether the motion repeats. With None, the other rows of the label decide, or else the trainer.
        location: The file and line that list the example, for error messages: `labels.csv, line 7`.
    """

    file: Path
    label: str
    start: float | None = None
    end: float | None = None
    box: Box | None = None
    cyclic: bool | None = None
    location: str = field(default="", compare=False)


def read_labels(path: str | Path) -> list[Example]:
    """Return the examples of a CSV file or a directory of clips, in order.

    Labels that differ only in letter case take their most frequent spelling.

    Raises:
        InputError: A row, label or subdirectory is invalid. The message gives its location.
    """
    path = Path(path)
    with prefix_errors(str(path)):
        examples = _read_directory_tree(path) if is_directory(path) else None
    if examples is None:
        examples = _read_label_file(path)
    examples = _unify_label_spelling(examples)
    _check_label_set(examples)
    return examples


def read_label_directory(directory: Path) -> list[Example]:
    """Return the examples in the directory of one label.

    A CSV file next to a clip gives its intervals. Without one, the trainer finds them.
    """
    examples = []
    for clip in filter(is_recording_path, list_visible_entries(directory)):
        interval_file = get_interval_file_path(clip)
        if path_exists(interval_file):
            rows = read_csv_table(interval_file, _INTERVAL_COLUMNS, _DETAIL_COLUMNS)
            examples += [_parse_example(row, clip.resolve(), directory.name) for row in rows]
        else:
            examples.append(Example(clip.resolve(), directory.name, location=str(clip)))
    return examples


def get_interval_file_path(clip: Path) -> Path:
    """Return the path of the CSV file that lists the intervals of `clip`: `001.mp4.csv` for `001.mp4`."""
    return clip.with_name(f"{clip.name}.csv")


def check_label(label: str) -> None:
    """Raise `InputError` if `label` is reserved, empty, too long or not printable."""
    if label.casefold() == NO_EVENT_LABEL:
        raise InputError(f"the label {label!r} is reserved; unlabelled time already counts as no event")
    if not label.isprintable() or not 0 < len(label) <= MAX_LABEL_LENGTH:
        raise InputError(f"a label is 1 to {MAX_LABEL_LENGTH} printable characters, not {label[:MAX_QUOTED_LENGTH]!r}")


def _read_label_file(path: Path) -> list[Example]:
    examples = []
    for row in read_csv_table(path, ("file", "label"), _INTERVAL_COLUMNS + _DETAIL_COLUMNS):
        file = row.resolve_path("file")
        try:
            file.stat()
        except OSError as error:
            raise row.make_error(f"cannot find {row.get_text('file')} at {file}: {error.strerror}") from error
        examples.append(_parse_example(row, file, row.get_text("label")))
    return examples


def _parse_example(row: CsvRow, file: Path, label: str) -> Example:
    start_s = None
    end_s = None
    interval = row.parse_number_group(*_INTERVAL_COLUMNS)
    if interval is not None:
        start_s, end_s = interval
        if start_s < 0:
            raise row.make_error(f"start ({start_s:g}) must not be negative")
        if end_s <= start_s:
            raise row.make_error(f"end ({end_s:g}) must be after start ({start_s:g})")
    return Example(file, label, start_s, end_s, row.parse_box(), row.parse_boolean("cyclic"), row.location)


def _read_directory_tree(root: Path) -> list[Example]:
    examples = []
    for directory in filter(is_directory, list_visible_entries(root)):
        label_examples = read_label_directory(directory)
        if not label_examples:
            raise InputError(f"the subdirectory {directory.name} contains no clips: videos, bags or image directories")
        examples += label_examples
    if not 0 < len(examples) <= MAX_ROW_COUNT:
        raise InputError(f"must contain one subdirectory per label, with 1 to {MAX_ROW_COUNT:,} clips in total")
    return examples


def _unify_label_spelling(examples: list[Example]) -> list[Example]:
    # Spreadsheets capitalize some cells automatically, and macOS stores accents apart from their letters.
    labels = [unicodedata.normalize("NFC", " ".join(example.label.split())) for example in examples]
    counted_spellings: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
    for label, count in Counter(labels).items():
        counted_spellings[label.casefold()].append((count, label))
    # Lower case wins a tie, because it sorts last.
    spellings = {folded_label: max(candidates)[1] for folded_label, candidates in counted_spellings.items()}
    return [
        replace(example, label=spellings[label.casefold()]) for example, label in zip(examples, labels, strict=True)
    ]


def _check_label_set(examples: list[Example]) -> None:
    """Raise `InputError` for an invalid label, conflicting `cyclic` values, or too many labels."""
    labels: set[str] = set()
    first_with_cyclic: dict[str, Example] = {}
    for example in examples:
        label = example.label
        with prefix_errors(example.location):
            check_label(label)
            if example.cyclic is not None:
                reference = first_with_cyclic.setdefault(label, example)
                if reference.cyclic != example.cyclic:
                    raise InputError(f"{label!r} is both cyclic and not; compare {reference.location}")
            labels.add(label)
            if len(labels) > MAX_LABEL_COUNT:
                raise InputError(f"{label!r} is one label more than the limit of {MAX_LABEL_COUNT}")
