"""The geometry of household objects, about one unit in size. The first shape is the part that a hand grasps."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tools.corpus.props.primitives import create_ball, create_box, create_rod, create_rotation, transform_shapes
from tools.corpus.rendering.materials import sample_log_uniform
from tools.corpus.scene import Limb, Material, Shape

X_AXIS = np.array([1.0, 0, 0])


class Finishes(NamedTuple):
    """The materials of one object. `interior` is the shaded inside of a vessel."""

    body: Material
    trim: Material
    detail: Material
    label: Material
    interior: Material


def _create_frustum(
    heights: tuple[float, float],
    radii: tuple[float, float],
    material: Material,
    depth_ratio: float = 1.0,
    cap_ratio: float = 0.03,
) -> Limb:
    start = np.array([0, 0, heights[0]])
    return Limb(start, np.array([0, 0, heights[1]]), X_AXIS, radii, material, depth_ratio, cap_ratio)


def _build_arc(centre: ArrayLike, radii: ArrayLike, span: float, thickness: float, material: Material) -> list[Shape]:
    """Return an elliptical arc in the x-z plane, from -`span` to `span` radians around +x."""
    angles = np.linspace(-span, span, 7)
    points = np.stack([np.cos(angles), 0 * angles, np.sin(angles)], axis=1) * np.insert(radii, 1, 0) + centre
    return [create_rod(points[index], points[index + 1], thickness, material) for index in range(len(points) - 1)]


def _lay_down(shapes: list[Shape]) -> list[Shape]:
    return transform_shapes(shapes, (0, 0, 0), create_rotation(np.pi / 2, 0))


def _build_can(rng: np.random.Generator, finishes: Finishes) -> list[Shape]:
    radius = sample_log_uniform(rng, 0.15, 0.9)
    lid_radius = radius * rng.uniform(0.85, 1.06)
    return [
        _create_frustum((0, 1), (radius, radius), finishes.label if rng.random() < 0.7 else finishes.body),
        _create_frustum((rng.uniform(0.8, 1), 1.04), (lid_radius, lid_radius), finishes.trim),
    ]


def _build_bottle(rng: np.random.Generator, finishes: Finishes) -> list[Shape]:
    radius = rng.uniform(0.11, 0.28)
    shoulder = rng.uniform(0.45, 0.8)
    neck = radius * rng.uniform(0.25, 0.75)
    depth_ratio = 1.0 if rng.random() < 0.7 else rng.uniform(0.5, 0.8)
    shapes: list[Shape] = [
        _create_frustum((0, shoulder), (radius, radius), finishes.body, depth_ratio, rng.uniform(0.1, 0.5)),
        _create_frustum((shoulder, rng.uniform(shoulder + 0.05, 0.92)), (radius, neck), finishes.body, depth_ratio),
        _create_frustum((shoulder, 0.95), (0.9 * neck, 0.9 * neck), finishes.body),
        _create_frustum((rng.uniform(0.85, 0.94), 1), (neck, neck * rng.uniform(0.7, 1)), finishes.trim),
    ]
    if rng.random() < 0.7:
        heights = (rng.uniform(0.03, 0.25), shoulder * rng.uniform(0.7, 0.97))
        shapes.append(_create_frustum(heights, (1.02 * radius, 1.02 * radius), finishes.label, depth_ratio))
    if rng.random() < 0.25:
        shapes += _build_arc((0.7 * radius, 0, 0.6), (0.2, 0.25), 1.7, 0.025, finishes.trim)
    return _lay_down(shapes) if rng.random() < 0.1 else shapes


def _build_vessel(rng: np.random.Generator, finishes: Finishes) -> list[Shape]:
    """Return a mug, a bucket or a bowl."""
    is_bowl = rng.random() < 0.25
    radius = rng.uniform(0.8, 1.6) if is_bowl else rng.uniform(0.33, 0.6)
    base_radius = radius * (rng.uniform(0.45, 0.7) if is_bowl else min(rng.uniform(0.65, 1.2), 1))
    shapes: list[Shape] = [
        _create_frustum((0, 1), (base_radius, radius), finishes.label if rng.random() < 0.3 else finishes.body),
        _create_frustum((0.96, 1.01), (1.03 * radius, 1.03 * radius), finishes.body),
        _create_frustum((1, 1.01 + 0.02 * radius), (0.92 * radius, 0.92 * radius), finishes.interior),
    ]
    draw = 1.0 if is_bowl else rng.random()
    if draw < 0.6:
        centre = ((base_radius + radius) / 2, 0, 0.53)
        shapes += _build_arc(centre, rng.uniform(0.25, 0.38, 2), 1.7, rng.uniform(0.035, 0.07), finishes.body)
    elif draw < 0.8:
        bail = _build_arc((0, 0, 0), (1.15 * radius, 1.05 * radius), np.pi / 2, 0.015, finishes.trim)
        rotation = create_rotation(rng.uniform(-1.5, 0.6), 1) @ create_rotation(np.pi / 2, 0)
        shapes += transform_shapes(bail, (0, 0, 0.93), rotation)
    return shapes


def _build_box(rng: np.random.Generator, finishes: Finishes) -> list[Shape]:
    """Return a carton, a book or a device."""
    width, depth, height = rng.permutation([1, rng.uniform(0.35, 1), sample_log_uniform(rng, 0.1, 0.9)])
    material = finishes.label if rng.random() < 0.65 else finishes.body
    shapes: list[Shape] = [create_box((0, 0, 0), (width, depth, height), material)]
    draw = rng.random()
    if draw < 0.3:
        shapes.append(create_box((0.02, 0, 0.1 * height), (width - 0.03, depth + 0.01, 0.8 * height), finishes.trim))
    elif draw < 0.55:
        shapes.append(create_box((0, 0, 0.8 * height), (width + 0.02, depth + 0.02, 0.21 * height), finishes.trim))
    return shapes


def _build_ball(rng: np.random.Generator, finishes: Finishes) -> list[Shape]:
    """Return a ball or a fruit."""
    if rng.random() < 0.45:
        return [create_ball((0, 0, 0), 0.5, finishes.label if rng.random() < 0.5 else finishes.body)]
    if rng.random() < 0.2:
        arc = _build_arc((0, 0, 0), (0.4, 0.6), 1.1, rng.uniform(0.08, 0.15), finishes.body)
        return _lay_down(arc[3:] + arc[:3])
    length = rng.uniform(0.02, 0.7) ** 2
    body = create_rod((0, 0, 0), (0, 0, length), 0.5, finishes.body, 1 - length * rng.random(), rng.uniform(0.75, 1.1))
    return [body, create_rod((0, 0, 0), (0.05, 0, length + 0.6), 0.025, finishes.trim)]


def _build_plush(rng: np.random.Generator, finishes: Finishes) -> list[Shape]:
    """Return a plush animal or a figurine."""
    radius = rng.uniform(0.13, 0.28)
    head_radius = rng.uniform(0.13, 0.26)
    head = np.array([0, rng.uniform(-0.1, 0), 0.3 + 0.6 * radius + 0.7 * head_radius])
    shapes: list[Shape] = [
        create_rod((0, 0, 0.1), (0, 0, 0.3), radius, finishes.trim if rng.random() < 0.4 else finishes.body, 0.85),
        create_ball(head, head_radius, finishes.body, rng.uniform(0.8, 1.1)),
        create_ball(head - (0, 0.8 * head_radius, 0.04), 0.4 * head_radius, finishes.trim),
    ]
    limb_radius = rng.uniform(0.05, 0.1)
    ear_length = rng.uniform(0.8, 1.5)
    foot_height = rng.uniform(-0.4, -0.05)
    for side in (-1, 1):
        ear = head + head_radius * ear_length * np.array([0.65 * side, 0, 0.9])
        hand = np.array([side * (radius + 0.12), -0.1, 0.25]) + rng.normal(0, 0.08, 3)
        foot = (side * rng.uniform(0.08, 0.25), -0.4 - foot_height, foot_height)
        shapes += [
            create_rod(head, ear, 0.8 * limb_radius, finishes.body),
            create_ball(head + head_radius * np.array([0.4 * side, -0.85, 0.25]), 0.025, finishes.detail),
            create_rod((0.6 * side * radius, 0, 0.35), hand, limb_radius, finishes.body),
            create_rod((0.5 * side * radius, 0, 0), foot, 1.2 * limb_radius, finishes.body),
        ]
    return _lay_down(shapes) if rng.random() < 0.3 else shapes


def _build_toy_car(rng: np.random.Generator, finishes: Finishes) -> list[Shape]:
    width = rng.uniform(0.35, 0.55)
    height = rng.uniform(0.12, 0.3)
    wheel_radius = rng.uniform(0.08, 0.17)
    roof = wheel_radius + height
    shapes: list[Shape] = [
        create_box((0, 0, wheel_radius), (1, width, height), finishes.body),
        Limb(np.array([-0.2, 0, roof]), np.array([0.1, 0, roof]), X_AXIS[::-1], (0.17, 0.15), finishes.trim, 1.1),
    ]
    for x in (-0.3, 0.3):
        axle = np.array([(x, -0.57 * width, wheel_radius), (x, 0.57 * width, wheel_radius)])
        shapes.append(create_rod(axle[0], axle[1], wheel_radius, finishes.detail, cap_ratio=0.15))
    return shapes


def _build_tool(rng: np.random.Generator, finishes: Finishes) -> list[Shape]:
    """Return a screwdriver, a hammer, a brush, a spoon or a torch."""
    radius = rng.uniform(0.03, 0.09)
    shapes: list[Shape] = [
        _create_frustum((0, rng.uniform(0.35, 0.6)), (radius, 0.85 * radius), finishes.body, cap_ratio=0.7),
        create_rod((0, 0, 0.3), (0, 0, 0.95), radius * rng.uniform(0.35, 0.9), finishes.trim),
    ]
    draw = rng.random()
    if draw < 0.35:
        shapes.append(create_box((0, 0, 0.8), (rng.uniform(0.12, 0.45), 0.1, rng.uniform(0.1, 0.3)), finishes.detail))
    elif draw < 0.8:
        head_radius = rng.uniform(0.07, 0.18)
        shapes.append(_create_frustum((0.8, 0.95), (head_radius, head_radius), finishes.detail, rng.uniform(0.3, 1), 1))
    return _lay_down(shapes) if rng.random() < 0.8 else shapes


def _build_scissors(rng: np.random.Generator, finishes: Finishes) -> list[Shape]:
    """Return scissors or pliers."""
    half: list[Shape] = [create_rod((0, 0, -0.15), (0, 0, rng.uniform(0.25, 0.5)), 0.04, finishes.trim, 0.4)]
    if rng.random() < 0.6:
        half += _build_arc((0, 0, -0.3), (0.09, 0.15), np.pi, 0.025, finishes.body)
    else:
        half.append(create_rod((0, 0, -0.1), (0, 0, -0.6), 0.045, finishes.body))
    angle = rng.uniform(0.18, 0.4)
    other_half = transform_shapes(half, (0, 0.01, 0), create_rotation(-angle, 1))
    return _lay_down(transform_shapes(half, (0, 0, 0), create_rotation(angle, 1)) + other_half)


def _build_bag(rng: np.random.Generator, finishes: Finishes) -> list[Shape]:
    """Return a bag, a pouch or a rounded case."""
    radius = rng.uniform(0.3, 0.5)
    height = rng.uniform(0.15, 0.7)
    radii = (radius, radius * rng.uniform(0.8, 1))
    material = finishes.label if rng.random() < 0.3 else finishes.body
    shapes: list[Shape] = [_create_frustum((0, height), radii, material, rng.uniform(0.3, 0.7), rng.uniform(0.3, 0.8))]
    if rng.random() < 0.4:
        strap = _build_arc((0, 0, 0), (rng.uniform(0.3, 0.5), 0.6 * radius), 1.6, 0.025, finishes.trim)
        shapes += transform_shapes(strap, (0, 0, height), create_rotation(-np.pi / 2, 1))
    return _lay_down(shapes) if rng.random() < 0.5 else shapes


def _build_plant(rng: np.random.Generator, finishes: Finishes) -> list[Shape]:
    """Return a pot or a fruit with spiky leaves."""
    radius = rng.uniform(0.14, 0.25)
    shapes: list[Shape] = [_create_frustum((0, 0.35), (0.85 * radius, radius), finishes.body, 1, rng.random())]
    spread = rng.uniform(0.1, 0.25)
    for _ in range(rng.integers(7, 20)):
        tip = np.append(rng.normal(0, spread, 2), rng.uniform(0.6, 1.1))
        shapes.append(create_rod((0, 0, rng.uniform(0.3, 0.5)), tip, rng.uniform(0.025, 0.06), finishes.trim, 0.2))
    return shapes


def _build_assembly(rng: np.random.Generator, finishes: Finishes) -> list[Shape]:
    """Return a random union of boxes and rods, such as a gadget, a shoe or a heap of cloth."""
    shapes: list[Shape] = []
    box_probability = rng.choice([0, 0.4, 0.9])
    anchor = np.zeros(3)
    for index in range(rng.integers(2, 9)):
        material = finishes[rng.integers(4)] if index and rng.random() < 0.5 else finishes.body
        size = rng.uniform(0.2, 0.8, 3) / (1 + 0.2 * index)
        end = anchor + rng.normal(0, (0.3, 0.15, 0.2))
        if rng.random() < box_probability:
            shapes.append(create_box(tuple(anchor - (0, 0, size[2] / 2)), tuple(size), material))
            anchor = anchor + rng.uniform(-0.5, 0.5, 3) * size
        else:
            shapes.append(create_rod(anchor, end, size[0] / 2.5, material, rng.uniform(0.5, 1), rng.uniform(0.1, 1)))
            anchor = end if rng.random() < 0.4 else anchor
    return shapes


# The relative frequency of every design.
DESIGNS: dict[Callable[[np.random.Generator, Finishes], list[Shape]], float] = {
    _build_can: 2,
    _build_bottle: 3,
    _build_vessel: 3,
    _build_box: 3,
    _build_ball: 2,
    _build_plush: 2,
    _build_toy_car: 1,
    _build_tool: 1.5,
    _build_scissors: 0.6,
    _build_bag: 2,
    _build_plant: 1,
    _build_assembly: 3,
}
