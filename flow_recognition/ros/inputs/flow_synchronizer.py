"""Subscribes to flow fields, motion masks, appearances and images, and matches their messages by stamp."""

from collections.abc import Callable
from typing import NamedTuple

from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from flow_recognition.frames.frame import Frame
from flow_recognition.messages.timestamps import convert_stamp_to_ns
from flow_recognition.ros.inputs.image_subscriber import IMAGE_TOPIC
from flow_recognition.ros.inputs.input_watchdog import InputWatchdog
from flow_recognition.ros.inputs.lazy_image_subscriber import LazyImageSubscriber
from flow_recognition.ros.inputs.synchronizer import StampSynchronizer
from flow_recognition.ros.support.diagnostics import MessageInfo
from flow_recognition.ros.support.rclpy_compat import RawMessageInfo, cast_info_callback, take_pending_messages

FLOW_TOPIC = "flow"
MASK_TOPIC = "motion_mask"
APPEARANCE_TOPIC = f"{FLOW_TOPIC}/appearance"

_MAX_FIELDS_WITHOUT_IMAGE = 8
"""After this many flow messages without any image, the flow stops waiting for images until one arrives."""


def resolve_appearance_topic(node: Node) -> str:
    """Return the absolute name of the appearance topic, which follows any remapping of the flow topic."""
    return node.resolve_topic_name(FLOW_TOPIC) + APPEARANCE_TOPIC.removeprefix(FLOW_TOPIC)


class FlowMessages(NamedTuple):
    """A flow message and its metadata, with the mask, appearance and frame of the same stamp, if received."""

    flow: Image
    info: MessageInfo
    mask: Image | None
    appearance: Image | None
    frame: Frame | None


class FlowSynchronizer:
    """Delivers each flow message together with the mask, the appearance and the image that have the same stamp.

    All subscription queues are drained before a message is delivered, so a node that has fallen behind continues with
    the newest flow, and finds its masks and images.

    Args:
        node: The node that owns the subscriptions.
        queue_depth: The maximum number of matches that wait to be delivered.
        on_match: Called for each flow message, in order.
        on_timeout: Called when the input has timed out and all pending messages have been delivered.
        needs_frames: Polled. The images are subscribed to only while it returns true.
        needs_appearance: Whether to subscribe to the appearance.

    Attributes:
        watchdog: Detects the input timeout. The owner sets its duration.
    """

    def __init__(
        self,
        node: Node,
        queue_depth: int,
        on_match: Callable[[FlowMessages], None],
        on_timeout: Callable[[], None],
        needs_frames: Callable[[], bool],
        needs_appearance: bool,
    ) -> None:
        self._on_match = on_match
        self._on_timeout = on_timeout
        self._synchronizer = StampSynchronizer(queue_depth)
        self._is_timed_out = False
        self._field_count_since_image = 0
        qos_depth = self._synchronizer.capacity
        self._images = LazyImageSubscriber(node, self._enqueue_frame, qos_depth)
        self._images.subscribe_while(needs_frames)
        self.watchdog = InputWatchdog(node, self._on_watchdog_timeout)
        self._guard_condition = node.create_guard_condition(self._deliver_next_match)
        # The flow subscription is created last, so that the others are discovered before it.
        self._appearance_subscription = None
        if needs_appearance:
            self._appearance_subscription = node.create_subscription(
                Image, resolve_appearance_topic(node), self._on_appearance, qos_depth
            )
        self._mask_subscription = node.create_subscription(Image, MASK_TOPIC, self._on_mask, qos_depth)
        self._flow_subscription = node.create_subscription(
            Image, FLOW_TOPIC, cast_info_callback(self._on_flow), qos_depth
        )

    @property
    def is_congested(self) -> bool:
        """Whether the queue was full at the last delivery."""
        return self._synchronizer.is_congested

    @property
    def has_appearance_publisher(self) -> bool:
        """Whether the appearance is subscribed to and published. A bag may have only the flow and the mask."""
        return self._appearance_subscription is not None and self._appearance_subscription.get_publisher_count() > 0

    def _on_flow(self, message: Image, raw_info: RawMessageInfo) -> None:
        self._enqueue_flow(message, raw_info)
        self._deliver_next_match()

    def _on_mask(self, message: Image) -> None:
        self._enqueue_mask(message)
        self._deliver_next_match()

    def _on_appearance(self, message: Image) -> None:
        self._enqueue_appearance(message)
        self._deliver_next_match()

    def _on_watchdog_timeout(self) -> None:
        """Flag a timeout. If this process stalled rather than the input, a pending flow message clears the flag."""
        self._is_timed_out = True
        self._deliver_next_match()

    def _enqueue_flow(self, message: Image, raw_info: RawMessageInfo) -> None:
        message_info = MessageInfo.from_rclpy(raw_info, self._flow_subscription.get_publisher_count())
        self._synchronizer.add_primary(convert_stamp_to_ns(message.header.stamp), (message, message_info))
        if self._images.subscriber:  # Of several cameras on one topic, follow the same one as flow_node.
            self._images.subscriber.select_camera(message.header.frame_id)
            self._field_count_since_image += 1
        self._is_timed_out = False
        self.watchdog.restart()

    def _enqueue_mask(self, message: Image) -> None:
        self._synchronizer.add_secondary(MASK_TOPIC, convert_stamp_to_ns(message.header.stamp), message)

    def _enqueue_appearance(self, message: Image) -> None:
        self._synchronizer.add_secondary(APPEARANCE_TOPIC, convert_stamp_to_ns(message.header.stamp), message)

    def _enqueue_frame(self, frame: Frame, header: Header) -> None:
        self._synchronizer.add_secondary(IMAGE_TOPIC, convert_stamp_to_ns(header.stamp), frame)
        self._field_count_since_image = 0
        if self._synchronizer.has_pending:
            self._guard_condition.trigger()

    def _drain_subscriptions(self) -> None:
        for message, raw_info in take_pending_messages(self._flow_subscription):
            self._enqueue_flow(message, raw_info)
        for message, _ in take_pending_messages(self._mask_subscription):
            self._enqueue_mask(message)
        if self._appearance_subscription:
            for message, _ in take_pending_messages(self._appearance_subscription):
                self._enqueue_appearance(message)
        if self._images.subscriber:
            self._images.subscriber.process_pending_messages()

    def _get_required_topics(self) -> list[str]:
        """Return the topics that a flow message waits for. After a timeout, pending ones are flushed at once."""
        if self._is_timed_out:
            return []
        topics = [MASK_TOPIC]
        if self.has_appearance_publisher:
            topics.append(APPEARANCE_TOPIC)
        if self._images.subscriber and self._field_count_since_image <= _MAX_FIELDS_WITHOUT_IMAGE:
            topics.append(IMAGE_TOPIC)
        return topics

    def _deliver_next_match(self) -> None:
        """Deliver at most one match, so that timers and services are not starved."""
        self._drain_subscriptions()
        match = self._synchronizer.pop(self._get_required_topics())
        if match:
            primary, secondaries = match
            flow, message_info = primary
            mask = secondaries.get(MASK_TOPIC)
            appearance = secondaries.get(APPEARANCE_TOPIC)
            frame = secondaries.get(IMAGE_TOPIC)
            self._on_match(FlowMessages(flow, message_info, mask, appearance, frame))
            if self._synchronizer.has_pending or self._is_timed_out:
                self._guard_condition.trigger()
        elif self._is_timed_out:
            self._is_timed_out = False
            self._on_timeout()
