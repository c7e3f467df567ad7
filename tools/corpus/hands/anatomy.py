"""An articulated hand: its shapes, joint positions and limbs.

The hand frame has its origin in the wrist. x points to the little finger, y along the extended fingers and z out of the
back of the hand. The frame of a left hand is a reflection, so both hands have the same local coordinates.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from flow_recognition.common.array_types import Float64Array
from tools.corpus.scene import Limb, Material


class HandShape(IntEnum):
    """A configuration of the fingers and the thumb."""

    OPEN = 0
    SPREAD = 1
    RELAXED = 2
    FIST = 3
    THUMB_OUT = 4
    POINTING = 5
    TWO_FINGERS = 6
    PINCH = 7
    GRIP = 8
    FOLDED = 9


# A hand has 21 joints: the wrist, then four per digit from the base to the tip, from the thumb to the little finger.
WRIST = 0
THUMB_TIP = 4
INDEX_KNUCKLE = 5
MIDDLE_KNUCKLE = 9
MIDDLE_TIP = 12
LITTLE_KNUCKLE = 17

# Flexion of a finger's three joints, in degrees.
_STRAIGHT = (0, 3, 2)
_LOOSE = (20, 28, 14)
_CURVED = (35, 48, 25)
_CLOSED = (85, 100, 55)
_HINGED = (75, 25, 10)

# Directions of the thumb's three bones.
_THUMB_ADDUCTED = ((-0.55, 0.8, -0.2), (-0.4, 0.9, -0.05), (-0.45, 0.9, 0))
_THUMB_ABDUCTED = ((-0.75, 0.6, -0.2), (-0.8, 0.6, -0.05), (-0.9, 0.35, 0.05))
_THUMB_LOOSE = ((-0.55, 0.7, -0.45), (-0.3, 0.85, -0.4), (-0.1, 0.9, -0.4))
_THUMB_CLOSED = ((-0.45, 0.7, -0.55), (0.15, 0.75, -0.65), (0.9, 0.35, -0.15))
_THUMB_EXTENDED = ((-0.65, 0.72, -0.2), (-0.92, 0.35, -0.1), (-1, -0.1, 0))
_THUMB_OPPOSED = ((-0.4, 0.6, -0.7), (-0.05, 0.7, -0.7), (0.25, 0.85, -0.4))

# The flexion from the index to the little finger, the angle between adjacent fingers in degrees, and the thumb.
_SHAPE_DEFINITIONS = {
    HandShape.OPEN: ((_STRAIGHT,) * 4, 0, _THUMB_ADDUCTED),
    HandShape.SPREAD: ((_STRAIGHT,) * 4, 12, _THUMB_ABDUCTED),
    HandShape.RELAXED: ((_LOOSE, _LOOSE, _LOOSE, _CURVED), 4, _THUMB_LOOSE),
    HandShape.FIST: ((_CLOSED,) * 4, 0, _THUMB_CLOSED),
    HandShape.THUMB_OUT: ((_CLOSED,) * 4, 0, _THUMB_EXTENDED),
    HandShape.POINTING: ((_STRAIGHT, _CLOSED, _CLOSED, _CLOSED), 0, _THUMB_CLOSED),
    HandShape.TWO_FINGERS: ((_STRAIGHT, _STRAIGHT, _CLOSED, _CLOSED), 12, _THUMB_CLOSED),
    HandShape.PINCH: (((45, 50, 25), _CURVED, _LOOSE, _LOOSE), 4, _THUMB_OPPOSED),
    HandShape.GRIP: ((_CURVED,) * 4, 3, _THUMB_OPPOSED),
    HandShape.FOLDED: ((_HINGED,) * 4, 0, _THUMB_ADDUCTED),
}
_FLEXIONS_RAD = np.radians([_SHAPE_DEFINITIONS[shape][0] for shape in HandShape])
_SPREADS_RAD = np.radians([_SHAPE_DEFINITIONS[shape][1] for shape in HandShape])
_THUMB_DIRECTIONS = np.array([_SHAPE_DEFINITIONS[shape][2] for shape in HandShape])

# The dimensions of a hand that is 0.187 m long.
_KNUCKLES_M = np.array([(-0.028, 0.088, 0), (-0.008, 0.091, 0.002), (0.011, 0.087, 0), (0.029, 0.079, -0.002)])
_PHALANX_LENGTHS_M = np.outer([0.081, 0.088, 0.083, 0.066], [0.5, 0.3, 0.2])
_FINGER_RADII_M = np.outer([1, 1.02, 0.96, 0.86], [0.012, 0.0108, 0.0096, 0.0083])
_SPREAD_FACTORS = np.array([-1.1, -0.1, 0.8, 1.9])
_THUMB_BASE_M = np.array([-0.014, 0.02, -0.006])
_THUMB_LENGTHS_M = np.array([0.042, 0.031, 0.023])
_THUMB_RADII_M = np.array([0.021, 0.014, 0.0115, 0.0095])
_PALM_RADII_M = (0.032, 0.043)
_PALM_DEPTH_RATIO = 0.42
_PALM_CAP_RATIO = 0.45
_REFERENCE_HEIGHT_M = 1.72


@dataclass(frozen=True)
class HandAnatomy:
    """The proportions of one person's hands.

    Attributes:
        scale: The size, relative to the reference hand.
        thickness: Scales the radii of the digits.
        flexion_offsets_rad: Shape (4, 3): added to every finger joint in every shape.
    """

    scale: float
    thickness: float
    flexion_offsets_rad: Float64Array


def sample_hand_anatomy(rng: np.random.Generator, height_m: float) -> HandAnatomy:
    """Return random hand proportions for a person of height `height_m`."""
    scale = height_m / _REFERENCE_HEIGHT_M * rng.uniform(0.92, 1.1)
    flexion_offsets_deg = rng.normal(0, 3, (4, 3)) + rng.uniform(-3, 5)
    return HandAnatomy(scale, rng.uniform(0.88, 1.12), np.radians(flexion_offsets_deg))


def compute_hand_joints(
    anatomy: HandAnatomy, wrists: Float64Array, axes: Float64Array, shape_weights: Float64Array
) -> Float64Array:
    """Return the world positions of the joints, with shape (frames, 21, 3).

    Args:
        anatomy: The proportions.
        wrists: Shape (frames, 3).
        axes: Shape (frames, 3, 3): the hand frame's axes, as columns.
        shape_weights: Shape (frames, shapes): the weight of every `HandShape`. Rows sum to 1.
    """
    flexions = np.tensordot(shape_weights, _FLEXIONS_RAD, 1) + anatomy.flexion_offsets_rad
    pitches = flexions.cumsum(axis=-1)
    spreads = np.outer(shape_weights @ _SPREADS_RAD, _SPREAD_FACTORS)[..., None]
    directions = np.stack([np.sin(spreads) * np.cos(pitches), np.cos(spreads) * np.cos(pitches), -np.sin(pitches)], -1)
    thumb_directions = np.tensordot(shape_weights, _THUMB_DIRECTIONS, 1)
    thumb_directions /= np.linalg.norm(thumb_directions, axis=-1, keepdims=True)

    bones = np.empty((len(wrists), 5, 4, 3))
    bones[:, 0, 0] = _THUMB_BASE_M
    bones[:, 0, 1:] = thumb_directions * _THUMB_LENGTHS_M[:, None]
    bones[:, 1:, 0] = _KNUCKLES_M
    bones[:, 1:, 1:] = directions * _PHALANX_LENGTHS_M[..., None]
    local_joints = np.zeros((len(wrists), 21, 3))
    local_joints[:, 1:] = bones.cumsum(axis=2).reshape(-1, 20, 3)
    return wrists[:, None] + anatomy.scale * local_joints @ axes.transpose(0, 2, 1)


def build_hand_shapes(anatomy: HandAnatomy, joints: Float64Array, axes: Float64Array, skin: Material) -> list[Limb]:
    """Return the limbs of a hand, given the result of `compute_hand_joints` and its `axes`."""
    lateral_axis = axes[..., 0]
    palm_start = joints[:, WRIST] + 0.008 * anatomy.scale * axes[..., 1]
    palm_end = (joints[:, INDEX_KNUCKLE] + joints[:, LITTLE_KNUCKLE]) / 2
    palm_radii = (_PALM_RADII_M[0] * anatomy.scale, _PALM_RADII_M[1] * anatomy.scale)
    limbs = [Limb(palm_start, palm_end, lateral_axis, palm_radii, skin, _PALM_DEPTH_RATIO, _PALM_CAP_RATIO)]

    digit_radii = np.vstack([_THUMB_RADII_M, _FINGER_RADII_M]) * anatomy.scale * anatomy.thickness
    for digit_index, radii in enumerate(digit_radii.tolist()):
        # The thumb can be parallel to x, but not to z.
        digit_axis = lateral_axis if digit_index else axes[..., 2]
        for bone_index in range(3):
            joint_index = 1 + 4 * digit_index + bone_index
            bone_radii = (radii[bone_index], radii[bone_index + 1])
            limbs.append(Limb(joints[:, joint_index], joints[:, joint_index + 1], digit_axis, bone_radii, skin))
    return limbs
