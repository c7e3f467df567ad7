"""Spatial gating: every target filter gets the region around its box, and the search filter the rest of the image."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array, Float64Array
from flow_recognition.common.box import Box, compute_grid_slice
from flow_recognition.events.features.motion_context import MotionContext
from flow_recognition.events.filter.particles import EXTENT, MODEL, X, Y
from flow_recognition.events.model.event_model import EventModel

UNASSIGNED = -1
"""The target index of the region that belongs to no target."""

_MIN_OVERLAP_FRACTION = 0.45
"""Two boxes are on the same target if their intersection exceeds this fraction of the smaller one."""


def compute_gated_iou(state: Float32Array, gate_sizes: Float32Array, box: Box) -> Float32Array:
    """Return the intersection over union (IoU) of every state's gate box with ``box``, or 0 outside the gate.

    Args:
        state: Shape (STATE_DIM, samples).
        gate_sizes: Width and height in extents, with shape (samples, 2), or (2,) if all states have the same.
        box: The gate box of a target, in source pixels.
    """
    sizes = gate_sizes.reshape(-1, 2).T * state[EXTENT]
    box_size = np.array([[box.width], [box.height]], np.float32)
    box_centre = np.array([[box.x], [box.y]], np.float32)
    centre_distances = np.abs(state[X : Y + 1] - box_centre)
    overlaps = np.minimum((sizes + box_size) / 2 - centre_distances, np.minimum(sizes, box_size))
    overlap_widths, overlap_heights = np.maximum(overlaps, 0)

    intersections = overlap_widths * overlap_heights
    areas = sizes[0] * sizes[1]
    box_area = np.float32(box.width * box.height)
    unions = areas + box_area - intersections
    is_in_gate = intersections > _MIN_OVERLAP_FRACTION * np.minimum(areas, box_area)
    return np.asarray(is_in_gate * intersections / unions, np.float32)


def compute_gate_box(model: EventModel, state: Float64Array) -> Box:
    """Return the box that is reserved for a target with this ``state``, which has shape (STATE_DIM,)."""
    width, height = model.gate_sizes[round(state[MODEL])] * state[EXTENT]
    return Box(float(state[X]), float(state[Y]), float(width), float(height))


@dataclass(frozen=True)
class SearchRegion:
    """The part of the image in which one filter may draw samples.

    Attributes:
        context: The current frame.
        gate_boxes: The gate box of every target.
        target_index: The index in ``gate_boxes`` of this region's target, or UNASSIGNED for the rest of the image.
        min_scale: The minimum scale of a new sample, if it exceeds the model's.
    """

    context: MotionContext
    gate_boxes: Sequence[Box] = ()
    target_index: int = UNASSIGNED
    min_scale: float = 0.0

    @property
    def is_unassigned(self) -> bool:
        """Whether this is the region that belongs to no target."""
        return self.target_index == UNASSIGNED

    @property
    def motion_map(self) -> Float32Array:
        """The context's motion map, set to zero outside the region."""
        return self.context.motion_map * self._block_mask

    @property
    def has_motion(self) -> bool:
        """Whether motion is certain in any block of the region."""
        return bool((self.context.motion_mask & self._block_mask).any())

    def contains(self, state: Float32Array, gate_sizes: Float32Array) -> NDArray[np.bool_]:
        """Return whether every state is in the region. The arguments are those of `compute_gated_iou`.

        A state belongs to the target with which it has the highest gated IoU, and is unassigned outside all gates.
        """
        unassigned_ious = np.zeros(state.shape[1], np.float32)
        target_ious = [compute_gated_iou(state, gate_sizes, box) for box in self.gate_boxes]
        # Row 0 wins where every IoU is zero, and the offset maps it to UNASSIGNED.
        target_indices = np.argmax([unassigned_ious, *target_ious], axis=0) + UNASSIGNED
        return np.asarray(target_indices == self.target_index)

    @cached_property
    def _block_mask(self) -> NDArray[np.bool_]:
        """Shape (rows, columns): the blocks of the region."""
        mask = np.full(self.context.motion_mask.shape, self.is_unassigned)
        boxes = self.gate_boxes if self.is_unassigned else [self.gate_boxes[self.target_index]]
        for box in boxes:
            rows = compute_grid_slice(box.y, box.height, self.context.block_size)
            columns = compute_grid_slice(box.x, box.width, self.context.block_size)
            mask[rows, columns] = not self.is_unassigned
        return mask
