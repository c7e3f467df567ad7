"""Pass the frames of a subscription to code that reads a `FrameSource`."""

import math
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import replace
from queue import Empty, Full, Queue

from flow_recognition.errors import InputError
from flow_recognition.frames.frame import Frame
from flow_recognition.frames.source import FrameSource
from flow_recognition.ros.inputs.image_subscriber import INPUT_TIMEOUT_S

RECORDING_QUEUE_DEPTH = 100
"""A recording needs every image, however late."""

_FALLBACK_INTERVAL_S = 1 / 30
_FIRST_IMAGE_TIMEOUT_S = 15.0
"""Allows for discovery, and for a camera that starts streaming only when it has a subscriber."""


class ContinuousClock:
    """Gives frames times that increase from zero. A jump of the stamps, forward or backward, counts as one frame."""

    def __init__(self) -> None:
        self._elapsed_s = -_FALLBACK_INTERVAL_S
        self._previous_time_s = math.inf

    def retime_frame(self, frame: Frame) -> Frame:
        """Return the next frame with its continuous time."""
        interval_s = frame.time - self._previous_time_s
        self._previous_time_s = frame.time
        self._elapsed_s += interval_s if 0 < interval_s < INPUT_TIMEOUT_S else _FALLBACK_INTERVAL_S
        return replace(frame, time=self._elapsed_s)


class FrameQueue(FrameSource):
    """A source that an executor fills and a worker thread reads, once. It raises `InputError` when the images stop."""

    live = True

    def __init__(self, topic: str) -> None:
        super().__init__(topic)
        self._frames = Queue[Frame | None](RECORDING_QUEUE_DEPTH)
        self._is_cancelled = False

    def put_frame(self, frame: Frame) -> None:
        """Append `frame` without blocking.

        Raises:
            InputError: The queue is full, so the frame is dropped.
        """
        try:
            self._frames.put_nowait(frame)
        except Full as error:
            raise InputError(
                f"the recording is {RECORDING_QUEUE_DEPTH} images behind; lower the camera's rate or resolution"
            ) from error

    def cancel(self) -> None:
        """Make the reader raise `CancelledError` instead of receiving another frame."""
        self._is_cancelled = True
        with suppress(Full):  # Then the reader is not waiting.
            self._frames.put_nowait(None)

    def _read(self) -> Iterator[Frame]:
        clock = ContinuousClock()
        timeout_s = _FIRST_IMAGE_TIMEOUT_S
        while True:
            try:
                frame = self._frames.get(timeout=timeout_s)
            except Empty as error:
                raise InputError(f"no image for {timeout_s:g} s; check the camera and the topic's name") from error
            if frame is None or self._is_cancelled:
                raise CancelledError
            yield clock.retime_frame(frame)
            timeout_s = INPUT_TIMEOUT_S
