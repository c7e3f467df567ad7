"""The spatio-temporal model of one event (Black 1999, section 3)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from flow_recognition.common.array_types import Float32Array

_MIN_STROKE_NET_FRACTION = 0.25


@dataclass(frozen=True)
class MotionModel:
    """The paper's model mu: basis flows b, and the trajectory tau of their coefficients from phase 0 to phase 1.

    The flows cover a window with the event model's aspect ratio. The unit of length is the window's *extent*, the
    square root of its area.
    """

    label: str
    cyclic: bool
    """Whether the event repeats, as a gait does. Otherwise it is a one-shot event."""
    mirror_invariant: bool
    """Whether the mirror image is the same event."""
    duration: float
    """Seconds that the event, or one cycle, takes at rate 1."""
    rate_spread: float
    """The standard deviation of the logarithm of the rate."""
    extent: float
    """The window's extent at scale 1, in image heights."""
    box: tuple[float, float]
    """The width and height of the reported box, in extents."""
    velocity: tuple[float, float]
    """The velocity of the window at rate 1, in extents per second."""
    example_count: int
    """The number of training instances."""
    mask: Float32Array
    """Shape (side, side): 1 where the basis flows are defined, otherwise 0."""
    basis: Float32Array
    """Shape (flows, 2, side, side), with the x component first; orthonormal."""
    trajectory: Float32Array
    """Shape (knots, flows): the coefficients at evenly spaced phases, both ends included, in extents per second."""
    explained_energy_fraction: float
    """The fraction of the training flow's energy that the basis explains."""
    is_elastic: bool = False
    """Whether the filter lets a one-shot event skip its beginning or its end, and depart from its phase order.

    People abbreviate a stroke, and perform it in many ways. Other events are told apart by their whole course.
    """
    max_surround_coupling: float | None = None
    """An event with a higher `compute_surround_coupling` is dropped as part of another motion. None for no limit."""

    @property
    def translation_flow(self) -> Float32Array:
        """The flow that stabilization removed, with shape (2, side, side): the window's velocity, within the mask."""
        return np.array(self.velocity, np.float32)[:, None, None] * self.mask

    @property
    def is_stroke(self) -> bool:
        """Whether the event ends in another posture than it began in: its flow mostly does not cancel over time."""
        flows = self.reconstruct_flow(self.trajectory)
        net_distance = np.linalg.norm(flows.sum(axis=0), axis=0).sum()
        total_distance = np.linalg.norm(flows, axis=1).sum()
        return not self.cyclic and bool(net_distance > _MIN_STROKE_NET_FRACTION * total_distance)

    def interpolate_coefficients(self, phase: ArrayLike) -> Float32Array:
        """Return the linearly interpolated coefficients a(phi) of section 4, with shape (*phase.shape, flows).

        At a negative phase, a one-shot event has zero coefficients and a cyclic one wraps around.
        """
        phase = np.mod(phase, 1) if self.cyclic else np.asarray(phase)
        knots = np.linspace(0, 1, len(self.trajectory))
        columns = [np.interp(phase, knots, column, left=0) for column in self.trajectory.T]
        return np.stack(columns, axis=-1).astype(np.float32)

    def reconstruct_flow(self, coefficients: Float32Array) -> Float32Array:
        """Return the stabilized flow u = sum_i a_i b_i, with shape (..., 2, side, side)."""
        return np.tensordot(coefficients, self.basis, 1)


def mirror_flow(flow: Float32Array) -> Float32Array:
    """Return the left-right mirror image of ``flow``, which has shape (..., 2, rows, columns)."""
    component_signs = np.array([-1, 1], np.float32)[:, None, None]
    return flow[..., ::-1] * component_signs
