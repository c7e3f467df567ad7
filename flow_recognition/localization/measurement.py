"""Measure where the moving surface in a box is.

The flow's confidence mask bleeds onto whatever surrounds a moving object, so the depths of the moving pixels form
several layers. A static surface continues outside the mask, and the moving one does not. Each layer is therefore scored
by its motion and by the fraction of its pixels that move, as in histogram backprojection (Swain and Ballard 1991).
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array, Float64Array
from flow_recognition.common.box import Box
from flow_recognition.localization.camera import CameraModel

# Sampling.
_CONTEXT_FACTOR = 1.6
"""The sampled window, relative to the box. Its margin shows which surfaces are static."""
_MAX_SAMPLE_COUNT = 4096
_MIN_MOVING_SAMPLE_COUNT = 4

# Weights.
_SATURATION_QUANTILE = 0.7
_SPEED_EXPONENT = 6

# Depth layers. A bin is 2% of (depth + 1.5 m) wide: 4 cm at 0.5 m and 13 cm at 5 m, which follows a sensor's noise.
_BIN_OFFSET_M = 1.5
_BIN_WIDTH = 0.02
_MAX_DEPTH_M = 100.0
_LAYER_KERNEL = np.array([0.5, 1.0, 1.0, 1.0, 0.5])
_LAYER_RADIUS_BINS = 2.5
_MEAN_SHIFT_ITERATION_COUNT = 2
_MIN_FOREGROUND_SCORE = 0.2
"""The nearest layer wins if it has this fraction of the best score, because motion bleeds onto what lies behind."""
_MAX_HOLE_SCORE = 2.0
"""If the pixels without depth score this many times the best layer, they are the moving surface."""

# The covariance.
_SPREAD_FACTOR = 1.2
"""Only a part of a surface shows motion, so its centroid is uncertain by this multiple of its standard deviation."""
_MIN_SIGMA_M = 0.01
_LATERAL_SIGMA_PER_M = 0.005
_RANGE_SIGMA_PER_M = 0.01
_EXTENT_PER_SIGMA = math.sqrt(12)
"""Of a uniform distribution."""


@dataclass(frozen=True, eq=False)
class Position:
    """Where a visible surface is, in metres in the optical frame: x right, y down, z forward.

    Attributes:
        point: The centroid, shape (3,).
        covariance: Of `point`, in square metres, shape (3, 3).
        size: The extent along the axes, shape (3,).
    """

    point: Float64Array
    covariance: Float64Array
    size: Float64Array


class Measurement(NamedTuple):
    """A position, and the `BoxSamples.energy` from which it was measured."""

    position: Position
    energy: float


class MotionMap(NamedTuple):
    """Where a target may be moving.

    Attributes:
        speeds: In any unit, or a mask; zero where nothing moves. Shape (rows, columns).
        cell_px: The side of an entry of `speeds`, in image pixels.
        image_size: The image's width and height.
    """

    speeds: NDArray[np.float32] | NDArray[np.uint8]
    cell_px: float
    image_size: tuple[int, int]


class BoxSamples(NamedTuple):
    """A regular grid of points in and around a box.

    Attributes:
        pixels: Shape (n, 2).
        depths: In metres, NaN where unknown, shape (n,).
        weights: From 0 to 1, by speed, shape (n,). They are zero outside the box.
        is_static: Whether nothing moves there, shape (n,).
        energy: The integral of the squared speed over the box.
    """

    pixels: Float64Array
    depths: Float64Array
    weights: Float64Array
    is_static: NDArray[np.bool_]
    energy: float

    @property
    def has_motion(self) -> bool:
        """Whether enough moves in the box to measure it."""
        return bool(np.count_nonzero(self.weights) >= _MIN_MOVING_SAMPLE_COUNT)


def sample_box(box: Box, motion: MotionMap, depth: Float32Array) -> BoxSamples:
    """Return the samples for `box`. `depth` covers the whole image, at any resolution."""
    width, height = motion.image_size
    depth_rows, depth_columns = depth.shape
    window_area = min(_CONTEXT_FACTOR * box.width, width) * min(_CONTEXT_FACTOR * box.height, height)
    step_px = max(math.sqrt(window_area / _MAX_SAMPLE_COUNT), width / depth_columns)
    xs = _sample_axis(box.x, box.width, width, step_px)
    ys = _sample_axis(box.y, box.height, height, step_px)

    # Interpolation would create depths between the surfaces.
    depths = depth[np.ix_((ys * depth_rows / height).astype(int), (xs * depth_columns / width).astype(int))]
    motion_rows = np.minimum(ys // motion.cell_px, motion.speeds.shape[0] - 1).astype(int)
    motion_columns = np.minimum(xs // motion.cell_px, motion.speeds.shape[1] - 1).astype(int)
    speeds = motion.speeds[np.ix_(motion_rows, motion_columns)].astype(np.float64)
    is_in_box = np.outer(np.abs(ys - box.y) <= box.height / 2, np.abs(xs - box.x) <= box.width / 2)
    pixels = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    box_speeds = (speeds * is_in_box).ravel()
    energy = float(box_speeds @ box_speeds * step_px**2)
    is_static = (speeds == 0).ravel()
    return BoxSamples(pixels, depths.ravel().astype(np.float64), _weight_speeds(box_speeds), is_static, energy)


def measure_position(samples: BoxSamples, camera: CameraModel) -> Position | None:
    """Return the position of the moving surface, or None if nothing moves or the surface has no depth."""
    layer_indices = _select_layer(samples) if samples.has_motion else None
    if layer_indices is None or len(layer_indices) < _MIN_MOVING_SAMPLE_COUNT:
        return None
    points = camera.compute_rays(samples.pixels[layer_indices]) * samples.depths[layer_indices, None]
    weights = samples.weights[layer_indices]
    centroid = np.average(points, axis=0, weights=weights)
    spread = np.cov(points.T, aweights=weights, ddof=0)
    covariance = _SPREAD_FACTOR**2 * spread + _compute_sensor_covariance(centroid)
    return Position(centroid, covariance, _EXTENT_PER_SIGMA * np.sqrt(np.diag(spread)))


def _sample_axis(centre_px: float, length_px: float, limit_px: int, step_px: float) -> Float64Array:
    start = max(centre_px - _CONTEXT_FACTOR * length_px / 2, 0)
    stop = min(centre_px + _CONTEXT_FACTOR * length_px / 2, limit_px)
    return start + step_px * (np.arange(max(int((stop - start) / step_px), 0), dtype=np.float64) + 0.5)


def _weight_speeds(speeds: Float64Array) -> Float64Array:
    """Favour a hand over its arm. The weights saturate, or a walker's position would be that of the swinging foot."""
    sorted_speeds = np.sort(speeds[speeds > 0])
    if not len(sorted_speeds):
        return speeds
    cumulative_speeds = np.cumsum(sorted_speeds)
    saturation_speed = sorted_speeds[np.searchsorted(cumulative_speeds, _SATURATION_QUANTILE * cumulative_speeds[-1])]
    return np.asarray(np.minimum(speeds / saturation_speed, 1) ** _SPEED_EXPONENT)


def _select_layer(samples: BoxSamples) -> NDArray[np.intp] | None:
    """Return the indices of the samples on the moving surface."""
    is_moving = samples.weights > 0
    has_depth = samples.depths < _MAX_DEPTH_M
    if not (is_moving & has_depth).any():
        return None
    bin_positions = np.log1p(samples.depths / _BIN_OFFSET_M) / _BIN_WIDTH
    bins = bin_positions[has_depth].astype(int)

    def sum_by_layer(values: NDArray[np.bool_] | Float64Array) -> Float64Array:
        histogram = np.bincount(bins, values[has_depth], minlength=len(_LAYER_KERNEL))
        return np.asarray(np.convolve(histogram, _LAYER_KERNEL, "same"), np.float64)

    scores = _score_layers(sum_by_layer(samples.weights), sum_by_layer(is_moving), sum_by_layer(samples.is_static))
    hole_sums = [
        np.array(values[~has_depth].sum(), np.float64) for values in (samples.weights, is_moving, samples.is_static)
    ]
    if _score_layers(*hole_sums) > _MAX_HOLE_SCORE * scores.max():
        return None

    is_peak = scores >= np.append(scores[1:], 0)
    layer_centre = np.flatnonzero(is_peak & (scores >= _MIN_FOREGROUND_SCORE * scores.max()))[0] + 0.5
    for _ in range(_MEAN_SHIFT_ITERATION_COUNT):
        indices = np.flatnonzero(is_moving & (np.abs(bin_positions - layer_centre) <= _LAYER_RADIUS_BINS))
        layer_centre = np.average(bin_positions[indices], weights=samples.weights[indices])
    return indices


def _score_layers(weight_sums: Float64Array, moving_counts: Float64Array, static_counts: Float64Array) -> Float64Array:
    moving_fractions = moving_counts / np.maximum(moving_counts + static_counts, 1)
    return weight_sums * moving_fractions**2


def _compute_sensor_covariance(point: Float64Array) -> Float64Array:
    """Return the errors that averaging does not reduce: of the registration, and of the depth's scale."""
    lateral_variance = _MIN_SIGMA_M**2 + (_LATERAL_SIGMA_PER_M * point[2]) ** 2
    return np.asarray(lateral_variance * np.eye(3) + _RANGE_SIGMA_PER_M**2 * np.outer(point, point))
