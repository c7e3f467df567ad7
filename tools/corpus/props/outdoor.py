"""Street furniture and vegetation. Many of these props are upright and as large as a person: hard negatives."""

import numpy as np

from tools.corpus.props.primitives import create_ball, create_box, create_rod, create_rotation, transform_shapes
from tools.corpus.rendering.materials import (
    sample_cloth,
    sample_foliage,
    sample_light_source,
    sample_print,
    sample_surface,
)
from tools.corpus.scene import Shape


def build_pole(rng: np.random.Generator) -> list[Shape]:
    """Return a lamp post or a signpost."""
    height = rng.uniform(1.4, 5)
    radius = rng.uniform(0.03, 0.1)
    metal = sample_surface(rng)
    shapes: list[Shape] = [create_rod((0, 0, 0), (0, 0, height), radius, metal, taper=0.8)]
    if rng.random() < 0.4:
        shapes.append(create_rod((0, 0, 0), (0, 0, rng.uniform(0.5, 1.2)), 1.8 * radius, metal))
    if height > 3.5:
        return [*shapes, create_ball((0, 0, height), 0.2, sample_light_source(rng))]
    size = (rng.uniform(0.25, 0.7), 2.2 * radius, rng.uniform(0.3, 0.9))
    return [*shapes, create_box((0, 0, height - 0.4), size, sample_print(rng))]


def build_bollards(rng: np.random.Generator) -> list[Shape]:
    """Return a row of one to five bollards."""
    top = (0, 0, rng.uniform(0.5, 1.2))
    bollard = create_rod((0, 0, 0), top, rng.uniform(0.04, 0.15), sample_surface(rng), rng.uniform(0.5, 1))
    offsets = (np.arange(rng.integers(1, 6)) - 2) * rng.uniform(0.4, 1.5)
    return [transform_shapes([bollard], (0, offset, 0))[0] for offset in offsets]


def build_tree(rng: np.random.Generator) -> list[Shape]:
    """Return a tree, which may be bare."""
    bark = sample_foliage(rng)._replace(contrast=rng.uniform(0.1, 0.5))
    fork = np.append(rng.normal(0, 0.12, 2), rng.uniform(1, 3.2))
    radius = rng.uniform(0.06, 0.28)
    shapes: list[Shape] = [create_rod((0, 0, 0), fork, radius, bark, taper=0.75)]
    leaves = sample_foliage(rng)
    is_bare = rng.random() < 0.35
    for _ in range(rng.integers(3, 7)):
        tip = fork + np.append(rng.normal(0, 0.7, 2), rng.uniform(1.2, 3))
        shapes.append(create_rod(fork, tip, 0.5 * radius, bark, taper=0.4))
        if is_bare:
            shapes.append(create_rod((fork + tip) / 2, tip + rng.normal(0, 0.7, 3), 0.3 * radius, bark, taper=0.4))
        else:
            shapes.append(create_ball(tip, rng.uniform(0.5, 1.2), leaves, rng.uniform(0.6, 1.1)))
    return shapes


def build_bush(rng: np.random.Generator) -> list[Shape]:
    """Return a bush or a small conifer in a planter."""
    leaves = sample_foliage(rng)
    if rng.random() < 0.4:
        conifer = create_rod((0, 0, 0.7), (0, 0, rng.uniform(1, 2)), rng.uniform(0.2, 0.4), leaves, taper=0.4)
        return [conifer, create_box((0, 0, 0), (0.45, 0.45, 0.45), sample_surface(rng))]
    return [create_ball(rng.normal((0, 0, 0.4), 0.3), rng.uniform(0.25, 0.6), leaves) for _ in range(4)]


def build_bin(rng: np.random.Generator) -> list[Shape]:
    """Return a litter bin, a cabinet, an advertising column or a furled parasol."""
    height = rng.uniform(0.7, 2.1)
    width = rng.uniform(0.3, 0.8)
    base = float(rng.choice([0.0, 0.4 * height]))
    material = sample_cloth(rng) if rng.random() < 0.5 else sample_print(rng)
    shapes: list[Shape] = [create_rod((0, 0, 0), (0, 0, height + 0.1), rng.uniform(0.04, 0.12), sample_surface(rng))]
    if rng.random() < 0.5:
        return [*shapes, create_box((0, 0, base), (width, rng.uniform(0.25, 0.6), height - base), material)]
    return [*shapes, create_rod((0, 0, base), (0, 0, height), width / 2, material, rng.uniform(0.5, 1.1), 0.3)]


def build_signboard(rng: np.random.Generator) -> list[Shape]:
    """Return a board on two legs, which may be splayed."""
    height = rng.uniform(0.9, 2)
    half_width = rng.uniform(0.15, 0.4)
    foot_x = half_width * rng.uniform(1, 1.8)
    metal = sample_surface(rng)
    radius = rng.uniform(0.025, 0.06)
    legs = [create_rod((sign * foot_x, 0, 0), (sign * half_width, 0, height), radius, metal) for sign in (-1, 1)]
    return [*legs, create_box((0, 0, height / 2), (2 * half_width, 0.08, height / 2), sample_print(rng, 1))]


def build_bench(rng: np.random.Generator) -> list[Shape]:
    """Return a bench along the y axis."""
    wood = sample_surface(rng)
    legs = [create_box((0, y, 0), (0.45, 0.07, 0.42), wood) for y in (-0.7, 0.7)]
    return [*legs, create_box((0, 0, 0.42), (0.5, 1.8, 0.06), wood), create_box((0.25, 0, 0.6), (0.05, 1.8, 0.3), wood)]


def build_fence(rng: np.random.Generator) -> list[Shape]:
    """Return a fence or a scaffold along the y axis."""
    is_scaffold = rng.random() < 0.25
    height = 5.0 if is_scaffold else rng.uniform(0.8, 1.9)
    half_length = rng.uniform(1.5, 4)
    radius = rng.uniform(0.02, 0.045)
    metal = sample_surface(rng)
    posts = np.linspace(-half_length, half_length, 4 if is_scaffold else rng.integers(4, 16))
    shapes: list[Shape] = [create_rod((0, y, 0), (0, y, height), radius, metal) for y in posts]
    shapes += [create_box((0, 0, z), (0.05, 2 * half_length, 0.06), metal) for z in (0.45 * height, 0.95 * height)]
    if is_scaffold:
        shapes += [create_rod((0, posts[1], 0), (0, y, 0.45 * height), radius, metal) for y in posts[[0, 2]]]
    return shapes


def build_ground_marking(rng: np.random.Generator) -> list[Shape]:
    """Return a zebra crossing, a dashed line or a patch."""
    paint = sample_surface(rng)
    size = (rng.uniform(0.1, 0.6), rng.uniform(0.6, 3), rng.uniform(0.002, 0.008))
    step = np.array([2 * size[0], 0, 0] if rng.random() < 0.5 else [0, 2 * size[1], 0])
    marking = create_box((0, 0, 0), size, paint)
    stripes: list[Shape] = [
        marking._replace(centre=marking.centre + index * step) for index in range(rng.integers(1, 7))
    ]
    return transform_shapes(stripes, (0, 0, 0), create_rotation(rng.normal(0, 0.05)))
