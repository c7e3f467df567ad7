"""Scheduling outside a node's input callbacks: background threads, a queue into the executor, and steady timers."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from threading import Thread

from rclpy.clock import Clock, ClockType
from rclpy.exceptions import InvalidHandle
from rclpy.node import Node
from rclpy.timer import Timer


def run_in_background[T](function: Callable[[], T]) -> "Future[T]":
    """Call ``function`` in a daemon thread, and return the future of its result.

    A thread pool is not used, because the interpreter joins its threads at exit.
    """
    future: Future[T] = Future()

    def resolve_future() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    Thread(target=resolve_future, daemon=True).start()
    return future


def run_interruptibly[T](function: Callable[[], T]) -> T:
    """Return the result of ``function``, while the calling thread stays responsive to signals.

    Python runs a signal handler only between native calls, and one call into a compiler may take seconds.
    """
    return run_in_background(function).result()


class LatestValueQueue[T]:
    """A queue of depth 1 from any thread to a node's executor. A new value replaces a pending one.

    Args:
        node: The node whose executor calls ``on_value``.
        on_value: Called with the latest value.
    """

    def __init__(self, node: Node, on_value: Callable[[T], None]) -> None:
        self._on_value = on_value
        self._pending_values: deque[T] = deque(maxlen=1)
        self._guard_condition = node.create_guard_condition(self._deliver_value)

    def put(self, value: T) -> None:
        """Store ``value`` and wake the executor. This is thread-safe."""
        self._pending_values.append(value)
        with suppress(InvalidHandle):  # The node has been destroyed.
            self._guard_condition.trigger()

    def _deliver_value(self) -> None:
        if self._pending_values:
            self._on_value(self._pending_values.pop())


def create_steady_timer(node: Node, period_s: float, callback: Callable[[], None]) -> Timer:
    """Return a periodic timer on the steady clock. A simulated clock would stop while no bag is playing."""
    return node.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))
