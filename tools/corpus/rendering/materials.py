"""Random materials. The renderer treats an albedo above 1 as a light source of that radiance."""

import numpy as np

from tools.corpus.rendering.textures import Pattern, sample_texture_index
from tools.corpus.scene import Material, Substance

Range = tuple[float, float]


def sample_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """Return a value between `low` and `high` whose logarithm is uniformly distributed."""
    return float(low * (high / low) ** rng.random())


def sample_material(
    rng: np.random.Generator, pattern: Pattern, albedo: Range, contrast: Range, tile_size_m: Range
) -> Material:
    """Return a material of `pattern` whose parameters are log-uniform in the given ranges."""
    return Material(
        sample_log_uniform(rng, *albedo),
        sample_texture_index(rng, pattern),
        sample_log_uniform(rng, *contrast),
        sample_log_uniform(rng, *tile_size_m),
    )


def sample_cloth(rng: np.random.Generator) -> Material:
    """Return a fabric: usually dark and nearly plain, sometimes striped, checked or printed."""
    if rng.random() < 0.82:
        albedo = (0.02, 0.12) if rng.random() < 0.55 else (0.1, 0.85)
        return sample_material(rng, Pattern.CREASES, albedo, (0.08, 0.35), (0.4, 1.2))
    pattern = Pattern(int(rng.choice([Pattern.STRIPES, Pattern.CHECKS, Pattern.RECTANGLES, Pattern.LEAVES])))
    return sample_material(rng, pattern, (0.06, 0.6), (0.2, 0.7), (0.25, 0.9))


def sample_skin(rng: np.random.Generator) -> Material:
    """Return skin of any tone."""
    albedo = (0.08, 0.3) if rng.random() < 0.3 else (0.3, 0.65)
    return sample_material(rng, Pattern.CREASES, albedo, (0.03, 0.12), (0.12, 0.35))._replace(substance=Substance.SKIN)


def sample_hair(rng: np.random.Generator) -> Material:
    """Return hair, which is usually dark."""
    albedo = (0.015, 0.08) if rng.random() < 0.7 else (0.08, 0.5)
    return sample_material(rng, Pattern.CREASES, albedo, (0.15, 0.45), (0.1, 0.3))._replace(substance=Substance.HAIR)


def sample_surface(rng: np.random.Generator) -> Material:
    """Return the surface of an arbitrary object."""
    if rng.random() < 0.6:
        return sample_material(rng, Pattern.NOISE, (0.04, 0.9), (0.03, 0.3), (0.7, 4))
    return sample_material(rng, Pattern(int(rng.integers(len(Pattern)))), (0.06, 0.7), (0.1, 0.6), (0.5, 3))


def sample_ground(rng: np.random.Generator) -> Material:
    """Return asphalt, paving, grass or a floor covering."""
    pattern = Pattern(
        int(rng.choice([Pattern.NOISE, Pattern.BRICKS, Pattern.LEAVES, Pattern.CHECKS], p=[0.5, 0.35, 0.1, 0.05]))
    )
    return sample_material(rng, pattern, (0.1, 0.6), (0.04, 0.3), (1.5, 7))


def sample_print(rng: np.random.Generator, tile_size_m: float = 2.0) -> Material:
    """Return a surface with strong rectangular detail, such as a sign, a shelf or a shop window."""
    return sample_material(rng, Pattern.RECTANGLES, (0.08, 0.6), (0.35, 0.9), (tile_size_m / 2, tile_size_m * 2))


def sample_foliage(rng: np.random.Generator) -> Material:
    """Return leaves."""
    return sample_material(rng, Pattern.LEAVES, (0.05, 0.3), (0.4, 0.9), (1.5, 5))._replace(substance=Substance.FOLIAGE)


def sample_light_source(rng: np.random.Generator) -> Material:
    """Return a lamp or a bright window, which may saturate the sensor."""
    return sample_material(rng, Pattern.RECTANGLES, (1.01, 3), (0.02, 0.4), (2, 6))
