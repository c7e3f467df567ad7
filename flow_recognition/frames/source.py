"""The base class of all frame sources."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextvars import ContextVar
from threading import Event

from flow_recognition.errors import InputError, prefix_errors
from flow_recognition.frames.calibration import CameraCalibration
from flow_recognition.frames.depth import DepthReader
from flow_recognition.frames.frame import Frame

read_cancel_event: ContextVar[Event | None] = ContextVar("read_cancel_event", default=None)
"""Ctrl-C does not reach a worker thread, so a source that is read in one stops when this event is set."""

_logger = logging.getLogger(__name__)


class FrameSource(ABC):
    """Frames of one size, whose times increase from zero.

    Every iteration starts from the beginning, and nothing stays open between two iterations.

    Attributes:
        name: The path, device or topic, as the user gave it.
        live: Whether frames arrive as they are captured, without end.
        length: An estimate of the frame count, for progress bars.
    """

    live: bool = False
    length: int | None = None

    def __init__(self, name: str) -> None:
        self.name = name
        self._logged_warnings: set[str] = set()

    def __iter__(self) -> Iterator[Frame]:
        first_size = None
        cancel_event = read_cancel_event.get()
        with prefix_errors(self.name):
            for frame in self._read():
                if cancel_event and cancel_event.is_set():
                    raise CancelledError
                width, height = frame.size
                size = f"{width}x{height}"
                if first_size is not None and size != first_size:
                    raise InputError(f"the frame size changes from {first_size} to {size} at {frame.time:.2f} s")
                first_size = size
                yield frame
            if first_size is None:
                raise InputError("holds no frames")

    def read_calibration(self) -> CameraCalibration | None:
        """Return the camera calibration that the recording contains. Only a bag can contain one."""
        return None

    def open_depth(self) -> DepthReader | None:
        """Return a reader of the depth images that are registered to the frames. Only a bag can contain them."""
        return None

    def log_warning(self, message: str) -> None:
        """Log `message` after the source's name, only once even if the source is read repeatedly."""
        if message not in self._logged_warnings:
            self._logged_warnings.add(message)
            _logger.warning("%s: %s", self.name, message)

    @abstractmethod
    def _read(self) -> Iterator[Frame]:
        """Yield the frames. An error gives the cause only; `__iter__` adds the source's name."""
