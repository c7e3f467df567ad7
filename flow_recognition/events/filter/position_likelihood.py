"""The position likelihood p(m | s) of the additional evidence m (Black 1999, section 4, "Additional Evidence")."""

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.common.box import Box
from flow_recognition.events.features.motion_context import MotionContext
from flow_recognition.events.filter.particles import EXTENT, Samples, X, Y

PRIOR_POSITION_STD_EXTENTS = 0.12
PRIOR_LOG_SCALE_STD = 0.15
_PRIOR_PLATEAU_SQUARED_DISTANCE = 3
"""The likelihood is flat within this squared Mahalanobis distance: a given box never equals the trained one."""

_MOTION_MAP_FLOOR = 0.05
"""The likelihood where nothing moves, relative to the maximum. It is positive so that a pause does not end an event."""
_MOTION_MAP_EPSILON = 1e-6
_IMAGE_MARGIN_EXTENTS = 0.08


def compute_prior_extents(prior: Box, box_sizes: Float32Array) -> Float32Array:
    """Return, for every motion model, the extent in source pixels at which its box has the area of ``prior``.

    ``box_sizes`` is `EventModel.box_sizes`.
    """
    return np.asarray(np.sqrt(prior.width * prior.height / box_sizes.prod(axis=1)), np.float32)


def compute_prior_log_likelihood(samples: Samples, prior: Box, box_sizes: Float32Array) -> Float32Array:
    """Return log p(m | s) for a position prior: a flat-topped Gaussian in position and log scale about ``prior``."""
    state = samples.state
    prior_extents = compute_prior_extents(prior, box_sizes)[samples.motion_indices]
    squared_offsets = (state[X] - prior.x) ** 2 + (state[Y] - prior.y) ** 2
    position_terms = squared_offsets / (PRIOR_POSITION_STD_EXTENTS * prior_extents) ** 2
    scale_terms = (np.log(state[EXTENT] / prior_extents) / PRIOR_LOG_SCALE_STD) ** 2
    excess = np.maximum(position_terms + scale_terms - _PRIOR_PLATEAU_SQUARED_DISTANCE, 0)
    return np.asarray(-0.5 * excess, np.float32)


def compute_motion_map_log_likelihood(state: Float32Array, context: MotionContext) -> Float32Array:
    """Return log p(m | s) for the motion map: its value at every state's position, relative to its maximum."""
    peak_speed = context.motion_map.max() + _MOTION_MAP_EPSILON
    log_map = np.log(_MOTION_MAP_FLOOR + (1 - _MOTION_MAP_FLOOR) * context.motion_map / peak_speed)
    rows_and_columns = (state[[Y, X]] * (1 / context.block_size)).astype(np.int64)
    flat_indices = np.ravel_multi_index(tuple(rows_and_columns), log_map.shape, mode="clip")
    return np.asarray(log_map.ravel()[flat_indices], np.float32)


def is_inside_image(state: Float32Array, image_size: tuple[int, int]) -> NDArray[np.bool_]:
    """Return whether the centre of every window is inside the image, by a margin.

    Otherwise at most half of the window is visible, which is too little to classify it.
    """
    width, height = image_size
    border_distance_x = np.minimum(state[X], width - state[X])
    border_distance_y = np.minimum(state[Y], height - state[Y])
    return np.asarray(np.minimum(border_distance_x, border_distance_y) > _IMAGE_MARGIN_EXTENTS * state[EXTENT])
