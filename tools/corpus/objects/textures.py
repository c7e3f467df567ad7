"""The colour atlas. A texel holds four 8-bit weights, one for every colour of a `Paint`."""

from collections.abc import Callable
from enum import IntEnum
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from tools.corpus.rendering.textures import (
    STEPS_PER_DEVIATION,
    TILE_LEVEL,
    TILE_SIZE_PX,
    VARIANT_COUNT,
    Pattern,
    build_atlas,
)

ATLAS_SEED = 15
MOTIF_VARIANT_COUNT = 14
GRAY_TILE_COUNT = len(Pattern) * VARIANT_COUNT
GRAY_RANGE_DEVIATIONS = 3  # The first two colours of a grey tile lie this far below and above its mean.
INKS = (255 * np.eye(4)).tolist()
GLYPHS = list("ABCDEFGHKLMNOPRSTUWXZabcdeghikmnorstuy0123456789#&% ")


class Motif(IntEnum):
    """A family of multi-colour tiles, whose first colour is the base."""

    LABEL = 0
    FLOWERS = 1
    BLOBS = 2
    PLAID = 3
    WOOD = 4
    DEAD_LEAVES = 5
    GRAVEL = 6
    LATTICE = 7


def sample_motif_tile(rng: np.random.Generator, motif: Motif) -> int:
    """Return the index of a random tile of `motif`."""
    return GRAY_TILE_COUNT + motif * MOTIF_VARIANT_COUNT + int(rng.integers(MOTIF_VARIANT_COUNT))


def _create_canvas() -> NDArray[Any]:
    return np.full((TILE_SIZE_PX, TILE_SIZE_PX, 4), INKS[0], np.uint8)


def _sample_ink(rng: np.random.Generator) -> list[float]:
    """Return the weights of a mixture that one colour usually dominates."""
    return list(255 * rng.dirichlet((0.08, 0.2, 0.2, 0.2)))


def _sample_noise(rng: np.random.Generator, row_count: int, column_count: int) -> NDArray[Any]:
    """Return periodic noise that interpolates a grid of `row_count` by `column_count` normal samples."""
    grid = np.tile(rng.normal(size=(row_count, column_count)).astype(np.float32), (2, 2))
    noise = cv2.resize(grid, (2 * TILE_SIZE_PX, 2 * TILE_SIZE_PX), interpolation=cv2.INTER_CUBIC)
    margin = TILE_SIZE_PX // 2
    return noise[margin:-margin, margin:-margin]


def _draw_blob(rng: np.random.Generator, tile: NDArray[Any], centre: Any, radius: float, lobe_count: int) -> None:
    """Draw a lobed outline in a random ink, wrapped around the borders of `tile`."""
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    radii = radius * (1 + rng.uniform(0.1, 0.45) * np.sin(lobe_count * angles + rng.uniform(0, 7)))
    outline = np.stack([np.cos(angles), np.sin(angles)], axis=1) * radii[:, None] + centre
    ink = _sample_ink(rng)
    x_shift, y_shift = np.where(np.asarray(centre) < TILE_SIZE_PX / 2, TILE_SIZE_PX, -TILE_SIZE_PX).tolist()
    for offset in ((0, 0), (x_shift, 0), (0, y_shift), (x_shift, y_shift)):
        cv2.fillPoly(tile, [outline.astype(np.int32)], ink, offset=offset)


def _draw_label(rng: np.random.Generator) -> NDArray[Any]:
    tile = _create_canvas()
    for _ in range(rng.integers(0, 4)):
        top, left = rng.integers(0, 220, 2)
        columns = slice(None) if rng.random() < 0.5 else slice(left, left + rng.integers(40, 140))
        tile[top : top + rng.integers(6, 90), columns] = INKS[rng.integers(1, 4)]
    for centre in rng.uniform(0, TILE_SIZE_PX, (rng.integers(1, 5), 2)):
        radius = rng.uniform(14, 50)
        _draw_blob(rng, tile, centre, radius, int(rng.integers(0, 6)))
        _draw_blob(rng, tile, centre, radius / 2, int(rng.integers(0, 6)))
    for _ in range(rng.integers(3, 12)):
        scale = 0.4 + 2 * rng.random() ** 3
        text = "".join(rng.choice(GLYPHS, rng.integers(3, 12)))
        origin = rng.integers((0, 20), (150, 250)).tolist()
        cv2.putText(tile[:], text, origin, int(rng.integers(5)), scale, INKS[rng.integers(1, 4)], int(1 + 2 * scale))
    return tile[::-1]


def _draw_flowers(rng: np.random.Generator) -> NDArray[Any]:
    tile = _create_canvas()
    max_radius = rng.uniform(9, 30)
    for centre in rng.uniform(0, TILE_SIZE_PX, (int(rng.uniform(8e3, 3.5e4) / max_radius**2), 2)):
        radius = max_radius * rng.uniform(0.3, 1)
        stem_end = centre + rng.normal(0, 1.5 * radius, 2)
        cv2.line(tile, centre.astype(int).tolist(), stem_end.astype(int).tolist(), INKS[3], 1)
        _draw_blob(rng, tile, centre, radius, int(rng.integers(2, 8)))
        _draw_blob(rng, tile, centre, 0.4 * radius, 0)
    return tile


def _draw_blobs(rng: np.random.Generator) -> NDArray[Any]:
    tile = _create_canvas()
    for centre in rng.uniform(0, TILE_SIZE_PX, (rng.integers(8, 36), 2)):
        radius = rng.uniform(10, 40)
        for scale in (1, 0.7, 0.4, 0.25)[: rng.integers(1, 5)]:
            _draw_blob(rng, tile, centre + rng.normal(0, radius / 4, 2), scale * radius, int(rng.integers(1, 5)))
    return tile


def _draw_plaid(rng: np.random.Generator) -> NDArray[Any]:
    period = int(rng.choice([32, 64, 128]))
    band = _create_canvas()[0, :period]
    for start in rng.integers(period, size=rng.integers(1, 5)):
        band[start : start + rng.integers(2, period // 2)] = INKS[rng.integers(1, 4)]
    stripes = np.tile(band, (TILE_SIZE_PX, TILE_SIZE_PX // period, 1))
    weight = rng.choice([0, 0.5, 0.5, 1])
    return np.asarray(weight * stripes + (1 - weight) * stripes.swapaxes(0, 1))


def _draw_wood(rng: np.random.Generator) -> NDArray[Any]:
    rings = np.sin(rng.uniform(3, 9) * _sample_noise(rng, 8, 2))
    grain = 0.45 + 0.12 * rings + 0.16 * _sample_noise(rng, 128, 5) + 0.1 * _sample_noise(rng, 20, 2)
    if rng.random() < 0.4:
        grain = grain + np.repeat(rng.normal(0, 0.2, 8), TILE_SIZE_PX // 8)[:, None]
        grain[:: TILE_SIZE_PX // 8] = 1
    return np.asarray(255 * np.clip(np.stack([1 - grain, grain, 0 * grain, 0 * grain], axis=-1), 0, 1))


def _draw_dead_leaves(rng: np.random.Generator) -> NDArray[Any]:
    tile = _create_canvas()
    rectangle_probability = rng.choice([0, 0.7, 1])
    for radius in np.geomspace(60, 3, rng.integers(40, 160)):
        centre = rng.integers(TILE_SIZE_PX, size=2)
        if rng.random() < rectangle_probability:
            height, width = (radius * rng.uniform(0.4, 3, 2)).astype(int)
            tile[centre[0] : centre[0] + height, centre[1] : centre[1] + width] = _sample_ink(rng)
        else:
            _draw_blob(rng, tile, centre, radius, int(rng.integers(4)))
    return tile


def _draw_gravel(rng: np.random.Generator) -> NDArray[Any]:
    cell_count = int(rng.choice([32, 64, 128]))
    fields = [_sample_noise(rng, cell_count, cell_count) + 0.5 * _sample_noise(rng, 6, 6) for _ in INKS]
    weights = np.exp(2 * np.stack(fields, axis=-1))
    return np.asarray(255 * weights / weights.sum(axis=-1, keepdims=True))


def _draw_lattice(rng: np.random.Generator) -> NDArray[Any]:
    """Return tiles, a quilt, or a repeated print."""
    period = int(rng.choice([16, 32, 64]))
    tile = _create_canvas()
    if rng.random() < 0.5:
        _draw_blob(rng, tile, (period / 2, period / 2), period * rng.uniform(0.15, 0.35), int(rng.integers(6)))
    else:
        thickness = rng.integers(1, 4)
        tile[:thickness] = INKS[1]
        tile[:, :thickness] = INKS[1]
    return np.tile(tile[:period, :period], (TILE_SIZE_PX // period, TILE_SIZE_PX // period, 1))


GENERATORS: dict[Motif, Callable[[np.random.Generator], NDArray[Any]]] = {
    Motif.LABEL: _draw_label,
    Motif.FLOWERS: _draw_flowers,
    Motif.BLOBS: _draw_blobs,
    Motif.PLAID: _draw_plaid,
    Motif.WOOD: _draw_wood,
    Motif.DEAD_LEAVES: _draw_dead_leaves,
    Motif.GRAVEL: _draw_gravel,
    Motif.LATTICE: _draw_lattice,
}


def _write_ripmap(tile: NDArray[Any], ripmap: NDArray[Any]) -> None:
    """Write all reductions of `tile`. The one of h rows and w columns starts at row h and column w."""
    sizes = [TILE_SIZE_PX >> level for level in range(TILE_LEVEL + 1)]
    for height in sizes:
        tile = cv2.resize(tile, (TILE_SIZE_PX, height))
        reduced = tile
        for width in sizes:
            reduced = cv2.resize(reduced, (width, height))
            ripmap[height : 2 * height, width : 2 * width] = reduced


@cache
def build_color_atlas() -> NDArray[Any]:
    """Return the ripmaps, shape (tiles, 512, 512), uint32. The tiles of the grey atlas come first."""
    rng = np.random.default_rng(ATLAS_SEED)
    tile_count = GRAY_TILE_COUNT + len(Motif) * MOTIF_VARIANT_COUNT
    atlas = np.zeros((tile_count, 2 * TILE_SIZE_PX, 2 * TILE_SIZE_PX, 4), np.uint8)
    for index, gray in enumerate(build_atlas()):
        weights = np.clip(127.5 + gray * np.float32(127.5 / STEPS_PER_DEVIATION / GRAY_RANGE_DEVIATIONS), 0, 255)
        atlas[index, ..., 1] = weights
        atlas[index, ..., 0] = 255 - atlas[index, ..., 1]
    for index in range(GRAY_TILE_COUNT, tile_count):
        motif = Motif((index - GRAY_TILE_COUNT) // MOTIF_VARIANT_COUNT)
        wrinkles = 0.9 + rng.uniform(0.015, 0.08) * (_sample_noise(rng, 7, 9) + 0.6 * _sample_noise(rng, 40, 30))
        tile = GENERATORS[motif](rng) * np.minimum(wrinkles, 1)[..., None]
        _write_ripmap(tile.astype(np.uint8), atlas[index])
    return atlas.view(np.uint32)[..., 0]
