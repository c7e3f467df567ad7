"""Pair frames with live depth images, which may arrive earlier, later or never."""

from collections import deque
from collections.abc import Iterator

from flow_recognition.frames.depth import MAX_DEPTH_OFFSET_NS

MAX_DEPTH_DELAY_NS = 1_000_000_000
"""A frame is released without depth once a frame that is this much later has arrived."""
_MAX_DEPTH_COUNT = 60
_MAX_PENDING_FRAME_COUNT = 240
_SIMULTANEOUS_OFFSET_NS = 2_000_000


class DepthSynchronizer[FrameT, DepthT]:
    """Releases frames in order, each as soon as its nearest depth image is known. It never blocks."""

    def __init__(self) -> None:
        self._frames = deque[tuple[int, FrameT]](maxlen=_MAX_PENDING_FRAME_COUNT)
        self._depths = deque[tuple[int, DepthT]](maxlen=_MAX_DEPTH_COUNT)

    def add_frame(self, stamp_ns: int, frame: FrameT) -> None:
        """Queue a frame. Stamps must not decrease until the queue has been flushed."""
        self._frames.append((stamp_ns, frame))

    def add_depth(self, stamp_ns: int, depth: DepthT) -> None:
        """Store a depth image."""
        self._depths.append((stamp_ns, depth))

    def pop_pairs(self, is_flushing: bool = False) -> Iterator[tuple[FrameT, DepthT | None]]:
        """Yield the frames that need not wait any longer, or all if `is_flushing`, with their depth or None."""
        while self._frames and (is_flushing or self._is_ready(self._frames[0][0])):
            stamp_ns, frame = self._frames.popleft()
            yield frame, self._find_depth(stamp_ns)

    def _is_ready(self, stamp_ns: int) -> bool:
        has_later_depth = bool(self._depths) and self._depths[-1][0] >= stamp_ns - _SIMULTANEOUS_OFFSET_NS
        return has_later_depth or self._frames[-1][0] - stamp_ns > MAX_DEPTH_DELAY_NS

    def _find_depth(self, stamp_ns: int) -> DepthT | None:
        """Return the nearest depth image, and discard those that arrived before it."""
        offsets_ns = [abs(depth_stamp_ns - stamp_ns) for depth_stamp_ns, _ in self._depths]
        if not offsets_ns or min(offsets_ns) > MAX_DEPTH_OFFSET_NS:
            return None
        for _ in range(offsets_ns.index(min(offsets_ns))):
            self._depths.popleft()
        return self._depths[0][1]
