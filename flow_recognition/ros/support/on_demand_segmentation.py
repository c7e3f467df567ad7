"""Runs motion segmentation, the most expensive stage of ``flow_node``, only while a subscriber may read its result."""

import time

from rclpy.node import Node
from rclpy.publisher import Publisher

_TRACKER_NODE_NAME = "tracker_node"
_TRACKER_POSTERIOR_TOPIC = "events/posterior"  # Importing it would load the event tracker into flow_node.
_GRAPH_QUERY_PERIOD_S = 1.0


def has_silhouette_subscriber(node: Node, mask_topic: str) -> bool:
    """Return whether the resolved ``mask_topic`` has a subscriber other than ``tracker_node``.

    The tracker reads only the mask's confidence bit, which needs no segmentation. It is identified by its name and by
    its posterior topic, because other packages use that name too. A renamed or partly discovered tracker counts as
    any other subscriber, which costs CPU time but changes no result.
    """
    posterior_publishers = node.get_publishers_info_by_topic(node.resolve_topic_name(_TRACKER_POSTERIOR_TOPIC))
    trackers = {
        (publisher.node_namespace, publisher.node_name)
        for publisher in posterior_publishers
        if publisher.node_name == _TRACKER_NODE_NAME
    }
    subscribers = node.get_subscriptions_info_by_topic(mask_topic)
    return any((subscriber.node_namespace, subscriber.node_name) not in trackers for subscriber in subscribers)


class SilhouetteDemand:
    """Caches `has_silhouette_subscriber`, whose graph queries are too slow for every frame.

    A change in the number of subscribers invalidates the cache, so that a new subscriber's first mask is complete.
    """

    def __init__(self, node: Node, mask_publisher: Publisher) -> None:
        self._node = node
        self._mask_publisher = mask_publisher
        self._subscriber_count = 0
        self._expiry_time_s = 0.0
        self._is_needed = False

    def is_needed(self) -> bool:
        """Return whether a subscriber of the mask may read the silhouette."""
        subscriber_count = self._mask_publisher.get_subscription_count()
        now_s = time.monotonic()
        if subscriber_count != self._subscriber_count or now_s >= self._expiry_time_s:
            self._subscriber_count = subscriber_count
            self._expiry_time_s = now_s + _GRAPH_QUERY_PERIOD_S
            self._is_needed = has_silhouette_subscriber(self._node, self._mask_publisher.topic_name)
        return self._is_needed
