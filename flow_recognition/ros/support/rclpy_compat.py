"""The only module that uses private or incompletely annotated rclpy API. Check it for each new ROS release."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.lifecycle import LifecycleNode
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.subscription import Subscription

type RawMessageInfo = Mapping[str, Any]
"""The middleware's metadata of a received message, such as ``source_timestamp``."""


def get_parameter_overrides(node: Node) -> dict[str, Parameter]:
    """Return the node's mutable dictionary of the initial values from the command line and from parameter files."""
    overrides: dict[str, Parameter] = node._parameter_overrides
    return overrides


def take_pending_messages(subscription: Subscription) -> Iterator[tuple[Any, RawMessageInfo]]:
    """Take the messages that have arrived, as ``rclpy.wait_for_message`` does: at most the queue's depth."""
    for _ in range(subscription.qos_profile.depth):
        with subscription.handle:
            message_and_info = subscription.handle.take_message(subscription.msg_type, False)
        if not message_and_info:
            return
        yield message_and_info


def cast_info_callback(callback: Callable[[Any, RawMessageInfo], None]) -> Any:
    """Return ``callback`` untyped. The annotation of ``create_subscription`` omits callbacks that take the info."""
    return callback


def reject_invalid_transitions(node: LifecycleNode) -> None:
    """Answer a request for an unavailable transition with a failure. On Jazzy, it would end the process."""
    service: Any = next(service for service in node.services if service.srv_name.endswith("/change_state"))
    change_state = service.callback

    def try_change_state(request: Any, response: Any) -> Any:
        try:
            return change_state(request, response)
        except rclpy_implementation.RCLError:
            _, state_label = node._state_machine.current_state
            node.get_logger().error(f"Transition {request.transition.id} is unavailable in the state {state_label}")
            response.success = False
            return response

    service.callback = try_change_state


def destroy_state_machine(node: LifecycleNode) -> None:
    """Release the state machine. ``destroy_node`` leaves it, and it keeps the node's shared memory allocated."""
    node._state_machine.destroy_when_not_in_use()
