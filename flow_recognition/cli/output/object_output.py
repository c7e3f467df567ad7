"""Print the result of object recognition for one source."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from flow_recognition.cli.output.position_output import serialize_position
from flow_recognition.cli.output.terminal import escape_text, pad_to_width
from flow_recognition.localization.measurement import Position
from flow_recognition.objects.tracking.pipeline import Answer, TrackAnswer
from flow_recognition.views.style import UNKNOWN_OBJECT_CAPTION

_UNDECIDED_CAPTION = "(undecided)"
_MAX_UNDECIDED_PROBABILITY = 0.5
"""Without a label, the object is reported as unknown if the probability of that exceeds this value."""

# The source is the last column, so that a long path shifts no other.
_HEADINGS = ("label", "probability", "frames", "track", "x", "y", "source")
_ROW_FORMAT = "{} {:>11} {:>7} {:>6} {:>5} {:>5}  {}"


@dataclass(frozen=True)
class LocalizedTrackAnswer(TrackAnswer):
    """The result for a track of a source that has depth. `position` is None if it could not be measured."""

    position: Position | None = None


def print_answers_as_json(source_name: str, answers: Iterable[Answer]) -> None:
    """Print one line of JSON per answer. The keys are a released format."""
    for answer in answers:
        record = {
            "source": source_name,
            "label": answer.label,
            "probability": answer.probability,
            "frames": answer.frames,
            "objects": [_serialize_track_answer(track_answer) for track_answer in answer.objects],
        }
        print(json.dumps(record))


def _serialize_track_answer(answer: TrackAnswer) -> dict[str, object]:
    """Return one entry of the JSON key `objects`."""
    position_keys = serialize_position(answer.position) if isinstance(answer, LocalizedTrackAnswer) else {}
    return {
        "track": answer.track,
        "label": answer.label,
        "probability": answer.probability,
        "x": answer.box.x,
        "y": answer.box.y,
        "width": answer.box.width,
        "height": answer.box.height,
        **position_keys,
    }


def format_prediction(answer: Answer | TrackAnswer) -> tuple[str, str]:
    """Return the table cells for the label and the probability. They distinguish unknown from undecided."""
    if answer.label is None and answer.probability <= _MAX_UNDECIDED_PROBABILITY:
        return _UNDECIDED_CAPTION, "-"
    return answer.label or UNKNOWN_OBJECT_CAPTION, f"{answer.probability:.2f}"


class AnswerTable:
    """Prints one table for all sources. Its label column is wide enough for all `labels`."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._label_width = max(cell_len(escape_text(label)) for label in (_UNDECIDED_CAPTION, *labels))
        self._has_printed_headings = False

    def print_answers(self, source_name: str, answers: Iterable[Answer]) -> None:
        """Print one row per object, the main object first."""
        for answer in answers:
            if not self._has_printed_headings:
                self._has_printed_headings = True
                self._print_row(*_HEADINGS)
            for track_answer in answer.objects:
                track_cells = (track_answer.track, f"{track_answer.box.x:.0f}", f"{track_answer.box.y:.0f}")
                self._print_row(*format_prediction(track_answer), answer.frames, *track_cells, source_name)
            if not answer.objects:
                self._print_row(*format_prediction(answer), answer.frames, "-", "-", "-", source_name)

    def _print_row(self, label: str, *cells: object) -> None:
        label_cell = pad_to_width(escape_text(label), self._label_width)
        print(escape_text(_ROW_FORMAT.format(label_cell, *cells)))
