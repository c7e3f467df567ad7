"""The input of the motion encoder: a window's patches, normalized and cut into square *tokens*.

A translating camera gives every depth its own flow (parallax), so no warp of the whole image cancels it. Within one
window the background is nearly a plane, whose flow is nearly affine. The flow is therefore measured twice: relative to
the affine flow of the window's border, which is the subject's surround, and relative to the subject's own translation.

Stored encoders were trained on these values: a change to this module needs a new version of the model file format.
"""

import numpy as np
from numba import njit

from flow_recognition.common.array_types import Float32Array, IndexArray
from flow_recognition.events.features.patches import APPEARANCE_PATCH_SIDE, PATCH_SIDE, WindowPatches
from flow_recognition.events.features.temporal_filter import SPEED_CHANNEL, STAGE_COUNT
from flow_recognition.flow.field import APPEARANCE_CHANNEL_COUNT

_TOKENS_PER_SIDE = 6
TOKEN_COUNT = _TOKENS_PER_SIDE**2
_BIN_COUNT = PATCH_SIDE**2

_SPEED_STAGES = 1, 3, 5
_SUBJECT_STAGE = 1
"""The temporal filter stage whose flow is also given relative to the subject."""
_SUBJECT_ROWS = 3, 7
_SUBJECT_COLUMNS = 5, 7
"""The half-open ranges of the bins whose mean flow is the subject's translation: the torso of a person."""
_FLOW_PLANE_COUNT = 2 * STAGE_COUNT + len(_SPEED_STAGES) + 2

_REFERENCE_SPEED = np.float32(0.1)
"""In extents per second. Faster flow is compressed."""
_MIN_APPEARANCE_RMS = np.float32(0.03)
"""Added to the RMS value by which the appearance is divided, so that faint noise is not amplified."""

_APPEARANCE_VALUE_COUNT = APPEARANCE_PATCH_SIDE**2 * APPEARANCE_CHANNEL_COUNT
FLOW_TOKEN_SIZE = _FLOW_PLANE_COUNT * _BIN_COUNT // TOKEN_COUNT
"""A token has this many values of flow, followed by its values of appearance."""
TOKEN_SIZE = FLOW_TOKEN_SIZE + _APPEARANCE_VALUE_COUNT // TOKEN_COUNT


def build_tokens(patches: WindowPatches) -> Float32Array:
    """Return shape (windows, TOKEN_COUNT, TOKEN_SIZE). Each four consecutive tokens are a 2x2 square."""
    window_count = len(patches.flow)
    appearance = patches.appearance.reshape(window_count, _APPEARANCE_VALUE_COUNT)
    return _build_tokens(patches.flow, appearance, _GATHER_INDICES).reshape(window_count, TOKEN_COUNT, TOKEN_SIZE)


def _compute_gather_indices() -> IndexArray:
    """Return the index of every token value in the flow planes followed by the appearance patch, both flattened."""

    def split_into_tokens(indices: IndexArray) -> IndexArray:
        """Rearrange shape (side, side, channels) to (tokens, values)."""
        axis_shape = _TOKENS_PER_SIDE // 2, 2, len(indices) // _TOKENS_PER_SIDE
        blocks = indices.reshape(*axis_shape, *axis_shape, -1)
        return blocks.transpose(0, 3, 1, 4, 2, 5, 6).reshape(TOKEN_COUNT, -1)

    flow_indices = np.arange(_FLOW_PLANE_COUNT * _BIN_COUNT).reshape(-1, PATCH_SIDE, PATCH_SIDE).transpose(1, 2, 0)
    appearance_indices = np.arange(_APPEARANCE_VALUE_COUNT).reshape(APPEARANCE_PATCH_SIDE, APPEARANCE_PATCH_SIDE, -1)
    tokens = np.hstack([split_into_tokens(flow_indices), flow_indices.size + split_into_tokens(appearance_indices)])
    return tokens.ravel()


def _compute_affine_terms() -> tuple[Float32Array, Float32Array]:
    """Return the terms (1, x, y) of every bin, and the least-squares fit of their coefficients to the border's bins."""
    y, x = np.mgrid[-1 : 1 : PATCH_SIDE * 1j, -1 : 1 : PATCH_SIDE * 1j].reshape(2, -1)
    terms = np.stack([np.ones_like(x), x, y])
    is_border = np.maximum(abs(x), abs(y)) == 1
    return terms.astype(np.float32), np.linalg.pinv((terms * is_border).T).astype(np.float32)


_GATHER_INDICES = _compute_gather_indices()
_AFFINE_TERMS, _BORDER_FIT = _compute_affine_terms()


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _build_tokens(flow: Float32Array, appearance: Float32Array, gather_indices: IndexArray) -> Float32Array:
    tokens = np.empty((len(flow), len(gather_indices)), np.float32)
    values = np.empty(len(gather_indices), np.float32)
    flow_value_count = _FLOW_PLANE_COUNT * _BIN_COUNT
    for index in range(len(flow)):
        _fill_flow_planes(flow[index], values[:flow_value_count].reshape(_FLOW_PLANE_COUNT, _BIN_COUNT))
        _normalize_appearance(appearance[index], values[flow_value_count:])
        for value_index in range(len(values)):  # Linear below 1, and a square root above it.
            values[value_index] /= np.sqrt(np.float32(1) + abs(values[value_index]))
        output = tokens[index]
        for value_index in range(len(values)):
            output[value_index] = values[np.uint64(gather_indices[value_index])]
    return tokens


@njit(inline="always")
def _fill_flow_planes(patch: Float32Array, planes: Float32Array) -> None:
    """Write, in reference speeds, the flow relative to the surround, the speeds, and that relative to the subject."""
    flat_patch = patch.reshape(STAGE_COUNT, -1, _BIN_COUNT)
    gain = np.float32(1) / _REFERENCE_SPEED
    plane_index = 0
    for stage in range(STAGE_COUNT):
        for channel in range(SPEED_CHANNEL):
            _subtract_surround(flat_patch[stage, channel], gain, planes[plane_index])
            plane_index += 1
    for stage in _SPEED_STAGES:
        for bin_index in range(_BIN_COUNT):
            planes[plane_index, bin_index] = gain * flat_patch[stage, SPEED_CHANNEL, bin_index]
        plane_index += 1
    top, bottom = _SUBJECT_ROWS
    left, right = _SUBJECT_COLUMNS
    for channel in range(SPEED_CHANNEL):
        subject_velocity = np.float32(patch[_SUBJECT_STAGE, channel, top:bottom, left:right].mean())
        for bin_index in range(_BIN_COUNT):
            planes[plane_index, bin_index] = gain * (flat_patch[_SUBJECT_STAGE, channel, bin_index] - subject_velocity)
        plane_index += 1


@njit(inline="always")
def _subtract_surround(velocities: Float32Array, gain: np.float32, output: Float32Array) -> None:
    """Write ``velocities`` less the affine function that fits their border, times ``gain``."""
    offset = slope_x = slope_y = np.float32(0)
    for index in range(_BIN_COUNT):
        offset += _BORDER_FIT[0, index] * velocities[index]
        slope_x += _BORDER_FIT[1, index] * velocities[index]
        slope_y += _BORDER_FIT[2, index] * velocities[index]
    for index in range(_BIN_COUNT):
        surround_velocity = offset + slope_x * _AFFINE_TERMS[1, index] + slope_y * _AFFINE_TERMS[2, index]
        output[index] = gain * (velocities[index] - surround_velocity)


@njit(inline="always")
def _normalize_appearance(patch: Float32Array, output: Float32Array) -> None:
    """Write the flat ``patch`` relative to its RMS value, which removes the dependence on the image's contrast."""
    energy = np.float32(0)
    for index in range(len(patch)):
        energy += patch[index] * patch[index]
    gain = np.float32(1) / (np.sqrt(energy / np.float32(len(patch))) + _MIN_APPEARANCE_RMS)
    for index in range(len(patch)):
        output[index] = gain * patch[index]
