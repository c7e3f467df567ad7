"""Cluster the instances of one label into variants, such as a frontal and a side view, each with its own alignment.

Black 1999 proposes one model per viewpoint. The clustering is divisive: spherical k-means bisects a cluster of aligned
instances, both parts are aligned again, and the split is kept if the parts predict their instances clearly better.
Duration alone is no reason to split: variants with similar flow divide the classifier's probability between them.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.events.alignment.alignment import InstanceSignal, align_signals, compute_instance_signals
from flow_recognition.events.alignment.instance import EventInstance
from flow_recognition.events.alignment.time_warping import compute_mean_trajectory

_MAX_TRAINED_VARIANT_COUNT = 4
_MIN_VARIANT_INSTANCE_COUNT = 4
"""More than the three takes that one subject usually records, which are always more alike than those of others."""
_MIN_VARIANT_INSTANCE_FRACTION = 0.1
_MIN_CORRELATION_GAIN = 0.08
"""A split must raise the mean leave-one-out correlation of a cluster's instances by this much."""
_TRAJECTORY_KNOT_COUNT = 13
_INITIAL_AXIS_COUNT = 3
"""k-means is restarted from a median split along each of this many principal axes."""
_KMEANS_ITERATION_COUNT = 10
_MIN_NORM = 1e-9


class _Cluster(NamedTuple):
    """Instances with a common alignment.

    Attributes:
        signals: The aligned instances.
        trajectories: Shape (instances, features): each signal at evenly spaced phases, flattened, of unit norm.
    """

    signals: list[InstanceSignal]
    trajectories: Float32Array


def align_variants(
    instances: Sequence[EventInstance], aspect: float, cyclic: bool, allow_mirroring: bool
) -> list[list[EventInstance]]:
    """Return the variants of one label, largest first, as copies of its instances with their alignment and `variant`.

    Raises:
        InputError: `cyclic` is true, but no instance has a period.
    """
    signals = compute_instance_signals(instances, aspect, cyclic, allow_mirroring)
    min_size = max(_MIN_VARIANT_INSTANCE_COUNT, round(_MIN_VARIANT_INSTANCE_FRACTION * len(instances)))
    pending = [_align_cluster(signals, cyclic, allow_mirroring)]
    clusters: list[_Cluster] = []
    while pending and len(clusters) + len(pending) < _MAX_TRAINED_VARIANT_COUNT:
        pending.sort(key=lambda cluster: len(cluster.signals))
        largest = pending.pop()
        parts = _split_cluster(largest, min_size, cyclic, allow_mirroring)
        if parts:
            pending += parts
        else:
            clusters.append(largest)

    variants = []
    for index, cluster in enumerate(sorted(clusters + pending, key=lambda cluster: -len(cluster.signals))):
        variants.append([replace(signal.instance, variant=index) for signal in cluster.signals])
    return variants


def _align_cluster(signals: Sequence[InstanceSignal], cyclic: bool, allow_mirroring: bool) -> _Cluster:
    aligned_signals = align_signals(signals, cyclic, allow_mirroring)
    trajectories = [
        compute_mean_trajectory([signal.features], [signal.instance.phases], _TRAJECTORY_KNOT_COUNT, cyclic).ravel()
        for signal in aligned_signals
    ]
    return _Cluster(aligned_signals, _normalize_rows(np.array(trajectories)))


def _split_cluster(cluster: _Cluster, min_size: int, cyclic: bool, allow_mirroring: bool) -> list[_Cluster]:
    """Return two aligned parts of `cluster` with clearly different flow and at least `min_size` instances, or none."""
    is_in_second = _bisect_trajectories(cluster.trajectories, min_size)
    if is_in_second is None:
        return []
    parts = [
        _align_cluster(list(compress(cluster.signals, is_member)), cyclic, allow_mirroring)
        for is_member in (~is_in_second, is_in_second)
    ]
    split_correlation = sum(_sum_held_out_correlations(part.trajectories) for part in parts)
    mean_gain = (split_correlation - _sum_held_out_correlations(cluster.trajectories)) / len(cluster.signals)
    return parts if mean_gain >= _MIN_CORRELATION_GAIN else []


def _bisect_trajectories(trajectories: Float32Array, min_size: int) -> NDArray[np.bool_] | None:
    """Return which rows form the second part of the best bisection with at least `min_size` rows a part, if any."""
    if len(trajectories) < 2 * min_size:
        return None
    left_vectors, _, _ = np.linalg.svd(trajectories - trajectories.mean(axis=0), full_matrices=False)
    bisections = []
    for projections in left_vectors.T[:_INITIAL_AXIS_COUNT]:
        is_in_second = projections > np.median(projections)
        for _ in range(_KMEANS_ITERATION_COUNT):
            sums = np.array([~is_in_second, is_in_second], np.float32) @ trajectories
            first_correlations, second_correlations = _normalize_rows(sums) @ trajectories.T
            is_in_second = second_correlations > first_correlations
        if min_size <= is_in_second.sum() <= len(trajectories) - min_size:
            bisections.append(is_in_second)

    def score_bisection(mask: NDArray[np.bool_]) -> float:
        return _sum_held_out_correlations(trajectories[mask]) + _sum_held_out_correlations(trajectories[~mask])

    return max(bisections, key=score_bisection, default=None)


def _sum_held_out_correlations(trajectories: Float32Array) -> float:
    """Return the sum of each row's correlation with the mean of the others.

    Leaving the row out removes the gain that any split has from fitting more means to the same data.
    """
    held_out_means = _normalize_rows(trajectories.sum(axis=0) - trajectories)
    return float(np.vdot(trajectories, held_out_means))


def _normalize_rows(rows: Float32Array) -> Float32Array:
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + _MIN_NORM))
