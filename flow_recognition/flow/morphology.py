"""Morphology and contour operations on binary masks. Lengths are in pixels of the flow estimator's images."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

_MAX_SPECKLE_AREA_PX = 40
_REGION_MARGIN_PX = 16
_MIN_MERGE_DISTANCE_PX = 4 * _REGION_MARGIN_PX
_MAX_MERGE_DISTANCE_PX = 2 * _MIN_MERGE_DISTANCE_PX


class _Bounds(NamedTuple):
    """A bounding rectangle; `right` and `bottom` are exclusive."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def longer_side(self) -> int:
        return max(self.right - self.left, self.bottom - self.top)


def find_outer_contours(mask: NDArray[Any]) -> Sequence[NDArray[Any]]:
    """Return the outer contour of each connected component of `mask`."""
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return contours


def fill_contours(contours: Sequence[NDArray[Any]], shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """Return a mask of `shape` that is 255 inside `contours` and 0 elsewhere."""
    mask = np.zeros(shape, np.uint8)
    for contour in contours:  # A single call for all contours would leave their overlaps unfilled.
        cv2.drawContours(mask, [contour], 0, (255,), cv2.FILLED)
    return mask


def create_square_kernel(side_px: int) -> NDArray[np.uint8]:
    """Return a square structuring element."""
    return np.ones((side_px, side_px), np.uint8)


def remove_speckle(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return `mask` without the components whose area, after a 3x3 dilation, is at most `_MAX_SPECKLE_AREA_PX`."""
    contours = find_outer_contours(cv2.dilate(mask.view(np.uint8), create_square_kernel(3)))
    large_contours = [contour for contour in contours if cv2.contourArea(contour) > _MAX_SPECKLE_AREA_PX]
    return mask & (fill_contours(large_contours, mask.shape) > 0)


def find_regions_of_interest(
    contours: Sequence[NDArray[Any]], image_shape: tuple[int, ...]
) -> list[tuple[slice, slice]]:
    """Cluster nearby contours, and return each cluster's row slice and column slice, with a margin and even bounds."""
    clusters: list[_Bounds] = []
    for contour in contours:
        x, y, width, height = cv2.boundingRect(contour)
        bounds = _Bounds(x, y, x + width, y + height)
        while True:  # A merge enlarges the bounds, which can bring further clusters within range.
            neighbours = [cluster for cluster in clusters if _can_merge(bounds, cluster)]
            if not neighbours:
                break
            clusters = [cluster for cluster in clusters if cluster not in neighbours]
            lefts, tops, rights, bottoms = zip(bounds, *neighbours, strict=True)
            bounds = _Bounds(min(lefts), min(tops), max(rights), max(bottoms))
        clusters.append(bounds)

    regions = []
    for cluster in clusters:
        rows = _pad_range(cluster.top, cluster.bottom, image_shape[0])
        columns = _pad_range(cluster.left, cluster.right, image_shape[1])
        regions.append((rows, columns))
    return regions


def _can_merge(first: _Bounds, second: _Bounds) -> bool:
    """Return whether two rectangles may belong to one object.

    Only the edges of a textureless object change, so the gap between them may be as wide as they are long.
    """
    horizontal_gap = max(first.left - second.right, second.left - first.right)
    vertical_gap = max(first.top - second.bottom, second.top - first.bottom)
    edge_length = min(first.longer_side, second.longer_side)
    merge_distance = min(max(edge_length, _MIN_MERGE_DISTANCE_PX), _MAX_MERGE_DISTANCE_PX)
    return max(horizontal_gap, vertical_gap) < merge_distance


def _pad_range(start: int, stop: int, axis_length: int) -> slice:
    """Add the margin to a pixel range, round its bounds down to even numbers, and clip it to the axis."""
    padded_start = max(start - _REGION_MARGIN_PX, 0) // 2 * 2
    padded_stop = (stop + _REGION_MARGIN_PX) // 2 * 2
    return slice(padded_start, min(padded_stop, axis_length))
