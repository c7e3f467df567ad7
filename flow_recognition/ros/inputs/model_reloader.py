"""Reloads a node's model when its ``model`` parameter or the model file changes."""

import os
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from rclpy.node import Node

from flow_recognition.errors import InputError
from flow_recognition.ros.inputs.flow_subscriber import FlowSubscriber
from flow_recognition.ros.support.async_tools import create_steady_timer, run_in_background
from flow_recognition.ros.support.diagnostics import DiagnosticsPublisher
from flow_recognition.settings import FlowSettings

MODEL_POLL_PERIOD_S = 0.5


class TrainedModel(Protocol):
    """An event model or an object model."""

    @property
    def flow(self) -> FlowSettings:
        """The flow settings with which the model was trained."""


class FileIdentity(NamedTuple):
    """Identifies the file at a path, so that its replacement can be detected.

    Attributes:
        path: The path of the model file.
        identity: The inode, size and change time, or an empty tuple if the file is inaccessible. A new file may reuse
            the inode or the time of the old one, but hardly both.
    """

    path: Path
    identity: tuple[int, ...]

    @classmethod
    def from_path(cls, path: Path) -> "FileIdentity":
        """Return the identity of the file at ``path``.

        Call this before reading the file: if the file is replaced in between, it is then read again.
        """
        try:
            file_stat = path.stat()
        except OSError:
            return cls(path, ())
        return cls(path, (file_stat.st_ino, file_stat.st_size, file_stat.st_ctime_ns))


@dataclass(frozen=True)
class ModelLoader[ModelT: TrainedModel, PreparedT]:
    """The functions that load one kind of model.

    Attributes:
        resolve_name: Returns the path that a value of the ``model`` parameter refers to.
        read_model: Reads a model file.
        prepare_model: Does the slow set-up of a model, such as kernel compilation.
    """

    resolve_name: Callable[[str], Path]
    read_model: Callable[[Path], ModelT]
    prepare_model: Callable[[ModelT], PreparedT]

    def find_file(self, name: str) -> FileIdentity:
        """Return the file that the ``model`` parameter ``name`` refers to. It need not exist."""
        path = os.path.expanduser(self.resolve_name(name))  # noqa: PTH111 (it never raises)
        return FileIdentity.from_path(Path(path))

    def load_model(self, path: Path) -> tuple[ModelT, PreparedT]:
        """Read and prepare the model at ``path``. Return the model and the result of its preparation."""
        model = self.read_model(path)
        return model, self.prepare_model(model)


class ModelReloader[ModelT: TrainedModel, PreparedT]:
    """Polls the model file, and loads a new one in the background while the current model stays in use.

    An invalid or missing file leaves the current model in use.

    Args:
        node: The node that owns the polling timer.
        initial_file: The file with which the node started.
        loader: Finds, reads and prepares a model.
        check_model: Raises `InputError` for a model that cannot replace the current one.
        on_model_loaded: Called by the node's executor with the prepared model.
        flow_subscriber: Expects the flow settings of a new model once it is accepted.
        diagnostics: Reports a rejected model.
    """

    def __init__(
        self,
        node: Node,
        initial_file: FileIdentity,
        loader: ModelLoader[ModelT, PreparedT],
        check_model: Callable[[ModelT], None],
        on_model_loaded: Callable[[PreparedT], None],
        flow_subscriber: FlowSubscriber,
        diagnostics: DiagnosticsPublisher,
    ) -> None:
        self._node = node
        self._loader = loader
        self._check_model = check_model
        self._on_model_loaded = on_model_loaded
        self._flow_subscriber = flow_subscriber
        self._diagnostics = diagnostics
        self._watched_path = initial_file.path
        self._active_file = initial_file
        self._last_rejection: tuple[FileIdentity, FlowSettings | None] | None = None
        """The rejected file, and the settings of the incoming flow at that time."""
        self._pending_load: tuple[FileIdentity, Future[tuple[ModelT, PreparedT]]] | None = None
        create_steady_timer(node, MODEL_POLL_PERIOD_S, self._poll_model_file)

    def check_model_file(self, name: str) -> None:
        """Raise `InputError` if the model ``name`` is unusable. This blocks, as the parameter client needs a reply."""
        path = self._loader.find_file(name).path
        if path != self._watched_path:
            self._check_model(self._loader.read_model(path))

    def watch_model_file(self, name: str) -> None:
        """Switch to watching the model ``name``, and start loading it unless it is in use."""
        self._watched_path = self._loader.find_file(name).path
        self._poll_model_file()

    def retry_rejected_model(self) -> None:
        """Load a rejected file again at the next poll, because the settings that it was checked with have changed."""
        self._last_rejection = None

    def _poll_model_file(self) -> None:
        if self._pending_load:
            loading_file, future = self._pending_load
            if future.done():
                self._finish_load(loading_file, future)

        model_file = FileIdentity.from_path(self._watched_path)
        if not model_file.identity:
            return
        if model_file == self._active_file:
            self._diagnostics.persistent_warning = ""
            return
        # A model that was rejected for its flow settings is retried when those of flow_node change.
        is_rejected = (model_file, self._flow_subscriber.received_flow_settings) == self._last_rejection
        if not is_rejected and not self._pending_load:
            future = run_in_background(lambda: self._loader.load_model(model_file.path))
            self._pending_load = (model_file, future)

    def _finish_load(self, model_file: FileIdentity, future: "Future[tuple[ModelT, PreparedT]]") -> None:
        """Activate or reject a loaded model. Discard it if the ``model`` parameter has changed in the meantime."""
        self._pending_load = None
        if model_file.path != self._watched_path:
            return
        try:
            model, prepared_model = future.result()
            self._check_model(model)
        except Exception as error:  # No failure of the new model may stop the node.
            self._last_rejection = (model_file, self._flow_subscriber.received_flow_settings)
            reason = str(error) if isinstance(error, InputError) else repr(error)
            self._diagnostics.persistent_warning = f"The new model is rejected: {reason}"
            self._node.get_logger().error(self._diagnostics.persistent_warning)
            return
        self._active_file = model_file
        self._flow_subscriber.set_expected_settings(model.flow)
        self._on_model_loaded(prepared_model)
