# mypy: disable-error-code="no-any-return"
"""The procedural texture atlas. Every tile is periodic and is stored as a ripmap (an anisotropic mipmap)."""

from collections.abc import Callable
from enum import IntEnum
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

TILE_LEVEL = 8
TILE_SIZE_PX = 1 << TILE_LEVEL
VARIANT_COUNT = 8
STEPS_PER_DEVIATION = 28.0
ATLAS_SEED = 0


class Pattern(IntEnum):
    """A family of `VARIANT_COUNT` consecutive tiles."""

    NOISE = 0
    CREASES = 1
    STRIPES = 2
    CHECKS = 3
    BRICKS = 4
    WINDOWS = 5
    RECTANGLES = 6
    LEAVES = 7


def sample_texture_index(rng: np.random.Generator, pattern: Pattern) -> int:
    """Return the index of a random tile of `pattern`."""
    return pattern * VARIANT_COUNT + int(rng.integers(VARIANT_COUNT))


def _standardize(tile: NDArray[Any]) -> NDArray[Any]:
    return np.asarray((tile - tile.mean()) / tile.std())


def _draw_noise(rng: np.random.Generator, exponent: float | None = None, stretch: float = 1.0) -> NDArray[Any]:
    """Return noise whose amplitude spectrum falls as frequency ** -exponent."""
    exponent = exponent or rng.uniform(0.8, 1.6)
    frequencies = np.hypot(np.fft.fftfreq(TILE_SIZE_PX)[:, None] * stretch, np.fft.rfftfreq(TILE_SIZE_PX))
    amplitudes = (frequencies + 1 / TILE_SIZE_PX) ** -exponent
    phases = np.exp(2j * np.pi * rng.random(amplitudes.shape))
    return _standardize(np.fft.irfft2(amplitudes * phases))


def _draw_creases(rng: np.random.Generator) -> NDArray[Any]:
    ridges = np.abs(_draw_noise(rng, 2.6, stretch=rng.uniform(0.4, 3))) ** 0.6
    return _standardize(ridges) + 0.7 * _draw_noise(rng, 1.8)


def _draw_bands(rng: np.random.Generator) -> NDArray[Any]:
    period = int(rng.choice([16, 32, 64]))
    return (np.arange(TILE_SIZE_PX) % period < period * rng.uniform(0.15, 0.6)).astype(float)


def _draw_stripes(rng: np.random.Generator) -> NDArray[Any]:
    bands = np.expand_dims(_draw_bands(rng), int(rng.integers(2)))
    return bands + 0.15 * _draw_noise(rng)


def _draw_checks(rng: np.random.Generator) -> NDArray[Any]:
    bands = _draw_bands(rng)
    return bands[:, None] + bands + 0.2 * _draw_noise(rng)


def _draw_bricks(rng: np.random.Generator) -> NDArray[Any]:
    height = int(rng.choice([16, 32, 64]))
    width = height * int(rng.integers(1, 3))
    rows, columns = np.indices((TILE_SIZE_PX, TILE_SIZE_PX))
    columns = (columns + rows // height % 2 * (width - height)) % TILE_SIZE_PX
    shades = rng.normal(0, rng.uniform(0.2, 1), (16, 16))[rows // height, columns // width]
    is_joint = (rows % height < 2) | (columns % width < 2)
    return np.where(is_joint, rng.choice([-2.5, -2.5, 2]), shades) + 0.6 * _draw_noise(rng)


def _draw_windows(rng: np.random.Generator) -> NDArray[Any]:
    """Return two storeys of four windows."""
    tile = 0.12 * _draw_noise(rng)
    width = int(rng.integers(24, 52))
    height = int(rng.integers(50, 92))
    for top in (24, 152):
        tile[top - 20 : top - 16] -= 0.5
        for left in range(6, TILE_SIZE_PX, 64):
            tile[top - 3 : top + height + 5, left - 3 : left + width + 3] += 0.5
            tile[top : top + height, left : left + width] -= rng.uniform(1, 2.2)
            tile[top : top + height, left + width // 2 : left + width // 2 + 2] = 0.4
            tile[top + height * 2 // 3, left : left + width] = 0.4
    return tile


def _draw_rectangles(rng: np.random.Generator) -> NDArray[Any]:
    """Return a dead-leaves image of rectangles, which resembles signs, shelves and shop windows."""
    tile = np.zeros((TILE_SIZE_PX, TILE_SIZE_PX))
    for size in np.geomspace(120, 6, int(rng.integers(40, 250))):
        top, left = rng.integers(TILE_SIZE_PX, size=2)
        height, width = (size * rng.uniform(0.2, 1.3, 2)).astype(int)
        tile[top : top + height, left : left + width] = rng.normal()
    return tile + 0.25 * _draw_noise(rng)


def _draw_leaves(rng: np.random.Generator) -> NDArray[Any]:
    return np.asarray(np.tanh(3 * _draw_noise(rng, 1.3)) + 0.5 * _draw_noise(rng))


GENERATORS: dict[Pattern, Callable[[np.random.Generator], NDArray[Any]]] = {
    Pattern.NOISE: _draw_noise,
    Pattern.CREASES: _draw_creases,
    Pattern.STRIPES: _draw_stripes,
    Pattern.CHECKS: _draw_checks,
    Pattern.BRICKS: _draw_bricks,
    Pattern.WINDOWS: _draw_windows,
    Pattern.RECTANGLES: _draw_rectangles,
    Pattern.LEAVES: _draw_leaves,
}


def _build_ripmap(tile: NDArray[Any]) -> NDArray[Any]:
    """Return all reductions of `tile`. The one of h rows and w columns starts at row h and column w."""
    ripmap = np.zeros((2 * TILE_SIZE_PX, 2 * TILE_SIZE_PX), np.float32)
    sizes = [TILE_SIZE_PX >> level for level in range(TILE_LEVEL + 1)]
    for height in sizes:
        reduced = tile = cv2.resize(tile, (TILE_SIZE_PX, height), interpolation=cv2.INTER_AREA)
        for width in sizes:
            reduced = cv2.resize(reduced, (width, height), interpolation=cv2.INTER_AREA)
            ripmap[height : 2 * height, width : 2 * width] = reduced
    return np.clip(np.rint(ripmap * STEPS_PER_DEVIATION), -127, 127).astype(np.int8)


@cache
def build_atlas() -> NDArray[Any]:
    """Return the ripmaps, shape (tiles, 512, 512), with zero mean and a deviation of `STEPS_PER_DEVIATION`."""
    rng = np.random.default_rng(ATLAS_SEED)
    tiles = [GENERATORS[pattern](rng) for pattern in Pattern for _ in range(VARIANT_COUNT)]
    return np.stack([_build_ripmap(_standardize(tile).astype(np.float32)) for tile in tiles])
