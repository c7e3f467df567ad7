"""Recognizes motion events: the outputs of ``flow_node`` in; ``events``, their starts, tracks and posteriors out."""

from contextlib import ExitStack

from rclpy.duration import Duration
from std_msgs.msg import Header

from flow_recognition.common.association import load_assignment_solver
from flow_recognition.common.box import Box
from flow_recognition.errors import InputError
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.events.model.serialization import load_model, resolve_model_path
from flow_recognition.events.tracking.label_thresholds import resolve_label_thresholds
from flow_recognition.events.tracking.results import Estimate, Event
from flow_recognition.events.tracking.tracker import EventTracker
from flow_recognition.localization.targets import FrameTargets, list_event_targets
from flow_recognition.messages.publishing.event_publisher import (
    ABORTED_TOPIC,
    EVENTS_TOPIC,
    STARTED_TOPIC,
    EventPublisher,
)
from flow_recognition.messages.publishing.position_sink import EVENT_POSITION_TOPICS, EVENTS_3D_TOPIC
from flow_recognition.ros.inputs.camera_info_subscriber import CameraInfoSubscriber
from flow_recognition.ros.inputs.flow_subscriber import FlowObservation
from flow_recognition.ros.inputs.image_subscriber import IMAGE_TOPIC
from flow_recognition.ros.inputs.model_reloader import ModelLoader
from flow_recognition.ros.inputs.prior_subscriber import PriorSubscriber
from flow_recognition.ros.nodes.localization_stage import LocalizationStage
from flow_recognition.ros.nodes.recognition_node import RecognitionNode
from flow_recognition.ros.support.async_tools import run_interruptibly
from flow_recognition.ros.support.load_shedding import LoadShedder
from flow_recognition.ros.support.publisher_sink import PublisherSink
from flow_recognition.ros.support.runner import run_node
from flow_recognition.ros.support.warm_up import generate_warm_up_fields
from flow_recognition.runtime.thread_limits import limit_library_threads
from flow_recognition.settings import OpticsSettings, TrackerNodeSettings, TrackerSettings
from flow_recognition.settings.nodes import OverlaySettings

_ACKNOWLEDGEMENT_TIMEOUT_S = 0.5
_WARM_UP_SAMPLE_COUNT = 2000
_WARM_UP_FRAMES_WITHOUT_PRIOR = 3


class TrackerNode(RecognitionNode[EventModel, EventModel]):
    """Runs an `EventTracker` on the flow stream, with fewer samples while the node is behind."""

    def __init__(self) -> None:
        loader = ModelLoader(resolve_name=resolve_model_path, read_model=load_model, prepare_model=compile_kernels)
        super().__init__("tracker_node", loader)
        self._live_settings.declare(
            TrackerNodeSettings,
            self._on_node_settings_changed,
            lambda settings: self._model_reloader.check_model_file(settings.model),
        )
        self._live_settings.declare(TrackerSettings, self._on_tracker_settings_changed, self._check_tracker_settings)
        self._live_settings.declare(OverlaySettings, self._on_overlay_settings_changed)

    def _configure(self, cleanup_stack: ExitStack) -> None:
        node_settings = self._live_settings.get_settings(TrackerNodeSettings)
        if not node_settings.model:
            raise InputError("the parameter model is empty: set it to builtin, or to a file that train-events wrote")

        model_file = self._model_loader.find_file(node_settings.model)
        model, _ = run_interruptibly(lambda: self._model_loader.load_model(model_file.path))
        self._tracker = EventTracker(model, self._live_settings.get_settings(TrackerSettings))
        self._load_shedder = LoadShedder()
        self._budget_fraction = 1.0
        self._last_result: tuple[Header, Estimate] | None = None

        self._prior_subscriber = PriorSubscriber(self, node_settings)
        self._create_flow_input(model_file, model.flow)
        overlay_settings = self._live_settings.get_settings(OverlaySettings)
        self._camera_info_subscriber = CameraInfoSubscriber(self, OpticsSettings())
        sink = PublisherSink(self, (*EventPublisher.TOPICS, *EVENT_POSITION_TOPICS))
        self._localization = LocalizationStage(self, sink, self._diagnostics)
        to_stamp_ns = self._flow_subscriber.stamp_converter.to_nanoseconds
        self._outputs = EventPublisher(self._localization.sink, to_stamp_ns, overlay_settings)
        cleanup_stack.callback(_wait_for_acknowledgements, sink)
        self._log_labels(model.labels)

    def _activate(self, deactivation_stack: ExitStack) -> None:
        self._prior_subscriber.start()
        self._camera_info_subscriber.start()
        self._localization.start()
        self._start_flow_input(deactivation_stack, needs_appearance=True)

    def _needs_frames(self) -> bool:
        return self._tracker.needs_frames or self._outputs.needs_frames

    def _on_observation(self, observation: FlowObservation) -> None:
        header, field, frame = observation
        if self._tracker.needs_frames and not frame:
            image_topic = self.resolve_topic_name(IMAGE_TOPIC)
            raise InputError(f"the model needs the image with the same stamp, which was not received on {image_topic}")
        if field.interval:
            self._budget_fraction = self._load_shedder.update(self._flow_subscriber.is_behind)
        else:  # The first field of a stream.
            self._budget_fraction = self._load_shedder.reset()
        prior = self._prior_subscriber.get_prior(header)
        estimate = self._tracker.update(field, frame, prior, self._budget_fraction)
        self._localization.begin_frame(header, field.size, self._camera_info_subscriber.calibration)
        self._outputs.update(header, estimate, field.size, frame)
        self._localization.end_frame(lambda: list_event_targets(estimate, field))
        self._last_result = (header, estimate)

    def _on_node_settings_changed(self, settings: TrackerNodeSettings) -> None:
        self._prior_subscriber.settings = settings
        self._model_reloader.watch_model_file(settings.model)

    def _on_overlay_settings_changed(self, settings: OverlaySettings) -> None:
        self._outputs.overlay_settings = settings

    def _check_tracker_settings(self, settings: TrackerSettings) -> None:
        resolve_label_thresholds(self._tracker.model, settings)

    def _on_tracker_settings_changed(self, settings: TrackerSettings) -> None:
        self._reconfigure_tracker(self._tracker.model, settings)
        self._model_reloader.retry_rejected_model()  # It may have lacked a label of the previous settings.

    def _check_replacement_model(self, model: EventModel) -> None:
        super()._check_replacement_model(model)
        resolve_label_thresholds(model, self._tracker.settings)

    def _on_model_loaded(self, model: EventModel) -> None:
        self._reconfigure_tracker(model, self._tracker.settings)
        self._log_labels(model.labels)

    def _reconfigure_tracker(self, model: EventModel, settings: TrackerSettings) -> None:
        final_events = self._tracker.reconfigure(model, settings)
        self._publish_pending_results(final_events)

    def _finish_stream(self) -> None:
        """End the current stream, if any, which closes every open start with an event or an abort."""
        self._publish_pending_results(self._tracker.finish())

    def _publish_pending_results(self, final_events: tuple[Event, ...]) -> None:
        """Publish the aborts that arose since the last frame and, if the stream has ended, its ``final_events``."""
        if not self._last_result:
            return
        header, estimate = self._last_result
        self._outputs.publish_aborts(header, self._tracker.pop_aborts())
        if not self._tracker.is_streaming:
            self._outputs.finish(header, final_events)
            self._localization.end_frame(lambda: FrameTargets(estimate.time, [], events=final_events))
            self._localization.finish_stream()
            self._last_result = None

    def _get_diagnostic_values(self) -> dict[str, float]:
        if not self._last_result:
            return {}
        _, estimate = self._last_result
        return {
            "tracks": len(estimate.tracks),
            "samples": sum(map(len, estimate.samples_by_track.values())),
            "effective sample size": estimate.effective_sample_size,
            "effort": self._budget_fraction,
        }


def _wait_for_acknowledgements(sink: PublisherSink) -> None:
    """Wait until subscribers have received the events. Destroying the publisher discards unacknowledged ones."""
    for topic in (STARTED_TOPIC, EVENTS_TOPIC, ABORTED_TOPIC, EVENTS_3D_TOPIC):
        sink.publishers[topic].wait_for_all_acked(Duration(seconds=_ACKNOWLEDGEMENT_TIMEOUT_S))


def compile_kernels(model: EventModel) -> EventModel:
    """Compile every kernel that ``model`` needs, with and without a position prior, and return ``model``."""
    tracker = EventTracker(model, TrackerSettings(samples=_WARM_UP_SAMPLE_COUNT))
    for index, (frame, field) in enumerate(generate_warm_up_fields(model.flow, silhouettes=False)):
        width, height = frame.size
        prior_box = Box(width / 2, height / 2, width / 2, height / 2)
        tracker.update(field, frame, prior_box if index >= _WARM_UP_FRAMES_WITHOUT_PRIOR else None)
    tracker.finish()
    load_assignment_solver()
    return model


def main() -> int:
    """Run ``tracker_node``, and return the exit status."""
    with limit_library_threads():
        return run_node(TrackerNode)
