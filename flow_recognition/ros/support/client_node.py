"""A client node, for commands that communicate with running nodes."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import rclpy
from rclpy.context import Context
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions


@contextmanager
def create_client_node(name: str, namespace: str) -> Iterator[tuple[Node, SingleThreadedExecutor]]:
    """Yield a node and its executor in a separate ROS context, so that the caller may use the default context."""
    context = Context()
    with ExitStack() as exit_stack:
        rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
        exit_stack.callback(context.shutdown)
        node = Node(name, context=context, namespace=namespace)
        executor = SingleThreadedExecutor(context=context)
        exit_stack.callback(node.destroy_node)
        exit_stack.callback(executor.shutdown)
        executor.add_node(node)
        yield node, executor
