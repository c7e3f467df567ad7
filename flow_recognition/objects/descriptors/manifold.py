"""Nearest-neighbour search among the reference signatures, invariant to rotation in the image plane.

A rotation shifts a signature along its angles, which changes only the phases of its Fourier harmonics. The magnitudes
therefore select a short list for any rotation, and one inverse transform gives a view's distance at every rotation.

A pose is an index into `ROLL_ANGLES_RAD`, plus `ANGLE_COUNT` if the view is mirrored.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.objects.descriptors.signature import ANGLE_COUNT, RING_COUNT

Spectra = NDArray[np.complex64]

HARMONIC_COUNT = 13
SHORT_LIST_LENGTH = 200
ROLL_ANGLES_RAD = (np.arange(ANGLE_COUNT) + ANGLE_COUNT // 2) % ANGLE_COUNT * (2 * np.pi / ANGLE_COUNT) - np.pi
_MAX_ROLL_COST = 2.0
_ROLL_SIGMA_RAD = np.radians(35)
_MIRROR_COST = 0.3
_ROLL_COSTS = _MAX_ROLL_COST * -np.expm1(-0.5 * (ROLL_ANGLES_RAD / _ROLL_SIGMA_RAD) ** 2)
POSE_COSTS = np.concatenate([_ROLL_COSTS, _ROLL_COSTS + _MIRROR_COST]).astype(np.float32)
"""An object is most often seen upright, as in training."""
_KEY_DIMENSION = 32
"""The number of principal components of the magnitudes by which the short list is selected."""
_KEY_DISTANCE_FLOOR = 0.001
_MIRRORED_DEPTH_WEIGHT = 0.5
"""From the opposite side, the outline is a mirror image, but the depth need not be."""
_DEPTH_POWER_FLOOR = 0.03
"""The power of a depth map that is too weak to correlate with anything."""

# Rings are weighted by their area, and higher harmonics more than lower ones.
_RING_WEIGHTS = np.sqrt((np.arange(RING_COUNT) + 0.5) / (RING_COUNT**2 / 2))
_HARMONIC_WEIGHTS = np.r_[1, 2**0.5 * np.arange(2, HARMONIC_COUNT + 1) ** 0.25] / ANGLE_COUNT
_WEIGHTS = np.outer(_RING_WEIGHTS, _HARMONIC_WEIGHTS)
_FORWARD_WEIGHTS = _WEIGHTS.repeat(2, axis=1).astype(np.float32)
_INVERSE_WEIGHTS = (np.r_[1, np.full(HARMONIC_COUNT - 1, 2)] / ANGLE_COUNT / _WEIGHTS).astype(np.float32)

# With so few angles, a matrix product is faster than an FFT.
_PHASORS = np.exp(1j * np.outer(ROLL_ANGLES_RAD, np.arange(HARMONIC_COUNT))).astype(np.complex64)
_DFT_MATRIX = np.ascontiguousarray(_PHASORS.conj().view(np.float32))
_INVERSE_DFT_MATRIX = np.ascontiguousarray(_DFT_MATRIX.T)


def compute_spectra(polar_maps: Float32Array) -> Spectra:
    """Transform shape (..., rings, angles) to weighted harmonics, shape (..., rings, harmonics).

    The squared distance between two spectra is the mean squared difference of the maps, with more weight on detail.
    """
    harmonics = (polar_maps.reshape(-1, ANGLE_COUNT) @ _DFT_MATRIX).reshape(*polar_maps.shape[:-1], -1)
    return np.asarray(harmonics * _FORWARD_WEIGHTS, np.float32).view(np.complex64)


def invert_spectra(spectra: Spectra) -> Float32Array:
    """Return the polar maps of ``spectra``: the inverse of `compute_spectra`, without the highest harmonics."""
    return np.asarray((spectra * _INVERSE_WEIGHTS).view(np.float32) @ _INVERSE_DFT_MATRIX)


def compute_power(spectra: Spectra) -> Float32Array:
    """Return the squared magnitudes of ``spectra``, summed over rings and harmonics."""
    components = spectra.view(np.float32)
    return np.asarray(np.einsum("...rh,...rh->...", components, components))


def compute_outline_distance(first: Float32Array, second: Float32Array) -> float:
    """Return the squared distance between two polar outlines, without aligning their rotations."""
    return float(compute_power(compute_spectra(first - second)))


@dataclass(frozen=True)
class ViewMatches:
    """The short list of reference views for one signature.

    Attributes:
        view_indices: Into the concatenated reference views.
        outline_distances: Squared distances, shape (views, poses).
        depth_similarities: Normalized correlations of the kinetic depths, from -1 to 1, shape (views, poses).
    """

    view_indices: NDArray[np.intp]
    outline_distances: Float32Array
    depth_similarities: Float32Array


class Manifold:
    """A search index of reference signatures."""

    def __init__(self, batches: Iterable[tuple[Float32Array, Float32Array]]) -> None:
        """Index ``batches`` of outlines and depths, each of shape (views, rings, angles)."""
        outline_spectra = []
        depth_spectra = []
        for outlines, depths in batches:
            outline_spectra.append(compute_spectra(outlines))
            depth_spectra.append(compute_spectra(depths))
        self._outline_spectra = np.concatenate(outline_spectra)
        self._depth_spectra = np.concatenate(depth_spectra)
        self._outline_powers = compute_power(self._outline_spectra)
        self._depth_powers = compute_power(self._depth_spectra)

        magnitudes = np.abs(self._outline_spectra).reshape(len(self._outline_spectra), -1)
        self._mean_magnitudes = magnitudes.mean(axis=0)
        magnitudes -= self._mean_magnitudes
        _, eigenvectors = np.linalg.eigh(magnitudes.T @ magnitudes)
        self._key_basis = np.ascontiguousarray(eigenvectors[:, -_KEY_DIMENSION:])
        self._keys = magnitudes @ self._key_basis
        self._key_powers = np.square(self._keys).sum(axis=1)

    def find_matches(self, outline: Float32Array, depth: Float32Array, distance_factors: Float32Array) -> ViewMatches:
        """Return the reference views that are nearest to a signature.

        Args:
            outline: Shape (rings, angles).
            depth: Shape (rings, angles).
            distance_factors: Multiply each reference view's distance when the short list is selected.
        """
        outline_spectrum = compute_spectra(outline)
        depth_spectrum = compute_spectra(depth)
        view_indices = self._select_short_list(outline_spectrum, distance_factors)

        # From the opposite side an object shows its mirror image, so each reference view stands for two.
        outline_queries = np.array([outline_spectrum, outline_spectrum.conj()])
        outline_correlations = correlate_spectra(self._outline_spectra[view_indices], outline_queries)
        outline_power = np.vdot(outline_spectrum, outline_spectrum).real
        distances = self._outline_powers[view_indices, None] + outline_power - 2 * outline_correlations

        depth_queries = np.array([depth_spectrum, depth_spectrum.conj() * _MIRRORED_DEPTH_WEIGHT])
        depth_correlations = correlate_spectra(self._depth_spectra[view_indices], depth_queries)
        depth_power = np.vdot(depth_spectrum, depth_spectrum).real + _DEPTH_POWER_FLOOR
        norms = np.sqrt((self._depth_powers[view_indices, None] + _DEPTH_POWER_FLOOR) * depth_power)
        return ViewMatches(view_indices, np.maximum(distances, 0), depth_correlations / norms)

    def align_outlines(self, view_indices: NDArray[np.intp], poses: NDArray[np.intp]) -> Spectra:
        """Return the outline spectra of the given views, each rotated and mirrored by its pose."""
        spectra = self._outline_spectra[view_indices] * _PHASORS[poses % ANGLE_COUNT, None]
        np.conjugate(spectra, out=spectra, where=(poses >= ANGLE_COUNT)[:, None, None])
        return np.asarray(spectra)

    def _select_short_list(self, outline_spectrum: Spectra, distance_factors: Float32Array) -> NDArray[np.intp]:
        key = (np.abs(outline_spectrum).ravel() - self._mean_magnitudes) @ self._key_basis
        key_distances = self._key_powers - 2 * (self._keys @ key) + (key @ key + np.float32(_KEY_DISTANCE_FLOOR))
        costs = key_distances * distance_factors
        return np.argpartition(costs, min(SHORT_LIST_LENGTH, len(costs) - 1))[:SHORT_LIST_LENGTH]


def correlate_spectra(references: Spectra, queries: Spectra) -> Float32Array:
    """Return the circular cross-correlations of all pairs, shape (references, queries * angles)."""
    products = references.transpose(2, 0, 1) @ queries.conj().transpose(2, 1, 0)
    cross_spectra = np.ascontiguousarray(products.transpose(1, 2, 0))
    correlations = cross_spectra.view(np.float32).reshape(-1, 2 * HARMONIC_COUNT) @ _INVERSE_DFT_MATRIX
    return np.asarray(correlations).reshape(len(references), -1)
