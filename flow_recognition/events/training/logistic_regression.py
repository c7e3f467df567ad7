"""Logistic regression with a Gaussian prior and bounds on its weights."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from flow_recognition.common.array_types import Float64Array


def fit_logistic_weights(
    *,
    design_matrix: Float64Array,
    targets: NDArray[np.bool_],
    sample_weights: Float64Array,
    prior_mean: Float64Array,
    prior_stds: Float64Array,
    bounds: Sequence[tuple[float | None, float | None]],
) -> list[float]:
    """Return the maximum a posteriori weights.

    Args:
        design_matrix: Shape (samples, weights).
        targets: Shape (samples,).
        sample_weights: Shape (samples,): the factor of every sample's cross-entropy.
        prior_mean: Shape (weights,).
        prior_stds: Shape (weights,).
        bounds: The minimum and the maximum of every weight; None for no limit.
    """

    def compute_loss_and_gradient(weights: Float64Array) -> tuple[float, Float64Array]:
        logits = design_matrix @ weights
        prior_z_scores = (weights - prior_mean) / prior_stds
        cross_entropy = sample_weights @ (np.logaddexp(0, logits) - logits * targets)
        loss = cross_entropy + prior_z_scores @ prior_z_scores / 2
        residuals = sample_weights * (expit(logits) - targets)
        return float(loss), design_matrix.T @ residuals + prior_z_scores / prior_stds

    solution = minimize(compute_loss_and_gradient, prior_mean, jac=True, bounds=bounds)
    return [float(weight) for weight in solution.x]
