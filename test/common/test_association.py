"""Optimal gated assignment."""

import subprocess
import sys
from itertools import permutations

import numpy as np
import pytest

from flow_recognition.common.association import solve_assignment

LAZY_IMPORT_SCRIPT = """
import sys
import numpy as np
from flow_recognition.common.association import load_assignment_solver, solve_assignment
for costs in ([[0.1, 0.5], [0.5, 0.1]], [[0.1], [0.2]], [[0.1, 0.2]]):
    solve_assignment(np.array(costs), gate=1)
print("scipy" in sys.modules)
load_assignment_solver()
print("scipy.optimize" in sys.modules)
"""


def compute_min_cost_exhaustively(costs, gate):
    """Return the minimum total cost over all matchings, in which an unmatched detection costs `gate`."""
    detection_count, track_count = costs.shape
    padded_costs = np.hstack([np.minimum(costs, gate), np.full((detection_count, detection_count), gate)])
    matchings = permutations(range(track_count + detection_count), detection_count)
    return min(padded_costs[range(detection_count), matching].sum() for matching in matchings)


def test_assignment_is_optimal_where_greedy_matching_swaps_tracks():
    costs = np.array([[0.3, 0.9], [0.2, 0.3]])
    assert solve_assignment(costs, gate=1) == {0: 0, 1: 1}


def test_assignment_keeps_good_match_over_two_poor_matches():
    costs = np.array([[0.1, 0.9], [0.9, np.inf]])
    assert solve_assignment(costs, gate=1) == {0: 0}


@pytest.mark.parametrize("cost", [1, 1.5, np.inf, np.nan])
def test_assignment_omits_pair_outside_gate(cost):
    costs = np.array([[cost, cost], [cost, 0.5]])
    assert solve_assignment(costs, gate=1) == {1: 1}


@pytest.mark.parametrize("shape", [(0, 0), (0, 2), (2, 0)])
def test_assignment_of_empty_matrix_is_empty(shape):
    assert solve_assignment(np.zeros(shape), gate=1) == {}


@pytest.mark.parametrize("shape", [(1, 3), (3, 1), (2, 3), (3, 2), (3, 3)])
def test_assignment_equals_exhaustive_search(shape):
    rng = np.random.default_rng(0)
    for costs in rng.uniform(0, 1.5, (20, *shape)):
        matches = solve_assignment(costs, gate=1)
        unmatched_count = len(costs) - len(matches)
        total_cost = sum(costs[pair] for pair in matches.items()) + unmatched_count
        assert len(set(matches.values())) == len(matches)
        assert total_cost == pytest.approx(compute_min_cost_exhaustively(costs, gate=1))


def test_unambiguous_assignment_does_not_import_scipy():
    output = subprocess.check_output([sys.executable, "-c", LAZY_IMPORT_SCRIPT], text=True)
    assert output.split() == ["False", "True"]
