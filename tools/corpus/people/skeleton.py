"""The joint positions of a person over time, and the kinematics that compute them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from flow_recognition.common.array_types import Float64Array
from tools.corpus.people.appearance import Person

SIDE_SIGNS = np.array([1.0, -1.0])  # The right and the left side, along the person's x axis.
HEEL_OFFSET = 0.032  # Behind the ankle, in body heights.
BALL_OFFSET = 0.085  # The ball of the foot, ahead of the ankle, in body heights.
_MIN_LENGTH_M = 1e-9


@dataclass(frozen=True)
class Skeleton:
    """World joint positions over frames.

    Single joints have shape (frames, 3). Pairs have shape (frames, 2, 3), with the person's right at index 0.
    The columns of a rotation are the right, forward and up axes of the body part.

    Attributes:
        pelvis: The midpoint of the hip joints.
        neck: The base of the neck.
        head: The centre of the head.
        torso_rotation: Shape (frames, 3, 3).
        head_rotation: Shape (frames, 3, 3).
        foot_rotations: Shape (frames, 2, 3, 3).
        jaw_opening: Shape (frames,): from 0 (closed) to 1.
    """

    pelvis: Float64Array
    neck: Float64Array
    head: Float64Array
    shoulders: Float64Array
    elbows: Float64Array
    wrists: Float64Array
    hips: Float64Array
    knees: Float64Array
    ankles: Float64Array
    torso_rotation: Float64Array
    head_rotation: Float64Array
    foot_rotations: Float64Array
    jaw_opening: Float64Array


class ArmAngles(NamedTuple):
    """Joint angles in radians, each broadcastable to (frames, 2). All zeros is an arm that hangs straight down.

    Attributes:
        shoulder_flexion: Raises the arm forward.
        abduction: Raises the arm sideways.
        elbow_flexion: Raises the forearm forward.
        internal_rotation: Turns the flexed forearm toward the midline.
    """

    shoulder_flexion: Float64Array
    abduction: Float64Array
    elbow_flexion: Float64Array
    internal_rotation: Float64Array


def normalize_vectors(vectors: Float64Array) -> Float64Array:
    """Return `vectors` with unit length along the last axis."""
    lengths: Float64Array = np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True))
    return vectors / np.maximum(lengths, _MIN_LENGTH_M)


def create_rotation(yaw: Float64Array, pitch: ArrayLike = 0.0, roll: ArrayLike = 0.0) -> Float64Array:
    """Return rotations of shape (*yaw.shape, 3, 3), with the columns right, forward and up.

    Args:
        yaw: In radians, anticlockwise from above. At 0, forward is +y.
        pitch: Raises the forward axis.
        roll: Tilts the up axis to the right.
    """
    cos_yaw = np.cos(yaw)
    sin_yaw = np.sin(yaw)
    cos_pitch = np.cos(pitch)
    sin_pitch = np.sin(pitch)
    cos_roll = np.cos(roll)
    sin_roll = np.sin(roll)
    rotation = np.empty((*yaw.shape, 3, 3))
    rotation[..., 0, 0] = cos_yaw * cos_roll - sin_yaw * sin_pitch * sin_roll
    rotation[..., 1, 0] = sin_yaw * cos_roll + cos_yaw * sin_pitch * sin_roll
    rotation[..., 2, 0] = -cos_pitch * sin_roll
    rotation[..., 0, 1] = -sin_yaw * cos_pitch
    rotation[..., 1, 1] = cos_yaw * cos_pitch
    rotation[..., 2, 1] = sin_pitch
    rotation[..., 0, 2] = cos_yaw * sin_roll + sin_yaw * sin_pitch * cos_roll
    rotation[..., 1, 2] = sin_yaw * sin_roll - cos_yaw * sin_pitch * cos_roll
    rotation[..., 2, 2] = cos_pitch * cos_roll
    return rotation


def clamp_to_reach(root: Float64Array, target: Float64Array, reach_m: float) -> Float64Array:
    """Return the point nearest to `target` that is within `reach_m` of `root`."""
    offset = target - root
    distance: Float64Array = np.linalg.norm(offset, axis=-1, keepdims=True)
    return root + offset * (reach_m / np.maximum(distance, reach_m))


def solve_two_link(
    root: Float64Array, target: Float64Array, first_length: float, second_length: float, pole_direction: Float64Array
) -> Float64Array:
    """Return the middle joint of a two-link chain from `root` to `target`, which bends toward `pole_direction`.

    The arrays broadcast to shape (..., 3). If `target` is out of reach, the first link points at it.
    """
    offset = target - root
    distance = np.maximum(np.linalg.norm(offset, axis=-1, keepdims=True), _MIN_LENGTH_M)
    axis = offset / distance
    axial_length = (first_length**2 - second_length**2 + distance**2) / (2 * distance)
    axial_length = np.clip(axial_length, -first_length, first_length)
    radial_length = np.sqrt(np.maximum(first_length**2 - axial_length**2, 0))
    bend_direction = normalize_vectors(pole_direction - axis * (pole_direction * axis).sum(axis=-1, keepdims=True))
    middle_joint: Float64Array = root + axial_length * axis + radial_length * bend_direction
    return middle_joint


def assemble_skeleton(
    person: Person,
    *,
    pelvis: Float64Array,
    pelvis_rotation: Float64Array,
    torso_rotation: Float64Array,
    head_rotation: Float64Array,
    ankles: Float64Array,
    foot_rotations: Float64Array,
    arm_angles: ArmAngles,
    jaw_opening: Float64Array | None = None,
) -> Skeleton:
    """Return the skeleton, by forward kinematics of the upper body and inverse kinematics of the legs."""
    signs = SIDE_SIGNS[:, None]
    torso_up = torso_rotation[..., 2]
    neck = pelvis + person.torso_length_m * torso_up
    head = neck + person.head_height_m * (0.23 * torso_up + head_rotation @ np.array([0, 0.08, 0.45]))
    shoulder_centre = neck - 0.04 * person.height_m * torso_up
    shoulders = shoulder_centre[:, None] + signs * person.shoulder_half_width_m * torso_rotation[:, None, :, 0]
    upper_arm_directions, forearm_directions = _compute_arm_directions(arm_angles, torso_rotation)
    elbows = shoulders + person.upper_arm_length_m * upper_arm_directions
    hips = pelvis[:, None] + signs * person.hip_half_width_m * pelvis_rotation[:, None, :, 0]
    ankles = clamp_to_reach(hips, ankles, person.leg_length_m)
    # The knee's hinge axis is between the right axes of the pelvis and of the foot.
    hinge_axes = pelvis_rotation[:, None, :, 0] + foot_rotations[..., 0]
    knee_directions = np.cross(hinge_axes, ankles - hips)
    thigh_length_m = person.leg_length_m / 2
    return Skeleton(
        pelvis=pelvis,
        neck=neck,
        head=head,
        shoulders=shoulders,
        elbows=elbows,
        wrists=elbows + person.forearm_length_m * forearm_directions,
        hips=hips,
        knees=solve_two_link(hips, ankles, thigh_length_m, thigh_length_m, knee_directions),
        ankles=ankles,
        torso_rotation=torso_rotation,
        head_rotation=head_rotation,
        foot_rotations=foot_rotations,
        jaw_opening=np.zeros(len(pelvis)) if jaw_opening is None else jaw_opening,
    )


def _compute_arm_directions(angles: ArmAngles, torso_rotation: Float64Array) -> tuple[Float64Array, Float64Array]:
    """Return the world directions of the upper arms and of the forearms, each of shape (frames, 2, 3)."""
    yaw = np.zeros((len(torso_rotation), 2))
    arm_rotations = create_rotation(yaw, angles.shoulder_flexion, -SIDE_SIGNS * angles.abduction)
    arm_rotations = torso_rotation[:, None] @ arm_rotations
    forearm_rotations = arm_rotations @ create_rotation(
        yaw + SIDE_SIGNS * angles.internal_rotation, angles.elbow_flexion
    )
    return -arm_rotations[..., 2], -forearm_rotations[..., 2]
