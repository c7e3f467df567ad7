"""The subscription to the stop topic of ``trainer_node``."""

import time
from collections.abc import Callable

from rclpy.exceptions import NameValidationException
from rclpy.node import Node
from rclpy.validate_topic_name import validate_topic_name
from std_msgs.msg import Bool

from flow_recognition.errors import InputError
from flow_recognition.messages.timestamps import SECOND_NS
from flow_recognition.ros.support.qos import make_best_effort_qos
from flow_recognition.ros.support.rclpy_compat import RawMessageInfo, cast_info_callback, take_pending_messages
from flow_recognition.teaching.execution.stop_input import StopInput

STOP_QUEUE_DEPTH = 1000  # A single true must outlast a stall of this process, among the false messages that follow.


class StopSubscriber:
    """Keeps a `StopInput` current, from reliable and best-effort publishers.

    Args:
        node: The node that owns the subscription.
        topic: A ``std_msgs/Bool`` topic.
        timeout_s: The silence that counts as a stop.
        on_stop: Called with the reason for every true, so that a short pulse is not missed between two polls.

    Raises:
        InputError: `topic` is not a valid name.
    """

    def __init__(self, node: Node, topic: str, timeout_s: float, on_stop: Callable[[str], None]) -> None:
        try:
            validate_topic_name(topic)
        except NameValidationException as error:
            raise InputError(f"stop_topic {topic!r} is not a valid topic name, such as /cell/stop") from error
        self._on_stop = on_stop
        self._stop_input = StopInput(node.resolve_topic_name(topic), timeout_s)
        self._subscription = node.create_subscription(
            Bool, topic, cast_info_callback(self._on_message), make_best_effort_qos(STOP_QUEUE_DEPTH)
        )

    def find_stop_reason(self) -> str | None:
        """Take the queued messages, and return why the arm must not move, or None if it may."""
        for message, raw_info in take_pending_messages(self._subscription):
            self._on_message(message, raw_info)
        return self._stop_input.find_stop_reason()

    def _on_message(self, message: Bool, raw_info: RawMessageInfo) -> None:
        # A message that was queued during a stall of this process does not show that its publisher is still alive.
        now_ns = time.time_ns()
        receive_time_ns = raw_info["received_timestamp"] or now_ns  # Some middlewares leave it at zero.
        self._stop_input.add_message(message.data, max(now_ns - receive_time_ns, 0) / SECOND_NS)
        stop_reason = self._stop_input.find_stop_reason()
        if message.data and stop_reason:
            self._on_stop(stop_reason)
