"""Decodes the synchronized output of ``flow_node`` into a stream of flow fields, and checks it against the model."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import NamedTuple

from rclpy.node import Node
from std_msgs.msg import Header

from flow_recognition.errors import InputError
from flow_recognition.flow.field import FlowField
from flow_recognition.frames.frame import Frame
from flow_recognition.messages.flow import read_flow
from flow_recognition.messages.timestamps import SECOND_NS, StampConverter, convert_stamp_to_ns
from flow_recognition.ros.inputs.flow_synchronizer import (
    FLOW_TOPIC,
    FlowMessages,
    FlowSynchronizer,
    resolve_appearance_topic,
)
from flow_recognition.ros.inputs.image_subscriber import IMAGE_TOPIC, INPUT_TIMEOUT_S
from flow_recognition.ros.support.async_tools import create_steady_timer
from flow_recognition.ros.support.diagnostics import LOG_THROTTLE_PERIOD_S, DiagnosticsPublisher
from flow_recognition.settings import FlowSettings


class FlowObservation(NamedTuple):
    """A flow field, with the header of its message and its image, if that was received."""

    header: Header
    field: FlowField
    frame: Frame | None


class FlowSubscriber:
    """Delivers the flow fields that have the model's flow settings, and reports the others.

    Args:
        node: The node that owns the subscriptions.
        expected_settings: The flow settings of the model. With None, as before a model is loaded, fields are dropped.
        on_observation: Called for each field. If it raises `InputError`, that field is logged and skipped.
        on_stream_end: Called when the stamps go backward, no valid field arrives in time, or `stop` is called.
        queue_depth: The maximum number of synchronized fields that wait to be processed.
        input_timeout_s: The time without flow that ends a stream; 0 uses ``expected_settings.max_gap``.
        diagnostics: Records the received, handled and rejected fields.

    Attributes:
        stamp_converter: Converts between message stamps and stream time.
        received_flow_settings: The settings with which the newest field was computed.
    """

    def __init__(
        self,
        node: Node,
        expected_settings: FlowSettings | None,
        on_observation: Callable[[FlowObservation], None],
        on_stream_end: Callable[[], None],
        queue_depth: int,
        input_timeout_s: float,
        diagnostics: DiagnosticsPublisher,
    ) -> None:
        self.stamp_converter = StampConverter()
        self.received_flow_settings: FlowSettings | None = None
        self._node = node
        self._on_observation = on_observation
        self._on_stream_end = on_stream_end
        self._queue_depth = queue_depth
        self._input_timeout_s = input_timeout_s
        self._diagnostics = diagnostics
        self._flow_topic = node.resolve_topic_name(FLOW_TOPIC)
        self._last_stamp_ns = 0
        self._last_handled_stamp_ns: int | None = None
        self._is_appearance_warning_pending = False
        self._expected_settings = expected_settings
        self._synchronizer: FlowSynchronizer | None = None

    @property
    def is_behind(self) -> bool:
        """Whether fields arrive faster than they are processed, so that the next one may overflow the queue."""
        return self._synchronizer is not None and self._synchronizer.is_congested

    def start(self, needs_frames: Callable[[], bool], needs_appearance: bool) -> None:
        """Subscribe to the flow.

        Args:
            needs_frames: Polled. The images are subscribed to only while it returns true.
            needs_appearance: Whether to subscribe to the appearance. Otherwise `FlowField.appearance` is None.
        """
        self._is_appearance_warning_pending = needs_appearance
        self._synchronizer = FlowSynchronizer(
            self._node, self._queue_depth, self._on_match, self._on_stream_end, needs_frames, needs_appearance
        )
        self.set_expected_settings(self._expected_settings)
        self._publisher_check_timer = create_steady_timer(self._node, INPUT_TIMEOUT_S, self._warn_if_no_publisher)

    def stop(self) -> None:
        """End the stream and discard the queued fields. The caller's `EntityScope` destroys the subscriptions."""
        self._synchronizer = None
        self.received_flow_settings = None
        self._on_stream_end()

    def set_expected_settings(self, settings: FlowSettings | None) -> None:
        """Set the flow settings that fields must have, and the input timeout that follows from them."""
        self._expected_settings = settings
        if self._synchronizer:
            max_gap_s = (settings or FlowSettings()).max_gap
            self._synchronizer.watchdog.set_timeout(self._input_timeout_s or max_gap_s)

    def check_replacement_settings(self, settings: FlowSettings) -> None:
        """Raise `InputError` if the current model accepts the incoming flow, but one with ``settings`` would not."""
        if self.received_flow_settings and self.received_flow_settings == self._expected_settings:
            _check_flow_settings(self.received_flow_settings, settings)

    def _warn_if_no_publisher(self) -> None:
        self._publisher_check_timer.cancel()
        if not self._node.count_publishers(self._flow_topic):
            self._node.get_logger().warning(f"Nothing publishes {self._flow_topic} yet. Is flow_node running?")

    def _warn_if_no_appearance_publisher(self) -> None:
        assert self._synchronizer, "no flow is expected before start"
        if self._is_appearance_warning_pending and not self._synchronizer.has_appearance_publisher:
            self._is_appearance_warning_pending = False
            topic = self._node.resolve_topic_name(resolve_appearance_topic(self._node))
            self._node.get_logger().warning(
                f"Nothing publishes {topic}, so a model that reads the appearance is less accurate. "
                f"Record or relay that topic together with {self._flow_topic}."
            )

    def _on_match(self, messages: FlowMessages) -> None:
        self._diagnostics.record_received(messages.info)
        if not self._expected_settings:
            return
        header = messages.flow.header
        self._restart_if_stamp_decreases(header)
        try:
            self._on_observation(self._decode_messages(messages, self._expected_settings))
            self._diagnostics.record_handled(messages.info, header)
            self._last_handled_stamp_ns = self._last_stamp_ns
        except InputError as error:
            reason = f"Skipping a field on {self._flow_topic}: {error}"
            self._node.get_logger().error(reason, throttle_duration_sec=LOG_THROTTLE_PERIOD_S)
            self._diagnostics.record_rejected(reason)
            self._end_stream_after_gap(self._expected_settings.max_gap)

    def _end_stream_after_gap(self, max_gap_s: float) -> None:
        """End a stream whose fields have been rejected for longer than ``max_gap_s``. They keep it from timing out."""
        if self._last_handled_stamp_ns is None:
            return
        if self._last_stamp_ns - self._last_handled_stamp_ns > max_gap_s * SECOND_NS:
            self._last_handled_stamp_ns = None
            self._on_stream_end()

    def _restart_if_stamp_decreases(self, header: Header) -> None:
        """Start a new stream if a recording has restarted. With a new origin, its frames get their offline times."""
        stamp_ns = convert_stamp_to_ns(header.stamp)
        if stamp_ns < self._last_stamp_ns:
            self._on_stream_end()
            self.stamp_converter.reset()
        self._last_stamp_ns = stamp_ns

    def _decode_messages(self, messages: FlowMessages, expected_settings: FlowSettings) -> FlowObservation:
        """Return the observation in ``messages``, or raise `InputError` if they are malformed or inconsistent."""
        header = messages.flow.header
        time_s = self.stamp_converter.to_seconds(header.stamp)
        field, self.received_flow_settings = read_flow(messages.flow, messages.mask, time_s, messages.appearance)
        _check_flow_settings(self.received_flow_settings, expected_settings)
        if messages.appearance is None and field.interval:
            self._warn_if_no_appearance_publisher()
        frame = messages.frame
        if frame is None:
            return FlowObservation(header, field, None)
        if frame.size != field.size:
            raise InputError(f"it was computed from images of size {field.size}, but {IMAGE_TOPIC} has {frame.size}")
        return FlowObservation(header, field, replace(frame, time=field.time))


def _check_flow_settings(actual: FlowSettings, expected: FlowSettings) -> None:
    """Raise `InputError`, with the ``flow_node`` arguments that fix the mismatch, if the settings differ."""
    if actual != expected:
        arguments = " ".join(
            f"-p {name}:={value}" for name, value in asdict(expected).items() if value != getattr(actual, name)
        )
        raise InputError(f"the model was trained with different flow settings; start flow_node with {arguments}")
