"""The optional stop input: a Boolean topic on which true, or silence, stops the arm. It is not safety-rated."""

import math
import time
from collections.abc import Callable


class StopInput:
    """The state of the stop topic. Only a recent false, without a recent true, permits motion.

    Args:
        topic: The topic's name, for the messages.
        timeout_s: The silence that counts as a stop, and the time for which a true holds.
        read_clock: A steady clock. The scheduler's is unsuitable, because it stands still while this process stalls.
    """

    def __init__(self, topic: str, timeout_s: float, read_clock: Callable[[], float] = time.monotonic) -> None:
        self._topic = topic
        self._timeout_s = timeout_s
        self._read_clock = read_clock
        self._last_message_time = -math.inf
        self._last_stop_time = -math.inf

    def add_message(self, is_stop: bool, queue_delay_s: float = 0.0) -> None:
        """Store a message that arrived `queue_delay_s` ago."""
        now = self._read_clock()
        self._last_message_time = now - queue_delay_s
        if is_stop:
            self._last_stop_time = now

    def find_stop_reason(self) -> str | None:
        """Return why the arm must not move, or None if it may."""
        now = self._read_clock()
        # A true holds for the timeout, so that another publisher's false cannot override a repeated true.
        if now - self._last_stop_time <= self._timeout_s:
            return f"stop requested on {self._topic}; a new session needs false for stop_timeout={self._timeout_s:g} s"
        if self._last_message_time == -math.inf:
            return f"no message received on the stop topic {self._topic}; publish std_msgs/Bool false repeatedly"
        if now - self._last_message_time > self._timeout_s:
            return (
                f"the stop topic {self._topic} is silent (stop_timeout={self._timeout_s:g} s); "
                "check its publisher and its rate"
            )
        return None
