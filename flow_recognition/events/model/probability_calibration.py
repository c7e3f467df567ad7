"""The probability that a completed event really occurred."""

import math
from dataclasses import dataclass

import numpy as np

_LOGIT_PROBABILITY_RANGE = 0.01, 0.99


@dataclass(frozen=True)
class ProbabilityCalibration:
    """A logistic regression from the filter's output to a probability, fitted on held-out examples.

    The filter treats overlapping frames as independent, so its posterior is overconfident, above all for long events.

    Attributes:
        posterior_weight: The coefficient of the logit of the event's posterior probability.
        fit_weight: The coefficient of the logit of its mean single-frame probability.
        bias: The intercept.
        threshold: The minimum calibrated probability of a reported event.
    """

    posterior_weight: float = 0.5
    fit_weight: float = 1.0
    bias: float = 0.0
    threshold: float = 0.5

    @staticmethod
    def compute_features(posterior: float, fit: float) -> tuple[float, float]:
        """Return the inputs of the regression: the clipped logits of ``posterior`` and ``fit``."""
        return compute_clipped_logit(posterior), compute_clipped_logit(fit)

    def compute_probability(self, posterior: float, fit: float) -> float:
        """Return the calibrated probability of an event with this posterior and mean single-frame probability."""
        coefficients = self.posterior_weight, self.fit_weight
        logit = np.dot(coefficients, self.compute_features(posterior, fit)) + self.bias
        return (1 + math.tanh(logit / 2)) / 2  # The logistic function, in a form that cannot overflow.


def compute_clipped_logit(probability: float) -> float:
    """Return log(p / (1 - p)), with p clipped to `_LOGIT_PROBABILITY_RANGE`."""
    minimum, maximum = _LOGIT_PROBABILITY_RANGE
    clipped = min(max(probability, minimum), maximum)
    return 2 * math.atanh(2 * clipped - 1)
