"""Add a clip of an object, from a file or a camera, to a training directory."""

import secrets
import shutil
import time
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from flow_recognition.common.storage import atomic_output, report_write_errors
from flow_recognition.errors import InputError
from flow_recognition.frames.frame import Frame
from flow_recognition.frames.sources import is_live_source, open_source
from flow_recognition.frames.video.video_writer import write_video
from flow_recognition.objects.model.object_model import UNKNOWN_LABEL, ObjectModel
from flow_recognition.objects.recording.model_update import get_training_settings
from flow_recognition.objects.recording.monitor import Advice, RecordingMonitor, RecordingStatus
from flow_recognition.recording.capture import MAX_RECORDING_DURATION_S, StatusCallback, process_frames, start_capture
from flow_recognition.recording.data_set import find_label_directory
from flow_recognition.runtime.thread_limits import limit_library_threads
from flow_recognition.settings import RecordingSettings, SourceSettings

IDLE_TIMEOUT_S = 15
"""Live capture stops when no object has been detected for this long."""
_MIN_VISIBLE_DURATION_S = 0.5
_MIN_VIEW_COUNT = 4
_CLIP_CRF = 15


@dataclass(frozen=True)
class ObjectRecording:
    """A saved recording of an object.

    Attributes:
        clip_path: The new clip. Its directory is named after the object.
        status: After the last frame.
    """

    clip_path: Path
    status: RecordingStatus


def find_object_directory(root: Path, name: str) -> Path:
    """Return the directory of the object `name` in the training directory `root`. Neither has to exist.

    Raises:
        InputError: The name is invalid, or the directory cannot be written.
    """
    if not name or not name.isprintable() or name.casefold() == UNKNOWN_LABEL:
        raise InputError(f"an object's name must be printable, and neither empty nor {UNKNOWN_LABEL!r}: {name!r}")
    return find_label_directory(root, unicodedata.normalize("NFC", name))


class ObjectRecorder:
    """Records one clip of an object, frame by frame. Nothing is written to `directory` before `save`.

    Call `update` until `is_complete` or for as long as desired, then `save`, and in any case `close`. The calls may
    come from any thread, but not concurrently.

    Args:
        name: The object's name.
        directory: Has one subdirectory of clips per object, as `train_objects` reads it.
        duration_s: For how long the object must be detected. None for a file, which has neither this limit nor
            `IDLE_TIMEOUT_S`.
        model: The model that the clip is for, whose method and flow settings detect the object; None for the defaults.

    Raises:
        InputError: The name is invalid, or `directory` cannot be written.
    """

    def __init__(
        self, name: str, directory: str | Path, duration_s: float | None, model: ObjectModel | None = None
    ) -> None:
        self._object_directory = find_object_directory(Path(directory), name)
        self._duration_s = duration_s
        self._monitor = RecordingMonitor(*get_training_settings(model))
        self._staging_directory = TemporaryDirectory(prefix="flow_recognition-")
        self._staged_path = Path(self._staging_directory.name, "clip.mp4")
        self._video_context = ExitStack()
        self._video = self._video_context.enter_context(write_video(self._staged_path, _CLIP_CRF))

    @property
    def status(self) -> RecordingStatus:
        """The status after the latest frame."""
        return self._monitor.status

    @property
    def timeout_message(self) -> str | None:
        """The time limit that has ended the recording early, if any."""
        if self.status.elapsed_s >= MAX_RECORDING_DURATION_S:
            return f"Stopped at the limit of {MAX_RECORDING_DURATION_S} s."
        if self._duration_s is not None and self.status.idle_s >= IDLE_TIMEOUT_S:
            return f"Stopped after {IDLE_TIMEOUT_S} s without an object."
        return None

    @property
    def is_complete(self) -> bool:
        """Whether the duration or a time limit is reached. `update` then ignores further frames."""
        has_reached_duration = self._duration_s is not None and self.status.visible_s >= self._duration_s
        return has_reached_duration or self.timeout_message is not None

    def update(self, frame: Frame) -> RecordingStatus:
        """Append `frame`, and return the new status. All frames have one size, and their times increase."""
        if not self.is_complete:
            self._monitor.update(frame)
            with report_write_errors(self._staged_path):
                self._video.write(frame.bgr_image, self.status.elapsed_s)
        return self.status

    def save(self) -> ObjectRecording:
        """End the recording, and add its clip to the object's directory.

        Raises:
            InputError: The object was not detected for long enough, or the clip cannot be written.
        """
        self._check_visibility()
        self._video_context.close()
        # A model identifies its clips by name, so the name must be unique between directories and machines too.
        clip_path = self._object_directory / f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}.mp4"
        try:
            with report_write_errors(self._object_directory):
                self._object_directory.mkdir(parents=True, exist_ok=True)
            with atomic_output(clip_path) as partial_path:
                shutil.copyfile(self._staged_path, partial_path)
        finally:
            with suppress(OSError):
                self._object_directory.rmdir()  # Succeeds only if it is empty, which the trainer would reject.
        return ObjectRecording(clip_path, self.status)

    def close(self) -> None:
        """Release the encoder, and discard the frames unless they were saved."""
        with suppress(InputError):  # The video is empty, or its error was already raised.
            self._video_context.close()
        self._staging_directory.cleanup()

    def _check_visibility(self) -> None:
        """Raise `InputError` if the recording has too few views of an object to train on."""
        status = self.status
        if status.visible_s >= _MIN_VISIBLE_DURATION_S and status.view_count >= _MIN_VIEW_COUNT:
            return
        remedy = "rotate the object in front of a fixed camera"
        if self._monitor.advice_counts[Advice.TOO_SMALL] >= _MIN_VIEW_COUNT:
            remedy = Advice.TOO_SMALL
        raise InputError(
            f"a moving object was detected in {status.view_count} frames ({status.visible_s:.1f} s), but at least "
            f"{_MIN_VIEW_COUNT} ({_MIN_VISIBLE_DURATION_S} s) are needed, so no clip was added; {remedy}"
        )


def record_object(
    name: str,
    source: str | Path | Iterable[Frame],
    directory: str | Path,
    settings: RecordingSettings = RecordingSettings(),
    *,
    model: ObjectModel | None = None,
    source_settings: SourceSettings = SourceSettings(),
    on_message: StatusCallback = print,
    on_status: Callable[[RecordingStatus], None] | None = None,
) -> ObjectRecording:
    """Record an object while it is rotated, and save the clip. `update_object_model` then adds it to a model file.

    Ctrl-C stops the recording, and keeps the frames so far.

    Args:
        name: The object's name.
        source: A file, which is read to its end or for `MAX_RECORDING_DURATION_S`; or a camera or an iterable of
            frames, which is captured live.
        directory: The training directory. The clip is added to its subdirectory `name`.
        settings: The `countdown` and the `duration` of live capture.
        model: See `ObjectRecorder`.
        source_settings: Settings for opening `source`.
        on_message: Called with the countdown, and with the reason for stopping early.
        on_status: Called after every frame, from a worker thread.

    Raises:
        InputError: The name is invalid, the source is unreadable or shows no moving object, or `directory` cannot be
            written.
    """
    is_live = not isinstance(source, str | Path) or is_live_source(str(source))
    recorder = ObjectRecorder(name, directory, settings.duration if is_live else None, model)

    def process_frame(frame: Frame) -> bool:
        status = recorder.update(frame)
        if on_status:
            on_status(status)
        return recorder.is_complete

    with closing(recorder), limit_library_threads():
        frames = open_source(source, source_settings) if isinstance(source, str | Path) else source
        if is_live:
            frames = start_capture(frames, settings.countdown, on_message)
        process_frames(frames, process_frame, on_message)
        if recorder.timeout_message:
            on_message(recorder.timeout_message)
        return recorder.save()
