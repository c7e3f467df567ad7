"""The density of the projected brightness residual, for an event and for the null hypothesis."""

import numpy as np

from flow_recognition.common.array_types import Float32Array, IndexArray
from flow_recognition.events.filter.particles import AMPLITUDE, MODEL, PHASE
from flow_recognition.events.model.brightness_parameters import ResidualModel

_DEGREES_OF_FREEDOM = 6
"""Of the Student-t density. Its heavy tails have the role of the paper's truncation at sigma_Out."""


class ResidualDensity:
    """Compares the residual of a state's flow with those of the background flows, under one Student-t density."""

    def __init__(self, model: ResidualModel) -> None:
        self._whitening = model.whitening
        self._trajectories = model.trajectories @ model.whitening
        self._background_means = model.background_means @ model.whitening
        self._background_weights = model.background_weights

    def compute_log_ratios(
        self, state: Float32Array, window_indices: IndexArray, coefficients: Float32Array
    ) -> Float32Array:
        """Return log(p(z | s) / p(z | no event)) of one frame, for every state.

        Args:
            state: Shape (STATE_DIM, samples).
            window_indices: The row of ``coefficients`` that belongs to every state.
            coefficients: Shape (windows, flows): the result of `solve_coefficients`.
        """
        whitened = coefficients @ self._whitening
        residuals = self._predict_coefficients(state) - whitened[window_indices]
        null_log_densities = self._compute_null_log_densities(whitened)
        return self._compute_log_densities(residuals) - null_log_densities[window_indices]

    def _predict_coefficients(self, state: Float32Array) -> Float32Array:
        """Return the paper's coefficients alpha a(phi), whitened, with shape (samples, flows)."""
        segment_count = self._trajectories.shape[1] - 1
        positions = state[PHASE] * segment_count
        knots = np.minimum(np.floor(positions), segment_count - 1)
        knot_indices = knots.astype(np.int64)
        motion_indices = state[MODEL].astype(np.int64)
        left = self._trajectories[motion_indices, knot_indices]
        right = self._trajectories[motion_indices, knot_indices + 1]
        interpolated = left + (positions - knots)[:, None] * (right - left)
        return np.asarray(state[AMPLITUDE, :, None] * interpolated, np.float32)

    def _compute_null_log_densities(self, whitened: Float32Array) -> Float32Array:
        """Return the log density of the background mixture for every row of ``whitened``."""
        log_densities = self._compute_log_densities(self._background_means - whitened[:, None])
        peaks = log_densities.max(axis=1)
        relative_densities = np.exp(log_densities - peaks[:, None])
        return np.asarray(peaks + np.log(relative_densities @ self._background_weights), np.float32)

    def _compute_log_densities(self, residuals: Float32Array) -> Float32Array:
        """Return the unnormalized log density of whitened ``residuals``, whose last axis is the basis flow."""
        squared_norms = np.einsum("...i,...i->...", residuals, residuals)
        exponent = (_DEGREES_OF_FREEDOM + residuals.shape[-1]) / 2
        return np.asarray(-exponent * np.log1p(squared_norms / _DEGREES_OF_FREEDOM), np.float32)
