"""The patches of windows: everything that a classifier reads of a frame."""

from typing import NamedTuple

from flow_recognition.common.array_types import Float32Array

PATCH_SIDE = 12
"""A window's flow is pooled to a patch of this many bins along a side."""
APPEARANCE_PATCH_SIDE = 2 * PATCH_SIDE


class WindowPatches(NamedTuple):
    """The pooled flow and appearance change of some windows.

    Attributes:
        flow: Shape (windows, stages, channels, PATCH_SIDE, PATCH_SIDE), in window extents per second.
        appearance: Shape (windows, APPEARANCE_PATCH_SIDE, APPEARANCE_PATCH_SIDE, channels).
    """

    flow: Float32Array
    appearance: Float32Array
