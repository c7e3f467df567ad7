"""Assign increasing times to a bag's images, whatever is wrong with their header stamps.

Unlike a node, a bag reader can look ahead, so it can tell a swapped pair or one wrong stamp from the start of a loop.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.frames.bags.stamp_checks import (
    JitterFilter,
    find_stamp_fault,
    is_frame_interval,
    measure_receive_interval,
)
from flow_recognition.frames.clock import NANOSECONDS_PER_SECOND, FrameClock
from flow_recognition.frames.color import ColorDecoder, DecodedImage
from flow_recognition.frames.frame import BagMetadata, Frame

_LOOKAHEAD_SIZE = 16
_MAX_OUTLIER_COUNT = 3  # Consecutive stamps that go back without starting a loop.
_MAX_STAMP_INTERVAL_NS = NANOSECONDS_PER_SECOND  # Catches a frame counter in the seconds field.
_FALLBACK_RATE_HZ = 25


class RecordedImage(NamedTuple):
    """A decoded image with its header stamp, frame ID and receive time."""

    metadata: BagMetadata
    image: NDArray[np.uint8]
    decode_color: ColorDecoder | None = None

    @property
    def stamp(self) -> int:
        return self.metadata.stamp


class BagTimer:
    """Times one pass over the images of a topic."""

    def __init__(self, log_warning: Callable[[str], None]) -> None:
        self._log_warning = log_warning
        self._clock = FrameClock()
        self._jitter_filter = JitterFilter()
        self._queue: deque[RecordedImage] = deque()
        self._recent_metadata: deque[BagMetadata] = deque(maxlen=_LOOKAHEAD_SIZE)
        self._previous: RecordedImage | None = None
        self._last_valid_stamp: int | None = None
        self._has_warned = False

    def assign_times(self, images: Iterable[RecordedImage]) -> Iterator[Frame]:
        """Yield `images`, which come in the order of recording, as frames whose times increase from zero."""
        for recorded_image in images:
            self._queue.append(recorded_image)
            self._recent_metadata.append(recorded_image.metadata)
            if len(self._queue) == _LOOKAHEAD_SIZE:
                yield from self._pop_frame()
        while self._queue:
            yield from self._pop_frame()

    def _pop_frame(self) -> Iterator[Frame]:
        """Remove the first image from the queue, and yield its frame unless it is a duplicate."""
        stamps = [metadata.stamp for metadata in self._recent_metadata]
        receive_times = sorted(metadata.receive_time for metadata in self._recent_metadata)
        fault = find_stamp_fault(stamps, receive_times, _MAX_STAMP_INTERVAL_NS)
        if fault is None:
            self._sort_first_block()
        current = self._queue.popleft()
        if fault is None and self._is_duplicate(current):
            return

        stamp = None if fault or self._is_outlier(current.stamp) else current.stamp
        if stamp is not None:
            self._last_valid_stamp = stamp
        previous = self._previous or current
        fallback_step_ns = current.metadata.receive_time - previous.metadata.receive_time
        replacement = "the bag's receive times are used instead"
        if not is_frame_interval(measure_receive_interval(receive_times)):
            fallback_step_ns = NANOSECONDS_PER_SECOND // _FALLBACK_RATE_HZ
            replacement = f"the bag's receive times are unusable too, so {_FALLBACK_RATE_HZ} Hz is assumed"
        if fault and not self._has_warned:
            self._has_warned = True
            self._log_warning(f"the header stamps {fault}; {replacement}")
        self._previous = current
        time_ns = round(self._clock.advance(stamp, fallback_step_ns) * NANOSECONDS_PER_SECOND)
        time_s = self._jitter_filter.update(time_ns) / NANOSECONDS_PER_SECOND
        yield Frame.from_decoded_image(DecodedImage(current.image, current.decode_color), time_s, current.metadata)

    def _is_duplicate(self, current: RecordedImage) -> bool:
        """Return whether the same message was recorded twice."""
        if self._previous is None or current.stamp == 0 or current.stamp != self._previous.stamp:
            return False
        return np.array_equal(current.image, self._previous.image)

    def _is_outlier(self, stamp: int) -> bool:
        """Return whether `stamp` is unset, or the images after it continue from the stamp before it."""
        if stamp == 0:
            return True
        last_stamp = self._last_valid_stamp
        if last_stamp is None:
            return False
        next_stamps = [following.stamp for following in islice(self._queue, _MAX_OUTLIER_COUNT)]
        if stamp < last_stamp:
            return any(next_stamp > last_stamp for next_stamp in next_stamps)
        return any(last_stamp < next_stamp < stamp for next_stamp in next_stamps)

    def _sort_first_block(self) -> None:
        """Restore the order of the out-of-order stamps at the front of the queue.

        Either the messages were delivered out of order, or the images are in order and carry one another's stamps. The
        order in which consecutive images differ less is the true one.
        """
        block_size = self._measure_first_block()
        if block_size < 2:
            return
        block = [self._queue.popleft() for _ in range(block_size)]
        sorted_block = sorted(block, key=lambda recorded_image: recorded_image.stamp)
        before = [self._previous] if self._previous else []
        after = list(islice(self._queue, 1))
        recorded_order_cost = _sum_differences(before + block + after)
        is_delivery_unordered = _sum_differences(before + sorted_block + after) < recorded_order_cost
        repaired_block = []
        for as_recorded, by_stamp in zip(block, sorted_block, strict=True):
            metadata = as_recorded.metadata._replace(stamp=by_stamp.stamp)
            recorded_image = by_stamp if is_delivery_unordered else as_recorded
            repaired_block.append(recorded_image._replace(metadata=metadata))
        self._queue.extendleft(reversed(repaired_block))

    def _measure_first_block(self) -> int:
        """Return the length of the shortest prefix of the queue that sorting puts between its neighbors, or 0."""
        stamps = [recorded_image.stamp for recorded_image in self._queue]
        lower_bound = self._last_valid_stamp or 0
        loop_start = next((index for index, stamp in enumerate(stamps) if stamp <= lower_bound), len(stamps))
        may_continue = loop_start == _LOOKAHEAD_SIZE
        stamps = stamps[:loop_start]
        for size in range(1, len(stamps)):
            if max(stamps[:size]) <= min(stamps[size:]):
                return size
        # The last block of the stream, or of a loop, has no later stamp to bound it.
        is_last_block = not may_continue and max(stamps, default=0) - lower_bound < _MAX_STAMP_INTERVAL_NS
        return len(stamps) if is_last_block and self._last_valid_stamp is not None else 0


def _sum_differences(images: Sequence[RecordedImage]) -> float:
    """Return the sum of the L1 distances between consecutive images of equal size."""
    return sum(
        cv2.norm(first.image, second.image, cv2.NORM_L1)
        for first, second in pairwise(images)
        if first.image.shape == second.image.shape
    )
