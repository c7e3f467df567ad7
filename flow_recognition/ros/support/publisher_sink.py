"""The rclpy implementations of the `MessageFactory` and the `MessageSink` of `flow_recognition.messages`."""

from array import array
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from rclpy.node import Node

from flow_recognition.messages.factory import Message, MessageFactory
from flow_recognition.messages.publishing.sink import TopicRole, TopicSpec
from flow_recognition.ros.support.qos import LATCHED_QOS, STREAM_QOS, VISUALIZATION_QOS

_QOS_BY_ROLE = {
    TopicRole.RESULT: STREAM_QOS,
    TopicRole.VISUALIZATION: VISUALIZATION_QOS,
    TopicRole.LARGE_VISUALIZATION: VISUALIZATION_QOS,
    TopicRole.LATCHED: LATCHED_QOS,
}


@cache
def get_message_class(type_name: str) -> Any:
    """Return the rclpy class of a message type, such as ``sensor_msgs/msg/Image``."""
    package_name, _, class_name = type_name.split("/")
    return getattr(import_module(f"{package_name}.msg"), class_name)


def make_ros_message(type_name: str, /, **fields: Any) -> Message:
    """Return an rclpy message of type ``type_name`` with the given field values."""
    message = get_message_class(type_name)()
    for field_name, value in fields.items():
        default_value = getattr(message, field_name)
        if isinstance(default_value, array):
            # The field's setter validates every element, which takes milliseconds for an image.
            default_value.frombytes(np.asarray(value, default_value.typecode).tobytes())
        else:
            setattr(message, field_name, value)
    return message


class PublisherSink:
    """Creates one publisher per topic, with the QoS profile of the topic's role."""

    def __init__(self, node: Node, topics: Iterable[TopicSpec]) -> None:
        self.message_factory: MessageFactory = make_ros_message
        self.namespace: str = node.get_namespace()
        self.publishers = {
            topic: node.create_publisher(get_message_class(topic.type), topic.name, _QOS_BY_ROLE[topic.role])
            for topic in topics
        }

    def has_subscribers(self, topic: TopicSpec) -> bool:
        """Return whether ``topic`` has at least one subscriber."""
        return bool(self.publishers[topic].get_subscription_count())

    def publish(self, topic: TopicSpec, message: Message) -> None:
        """Publish ``message`` on ``topic``."""
        self.publishers[topic].publish(message)
