"""Exact-time synchronization of topics that may each lose messages."""

from collections import deque
from collections.abc import Collection
from typing import Any

MAX_PENDING_MESSAGES = 3
"""A primary message stops waiting for its secondary messages once this many later ones have arrived."""
_MIN_CONGESTED_MESSAGES = 3
"""The smallest backlog that counts as congestion. A replay that waits for its results has fewer messages in flight."""
_MAX_SECONDARY_LEAD_FRAMES = 32
"""The number of frames by which a secondary message may precede its primary, as an image precedes its flow."""


class StampSynchronizer:
    """Returns the messages of a primary topic in order, each with the secondary messages that have the same stamp.

    Every topic preserves its order, so once a later primary message is complete, the missing secondary messages of
    earlier ones are lost. This rule needs no clock, and holds when stamps repeat or go backward.

    The ``message_filters`` package is not used, because the ROS wheels of an installation without system ROS lack it.

    Args:
        queue_depth: The maximum number of ready primary messages. Older ones are dropped.

    Attributes:
        capacity: The maximum number of buffered messages per topic.
        is_congested: Whether the queue was full when the last primary message was popped.
    """

    def __init__(self, queue_depth: int) -> None:
        self.capacity = queue_depth + _MAX_SECONDARY_LEAD_FRAMES
        self.is_congested = False
        self._queue_depth = queue_depth
        self._primary_queue: deque[tuple[int, Any]] = deque(maxlen=self.capacity)
        self._secondary_queues: dict[str, deque[tuple[int, Any]]] = {}

    @property
    def has_pending(self) -> bool:
        """Whether any primary message is buffered."""
        return bool(self._primary_queue)

    def add_primary(self, stamp_ns: int, message: Any) -> None:
        """Buffer a message of the primary topic."""
        self._primary_queue.append((stamp_ns, message))

    def add_secondary(self, topic: str, stamp_ns: int, message: Any) -> None:
        """Buffer a message of the secondary topic ``topic``."""
        queue = self._secondary_queues.setdefault(topic, deque(maxlen=self.capacity))
        queue.append((stamp_ns, message))

    def pop(self, required_topics: Collection[str]) -> tuple[Any, dict[str, Any]] | None:
        """Remove and return the next ready primary message and its secondary messages by topic, or return None.

        A primary message is ready when its messages on ``required_topics`` have either arrived or been lost.
        """
        ready_count = self._count_ready_messages(required_topics)
        if not ready_count:
            return None
        self.is_congested = ready_count >= max(self._queue_depth, _MIN_CONGESTED_MESSAGES)
        for _ in range(ready_count - self._queue_depth):
            self._primary_queue.popleft()
        stamp_ns, primary = self._primary_queue.popleft()
        return primary, self._pop_secondaries(stamp_ns)

    def _count_ready_messages(self, required_topics: Collection[str]) -> int:
        """Return how many of the oldest primary messages are complete, precede a complete one, or have expired."""
        stamp_sets = [set(self._list_secondary_stamps(topic)) for topic in required_topics]
        ready_count = max(len(self._primary_queue) - MAX_PENDING_MESSAGES, 0)
        for index, (stamp_ns, _) in enumerate(self._primary_queue):
            if all(stamp_ns in stamps for stamps in stamp_sets):
                ready_count = max(ready_count, index + 1)
        return ready_count

    def _list_secondary_stamps(self, topic: str) -> list[int]:
        return [stamp_ns for stamp_ns, _ in self._secondary_queues.get(topic, ())]

    def _pop_secondaries(self, stamp_ns: int) -> dict[str, Any]:
        """Remove and return the secondary messages at ``stamp_ns``. Discard earlier ones, whose primary was lost."""
        secondaries = {}
        for topic, queue in self._secondary_queues.items():
            stamps = self._list_secondary_stamps(topic)
            if stamp_ns in stamps:
                for _ in range(stamps.index(stamp_ns)):
                    queue.popleft()
                _, secondaries[topic] = queue.popleft()
        return secondaries
