"""Report the damaged frames that a source skips."""

from flow_recognition.errors import InputError
from flow_recognition.frames.source import FrameSource

_MAX_WARNING_COUNT = 5


class SkippedFrameLog:
    """Warns of the first few skipped frames of one pass over a source, and counts the rest.

    Warnings wait for the first intact frame, so that an unreadable source gives one error and nothing else.
    """

    def __init__(self, source: FrameSource) -> None:
        self._source = source
        self._descriptions: list[str] = []
        self._skipped_count = 0
        self._intact_count = 0

    @property
    def frame_count(self) -> int:
        """The number of skipped and intact frames so far, which is the index of the next frame."""
        return self._skipped_count + self._intact_count

    def add_skipped_frame(self, cause: str) -> None:
        """Record that the next frame cannot be read."""
        if self._skipped_count < _MAX_WARNING_COUNT:
            self._descriptions.append(f"frame {self.frame_count}: {cause}")
        self._skipped_count += 1
        if self._intact_count > 0:
            self._log_warnings()

    def add_intact_frame(self) -> None:
        """Record that the next frame was decoded."""
        self._intact_count += 1
        if self._intact_count == 1:
            self._log_warnings()

    def finish(self) -> None:
        """Report the total at the end of the source.

        Raises:
            InputError: More frames were skipped than decoded.
        """
        summary = f"{self._skipped_count} of {self.frame_count} frames"
        if self._skipped_count > self._intact_count:
            raise InputError(f"{summary} cannot be read; the first is {self._descriptions[0]}")
        if self._skipped_count > _MAX_WARNING_COUNT:
            self._source.log_warning(f"skipped {summary} in total")

    def _log_warnings(self) -> None:
        for description in self._descriptions:
            self._source.log_warning(f"skipped {description}")  # The source drops repeated messages.
