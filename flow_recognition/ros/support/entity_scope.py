"""Destroys the ROS entities that a node has created since a point in time."""

from rclpy.node import Node

_CLOCK_TOPIC = "/clock"


class EntityScope:
    """Owns every subscription, publisher, service, timer and guard condition that ``node`` creates from now on.

    That includes those of later callbacks, such as a subscription that is recreated when its publisher changes.
    """

    def __init__(self, node: Node) -> None:
        self._node = node
        self._outer_entities = {*node.subscriptions, *node.publishers, *node.services, *node.timers, *node.guards}

    def close(self) -> None:
        """Destroy the entities of this scope."""
        node = self._node
        clock_topic = node.resolve_topic_name(_CLOCK_TOPIC)
        for subscription in set(node.subscriptions) - self._outer_entities:
            if subscription.topic_name != clock_topic:  # rclpy creates that one whenever use_sim_time is set.
                node.destroy_subscription(subscription)
        for timer in set(node.timers) - self._outer_entities:
            node.destroy_timer(timer)
        for guard_condition in set(node.guards) - self._outer_entities:
            node.destroy_guard_condition(guard_condition)
        for service in set(node.services) - self._outer_entities:
            node.destroy_service(service)
        for publisher in set(node.publishers) - self._outer_entities:
            node.destroy_publisher(publisher)
