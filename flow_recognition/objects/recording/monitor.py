"""The progress of an object recording, and advice for the user who holds the object."""

import math
from collections import Counter, deque
from dataclasses import dataclass
from enum import StrEnum

from flow_recognition.flow.estimator import FlowEstimator
from flow_recognition.flow.field import FlowField
from flow_recognition.frames.frame import Frame
from flow_recognition.objects.geometry.optics import Optics
from flow_recognition.objects.model.registry import METHODS
from flow_recognition.objects.recording.rotation import SIDES, RotationEstimator
from flow_recognition.objects.tracking.detection import Detection, detect_largest_object
from flow_recognition.settings import FlowSettings

_MIN_SIZE_FRACTION = 0.1
"""The square root of the object's area, relative to the image's shorter side."""
_MAX_SPEED_SIDES_PER_S = 1.0
"""In lengths of the image's shorter side."""
_MAX_ROTATION_SPEED_DEG_PER_S = 200
_ADVICE_WINDOW_S = 1.0
"""Advice is given when it applies to the majority of the frames in this time."""


class Advice(StrEnum):
    """What the user should change. The value is the message."""

    NOT_MOVING = "no moving object is detected; keep rotating it in front of the camera"
    TOO_SMALL = "the object is too small; hold it closer to the camera"
    TOO_FAST = "the object moves too fast; rotate it more slowly"


@dataclass(frozen=True)
class RecordingStatus:
    """The state of an object recording after a frame.

    Attributes:
        elapsed_s: The time since the first frame.
        visible_s: The total time in which a large enough object was detected.
        view_count: The number of frames in that time.
        idle_s: The time since the last of those frames, or since the first frame.
        covered_sides: The `SIDES` that have faced the camera. This is an estimate; see `RotationEstimator`.
        advice: The current advice, if any.
    """

    elapsed_s: float = 0.0
    visible_s: float = 0.0
    view_count: int = 0
    idle_s: float = 0.0
    covered_sides: tuple[str, ...] = ()
    advice: Advice | None = None

    @property
    def missing_sides(self) -> tuple[str, ...]:
        """The `SIDES` that are not in `covered_sides`."""
        return tuple(side for side in SIDES if side not in self.covered_sides)


class RecordingMonitor:
    """Detects the object in every frame as training does, and keeps the `RecordingStatus`.

    Attributes:
        status: After the latest frame.
        advice_counts: The number of frames to which each advice applied.
    """

    def __init__(self, method: str, flow_settings: FlowSettings) -> None:
        self.status = RecordingStatus()
        self.advice_counts: Counter[Advice | None] = Counter()
        self._method = METHODS[method]
        self._flow_estimator = FlowEstimator(flow_settings)
        self._rotation_estimator = RotationEstimator()
        self._start_time_s: float | None = None
        self._last_view_time_s = 0.0
        self._recent_advice: deque[tuple[float, Advice | None]] = deque()

    def update(self, frame: Frame) -> RecordingStatus:
        """Process the next frame, and return the new status."""
        if self._start_time_s is None:
            self._start_time_s = frame.time
        elapsed_s = frame.time - self._start_time_s
        field = self._flow_estimator.update(frame)
        detection = detect_largest_object(field, self._method, Optics())
        is_visible = detection is not None and math.sqrt(detection.area) >= _MIN_SIZE_FRACTION * min(field.size)
        self._rotation_estimator.update(field, detection.outline if detection and is_visible else None)
        if is_visible:
            self._last_view_time_s = elapsed_s
        frame_advice = self._select_advice(field, detection, is_visible)
        self.advice_counts[frame_advice] += 1
        self.status = RecordingStatus(
            elapsed_s=elapsed_s,
            visible_s=self.status.visible_s + (field.interval if is_visible else 0),
            view_count=self.status.view_count + is_visible,
            idle_s=elapsed_s - self._last_view_time_s,
            covered_sides=self._rotation_estimator.covered_sides,
            advice=self._smooth_advice(frame_advice, elapsed_s),
        )
        return self.status

    def _select_advice(self, field: FlowField, detection: Detection | None, is_visible: bool) -> Advice | None:
        """Return the advice that applies to one frame."""
        if detection is None:
            return Advice.NOT_MOVING
        if not is_visible:
            return Advice.TOO_SMALL
        max_displacement_px = _MAX_SPEED_SIDES_PER_S * min(field.size) * field.interval
        is_translation_fast = math.hypot(*detection.displacement) > max_displacement_px
        is_rotation_fast = self._rotation_estimator.speed_deg_per_s > _MAX_ROTATION_SPEED_DEG_PER_S
        return Advice.TOO_FAST if is_translation_fast or is_rotation_fast else None

    def _smooth_advice(self, frame_advice: Advice | None, elapsed_s: float) -> Advice | None:
        """Return the most frequent advice in the last `_ADVICE_WINDOW_S`, or None until that time has passed."""
        self._recent_advice.append((elapsed_s, frame_advice))
        while elapsed_s - self._recent_advice[0][0] > _ADVICE_WINDOW_S:
            self._recent_advice.popleft()
        if elapsed_s < _ADVICE_WINDOW_S:
            return None
        counts = Counter(advice for _, advice in self._recent_advice)
        return max(counts, key=counts.__getitem__)
