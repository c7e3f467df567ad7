"""The kinematics that turn poses in the arm frame into world joint positions."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from flow_recognition.common.array_types import Float64Array
from tools.corpus.hands.anatomy import HandAnatomy, compute_hand_joints
from tools.corpus.hands.timeline import (
    ALIGNMENT,
    ANGLES,
    ELBOW_LIFT,
    PITCH,
    POSITION,
    ROLL,
    SHAPE_WEIGHTS,
    SIDE_SIGNS,
    TILT,
    YAW,
)
from tools.corpus.people.appearance import Person
from tools.corpus.people.skeleton import Skeleton, clamp_to_reach, create_rotation, normalize_vectors, solve_two_link
from tools.corpus.people.stances import sample_smooth_noise

_REFERENCE_ARM_LENGTH_M = 0.55
_FINGER_REACH_M = 0.13  # Beyond the wrist, for partly flexed fingers that point forward.
_CAMERA_CLEARANCE_M = 0.21
_SATURATION_RANGE_M = 0.1
_SHOULDER_GAINS = np.array([0.05, 0.09, 0.05])  # The fraction of the wrist's displacement that the shoulder follows.


class ArmMotion(NamedTuple):
    """One arm in world coordinates.

    Attributes:
        shoulders: Shape (samples, 3).
        elbows: Shape (samples, 3).
        hand_joints: Shape (samples, 21, 3).
        hand_axes: Shape (samples, 3, 3).
        hand_shapes: Shape (samples,): the dominant `HandShape`.
    """

    shoulders: Float64Array
    elbows: Float64Array
    hand_joints: Float64Array
    hand_axes: Float64Array
    hand_shapes: np.ndarray

    def select(self, samples: slice) -> "ArmMotion":
        """Return the motion in `samples`."""
        return ArmMotion(*(values[samples] for values in self))


def compute_arm_scale(person: Person) -> float:
    """Return the factor from positions in the arm frame to metres."""
    return (person.upper_arm_length_m + person.forearm_length_m) / _REFERENCE_ARM_LENGTH_M


def add_tremor(rng: np.random.Generator, poses: Float64Array, times: Float64Array) -> None:
    """Add slow drift and physiological tremor to `poses`, of shape (times, channels), in place."""
    gain = rng.uniform(0.3, 1.5)
    for channel in range(ANGLES.stop):
        amplitude = 0.003 if channel < POSITION.stop else 1.3
        noise = sample_smooth_noise(rng, times, 0.45) + 0.12 * sample_smooth_noise(rng, times, 4)
        poses[:, channel] += gain * amplitude * noise


def solve_arm(
    person: Person,
    anatomy: HandAnatomy,
    skeleton: Skeleton,
    frame_indices: np.ndarray,
    side: int,
    poses: Float64Array,
    camera_positions: Float64Array,
) -> ArmMotion:
    """Return the motion of the arm `side`.

    Args:
        person: Gives the arm's lengths.
        anatomy: Gives the hand's proportions.
        skeleton: Gives the torso's motion.
        frame_indices: Shape (samples,): the frame of `skeleton` and `camera_positions` for every pose.
        side: 0 for the right arm, and 1 for the left.
        poses: Shape (samples, channels).
        camera_positions: Shape (frames, 3). The hand stops short of the camera.
    """
    arm_axes = skeleton.torso_rotation[frame_indices] * (SIDE_SIGNS[side], 1, 1)
    origins = skeleton.shoulders[frame_indices].mean(axis=1)
    hand_axes = _compute_hand_axes(poses)
    wrists = poses[:, POSITION] * compute_arm_scale(person)

    camera_offsets = np.einsum("ni,nij->nj", camera_positions[frame_indices] - origins, arm_axes)
    limits = np.linalg.norm(camera_offsets, axis=-1) - _CAMERA_CLEARANCE_M
    extents = wrists[:, 1] + _FINGER_REACH_M * np.maximum(hand_axes[:, 1, 1], 0) ** 2
    excess = np.maximum(extents - limits + _SATURATION_RANGE_M, 0)
    wrists[:, 1] -= excess - _SATURATION_RANGE_M * np.tanh(excess / _SATURATION_RANGE_M)

    reach_m = person.upper_arm_length_m + person.forearm_length_m
    shoulders = np.array([person.shoulder_half_width_m, 0, 0])
    shoulders = shoulders + _SHOULDER_GAINS * (wrists - shoulders + (0, 0, 0.7 * reach_m))
    wrists = clamp_to_reach(shoulders, wrists, 0.99 * reach_m)
    pole_directions = np.tile([0.1, -0.3, -1.0], (len(poses), 1))
    pole_directions[:, 0] += poses[:, ELBOW_LIFT]
    # The elbow of a hanging arm points backward.
    pole_directions[:, 1] -= 3 * np.maximum(-wrists[:, 2] / reach_m - 0.4, 0)
    elbows = solve_two_link(shoulders, wrists, person.upper_arm_length_m, person.forearm_length_m, pole_directions)
    hand_axes = arm_axes @ _align_fingers(hand_axes, normalize_vectors(wrists - elbows), poses[:, ALIGNMENT])

    world_points = origins + np.einsum("nij,knj->kni", arm_axes, np.stack([shoulders, elbows, wrists]))
    shape_weights = poses[:, SHAPE_WEIGHTS]
    hand_joints = compute_hand_joints(anatomy, world_points[2], hand_axes, shape_weights)
    return ArmMotion(world_points[0], world_points[1], hand_joints, hand_axes, shape_weights.argmax(axis=1))


def _compute_hand_axes(poses: Float64Array) -> Float64Array:
    angles = np.radians(poses)
    zeros = np.zeros(len(poses))
    return create_rotation(angles[:, YAW], 0, angles[:, TILT]) @ create_rotation(
        zeros, angles[:, PITCH], angles[:, ROLL]
    )


def _align_fingers(hand_axes: Float64Array, forearm_directions: Float64Array, fractions: Float64Array) -> Float64Array:
    """Return `hand_axes`, turned by `fractions` of the shortest rotation from the fingers to the forearm."""
    finger_directions = hand_axes[..., 1]
    rotation_axes = normalize_vectors(np.cross(finger_directions, forearm_directions))
    angles = np.arccos(np.clip((finger_directions * forearm_directions).sum(axis=-1), -1, 1))
    return Rotation.from_rotvec(rotation_axes * (fractions * angles)[:, None]).as_matrix() @ hand_axes
