"""Subscribes to an external position prior, such as the boxes of a person detector."""

from collections import deque

from rclpy.node import Node
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray

from flow_recognition.errors import InputError
from flow_recognition.events.annotations.position_prior import PriorBoxes
from flow_recognition.messages.priors import read_prior
from flow_recognition.messages.timestamps import SECOND_NS, convert_stamp_to_ns
from flow_recognition.ros.support.diagnostics import LOG_THROTTLE_PERIOD_S
from flow_recognition.ros.support.qos import make_best_effort_qos
from flow_recognition.settings import TrackerNodeSettings

_MAX_BUFFERED_PRIORS = 64


class PriorSubscriber:
    """Buffers the messages on ``position_prior``.

    A frame never waits for its prior, because a detector may have more latency than the camera, and another rate.

    Attributes:
        settings: The node's parameters, of which ``prior_lifetime`` and ``prior_class`` apply.
    """

    def __init__(self, node: Node, settings: TrackerNodeSettings) -> None:
        self.settings = settings
        self._node = node
        self._priors: deque[tuple[int, PriorBoxes]] = deque(maxlen=_MAX_BUFFERED_PRIORS)
        """Stamps in nanoseconds with their boxes, newest first."""

    def start(self) -> None:
        """Subscribe to the priors, and discard those of an earlier subscription."""
        self._priors.clear()
        qos = make_best_effort_qos(_MAX_BUFFERED_PRIORS)
        self._subscription = self._node.create_subscription(Detection2DArray, "position_prior", self._on_prior, qos)

    def get_prior(self, header: Header) -> PriorBoxes:
        """Return the prior nearest in time to ``header``, or None if none is within ``prior_lifetime``.

        A prior with a zero stamp is valid until the next one arrives.
        """
        if not self._priors:
            return None
        newest_stamp_ns, newest_prior = self._priors[0]
        if not newest_stamp_ns:
            return newest_prior
        frame_stamp_ns = convert_stamp_to_ns(header.stamp)
        nearest_stamp_ns, nearest_prior = min(self._priors, key=lambda prior: abs(prior[0] - frame_stamp_ns))
        is_valid = abs(nearest_stamp_ns - frame_stamp_ns) <= self.settings.prior_lifetime * SECOND_NS
        return nearest_prior if is_valid else None

    def _on_prior(self, message: Detection2DArray) -> None:
        try:
            prior = read_prior(message, self.settings.prior_class)
            self._priors.appendleft((convert_stamp_to_ns(message.header.stamp), prior))
        except InputError as error:
            self._node.get_logger().warning(
                f"Skipping a prior on {self._subscription.topic_name}: {error}",
                throttle_duration_sec=LOG_THROTTLE_PERIOD_S,
            )
