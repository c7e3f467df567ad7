"""The set-up that ``tracker_node`` and ``recognizer_node`` share."""

from abc import abstractmethod
from collections.abc import Iterable
from contextlib import ExitStack

from flow_recognition.ros.inputs.flow_subscriber import FlowObservation, FlowSubscriber
from flow_recognition.ros.inputs.model_reloader import FileIdentity, ModelLoader, ModelReloader, TrainedModel
from flow_recognition.ros.support.managed_node import ManagedNode
from flow_recognition.ros.support.parameters import declare_settings
from flow_recognition.settings import FlowSettings, InputTimeoutSettings, QueueSettings


class RecognitionNode[ModelT: TrainedModel, PreparedT](ManagedNode):
    """A node that applies a model to the flow stream, and reloads the model when its file changes.

    The `_configure` of a subclass loads the first model, and then calls `_create_flow_input`.

    Args:
        name: The default node name.
        model_loader: Finds, reads and prepares the node's kind of model.
    """

    def __init__(self, name: str, model_loader: ModelLoader[ModelT, PreparedT]) -> None:
        super().__init__(name)
        self._model_loader = model_loader
        self._queue_depth = declare_settings(self, QueueSettings).queue
        self._input_timeout_s = declare_settings(self, InputTimeoutSettings).silence

    def _create_flow_input(self, model_file: FileIdentity, flow_settings: FlowSettings | None) -> None:
        """Create the flow subscriber, which is not started yet, and watch the model file.

        Args:
            model_file: The file of the first model.
            flow_settings: The flow settings of that model, or None if the file does not exist yet.
        """
        self._flow_subscriber = FlowSubscriber(
            self,
            flow_settings,
            self._on_observation,
            self._finish_stream,
            self._queue_depth,
            self._input_timeout_s,
            self._diagnostics,
        )
        self._model_reloader: ModelReloader[ModelT, PreparedT] = ModelReloader(
            self,
            model_file,
            self._model_loader,
            self._check_replacement_model,
            self._on_model_loaded,
            self._flow_subscriber,
            self._diagnostics,
        )

    def _start_flow_input(self, deactivation_stack: ExitStack, needs_appearance: bool) -> None:
        """Subscribe to the flow. Deactivation ends the stream."""
        self._flow_subscriber.start(self._needs_frames, needs_appearance)
        deactivation_stack.callback(self._flow_subscriber.stop)

    def _check_replacement_model(self, model: ModelT) -> None:
        """Raise `InputError` if ``model`` cannot replace the current one."""
        self._flow_subscriber.check_replacement_settings(model.flow)

    @abstractmethod
    def _needs_frames(self) -> bool:
        """Return whether the model or an output currently reads the camera images."""

    @abstractmethod
    def _on_observation(self, observation: FlowObservation) -> None:
        """Process one flow field and publish the results. Raise `InputError` to skip the field."""

    @abstractmethod
    def _on_model_loaded(self, prepared_model: PreparedT, /) -> None:
        """Switch to a new model."""

    @abstractmethod
    def _finish_stream(self) -> None:
        """End the current stream, if any, so that the next field starts a new one."""

    def _log_labels(self, labels: Iterable[str]) -> None:
        self.get_logger().info(f"Looking for {', '.join(labels)}")
