"""The mean squared brightness constancy residual (Black 1999, section 4), arranged for SIMD instructions.

The residual at a pixel is E = Ix u + Iy v + It, where (u, v) is the flow that a sample predicts. The samples in one bin
of the spatial hash share one gather of derivatives from the pyramids. Every sample then makes one branch-free pass over
it, with the pixels in the vector lanes, which is as efficient for a bin of one sample as for a bin of thousands.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array, IndexArray
from flow_recognition.events.filter.particles import AMPLITUDE, EXTENT, FACING, MODEL, PHASE, RATE, VX, VY, X, Y
from flow_recognition.events.likelihoods.pixel_samples import MAX_EXTENT_PX, PIXEL_COUNT, PIXELS_PER_LEVEL

WINDOW_FRAMES = 5
"""The paper's temporal window w."""
OUTLIER_RESIDUAL_GREY = 15.0
"""The paper's sigma_Out: the magnitude at which a residual is clamped, in grey levels."""
MAX_FLOW_PX = 1.5
"""The paper's second restriction: the limit on either flow component, in pixels of a pyramid level."""
MIN_GRADIENT_GREY_PER_PX = 8.0
"""The paper's third restriction, in grey levels per pixel of a pyramid level. A low threshold attracts samples to
backgrounds of low contrast, where any flow has a small residual."""
MIN_VALID_PIXEL_FRACTION = 0.15
"""A sample is an outlier if the restrictions leave it a smaller fraction of the pixels."""

# A gather has four planes of shape (frames, pixels). It is flat, so that the compiler knows every stride.
_PLANE_SIZE = WINDOW_FRAMES * PIXEL_COUNT
_IX_OFFSET = 0
_IY_OFFSET = _PLANE_SIZE
_IT_OFFSET = 2 * _PLANE_SIZE
_FLOW_LIMIT_OFFSET = 3 * _PLANE_SIZE
_GATHER_SIZE = 4 * _PLANE_SIZE

_SAMPLES_PER_CHUNK = 128
"""The interpolated coefficients of this many samples fit in the first-level cache."""
_LEVELS_PER_WINDOW = len(PIXELS_PER_LEVEL)
_ZERO = np.float32(0)
_ONE = np.float32(1)
_MAX_SQUARED_RESIDUAL = np.float32(OUTLIER_RESIDUAL_GREY**2)

ResidualSums = tuple[np.float32, np.float32]
"""The sum of the clamped squared residuals, and the number of valid pixels."""


class DerivativeWindow(NamedTuple):
    """The derivatives of the last WINDOW_FRAMES frames, newest first. Frames before the stream's start are zero.

    Attributes:
        values: `Derivatives.values` of every frame.
        levels: `Derivatives.levels`, which all the frames share.
        ages: Seconds from every frame to the newest.
        intervals: Seconds from the preceding frame to every frame; zero before the stream's start.
    """

    values: tuple[Float32Array, ...]
    levels: IndexArray
    ages: Float32Array
    intervals: Float32Array


class MotionArrays(NamedTuple):
    """The fields of the motion models, stacked along a first axis."""

    trajectories: Float32Array
    durations: Float32Array
    cyclic: NDArray[np.bool_]
    velocities: Float32Array
    width_per_extent: float


class ResidualBatch(NamedTuple):
    """The inputs and outputs of the kernel for one frame. Threads may process disjoint ranges of its bins.

    Attributes:
        window: The image derivatives.
        motions: The motion models.
        pixel_samples: The result of `PixelSamples.draw_pixels`.
        state: Shape (STATE_DIM, samples).
        bin_states: Shape (STATE_DIM, bins).
        sample_order: The first result of `sort_by_bin`.
        bin_starts: The second result of `sort_by_bin`.
        sample_errors: Output: the mean squared residual of every sample's flow.
        zero_flow_errors: Output: the mean squared residual of zero flow in every bin.
    """

    window: DerivativeWindow
    motions: MotionArrays
    pixel_samples: Float32Array
    state: Float32Array
    bin_states: Float32Array
    sample_order: IndexArray
    bin_starts: IndexArray
    sample_errors: Float32Array
    zero_flow_errors: Float32Array


ResidualKernel = Callable[[ResidualBatch, int, int], None]
"""Fills the outputs of a batch for the bins from a start index up to a stop index."""


@njit(cache=True, nogil=True)
def sort_by_bin(bin_indices: IndexArray, bin_count: int) -> tuple[IndexArray, IndexArray]:
    """Return the sample indices sorted by bin (a counting sort), and the ``bin_count + 1`` boundaries of the bins."""
    starts = np.zeros(bin_count + 2, np.int64)
    order = np.empty(len(bin_indices), np.int64)
    for bin_index in bin_indices:
        starts[bin_index + 2] += 1
    starts = starts.cumsum()
    for sample_index, bin_index in enumerate(bin_indices):
        order[starts[bin_index + 1]] = sample_index
        starts[bin_index + 1] += 1
    return order, starts[:-1]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _gather_derivatives(
    window: DerivativeWindow,
    motions: MotionArrays,
    pixel_samples: Float32Array,
    bin_state: Float32Array,
    gathered: Float32Array,
) -> ResidualSums:
    """Fill ``gathered`` with the derivatives at one bin's pixels, and return the residual sums of zero flow.

    The gradients and the flow limit are converted to the motion model's units: extents per second, facing as trained.
    The limit is zero at an invalid pixel, so that one comparison applies the second and the third restriction.
    """
    motion_index = int(bin_state[MODEL])
    extent = bin_state[EXTENT]
    facing = bin_state[FACING]
    levels = window.levels
    finest_level = 0  # Column 3 of `levels` is the side of a level's pixel, in source pixels.
    while extent > MAX_EXTENT_PX * levels[finest_level, 3] and finest_level + _LEVELS_PER_WINDOW < len(levels):
        finest_level += 1
    width = extent * facing * np.float32(motions.width_per_extent)
    height = extent / np.float32(motions.width_per_extent)

    error_sum = _ZERO
    valid_count = _ZERO
    for frame in range(WINDOW_FRAMES):
        # In an earlier frame, the window was displaced against the motion model's velocity.
        values = window.values[frame]
        displacement_per_velocity = extent * window.ages[frame]
        x = bin_state[X] - displacement_per_velocity * facing * motions.velocities[motion_index, 0]
        y = bin_state[Y] - displacement_per_velocity * motions.velocities[motion_index, 1]
        pixel = 0
        for relative_level in range(_LEVELS_PER_WINDOW):
            level = finest_level + relative_level
            level_start = levels[level, 0]
            row_count = levels[level, 1]
            column_count = levels[level, 2]
            level_scale = _ONE / np.float32(levels[level, 3])
            pixels_per_velocity = extent * level_scale * window.intervals[frame]
            flow_limit = np.float32(MAX_FLOW_PX) / max(pixels_per_velocity, np.float32(1e-9))
            for _ in range(PIXELS_PER_LEVEL[relative_level]):
                column = int(np.floor((x + width * pixel_samples[motion_index, 0, 0, pixel]) * level_scale))
                row = int(np.floor((y + height * pixel_samples[motion_index, 0, 1, pixel]) * level_scale))
                is_inside = (column >= 0) & (column < column_count) & (row >= 0) & (row < row_count)
                source_index = np.uint64((level_start + row * column_count + column) * is_inside)
                ix = values[source_index, 0]
                iy = values[source_index, 1]
                it = values[source_index, 2]
                validity = np.float32(is_inside & (ix * ix + iy * iy > np.float32(MIN_GRADIENT_GREY_PER_PX**2)))
                index = frame * PIXEL_COUNT + pixel
                gathered[_IX_OFFSET + index] = ix * pixels_per_velocity * facing
                gathered[_IY_OFFSET + index] = iy * pixels_per_velocity
                gathered[_IT_OFFSET + index] = it
                gathered[_FLOW_LIMIT_OFFSET + index] = validity * flow_limit
                error_sum += validity * min(it * it, _MAX_SQUARED_RESIDUAL)
                valid_count += validity
                pixel += 1
    return error_sum, valid_count


@njit(inline="always")
def _interpolate_coefficients(
    flow_count: int,
    trajectory: Float32Array,
    cyclic: np.float32,
    phase_lags: Float32Array,
    state: Float32Array,
    sample_indices: IndexArray,
    coefficients: Float32Array,
) -> None:
    """Compute the paper's coefficients a(phi - rho * age), scaled by the amplitude, for every frame of the window.

    Args:
        flow_count: The number of basis flows.
        trajectory: Shape (knots, flows), flattened.
        cyclic: 1 if the phase wraps around, otherwise 0.
        phase_lags: The phase that has elapsed since every frame, at rate 1.
        state: Shape (STATE_DIM, all samples).
        sample_indices: The samples to process.
        coefficients: Output of shape (samples, frames, flows), flattened.
    """
    segment_count = np.float32(len(trajectory) // flow_count - 1)
    for index in range(len(sample_indices)):
        sample_index = np.uint64(sample_indices[index])
        current_phase = state[PHASE, sample_index]
        rate = state[RATE, sample_index]
        amplitude = state[AMPLITUDE, sample_index]
        for frame in range(WINDOW_FRAMES):
            phase = current_phase - rate * phase_lags[frame]
            phase -= cyclic * np.floor(phase)
            gain = amplitude if phase >= _ZERO else _ZERO
            position = max(phase, _ZERO) * segment_count
            knot = min(np.floor(position), segment_count - _ONE)
            for flow in range(flow_count):
                knot_index = np.uint32(knot) * np.uint64(flow_count) + np.uint64(flow)
                left = trajectory[knot_index]
                right = trajectory[knot_index + np.uint64(flow_count)]
                coefficient = gain * (left + (position - knot) * (right - left))
                coefficients[(index * WINDOW_FRAMES + frame) * flow_count + flow] = coefficient


@njit(inline="always")
def _sum_residuals(
    flow_count: int,
    gathered: Float32Array,
    basis: Float32Array,
    coefficients: Float32Array,
    vx: np.float32,
    vy: np.float32,
) -> ResidualSums:
    """Return the residual sums of one sample. The compiler vectorizes the loop over the pixels."""
    error_sum = _ZERO
    valid_count = _ZERO
    for pixel in range(PIXEL_COUNT):
        for frame in range(WINDOW_FRAMES):
            u = vx
            v = vy
            for flow in range(flow_count):
                u += coefficients[frame * flow_count + flow] * basis[2 * flow * PIXEL_COUNT + pixel]
                v += coefficients[frame * flow_count + flow] * basis[(2 * flow + 1) * PIXEL_COUNT + pixel]
            index = frame * PIXEL_COUNT + pixel
            error = gathered[_IX_OFFSET + index] * u + gathered[_IY_OFFSET + index] * v + gathered[_IT_OFFSET + index]
            # A factor instead of a branch, which would compile to slow masked loads.
            validity = np.float32(max(abs(u), abs(v)) < gathered[_FLOW_LIMIT_OFFSET + index])
            error_sum += validity * min(error * error, _MAX_SQUARED_RESIDUAL)
            valid_count += validity
    return error_sum, valid_count


@cache
def build_residual_kernel(flow_count: int) -> ResidualKernel:
    """Return the kernel for ``flow_count`` basis flows. The count is a constant in it, so the inner loops unroll."""

    @njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
    def compute_errors(batch: ResidualBatch, start_bin: int, stop_bin: int) -> None:
        window, motions, pixel_samples, state, bin_states, order, bin_starts, sample_errors, zero_flow_errors = batch
        gathered = np.empty(_GATHER_SIZE, np.float32)
        coefficients = np.empty(_SAMPLES_PER_CHUNK * WINDOW_FRAMES * flow_count, np.float32)
        phase_lags = np.empty(WINDOW_FRAMES, np.float32)
        frame_count = max(int(np.count_nonzero(window.intervals)), 1)
        min_count = np.float32(MIN_VALID_PIXEL_FRACTION * PIXEL_COUNT * frame_count)
        for bin_index in range(start_bin, stop_bin):
            error_sum, count = _gather_derivatives(window, motions, pixel_samples, bin_states[:, bin_index], gathered)
            zero_flow_errors[bin_index] = error_sum / count if count >= min_count else _MAX_SQUARED_RESIDUAL

            motion_index = int(bin_states[MODEL, bin_index])
            basis = pixel_samples[motion_index, 1:].reshape(-1)
            trajectory = motions.trajectories[motion_index].reshape(-1)
            cyclic = np.float32(motions.cyclic[motion_index])
            np.divide(window.ages, motions.durations[motion_index], phase_lags)
            vx_scale = bin_states[FACING, bin_index] / bin_states[EXTENT, bin_index]
            vy_scale = _ONE / bin_states[EXTENT, bin_index]

            for start in range(bin_starts[bin_index], bin_starts[bin_index + 1], _SAMPLES_PER_CHUNK):
                chunk = order[start : min(start + _SAMPLES_PER_CHUNK, bin_starts[bin_index + 1])]
                _interpolate_coefficients(flow_count, trajectory, cyclic, phase_lags, state, chunk, coefficients)
                for index in range(len(chunk)):
                    sample_index = np.uint64(chunk[index])
                    sample_coefficients = coefficients[index * WINDOW_FRAMES * flow_count :]
                    vx = state[VX, sample_index] * vx_scale
                    vy = state[VY, sample_index] * vy_scale
                    error_sum, count = _sum_residuals(flow_count, gathered, basis, sample_coefficients, vx, vy)
                    sample_errors[sample_index] = error_sum / count if count >= min_count else _MAX_SQUARED_RESIDUAL

    return cast(ResidualKernel, compute_errors)
