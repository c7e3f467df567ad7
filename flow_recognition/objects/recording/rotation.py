"""A rough estimate of an object's 3D rotation from its flow, and of the sides that have faced the camera.

Out-of-plane rotation makes the visible surface *slip* relative to the outline, by the angle times its depth from the
object's centre. One camera cannot measure that depth, so it is guessed from the outline. The estimate can be off by a
factor of two for an object that is flat, elongated or untextured, and it drifts.

Vectors are in the camera's optical frame: x to the right, y down and z forward.
"""

import math

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from flow_recognition.common.array_types import Float64Array
from flow_recognition.common.box import Box
from flow_recognition.flow.field import FlowField
from flow_recognition.objects.descriptors.components import ByteMask, fill_holes

_NORMAL_BY_SIDE = {
    "front": (0, 0, -1),
    "left": (-1, 0, 0),
    "back": (0, 0, 1),
    "right": (1, 0, 0),
    "top": (0, -1, 0),
    "bottom": (0, 1, 0),
}
SIDES = tuple(_NORMAL_BY_SIDE)
"""The object's sides, named as the camera sees them in the first frame."""

_MAX_SIDE_ANGLE_DEG = 40
"""A side is covered once its normal has been within this angle of the direction to the camera."""
_DEPTH_TO_INRADIUS_RATIO = 0.67
"""The mean depth of the visible surface, relative to the radius of the outline's inscribed circle, as for a sphere."""
_MIN_DEPTH_TO_STD_RATIO = 0.9
"""A lower bound of the depth, relative to the outline's standard deviation along the slip. A flat object that is seen
edge-on is deep, and it is safer to miss a side than to report one that was not shown."""
_VOLUME_TIME_CONSTANT_S = 3.0
"""The remembered volume decays, because the object's distance may change."""
_MAX_SLIP_INRADII = 0.8
"""A larger slip in one frame is a change of the mask, such as a jump to another object."""
_MIN_FLOW_CELL_COUNT = 8
_SMOOTHING_TIME_CONSTANT_S = 0.15
"""The mask's centroid jitters. Smoothing spreads a rotation over several frames, and keeps its sum."""


class RotationEstimator:
    """Accumulates the rotation of one object.

    Attributes:
        orientation: The rotation since the first frame.
        speed_deg_per_s: The smoothed angular speed in the latest frame.
    """

    def __init__(self) -> None:
        self.orientation = Rotation.identity()
        self.speed_deg_per_s = 0.0
        self._covered_sides: set[str] = set()
        self._previous_centroid: Box | None = None
        self._pending_rotation = np.zeros(3)
        self._half_volume_px3 = 0.0

    @property
    def covered_sides(self) -> tuple[str, ...]:
        """The `SIDES` that have faced the camera."""
        return tuple(side for side in SIDES if side in self._covered_sides)

    def update(self, field: FlowField, outline: ByteMask | None) -> None:
        """Add the rotation in `field`. `outline` is the object's mask at two pixels a cell, or None if it is unseen."""
        if outline is None:
            self._previous_centroid = None
            self.speed_deg_per_s = 0.0
            return
        self._pending_rotation += self._measure_rotation(field, fill_holes(outline))
        step = self._pending_rotation * (1 - math.exp(-field.interval / _SMOOTHING_TIME_CONSTANT_S))
        self._pending_rotation -= step
        self.orientation = Rotation.from_rotvec(step) * self.orientation
        self.speed_deg_per_s = math.degrees(np.linalg.norm(step)) / (field.interval or math.inf)

        camera_direction = self.orientation.apply(_NORMAL_BY_SIDE["front"], inverse=True)
        for side, normal in _NORMAL_BY_SIDE.items():
            if camera_direction @ normal >= math.cos(math.radians(_MAX_SIDE_ANGLE_DEG)):
                self._covered_sides.add(side)

    def _measure_rotation(self, field: FlowField, outline: ByteMask) -> Float64Array:
        """Return the rotation vector since the previous frame, in radians; zero if it cannot be measured."""
        source_px_per_mask_px = field.cell / 2
        points = np.argwhere(outline)[:, ::-1] * source_px_per_mask_px
        centre = points.mean(axis=0)
        previous_centroid = self._previous_centroid
        self._previous_centroid = Box(centre[0], centre[1], 0, 0)
        rows, columns = np.nonzero(outline[::2, ::2] & field.to_dense_mask())
        if previous_centroid is None or len(rows) < _MIN_FLOW_CELL_COUNT:
            return np.zeros(3)

        boundary_distances = cv2.distanceTransform(np.pad(outline, 1), cv2.DIST_L2, cv2.DIST_MASK_3)[1:-1, 1:-1]
        inradius_px = float(boundary_distances.max()) * source_px_per_mask_px
        area_px2 = cv2.countNonZero(outline) * source_px_per_mask_px**2
        depth_px = self._estimate_depth(area_px2, inradius_px, field.interval)
        flow = field.to_dense_flow()[rows, columns]
        weights = boundary_distances[2 * rows, 2 * columns]  # Flow at the boundary is mixed with the background's.
        mean_flow = np.average(flow, axis=0, weights=weights)
        previous_centroid = field.warp_box(previous_centroid)  # The flow is relative to the background too.
        slip = mean_flow - (centre - (previous_centroid.x, previous_centroid.y))
        if np.linalg.norm(slip) > _MAX_SLIP_INRADII * inradius_px:
            return np.zeros(3)

        positions = field.cell * np.column_stack([columns, rows])
        offsets = positions - np.average(positions, axis=0, weights=weights)
        moments = offsets[:, 0] * flow[:, 1] - offsets[:, 1] * flow[:, 0]
        roll = (weights @ moments) / (weights @ (offsets**2).sum(axis=1))

        variances, principal_axes = np.linalg.eigh(np.cov(points.T))
        depths_px = np.maximum(depth_px, _MIN_DEPTH_TO_STD_RATIO * np.sqrt(np.abs(variances)))
        angle_x, angle_y = principal_axes @ (slip @ principal_axes / depths_px)
        return np.array([angle_y, -angle_x, roll])

    def _estimate_depth(self, area_px2: float, inradius_px: float, interval_s: float) -> float:
        """Return the mean depth of the visible surface in pixels, which is half the object's volume over its area.

        The volume is remembered from recent views, because an elongated object that is seen end-on is deeper than its
        outline suggests.
        """
        view_volume_px3 = _DEPTH_TO_INRADIUS_RATIO * inradius_px * area_px2
        decay = math.exp(-interval_s / _VOLUME_TIME_CONSTANT_S)
        self._half_volume_px3 = max(decay * self._half_volume_px3, view_volume_px3)
        return self._half_volume_px3 / area_px2
