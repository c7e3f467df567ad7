"""A joint trajectory, and the spline that `joint_trajectory_controller` interpolates through its points."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import BPoly

from flow_recognition.common.array_types import Float64Array
from flow_recognition.teaching.viewpoints.sweeps import Sweep

_SUBDIVISION_COUNT = 8
"""Pieces per spline segment. More pieces give tighter bounds."""


class TrajectoryBounds(NamedTuple):
    """Conservative bounds per joint over a whole trajectory, including the spline between its points."""

    min_position: Float64Array
    max_position: Float64Array
    max_speed: Float64Array
    max_acceleration: Float64Array


@dataclass(frozen=True, eq=False)
class JointSpaceTrajectory:
    """One goal for a trajectory controller: a transit or a sweep, from rest to rest.

    Attributes:
        times: Seconds from the start, shape (points,). The first is 0.
        positions: Shape (points, joints), with columns in the order of `joint_names`. So are the two derivatives.
        sweep: The camera motion in the object's frame, or None for a transit. A reversed sweep has a negative speed.
        constant_speed_interval: The times between which a sweep's camera has constant speed.
        is_for_turntable: Whether the trajectory is for the turntable's controller instead of the arm's.
    """

    joint_names: tuple[str, ...]
    times: Float64Array
    positions: Float64Array
    velocities: Float64Array
    accelerations: Float64Array
    sweep: Sweep | None = None
    constant_speed_interval: tuple[float, float] | None = None
    is_for_turntable: bool = False

    @property
    def duration(self) -> float:
        """The time of the last point, in seconds."""
        return float(self.times[-1])

    @property
    def start_positions(self) -> dict[str, float]:
        """The first point's positions, by joint name."""
        return dict(zip(self.joint_names, self.positions[0].tolist(), strict=True))

    @property
    def end_positions(self) -> dict[str, float]:
        """The last point's positions, by joint name."""
        return dict(zip(self.joint_names, self.positions[-1].tolist(), strict=True))

    def sample(self, time: ArrayLike, derivative: int = 0) -> Float64Array:
        """Return positions (`derivative` 0), velocities (1) or accelerations (2) at one time or at an array of times.

        Times outside the trajectory are clamped to its ends.
        """
        return np.asarray(self.spline(np.clip(time, self.times[0], self.times[-1]), derivative))

    def sample_positions(self, time: float) -> dict[str, float]:
        """Return the positions at `time`, by joint name."""
        return dict(zip(self.joint_names, self.sample(time).tolist(), strict=True))

    @cached_property
    def spline(self) -> BPoly:
        """The quintic spline that `joint_trajectory_controller` uses for points with accelerations, in Bézier form."""
        durations = np.diff(self.times)[:, None]
        starts = self.positions[:-1]
        ends = self.positions[1:]
        start_velocity_terms = self.velocities[:-1] * durations / 5
        end_velocity_terms = self.velocities[1:] * durations / 5
        start_acceleration_terms = self.accelerations[:-1] * durations**2 / 20
        end_acceleration_terms = self.accelerations[1:] * durations**2 / 20
        control_points = [
            starts,
            starts + start_velocity_terms,
            starts + 2 * start_velocity_terms + start_acceleration_terms,
            ends - 2 * end_velocity_terms + end_acceleration_terms,
            ends - end_velocity_terms,
            ends,
        ]
        return BPoly(np.array(control_points), self.times)

    @cached_property
    def bounds(self) -> TrajectoryBounds:
        """Bounds by the convex hull property of Bézier curves. The control points of short pieces lie close to them."""
        control_points = np.einsum("pij,jsk->ipsk", _SUBDIVISION_MATRICES, self.spline.c)
        piece_durations = np.diff(self.times)[:, None] / _SUBDIVISION_COUNT
        velocities = 5 * np.diff(control_points, 1, 0) / piece_durations
        accelerations = 20 * np.diff(control_points, 2, 0) / piece_durations**2
        reduced_axes = (0, 1, 2)  # Control point, piece and segment.
        return TrajectoryBounds(
            min_position=control_points.min(reduced_axes),
            max_position=control_points.max(reduced_axes),
            max_speed=np.abs(velocities).max(reduced_axes),
            max_acceleration=np.abs(accelerations).max(reduced_axes),
        )

    def compute_sample_times(self, min_samples_per_segment: int, max_joint_step: float) -> Float64Array:
        """Return times that include every point, between which no joint moves more than `max_joint_step`."""
        travel_bounds = np.diff(self.times) * self.bounds.max_speed.max()
        sample_counts = np.maximum(min_samples_per_segment, np.ceil(travel_bounds / max_joint_step)).astype(int)
        segment_times = [
            np.linspace(self.times[index], self.times[index + 1], sample_count, endpoint=False)
            for index, sample_count in enumerate(sample_counts)
        ]
        return np.concatenate([*segment_times, self.times[-1:]])


def _compute_subdivision_matrices() -> Float64Array:
    """Return the matrices from a quintic's control points to those of its pieces, shape (pieces, 6, 6)."""
    basis = BPoly(np.eye(6)[:, None], [0, 1])
    nodes = np.linspace(0, 1, 6)
    return np.array(
        [
            np.linalg.solve(basis(nodes), basis((piece_index + nodes) / _SUBDIVISION_COUNT))
            for piece_index in range(_SUBDIVISION_COUNT)
        ]
    )


_SUBDIVISION_MATRICES = _compute_subdivision_matrices()
