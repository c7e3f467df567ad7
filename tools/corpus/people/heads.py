"""The shapes of a head. Coordinates are (right, forward, up) from its centre, in head heights."""

import numpy as np

from flow_recognition.common.array_types import Float64Array
from tools.corpus.people.appearance import Headwear, Person
from tools.corpus.people.skeleton import Skeleton
from tools.corpus.scene import Limb, Material, Shape

_Point = tuple[float, float, float]
_DARK_MATERIAL = Material(0.04)
_SCLERA_MATERIAL = Material(0.7)
_JAW_TRAVEL = 0.07


class _HeadFrame:
    """Creates limbs from head coordinates."""

    def __init__(self, person: Person, skeleton: Skeleton) -> None:
        self._skeleton = skeleton
        self._scale_m = person.head_height_m

    def create_limb(
        self,
        start: _Point,
        end: _Point,
        radii: tuple[float, float],
        material: Material,
        depth_ratio: float = 1.0,
        cap_ratio: float = 1.0,
    ) -> Limb:
        """Return a limb whose lateral axis is the head's right axis, or its up axis if the limb lies left to right."""
        is_transverse = abs(end[0] - start[0]) > abs(end[1] - start[1]) + abs(end[2] - start[2])
        lateral_axis = self._skeleton.head_rotation[..., 2 if is_transverse else 0]
        radii_m = (radii[0] * self._scale_m, radii[1] * self._scale_m)
        return Limb(
            self._transform(start), self._transform(end), lateral_axis, radii_m, material, depth_ratio, cap_ratio
        )

    def _transform(self, point: _Point) -> Float64Array:
        return self._skeleton.head + self._skeleton.head_rotation @ (self._scale_m * np.array(point))


def build_head_shapes(person: Person, skeleton: Skeleton, has_face: bool) -> list[Shape]:
    """Return the skull, the hair, the headwear and, if `has_face`, the facial features."""
    frame = _HeadFrame(person, skeleton)
    shapes: list[Shape] = [frame.create_limb((0, 0.03, -0.18), (0, 0, 0.14), (0.28, 0.335), person.skin, 1.2)]
    if person.headwear is Headwear.HOOD:
        shapes.append(frame.create_limb((0, -0.18, -0.3), (0, -0.11, 0.16), (0.4, 0.41), person.shirt, 1.1))
    else:
        shapes.append(frame.create_limb((0, -0.17, -0.05), (0, -0.04, 0.19), (0.29, 0.36), person.hair, 1.17, 0.92))
        if person.hair_length_m > 0:
            tip = (0, -0.34, -person.hair_length_m / person.head_height_m)
            shapes.append(frame.create_limb(tip, (0, -0.16, 0.1), (0.34, 0.4), person.hair, 0.8, 0.7))
    if person.headwear in (Headwear.CAP, Headwear.HAT):
        shapes.append(frame.create_limb((0, -0.02, 0.32), (0, -0.02, 0.42), (0.39, 0.33), person.accessory, 1.2, 0.5))
    if person.headwear is Headwear.HAT:
        shapes.append(frame.create_limb((0, 0, 0.25), (0, 0, 0.27), (0.62, 0.62), person.accessory, 1.1, 0.06))
    if has_face:
        shapes += _build_eyes_and_ears(person, frame)
        shapes += _build_nose_and_mouth(person, skeleton, frame)
    return shapes


def _build_eyes_and_ears(person: Person, frame: _HeadFrame) -> list[Shape]:
    shapes: list[Shape] = []
    for sign in (1, -1):
        shapes += [
            frame.create_limb((0.1 * sign, 0.35, 0.02), (0.17 * sign, 0.315, 0.02), (0.026, 0.024), _SCLERA_MATERIAL),
            frame.create_limb(
                (0.135 * sign, 0.348, 0.015), (0.135 * sign, 0.348, 0.025), (0.024, 0.024), _DARK_MATERIAL
            ),
            frame.create_limb((0.07 * sign, 0.385, 0.105), (0.21 * sign, 0.31, 0.11), (0.02, 0.015), person.hair),
            frame.create_limb((0.32 * sign, 0, -0.09), (0.345 * sign, -0.02, 0.01), (0.03, 0.04), person.skin, 1.6),
        ]
        if person.has_glasses:
            shapes += [
                frame.create_limb((0, 0.44, 0.065), (0.27 * sign, 0.39, 0.07), (0.012, 0.012), _DARK_MATERIAL),
                frame.create_limb(
                    (0.06 * sign, 0.43, -0.06), (0.24 * sign, 0.39, -0.06), (0.008, 0.008), _DARK_MATERIAL
                ),
                frame.create_limb((0.27 * sign, 0.39, 0.07), (0.36 * sign, 0, 0.06), (0.012, 0.012), _DARK_MATERIAL),
            ]
    return shapes


def _build_nose_and_mouth(person: Person, skeleton: Skeleton, frame: _HeadFrame) -> list[Shape]:
    lips = person.skin._replace(albedo=0.65 * person.skin.albedo)
    chin = person.hair if person.has_beard else person.skin
    shapes: list[Shape] = [
        frame.create_limb((0, 0.41, -0.12), (0, 0.37, 0.03), (0.058, 0.028), person.skin),
        frame.create_limb((-0.07, 0.355, -0.245), (0.07, 0.355, -0.245), (0.022, 0.022), lips),
        frame.create_limb((-0.05, 0.325, -0.285), (0.05, 0.325, -0.285), (0.035, 0.035), _DARK_MATERIAL),
    ]
    jaw_limbs = [
        frame.create_limb((-0.06, 0.355, -0.283), (0.06, 0.355, -0.283), (0.025, 0.025), lips),
        frame.create_limb((0, 0.22, -0.39), (0, 0.04, -0.23), (0.125, 0.26), chin, 0.9, 0.9),
    ]
    jaw_travel_m = _JAW_TRAVEL * person.head_height_m * skeleton.jaw_opening[:, None]
    jaw_offset = -jaw_travel_m * skeleton.head_rotation[..., 2]
    shapes += [limb._replace(start=limb.start + jaw_offset, end=limb.end + jaw_offset) for limb in jaw_limbs]
    return shapes
