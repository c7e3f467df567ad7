"""Check a sweep's images against the rig geometry: the table's motion, and the object's position in its volume."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.flow.morphology import fill_contours, find_outer_contours
from flow_recognition.frames.frame import Frame
from flow_recognition.objects.geometry.parallax import Parallax, measure_parallax
from flow_recognition.objects.geometry.sidecar import Sidecar, Volume
from flow_recognition.settings import FlowSettings

_SEARCH_MARGIN_M = 0.1
"""Around the stated volume, within which the object is searched for."""
_VOLUME_TOLERANCE_M = 0.015
_MIN_OBJECT_AREA_PX = 24
_MAX_OUTSIDE_FRACTION = 0.2
"""Of the object's mask."""
_MAX_RESIDUAL_FRACTION = 0.15
"""Of the object's parallax. The rotation of the camera mount is then wrong by about as many radians."""
_REMEDY = "check the camera's mount, the table's height and the object's centre and size in the rig file"


def find_alignment_error(frames: Sequence[Frame], sidecar: Sidecar) -> str | None:
    """Return how ``frames`` disagree with the poses and the volume of ``sidecar``, or None if they agree."""
    search_volume = _expand_volume(sidecar.volume, _SEARCH_MARGIN_M)
    parallax = measure_parallax(frames, sidecar, FlowSettings(), search_volume)
    residual_px = parallax.table_residual_px
    max_residual_px = _MAX_RESIDUAL_FRACTION * parallax.rays.max_parallax_px / sidecar.distance
    if residual_px > max_residual_px:
        return (
            f"the table's image motion differs by {residual_px:.1f} pixels from that predicted by the arm's path "
            f"(limit {max_residual_px:.1f}); {_REMEDY}"
        )

    volume_mask = _project_volume(parallax, _expand_volume(sidecar.volume, _VOLUME_TOLERANCE_M))
    object_mask = _find_object_mask(parallax, volume_mask)
    if cv2.countNonZero(object_mask & volume_mask) < _MIN_OBJECT_AREA_PX:
        return f"no object is seen where the camera is aimed; put it in place, or {_REMEDY}"
    outside_fraction = cv2.countNonZero(object_mask & ~volume_mask) / cv2.countNonZero(object_mask)
    if outside_fraction > _MAX_OUTSIDE_FRACTION:
        return (
            f"{outside_fraction:.0%} of the object is seen outside its stated volume "
            f"(limit {_MAX_OUTSIDE_FRACTION:.0%}); {_REMEDY}"
        )
    return None


def _project_volume(parallax: Parallax, volume: Volume) -> NDArray[np.uint8]:
    """Return the mask of ``volume`` in the middle frame, at two pixels a cell."""
    rows, columns = parallax.field.grid_shape
    mask = np.zeros((2 * rows, 2 * columns), np.uint8)
    corners = np.rint(parallax.rays.project_corners(volume)).astype(np.int32)
    cv2.fillConvexPoly(mask, cv2.convexHull(corners), (255,))
    return mask


def _find_object_mask(parallax: Parallax, volume_mask: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return the confident pixels of the foreground component that overlaps ``volume_mask`` most."""
    field = parallax.field
    confident_mask = field.to_dense_mask().repeat(2, axis=0).repeat(2, axis=1)
    contours = () if field.silhouette is None else find_outer_contours(field.silhouette)
    components = (fill_contours([contour], confident_mask.shape) & confident_mask for contour in contours)
    empty_mask = np.zeros_like(volume_mask)
    return max(components, key=lambda component: cv2.countNonZero(component & volume_mask), default=empty_mask)


def _expand_volume(volume: Volume, margin_m: float) -> Volume:
    """Return ``volume`` expanded sideways and upwards. Its bottom stays, because the object stands on it."""
    x, y, z = volume.centre
    size = np.add(volume.size, np.multiply(margin_m, [2, 2, 1]))
    return Volume((x, y, z + margin_m / 2), tuple(size))
