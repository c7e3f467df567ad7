"""The live progress and the summary of `record --object`."""

from flow_recognition.cli.output.terminal import print_line, print_paragraph, print_status
from flow_recognition.objects.recording.monitor import Advice, RecordingStatus
from flow_recognition.objects.recording.recorder import ObjectRecording

_PROGRESS_PERIOD_S = 2
_ADVICE_PERIOD_S = 3
"""The same advice is repeated no more often than this."""


class RecordingProgress:
    """Prints a line to standard error for every new side, at regular intervals, and when there is advice."""

    def __init__(self) -> None:
        self._printed_status = RecordingStatus()
        self._next_time_by_advice: dict[Advice, float] = {}

    def update(self, status: RecordingStatus) -> None:
        """Print what is new in `status`."""
        has_new_side = status.covered_sides != self._printed_status.covered_sides
        is_period_over = status.visible_s - self._printed_status.visible_s >= _PROGRESS_PERIOD_S
        if has_new_side or is_period_over:
            print_status(f"{status.visible_s:4.1f} s  {_format_sides(status)}")
            self._printed_status = status
        if status.advice and status.elapsed_s >= self._next_time_by_advice.get(status.advice, 0):
            print_status(f"{status.advice.capitalize()}.")
            self._next_time_by_advice[status.advice] = status.elapsed_s + _ADVICE_PERIOD_S


def print_recording_summary(recording: ObjectRecording) -> None:
    """Print the new clip, and the sides that it covers."""
    status = recording.status
    print_line(f"Added {recording.clip_path}")
    print_line(f"The object was detected for {status.visible_s:.1f} s, in {status.view_count} frames.")
    print_line(_format_sides(status))
    print_paragraph(
        "The sides are a rough estimate from the flow, for this clip only; front is the side that was shown first. "
        "It is unreliable for a flat, elongated or untextured object."
    )
    if status.missing_sides:
        print_paragraph("To add a side that you did not show, record the same name again.")


def _format_sides(status: RecordingStatus) -> str:
    text = f"Estimated sides: {', '.join(status.covered_sides)}"
    return f"{text}; missing: {', '.join(status.missing_sides)}" if status.missing_sides else text
