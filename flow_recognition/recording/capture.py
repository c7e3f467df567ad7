"""Live capture: a countdown, and a frame loop that Ctrl-C stops without losing the frames so far."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain

from flow_recognition.errors import InputError
from flow_recognition.frames.frame import Frame

StatusCallback = Callable[[str], None]

MAX_RECORDING_DURATION_S = 120
_PRE_ROLL_S = 0.5
"""The end of the countdown is captured too, because users start early."""
_MAX_PENDING_FRAME_COUNT = 60


def start_capture(source: Iterable[Frame], countdown_s: int, on_status: StatusCallback) -> Iterator[Frame]:
    """Wait for the countdown, and return the frames after it. From then on, a failure of the source only ends them.

    Raises:
        InputError: The source fails or ends during the countdown.
    """
    frames = _skip_countdown(source, countdown_s, on_status)
    first_frame = next(frames, None)
    if first_frame is None:
        raise InputError(
            f"the source ended during the countdown of {countdown_s} s; check the source, or shorten the countdown"
        )
    return read_until_error(chain([first_frame], frames), on_status)


def process_frames(frames: Iterable[Frame], process_frame: Callable[[Frame], bool], on_status: StatusCallback) -> None:
    """Call `process_frame` with every frame until it returns True, the frames end or the user presses Ctrl-C.

    The calls are in a worker thread. Python raises KeyboardInterrupt only in the main thread, so none is interrupted.
    Frames that are already queued are still passed after it has returned True.
    """
    with ThreadPoolExecutor(1) as executor:
        pending: deque[Future[bool]] = deque()
        try:
            for frame in frames:
                pending.append(executor.submit(process_frame, frame))
                while pending and (pending[0].done() or len(pending) > _MAX_PENDING_FRAME_COUNT):
                    is_complete = pending.popleft().result()
                    if is_complete:
                        return
        except KeyboardInterrupt:
            on_status("Stopped.")
    for future in pending:
        future.result()  # Raises the error of a frame that was still queued.


def _skip_countdown(source: Iterable[Frame], countdown_s: int, on_status: StatusCallback) -> Iterator[Frame]:
    """Report the countdown, and yield the frames from the pre-roll on.

    The earlier frames are read too, so that no stale frame stays buffered and the camera's exposure settles.
    """
    start_time_s = None
    reported_s = math.inf
    for frame in source:
        if start_time_s is None:
            start_time_s = frame.time + countdown_s
        remaining_s = max(math.ceil(start_time_s - frame.time), 0)
        if remaining_s < reported_s:
            on_status(f"{remaining_s}..." if remaining_s else "Go.")
            reported_s = remaining_s
        if frame.time >= start_time_s - _PRE_ROLL_S:
            yield frame


def read_until_error(frames: Iterable[Frame], on_status: StatusCallback) -> Iterator[Frame]:
    """Yield `frames`, and report an `InputError` of the source instead of raising it."""
    try:
        yield from frames
    except InputError as error:
        on_status(f"Stopped: {error}")
