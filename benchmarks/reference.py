"""A Condensation step with the brightness likelihood in vectorized NumPy: the speed baseline and the tests' reference.

It uses float32 throughout, and BLAS for the flows. It omits births, terminations and external evidence, which favours
it in the comparison.
"""

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.events.filter import dynamics
from flow_recognition.events.filter.particles import (
    AMPLITUDE,
    EXTENT,
    FACING,
    MODEL,
    PHASE,
    RATE,
    VX,
    VY,
    Samples,
    X,
    Y,
)
from flow_recognition.events.likelihoods.brightness import RESIDUAL_STD_GREY, SPATIAL_HASH_RESOLUTION
from flow_recognition.events.likelihoods.brightness_kernel import (
    MAX_FLOW_PX,
    MIN_GRADIENT_GREY_PER_PX,
    MIN_VALID_PIXEL_FRACTION,
    OUTLIER_RESIDUAL_GREY,
    DerivativeWindow,
)
from flow_recognition.events.likelihoods.pixel_samples import MAX_EXTENT_PX, PIXEL_COUNT, PIXEL_LEVELS, PIXELS_PER_LEVEL
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.events.model.motion_model import MotionModel

_CELL_KEY_STRIDES = np.array([1 << 40, 1 << 20, 4, 1])
"""Pack a lattice cell's column, row, scale level and facing into one integer."""


def run_condensation_step(
    samples: Samples,
    model: EventModel,
    window: DerivativeWindow,
    pixel_samples: Float32Array,
    rng: np.random.Generator,
    use_lattice: bool,
) -> Samples:
    """Resample, propagate, reweight and normalize (Black 1999, section 5).

    `rng` supplies the resampling offset and the process noise. For the other arguments, see `compute_residuals`.
    """
    sample_count = len(samples)
    cumulative_weights = np.cumsum(samples.weights)
    thresholds = (np.arange(sample_count) + rng.random()) * (cumulative_weights[-1] / sample_count)
    state = samples.state.take(np.searchsorted(cumulative_weights, thresholds), axis=1)
    propagate_states(state, model, window.intervals[0], rng)
    energy = compute_residuals(state, model, window, pixel_samples, use_lattice)
    weights = np.exp((energy.min() - energy) / (2 * RESIDUAL_STD_GREY**2), dtype=np.float64)
    return Samples(state, weights / weights.sum())


def propagate_states(state: Float32Array, model: EventModel, interval_s: np.float32, rng: np.random.Generator) -> None:
    """Advance `state`, of shape (state dimensions, samples), in place by `interval_s` with process noise."""
    parameter_table = dynamics.Dynamics(model.motions).motion_parameters.T
    motion_indices = state[MODEL].astype(np.intp)
    phase_rate, rate_drift, phase_drift, velocity_drift = parameter_table.take(motion_indices, axis=1)
    noise = rng.standard_normal((dynamics.NOISE_DIM, state.shape[1]), np.float32) * np.sqrt(interval_s)
    state[PHASE] += np.maximum(state[RATE] * phase_rate * interval_s + phase_drift * noise[0], 0)
    state[PHASE] -= np.floor(state[PHASE])
    state[RATE] = np.clip(state[RATE] * (1 + rate_drift * noise[1]), *dynamics.RATE_RANGE)
    state[AMPLITUDE] = np.clip(
        state[AMPLITUDE] * (1 + dynamics.AMPLITUDE_NOISE_STD * noise[2]), *dynamics.AMPLITUDE_RANGE
    )
    position_noise = state[EXTENT] * dynamics.POSITION_NOISE_STD_EXTENTS * noise[3:5]
    state[X : Y + 1] += state[VX : VY + 1] * interval_s + position_noise
    state[VX : VY + 1] += state[EXTENT] * velocity_drift * noise[5:7]
    state[EXTENT] *= 1 + dynamics.SCALE_NOISE_STD * noise[7]


def compute_residuals(
    state: Float32Array, model: EventModel, window: DerivativeWindow, pixel_samples: Float32Array, use_lattice: bool
) -> Float32Array:
    """Return every sample's mean clamped squared brightness residual (Black 1999, section 4).

    Args:
        state: Shape (state dimensions, samples).
        model: The motion models that the samples index.
        window: The image derivatives of the latest frames.
        pixel_samples: Shape (motions, 1 + basis flows, 2, pixels): the pixels' offsets, then the basis flows there.
        use_lattice: Gather the derivatives once per lattice cell, as the compiled kernel does. If False, every sample
            gathers them at its exact position, as in the paper.
    """
    energy = np.empty(state.shape[1], np.float32)
    for motion_index, motion in enumerate(model.motions):
        sample_indices = np.flatnonzero(state[MODEL] == motion_index)
        motion_state = state.take(sample_indices, axis=1)
        energy[sample_indices] = _compute_motion_residuals(
            motion, motion_state, model.aspect, window, pixel_samples[motion_index], use_lattice
        )
    return energy


def _compute_motion_residuals(
    motion: MotionModel,
    state: Float32Array,
    aspect: float,
    window: DerivativeWindow,
    pixel_samples: Float32Array,
    use_lattice: bool,
) -> Float32Array:
    """Return the residuals of the samples of one motion model."""
    cell_indices: NDArray[np.intp] | slice
    if use_lattice:
        cells, cell_indices = _quantize_states(state)
    else:
        cells = state[[X, Y, EXTENT, FACING]]
        cell_indices = slice(None)
    x, y, extent, facing = cells[..., None]

    # The pyramid level and the offset of every sampled pixel, with shape (cells, pixels).
    is_level_too_fine = extent > MAX_EXTENT_PX * window.levels[: -len(PIXELS_PER_LEVEL), 3]
    pixel_levels = is_level_too_fine.sum(axis=1, keepdims=True) + PIXEL_LEVELS
    level_table = window.levels.T.astype(np.int32)
    level_start, row_count, column_count, downsampling = level_table.take(pixel_levels, axis=1)
    level_scale = 1 / downsampling.astype(np.float32)
    dx = extent * facing * aspect**0.5 * pixel_samples[0, 0]
    dy = extent / aspect**0.5 * pixel_samples[0, 1]

    # The window's velocity is the coefficient of two more basis flows, both uniform.
    uniform_flows = np.eye(2, dtype=np.float32)[..., None].repeat(PIXEL_COUNT, axis=2)
    basis = np.concatenate([pixel_samples[1:], uniform_flows])
    mirror_signs = [state[FACING], np.ones_like(state[FACING])]
    velocity = (state[VX : VY + 1] * mirror_signs).T / extent[cell_indices]

    error_sum, valid_count = np.zeros((2, state.shape[1]), np.float32)
    for derivatives, age_s, interval_s in zip(window.values, window.ages, window.intervals, strict=True):
        if not interval_s:
            continue
        column = np.floor((x - extent * age_s * facing * motion.velocity[0] + dx) * level_scale).astype(np.int32)
        row = np.floor((y - extent * age_s * motion.velocity[1] + dy) * level_scale).astype(np.int32)
        is_inside = (column >= 0) & (column < column_count) & (row >= 0) & (row < row_count)
        gathered = derivatives.take(level_start + row * column_count + column, axis=0, mode="clip")
        ix, iy, it = np.moveaxis(gathered, 2, 0)
        flow_to_px = extent * level_scale * interval_s
        has_gradient = ix * ix + iy * iy > MIN_GRADIENT_GREY_PER_PX**2
        flow_limit = (is_inside & has_gradient) * (MAX_FLOW_PX / flow_to_px)

        coefficients = motion.interpolate_coefficients(state[PHASE] - state[RATE] * (age_s / motion.duration))
        basis_weights = np.hstack([coefficients * state[AMPLITUDE, :, None], velocity])
        u = basis_weights @ basis[:, 0]
        v = basis_weights @ basis[:, 1]
        is_valid = (np.maximum(abs(u), abs(v)) < flow_limit[cell_indices]).astype(np.float32)
        error = (ix * flow_to_px * facing)[cell_indices] * u + (iy * flow_to_px)[cell_indices] * v + it[cell_indices]
        error_sum += np.einsum("ij,ij->i", np.minimum(error * error, OUTLIER_RESIDUAL_GREY**2), is_valid)
        valid_count += np.einsum("ij->i", is_valid)

    frame_count = max(int(np.count_nonzero(window.intervals)), 1)
    has_enough_pixels = valid_count >= MIN_VALID_PIXEL_FRACTION * PIXEL_COUNT * frame_count
    return np.where(has_enough_pixels, error_sum / np.maximum(valid_count, 1), np.float32(OUTLIER_RESIDUAL_GREY**2))


def _quantize_states(state: Float32Array) -> tuple[Float32Array, NDArray[np.intp]]:
    """Return the occupied lattice cells, with the rows x, y, extent and facing, and every sample's cell index."""
    cells_per_extent, levels_per_octave = SPATIAL_HASH_RESOLUTION
    scale_level = np.maximum(np.rint(np.log2(state[EXTENT]) * levels_per_octave), 0)
    extent = np.exp2(scale_level / levels_per_octave)
    grid_position = np.rint(state[X : Y + 1] * (cells_per_extent / extent))
    cell_keys = _CELL_KEY_STRIDES @ np.array([*grid_position, scale_level, state[FACING]], np.int64)
    _, first_indices, cell_indices = np.unique(cell_keys, return_index=True, return_inverse=True)
    position = grid_position * extent / cells_per_extent
    quantized_states = np.array([*position, extent, state[FACING]])
    return quantized_states[:, first_indices], cell_indices
