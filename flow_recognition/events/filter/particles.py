"""The weighted sample (particle) set that represents the posterior, and its resampling (Black 1999, section 5)."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numba import njit
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array, Float64Array, IndexArray

MIN_DIVISOR = 1e-300
"""Lower bound on a sum of weights that is used as a divisor."""
_GROUP_MASS_EPSILON = 1e-30


class StateIndex(IntEnum):
    """The rows of the state matrix.

    The first seven are the paper's state s = (mu, p, zeta, rho, alpha, phi). The velocity, the facing and the scale
    rate extend it, and the last three record the history of a sample.
    """

    MODEL = 0
    """mu: the index of the motion model."""
    X = 1
    Y = 2
    """p: the centre of the window, in source pixels."""
    EXTENT = 3
    """zeta: the scale, as the square root of the window's area in source pixels."""
    RATE = 4
    """rho: the speed of the phase, relative to the motion model's."""
    AMPLITUDE = 5
    """alpha: the gain on the flow coefficients."""
    PHASE = 6
    """phi: the position in the event, from 0 to 1."""
    VX = 7
    VY = 8
    """The velocity of the window, in source pixels per second."""
    FACING = 9
    """1 as trained, -1 mirrored."""
    SCALE_RATE = 10
    """The growth of the log extent per second, as when the subject or the camera approaches."""
    AGE = 11
    """Seconds since the event began."""
    ORIGIN = 12
    """The index of the renewal state from which the sample was born; see `FixedLagSmoother`."""
    FIT = 13
    """The running mean of the single-frame probability of the sample's event."""


# Numba kernels need the row indices as plain integers.
MODEL = int(StateIndex.MODEL)
X = int(StateIndex.X)
Y = int(StateIndex.Y)
EXTENT = int(StateIndex.EXTENT)
RATE = int(StateIndex.RATE)
AMPLITUDE = int(StateIndex.AMPLITUDE)
PHASE = int(StateIndex.PHASE)
VX = int(StateIndex.VX)
VY = int(StateIndex.VY)
FACING = int(StateIndex.FACING)
SCALE_RATE = int(StateIndex.SCALE_RATE)
AGE = int(StateIndex.AGE)
ORIGIN = int(StateIndex.ORIGIN)
FIT = int(StateIndex.FIT)
STATE_DIM = len(StateIndex)


@dataclass(frozen=True)
class Samples:
    """A weighted sample set: the pairs (s, pi) of the paper.

    Attributes:
        state: Shape (STATE_DIM, samples); the rows are those of `StateIndex`.
        weights: Shape (samples,). In a posterior they sum to the probability that any event is in progress.
    """

    state: Float32Array
    weights: Float64Array

    @classmethod
    def empty(cls) -> "Samples":
        """Return a set without samples."""
        return cls(np.zeros((STATE_DIM, 0), np.float32), np.zeros(0))

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def motion_indices(self) -> IndexArray:
        """The motion model index of every sample."""
        return np.asarray(self.state[MODEL], np.int64)

    def select(self, mask: NDArray[np.bool_]) -> "Samples":
        """Return a copy of the samples for which ``mask`` is true."""
        indices = np.flatnonzero(mask)
        return Samples(_gather_columns(self.state, indices), self.weights[indices])

    def concatenate(self, other: "Samples") -> "Samples":
        """Return these samples followed by those of ``other``, with unchanged weights."""
        state = np.concatenate([self.state, other.state], axis=1)
        weights = np.concatenate([self.weights, other.weights])
        return Samples(state, weights)

    def resample(self, sample_count: int, offset: float) -> "Samples":
        """Return ``sample_count`` equally weighted samples with the same total weight, by systematic resampling.

        Args:
            sample_count: Size of the result. The result is empty if the total weight is zero.
            offset: A uniform variate in [0, 1).
        """
        total_weight = self.weights.sum()
        if not total_weight > 0:
            return Samples.empty()
        indices = resample_systematic(self.weights, sample_count, offset)
        return Samples(_gather_columns(self.state, indices), np.full(sample_count, total_weight / sample_count))

    def resample_tempered(self, sample_count: int, offset: float, groups: IndexArray, exponent: float) -> "Samples":
        """Resample so that the sample count of a group is proportional to its weight raised to ``exponent``.

        With an exponent below 1, a hypothesis that is improbable for a while keeps enough samples to recover. The
        importance weights of the result compensate, so it represents the same distribution.

        Args:
            sample_count: Size of the result. The result is empty if the total weight is zero.
            offset: A uniform variate in [0, 1).
            groups: The group index of every sample.
            exponent: The tempering exponent, in (0, 1].
        """
        group_masses = np.bincount(groups, self.weights) + _GROUP_MASS_EPSILON
        group_factors = group_masses ** (exponent - 1)
        tempered_weights = self.weights * group_factors[groups]
        tempered_total = tempered_weights.sum()
        if not tempered_total > 0:
            return Samples.empty()
        indices = resample_systematic(tempered_weights, sample_count, offset)
        weight_by_group = tempered_total / sample_count / group_factors
        return Samples(_gather_columns(self.state, indices), weight_by_group[groups[indices]])

    def compute_group_means(self, groups: IndexArray, group_count: int) -> tuple[Float64Array, Float64Array]:
        """Return the total weight and the expected state of every group.

        Args:
            groups: The group index of every sample, below ``group_count``.
            group_count: The number of groups.

        Returns:
            Masses of shape (groups,), and states of shape (STATE_DIM, groups) that are zero where the mass is zero.
        """
        masses = np.asarray(np.bincount(groups, self.weights, group_count), np.float64)
        sums = _sum_weighted_states(self.state, self.weights, groups, group_count)
        return masses, sums.T / np.maximum(masses, MIN_DIVISOR)


@njit(cache=True, nogil=True)
def resample_systematic(weights: Float64Array, sample_count: int, offset: float) -> IndexArray:
    """Return ``sample_count`` indices by systematic resampling of ``weights``.

    Args:
        weights: Non-negative, with a positive sum. They need not be normalized.
        sample_count: The number of indices to draw.
        offset: A uniform variate in [0, 1).
    """
    # Write every index at the first output position that it owns, then fill forward: no branch depends on the data.
    indices = np.zeros(sample_count + 1, np.int64)
    samples_per_weight = sample_count / weights.sum()
    cumulative_weight = 0.0
    last_positive_index = 0
    for index in range(len(weights)):
        last_positive_index = index if weights[index] > 0 else last_positive_index
        first_position = int(np.ceil(cumulative_weight * samples_per_weight - offset))
        indices[min(first_position, sample_count)] = last_positive_index
        cumulative_weight += weights[index]
    for position in range(1, sample_count):
        indices[position] = max(indices[position], indices[position - 1])
    return indices[:sample_count]


@njit(cache=True, nogil=True)
def _gather_columns(state: Float32Array, indices: IndexArray) -> Float32Array:
    """Return ``state[:, indices]`` as a C-contiguous array."""
    result = np.empty((STATE_DIM, len(indices)), np.float32)
    for row in range(STATE_DIM):
        for column in range(len(indices)):
            result[row, column] = state[row, np.uint64(indices[column])]
    return result


@njit(cache=True, nogil=True, fastmath=True)
def _sum_weighted_states(
    state: Float32Array, weights: Float64Array, groups: IndexArray, group_count: int
) -> Float64Array:
    """Return the weighted sum of the states in every group, with shape (groups, STATE_DIM)."""
    sums = np.zeros((group_count, STATE_DIM))
    for index in range(len(weights)):
        group = np.uint64(groups[index])
        for row in range(STATE_DIM):
            sums[group, row] += weights[index] * state[row, index]
    return sums
