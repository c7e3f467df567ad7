"""The state that gestures share: a timeline, the region in view and personal habits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from flow_recognition.common.array_types import Float64Array
from tools.corpus.hands.anatomy import HandShape
from tools.corpus.hands.timeline import (
    ANGLES,
    OTHER_LABEL,
    POSITION,
    SIDE_SIGNS,
    Timeline,
    blend_shape,
    create_pose,
)

# Wrist positions in the arm frame.
HANGING_WRIST_M = (0.23, 0.05, -0.55)
LAP_WRIST_M = (0.14, 0.24, -0.44)
DESK_WRIST_M = (0.16, 0.3, -0.32)


@dataclass(frozen=True)
class Workspace:
    """The wrist positions at which a hand is in view, in the frame of the right arm.

    Attributes:
        centre: Shape (3,).
        half_width_m: The lateral extent.
        half_height_m: The vertical extent.
        camera_position: Shape (3,).
    """

    centre: Float64Array
    half_width_m: float
    half_height_m: float
    camera_position: Float64Array


@dataclass(frozen=True)
class Performer:
    """A person who appends gestures to `timeline`.

    Attributes:
        tempo: Scales durations: 1 is an ordinary user, and 2 is a slow demonstration.
    """

    rng: np.random.Generator
    timeline: Timeline
    workspace: Workspace
    tempo: float

    def sample_duration(self, min_s: float, max_s: float) -> float:
        """Return a duration in the given range, scaled by the tempo."""
        return self.tempo * self.rng.uniform(min_s, max_s)

    def sample_wrist(self, side: int, outward: float | None = None) -> Float64Array:
        """Return a wrist position in view. `outward` runs from -1 to 1 over the width of the workspace."""
        rng = self.rng
        if outward is None:
            outward = rng.uniform(0.05, 0.7)
        position = self.workspace.centre * (SIDE_SIGNS[side], 1, 1)
        position[0] += outward * self.workspace.half_width_m
        position[1] += rng.uniform(-0.05, 0.05)
        position[2] += rng.triangular(-1, 0, 1) * self.workspace.half_height_m
        return position

    def sample_push(self, side: int, position: Float64Array, distance_m: float) -> Float64Array:
        """Return a displacement from the wrist `position`, between straight ahead and toward the camera."""
        direction = self.workspace.camera_position * (SIDE_SIGNS[side], 1, 1) - position - (0, 0, 0.09)
        direction /= np.linalg.norm(direction)
        direction[::2] *= self.rng.uniform(0.4, 1.1)
        direction += self.rng.normal(0, 0.1, 3)
        return distance_m * direction

    def choose_shape(self, *shapes: HandShape) -> HandShape:
        """Return one of `shapes`."""
        return shapes[self.rng.integers(len(shapes))]

    def perturb(self, pose: Float64Array, angle_deg: float = 8) -> Float64Array:
        """Return `pose` with noise of `angle_deg` on its angles, and a slightly relaxed hand."""
        result = blend_shape(pose, HandShape.RELAXED, 0.25 * self.rng.random() ** 2)
        result[ANGLES] += self.rng.normal(0, angle_deg, 4)
        return result

    def move(self, sides: Sequence[int], pose: Float64Array, duration_s: float, label: str = OTHER_LABEL) -> None:
        """Move to `pose` in one labelled stroke."""
        start_time = self.timeline.time
        self.timeline.move(sides, pose, duration_s)
        self.timeline.label_since(label, sides, start_time)

    def hold(self, min_s: float, max_s: float) -> None:
        """Stay still for a duration in the given range."""
        self.timeline.time += self.rng.uniform(min_s, max_s)

    def prepare(self, sides: Sequence[int], pose: Float64Array) -> None:
        """Raise the hands to the first pose of a gesture, and pause."""
        self.move(sides, pose, self.rng.uniform(0.45, 0.9))
        self.hold(-0.1, 0.45 * self.tempo**1.5)

    def lower(self, sides: Sequence[int]) -> None:
        """Return the hands to rest."""
        self.move(sides, self.timeline.rest_poses[sides[0]], self.rng.uniform(0.5, 1))


def sample_rest_poses(rng: np.random.Generator, wrist_position: Sequence[float]) -> Float64Array:
    """Return the poses of two arms that rest near `wrist_position`, with shape (2, POSE_SIZE)."""
    is_hanging = wrist_position == HANGING_WRIST_M
    roll = rng.uniform(50, 95) if is_hanging else rng.uniform(0, 50)
    pose = create_pose(wrist_position, HandShape.RELAXED, roll=roll, pitch=-50 * is_hanging, alignment=0.9)
    poses = np.stack([pose, pose])
    poses[:, POSITION] += rng.normal(0, (0.02, 0.025, 0.01), (2, 3))
    return poses
