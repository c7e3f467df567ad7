"""Detects that an input stream has stopped."""

from collections.abc import Callable

from rclpy.node import Node

from flow_recognition.messages.timestamps import SECOND_NS
from flow_recognition.ros.support.async_tools import create_steady_timer


class InputWatchdog:
    """Calls ``on_timeout`` once when `restart` has not been called within the timeout.

    The watchdog is inactive until the first `restart`. With ``use_sim_time``, the timeout is in simulated time, so a
    bag may be slowed or paused. Once ``/clock`` has no publisher, as after a bag ends, the steady clock applies again.
    """

    def __init__(self, node: Node, on_timeout: Callable[[], None]) -> None:
        self._node = node
        self._on_timeout = on_timeout
        self._restart_time_ns = 0
        self._timer = create_steady_timer(node, 1.0, self._on_timer)  # `set_timeout` replaces this period.
        self._timer.cancel()

    def set_timeout(self, timeout_s: float) -> None:
        """Set the time without input after which ``on_timeout`` is called."""
        self._timer.timer_period_ns = round(timeout_s * SECOND_NS)

    def restart(self) -> None:
        """Restart the timeout, because an input has arrived."""
        self._restart_time_ns = self._node.get_clock().now().nanoseconds
        self._timer.reset()

    def _on_timer(self) -> None:
        if self._has_simulated_clock():
            elapsed_ns = self._node.get_clock().now().nanoseconds - self._restart_time_ns
            if 0 <= elapsed_ns < self._timer.timer_period_ns:
                return
        self._timer.cancel()
        self._on_timeout()

    def _has_simulated_clock(self) -> bool:
        if not self._node.get_parameter("use_sim_time").value:
            return False
        return bool(self._node.count_publishers(self._node.resolve_topic_name("/clock")))
