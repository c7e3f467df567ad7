"""One object's track: constant-velocity prediction, gating, association cost and life cycle."""

import math
from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from flow_recognition.common.box import (
    Box,
    clamp_box,
    compute_centre_distance,
    compute_gaps,
    compute_intersection_over_area,
    get_longest_side,
    predict_box,
)
from flow_recognition.flow.field import FlowField
from flow_recognition.objects.model.method import ObjectView
from flow_recognition.objects.tracking.detection import Detection

# The life cycle.
MIN_CONFIRMATION_DETECTIONS = 3
"""A track with fewer detections is tentative."""
_TRACK_TIMEOUT_S = 3.0
"""An object that is stationary, or merged with another, keeps its track for this long."""
_BORDER_TIMEOUT_S = 0.3
"""An object that was last located at the image border has left after this long."""
_BORDER_MARGIN_FRACTION = 0.03
"""A box within this fraction of the image height from the border is at the border."""
_MAX_COAST_S = 0.5
"""An object may still be moving for this long after the last evidence of motion."""
_PREVIOUS_VIEW_AGE_S = 0.06
"""The age of the view with which the current one is compared, at any frame rate."""

# Gating and data association.
_GATE_GAP_RATIO = 0.5
"""The largest gap between a track's box and a detection, relative to the longest side of the two."""
_DESCRIPTOR_COST_WEIGHT = 20
"""The weight of the mean squared descriptor difference, relative to a centre distance of one longest side."""
_MIN_MERGE_OVERLAP = 0.5
"""An unmatched track is merged into a detection that contains more than this fraction of its predicted box."""
_MERGED_AREA_RATIO = 1.15
"""A component that is this much larger than an object contains a second one."""


class _TimedDetection(NamedTuple):
    time: float
    detection: Detection


class ObjectTrack:
    """The state of one object.

    Attributes:
        id: Unique within its tracker.
        box: The object's estimated bounding box.
        detection: Its detection in the current frame; None if the object is stationary or merged with another.
        detection_count: The number of frames in which it was detected separately.
    """

    def __init__(self, track_id: int, detection: Detection, field: FlowField) -> None:
        self.id = track_id
        self.box: Box = detection.box
        self.detection: Detection | None = None
        self.detection_count = 0
        self._history: deque[_TimedDetection] = deque()
        self.update_from_detection(detection, field)

    @property
    def last_detection(self) -> Detection:
        """The latest detection that was associated with this track."""
        return self._history[-1].detection

    @property
    def previous_view(self) -> ObjectView | None:
        """The view about `_PREVIOUS_VIEW_AGE_S` before the last detection."""
        return self._history[0].detection.view if len(self._history) > 1 else None

    @property
    def is_confirmed(self) -> bool:
        """Whether the track has enough detections not to be tentative."""
        return self.detection_count >= MIN_CONFIRMATION_DETECTIONS

    @property
    def is_moving(self) -> bool:
        """Whether there is recent evidence of motion."""
        return self._time - self._last_motion_time <= _MAX_COAST_S

    def begin_frame(self, field: FlowField) -> None:
        """Advance to the time of ``field``, and compensate the box for the camera's ego-motion."""
        self.detection = None
        self.box = field.warp_box(self.box)
        self._time = field.time

    def update_from_detection(self, detection: Detection, field: FlowField) -> None:
        """Take the box and the velocity of an associated detection."""
        while len(self._history) > 1 and field.time - self._history[1].time >= _PREVIOUS_VIEW_AGE_S:
            self._history.popleft()
        self._history.append(_TimedDetection(field.time, detection))
        self.detection = detection
        self.detection_count += 1
        self.box = detection.box
        self._velocity = detection.displacement / field.interval if field.interval else np.zeros(2)
        self._time = field.time
        self._box_time = field.time
        self._last_motion_time = field.time

    def coast_within(self, merged_detection: Detection, max_object_area: float) -> None:
        """Move the box by its prediction, within a detection of several objects.

        Args:
            merged_detection: Contains this object and others.
            max_object_area: The area of the largest of those objects.
        """
        self.box = clamp_box(self._predict_box(), merged_detection.box)
        self._box_time = self._time
        if merged_detection.area > _MERGED_AREA_RATIO * max_object_area:
            self._last_motion_time = self._time

    def has_expired(self, field: FlowField) -> bool:
        """Return whether the object was not detected separately within the timeout, or vanished at the border."""
        box = self.box
        width, height = field.size
        border_distance_x = min(box.x, width - box.x) - box.width / 2
        border_distance_y = min(box.y, height - box.y) - box.height / 2
        is_at_border = min(border_distance_x, border_distance_y) < _BORDER_MARGIN_FRACTION * height
        if is_at_border and self._time - field.interval - self._box_time >= _BORDER_TIMEOUT_S:
            return True
        return not 0 <= self._time - self._history[-1].time <= _TRACK_TIMEOUT_S

    def compute_association_cost(self, detection: Detection) -> float:
        """Return normalized centre distance + absolute log area ratio + descriptor distance; inf outside the gate.

        Gating and distance use the nearer of the predicted and the last box. Area and descriptor then distinguish two
        objects that bounce from two that cross.
        """
        boxes = self._predict_box(), self.box
        side = get_longest_side(self.box, detection.box)
        gap = min(max(compute_gaps(box, detection.box)) for box in boxes)
        if gap > _GATE_GAP_RATIO * side:
            return math.inf
        distance_cost = min(compute_centre_distance(box, detection.box) for box in boxes) / side
        area_cost = abs(math.log(detection.area / self.last_detection.area))
        descriptor = detection.view.descriptor.ravel()
        squared_difference = cv2.norm(descriptor, self.last_detection.view.descriptor.ravel(), cv2.NORM_L2SQR) / 255**2
        descriptor_cost = _DESCRIPTOR_COST_WEIGHT * squared_difference / descriptor.size
        return distance_cost + area_cost + descriptor_cost

    def is_merged_into(self, detection: Detection) -> bool:
        """Return whether the object may be part of ``detection``. A stationary object is in no motion mask."""
        if not (self.is_moving and self.is_confirmed):
            return False
        return compute_intersection_over_area(self._predict_box(), detection.box) > _MIN_MERGE_OVERLAP

    def _predict_box(self) -> Box:
        elapsed_s = min(self._time - self._box_time, _MAX_COAST_S)
        return predict_box(self.box, self._velocity, elapsed_s)
