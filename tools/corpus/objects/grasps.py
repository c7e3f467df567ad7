"""Hands and grippers that hold an object, in the hand frame of `tools.corpus.hands.anatomy`."""

import numpy as np

from flow_recognition.common.array_types import Float64Array
from tools.corpus.hands.anatomy import (
    THUMB_TIP,
    HandAnatomy,
    HandShape,
    build_hand_shapes,
    compute_hand_joints,
    sample_hand_anatomy,
)
from tools.corpus.objects.household import HouseholdObject, compute_bounds
from tools.corpus.objects.stage import ClipSpec, sample_sign, sample_wander
from tools.corpus.props.primitives import IDENTITY, create_box, create_rod, create_rotation, transform_shapes
from tools.corpus.scene import Cuboid, Material, Shape

FINGER_RADIUS_M = 0.008
PALM_HALF_DEPTH_M = 0.014
MAX_THUMB_REACH_M = 0.1
FLEXION_STEPS = np.linspace(-0.3, 1, 14)
MAX_FLEXIONS_RAD = np.radians([70, 85, 50])


def position_object(
    rng: np.random.Generator, spec: ClipSpec, target: HouseholdObject
) -> tuple[list[Shape], Float64Array, Float64Array]:
    """Return the shapes of `target` in front of the palm, and the centre and the half sizes of the grasped part."""
    low, high = compute_bounds(target.shapes[0])
    is_power_grasp = rng.random() < 0.55
    short_axis, middle_axis, long_axis = np.argsort(high - low)
    # A power grasp wraps the fingers around the long axis; a precision grasp holds one end with the fingertips.
    order = [long_axis, middle_axis, short_axis] if is_power_grasp else [middle_axis, long_axis, short_axis]
    rotation = IDENTITY[order] * sample_sign(rng)
    rotation[2] *= np.linalg.det(rotation)
    half_sizes = (high - low)[order] / 2
    centre = np.array([-rng.uniform(0.2, 0.9) * half_sizes[0], rng.uniform(0.08, 0.11), -PALM_HALF_DEPTH_M])
    centre[2] -= half_sizes[2]
    if is_power_grasp:
        centre[1] += max(half_sizes[1] - 0.04, 0)
    else:
        centre += (-0.01, rng.uniform(0.3, 0.9) * half_sizes[1], -rng.uniform(0.01, 0.03))
    is_round = not isinstance(target.shapes[0], Cuboid) and half_sizes.min() > 0.85 * np.median(half_sizes)
    slip_rate = rng.normal(0, 0.4) * (rng.random() < 0.3)
    angles = is_round * spec.azimuth + slip_rate * spec.times
    rotation = create_rotation(angles, 0 if is_power_grasp else 1) @ rotation
    return transform_shapes(target.shapes, centre - rotation @ ((low + high) / 2), rotation), centre, half_sizes


def _compute_open_joints(anatomy: HandAnatomy, weights: Float64Array) -> Float64Array:
    return np.asarray(compute_hand_joints(anatomy, np.zeros((1, 3)), IDENTITY[None], weights[None])[0])


def _close_digits(
    rng: np.random.Generator, joints: Float64Array, centre: Float64Array, half_sizes: Float64Array
) -> Float64Array:
    """Return `joints` with every phalanx flexed until it touches a superellipsoid around the grasped part."""
    closed = joints.copy()
    radii = half_sizes + FINGER_RADIUS_M
    spread = rng.uniform(0, 0.22)
    for finger in range(4):
        knuckle = THUMB_TIP + 1 + 4 * finger
        pitch = 0.0
        closure = rng.uniform(0.3, 1) if rng.random() < 0.3 else 1.0
        yaw = spread * (finger - 1.3)
        for bone in range(3):
            index = knuckle + bone
            pitches = pitch + closure * MAX_FLEXIONS_RAD[bone] * FLEXION_STEPS
            directions = np.stack([np.full_like(pitches, np.sin(yaw)), np.cos(pitches), -np.sin(pitches)], axis=1)
            ends = closed[index] + np.linalg.norm(joints[index + 1] - joints[index]) * directions
            is_inside = (np.abs((ends - centre) / radii) ** 3).sum(axis=1) < 1
            step = max(int(is_inside.argmax()) - 1, 0) if is_inside.any() else -1
            pitch = pitches[step]
            closed[index + 1] = ends[step]
    direction = np.array([rng.uniform(-0.7, 0.1), rng.uniform(-1, -0.1), rng.uniform(-1, -0.2)])
    contact = centre + radii * direction / np.cbrt((np.abs(direction) ** 3).sum())
    chord = contact - joints[1]
    chord *= min(1, MAX_THUMB_REACH_M / np.linalg.norm(chord))
    bulge = np.array([-0.6, -0.3, -0.7]) * (0.008 + 0.4 * (MAX_THUMB_REACH_M - np.linalg.norm(chord)))
    closed[2 : THUMB_TIP + 1] = joints[1] + np.outer([0.42, 0.75, 1], chord) + np.outer([1, 0.9, 0], bulge)
    return closed


def build_hand(
    rng: np.random.Generator, spec: ClipSpec, skin: Material, grasp: tuple[Float64Array, Float64Array] | None
) -> list[Shape]:
    """Return a hand whose fingers move slightly. `grasp` is the centre and the half sizes of what it holds."""
    anatomy = sample_hand_anatomy(rng, rng.uniform(1.6, 1.85))
    joints = _compute_open_joints(anatomy, rng.dirichlet(np.full(len(HandShape), 0.2)))
    if grasp is not None:
        joints = _close_digits(rng, joints, *grasp)
    mobility = np.append(0, np.tile([0, 0.4, 0.8, 1], 5))[:, None] * rng.uniform(0, 0.004)
    digit_offsets = sample_wander(rng, spec, 0.25, 15).reshape(-1, 5, 3).repeat(4, axis=1)
    animated = joints + mobility * np.pad(digit_offsets, ((0, 0), (1, 0), (0, 0)))
    return list(build_hand_shapes(anatomy, animated, IDENTITY, skin))


def build_fist(rng: np.random.Generator, skin: Material, centre: Float64Array) -> list[Shape]:
    """Return a blob that reaches from the wrist toward `centre`."""
    return [create_rod((0, 0.02, 0), centre * rng.uniform(0.45, 0.7), 0.03, skin, rng.uniform(1, 1.4))]


def build_gripper(material: Material, centre: Float64Array, half_sizes: Float64Array) -> list[Shape]:
    """Return a parallel-jaw gripper that closes along z on the grasped part."""
    x = centre[0] / 2
    base_y = min(centre[1] - half_sizes[1] - 0.015, 0.05)
    low = centre[2] - half_sizes[2] - 0.012
    shapes: list[Shape] = [create_box((x, base_y - 0.025, low), (0.05, 0.05, 0.02 - low), material)]
    for z in (low, centre[2] + half_sizes[2]):
        shapes.append(create_box((x, (base_y + centre[1]) / 2, z), (0.022, centre[1] - base_y, 0.012), material))
    return shapes
