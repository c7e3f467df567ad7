"""The shapes of a clothed body. Unitless lengths are in body heights."""

import numpy as np

from flow_recognition.common.array_types import Float64Array
from tools.corpus.people.appearance import Bag, Person
from tools.corpus.people.heads import build_head_shapes
from tools.corpus.people.skeleton import BALL_OFFSET, HEEL_OFFSET, SIDE_SIGNS, Skeleton, normalize_vectors
from tools.corpus.scene import Cuboid, Limb, Shape

_UP = np.array([0.0, 0.0, 1.0])
_MIN_SKIRT_FRACTION = 0.2  # A longer hem follows the thighs.


def build_person_shapes(
    person: Person, skeleton: Skeleton, has_hands: tuple[bool, bool] = (True, True), has_face: bool = False
) -> list[Shape]:
    """Return the shapes that draw `person` in the poses of `skeleton`.

    Args:
        person: Gives the proportions and the materials.
        skeleton: Gives the poses.
        has_hands: Whether to draw the right and the left hand, as one limb each.
        has_face: Whether to draw the facial features, for a close-up.
    """
    shapes = _build_torso(person, skeleton)
    shapes += build_head_shapes(person, skeleton, has_face)
    shapes += _build_arms(person, skeleton, has_hands)
    shapes += _build_legs(person, skeleton)
    shapes += _build_hem(person, skeleton)
    shapes += _build_bag(person, skeleton)
    return shapes


def _build_torso(person: Person, skeleton: Skeleton) -> list[Shape]:
    height = person.height_m
    right = skeleton.torso_rotation[..., 0]
    up = skeleton.torso_rotation[..., 2]
    pelvis_right = normalize_vectors(skeleton.hips[:, 0] - skeleton.hips[:, 1])
    waist = skeleton.pelvis + 0.3 * person.torso_length_m * up
    chest = skeleton.pelvis + 0.73 * person.torso_length_m * up
    hip_radius = person.hip_half_width_m + 0.046 * height * person.girth_scale
    waist_radius = 0.082 * height * person.girth_scale + person.shirt_thickness_m
    chest_radius = 0.92 * person.shoulder_half_width_m + person.shirt_thickness_m
    shoulder_radii = (0.036 * height + person.shirt_thickness_m, 0.027 * height + person.shirt_thickness_m)
    depth_ratio = 0.74 * person.girth_scale**0.4
    collar = skeleton.neck - 0.022 * height * up
    neck_radius = 0.031 * height * person.girth_scale**0.5
    shapes: list[Shape] = [
        Limb(
            skeleton.pelvis, waist, pelvis_right, (hip_radius, 0.9 * waist_radius), person.trousers, depth_ratio, 0.55
        ),
        Limb(waist, chest, right, (waist_radius, chest_radius), person.shirt, depth_ratio, 0.7),
        Limb(skeleton.neck, skeleton.head, right, (neck_radius, neck_radius), person.skin),
    ]
    shapes += [Limb(collar, skeleton.shoulders[:, side], up, shoulder_radii, person.shirt, 1.15) for side in range(2)]
    return shapes


def _build_arms(person: Person, skeleton: Skeleton, has_hands: tuple[bool, bool]) -> list[Shape]:
    scale = person.height_m * person.girth_scale**0.7
    sleeve_thickness = 0.7 * person.shirt_thickness_m
    cuff_thickness = sleeve_thickness + 0.004 if person.has_long_sleeves else 0.0
    upper_radii = (0.029 * scale + sleeve_thickness, 0.024 * scale + sleeve_thickness)
    lower_radii = (0.023 * scale + cuff_thickness, 0.015 * scale + cuff_thickness)
    forearm_material = person.shirt if person.has_long_sleeves else person.skin
    upper_directions = normalize_vectors(skeleton.elbows - skeleton.shoulders)
    lower_directions = normalize_vectors(skeleton.wrists - skeleton.elbows)
    upper_axes = _transport_lateral_axis(skeleton.torso_rotation, upper_directions)
    lower_axes = _transport_lateral_axis(skeleton.torso_rotation, lower_directions)
    palms = skeleton.wrists + 0.025 * person.height_m * lower_directions
    fingers = skeleton.wrists + 0.07 * person.height_m * lower_directions
    hand_radii = (0.014 * person.height_m, 0.012 * person.height_m)
    shapes: list[Shape] = []
    for side in range(2):
        elbow = skeleton.elbows[:, side]
        shapes.append(Limb(skeleton.shoulders[:, side], elbow, upper_axes[:, side], upper_radii, person.shirt))
        shapes.append(
            Limb(elbow, skeleton.wrists[:, side], lower_axes[:, side], lower_radii, forearm_material, 1.0, 0.6)
        )
        if has_hands[side]:
            shapes.append(Limb(palms[:, side], fingers[:, side], lower_axes[:, side], hand_radii, person.skin, 1.7))
    return shapes


def _transport_lateral_axis(torso_rotation: Float64Array, directions: Float64Array) -> Float64Array:
    """Return axes perpendicular to `directions` (frames, 2, 3) that vary continuously, so that textures do not flip.

    The torso's right axis undergoes the shortest rotation from its forward axis to each direction. The singularity is
    a limb that points straight backward.
    """
    right = torso_rotation[:, None, :, 0]
    forward = torso_rotation[:, None, :, 1]
    bisectors = normalize_vectors(forward + directions)
    axes: Float64Array = right - 2 * bisectors * (right * bisectors).sum(axis=-1, keepdims=True)
    return axes


def _build_legs(person: Person, skeleton: Skeleton) -> list[Shape]:
    height = person.height_m
    scale = height * person.girth_scale**0.8
    knee_radius = 0.032 * scale + 0.5 * person.trouser_thickness_m
    thigh_radii = (0.049 * scale, knee_radius)
    shin_radii = (knee_radius, 0.019 * scale + person.trouser_thickness_m)
    shoe_radii = (0.024 * height, 0.021 * height)
    heels = skeleton.ankles + skeleton.foot_rotations @ (height * np.array([0, 0.02 - HEEL_OFFSET, -0.021]))
    toes = skeleton.ankles + skeleton.foot_rotations @ (height * np.array([0, BALL_OFFSET + 0.012, -0.026]))
    shapes: list[Shape] = []
    for side in range(2):
        right = skeleton.foot_rotations[:, side, :, 0]
        knee = skeleton.knees[:, side]
        shapes += [
            Limb(skeleton.hips[:, side], knee, right, thigh_radii, person.trousers, 1.08),
            Limb(knee, skeleton.ankles[:, side], right, shin_radii, person.shins, 1.08, 0.7),
            Limb(heels[:, side], toes[:, side], right, shoe_radii, person.shoes, 0.95),
        ]
    return shapes


def _build_hem(person: Person, skeleton: Skeleton) -> list[Shape]:
    """Return the part of a jacket, coat or skirt below the waist. A long one has a panel that follows each thigh."""
    if person.hem_fraction == 0:
        return []
    right = normalize_vectors(skeleton.hips[:, 0] - skeleton.hips[:, 1])
    waist = skeleton.pelvis + 0.3 * (skeleton.neck - skeleton.pelvis)
    waist_radius = 0.082 * person.height_m * person.girth_scale + person.shirt_thickness_m
    hip_radius = person.hip_half_width_m + 0.053 * person.height_m * person.girth_scale + person.shirt_thickness_m
    thighs = skeleton.knees - skeleton.hips
    mean_thigh = thighs.mean(axis=1)
    if person.hem_fraction < _MIN_SKIRT_FRACTION:
        hem = skeleton.pelvis + person.hem_fraction * mean_thigh
        return [Limb(waist, hem, right, (waist_radius, hip_radius), person.hem, 0.74, 0.2)]
    shapes: list[Shape] = []
    for side in range(2):
        lateral_offset = 0.25 * (skeleton.hips[:, side] - skeleton.pelvis)
        hem = skeleton.pelvis + lateral_offset + 2 * person.hem_fraction * (0.65 * thighs[:, side] + 0.35 * mean_thigh)
        shapes.append(Limb(waist, hem, right, (1.05 * waist_radius, 1.05 * hip_radius), person.hem, 0.76, 0.15))
    return shapes


def _build_bag(person: Person, skeleton: Skeleton) -> list[Shape]:
    if person.bag is Bag.NONE:
        return []
    rotation = skeleton.torso_rotation
    size = person.bag_scale * person.height_m
    if person.bag is Bag.BACKPACK:
        back_offset = -0.06 * person.height_m * person.girth_scale - 0.03 * size
        top = skeleton.neck + rotation @ np.array([0, back_offset, -0.07 * size])
        bottom = top - 0.14 * size * rotation[..., 2]
        return [Limb(bottom, top, rotation[..., 0], (0.088 * size, 0.075 * size), person.accessory, 0.65, 0.55)]
    half_sizes = (0.028 * size, 0.09 * size, 0.075 * size)
    if person.bag is Bag.HAND:
        centre = skeleton.wrists[:, person.bag_side] - (0.07 * person.height_m + half_sizes[2]) * _UP
        return [Cuboid(centre, rotation, half_sizes, person.accessory)]
    lateral_offset = SIDE_SIGNS[person.bag_side] * (0.1 * person.height_m * person.girth_scale + half_sizes[0])
    centre = skeleton.pelvis + rotation @ np.array([lateral_offset, -0.05, 0.04])
    strap_radii = (0.012, 0.012)
    return [
        Cuboid(centre, rotation, half_sizes, person.accessory),
        Limb(centre, skeleton.shoulders[:, person.bag_side], rotation[..., 0], strap_radii, person.accessory),
    ]
