"""The sessions of ``recorder_node``: capture an event or an object, add its clips to a data set, and train."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError
from dataclasses import replace
from pathlib import Path
from tempfile import gettempdir
from threading import Event
from typing import Any

from flow_recognition.common.label_names import match_label_spellings
from flow_recognition.common.provenance import check_replaceable
from flow_recognition.common.storage import check_writable, lock_file, report_write_errors
from flow_recognition.errors import InputError
from flow_recognition.events.annotations.labels import read_labels
from flow_recognition.events.model import serialization as event_serialization
from flow_recognition.events.recording import model_checks
from flow_recognition.events.recording.clip_store import ClipStore
from flow_recognition.events.recording.recorder import capture_uncut_video, inherit_motion_kind, record
from flow_recognition.events.training.trainer import train
from flow_recognition.frames.frame import Frame
from flow_recognition.objects.geometry.optics import Optics
from flow_recognition.objects.model import serialization as object_serialization
from flow_recognition.objects.model.object_model import ObjectModel
from flow_recognition.objects.recording import model_update
from flow_recognition.objects.recording.monitor import RecordingStatus
from flow_recognition.objects.recording.recorder import find_object_directory, record_object
from flow_recognition.runtime.thread_limits import limit_library_threads
from flow_recognition.settings import FlowSettings, RecordingSettings, TrainingSettings, WorkSettings
from flow_recognition.settings.recording import RecorderNodeSettings
from flow_recognition.teaching.session.status import SessionStatus

_OTHER_MODEL_REMEDY = "set the parameter model to another file"
_SINGLE_JOB = WorkSettings(jobs=1)
"""Leaves the other cores to the nodes that recognize, and starts no process."""


class RecordingTask(ABC):
    """One session. The constructor raises `InputError` for an invalid request, and `run` does the slow work.

    Args:
        settings: The label and the output paths.
        recording_settings: The countdown, and when the capture stops.
        session_number: Identifies the session in its status updates.
        on_status: Called with every change of the status, from any thread. The state is ``recording`` while frames
            are needed, then ``learning``, and finally ``finished`` or ``halted``.
    """

    _default_clip_directory: str
    _default_model_file: str
    _model_kind: str

    def __init__(
        self,
        settings: RecorderNodeSettings,
        recording_settings: RecordingSettings,
        session_number: int,
        on_status: Callable[[SessionStatus], None],
    ) -> None:
        if not settings.label:
            raise InputError("the parameter label is not set; set it to the name of the event or object")
        model_file = _expand_path(settings.model or self._default_model_file)
        model_checks.check_not_builtin(model_file)
        self._model_file = model_file.absolute()
        check_writable(self._model_file)
        check_replaceable(self._model_file, self._model_kind, _OTHER_MODEL_REMEDY)
        self._clip_directory = _expand_path(settings.clip_directory or self._default_clip_directory).absolute()
        self._label = settings.label
        self._recording_settings = recording_settings
        self._on_status = on_status
        self._cancel_event = Event()
        self.status = SessionStatus(session_number, settings.label, "recording", "Waiting for images.")

    def run(self, frames: Iterable[Frame]) -> None:
        """Record `frames` and train. The outcome is the last status; a `CancelledError` of `frames` adds no clip."""
        try:
            with limit_library_threads():
                self._record_and_train(frames)
        except CancelledError:
            self._halt("cancelled")
        except InputError as error:
            self._halt(str(error))
        except Exception as error:  # Otherwise a client would wait for the outcome indefinitely.
            self._halt(repr(error))

    def cancel(self) -> None:
        """Stop the training at its next progress report, and leave the model unchanged. This is thread-safe."""
        self._cancel_event.set()

    @abstractmethod
    def _record_and_train(self, frames: Iterable[Frame]) -> None:
        """Do the work, and call `_finish`."""

    def _finish(self, model_labels: Iterable[str], notes: Iterable[str] = ()) -> None:
        """Report success, with the label as the model spells it."""
        label = match_label_spellings(list(model_labels), [self._label])[self._label]
        message = "; ".join([f"Wrote {self._model_file}", *notes])
        self._update_status(object_name=label, state="finished", message=message)

    def _halt(self, reason: str) -> None:
        if self.status.state == "learning":
            reason += f"; the model is unchanged, and the recording is kept in {self._clip_directory}"
        self._update_status(state="halted", message=reason)

    def _update_status(self, **changes: Any) -> None:
        status = replace(self.status, **changes)
        if status != self.status:
            self.status = status
            self._on_status(status)

    def _report_message(self, message: str) -> None:
        self._update_status(message=message)

    def _report_training_progress(self, stage: str, done_count: int, total_count: int) -> None:
        self._update_status(state="learning", message=stage, done_count=done_count, total_count=total_count)
        self._check_cancellation()

    def _check_cancellation(self) -> None:
        if self._cancel_event.is_set():
            raise CancelledError


class EventRecordingTask(RecordingTask):
    """Records the repetitions of a motion, and replaces the model with one that is trained on the whole data set."""

    _default_clip_directory = "takes"
    _default_model_file = "events.npz"
    _model_kind = event_serialization.KIND

    def __init__(
        self,
        settings: RecorderNodeSettings,
        recording_settings: RecordingSettings,
        session_number: int,
        on_status: Callable[[SessionStatus], None],
        training_settings: TrainingSettings,
    ) -> None:
        super().__init__(settings, recording_settings, session_number, on_status)
        self._training_settings = training_settings
        self._flow_settings = self._check_old_model()
        self._store = ClipStore.open(self._clip_directory, self._label)
        self._recording_settings = inherit_motion_kind(recording_settings, self._store.read_examples())
        self.status = replace(self.status, total_count=recording_settings.repetitions)

    def _record_and_train(self, frames: Iterable[Frame]) -> None:
        settings = self._recording_settings
        uncut_path = capture_uncut_video(
            frames, self._store, settings, self._flow_settings, self._report_message, self._report_instance_count
        )
        self._update_status(state="learning", message="Segmenting", done_count=0, total_count=1)
        record(self._label, uncut_path, self._clip_directory, settings, self._flow_settings)
        # Under the lock, no concurrent run that started with fewer clips can replace this one's model.
        with lock_file(self._model_file), report_write_errors(gettempdir()):
            result = train(
                read_labels(self._clip_directory),
                self._training_settings,
                self._check_old_model(),
                progress=self._report_training_progress,
                spread=_SINGLE_JOB,
            )
            self._check_cancellation()
            event_serialization.save_model(result.model, self._model_file)
        self._finish(result.model.labels, result.notes)

    def _report_instance_count(self, instance_count: int) -> None:
        self.status = replace(self.status, done_count=instance_count)  # The message that follows publishes it.

    def _check_old_model(self) -> FlowSettings:
        """Check that retraining loses no label, and return the flow settings, which a running flow_node has too.

        The recorded label is no exception: without its clips, the new ones would replace what the model has learned.
        """
        old_model = model_checks.load_existing_model(self._model_file)
        if old_model is None:
            return FlowSettings()
        remedy = "set the parameter clip_directory to the model's training clips, or model to another file"
        model_checks.check_labels_kept(old_model, self._model_file, self._clip_directory, [], remedy)
        return old_model.flow


class ObjectRecordingTask(RecordingTask):
    """Records one clip of an object, and adds its views to the model. `get_optics` is called after the capture."""

    _default_clip_directory = "objects"
    _default_model_file = "objects.npz"
    _model_kind = object_serialization.KIND

    def __init__(
        self,
        settings: RecorderNodeSettings,
        recording_settings: RecordingSettings,
        session_number: int,
        on_status: Callable[[SessionStatus], None],
        get_optics: Callable[[], Optics],
    ) -> None:
        super().__init__(settings, recording_settings, session_number, on_status)
        self._get_optics = get_optics
        find_object_directory(self._clip_directory, self._label)  # Checks the name and the permissions.
        self._old_model = model_update.load_existing_model(self._model_file)
        model_update.check_object_limit(self._old_model, self._model_file, self._label)
        self.status = replace(self.status, total_count=int(recording_settings.duration))

    def _record_and_train(self, frames: Iterable[Frame]) -> None:
        recording = record_object(
            self._label,
            frames,
            self._clip_directory,
            self._recording_settings,
            model=self._old_model,
            on_message=self._report_message,
            on_status=self._report_recording_status,
        )
        self._report_training_progress("Training", 0, 1)
        model = model_update.update_object_model(
            self._model_file,
            recording.clip_path.parent,
            self._get_optics(),
            progress=self._report_training_progress,
            save=self._save_model,
        )
        self._finish(model.names)

    def _report_recording_status(self, status: RecordingStatus) -> None:
        """Report the whole seconds of detection, with the advice or the estimated sides once there are any."""
        message = self.status.message
        if status.advice:
            message = f"{status.advice.capitalize()}."
        elif status.covered_sides:
            message = f"Estimated sides: {', '.join(status.covered_sides)}."
        self._update_status(message=message, done_count=int(status.visible_s))

    def _save_model(self, model: ObjectModel, path: Path) -> None:
        self._check_cancellation()
        object_serialization.save_object_model(model, path)


def _expand_path(name: str) -> Path:
    """Return `name` with a leading ``~`` expanded, as no shell does that for a parameter."""
    return Path(os.path.expanduser(name))  # noqa: PTH111 (it never raises)
