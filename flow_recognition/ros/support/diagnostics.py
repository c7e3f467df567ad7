"""Publish a node's status on ``/diagnostics`` once per second."""

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from std_msgs.msg import Header

from flow_recognition.messages.diagnostics import DiagnosticLevel, make_diagnostics_message
from flow_recognition.messages.timestamps import SECOND_NS, convert_stamp_to_ns, make_header_message
from flow_recognition.ros.support.async_tools import create_steady_timer
from flow_recognition.ros.support.publisher_sink import make_ros_message
from flow_recognition.ros.support.qos import STREAM_QOS
from flow_recognition.ros.support.rclpy_compat import RawMessageInfo

LOG_THROTTLE_PERIOD_S = 10.0
"""The minimum time between two log messages about invalid input."""

_REPORT_PERIOD_S = 1.0
_MAX_DROP_FRACTION = 0.1
_MAX_AGE_NS = 60 * SECOND_NS  # An older stamp is on another clock than ours, as a bag's is without use_sim_time.
_MILLISECOND_NS = SECOND_NS / 1000


class MessageInfo(NamedTuple):
    """A message's publication time in wall-clock nanoseconds, and its publisher's sequence number."""

    send_time_ns: int
    sequence_number: int | None

    @classmethod
    def from_rclpy(cls, raw_info: RawMessageInfo, publisher_count: int) -> "MessageInfo":
        """Read rclpy's message info. It names no publisher, so with several the sequence number is meaningless."""
        sequence_number = raw_info.get("publication_sequence_number") if publisher_count == 1 else None
        return cls(raw_info["source_timestamp"], sequence_number)


class DiagnosticsPublisher:
    """Counts handled, dropped and rejected frames, and publishes them with the rate and the delay.

    ``diagnostic_updater`` is not used, because the ROS wheels of an installation without system ROS lack it.

    Args:
        node: The node that owns the publisher and the timer.
        get_extra_values: Returns further values to publish, by key.

    Attributes:
        persistent_warning: A warning that is reported until the node clears it.
    """

    def __init__(self, node: Node, get_extra_values: Callable[[], Mapping[str, float]] = dict) -> None:
        self.persistent_warning = ""
        self._node = node
        self._get_extra_values = get_extra_values
        self._handled_count = 0
        self._dropped_count = 0
        self._rejected_count = 0
        self._last_sequence_number: int | None = None
        self._paused_status: tuple[DiagnosticLevel, str] | None = None
        self._start_period()
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", STREAM_QOS)
        self._timer = create_steady_timer(node, _REPORT_PERIOD_S, self._publish_status)

    def pause(self, summary: str, level: DiagnosticLevel = DiagnosticLevel.OK) -> None:
        """Report only ``summary`` until `resume` is called, because the node expects no input."""
        self._paused_status = (level, summary)

    def resume(self) -> None:
        """Report on the input again. The frames that were published in the meantime do not count as dropped."""
        self._paused_status = None
        self._last_sequence_number = None
        self._start_period()
        self._timer.reset()

    def record_received(self, message_info: MessageInfo) -> None:
        """Record a received frame. Sequence numbers that it skips were dropped, in transport or in a queue."""
        if message_info.sequence_number and self._last_sequence_number:
            self._dropped_count += max(message_info.sequence_number - self._last_sequence_number - 1, 0)
        self._last_sequence_number = message_info.sequence_number

    def record_handled(self, message_info: MessageInfo, header: Header) -> None:
        """Record a processed frame, with its delay since publication and the age of its stamp."""
        self._handled_count += 1
        self._delays_ns.append(time.time_ns() - message_info.send_time_ns)
        self._age_ns = self._node.get_clock().now().nanoseconds - convert_stamp_to_ns(header.stamp)

    def record_rejected(self, reason: str) -> None:
        """Record an invalid frame. ``reason`` becomes the summary of the current period."""
        self._rejected_count += 1
        self._rejection_reason = reason

    def record_warning(self, warning: str) -> None:
        """Record that a frame was processed with reduced quality. ``warning`` applies to the current period."""
        self._period_warning = warning

    def _start_period(self) -> None:
        self._period_start_s = time.monotonic()
        self._dropped_count_at_period_start = self._dropped_count
        self._delays_ns: list[int] = []
        self._age_ns = -1
        self._rejection_reason = ""
        self._period_warning = ""

    def _publish_status(self) -> None:
        if self._publisher.get_subscription_count():
            header = make_header_message(make_ros_message, self._node.get_clock().now().nanoseconds, "")
            name = self._node.get_fully_qualified_name()
            level, summary = self._paused_status or self._compute_status()
            values = {} if self._paused_status else self._collect_values()
            self._publisher.publish(make_diagnostics_message(make_ros_message, header, name, level, summary, values))
        self._start_period()

    def _compute_status(self) -> tuple[DiagnosticLevel, str]:
        """Return the level and the summary of the current period."""
        handled_count = len(self._delays_ns)
        dropped_count = self._dropped_count - self._dropped_count_at_period_start
        total_count = handled_count + dropped_count
        if self._rejection_reason:
            level = DiagnosticLevel.WARN if handled_count else DiagnosticLevel.ERROR
            return level, self._rejection_reason
        if self.persistent_warning:
            return DiagnosticLevel.WARN, self.persistent_warning
        if self._period_warning:
            return DiagnosticLevel.WARN, self._period_warning
        if not handled_count:
            return DiagnosticLevel.WARN, "No input"
        if dropped_count > _MAX_DROP_FRACTION * total_count:
            return DiagnosticLevel.WARN, f"Dropped {dropped_count} of {total_count} frames"
        return DiagnosticLevel.OK, "Running"

    def _collect_values(self) -> dict[str, float]:
        elapsed_s = time.monotonic() - self._period_start_s
        values = {"rate (Hz)": len(self._delays_ns) / elapsed_s}
        if self._delays_ns:
            values["delay (ms)"] = sum(self._delays_ns) / len(self._delays_ns) / _MILLISECOND_NS
            values["longest delay (ms)"] = max(self._delays_ns) / _MILLISECOND_NS
        if 0 <= self._age_ns < _MAX_AGE_NS:
            values["age (ms)"] = self._age_ns / _MILLISECOND_NS
        counts = {"handled": self._handled_count, "dropped": self._dropped_count, "refused": self._rejected_count}
        return {**values, **counts, **self._get_extra_values()}
