"""Axis-aligned bounding boxes, and their geometry for prediction, gating and data association."""

import math
from dataclasses import dataclass, replace

from flow_recognition.common.array_types import Float64Array


@dataclass(frozen=True)
class Box:
    """An axis-aligned bounding box in pixels of the source image. ``x`` and ``y`` are its centre."""

    x: float
    y: float
    width: float
    height: float


def predict_box(box: Box, velocity: Float64Array, elapsed_s: float) -> Box:
    """Return ``box`` after ``elapsed_s`` at a constant ``velocity``, which is (vx, vy) in pixels per second."""
    dx, dy = (velocity * elapsed_s).tolist()
    return replace(box, x=box.x + dx, y=box.y + dy)


def get_longest_side(*boxes: Box) -> float:
    """Return the largest width or height of ``boxes``."""
    return max(max(box.width, box.height) for box in boxes)


def compute_centre_distance(first: Box, second: Box) -> float:
    """Return the distance between the centres of two boxes."""
    return math.hypot(first.x - second.x, first.y - second.y)


def compute_gaps(first: Box, second: Box) -> tuple[float, float]:
    """Return the horizontal and the vertical gap between two boxes; negative where they overlap."""
    gap_x = abs(first.x - second.x) - (first.width + second.width) / 2
    gap_y = abs(first.y - second.y) - (first.height + second.height) / 2
    return gap_x, gap_y


def compute_intersection_over_area(box: Box, container: Box) -> float:
    """Return the fraction of ``box`` that lies inside ``container``.

    Unlike intersection over union (IoU), it is 1 for a small box inside a large one, as when two objects merge.
    """
    gap_x, gap_y = compute_gaps(box, container)
    intersection_width = min(max(-gap_x, 0), box.width, container.width)
    intersection_height = min(max(-gap_y, 0), box.height, container.height)
    return intersection_width * intersection_height / (box.width * box.height)


def clamp_box(box: Box, container: Box) -> Box:
    """Return ``box`` moved into ``container`` by the shortest distance, or centred along an axis that is too short."""
    max_dx = max(container.width - box.width, 0) / 2
    max_dy = max(container.height - box.height, 0) / 2
    x = min(max(box.x, container.x - max_dx), container.x + max_dx)
    y = min(max(box.y, container.y - max_dy), container.y + max_dy)
    return Box(x, y, box.width, box.height)


def compute_grid_slice(centre_px: float, length_px: float, cell_size_px: int) -> slice:
    """Return the cells of a grid that an interval covers along one axis."""
    start = round((centre_px - length_px / 2) / cell_size_px)
    stop = round((centre_px + length_px / 2) / cell_size_px)
    return slice(max(start, 0), max(stop, 0))
