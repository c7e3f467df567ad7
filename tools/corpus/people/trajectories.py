"""Trajectories on the ground."""

from dataclasses import dataclass

import numpy as np

from flow_recognition.common.array_types import Float64Array


@dataclass(frozen=True)
class Trajectory:
    """A circular arc or a straight line, parameterized by arc length.

    Attributes:
        origin_xy: The position at arc length 0 and time 0.
        heading: At the origin, in radians anticlockwise from +y.
        speed_m_s: The mean speed.
        curvature: In radians per metre.
    """

    origin_xy: Float64Array
    heading: float
    speed_m_s: float = 0.0
    curvature: float = 0.0

    def compute_headings(self, distances: Float64Array) -> Float64Array:
        """Return the headings at the arc lengths `distances`."""
        return self.heading + self.curvature * distances

    def compute_positions(
        self, distances: Float64Array, right_offsets: Float64Array | float = 0.0, heights: Float64Array | float = 0.0
    ) -> Float64Array:
        """Return world points of shape (*distances.shape, 3), `right_offsets` to the right of the arc."""
        headings = self.compute_headings(distances)
        chord_headings = (self.heading + headings) / 2
        chord_lengths = distances * np.sinc(self.curvature * distances / (2 * np.pi))
        positions = np.empty((*distances.shape, 3))
        positions[..., 0] = (
            self.origin_xy[0] - chord_lengths * np.sin(chord_headings) + right_offsets * np.cos(headings)
        )
        positions[..., 1] = (
            self.origin_xy[1] + chord_lengths * np.cos(chord_headings) + right_offsets * np.sin(headings)
        )
        positions[..., 2] = heights
        return positions
