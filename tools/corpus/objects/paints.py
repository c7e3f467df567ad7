"""Random colours and paints. Colours are linear BGR reflectances."""

import colorsys

import numpy as np

from flow_recognition.common.array_types import Float64Array
from tools.corpus.objects.textures import GRAY_RANGE_DEVIATIONS, Motif, sample_motif_tile
from tools.corpus.rendering.materials import sample_log_uniform
from tools.corpus.rendering.textures import TILE_SIZE_PX, VARIANT_COUNT, Pattern, sample_texture_index
from tools.corpus.scene import Material, Paint, Substance

GAMMA = 2.0  # The shader encodes radiance by its square root.
MIN_WHITE_ALBEDO = 0.4  # Most light surfaces, such as walls, are nearly white.
COMMON_HUES_DEG = (0, 0, 355, 20, 45, 55, 100, 140, 190, 215, 225, 280, 330)
PRINT_MOTIFS = (*2 * (Motif.FLOWERS, Motif.BLOBS), Motif.PLAID, Motif.LATTICE, Motif.DEAD_LEAVES, Motif.LABEL)
GRAY_TILE_SIGNS = np.array([[-1.0], [1], [0], [0]])


def convert_hsv(hue_deg: float, saturation: float, value: float) -> Float64Array:
    """Return the linear BGR reflectance of a gamma-encoded HSV colour."""
    return np.asarray(np.array(colorsys.hsv_to_rgb(hue_deg / 360 % 1, saturation, value)[::-1]) ** GAMMA)


def sample_brown(rng: np.random.Generator) -> Float64Array:
    """Return the colour of wood, cardboard or fur."""
    value = rng.uniform(0.22, 0.85)
    return convert_hsv(rng.normal(14 + 24 * value, 4), rng.uniform(0.3, 0.8) - 0.2 * value, value)


def sample_green(rng: np.random.Generator) -> Float64Array:
    """Return the colour of vegetation."""
    return convert_hsv(rng.normal(88, 22), rng.uniform(0.3, 0.75), rng.uniform(0.25, 0.6))


def sample_skin_color(rng: np.random.Generator) -> Float64Array:
    """Return a skin tone from pale to dark."""
    value = rng.uniform(0.28, 0.6) if rng.random() < 0.3 else rng.uniform(0.6, 0.88)
    return convert_hsv(rng.normal(18, 6), rng.uniform(0.47, 0.68) - 0.32 * value, value)


def sample_color(rng: np.random.Generator, vivid_probability: float = 0.2) -> Float64Array:
    """Return a saturated colour with `vivid_probability`, otherwise white, grey, black, brown or a pastel."""
    hue_deg = COMMON_HUES_DEG[rng.integers(len(COMMON_HUES_DEG))] + rng.normal(0, 10)
    if rng.random() < vivid_probability:
        return convert_hsv(hue_deg, rng.uniform(0.4, 0.9), rng.uniform(0.35, 0.95))
    draw = rng.random()
    if draw < 0.25:
        return convert_hsv(hue_deg, rng.uniform(0, 0.07), rng.uniform(0.78, 0.95))
    if draw < 0.42:
        return convert_hsv(hue_deg, rng.uniform(0, 0.1), rng.uniform(0.3, 0.75))
    if draw < 0.63:
        return convert_hsv(hue_deg, rng.uniform(0, 0.25), rng.uniform(0.08, 0.25))
    if draw < 0.87:
        return sample_brown(rng)
    return convert_hsv(hue_deg, rng.uniform(0.1, 0.35), rng.uniform(0.45, 0.92))


def _create_material(
    rng: np.random.Generator, colors: Float64Array, tile: int, tile_size_m: float, gloss: float
) -> Material:
    return Material(0.5, paint=Paint(colors, tile, tile_size_m, rng.uniform(0, TILE_SIZE_PX), gloss))


def _expand_contrast(color: Float64Array, contrast: float) -> Float64Array:
    """Return the four colours that give a tile of the grey atlas the mean `color` and the relative `contrast`."""
    return np.asarray(color * (1 + GRAY_RANGE_DEVIATIONS * contrast * GRAY_TILE_SIGNS))


def sample_plain(
    rng: np.random.Generator,
    color: Float64Array,
    tile_size_m: float,
    gloss: float = 0.0,
    contrast: tuple[float, float] = (0.01, 0.15),
) -> Material:
    """Return a material of one `color`, with noise or creases whose contrast is log-uniform in `contrast`."""
    tile = sample_texture_index(rng, Pattern.NOISE if rng.random() < 0.6 else Pattern.CREASES)
    return _create_material(rng, _expand_contrast(color, sample_log_uniform(rng, *contrast)), tile, tile_size_m, gloss)


def sample_patterned(
    rng: np.random.Generator, motif: Motif, colors: Float64Array, tile_size_m: float, gloss: float = 0.0
) -> Material:
    """Return a material of `motif` in `colors`, shape (4, 3)."""
    return _create_material(rng, colors, sample_motif_tile(rng, motif), tile_size_m, gloss)


def sample_tonal(rng: np.random.Generator, motif: Motif, color: Float64Array, tile_size_m: float) -> Material:
    """Return a material of `motif` in shades of `color`."""
    shades = np.array([[1.1], [rng.uniform(0.35, 0.85)], [rng.uniform(0.6, 1)], [rng.uniform(1, 1.4)]])
    gloss = rng.uniform(0, 0.4) if rng.random() < 0.4 else 0.0
    return sample_patterned(rng, motif, color * shades * rng.uniform(0.93, 1.07, (4, 3)), tile_size_m, gloss)


def sample_fabric(rng: np.random.Generator, tile_size_m: float) -> Material:
    """Return a multi-colour print."""
    colors = np.array([sample_color(rng, probability) for probability in (0.2, 0.6, 0.7, 0.5)])
    if rng.random() < 0.45:
        colors[0] = convert_hsv(rng.uniform(0, 60), rng.uniform(0, 0.15), 0.9)
    colors += rng.uniform(0, 0.9) ** 4 * (colors[0] - colors)
    return sample_patterned(rng, PRINT_MOTIFS[rng.integers(len(PRINT_MOTIFS))], colors, tile_size_m)


def sample_covering(rng: np.random.Generator, tile_size_m: float, print_probability: float) -> Material:
    """Return the surface of a table or a floor."""
    tile_size_m *= sample_log_uniform(rng, 0.6, 1.8)
    if rng.random() < print_probability:
        return sample_fabric(rng, 0.7 * tile_size_m)
    draw = rng.random()
    if draw < 0.4:
        return sample_tonal(rng, Motif.WOOD, sample_brown(rng), tile_size_m)
    color = sample_color(rng, 0.1)
    if draw < 0.6:
        return sample_tonal(rng, Motif.LATTICE if draw < 0.5 else Motif.GRAVEL, color, tile_size_m)
    return sample_plain(rng, color, tile_size_m, rng.uniform(0, 0.7) ** 2)


def sample_terrain(rng: np.random.Generator) -> Material:
    """Return grass, soil, gravel, asphalt, paving or snow."""
    draw = rng.random()
    color = sample_green(rng) if draw < 0.35 else sample_brown(rng) if draw < 0.5 else rng.uniform(0.1, 0.6, 1)
    color = color * rng.uniform(0.93, 1.07, 3)
    if rng.random() < 0.5:
        return sample_plain(rng, color, rng.uniform(2, 9), contrast=(0.05, 0.35))
    return sample_tonal(rng, Motif.LATTICE if draw > 0.85 else Motif.GRAVEL, color, rng.uniform(1.5, 7))


def colorize_material(rng: np.random.Generator, material: Material, vivid_probability: float) -> Paint:
    """Return a paint for a grey `material`, according to its substance, its albedo and its pattern."""
    gloss = 0.0
    tile = material.texture_index
    if material.substance is Substance.SKIN:
        color = sample_skin_color(rng)
    elif material.substance is Substance.FOLIAGE:
        color = sample_green(rng) if rng.random() < 0.85 else sample_brown(rng)
    elif material.albedo > 1:
        color = 2 * material.albedo * np.array([rng.uniform(0.9, 1.2), 1, rng.uniform(0.85, 1.05)])
    elif tile // VARIANT_COUNT == Pattern.RECTANGLES and rng.random() < 0.6:
        colors = np.array([sample_color(rng, 1.5 * vivid_probability) for _ in range(4)])
        motif = Motif.LABEL if rng.random() < 0.4 else Motif.DEAD_LEAVES
        return Paint(colors, sample_motif_tile(rng, motif), material.tile_size_m, rng.uniform(0, TILE_SIZE_PX))
    else:
        tint = sample_brown(rng) if material.substance is Substance.HAIR else sample_color(rng, vivid_probability)
        if material.albedo > MIN_WHITE_ALBEDO and rng.random() < 0.6:
            tint = convert_hsv(rng.uniform(20, 60), rng.uniform(0, 0.12), 1)
        color = tint * min(3 * material.albedo / tint.sum(), 0.9 / tint.max())
        gloss = max(rng.uniform(-0.6, 0.4), 0)
    colors = _expand_contrast(color, material.contrast)
    return Paint(colors, tile, material.tile_size_m, rng.uniform(0, TILE_SIZE_PX), gloss)
