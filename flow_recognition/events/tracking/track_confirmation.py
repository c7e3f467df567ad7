"""Track confirmation, which keeps the reported tracks from flickering."""

from collections.abc import Collection, Sequence

from flow_recognition.events.tracking.results import Track

MAX_DETECTION_NULL_PROBABILITY = 0.5
"""A filter detects its target while its null probability is at most this."""
_MIN_CONFIRMATION_TIME_S = 0.11


class TrackConfirmer:
    """Applies hysteresis to the tracks.

    A track is confirmed once it has been detected for `_MIN_CONFIRMATION_TIME_S` without interruption, or has been
    announced. It then *coasts* through the frames in which its filter is active without detecting it.

    Attributes:
        confirmed_ids: The ids of the tracks that were reported in the latest frame.
    """

    def __init__(self) -> None:
        self.confirmed_ids: set[int] = set()
        self._detection_start_times: dict[int, float] = {}

    def update(self, time: float, tracks: Sequence[Track], announced_ids: Collection[int]) -> tuple[Track, ...]:
        """Return the confirmed ones of the detected and coasting ``tracks`` of the frame at ``time`` (seconds)."""
        self._detection_start_times = {track.id: self._detection_start_times.get(track.id, time) for track in tracks}
        confirmed_tracks = []
        for track in tracks:
            is_mature = time - self._detection_start_times[track.id] >= _MIN_CONFIRMATION_TIME_S
            if is_mature or track.id in announced_ids or track.id in self.confirmed_ids:
                confirmed_tracks.append(track)
        self.confirmed_ids = {track.id for track in confirmed_tracks}
        return tuple(confirmed_tracks)
