"""A fast median, for the robust estimates that are made in every frame."""

import numpy as np

from flow_recognition.common.array_types import Float32Array


def compute_median(values: Float32Array) -> float:
    """Return the upper median, without the checks that make `np.median` ten times slower on a thousand values."""
    median_index = values.size // 2
    return float(np.partition(values.ravel(), median_index)[median_index])
