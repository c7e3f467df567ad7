"""Procedural greyscale textures and backgrounds, and their tints. Each `size` is (width, height) in pixels."""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from flow_recognition.frames.color import match_luma

FloatImage = NDArray[np.float32]

_SKIRTING_INTENSITY = 228
_DOT_INTENSITIES = (50, 205)
_CLUTTER_SHAPE_COUNT = 90
_TINT_CELL_COUNT = 6  # Along the height of the image.
_TINT_STD_LEVELS = 25
_MID_GRAY_LEVEL = 128


def generate_value_noise(
    rng: np.random.Generator, size: tuple[int, int], cell_width: float, cell_height: float
) -> FloatImage:
    """Return value noise of about unit variance, interpolated from a grid with the given cell size in pixels."""
    row_count = int(size[1] / cell_height) + 2
    column_count = int(size[0] / cell_width) + 2
    grid = rng.standard_normal((row_count, column_count), np.float32)
    return np.asarray(cv2.resize(grid, size, interpolation=cv2.INTER_CUBIC), np.float32)


def tint_texture(texture: ArrayLike, color: ArrayLike) -> NDArray[np.uint8]:
    """Return the BGR image with the luma of the greyscale `texture` and the chroma of `color`.

    Args:
        texture: Grey levels from 0 to 255, shape (height, width).
        color: One BGR colour, or a BGR image of the texture's size.
    """
    gray = np.asarray(texture).astype(np.uint8)
    return match_luma(np.full((*gray.shape, 3), color, np.uint8), gray)


def tint_randomly(rng: np.random.Generator, texture: FloatImage) -> NDArray[np.uint8]:
    """Return the BGR image with the luma of the greyscale `texture` and smoothly varying random chroma."""
    height, width = texture.shape
    cell_size_px = height / _TINT_CELL_COUNT
    noise = np.dstack([generate_value_noise(rng, (width, height), cell_size_px, cell_size_px) for _ in range(3)])
    colors = np.clip(_MID_GRAY_LEVEL + _TINT_STD_LEVELS * noise, 0, 255)
    return tint_texture(texture, colors)


def generate_room(rng: np.random.Generator, size: tuple[int, int]) -> FloatImage:
    """Return a plastered wall with paintings, above a tiled floor."""
    width, height = size
    unit_px = height / 100
    floor_row = int(height * rng.uniform(0.68, 0.74))
    image = np.full((height, width), rng.uniform(175, 205), np.float32)
    _draw_paintings(image, rng, unit_px)
    image[floor_row:] = _generate_floor(rng, width, height - floor_row)
    image[floor_row - round(3 * unit_px) : floor_row] = _SKIRTING_INTENSITY
    fine_noise = generate_value_noise(rng, size, unit_px, unit_px)
    coarse_noise = generate_value_noise(rng, size, 5 * unit_px, 5 * unit_px)
    image += 3 * fine_noise + 2.5 * coarse_noise
    light_offset = np.linspace(-1, 1, width) - rng.uniform(-0.5, 0.5)
    illumination = 1 - 0.09 * light_offset**2
    return np.asarray(cv2.GaussianBlur(image, (0, 0), 0.6) * illumination, np.float32)


def _draw_paintings(image: FloatImage, rng: np.random.Generator, unit_px: float) -> None:
    """Draw a row of framed landscapes in place."""
    left = int(rng.uniform(4, 20) * unit_px)
    while True:
        width = int(rng.uniform(18, 34) * unit_px)
        height = int(rng.uniform(18, 28) * unit_px)
        top = int(rng.uniform(10, 22) * unit_px)
        if left + width >= image.shape[1]:
            return
        region = image[top : top + height, left : left + width]
        skyline = height * (0.55 + 0.13 * generate_value_noise(rng, (width, 1), 9 * unit_px + 1, 1))
        is_ground = np.arange(height)[:, None] > skyline
        region[:] = np.where(is_ground, rng.uniform(115, 150), rng.uniform(180, 215))
        region += 6 * generate_value_noise(rng, (width, height), 4 * unit_px, 1.5 * unit_px)
        for intensity, thickness in ((235, 4 * unit_px), (95, 1.2 * unit_px)):
            cv2.rectangle(region, (0, 0), (width - 1, height - 1), (intensity,), max(round(thickness), 1))
        left += width + int(rng.uniform(14, 40) * unit_px)


def _generate_floor(rng: np.random.Generator, width: int, height: int) -> FloatImage:
    """Return a checkerboard in perspective."""
    depth = 1 / np.linspace(1, 1.9, height)[:, None]
    vanishing_x = width * rng.uniform(0.4, 0.6)
    lateral_position = (np.arange(width) - vanishing_x) / height * depth
    checkerboard = np.sin(rng.uniform(4.5, 6.5) * lateral_position) * np.sin(26 * depth)
    return np.asarray(rng.uniform(135, 160) + 9 * np.tanh(12 * checkerboard), np.float32)


def generate_mottle(rng: np.random.Generator, size: tuple[int, int] = (256, 256)) -> FloatImage:
    """Return noise of several octaves, so that a surface has measurable flow at any distance."""
    noise = sum(generate_value_noise(rng, size, cell_size, cell_size) for cell_size in (5, 11, 29))
    return np.asarray(150 + 85 * np.tanh(noise / 2), np.float32)


def generate_random_dots(rng: np.random.Generator, size: tuple[int, int], dot_size_px: int) -> FloatImage:
    """Return a random-dot pattern of dark and light squares."""
    width, height = size
    grid_shape = (height // dot_size_px + 1, width // dot_size_px + 1)
    grid = rng.choice(np.array(_DOT_INTENSITIES, np.float32), grid_shape)
    image = grid.repeat(dot_size_px, axis=0).repeat(dot_size_px, axis=1)
    return np.asarray(image[:height, :width])


def generate_clutter(rng: np.random.Generator, size: tuple[int, int]) -> FloatImage:
    """Return a dead-leaves image: overlapping rectangles and ellipses of varied size, intensity and texture."""
    image = np.full(size[::-1], rng.uniform(60, 190), np.float32)
    noise_amplitude = np.full_like(image, 3)
    for extent in np.geomspace(0.7, 0.04, _CLUTTER_SHAPE_COUNT) * size[1]:
        centre = rng.uniform(0, size).tolist()
        axes = (extent * rng.uniform(0.15, 1, 2)).tolist()
        rotated_rect = (centre, axes, rng.uniform(0, 180))
        is_rectangle = rng.random() < 0.6
        for layer, value in ((image, rng.uniform(20, 235)), (noise_amplitude, rng.exponential(7))):
            if is_rectangle:
                cv2.fillConvexPoly(layer, cv2.boxPoints(rotated_rect).astype(np.int32), (value,))
            else:
                cv2.ellipse(layer, rotated_rect, (value,), cv2.FILLED)
    image += noise_amplitude * generate_value_noise(rng, size, 3, 3) + 8 * generate_value_noise(rng, size, 30, 30)
    return np.asarray(np.clip(image, 0, 255))
