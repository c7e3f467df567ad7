"""Dynamic time warping (DTW) of a coefficient trajectory onto a template.

A template holds the mean features at evenly spaced phases, called knots.
"""

from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from flow_recognition.common.array_types import Float32Array

Phases = NDArray[np.float64]

_TEMPLATE_INTERVAL_COUNT = 64
"""A template has one more knot than this, because it includes both phase 0 and phase 1."""
_MIN_KERNEL_BANDWIDTH = 0.01
_MIN_PHASE_STEP = 1e-3
_ONE_SHOT_RATE_PENALTY = 0.25
_CYCLIC_RATE_PENALTY = 0.6
"""The cost of doubling the rate for one frame. A frame that matches no knot costs about 1."""
_ONE_SHOT_SMOOTHING_STD_FRAMES = 0.7
_CYCLIC_SMOOTHING_STD_FRAMES = 1.5
_MAX_RATE_RATIO = 4
_EXTRA_STEP_COUNT = 3
"""A frame advances by fewer knots than `_MAX_RATE_RATIO` times its expected step, plus this."""


def compute_mean_trajectory(
    signals: Sequence[Float32Array], phases: Sequence[Phases], knot_count: int, cyclic: bool
) -> Float32Array:
    """Average aligned signals over phase by Gaussian kernel regression (Black 1999, section 3: mean trajectories).

    Args:
        signals: For each instance, an array of shape (frames, features).
        phases: For each instance, the phase of each frame.
        knot_count: Number of evenly spaced phases from 0 to 1, both included.
        cyclic: Whether phases wrap around at 1.

    Returns:
        The mean features at each knot, shape (knot_count, features).
    """
    phase_offsets = np.linspace(0, 1, knot_count)[:, None] - np.concatenate(phases)
    if cyclic:
        phase_offsets -= np.rint(phase_offsets)
    phase_steps = [np.ptp(instance_phases) / max(len(instance_phases) - 1, 1) or 1 for instance_phases in phases]
    bandwidth = max(0.5 * float(np.median(phase_steps)), _MIN_KERNEL_BANDWIDTH)
    squared_distances = (phase_offsets / bandwidth) ** 2
    weights = np.exp(-0.5 * (squared_distances - squared_distances.min(axis=1, keepdims=True)))
    return np.asarray(weights @ np.concatenate(signals) / weights.sum(axis=1, keepdims=True), np.float32)


def build_template(signals: Sequence[Float32Array], phases: Sequence[Phases], cyclic: bool) -> Float32Array:
    """Return the mean trajectory of `signals` at the resolution that `warp_to_template` expects."""
    return compute_mean_trajectory(signals, phases, _TEMPLATE_INTERVAL_COUNT + 1, cyclic)


def warp_to_template(
    signal: Float32Array, linear_phases: Phases, template: Float32Array, cyclic: bool
) -> tuple[Phases, float]:
    """Align `signal` with `template` by dynamic time warping.

    Args:
        signal: Shape (frames, features).
        linear_phases: Each frame's phase at a constant rate. Deviations from that rate are penalized.
        template: The result of `build_template`.
        cyclic: Whether the signal may start at any phase and wrap around.

    Returns:
        Each frame's phase, and the mean alignment cost per frame.
    """
    knots = template[:-1] if cyclic else template
    signal_power = np.square(signal).sum(axis=1)
    knot_power = np.square(knots).sum(axis=1)
    match_costs = signal_power[:, None] - 2 * signal @ knots.T + knot_power
    match_costs /= signal_power.mean() + knot_power.mean() + 1e-12

    phase_steps = np.diff(linear_phases, prepend=0, append=linear_phases[-1] if cyclic else 1)
    expected_steps = phase_steps.clip(min=_MIN_PHASE_STEP) * _TEMPLATE_INTERVAL_COUNT
    rate_penalty = _CYCLIC_RATE_PENALTY if cyclic else _ONE_SHOT_RATE_PENALTY
    path, total_cost = _find_warping_path(match_costs.astype(np.float64), expected_steps, rate_penalty, cyclic)

    smoothing_std = _CYCLIC_SMOOTHING_STD_FRAMES if cyclic else _ONE_SHOT_SMOOTHING_STD_FRAMES
    phase_deviations = path / _TEMPLATE_INTERVAL_COUNT - linear_phases
    phases = linear_phases + gaussian_filter1d(phase_deviations, smoothing_std, mode="nearest")
    if not cyclic:
        phases = phases.clip(0, 1)
    return phases, total_cost / len(signal)


@njit(cache=True, nogil=True)
def _find_warping_path(
    match_costs: NDArray[np.float64], expected_steps: NDArray[np.float64], rate_penalty: float, cyclic: bool
) -> tuple[NDArray[np.float64], float]:
    """Return each frame's knot index on the minimum-cost path, and that cost, by the Viterbi algorithm.

    A one-shot path is anchored at the first knot before its first frame, and at the last knot after its last frame.
    The indices of a cyclic path are unwrapped.

    Args:
        match_costs: Shape (frames, knots).
        expected_steps: Length frames + 1: the expected advance in knots into each frame, and after the last.
        rate_penalty: The cost of doubling the rate for one frame.
        cyclic: Whether the path may start at any knot and wrap around.
    """
    frame_count, knot_count = match_costs.shape
    best_steps = np.zeros((frame_count, knot_count), np.int64)
    path_costs = match_costs[0].copy()
    if not cyclic:
        path_costs += _compute_step_costs(knot_count, float(expected_steps[0]), rate_penalty)

    for frame in range(1, frame_count):
        step_costs = _compute_step_costs(knot_count, expected_steps[frame], rate_penalty)
        step_limit = int(_MAX_RATE_RATIO * expected_steps[frame]) + _EXTRA_STEP_COUNT
        arrival_costs = np.full(knot_count, np.inf)
        for knot in range(knot_count):
            predecessor_count = knot_count if cyclic else knot + 1
            for step in range(min(predecessor_count, step_limit)):
                cost = path_costs[knot - step] + step_costs[step]  # A negative index wraps around the cycle.
                if cost < arrival_costs[knot]:
                    arrival_costs[knot] = cost
                    best_steps[frame, knot] = step
        path_costs = arrival_costs + match_costs[frame]
    if not cyclic:
        path_costs += _compute_step_costs(knot_count, float(expected_steps[frame_count]), rate_penalty)[::-1]

    # Backtrack from the best final knot, then shift the path so that it starts in the first cycle.
    path = np.full(frame_count, path_costs.argmin())
    for frame in range(frame_count - 1, 0, -1):
        path[frame - 1] = path[frame] - best_steps[frame, path[frame] % knot_count]
    cycle_offset = path[0] // knot_count * knot_count
    return (path - cycle_offset).astype(np.float64), path_costs.min()


@njit(cache=True, nogil=True)
def _compute_step_costs(knot_count: int, expected_step: float, rate_penalty: float) -> NDArray[np.float64]:
    """Return the cost of advancing by 0 to `knot_count` - 1 knots in one frame."""
    step_costs: NDArray[np.float64] = rate_penalty * np.log2((np.arange(knot_count) + 1) / (expected_step + 1)) ** 2
    return step_costs
