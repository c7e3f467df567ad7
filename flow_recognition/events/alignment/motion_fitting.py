"""Fit the spatio-temporal model of one variant to its aligned instances (Black 1999, section 3).

The model mu = {b_j, tau} consists of orthonormal basis flows b_j and a trajectory tau = [a_1, ..., a_phi_max] of
coefficient vectors. At phase phi it generates the flow u = sum_j a_j(phi) b_j (section 4; the paper does not number
these equations).
"""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_closing

from flow_recognition.common.array_types import Float32Array
from flow_recognition.errors import InputError
from flow_recognition.events.alignment.alignment import normalize_flows
from flow_recognition.events.alignment.instance import EventInstance, VariantKey
from flow_recognition.events.alignment.time_warping import compute_mean_trajectory
from flow_recognition.events.model.motion_model import MotionModel, mirror_flow

_BASIS_SIDE = 24
_TRAJECTORY_KNOT_COUNT = 33
_MIN_LOG_RATE_STD = 0.2

_MASK_PEAK_PERCENTILE = 98
_MIN_MASK_SPEED_FRACTION = 0.15
"""The mask excludes cells whose RMS speed is below this fraction of the speed at `_MASK_PEAK_PERCENTILE`."""

_BORDER_INNER_RADIUS = 0.85
"""The window's border starts at this fraction of the distance from its centre to its edge."""
_IRLS_ITERATION_COUNT = 3
_RIDGE_WEIGHT = 1e-3

_MIN_MIRROR_PAIR_CORRELATION = 0.5
_MIN_MIRROR_PAIR_GAIN = 0.3
"""Two motions are a mirror pair if mirroring one raises their correlation above the first value, by the second."""


def fit_motion_model(
    instances: Sequence[EventInstance], aspect: float, cyclic: bool, basis_flow_count: int
) -> MotionModel:
    """Fit a motion model to the aligned instances of one variant. The trainer sets `mirror_invariant` later.

    Raises:
        InputError: The flow is zero in the windows of all instances.
    """
    label = instances[0].label
    flow_sequences = [instance.pool_flows(aspect, _BASIS_SIDE) for instance in instances]
    rms_speed = np.sqrt(np.square(np.concatenate(flow_sequences)).sum(axis=1).mean(axis=0))
    if not rms_speed.any():
        raise InputError(
            f"{instances[0].example.location}: nothing moves in the boxes of {label!r}; check their times and positions"
        )
    mask = _compute_motion_mask(rms_speed)

    # Spatial model: the basis flows b_j, by SVD of the stabilized training flows.
    flattened_sequences = [
        (_stabilize_flows(flows, instance, aspect) * mask).reshape(len(flows), -1)
        for flows, instance in zip(flow_sequences, instances, strict=True)
    ]
    basis, explained_energy_fraction = _compute_basis_flows(np.concatenate(flattened_sequences), basis_flow_count)

    # Temporal model: tau, the mean of the aligned coefficient trajectories.
    coefficient_sequences = [flows @ basis.T for flows in flattened_sequences]
    phases = [instance.phases for instance in instances]
    trajectory = compute_mean_trajectory(coefficient_sequences, phases, _TRAJECTORY_KNOT_COUNT, cyclic)

    log_durations = np.log([instance.compute_duration(cyclic) for instance in instances])
    extents_px = np.array([instance.compute_extent(aspect) for instance in instances])
    image_heights = [instance.clip.image_height for instance in instances]
    box_sizes_px = np.array([instance.size for instance in instances])
    box_width, box_height = np.median(box_sizes_px / extents_px[:, None], axis=0)
    vx, vy = np.mean([instance.compute_velocity(aspect) for instance in instances], axis=0)
    return MotionModel(
        label=label,
        cyclic=cyclic,
        mirror_invariant=False,
        duration=float(np.exp(log_durations.mean())),
        rate_spread=max(float(log_durations.std()), _MIN_LOG_RATE_STD),
        extent=float(np.median(extents_px / image_heights)),
        box=(float(box_width), float(box_height)),
        velocity=(float(vx), float(vy)),
        example_count=len(instances),
        mask=mask.astype(np.float32),
        basis=basis.reshape(basis_flow_count, 2, _BASIS_SIDE, _BASIS_SIDE).astype(np.float32),
        trajectory=trajectory,
        explained_energy_fraction=explained_energy_fraction,
    )


def index_variants(motions: Sequence[MotionModel]) -> dict[VariantKey, int]:
    """Return the index in `motions` of each variant of each label."""
    variant_counts: Counter[str] = Counter()
    motion_indices = {}
    for index, motion in enumerate(motions):
        motion_indices[motion.label, variant_counts[motion.label]] = index
        variant_counts[motion.label] += 1
    return motion_indices


def compute_mirror_correlation(motion: MotionModel) -> float:
    """Return the normalized correlation of a motion's flow sequence with its mirror image."""
    flows = _generate_flow_sequence(motion)
    return _correlate_sequences(flows, mirror_flow(flows), motion.cyclic)


def find_directional_labels(motions: Sequence[MotionModel]) -> set[str]:
    """Return the labels with a variant whose mirror image is a variant of another label, as with opposite swipes."""
    sequences = [_generate_flow_sequence(motion) for motion in motions]
    labels = set()
    for (first, first_flows), (second, second_flows) in combinations(zip(motions, sequences, strict=True), 2):
        if first.label == second.label:
            continue
        cyclic = first.cyclic and second.cyclic
        correlation = _correlate_sequences(first_flows, second_flows, cyclic)
        threshold = max(_MIN_MIRROR_PAIR_CORRELATION, correlation + _MIN_MIRROR_PAIR_GAIN)
        if _correlate_sequences(first_flows, mirror_flow(second_flows), cyclic) > threshold:
            labels |= {first.label, second.label}
    return labels


def _correlate_sequences(first_flows: Float32Array, second_flows: Float32Array, cyclic: bool) -> float:
    """Return the correlation of two normalized flow sequences, at the best phase shift if `cyclic`."""
    shifts = range(len(second_flows)) if cyclic else [0]
    inner_products = [float(np.vdot(first_flows, np.roll(second_flows, shift, axis=0))) for shift in shifts]
    return max(inner_products) / len(first_flows)


def _generate_flow_sequence(motion: MotionModel) -> Float32Array:
    """Return the model's normalized flow, with its translation, at half resolution in phase and space."""
    flows = motion.reconstruct_flow(motion.trajectory[:-1:2]) + motion.translation_flow
    return normalize_flows(flows[..., ::2, ::2])


def _compute_motion_mask(rms_speed: Float32Array) -> NDArray[np.bool_]:
    is_moving = rms_speed >= _MIN_MASK_SPEED_FRACTION * np.percentile(rms_speed, _MASK_PEAK_PERCENTILE)
    # The padding keeps the morphological closing from eroding the window's edge.
    return np.asarray(binary_closing(np.pad(is_moving, 1))[1:-1, 1:-1])


def _compute_basis_flows(flows: Float32Array, basis_flow_count: int) -> tuple[Float32Array, float]:
    """Return the leading right singular vectors of `flows`, and the fraction of the energy that they explain.

    `flows` has one flattened flow per row. If it has too few rows, the basis is padded with zero vectors.
    """
    _, singular_values, singular_vectors = np.linalg.svd(flows, full_matrices=False)
    missing_count = max(basis_flow_count - len(singular_vectors), 0)
    basis = np.pad(singular_vectors[:basis_flow_count], ((0, missing_count), (0, 0)))
    # The sign of a singular vector is arbitrary: make its largest component positive.
    basis *= np.where(basis.max(axis=1) < -basis.min(axis=1), -1, 1)[:, None]
    energies = np.square(singular_values)
    return basis, float(energies[:basis_flow_count].sum() / energies.sum())


def _stabilize_flows(flows: Float32Array, instance: EventInstance, aspect: float) -> Float32Array:
    """Subtract the motion of the region as a whole from `flows`, shape (frames, 2, side, side).

    That is the window's velocity for a translating instance. Otherwise it is an affine motion, as in the paper, fitted
    to the window's border in each frame.
    """
    if instance.is_translating:
        return flows - instance.compute_velocity(aspect).astype(np.float32)[:, None, None]
    y, x = np.mgrid[-1 : 1 : _BASIS_SIDE * 1j, -1 : 1 : _BASIS_SIDE * 1j]
    affine_terms = np.stack([np.ones_like(y), x, y], axis=-1).astype(np.float32)
    is_border = np.maximum(abs(y), abs(x)) > _BORDER_INNER_RADIUS
    design_matrix = affine_terms[is_border]
    observed_flow = flows[:, :, is_border].transpose(0, 2, 1)
    ridge = _RIDGE_WEIGHT * np.eye(3, dtype=np.float32)

    # Iteratively reweighted least squares with the Geman-McClure loss: a limb that crosses the border is an outlier.
    fitted_flow = np.median(observed_flow, axis=1, keepdims=True)
    for _ in range(_IRLS_ITERATION_COUNT):
        squared_residuals = np.square(observed_flow - fitted_flow).sum(axis=2, keepdims=True)
        residual_scale = 2 * np.median(squared_residuals, axis=1, keepdims=True) + 1e-8
        weighted_transpose = (design_matrix / (1 + squared_residuals / residual_scale) ** 2).transpose(0, 2, 1)
        parameters = np.linalg.solve(weighted_transpose @ design_matrix + ridge, weighted_transpose @ observed_flow)
        fitted_flow = design_matrix @ parameters
    return np.asarray(flows - np.einsum("ijk,fkc->fcij", affine_terms, parameters), np.float32)
