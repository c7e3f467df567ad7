"""The cost of the size difference between a view and the reference views."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.objects.geometry.optics import SIZE_IN_METRES
from flow_recognition.objects.model.object_model import ObjectTemplate

_METRIC_LOG_SIZE_SIGMA = 0.12
_MAX_METRIC_SIZE_COST = 10.0
_APPARENT_LOG_SIZE_SIGMA = 0.25
_MAX_APPARENT_SIZE_COST = 2.0


class SizeComparator:
    """Compares sizes in the most informative unit that both views have.

    Attributes:
        log_sizes: Of the concatenated reference views, shape (units, views).
    """

    def __init__(self, templates: Sequence[ObjectTemplate]) -> None:
        self.log_sizes = np.concatenate([template.sizes for template in templates]).T.copy()
        self._is_size_always_known = np.isfinite(self.log_sizes).all(axis=1)

    def compute_costs(self, log_sizes: NDArray[np.float32], unit_index: int = SIZE_IN_METRES) -> Float32Array:
        """Return a saturating cost for every reference view, from the units up to ``unit_index``."""
        if np.isnan(log_sizes[unit_index]):
            return self.compute_costs(log_sizes, unit_index - 1)
        is_metric = unit_index == SIZE_IN_METRES
        sigma = _METRIC_LOG_SIZE_SIGMA if is_metric else _APPARENT_LOG_SIZE_SIGMA
        max_cost = _MAX_METRIC_SIZE_COST if is_metric else _MAX_APPARENT_SIZE_COST
        differences = self.log_sizes[unit_index] - log_sizes[unit_index]
        costs: Float32Array = np.square(differences) * np.float32(0.5 / sigma**2)
        costs /= 1 + costs * np.float32(1 / max_cost)
        if self._is_size_always_known[unit_index]:
            return costs
        return np.where(np.isnan(costs), self.compute_costs(log_sizes, unit_index - 1), costs)
