"""Follow one camera when several publish on the same topic."""

from flow_recognition.errors import InputError

_CAMERA_TIMEOUT_NS = 10**9  # A camera without an image for this long counts as inactive.


class CameraSelector:
    """Tells cameras apart by ``frame_id``.

    A new ``frame_id`` is followed at once, because a camera may have been renamed or replaced. If an earlier one then
    reappears, the cameras are concurrent: that one is selected, and the others are ignored until it times out.
    """

    def __init__(self) -> None:
        self._last_seen_ns: dict[str, int] = {}
        self._previous_id: str | None = None
        self._selected_id: str | None = None

    def select_camera(self, frame_id: str) -> None:
        """Follow `frame_id` instead of the selected camera, if it is one of the concurrent cameras.

        A single camera is never ignored, whatever its ``frame_id``.
        """
        if self._selected_id is not None and frame_id in self._last_seen_ns:
            self._selected_id = frame_id

    def check_camera(self, frame_id: str, time_ns: int) -> None:
        """Record an image that arrived at `time_ns`.

        Raises:
            InputError: The image belongs to a camera that is ignored.
        """
        self._last_seen_ns = {
            known_id: seen_ns
            for known_id, seen_ns in self._last_seen_ns.items()
            if time_ns - seen_ns < _CAMERA_TIMEOUT_NS
        }
        if self._selected_id not in self._last_seen_ns:
            has_reappeared = frame_id != self._previous_id and frame_id in self._last_seen_ns
            self._selected_id = frame_id if has_reappeared else None
        self._last_seen_ns[frame_id] = time_ns
        self._previous_id = frame_id
        if self._selected_id not in (None, frame_id):
            raise InputError(
                f"several cameras publish on the topic: following frame_id {self._selected_id!r} "
                f"and ignoring {frame_id!r}; give each camera its own topic"
            )
