"""Data association: the optimal gated assignment of detections to tracks (global nearest neighbour)."""

from collections.abc import Callable

import numpy as np

from flow_recognition.common.array_types import Float64Array, IndexArray

_AssignmentSolver = Callable[[Float64Array], tuple[IndexArray, IndexArray]]


def solve_assignment(costs: Float64Array, gate: float) -> dict[int, int]:
    """Return the one-to-one matching with the minimum total cost.

    An unmatched detection costs ``gate``, so a good match is not given up for two matches that barely pass the gate.

    Args:
        costs: Shape (detections, tracks). A pair that must not be matched may have an infinite cost.
        gate: A finite limit. Only pairs with a lower cost are matched.

    Returns:
        The track index by detection index, in ascending order of the latter. Unmatched detections are omitted.
    """
    is_in_gate = costs < gate
    if not is_in_gate.any():
        return {}
    gated_costs = np.where(is_in_gate, costs, gate)

    # The nearest neighbours, of either the detections or the tracks, are optimal if no two of them are the same.
    detection_indices, track_indices = _find_nearest_neighbours(gated_costs, gate)
    if _has_duplicates(track_indices):
        track_indices, detection_indices = _find_nearest_neighbours(gated_costs.T, gate)
    if _has_duplicates(detection_indices):
        linear_sum_assignment = load_assignment_solver()
        detection_indices, track_indices = linear_sum_assignment(gated_costs)

    pairs = sorted(zip(detection_indices.tolist(), track_indices.tolist(), strict=True))
    return dict(pair for pair in pairs if is_in_gate[pair])


def load_assignment_solver() -> _AssignmentSolver:
    """Import and return SciPy's solver of the linear assignment problem.

    The import takes about 0.3 s, and most streams have no ambiguous frame, so it is not done at start-up. A caller that
    must not stall within a stream calls this function beforehand.
    """
    from scipy.optimize import linear_sum_assignment

    solver: _AssignmentSolver = linear_sum_assignment
    return solver


def _find_nearest_neighbours(costs: Float64Array, gate: float) -> tuple[IndexArray, IndexArray]:
    """Return the indices of the rows that have a cost below ``gate``, and the column of each one's minimum."""
    row_indices = np.flatnonzero(costs.min(axis=1) < gate)
    return row_indices, costs[row_indices].argmin(axis=1)


def _has_duplicates(indices: IndexArray) -> bool:
    return len(set(indices.tolist())) < len(indices)
