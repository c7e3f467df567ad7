"""Constructors and rigid transformations of shapes."""

import numpy as np
from numpy.typing import ArrayLike

from flow_recognition.common.array_types import Float64Array
from tools.corpus.scene import Cuboid, Limb, Material, Shape

Vector = tuple[float, float, float]
IDENTITY = np.eye(3)
OBLIQUE_AXIS = np.array([0.6, 0.8, 0.0])  # Parallel to no coordinate axis, so it can orient any round rod.


def create_box(base: Vector, size: Vector, material: Material) -> Cuboid:
    """Return an axis-aligned box, given the centre of its bottom face and its full size."""
    centre = np.array([base[0], base[1], base[2] + size[2] / 2])
    return Cuboid(centre, IDENTITY, (size[0] / 2, size[1] / 2, size[2] / 2), material)


def create_rod(
    start: ArrayLike, end: ArrayLike, radius: float, material: Material, taper: float = 1.0, cap_ratio: float = 1.0
) -> Limb:
    """Return a round limb whose radius at `end` is `taper * radius`."""
    radii = (radius, radius * taper)
    return Limb(np.asarray(start, float), np.asarray(end, float), OBLIQUE_AXIS, radii, material, 1.0, cap_ratio)


def create_ball(centre: ArrayLike, radius: float, material: Material, height_ratio: float = 1.0) -> Limb:
    """Return a spheroid whose vertical radius is `height_ratio * radius`."""
    return create_rod(centre, np.add(centre, (0, 0, radius / 50)), radius, material, cap_ratio=height_ratio)


def create_rotation(angles: ArrayLike, axis: int = 2) -> Float64Array:
    """Return the matrices, shape (..., 3, 3), that rotate by `angles` in radians about a coordinate axis."""
    first = (axis + 1) % 3
    second = (axis + 2) % 3
    rotations = np.zeros((*np.shape(angles), 3, 3))
    rotations[..., axis, axis] = 1
    rotations[..., first, first] = rotations[..., second, second] = np.cos(angles)
    rotations[..., second, first] = np.sin(angles)
    rotations[..., first, second] = -np.sin(angles)
    return rotations


def transform_shapes(shapes: list[Shape], translation: ArrayLike, rotation: Float64Array = IDENTITY) -> list[Shape]:
    """Return `shapes` rotated, then translated. Any argument may have a leading frame axis."""

    def rotate(vector: Float64Array) -> Float64Array:
        return (rotation @ vector[..., None])[..., 0]

    offset = np.asarray(translation, float)
    transformed: list[Shape] = []
    for shape in shapes:
        if isinstance(shape, Limb):
            start = rotate(shape.start) + offset
            transformed.append(Limb(start, rotate(shape.end) + offset, rotate(shape.lateral_axis), *shape[3:]))
        else:
            transformed.append(Cuboid(rotate(shape.centre) + offset, rotation @ shape.rotation, *shape[2:]))
    return transformed
