"""Indoor props."""

import numpy as np

from tools.corpus.props.primitives import create_ball, create_box, create_rod, transform_shapes
from tools.corpus.rendering.materials import (
    sample_cloth,
    sample_foliage,
    sample_light_source,
    sample_print,
    sample_surface,
)
from tools.corpus.scene import Shape

DESK_HEIGHT_M = 0.74


def build_table(rng: np.random.Generator, width_m: float, depth_m: float, height_m: float) -> list[Shape]:
    """Return a slab on four legs."""
    metal = sample_surface(rng)
    radius = rng.uniform(0.012, 0.035)
    shapes: list[Shape] = [create_box((0, 0, height_m - 0.04), (width_m, depth_m, 0.04), sample_surface(rng))]
    for x in (-0.44 * width_m, 0.44 * width_m):
        for y in (-0.44 * depth_m, 0.44 * depth_m):
            shapes.append(create_rod((x, y, 0), (x, y, height_m - 0.04), radius, metal))
    return shapes


def build_small_object(rng: np.random.Generator) -> list[Shape]:
    """Return a box, a book, a bottle, a mug or a ball."""
    material = sample_print(rng, 0.3) if rng.random() < 0.5 else sample_surface(rng)
    width, depth, height = rng.uniform(0.03, 0.24, 3)
    match rng.integers(3):
        case 0:
            return [create_box((0, 0, 0), (width, depth, height), material)]
        case 1:
            return [create_rod((0, 0, 0), (0, 0, height), 0.02 + width / 8, material, rng.uniform(0.5, 1.2), 0.1)]
        case _:
            return [create_ball((0, 0, width / 3), width / 3, material)]


def build_desk(rng: np.random.Generator) -> list[Shape]:
    """Return a desk with a monitor and clutter."""
    shapes = build_table(rng, rng.uniform(1, 1.7), 0.7, DESK_HEIGHT_M)
    screen = sample_light_source(rng) if rng.random() < 0.3 else sample_print(rng, 0.7)
    bezel = sample_cloth(rng)
    shapes.append(create_box((0, -0.2, DESK_HEIGHT_M), (0.08, 0.03, 0.15), bezel))
    shapes.append(create_box((0, -0.2, DESK_HEIGHT_M + 0.12), (0.55, 0.04, 0.36), bezel))
    shapes.append(create_box((0, -0.18, DESK_HEIGHT_M + 0.14), (0.5, 0.02, 0.32), screen))
    for _ in range(rng.integers(1, 5)):
        shapes += transform_shapes(
            build_small_object(rng), (rng.uniform(-0.5, 0.5), rng.uniform(0, 0.3), DESK_HEIGHT_M)
        )
    return shapes


def build_chair(rng: np.random.Generator) -> list[Shape]:
    """Return a chair."""
    backrest = create_box((0, -0.21, rng.uniform(0.45, 0.6)), (0.42, 0.05, rng.uniform(0.25, 0.55)), sample_cloth(rng))
    return [*build_table(rng, 0.44, 0.44, 0.46), backrest]


def build_shelf(rng: np.random.Generator) -> list[Shape]:
    """Return a bookcase or a cupboard."""
    width = rng.uniform(0.5, 1.5)
    height = rng.uniform(0.7, 2.2)
    wood = sample_surface(rng)
    if rng.random() < 0.3:
        return [create_box((0, 0, 0), (width, 0.5, height), wood)]
    boards = [create_box((0, 0, z), (width + 0.05, 0.42, 0.03), wood) for z in np.linspace(0, height, 5)]
    return [*boards, create_box((0, 0, 0), (width, 0.3, height), sample_print(rng, 1.3))]


def build_sofa(rng: np.random.Generator) -> list[Shape]:
    """Return a sofa."""
    cloth = sample_cloth(rng)
    x = rng.uniform(0.2, 0.7)
    return [
        create_rod((-x, 0.1, 0.25), (x, 0.1, 0.25), 0.3, cloth),
        create_rod((-x, -0.2, 0.6), (x, -0.2, 0.6), 0.25, cloth),
    ]


def build_plant(rng: np.random.Generator) -> list[Shape]:
    """Return a pot plant with long leaves."""
    leaves = sample_foliage(rng)
    height = rng.uniform(0.7, 1.6)
    shapes: list[Shape] = [create_rod((0, 0, 0), (0, 0, 0.35), 0.13, sample_surface(rng), 1.3, 0.1)]
    for tip in rng.normal((0, 0, height), 0.22, (rng.integers(4, 10), 3)):
        shapes.append(create_rod((0, 0, 0.35), tip, 0.01, leaves, taper=rng.uniform(2, 6), cap_ratio=3))
    return shapes
