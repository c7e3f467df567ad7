"""Softmax, entropy and the logistic function. Importing those of `scipy.special` would delay the first result."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Probabilities = NDArray[np.float64]

_MIN_PROBABILITY = 1e-300
"""Keeps the logarithm finite, so that a probability of 0 adds no entropy."""


def compute_softmax(logits: NDArray[np.float64]) -> Probabilities:
    """Return the probabilities that are proportional to ``exp(logits)``."""
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def compute_entropy(posterior: Probabilities) -> NDArray[np.float64]:
    """Return the Shannon entropy in nats (Arbel 2000, equation 3)."""
    return np.asarray((posterior * -np.log(np.maximum(posterior, _MIN_PROBABILITY))).sum(axis=-1))


def compute_logistic[Scalar: np.floating[Any]](logits: NDArray[Scalar]) -> NDArray[Scalar]:
    """Return the logistic function, in a form that cannot overflow."""
    return np.asarray((1 + np.tanh(logits / 2)) / 2, logits.dtype)
