"""The motion context of a frame: the flow, its filtered history, and the additional evidence of position.

The motion map and the position prior are the evidence m of Black 1999, section 4, "Additional Evidence".
"""

import cv2
import numpy as np

from flow_recognition.common.array_types import Float32Array
from flow_recognition.common.box import Box
from flow_recognition.events.features.appearance_filter import AppearanceFilter
from flow_recognition.events.features.patches import APPEARANCE_PATCH_SIDE, PATCH_SIDE, WindowPatches
from flow_recognition.events.features.pooling import (
    compute_block_displacements,
    compute_block_velocities,
    get_block_size,
)
from flow_recognition.events.features.temporal_filter import TemporalFilterBank
from flow_recognition.flow.field import FlowField

_MOTION_MAP_STAGE = 3
"""The temporal filter stage from which the motion map is computed; its delay is about 0.2 s."""
_MOTION_MAP_KERNEL_BLOCKS = 9, 9
_MOTION_MAP_BLUR_STD_BLOCKS = 2


class MotionContext:
    """The per-frame input that all filters share.

    The filtered history is compensated for ego-motion, so that it stays aligned with the scene when the camera moves.

    Attributes:
        field: The latest flow field.
        prior: The target's box according to an external source, if there is one.
        block_size: The side of a block, in source pixels.
        motion_mask: Shape (rows, columns): the blocks in which motion is certain.
        has_appearance: Whether any field has had an appearance change. A recording of flow alone has none.
    """

    def __init__(self, first_field: FlowField) -> None:
        self.field = first_field
        self.prior: Box | None = None
        self.block_size = get_block_size(first_field)
        row_count, column_count = first_field.block_shape
        self._empty_mask = np.zeros((row_count, column_count), bool)
        self.motion_mask = self._empty_mask
        self._temporal_filters = TemporalFilterBank(row_count, column_count)
        self._appearance_filter = AppearanceFilter(row_count, column_count)
        self.has_appearance = False
        self._motion_map: Float32Array | None = None
        self._pending_static_time_s = 0.0
        self._pending_shift_blocks = np.zeros(2)

    @property
    def temporal_filters(self) -> TemporalFilterBank:
        """The filtered flow. Frames without motion are applied lazily, when it is read."""
        if self._pending_static_time_s:
            zero_velocity = np.zeros((2, *self._empty_mask.shape), np.float32)
            self._temporal_filters.update(zero_velocity, self._pending_static_time_s)
            self._pending_static_time_s = 0.0
        return self._temporal_filters

    @property
    def motion_map(self) -> Float32Array:
        """The result of `compute_motion_map` for this frame."""
        if self._motion_map is None:
            self._motion_map = compute_motion_map(self.temporal_filters)
        return self._motion_map

    def update(self, field: FlowField, prior: Box | None) -> None:
        """Advance to the next frame."""
        self.field = field
        self.prior = prior
        self.motion_mask = self._empty_mask
        self._motion_map = None
        self._appearance_filter.update(field.appearance, field.interval)
        self.has_appearance |= field.appearance is not None
        if field.camera_warp is not None:
            self._compensate_ego_motion(field.camera_warp)
        if not field.vectors.size:
            self._pending_static_time_s += field.interval
            return
        velocity = compute_block_velocities(compute_block_displacements(field), field.interval)
        self.temporal_filters.update(velocity, field.interval)
        grid_size = self._empty_mask.shape[::-1]
        self.motion_mask = cv2.resize(field.to_dense_mask(), grid_size, interpolation=cv2.INTER_AREA) > 0

    def pool_patches(self, windows_px: Float32Array, with_appearance: bool = True) -> WindowPatches:
        """Return the patches of ``windows_px``, which have shape (windows, 4) and are in source pixels.

        Without ``with_appearance``, that array has no rows.
        """
        windows = windows_px / np.float32(self.block_size)
        flow_patches = self.temporal_filters.pool_patches(windows, PATCH_SIDE)
        if not with_appearance:
            return WindowPatches(flow_patches, np.zeros(0, np.float32))
        return WindowPatches(flow_patches, self._appearance_filter.pool_patches(windows, APPEARANCE_PATCH_SIDE))

    def _compensate_ego_motion(self, transform: Float32Array) -> None:
        """Translate the history as the 2x3 affine ``transform`` moves the image centre.

        It moves by whole blocks and the remainder accumulates, because interpolating at every frame would blur it.
        """
        centre = np.array(self.field.size) / 2
        self._pending_shift_blocks += (transform @ (*centre, 1) - centre) / self.block_size
        whole_blocks = np.rint(self._pending_shift_blocks)
        if whole_blocks.any():
            dx, dy = whole_blocks.astype(int).tolist()
            self._temporal_filters.translate(dx, dy)
            self._pending_shift_blocks -= whole_blocks


def compute_motion_map(temporal_filters: TemporalFilterBank) -> Float32Array:
    """Return the recent speed, blurred, with shape (rows, columns), in blocks per second."""
    speed = temporal_filters.get_speed(_MOTION_MAP_STAGE)
    return np.asarray(cv2.GaussianBlur(speed, _MOTION_MAP_KERNEL_BLOCKS, _MOTION_MAP_BLUR_STD_BLOCKS), np.float32)
