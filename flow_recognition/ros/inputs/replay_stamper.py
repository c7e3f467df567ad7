"""The stamps with which a recording is played."""

from flow_recognition.frames.frame import Frame
from flow_recognition.messages.timestamps import SECOND_NS

MAX_STAMP_JITTER_NS = SECOND_NS // 20
MIN_STAMP_INTERVAL_NS = SECOND_NS // 1000


class ReplayStamper:
    """Stamps the frames of a recording.

    A bag's frames keep their recorded stamps, by which results are joined with its TF and depth. A stamp that
    contradicts the frame's time, which the bag reader has repaired, is replaced, as it would corrupt the velocities.
    """

    def __init__(self) -> None:
        self._origin_ns = 0
        self._previous_stamp_ns: int | None = None

    def reset(self) -> None:
        """Start another pass, in which a bag's stamps repeat."""
        self._previous_stamp_ns = None

    def assign_stamp(self, frame: Frame, playback_start_ns: int) -> int:
        """Return the next frame's stamp in nanoseconds. A source that is not a bag starts at `playback_start_ns`."""
        metadata = frame.bag_metadata
        elapsed_ns = round(frame.time * SECOND_NS)
        if metadata is None:
            return playback_start_ns + elapsed_ns

        if self._previous_stamp_ns is None:
            stamp_ns = metadata.stamp or metadata.receive_time  # A stamp of zero was never filled in.
            self._origin_ns = stamp_ns - elapsed_ns
        else:
            expected_ns = self._origin_ns + elapsed_ns
            earliest_ns = self._previous_stamp_ns + MIN_STAMP_INTERVAL_NS
            is_usable = metadata.stamp >= earliest_ns and abs(metadata.stamp - expected_ns) <= MAX_STAMP_JITTER_NS
            stamp_ns = metadata.stamp if is_usable else max(expected_ns, self._previous_stamp_ns + 1)
        self._previous_stamp_ns = stamp_ns
        return stamp_ns
