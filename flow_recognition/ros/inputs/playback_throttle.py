"""Apply backpressure to playback, so that a file does not outrun the last node of the pipeline."""

import time
from collections import deque
from collections.abc import Callable, Iterator

from rclpy.node import Node
from vision_msgs.msg import Classification

from flow_recognition.messages.timestamps import convert_stamp_to_ns

MAX_PENDING_FRAMES = 2  # One for each node to process, and no more than their default queues hold.
ACKNOWLEDGMENT_TIMEOUT_S = 10.0  # After this, a frame counts as lost.
RESEND_PERIOD_S = 2.0
POLL_PERIOD_S = 0.004


class PlaybackThrottle:
    """Limits the frames in flight. A posterior acknowledges the frame whose stamp it carries, and all earlier ones."""

    def __init__(self, node: Node, posterior_topic: str) -> None:
        self._node = node
        self._pending_stamps_ns: deque[int] = deque()
        self._has_sent_frame = False
        self._subscription = node.create_subscription(
            Classification, posterior_topic, self._on_posterior, MAX_PENDING_FRAMES
        )

    @property
    def is_connected(self) -> bool:
        """Whether the posterior topic has a publisher."""
        return self._subscription.get_publisher_count() > 0

    def send_frame(self, stamp_ns: int, publish: Callable[[], None]) -> Iterator[float]:
        """Call `publish` once the pipeline has capacity for the frame with `stamp_ns`.

        Yields:
            The delays, in seconds, that the caller must wait before it resumes the generator.
        """
        yield from self._wait_for_capacity()
        self._pending_stamps_ns.append(stamp_ns)
        publish()
        if not self._has_sent_frame:
            self._has_sent_frame = True
            yield from self._resend_until_acknowledged(publish)

    def _resend_until_acknowledged(self, publish: Callable[[], None]) -> Iterator[float]:
        """Repeat the first frame. Discovery may take seconds, and only an acknowledgment shows that it is complete.

        A repeated stamp restarts the stream, which changes nothing at its first frame.
        """
        for _ in range(round(ACKNOWLEDGMENT_TIMEOUT_S / RESEND_PERIOD_S)):
            deadline_s = time.monotonic() + RESEND_PERIOD_S
            while self._pending_stamps_ns and time.monotonic() < deadline_s:
                yield POLL_PERIOD_S
            if not self._pending_stamps_ns:
                return
            publish()

    def _wait_for_capacity(self) -> Iterator[float]:
        deadline_s = time.monotonic() + ACKNOWLEDGMENT_TIMEOUT_S
        while len(self._pending_stamps_ns) >= MAX_PENDING_FRAMES:
            if time.monotonic() > deadline_s:
                self._node.get_logger().warning(
                    f"No posterior on {self._subscription.topic_name} within {ACKNOWLEDGMENT_TIMEOUT_S:g} s; "
                    "sending the next frame"
                )
                self._pending_stamps_ns.popleft()
            yield POLL_PERIOD_S

    def _on_posterior(self, posterior: Classification) -> None:
        acknowledged_stamp_ns = convert_stamp_to_ns(posterior.header.stamp)
        while self._pending_stamps_ns and self._pending_stamps_ns[0] <= acknowledged_stamp_ns:
            self._pending_stamps_ns.popleft()
