"""Recognizes objects: ``flow``, ``motion_mask``, ``image_raw`` and ``camera_info`` in; ``objects`` out."""

import os
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from std_srvs.srv import Trigger

from flow_recognition.common.association import load_assignment_solver
from flow_recognition.common.paths import is_directory
from flow_recognition.errors import InputError
from flow_recognition.localization.targets import list_object_targets
from flow_recognition.messages.publishing.object_publisher import ObjectPublisher
from flow_recognition.messages.publishing.position_sink import OBJECT_POSITION_TOPICS
from flow_recognition.objects.geometry.optics import Optics
from flow_recognition.objects.model.object_model import ObjectModel
from flow_recognition.objects.model.registry import METHODS
from flow_recognition.objects.model.serialization import load_object_model
from flow_recognition.objects.tracking.detection import detect_largest_object
from flow_recognition.objects.tracking.recognizer import ObjectRecognizer, build_likelihood_model
from flow_recognition.ros.inputs.camera_info_subscriber import CameraInfoSubscriber
from flow_recognition.ros.inputs.flow_subscriber import FlowObservation
from flow_recognition.ros.inputs.image_subscriber import IMAGE_TOPIC
from flow_recognition.ros.inputs.model_reloader import ModelLoader
from flow_recognition.ros.nodes.localization_stage import LocalizationStage
from flow_recognition.ros.nodes.recognition_node import RecognitionNode
from flow_recognition.ros.support.async_tools import run_interruptibly
from flow_recognition.ros.support.diagnostics import LOG_THROTTLE_PERIOD_S
from flow_recognition.ros.support.publisher_sink import PublisherSink
from flow_recognition.ros.support.runner import run_node
from flow_recognition.ros.support.warm_up import generate_warm_up_fields
from flow_recognition.runtime.thread_limits import limit_library_threads
from flow_recognition.settings import OpticsSettings, RecognizerNodeSettings

_MIN_MISSING_IMAGE_COUNT = 15
"""The number of consecutive fields without an image that causes a warning. A few are normal while subscribing."""


class RecognizerNode(RecognitionNode[ObjectModel, ObjectRecognizer]):
    """Runs an `ObjectRecognizer` on the flow stream. It can start before its model file exists."""

    def __init__(self) -> None:
        loader = ModelLoader(resolve_name=Path, read_model=load_object_model, prepare_model=create_warm_recognizer)
        super().__init__("recognizer_node", loader)
        self._live_settings.declare(
            RecognizerNodeSettings,
            lambda settings: self._model_reloader.watch_model_file(settings.model),
            lambda settings: self._model_reloader.check_model_file(settings.model),
        )
        self._live_settings.declare(OpticsSettings, self._on_optics_changed)
        self._recognizer: ObjectRecognizer | None = None
        self._image_size = (0, 0)
        self._missing_image_count = 0

    def _configure(self, cleanup_stack: ExitStack) -> None:
        node_settings = self._live_settings.get_settings(RecognizerNodeSettings)
        if not node_settings.model:
            raise InputError("the parameter model is empty: set it to a file that train-objects wrote")

        model_file = self._model_loader.find_file(node_settings.model)
        flow_settings = None
        recognizer = None
        if model_file.identity or not _can_be_created(model_file.path):
            model, recognizer = run_interruptibly(lambda: self._model_loader.load_model(model_file.path))
            flow_settings = model.flow
        cleanup_stack.callback(self._unload_model)

        self._camera_info_subscriber = CameraInfoSubscriber(self, self._live_settings.get_settings(OpticsSettings))
        self._create_flow_input(model_file, flow_settings)
        sink = PublisherSink(self, (*ObjectPublisher.TOPICS, *OBJECT_POSITION_TOPICS))
        self._localization = LocalizationStage(self, sink, self._diagnostics)
        self._outputs = ObjectPublisher(self._localization.sink)
        self.create_service(Trigger, "~/reset", self._on_reset_request)
        if recognizer:
            self._on_model_loaded(recognizer)
        else:
            warning = f"There is no model at {model_file.path.absolute()} yet; waiting for it"
            self._diagnostics.persistent_warning = warning
            self.get_logger().warning(warning)

    def _unload_model(self) -> None:
        self._recognizer = None

    def _activate(self, deactivation_stack: ExitStack) -> None:
        self._missing_image_count = 0
        self._camera_info_subscriber.start()
        self._localization.start()
        self._start_flow_input(deactivation_stack, needs_appearance=False)

    def _needs_frames(self) -> bool:
        return self._model_needs_frames() or self._outputs.needs_frames

    def _model_needs_frames(self) -> bool:
        return self._recognizer is not None and METHODS[self._recognizer.model.method].needs_frames

    def _on_observation(self, observation: FlowObservation) -> None:
        assert self._recognizer, "no flow is expected without a model"
        header, field, frame = observation
        if field.size != self._image_size:  # The field that marks the restart may have been dropped.
            self._image_size = field.size
            self._recognizer.reset()
        if self._model_needs_frames():
            field = replace(field, frame=frame)
            self._missing_image_count = 0 if frame else self._missing_image_count + 1
            self._warn_if_images_are_missing()
        belief = self._recognizer.update(field, self._camera_info_subscriber.optics)
        self._localization.begin_frame(header, field.size, self._camera_info_subscriber.calibration)
        self._outputs.update(header, belief, field, frame)
        self._localization.end_frame(lambda: list_object_targets(belief, field))

    def _warn_if_images_are_missing(self) -> None:
        if self._missing_image_count < _MIN_MISSING_IMAGE_COUNT:
            return
        warning = (
            f"No images with the stamps of the flow on {self.resolve_topic_name(IMAGE_TOPIC)}, so objects are "
            f"recognized by outline only; remap {IMAGE_TOPIC} as for flow_node"
        )
        self.get_logger().warning(warning, throttle_duration_sec=LOG_THROTTLE_PERIOD_S)
        self._diagnostics.record_warning(warning)

    def _on_reset_request(self, _request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._finish_stream()
        response.success = True
        return response

    def _on_optics_changed(self, settings: OpticsSettings) -> None:
        if settings != self._camera_info_subscriber.settings:
            self._camera_info_subscriber.settings = settings
            self._finish_stream()  # The accumulated evidence is based on wrong sizes.

    def _on_model_loaded(self, recognizer: ObjectRecognizer) -> None:
        self._finish_stream()
        self._recognizer = recognizer
        self._log_labels(recognizer.model.names)

    def _finish_stream(self) -> None:
        """Discard all tracks, and clear their markers."""
        if self._recognizer:
            self._recognizer.reset()
        self._outputs.clear()
        self._localization.finish_stream()


def _can_be_created(model_path: Path) -> bool:
    """Return whether a model may still appear at ``model_path``, as when the arm is about to teach the first object."""
    return model_path.suffix == ".npz" and os.access(model_path.parent, os.X_OK) and is_directory(model_path.parent)


def create_warm_recognizer(model: ObjectModel) -> ObjectRecognizer:
    """Return a recognizer whose kernels are compiled, so that the first real frame is not delayed."""
    likelihood_model = build_likelihood_model(model)
    recognizer = ObjectRecognizer(model, likelihood_model)
    for _, field in generate_warm_up_fields(model.flow, silhouettes=True):
        recognizer.update(field)
        # The recognizer itself may find no object in these frames, and so skip the matching.
        detection = detect_largest_object(field, METHODS[model.method], Optics(), remove_arms=False)
        if detection:
            likelihood_model.compute_log_likelihoods(detection.view, detection.view)
    recognizer.reset()
    load_assignment_solver()
    return recognizer


def main() -> int:
    """Run ``recognizer_node``, and return the exit status."""
    with limit_library_threads():
        return run_node(RecognizerNode)
