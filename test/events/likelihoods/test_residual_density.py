"""The likelihood ratio of the projected brightness residual."""

import numpy as np
import pytest
from scipy.stats import multivariate_t
from tracks import build_samples

from flow_recognition.events.likelihoods.residual_density import ResidualDensity
from flow_recognition.events.model.brightness_parameters import ResidualModel


def test_log_ratio_matches_student_t_reference():
    rng = np.random.default_rng(0)
    covariance = np.array([[4, 1], [1, 0.5]])
    model = ResidualModel(
        basis=np.zeros((2, 2, 4, 4)),
        trajectories=rng.normal(0, 3, (2, 3, 2)),
        whitening=np.linalg.inv(np.linalg.cholesky(covariance)).T,
        background_means=rng.normal(0, 3, (2, 2)),
        background_weights=np.array([0.8, 0.2]),
    )
    coefficients = rng.normal(0, 3, (2, 2))
    window_indices = np.array([1, 0, 1])
    state = build_samples(model=[0, 1, 1], phase=[0, 0.25, 1], amplitude=[1, 1, 2]).state
    first, second = model.trajectories
    predictions = np.array([first[0], (second[0] + second[1]) / 2, 2 * second[2]])

    student_t = multivariate_t(shape=covariance, df=6)
    measurements = coefficients[window_indices]
    null_densities = student_t.pdf(measurements[:, None] - model.background_means) @ model.background_weights
    expected = student_t.logpdf(measurements - predictions) - np.log(null_densities)
    log_ratios = ResidualDensity(model).compute_log_ratios(state, window_indices, coefficients)
    assert log_ratios == pytest.approx(expected, abs=1e-4)
