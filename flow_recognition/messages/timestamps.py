"""Stamps and headers. Stamps stay integers, because a float of seconds since 1970 resolves only 240 ns."""

from collections import deque

from flow_recognition.errors import InputError
from flow_recognition.frames.bags.stamp_checks import STAMPS_STAND_STILL, find_stamp_fault
from flow_recognition.messages.factory import Message, MessageFactory

SECOND_NS = 10**9

_MAX_REORDERING_NS = SECOND_NS // 5  # A stamp that goes back further starts a new stream, as a looping bag's does.
_MIN_DATE_NS = 10**8 * SECOND_NS  # No simulated clock has run this long.
_STREAM_TIMEOUT_NS = 3 * SECOND_NS // 2  # After this long without an image, any stamp is accepted.
_MAX_STALE_COUNT = 2  # Consecutive stale stamps; one more shows that the camera's clock has stopped or gone back.
_MAX_STAMP_INTERVAL_NS = 15 * SECOND_NS  # A time-lapse may be played quickly, so only longer intervals are unit errors.
_HISTORY_SIZE = 12


def convert_stamp_to_ns(stamp: Message) -> int:
    """Return a ``builtin_interfaces/Time`` in nanoseconds."""
    return int(stamp.sec) * SECOND_NS + int(stamp.nanosec)


def make_stamp_message(factory: MessageFactory, nanoseconds: int) -> Message:
    """Return a ``builtin_interfaces/Time``."""
    sec, nanosec = divmod(nanoseconds, SECOND_NS)
    return factory("builtin_interfaces/msg/Time", sec=sec, nanosec=nanosec)


def make_header_message(factory: MessageFactory, nanoseconds: int, frame_id: str) -> Message:
    """Return a ``std_msgs/Header``."""
    return factory("std_msgs/msg/Header", stamp=make_stamp_message(factory, nanoseconds), frame_id=frame_id)


class StampConverter:
    """Converts between a stream's stamps and seconds since its first stamp."""

    def __init__(self) -> None:
        self._origin_ns: int | None = None

    def reset(self) -> None:
        """Make the next stamp the origin."""
        self._origin_ns = None

    def to_seconds(self, stamp: Message) -> float:
        """Return the seconds from the origin to `stamp`. The first stamp becomes the origin."""
        nanoseconds = convert_stamp_to_ns(stamp)
        if self._origin_ns is None:
            self._origin_ns = nanoseconds
        return (nanoseconds - self._origin_ns) / SECOND_NS

    def to_nanoseconds(self, seconds: float) -> int:
        """Return the stamp at `seconds`, clamped to zero: an event may begin before a simulated clock did."""
        assert self._origin_ns is not None, "no stamp has been seen yet"
        return max(0, self._origin_ns + round(seconds * SECOND_NS))


class StampRepair:
    """Rejects isolated stale stamps of a live stream, and replaces persistently unusable ones with send times.

    Attributes:
        fault: What is wrong with the stamps, as a phrase that follows "the stamps", or None while they are usable.
    """

    def __init__(self) -> None:
        self.fault: str | None = None
        self._newest_stamp: int | None = None
        self._repeat_count = 0
        self._stale_count = 0
        self._stamps: deque[int] = deque(maxlen=_HISTORY_SIZE)
        self._send_times: deque[int] = deque(maxlen=_HISTORY_SIZE)

    def select_stamp(self, stamp: int, send_time: int) -> int:
        """Return the stamp to use for an image. All times are nanoseconds.

        Raises:
            InputError: The image must be skipped: without a later time it has no velocity.
        """
        is_after_pause = not self._send_times or send_time - self._send_times[-1] > _STREAM_TIMEOUT_NS
        self._update_fault(stamp, send_time, is_after_pause)
        if self.fault:
            return send_time
        if self._is_stale(stamp) and not is_after_pause and self._stale_count < _MAX_STALE_COUNT:
            self._stale_count += 1
            raise InputError("its stamp is not later than the last one")
        self._newest_stamp = stamp
        self._stale_count = 0
        return stamp

    def _update_fault(self, stamp: int, send_time: int, is_after_pause: bool) -> None:
        is_repeat = stamp == self._newest_stamp and (self.fault is not None or not is_after_pause)
        self._repeat_count = self._repeat_count + 1 if is_repeat else 0
        is_same_clock = not is_after_pause and -_STREAM_TIMEOUT_NS < stamp - self._stamps[-1] < _MIN_DATE_NS
        if not is_same_clock:
            self._stamps.clear()
            self._send_times.clear()
        self._stamps.append(stamp)
        self._send_times.append(send_time)

        fault = find_stamp_fault(self._stamps, self._send_times, _MAX_STAMP_INTERVAL_NS)
        if self._repeat_count > _MAX_STALE_COUNT:
            fault = STAMPS_STAND_STILL
        self.fault = fault

    def _is_stale(self, stamp: int) -> bool:
        if self._newest_stamp is None:
            return False
        is_unset = stamp == 0 and self._newest_stamp > _MIN_DATE_NS
        return is_unset or 0 <= self._newest_stamp - stamp <= _MAX_REORDERING_NS
