"""Draw candidate windows from the motion map, the additional evidence m of Black 1999, section 4.

The functions take a ``motion_map`` of shape (rows, columns) with the speed of every block, the ``block_size`` in source
pixels, and the trained ``extents`` of the windows in source pixels. They return states of shape (STATE_DIM, windows) in
which only the position and the extent are set.
"""

import numpy as np

from flow_recognition.common.array_types import Float32Array, Float64Array
from flow_recognition.events.filter.particles import EXTENT, STATE_DIM, X, Y, resample_systematic
from flow_recognition.events.model.event_model import DEFAULT_SCALE_RANGE

_LOG_SCALE_STD = 0.4
_NEAR_OFFSET_STD_EXTENTS = 0.05
_FAR_OFFSET_STD_EXTENTS = 0.25
"""Limbs move more than the torso, so half of the windows are centred far from the motion."""
_WEIGHT_EPSILON = 1e-30

_BROAD_OFFSET_STD_EXTENTS = 0.12
_SATURATION_SPEED_BLOCKS_PER_S = 1.0


def sample_windows_from_motion_map(
    motion_map: Float32Array, block_size: int, extents: Float32Array, rng: np.random.Generator
) -> Float32Array:
    """Draw windows near the trained size, whose positions are distributed as the square of the motion map."""
    window_count = len(extents)
    scales = np.clip(rng.lognormal(0, _LOG_SCALE_STD, window_count), *DEFAULT_SCALE_RANGE)
    state = _sample_blocks(np.square(motion_map, dtype=np.float64), block_size, window_count, rng)
    state[EXTENT] = extents * scales
    is_near = rng.random(window_count) < 0.5
    offset_stds = np.where(is_near, _NEAR_OFFSET_STD_EXTENTS, _FAR_OFFSET_STD_EXTENTS)
    state[X : Y + 1] += state[EXTENT] * offset_stds * rng.standard_normal((2, window_count))
    return state


def sample_multiscale_windows(
    motion_map: Float32Array,
    block_size: int,
    extents: Float32Array,
    scale_range: tuple[float, float],
    rng: np.random.Generator,
) -> Float32Array:
    """Draw windows of every scale wherever anything moves: before a driving camera, the fastest flow is the ground's.

    The density of the log scale is inversely proportional to the scale, since small windows cover less of the image.
    """
    window_count = len(extents)
    weights = motion_map / (motion_map + np.float64(_SATURATION_SPEED_BLOCKS_PER_S))
    state = _sample_blocks(weights, block_size, window_count, rng)
    min_scale, max_scale = scale_range
    state[EXTENT] = extents / rng.uniform(1 / max_scale, 1 / min_scale, window_count)
    state[X : Y + 1] += state[EXTENT] * rng.normal(0, _BROAD_OFFSET_STD_EXTENTS, (2, window_count))
    return state


def _sample_blocks(weights: Float64Array, block_size: int, window_count: int, rng: np.random.Generator) -> Float32Array:
    """Return states at the centres of blocks that are drawn in proportion to ``weights``."""
    block_indices = resample_systematic(weights.ravel() + _WEIGHT_EPSILON, window_count, rng.random())
    rows, columns = np.divmod(block_indices, weights.shape[1])
    state = np.zeros((STATE_DIM, window_count), np.float32)
    state[X] = (columns + 0.5) * block_size
    state[Y] = (rows + 0.5) * block_size
    return state
