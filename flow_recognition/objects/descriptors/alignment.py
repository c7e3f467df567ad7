"""Align a view with a few reference views over all rotations, and compare their outlines, depths and layouts."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.objects.descriptors.appearance import LAYOUT_ZERO_LEVEL, get_appearance_records
from flow_recognition.objects.descriptors.manifold import (
    POSE_COSTS,
    compute_power,
    compute_spectra,
    correlate_spectra,
)
from flow_recognition.objects.descriptors.signature import ANGLE_COUNT, dequantize_signature

_OUTLINE_DISTANCE_FLOOR = 0.001
_DEPTH_POWER_FLOOR = 0.03
_LAYOUT_POWER_FLOOR = 12.0
"""In squared quantization steps: the power of a pattern that is too faint to correlate with anything."""
_LAYOUT_DISTANCE_FLOOR = 0.02
_OUTLINE_WEIGHT = 2.0
_LAYOUT_WEIGHT = 2.5
_POSE_WEIGHT = 0.5


class Alignments(NamedTuple):
    """The comparison with every reference view, in the pose of the lowest cost. Distances are logarithms.

    Attributes:
        costs: The weighted sum of the outline distance, the layout distance and the pose cost.
        outline_distances: Of the squared distance, plus 5.
        layout_distances: Of the squared distance of the luminance layouts, relative to their powers.
        chroma_distances: The same for the chroma layouts.
        depth_similarities: The normalized correlation of the kinetic depths.
        pose_costs: Of the roll and the mirroring.
        layout_power: Of the view's own luminance layout, as a logarithm.
    """

    costs: Float32Array
    outline_distances: Float32Array
    layout_distances: Float32Array
    chroma_distances: Float32Array
    depth_similarities: Float32Array
    pose_costs: Float32Array
    layout_power: float


def align_views(descriptor: NDArray[np.uint8], references: NDArray[np.uint8]) -> Alignments:
    """Compare one fused ``descriptor`` with ``references``. Without an image, the outlines alone give the pose."""
    descriptors = np.concatenate([descriptor[None], references])
    outlines, depths = dequantize_signature(descriptors)
    records = get_appearance_records(descriptors)
    has_images = records["has_image"][0] & records["has_image"][1:, None]

    powers, correlations = _correlate_maps(outlines)
    outline_distances = np.log(powers[0] + powers[1:, None] - 2 * correlations + _OUTLINE_DISTANCE_FLOOR) + 5
    layout_powers, correlations = _correlate_maps(records["luminance_layout"] - np.float32(LAYOUT_ZERO_LEVEL))
    layout_distances = has_images * _compute_relative_distances(
        layout_powers[0] + layout_powers[1:, None], correlations
    )
    costs = _OUTLINE_WEIGHT * outline_distances + _LAYOUT_WEIGHT * layout_distances + _POSE_WEIGHT * POSE_COSTS
    poses = costs.argmin(axis=1)
    at_best_poses = np.arange(len(poses)), poses

    depth_powers, correlations = _correlate_maps(depths)
    depth_norms = np.sqrt((depth_powers[0] + _DEPTH_POWER_FLOOR) * (depth_powers[1:] + _DEPTH_POWER_FLOOR))
    return Alignments(
        costs=costs[at_best_poses],
        outline_distances=outline_distances[at_best_poses],
        layout_distances=layout_distances[at_best_poses],
        chroma_distances=_compare_chroma(records["chroma_layout"] - np.float32(LAYOUT_ZERO_LEVEL), poses),
        depth_similarities=correlations[at_best_poses] / depth_norms,
        pose_costs=POSE_COSTS[poses],
        layout_power=float(np.log1p(layout_powers[0] / _LAYOUT_POWER_FLOOR)),
    )


def _correlate_maps(polar_maps: Float32Array) -> tuple[Float32Array, Float32Array]:
    """Return the power of every map, and the first one's correlations with the others, shape (others, poses)."""
    spectra = compute_spectra(polar_maps)
    return compute_power(spectra), correlate_spectra(spectra[1:], np.array([spectra[0], spectra[0].conj()]))


def _compute_relative_distances(power_sums: Float32Array, correlations: Float32Array) -> Float32Array:
    """Return a log distance that is 0 for unrelated maps. Two faint maps are neither alike nor different."""
    return np.asarray(np.log(1 - 2 * correlations / (power_sums + _LAYOUT_POWER_FLOOR) + _LAYOUT_DISTANCE_FLOOR))


def _compare_chroma(layouts: Float32Array, poses: NDArray[np.intp]) -> Float32Array:
    """Return the relative distances from the first of ``layouts`` to the others, which ``poses`` rotate onto it."""
    angle_count = layouts.shape[-1]
    shifts = (poses % ANGLE_COUNT) * angle_count // ANGLE_COUNT
    angles = np.arange(angle_count) - shifts[:, None]
    angles = np.where(poses[:, None] < ANGLE_COUNT, angles, -angles) % angle_count
    aligned_layouts = layouts[0][..., angles].transpose(2, 0, 1, 3)
    powers = np.square(layouts).mean(axis=(1, 2, 3))
    return _compute_relative_distances(powers[0] + powers[1:], (aligned_layouts * layouts[1:]).mean(axis=(1, 2, 3)))
