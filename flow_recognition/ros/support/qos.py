"""The QoS profiles that the nodes and their clients share."""

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

STREAM_QOS = QoSProfile(depth=10)
"""For images, flow and results: reliable, with a history from which lost messages are retransmitted."""

VISUALIZATION_QOS = QoSProfile(depth=1)
"""For previews and markers, of which only the newest matters."""

LATCHED_QOS = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
"""For a state that changes rarely. A late subscriber receives the last message."""


def make_best_effort_qos(depth: int) -> QoSProfile:
    """Return a profile for a subscription that matches both reliable and best-effort publishers."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)
