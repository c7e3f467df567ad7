"""Keyframed arm motion, as a sum of minimum-jerk submovements and oscillations.

A pose is a vector in the arm frame: its origin is between the shoulders, and its axes point outward (to the side of
that arm), forward and up. So one pose describes mirror images for the two arms. Positions are in metres for a person of
average size.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from flow_recognition.common.array_types import Float64Array
from tools.corpus.hands.anatomy import HandShape

OUTWARD = 0
FORWARD = 1
UP = 2
ROLL = 3
PITCH = 4
TILT = 5
YAW = 6
ALIGNMENT = 7
ELBOW_LIFT = 8
POSITION = slice(0, 3)
ANGLES = slice(3, 7)
SHAPE_WEIGHTS = slice(9, None)
POSE_SIZE = 9 + len(HandShape)

RIGHT = 0
LEFT = 1
BOTH_SIDES = (RIGHT, LEFT)
SIDE_SIGNS = (1, -1)
OTHER_LABEL = "other"


def create_pose(
    position: ArrayLike,
    shape: HandShape,
    *,
    roll: float = 0,
    pitch: float = 0,
    tilt: float = 0,
    yaw: float = 0,
    alignment: float = 0,
    elbow_lift: float = 0.2,
) -> Float64Array:
    """Return a pose vector. With all angles 0, the fingers point forward and the palm faces down.

    Args:
        position: Of the wrist.
        shape: Of the hand.
        roll: In degrees, about the fingers: 90 turns the thumb up. The angles apply in the order of the arguments.
        pitch: 90 turns the fingers up.
        tilt: About the forward axis: upright fingers lean outward.
        yaw: About the vertical axis: fingers that point forward turn inward.
        alignment: From 0 to 1: the fraction by which the fingers then turn to the direction of the forearm.
        elbow_lift: 0 keeps the elbow below the arm, and 1 turns it 45 degrees outward.
    """
    pose = np.zeros(POSE_SIZE)
    pose[POSITION] = position
    pose[ANGLES] = (roll, pitch, tilt, yaw)
    pose[ALIGNMENT] = alignment
    pose[ELBOW_LIFT] = elbow_lift
    pose[SHAPE_WEIGHTS][shape] = 1
    return pose


def offset_pose(pose: Float64Array, offsets: dict[int, float]) -> Float64Array:
    """Return a copy of `pose` with `offsets` added, by channel index."""
    result = pose.copy()
    for channel, offset in offsets.items():
        result[channel] += offset
    return result


def blend_shape(pose: Float64Array, shape: HandShape, weight: float = 1) -> Float64Array:
    """Return a copy of `pose` whose hand shape is blended toward `shape` by `weight`."""
    result = pose.copy()
    result[SHAPE_WEIGHTS] *= 1 - weight
    result[SHAPE_WEIGHTS][shape] += weight
    return result


def compute_minimum_jerk(progress: Float64Array) -> Float64Array:
    """Return the minimum-jerk displacement, from 0 to 1, at the normalized times `progress`."""
    progress = np.clip(progress, 0, 1)
    return progress**3 * (10 - 15 * progress + 6 * progress**2)


class Stroke(NamedTuple):
    """A labelled interval. Its phase interpolates `phases` linearly over `times`. `sides[0]` is the gesturing hand."""

    label: str
    sides: Sequence[int]
    times: Sequence[float]
    phases: Sequence[float]


class Grasp(NamedTuple):
    """An interval in which a hand carries an object."""

    side: int
    start_time: float
    end_time: float


@dataclass(frozen=True)
class _Submovement:
    side: int
    start_time: float
    duration_s: float
    displacement: Float64Array
    time_exponents: Float64Array

    def evaluate(self, times: Float64Array) -> Float64Array:
        progress = np.clip((times - self.start_time) / self.duration_s, 0, 1)
        return self.displacement * compute_minimum_jerk(progress[:, None] ** self.time_exponents)


@dataclass(frozen=True)
class _Oscillation:
    side: int
    start_time: float
    duration_s: float
    frequency_hz: float
    sine_amplitudes: Float64Array
    cosine_amplitudes: Float64Array
    decay: float

    def evaluate(self, times: Float64Array) -> Float64Array:
        elapsed = times - self.start_time
        ramp_s = 0.3 / self.frequency_hz
        envelope = compute_minimum_jerk(elapsed / ramp_s) * compute_minimum_jerk((self.duration_s - elapsed) / ramp_s)
        envelope *= 1 - self.decay * (elapsed / self.duration_s - 0.5)
        angles = 2 * np.pi * self.frequency_hz * elapsed
        sine_term = np.outer(envelope * np.sin(angles), self.sine_amplitudes)
        return sine_term + np.outer(envelope * np.cos(angles), self.cosine_amplitudes)


class Timeline:
    """The motion of both arms. Every command starts at `time` and advances it.

    Attributes:
        time: The cursor, in seconds.
        rest_poses: Shape (2, POSE_SIZE): where the arms start.
        strokes: The labelled intervals.
        grasps: The intervals in which objects are carried.
    """

    def __init__(self, rng: np.random.Generator, rest_poses: Float64Array) -> None:
        self.time = 0.0
        self.rest_poses = rest_poses
        self.strokes: list[Stroke] = []
        self.grasps: list[Grasp] = []
        self._rng = rng
        self._poses = rest_poses.copy()
        self._components: list[_Submovement | _Oscillation] = []

    def move(self, sides: Sequence[int], pose: Float64Array, duration_s: float) -> None:
        """Move the arms `sides` to `pose`, with a skewed velocity profile and sometimes an overshoot."""
        rng = self._rng
        skew = rng.uniform(0.8, 1.15)
        for side in sides:
            # The channels are not synchronous, which curves the path.
            exponents = skew * rng.lognormal(0, 0.12, POSE_SIZE)
            exponents[SHAPE_WEIGHTS] = skew * rng.uniform(0.7, 1.2)
            displacement = pose - self._poses[side]
            overshoot = np.zeros(POSE_SIZE)
            overshoot[:ALIGNMENT] = displacement[:ALIGNMENT] * max(rng.uniform(-0.06, 0.07), 0)
            self._components.append(_Submovement(side, self.time, duration_s, displacement + overshoot, exponents))
            self._components.append(_Submovement(side, self.time + 0.75 * duration_s, 0.4, -overshoot, exponents))
            self._poses[side] = pose
        self.time += duration_s

    def oscillate(
        self,
        sides: Sequence[int],
        frequency_hz: float,
        cycle_count: float,
        sine_amplitudes: dict[int, float],
        cosine_amplitudes: dict[int, float] | None = None,
    ) -> None:
        """Oscillate the arms `sides` about their poses, with amplitudes by channel index."""
        duration_s = cycle_count / frequency_hz
        sines = offset_pose(np.zeros(POSE_SIZE), sine_amplitudes)
        cosines = offset_pose(np.zeros(POSE_SIZE), cosine_amplitudes or {})
        for side in sides:
            decay = self._rng.uniform(-0.3, 0.6)
            self._components.append(_Oscillation(side, self.time, duration_s, frequency_hz, sines, cosines, decay))
        self.time += duration_s

    def label_since(self, label: str, sides: Sequence[int], start_time: float) -> None:
        """Label the interval from `start_time` to the cursor, with a linear phase."""
        self.strokes.append(Stroke(label, sides, (start_time, self.time), (0, 1)))

    def evaluate(self, times: Float64Array) -> Float64Array:
        """Return the poses at `times`, with shape (2, times, POSE_SIZE)."""
        poses = np.repeat(self.rest_poses[:, None], len(times), axis=1)
        for component in self._components:
            poses[component.side] += component.evaluate(times)
        return poses
