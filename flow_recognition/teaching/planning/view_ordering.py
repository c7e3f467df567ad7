"""Order the views and select a configuration for each: a generalized travelling salesman problem with an open end.

A nearest-neighbour order is improved by alternating dynamic programming over the configurations with 2-opt.
"""

from collections.abc import Callable, Sequence

import numpy as np

from flow_recognition.common.array_types import Float64Array
from flow_recognition.teaching.planning.view_configurations import ViewConfiguration

CostFunction = Callable[[Sequence[ViewConfiguration], Sequence[ViewConfiguration]], Float64Array]
"""Returns the matrix of travel times, in seconds, from the first configurations to the second."""
_IMPROVEMENT_ROUND_COUNT = 3
_MIN_SAVING_S = 1e-9


def order_views(
    start: ViewConfiguration,
    candidates_by_view: dict[int, list[ViewConfiguration]],
    compute_costs: CostFunction,
    is_feasible: Callable[[ViewConfiguration], bool],
) -> list[ViewConfiguration]:
    """Return one feasible configuration per view, in an order with a low travel time from `start`.

    `is_feasible` is slow, so it is evaluated lazily, only for selected configurations. It must hold for at least one
    candidate of every view.
    """
    remaining_by_view = {view_index: list(candidates) for view_index, candidates in candidates_by_view.items()}
    view_order = _order_by_nearest_neighbour(start, remaining_by_view, compute_costs)
    for _ in range(_IMPROVEMENT_ROUND_COUNT):
        while True:
            stages = [remaining_by_view[view_index] for view_index in view_order]
            route = _select_configurations(start, stages, compute_costs)
            infeasible = [configuration for configuration in route if not is_feasible(configuration)]
            if not infeasible:
                break
            for configuration in infeasible:
                remaining_by_view[configuration.view_index].remove(configuration)
        route = _improve_by_two_opt(start, route, compute_costs)
        view_order = [configuration.view_index for configuration in route]
    return route


def _order_by_nearest_neighbour(
    start: ViewConfiguration, candidates_by_view: dict[int, list[ViewConfiguration]], compute_costs: CostFunction
) -> list[int]:
    unvisited = [candidate for candidates in candidates_by_view.values() for candidate in candidates]
    view_order = []
    current = start
    while unvisited:
        current = unvisited[compute_costs([current], unvisited).argmin()]
        view_order.append(current.view_index)
        unvisited = [candidate for candidate in unvisited if candidate.view_index != current.view_index]
    return view_order


def _select_configurations(
    start: ViewConfiguration, stages: list[list[ViewConfiguration]], compute_costs: CostFunction
) -> list[ViewConfiguration]:
    """Return the cheapest route through one candidate of every stage, in the given order, by dynamic programming."""
    total_costs = np.zeros(1)
    previous_stage = [start]
    routes: list[list[ViewConfiguration]] = [[]]
    for stage in stages:
        costs = total_costs[:, None] + compute_costs(previous_stage, stage)
        routes = [
            [*routes[predecessor], candidate] for predecessor, candidate in zip(costs.argmin(0), stage, strict=True)
        ]
        total_costs = costs.min(0)
        previous_stage = stage
    return routes[total_costs.argmin()]


def _improve_by_two_opt(
    start: ViewConfiguration, route: list[ViewConfiguration], compute_costs: CostFunction
) -> list[ViewConfiguration]:
    """Reverse subsequences of `route` while that reduces its cost."""
    nodes = [start, *route]
    # A dummy last node at zero cost from all others lets the route end anywhere.
    costs = np.pad(compute_costs(nodes, nodes), (0, 1))
    order = np.arange(len(nodes) + 1)
    while True:
        sources = order[:-1]
        targets = order[1:]
        edge_costs = costs[sources, targets]
        removed_costs = edge_costs[:, None] + edge_costs
        savings = np.triu(removed_costs - costs[np.ix_(sources, sources)] - costs[np.ix_(targets, targets)], 2)
        if savings.max() < _MIN_SAVING_S:
            return [nodes[index] for index in order[1:-1]]
        first_edge, last_edge = np.unravel_index(savings.argmax(), savings.shape)
        order[first_edge + 1 : last_edge + 1] = order[last_edge:first_edge:-1].copy()
