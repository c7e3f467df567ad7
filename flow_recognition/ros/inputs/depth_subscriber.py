"""A subscription to ``depth_image``, raw or in the ``compressedDepth`` transport."""

from collections.abc import Callable

from rclpy.node import Node
from rclpy.subscription import Subscription
from sensor_msgs.msg import CompressedImage, Image

from flow_recognition.ros.inputs.image_subscriber import (
    DISCOVERY_PERIOD_S,
    PublisherInfo,
    create_matching_subscription,
    find_publishers,
)
from flow_recognition.ros.support.async_tools import create_steady_timer
from flow_recognition.ros.support.rclpy_compat import take_pending_messages

DEPTH_TOPIC = "depth_image"
_QUEUE_DEPTH = 30

type DepthMessage = Image | CompressedImage


class DepthSubscriber:
    """Delivers undecoded messages. Like `ImageSubscriber`, it follows the transport and the QoS of the publisher.

    Attributes:
        topic: The resolved name of the raw topic.
        has_publisher: Whether depth was advertised at the last poll.
    """

    def __init__(self, node: Node, on_message: Callable[[DepthMessage], None]) -> None:
        self.topic = node.resolve_topic_name(DEPTH_TOPIC)
        self.has_publisher = False
        self._node = node
        self._on_message = on_message
        self._publisher_info = PublisherInfo(self.topic, Image, is_reliable=True)
        self._subscription = self._create_subscription()
        self._follow_publishers()
        create_steady_timer(node, DISCOVERY_PERIOD_S, self._follow_publishers)

    def process_pending_messages(self) -> None:
        """Deliver the messages that have arrived, without waiting for the executor."""
        for message, _ in take_pending_messages(self._subscription):
            self._deliver_message(message)

    def _deliver_message(self, message: DepthMessage) -> None:
        self.has_publisher = True
        self._on_message(message)

    def _follow_publishers(self) -> None:
        publisher_info = find_publishers(self._node, (self.topic, f"{self.topic}/compressedDepth"))
        self.has_publisher = publisher_info is not None
        if publisher_info and publisher_info != self._publisher_info:
            self._node.destroy_subscription(self._subscription)
            self._publisher_info = publisher_info
            self._subscription = self._create_subscription()

    def _create_subscription(self) -> Subscription:
        return create_matching_subscription(self._node, self._publisher_info, self._deliver_message, _QUEUE_DEPTH)
