"""Synthetic negatives: random background flow. Training clips seldom show foliage, passers-by or camera shake."""

from collections.abc import Iterator

import cv2
import numpy as np

from flow_recognition.common.array_types import Float32Array
from flow_recognition.events.features.patches import PATCH_SIDE
from flow_recognition.events.features.temporal_filter import TemporalFilterBank

_SCENE_SIDE_BLOCKS = 32
_SCENE_FRAME_COUNT = 16
_WINDOWS_PER_FRAME = 8
WINDOWS_PER_SCENE = _SCENE_FRAME_COUNT * _WINDOWS_PER_FRAME

# The distribution of scenes
_MEDIAN_FRAME_INTERVAL_S = 0.06
_LOG_FRAME_INTERVAL_STD = 0.7
_FRAME_INTERVAL_RANGE_S = (0.015, 0.6)
_NOISE_GRID_SIDES = (1, 2, 3, 5, 8, 16, 24)
"""Resolutions of the noise from which the flow and the moving region are interpolated."""
_LOG_SPEED_STD = 1.5
_MEDIAN_CORRELATION_TIME_S = 0.1
_LOG_CORRELATION_TIME_STD = 1.5
_REGION_THRESHOLD_RANGE = (-1.5, 1.5)
_REGION_DRIFT_RATIO = 0.3
"""How fast the moving region decorrelates, relative to the flow."""

# The distribution of windows, as fractions of the scene's side
_WINDOW_CENTRE_RANGE = (0.2, 0.8)
_WINDOW_SIDE_RANGE = (0.3, 0.9)


def generate_background_patches(reference_speed: float, rng: np.random.Generator) -> Iterator[Float32Array]:
    """Yield, for each frame of one random scene, the patches of random windows.

    The flow is smooth Gaussian noise, masked by a region that is a thresholded noise field. Both evolve as first-order
    autoregressive processes.

    Args:
        reference_speed: The median speed of such scenes, in extents per second of a window half the scene's size.
        rng: The source of randomness.
    """
    interval_s = rng.lognormal(np.log(_MEDIAN_FRAME_INTERVAL_S), _LOG_FRAME_INTERVAL_STD)
    interval_s = float(np.clip(interval_s, *_FRAME_INTERVAL_RANGE_S))
    flow_grid_side, region_grid_side = rng.choice(_NOISE_GRID_SIDES, 2)
    speed = reference_speed * _SCENE_SIDE_BLOCKS / 2 * rng.lognormal(0, _LOG_SPEED_STD)
    correlation_time_s = rng.lognormal(np.log(_MEDIAN_CORRELATION_TIME_S), _LOG_CORRELATION_TIME_STD)
    region_threshold = rng.uniform(*_REGION_THRESHOLD_RANGE)

    flow_correlation = np.exp(-interval_s / correlation_time_s)
    flow_innovation_std = np.sqrt(1 - flow_correlation**2)
    region_correlation = flow_correlation**_REGION_DRIFT_RATIO
    region_innovation_std = np.sqrt(1 - flow_correlation ** (2 * _REGION_DRIFT_RATIO))

    flow_noise = rng.standard_normal((2, flow_grid_side, flow_grid_side))
    region_noise = rng.standard_normal((region_grid_side + 1, region_grid_side + 1))
    temporal_filter = TemporalFilterBank(_SCENE_SIDE_BLOCKS, _SCENE_SIDE_BLOCKS)
    for _ in range(_SCENE_FRAME_COUNT):
        flow_noise = flow_correlation * flow_noise + flow_innovation_std * rng.standard_normal(flow_noise.shape)
        region_innovation = region_innovation_std * rng.standard_normal(region_noise.shape)
        region_noise = region_correlation * region_noise + region_innovation
        is_moving = _resize_to_scene(region_noise) > region_threshold
        velocity = np.array([_resize_to_scene(component) * is_moving * speed for component in flow_noise], np.float32)
        temporal_filter.update(velocity, interval_s)

        sides = rng.uniform(*_WINDOW_SIDE_RANGE, (_WINDOWS_PER_FRAME, 1))
        centres = rng.uniform(*_WINDOW_CENTRE_RANGE, (_WINDOWS_PER_FRAME, 2))
        windows = (np.hstack([centres, sides, sides]) * _SCENE_SIDE_BLOCKS).astype(np.float32)
        yield temporal_filter.pool_patches(windows, PATCH_SIDE)


def _resize_to_scene(noise: np.ndarray) -> np.ndarray:
    return cv2.resize(noise, (_SCENE_SIDE_BLOCKS, _SCENE_SIDE_BLOCKS), interpolation=cv2.INTER_CUBIC)
