"""A subscription that delivers frames from any kind of camera."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from flow_recognition.errors import InputError
from flow_recognition.frames.bags.message_decoder import MessageDecoder, find_video_codec
from flow_recognition.frames.bags.stamp_checks import JitterFilter
from flow_recognition.frames.color import DecodedImage
from flow_recognition.frames.frame import Frame
from flow_recognition.messages.timestamps import SECOND_NS, StampRepair, convert_stamp_to_ns, make_header_message
from flow_recognition.ros.inputs.camera_selector import CameraSelector
from flow_recognition.ros.support.async_tools import create_steady_timer
from flow_recognition.ros.support.diagnostics import LOG_THROTTLE_PERIOD_S, DiagnosticsPublisher, MessageInfo
from flow_recognition.ros.support.publisher_sink import make_ros_message
from flow_recognition.ros.support.rclpy_compat import RawMessageInfo, cast_info_callback, take_pending_messages

IMAGE_TOPIC = "image_raw"
IMAGE_TYPES = {"sensor_msgs/msg/Image": Image, "sensor_msgs/msg/CompressedImage": CompressedImage}
DISCOVERY_PERIOD_S = 0.25
"""The period at which the ROS graph is polled for publishers and subscribers."""
INPUT_TIMEOUT_S = 5.0
"""The time without input after which a warning is logged."""

_OUTPUT_IMAGE_TOPICS = ("/flow", "/motion_mask", "/flow/appearance", "/flow/image", "/events/image", "/objects/image")
_MIN_COMPRESSED_DEPTH = 60  # A lost video packet corrupts every frame up to the next keyframe.


class PublisherInfo(NamedTuple):
    """The topic, type and reliability with which a camera publishes."""

    topic: str
    message_type: type
    is_reliable: bool


def find_publishers(node: Node, topics: Iterable[str]) -> PublisherInfo | None:
    """Return the first of the resolved `topics` on which images are published, if any."""
    for topic in topics:
        endpoints = node.get_publishers_info_by_topic(topic)
        publishers = [endpoint for endpoint in endpoints if endpoint.topic_type in IMAGE_TYPES]
        if publishers:
            policies = {publisher.qos_profile.reliability for publisher in publishers}
            is_reliable = policies == {ReliabilityPolicy.RELIABLE}
            return PublisherInfo(topic, IMAGE_TYPES[publishers[0].topic_type], is_reliable)
    return None


def create_matching_subscription(
    node: Node, publisher_info: PublisherInfo, callback: Callable[[Any], None], depth: int
) -> Subscription:
    """Subscribe with the publisher's type and reliability. The caller subscribes again when these change."""
    topic, message_type, is_reliable = publisher_info
    reliability = ReliabilityPolicy.RELIABLE if is_reliable else ReliabilityPolicy.BEST_EFFORT
    return node.create_subscription(
        message_type,
        topic,
        callback,
        QoSProfile(depth=depth, reliability=reliability),
        # rclpy would warn that no messages will arrive, just before the next subscription makes them arrive.
        event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
    )


class ImageSubscriber:
    """Calls ``on_frame(frame, header)`` for the images on ``topic``, or else on its ``compressed`` topic.

    A reliable subscription does not match a best-effort camera, and a best-effort one loses large frames, so the
    subscription is recreated whenever its publishers change. (ROS's "best available" policy chooses only once.)

    Args:
        node: The node that owns the subscription.
        on_frame: Called for each image. An `InputError`, from it or from decoding, is logged and skips that image.
        topic: The image topic.
        depth: The maximum number of queued images. A slow node drops the oldest, which bounds its latency.
        repair: If given, bad stamps are skipped or replaced, and jitter is removed from `Frame.time`.
        diagnostics: Records the received, handled and rejected images.
    """

    def __init__(
        self,
        node: Node,
        on_frame: Callable[[Frame, Header], None],
        topic: str = IMAGE_TOPIC,
        depth: int = 1,
        repair: StampRepair | None = None,
        diagnostics: DiagnosticsPublisher | None = None,
    ) -> None:
        self._node = node
        self._on_frame = on_frame
        self._depth = depth
        self._repair = repair
        self._diagnostics = diagnostics
        self._topic = node.resolve_topic_name(topic)
        self._origin_ns: int | None = None
        self._jitter_filter = JitterFilter()
        self._camera_selector = CameraSelector()
        self._decoder = MessageDecoder[tuple[Header, MessageInfo]](self._topic, self._log_warning)
        self._warning_deadline: float | None = time.monotonic() + INPUT_TIMEOUT_S
        self._publisher_info = self._find_publishers() or PublisherInfo(self._topic, Image, is_reliable=True)
        self._subscription = self._create_subscription()
        self._timer = create_steady_timer(node, DISCOVERY_PERIOD_S, self._follow_publishers)

    def close(self) -> None:
        """Destroy the subscription and its timer."""
        self._node.destroy_timer(self._timer)
        self._node.destroy_subscription(self._subscription)

    def process_pending_messages(self) -> None:
        """Handle the images that have arrived, without waiting for the executor."""
        self._handle_messages(list(take_pending_messages(self._subscription)))

    def select_camera(self, frame_id: str) -> None:
        """Follow the camera ``frame_id`` if it is one of several that publish concurrently."""
        self._camera_selector.select_camera(frame_id)

    def _find_publishers(self) -> PublisherInfo | None:
        return find_publishers(self._node, (self._topic, f"{self._topic}/compressed"))

    def _follow_publishers(self) -> None:
        publisher_info = self._find_publishers()
        if publisher_info and publisher_info != self._publisher_info:
            self._node.destroy_subscription(self._subscription)
            self._publisher_info = publisher_info
            self._subscription = self._create_subscription()
        if self._warning_deadline and time.monotonic() > self._warning_deadline:
            self._warning_deadline = None
            topics = ", ".join(_list_camera_topics(self._node)) or "none"
            warning = f"No images on {self._topic} for {INPUT_TIMEOUT_S:g} s. Image topics that exist: {topics}"
            if publisher_info and not publisher_info.is_reliable:
                warning += ". A best-effort camera may lose all its large images; see docs/guides/deployment.md"
            self._node.get_logger().warning(warning)

    def _create_subscription(self) -> Subscription:
        is_compressed = self._publisher_info.message_type is CompressedImage
        depth = max(self._depth, _MIN_COMPRESSED_DEPTH) if is_compressed else self._depth
        callback = cast_info_callback(self._on_message)
        return create_matching_subscription(self._node, self._publisher_info, callback, depth)

    def _on_message(self, message: Image | CompressedImage, raw_info: RawMessageInfo) -> None:
        messages = [(message, raw_info)]
        if isinstance(message, CompressedImage):  # Its queue is longer than `depth`, so the backlog is dropped here.
            messages += take_pending_messages(self._subscription)
        self._handle_messages(messages)

    def _handle_messages(self, messages: list[tuple[Any, RawMessageInfo]]) -> None:
        """Deliver the newest `depth` messages. Older video packets are decoded too, because later ones need them."""
        backlog_size = len(messages) - self._depth
        for index, (message, raw_info) in enumerate(messages):
            self._warning_deadline = time.monotonic() + INPUT_TIMEOUT_S
            is_backlog = index < backlog_size
            if is_backlog and find_video_codec(message) is None:
                continue
            message_info = MessageInfo.from_rclpy(raw_info, self._subscription.get_publisher_count())
            if self._diagnostics and not is_backlog:
                self._diagnostics.record_received(message_info)
            decoded = []
            with self._skip_on_error():
                self._camera_selector.check_camera(message.header.frame_id, time.monotonic_ns())
                decoded = self._decoder.decode(message, (message.header, message_info))
            if not is_backlog:
                for (header, image_info), image in decoded:
                    with self._skip_on_error():
                        self._deliver_image(image, header, image_info)

    def _deliver_image(self, image: DecodedImage, header: Header, message_info: MessageInfo) -> None:
        time_ns = convert_stamp_to_ns(header.stamp)
        if self._repair:
            previous_fault = self._repair.fault
            time_ns = self._repair.select_stamp(time_ns, message_info.send_time_ns)
            if self._repair.fault is None:
                time_ns = self._jitter_filter.update(time_ns)
            else:
                header = make_header_message(make_ros_message, time_ns, header.frame_id)
                if previous_fault is None:
                    self._node.get_logger().warning(
                        f"The stamps on {self._publisher_info.topic} {self._repair.fault}; "
                        "each image gets the time at which it was sent",
                        throttle_duration_sec=LOG_THROTTLE_PERIOD_S,
                    )
        if self._origin_ns is None:
            self._origin_ns = time_ns
        self._on_frame(Frame.from_decoded_image(image, (time_ns - self._origin_ns) / SECOND_NS), header)
        if self._diagnostics:
            self._diagnostics.record_handled(message_info, header)

    @contextmanager
    def _skip_on_error(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            reason = f"Skipping an image on {self._publisher_info.topic}: {error}"
            self._node.get_logger().warning(reason, throttle_duration_sec=LOG_THROTTLE_PERIOD_S)
            if self._diagnostics:
                self._diagnostics.record_rejected(reason)

    def _log_warning(self, message: str) -> None:
        self._node.get_logger().warning(message, throttle_duration_sec=LOG_THROTTLE_PERIOD_S)


def _list_camera_topics(node: Node) -> list[str]:
    """Return the image topics that have a publisher, without this package's own outputs."""
    return sorted(
        topic
        for topic, types in node.get_topic_names_and_types()
        if IMAGE_TYPES.keys() & types and not topic.endswith(_OUTPUT_IMAGE_TOPICS) and node.count_publishers(topic)
    )
