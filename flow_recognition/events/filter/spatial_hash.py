"""Spatial hashing of states, so that samples with nearly the same window share one evaluation of the image."""

import numpy as np
from numba import njit

from flow_recognition.common.array_types import Float32Array, IndexArray
from flow_recognition.events.filter.particles import EXTENT, FACING, MODEL, X, Y

_OCTAVE_COUNT = 16
"""Extents from 1 to 2^16 pixels are distinguished."""
_BIN_STATE_ROWS = MODEL, X, Y, EXTENT, FACING

# A bin's key packs, from the high bits to the low: motion index, scale level, facing, row and column.
_MAX_LEVEL_COUNT = 512
_COORDINATE_BITS = 20
_COORDINATE_MASK = (1 << _COORDINATE_BITS) - 1
_HASH_MULTIPLIER = 0x2545F4914F6CDD1D
"""The multiplier of the xorshift64* generator."""


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def quantize_states(
    state: Float32Array, bins_per_extent: int, bins_per_octave: int, by_motion: bool
) -> tuple[IndexArray, Float32Array]:
    """Assign every state to a bin of position, scale and facing.

    Args:
        state: Shape (STATE_DIM, samples).
        bins_per_extent: The resolution in position, relative to the quantized extent.
        bins_per_octave: The resolution in scale.
        by_motion: Whether different motion models have different bins.

    Returns:
        The bin index of every sample, and the occupied bins in order of first occurrence. The bins are states of shape
        (STATE_DIM, bins) in which only the position, the extent, the facing and the motion index are set.
    """
    sample_count = state.shape[1]
    extents = (2.0 ** (np.arange(_OCTAVE_COUNT * bins_per_octave) / bins_per_octave)).astype(np.float32)
    bins_per_pixel = np.float32(bins_per_extent) / extents

    # A hash table with linear probing. It holds bin numbers, which start at 1; 0 marks an empty slot.
    slot_count = 1 << int(np.log(2.0 * sample_count + 1) / np.log(2.0) + 1)
    hash_table = np.zeros(slot_count, np.int32)
    keys_by_number = np.empty(sample_count + 1, np.int64)

    bin_indices = np.empty(sample_count, np.int64)
    bin_values = np.empty((sample_count, len(_BIN_STATE_ROWS)), np.float32)
    bin_count = 0
    for index in range(sample_count):
        scale_steps = np.log2(state[EXTENT, index]) * np.float32(bins_per_octave) + np.float32(0.5)
        level = min(max(int(scale_steps), 0), len(extents) - 1)
        density = bins_per_pixel[np.uint64(level)]
        column = int(np.rint(state[X, index] * density))
        row = int(np.rint(state[Y, index] * density))
        motion_index = int(state[MODEL, index]) if by_motion else 0

        key = (motion_index * _MAX_LEVEL_COUNT + level) * 2 + (state[FACING, index] < 0)
        key = key << _COORDINATE_BITS | row & _COORDINATE_MASK
        key = key << _COORDINATE_BITS | column & _COORDINATE_MASK
        slot = ((key ^ key >> 31) * _HASH_MULTIPLIER >> 32) & (slot_count - 1)
        bin_number = hash_table[np.uint64(slot)]
        while bin_number != 0 and keys_by_number[np.uint64(bin_number)] != key:
            slot = (slot + 1) & (slot_count - 1)
            bin_number = hash_table[slot]

        if bin_number == 0:
            bin_values[bin_count, 0] = motion_index
            bin_values[bin_count, 1] = column / density
            bin_values[bin_count, 2] = row / density
            bin_values[bin_count, 3] = extents[level]
            bin_values[bin_count, 4] = state[FACING, index]
            bin_count += 1
            bin_number = np.int32(bin_count)
            hash_table[slot] = bin_count
            keys_by_number[bin_count] = key
        bin_indices[index] = bin_number - 1

    bin_states = np.zeros((len(state), bin_count), np.float32)
    for value_index, state_row in enumerate(_BIN_STATE_ROWS):
        bin_states[state_row] = bin_values[:bin_count, value_index]
    return bin_indices, bin_states


def compute_windows(state: Float32Array, aspect: float) -> Float32Array:
    """Return the window (x, y, width, height) of every state, in source pixels. A mirrored one has a negative width."""
    width_per_extent = np.float32(np.sqrt(aspect))
    widths = state[EXTENT] * state[FACING] * width_per_extent
    heights = state[EXTENT] / width_per_extent
    return np.stack([state[X], state[Y], widths, heights], axis=1)
