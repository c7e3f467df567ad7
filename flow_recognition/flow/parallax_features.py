"""The input of the network that segments the subject of a moving camera.

No homography cancels the flow of a scene with depth. The subject is told apart by its flow relative to three
references, accumulated over several frames, because the parallax of one frame is below the flow's noise:

    surround   a plane fitted along the image border; a subject that moves independently differs from it
    ground     a plane fitted to the lower image; a still object stands out of it, more so towards its top
    fixation   the flow of the subject itself, which a circling or following camera keeps nearly at rest

The trained weights depend on the order of the channels and on every scale factor in this module.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.flow.color_features import (
    compress_signed,
    compute_color_log_ratios,
    normalize_colors,
    quantize_colors,
)
from flow_recognition.flow.unet import BLOCK_SIDE_PX, UNET_LEVEL_COUNT, pack_blocks

PARALLAX_FEATURE_COUNT = 8 * BLOCK_SIDE_PX**2 + 16 * (BLOCK_SIDE_PX // 2) ** 2
"""Eight planes at the working resolution, and sixteen at half of it."""

_WORKING_AREA_PX = 128 * 160
_SIDE_MULTIPLE_PX = BLOCK_SIDE_PX * 2**UNET_LEVEL_COUNT
_ACCUMULATION_TIME_CONSTANT_S = 0.25
_FLOW_NOISE_PX = 0.15
_PLANE_FIT_STRIDE = 3
_PLANE_FIT_ITERATION_COUNT = 4
_CENTRE_SIGMA = 0.3
"""Of the Gaussian prior on the subject's position, relative to half the image's side."""
_CENTRE_PRIOR_WEIGHT = 0.05
"""Of that prior, relative to the previous mask."""


class _Geometry(NamedTuple):
    """Arrays that depend only on the working size. Those without "pixel" in their name have half its resolution.

    Attributes:
        positions: Shape (rows, columns, 2): the index (x, y) of every element.
        coordinates: The same, scaled to the range -1 to 1.
        basis: Shape (rows, columns, 2, 8): the flow of a plane per unit of each of its parameters.
        surround_indices: The rows and columns to which the surround plane is fitted.
        ground_indices: The same for the ground plane.
        centre_weights: The prior on the subject's position.
        pixel_centre_weights: The same at the working resolution.
        pixel_border_weights: 1 along the image border, otherwise 0.
        pixel_positions: As `positions`.
    """

    positions: Float32Array
    coordinates: Float32Array
    basis: Float32Array
    surround_indices: tuple[NDArray[np.intp], ...]
    ground_indices: tuple[NDArray[np.intp], ...]
    centre_weights: Float32Array
    pixel_centre_weights: Float32Array
    pixel_border_weights: Float32Array
    pixel_positions: Float32Array


def compute_working_size(size: tuple[int, int]) -> tuple[int, int]:
    """Return the width and height at which an image of `size` is segmented. The aspect ratio is approximate."""
    scale = math.sqrt(_WORKING_AREA_PX / (size[0] * size[1]))
    width, height = (max(round(side * scale / _SIDE_MULTIPLE_PX), 1) * _SIDE_MULTIPLE_PX for side in size)
    return width, height


def resize_flow(flow: Float32Array, working_size: tuple[int, int]) -> Float32Array:
    """Return `flow` on a grid of half the working size, in working pixels."""
    width, height = working_size
    scales = np.array([width / flow.shape[1], height / flow.shape[0]], np.float32)
    return np.asarray(cv2.resize(flow, (width // 2, height // 2)) * scales, np.float32)


class ParallaxFeatureExtractor:
    """Computes the network input for the frames of one stream.

    Args:
        first_image: BGR at the working size.

    Attributes:
        probabilities: Of the last mask, at the working size. The caller replaces them after each prediction.
    """

    def __init__(self, first_image: NDArray[np.uint8]) -> None:
        height, width, _ = first_image.shape
        self.probabilities = np.zeros((height, width), np.float32)
        self._geometry = _build_geometry(width, height)
        self._previous_luminance = np.ascontiguousarray(normalize_colors(first_image)[..., 0])
        self._accumulated_flows = [np.zeros((height // 2, width // 2, 2), np.float32)] * 4

    def update(self, image: NDArray[np.uint8], backward_flow: Float32Array, interval_s: float) -> Float32Array:
        """Return the network input, shape (rows, columns, PARALLAX_FEATURE_COUNT).

        Args:
            image: BGR at the working size.
            backward_flow: From `resize_flow`, with the camera's motion included.
            interval_s: Since the previous image.
        """
        geometry = self._geometry
        height, width, _ = image.shape
        previous_positions = geometry.pixel_positions + cv2.resize(backward_flow, (width, height))
        warped_probabilities = _sample_image(self.probabilities, previous_positions)
        foreground_weights = warped_probabilities + np.float32(_CENTRE_PRIOR_WEIGHT) * geometry.pixel_centre_weights

        surround_flow = _fit_plane(backward_flow, geometry, geometry.surround_indices)
        ground_flow = _fit_plane(backward_flow, geometry, geometry.ground_indices)
        fixation_flow = _compute_weighted_mean(backward_flow, foreground_weights[::2, ::2] * geometry.centre_weights)
        flows = [backward_flow - reference for reference in (surround_flow, ground_flow, fixation_flow)]
        flows.append(backward_flow)
        decay = np.float32(math.exp(-interval_s / _ACCUMULATION_TIME_CONSTANT_S))
        previous_half_positions = geometry.positions + backward_flow * np.float32(0.5)
        self._accumulated_flows = [
            flow + decay * _sample_image(accumulated_flow, previous_half_positions)
            for flow, accumulated_flow in zip(flows, self._accumulated_flows, strict=True)
        ]

        colors = normalize_colors(image)
        luminance = np.ascontiguousarray(colors[..., 0])
        color_bins = quantize_colors(colors)
        surround_positions = geometry.pixel_positions + cv2.resize(surround_flow, (width, height))
        pixel_planes = (
            luminance,
            np.ascontiguousarray(colors[..., 1]),
            np.ascontiguousarray(colors[..., 2]),
            self._compute_residual(luminance, surround_positions),
            self._compute_residual(luminance, geometry.pixel_positions + fixation_flow),
            np.float32(2) * warped_probabilities,
            compute_color_log_ratios(color_bins, foreground_weights, 1 - warped_probabilities),
            compute_color_log_ratios(color_bins, geometry.pixel_centre_weights, geometry.pixel_border_weights),
        )
        half_planes = self._compute_flow_planes(flows[0], self._compute_residual(luminance, previous_positions))
        self._previous_luminance = luminance
        return pack_blocks(pixel_planes, half_planes)

    def _compute_flow_planes(
        self, surround_residual: Float32Array, flow_error: Float32Array
    ) -> tuple[Float32Array, ...]:
        """Return the sixteen planes of half resolution."""
        geometry = self._geometry
        surround, ground, fixation, total = self._accumulated_flows
        y = np.ascontiguousarray(geometry.coordinates[..., 1])
        # The ground is nearer at the bottom of the image, which gives the direction of positive parallax.
        return (
            *decompose_flow(surround_residual, geometry.centre_weights),
            *decompose_flow(surround, geometry.centre_weights),
            *decompose_flow(ground, geometry.centre_weights),
            *decompose_flow(fixation, y),
            np.asarray(np.log1p(cv2.magnitude(total[..., 0], total[..., 1])) * np.float32(0.7), np.float32),
            np.asarray(cv2.resize(flow_error, y.shape[::-1], interpolation=cv2.INTER_AREA), np.float32),
            np.abs(geometry.coordinates[..., 0]) * np.float32(2) - np.float32(1),
            y,
        )

    def _compute_residual(self, luminance: Float32Array, previous_positions: Float32Array) -> Float32Array:
        """Return the compressed photometric error of a motion hypothesis."""
        difference = cv2.absdiff(luminance, _sample_image(self._previous_luminance, previous_positions))
        return np.asarray(cv2.sqrt(difference * np.float32(4)), np.float32)


def _sample_image(image: Float32Array, positions: Float32Array) -> Float32Array:
    return np.asarray(cv2.remap(image, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), np.float32)


def _compute_weighted_mean(flow: Float32Array, weights: Float32Array) -> Float32Array:
    return np.asarray(weights.ravel() @ flow.reshape(-1, 2) / weights.sum(), np.float32)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def decompose_flow(flow: Float32Array, direction_weights: Float32Array) -> tuple[Float32Array, ...]:
    """Return three planes that do not depend on which way the camera moves.

    They are the components along and perpendicular to the weighted sum of `flow`, relative to its mean magnitude, and
    the absolute magnitude.
    """
    row_count, column_count, _ = flow.shape
    parallel, perpendicular, magnitudes = np.empty((3, row_count, column_count), np.float32)
    direction_x = np.float32(1e-6)
    direction_y = np.float32(0)
    for row in range(row_count):
        for column in range(column_count):
            direction_x += direction_weights[row, column] * flow[row, column, 0]
            direction_y += direction_weights[row, column] * flow[row, column, 1]
            magnitudes[row, column] = np.sqrt(flow[row, column, 0] ** 2 + flow[row, column, 1] ** 2)
    direction_norm = np.sqrt(direction_x**2 + direction_y**2)
    scale = np.float32(1.5 / (direction_norm * (magnitudes.mean() + _FLOW_NOISE_PX)))
    for row in range(row_count):
        for column in range(column_count):
            u = flow[row, column, 0] * scale
            v = flow[row, column, 1] * scale
            parallel[row, column] = compress_signed(u * direction_x + v * direction_y)
            perpendicular[row, column] = compress_signed(abs(u * direction_y - v * direction_x))
            magnitudes[row, column] = np.sqrt(min(magnitudes[row, column], np.float32(16))) * np.float32(0.7)
    return parallel, perpendicular, magnitudes


def _fit_plane(flow: Float32Array, geometry: _Geometry, indices: tuple[NDArray[np.intp], ...]) -> Float32Array:
    """Return the flow of the plane that fits `flow` at `indices`, by iteratively reweighted least squares."""
    design_matrix = geometry.basis[indices].reshape(-1, geometry.basis.shape[-1])
    parameters = _solve_robustly(design_matrix, flow[indices].ravel())
    return np.asarray(geometry.basis.reshape(-1, len(parameters)) @ parameters).reshape(flow.shape)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _solve_robustly(design_matrix: Float32Array, observations: Float32Array) -> Float32Array:
    """Minimize the Geman-McClure loss by Gauss-Seidel iteration. Successive pairs of rows belong to one vector."""
    parameter_count = design_matrix.shape[1]
    parameters = np.zeros(parameter_count, np.float32)
    parameters[0] = np.median(observations[::2])
    parameters[1] = np.median(observations[1::2])
    for _ in range(_PLANE_FIT_ITERATION_COUNT):
        residuals = observations - (design_matrix * parameters).sum(axis=1)
        squared_errors = residuals[::2] ** 2 + residuals[1::2] ** 2
        weights = 1 / (1 + squared_errors / (3 * np.median(squared_errors) + 1e-4)) ** 2
        normal_matrix = np.eye(parameter_count) * 0.01
        right_side = np.zeros(parameter_count)
        for index in range(len(observations)):
            for first in range(parameter_count):
                weighted_term = weights[index // 2] * design_matrix[index, first]
                right_side[first] += weighted_term * observations[index]
                for second in range(parameter_count):
                    normal_matrix[first, second] += weighted_term * design_matrix[index, second]
        # Numba's own solver would load SciPy's LAPACK.
        for _ in range(60):
            for first in range(parameter_count):
                error = right_side[first]
                for second in range(parameter_count):
                    error -= normal_matrix[first, second] * parameters[second]
                parameters[first] += error / normal_matrix[first, first]
    return parameters


@lru_cache(maxsize=8)
def _build_geometry(width: int, height: int) -> _Geometry:
    pixel_positions = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
    pixel_coordinates = (2 * pixel_positions + 1) / np.array([width, height], np.float32) - 1
    pixel_centre_weights = np.exp(np.square(pixel_coordinates).sum(axis=2) / np.float32(-2 * _CENTRE_SIGMA**2))
    is_pixel_at_border = np.abs(pixel_coordinates).max(axis=2) > 0.75

    coordinates = np.array(pixel_coordinates[::2, ::2], np.float32)
    x = coordinates[..., 0]
    y = coordinates[..., 1]
    ones = np.ones_like(x)
    zeros = np.zeros_like(x)
    dx_terms = [ones, zeros, x, y, zeros, zeros, x * x, x * y]
    dy_terms = [zeros, ones, zeros, zeros, x, y, x * y, y * y]
    is_sampled = np.zeros(x.shape, bool)
    is_sampled[1::_PLANE_FIT_STRIDE, 1::_PLANE_FIT_STRIDE] = True
    is_ground = (y > 0.6) | ((y > 0.1) & (np.abs(x) > 0.5))
    return _Geometry(
        positions=pixel_positions[: height // 2, : width // 2].copy(),
        coordinates=coordinates,
        basis=np.array([dx_terms, dy_terms]).transpose(2, 3, 0, 1).copy(),
        surround_indices=np.nonzero(is_sampled & is_pixel_at_border[::2, ::2]),
        ground_indices=np.nonzero(is_sampled & is_ground),
        centre_weights=pixel_centre_weights[::2, ::2].copy(),
        pixel_centre_weights=pixel_centre_weights,
        pixel_border_weights=is_pixel_at_border.astype(np.float32),
        pixel_positions=pixel_positions,
    )
