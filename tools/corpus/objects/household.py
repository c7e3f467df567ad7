"""Household objects, which are reproducible from one seed for the shape and one for the paint."""

from typing import NamedTuple

import numpy as np

from flow_recognition.common.array_types import Float64Array
from tools.corpus.objects.designs import DESIGNS, Finishes
from tools.corpus.objects.paints import sample_color, sample_patterned, sample_plain, sample_skin_color, sample_tonal
from tools.corpus.objects.textures import Motif
from tools.corpus.rendering.materials import sample_log_uniform
from tools.corpus.scene import Cuboid, Limb, Material, Shape

SIZE_RANGE_M = (0.04, 0.35)
SEED_LIMIT = 1 << 62
DESIGN_PROBABILITIES = np.array(list(DESIGNS.values())) / sum(DESIGNS.values())


class ObjectSeeds(NamedTuple):
    """The identity of an object."""

    shape: int
    paint: int


class HouseholdObject(NamedTuple):
    """An object that stands on z = 0, centred on the z axis.

    Attributes:
        shapes: The first is the part that a hand grasps.
        extents: Shape (3,): the size of the bounding box in metres.
    """

    shapes: list[Shape]
    extents: Float64Array


def sample_object_seeds(rng: np.random.Generator) -> ObjectSeeds:
    """Return a random identity."""
    return ObjectSeeds(*rng.integers(SEED_LIMIT, size=2).tolist())


def _sample_finishes(rng: np.random.Generator) -> Finishes:
    """Return materials in one to four colours, for an object of unit size."""
    colors = np.array([sample_color(rng, 0.45) for _ in range(4)])
    if rng.random() < 0.04:
        colors[0] = sample_skin_color(rng)
    color_count = rng.choice([1, 2, 3, 4], p=[0.2, 0.3, 0.25, 0.25])
    colors[color_count:] = colors[color_count - 1] * rng.uniform(0.75, 1, (4 - color_count, 1))
    gloss = rng.uniform(0.1, 0.9) if rng.random() < 0.6 else 0.0
    body = sample_plain(rng, colors[0], rng.uniform(0.7, 3), gloss, (0.015, 0.25))
    draw = rng.random()
    if draw < 0.15:
        body = sample_patterned(rng, Motif(int(rng.integers(len(Motif)))), colors, rng.uniform(1, 3), gloss)
    elif draw < 0.25:
        body = sample_tonal(rng, Motif(int(rng.integers(len(Motif)))), colors[0], rng.uniform(1, 3))
    motif = Motif.LABEL if rng.random() < 0.75 else Motif(int(rng.integers(len(Motif))))
    label_colors = np.roll(colors, -1, axis=0) if rng.random() < 0.35 else colors
    return Finishes(
        body=body,
        trim=sample_plain(rng, colors[1], 1.5, gloss),
        detail=sample_plain(rng, colors[2], 1.5, gloss),
        label=sample_patterned(rng, motif, label_colors, rng.uniform(0.8, 1.8), gloss / 2),
        interior=sample_plain(rng, colors[rng.integers(2)] * rng.uniform(0.2, 0.6), 4, contrast=(0.15, 0.3)),
    )


def compute_bounds(shape: Shape) -> Float64Array:
    """Return the lowest and the highest corner, shape (2, 3), of the bounding box of a static shape."""
    if isinstance(shape, Cuboid):
        reach = np.abs(shape.rotation) @ shape.half_sizes
        return np.array([shape.centre - reach, shape.centre + reach])
    axis = shape.end - shape.start
    axis_squares = axis**2 / (axis @ axis + 1e-12)
    lateral_squares = 0.0 if shape.depth_ratio == 1 else shape.lateral_axis**2
    depth_squares = np.maximum(1 - axis_squares - lateral_squares, 0)
    reach = np.sqrt(shape.cap_ratio**2 * axis_squares + lateral_squares + shape.depth_ratio**2 * depth_squares)
    start_reach = shape.radii[0] * reach
    end_reach = shape.radii[1] * reach
    low = np.minimum(shape.start - start_reach, shape.end - end_reach)
    return np.array([low, np.maximum(shape.start + start_reach, shape.end + end_reach)])


def _scale_material(material: Material, scale: float) -> Material:
    assert material.paint is not None
    return material._replace(paint=material.paint._replace(tile_size_m=scale * material.paint.tile_size_m))


def _scale_shape(shape: Shape, origin: Float64Array, scale: float) -> Shape:
    material = _scale_material(shape.material, scale)
    if isinstance(shape, Limb):
        radii = (scale * shape.radii[0], scale * shape.radii[1])
        start = scale * (shape.start - origin)
        return Limb(start, scale * (shape.end - origin), shape.lateral_axis, radii, material, *shape[5:])
    x, y, z = shape.half_sizes
    return Cuboid(scale * (shape.centre - origin), shape.rotation, (scale * x, scale * y, scale * z), material)


def build_object(seeds: ObjectSeeds, size_m: float) -> HouseholdObject:
    """Return the object of `seeds`, scaled with its textures so that its largest extent is `size_m`."""
    finishes = _sample_finishes(np.random.default_rng([seeds.paint, 1]))
    rng = np.random.default_rng([seeds.shape, 2])
    build_design = list(DESIGNS)[rng.choice(len(DESIGNS), p=DESIGN_PROBABILITIES)]
    shapes = build_design(rng, finishes)
    corners = np.concatenate([compute_bounds(shape) for shape in shapes])
    low = corners.min(axis=0)
    high = corners.max(axis=0)
    origin = np.append((low[:2] + high[:2]) / 2, low[2])
    scale = size_m / (high - low).max()
    return HouseholdObject([_scale_shape(shape, origin, scale) for shape in shapes], scale * (high - low))


def sample_object(rng: np.random.Generator, size_m: float | None = None) -> HouseholdObject:
    """Return a random object. `size_m` defaults to a log-uniform value in `SIZE_RANGE_M`."""
    return build_object(sample_object_seeds(rng), size_m or sample_log_uniform(rng, *SIZE_RANGE_M))
