# mypy: disable-error-code="no-any-return"
"""Deferred colour shading into gamma-encoded luma and half-resolution chroma."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tools.corpus.rendering.shading import (
    MAX_RUN_PX,
    TEXEL_BIAS,
    approximate_log2,
    compute_footprint,
    compute_wave,
)
from tools.corpus.rendering.textures import TILE_LEVEL, TILE_SIZE_PX
from tools.corpus.rendering.visibility import Record, compute_ray, kernel

EVEN_BYTES = 0x00FF00FF00FF00FF  # Four 16-bit lanes, which are interpolated by one multiplication.
MIN_RADIANCE = 3e-4
MAX_FLAT_CAP_RATIO = 0.3
PAINT_DTYPE = np.dtype([("colors", "f8", (4, 3)), ("gloss", "f8")])


class ColorLighting(NamedTuple):
    """The BGR strengths of the direct and the ambient light, and the relative amplitude of their variation."""

    direct: tuple[float, float, float]
    ambient: tuple[float, float, float]
    unevenness: float


@kernel
def _spread_bytes(texel: int) -> Any:
    """Return the bytes 0, 2, 1 and 3 of `texel` in four 16-bit lanes."""
    return (np.int64(texel) | (np.int64(texel) << 24)) & EVEN_BYTES


@kernel
def _interpolate_weights(
    shape: Record, atlas: NDArray[Any], u_m: float, v_m: float, width: int, height: int
) -> tuple[float, float, float, float]:
    """Return the bilinear sample, from 0 to 255, of the ripmap level of `width` by `height` texels."""
    x = int((u_m * shape.texels_per_m + shape.texel_offset + TEXEL_BIAS) * width) - TILE_SIZE_PX // 2
    y = int((v_m * shape.texels_per_m + 7 * shape.texel_offset + TEXEL_BIAS) * height) - TILE_SIZE_PX // 2
    left = np.uint64(width + ((x >> TILE_LEVEL) & (width - 1)))
    right = np.uint64(width + (((x >> TILE_LEVEL) + 1) & (width - 1)))
    top = np.uint64(height + ((y >> TILE_LEVEL) & (height - 1)))
    bottom = np.uint64(height + (((y >> TILE_LEVEL) + 1) & (height - 1)))
    x = (x >> 4) & 15
    y = (y >> 4) & 15
    layer = np.uint64(shape.tile)
    upper = _spread_bytes(atlas[layer, top, left]) * (16 - x) + _spread_bytes(atlas[layer, top, right]) * x
    lower = _spread_bytes(atlas[layer, bottom, left]) * (16 - x) + _spread_bytes(atlas[layer, bottom, right]) * x
    lanes = upper * (16 - y) + lower * y
    return (lanes & 65535) / 256, (lanes >> 32 & 65535) / 256, (lanes >> 16 & 65535) / 256, (lanes >> 48 & 65535) / 256


@kernel
def _select_level_size(footprint: float) -> int:
    """Return the side of the ripmap level for a pixel that covers `footprint` texels."""
    return TILE_SIZE_PX >> min(max(int(approximate_log2(footprint) + 0.3), 0), TILE_LEVEL)


@kernel
def _compute_specular(shape: Record, normal: tuple[float, float, float], column: float, row: float) -> float:
    """Return the highlight of the direct light plus the Fresnel reflection of the ambient light."""
    x = compute_ray(shape, 0, column, row)
    y = compute_ray(shape, 1, column, row)
    z = compute_ray(shape, 2, column, row)
    scale = 1 / math.sqrt(x * x + y * y + z * z)
    view_cosine = -scale * (x * normal[0] + y * normal[1] + z * normal[2])
    sun_cosine = normal[0] * shape.sun[0] + normal[1] * shape.sun[1] + normal[2] * shape.sun[2]
    alignment = scale * (x * shape.sun[0] + y * shape.sun[1] + z * shape.sun[2]) + 2 * view_cosine * sun_cosine
    return max(7 * alignment - 6, 0.0) ** 4 + 0.3 * (1 - abs(view_cosine)) ** 4


@kernel
def _encode_channel(
    paint: Record, channel: int, weights: tuple[float, float, float, float], irradiance: float, specular: float
) -> float:
    reflectance = weights[0] * paint.colors[0, channel] + weights[1] * paint.colors[1, channel]
    reflectance += weights[2] * paint.colors[2, channel] + weights[3] * paint.colors[3, channel]
    return np.sqrt(np.float32(max(reflectance * irradiance / 255, MIN_RADIANCE) + specular))


@kernel
def shade_color_surfaces(
    shapes: NDArray[Any],
    paints: NDArray[Any],
    atlas: NDArray[Any],
    lighting: ColorLighting,
    z_buffer: NDArray[Any],
    surfaces: NDArray[Any],
    shadow: NDArray[Any],
    luma: NDArray[Any],
    chroma: NDArray[Any],
) -> None:
    """Fill `luma`, and add B - Y and R - Y to `chroma`, which holds zeros of shape (2, rows / 2, columns / 2)."""
    height, width = surfaces.shape
    for row in range(height):
        y = float(row)
        end = 0
        while end < width:
            start = end
            surface = surfaces[row, start]
            while end < min(width, start + MAX_RUN_PX) and surfaces[row, end] == surface:
                end += 1
            shape = shapes[surface >> 2]
            paint = paints[surface >> 2]
            axis = surface & 3
            u_axis = 1 if axis == 0 else 0
            v_axis = 1 if axis == 2 else 2
            sign = math.copysign(1.0, shape.eye[axis])
            normal = (sign * (axis == 0), sign * (axis == 1), sign * (axis == 2))
            middle = (start + end) // 2
            depth = 1.0 / z_buffer[row, middle]
            if shape.is_limb:
                pixel_size = math.sqrt(shape.ray[0, 0] ** 2 + shape.ray[1, 0] ** 2 + shape.ray[2, 0] ** 2)
                u_size = _select_level_size(1.3 * pixel_size * depth * shape.texels_per_m)
                v_size = u_size
            else:
                u_size = _select_level_size(compute_footprint(shape, axis, u_axis, float(middle), y, depth))
                v_size = _select_level_size(compute_footprint(shape, axis, v_axis, float(middle), y, depth))
            unevenness = lighting.unevenness * max(0.0, 1 - depth / 40)
            for column in range(np.uint32(start), np.uint32(end)):
                x = float(column)
                depth = 1.0 / z_buffer[row, column]
                transmission = 1.0 - shadow[row, column]
                if shape.is_limb:
                    u, v, normal = _compute_limb_geometry(shape, x, y, depth)
                else:
                    u = shape.eye[u_axis] + depth * compute_ray(shape, u_axis, x, y)
                    v = shape.eye[v_axis] + depth * compute_ray(shape, v_axis, x, y)
                    transmission *= 1 + unevenness * compute_wave(0.31 * u + 0.23 * v + shape.texel_offset)
                sun_cosine = normal[0] * shape.sun[0] + normal[1] * shape.sun[1] + normal[2] * shape.sun[2]
                up_cosine = normal[0] * shape.up[0] + normal[1] * shape.up[1] + normal[2] * shape.up[2]
                direct = transmission * max(0.85 * sun_cosine + 0.15, 0.0)
                ambient = transmission * (0.7 + 0.3 * up_cosine)
                if shape.albedo > 1:
                    direct = 1.0
                    ambient = 1.0
                specular = 0.0
                if paint.gloss > 0:
                    specular = paint.gloss * transmission * _compute_specular(shape, normal, x, y)
                weights = _interpolate_weights(shape, atlas, u, v, u_size, v_size)
                blue_light = direct * lighting.direct[0] + ambient * lighting.ambient[0]
                green_light = direct * lighting.direct[1] + ambient * lighting.ambient[1]
                red_light = direct * lighting.direct[2] + ambient * lighting.ambient[2]
                blue = _encode_channel(paint, 0, weights, blue_light, specular)
                green = _encode_channel(paint, 1, weights, green_light, specular)
                red = _encode_channel(paint, 2, weights, red_light, specular)
                value = 0.114 * blue + 0.587 * green + 0.299 * red
                luma[row, column] = value
                chroma[0, row >> 1, column >> 1] += (blue - value) / 4
                chroma[1, row >> 1, column >> 1] += (red - value) / 4


@kernel
def _compute_limb_geometry(
    shape: Record, column: float, row: float, depth: float
) -> tuple[float, float, tuple[float, float, float]]:
    """Return the texture coordinates in metres, and the local unit normal. Flat caps are mapped as planes."""
    x = shape.eye[0] + depth * compute_ray(shape, 0, column, row)
    y = (shape.eye[1] + depth * compute_ray(shape, 1, column, row)) / shape.depth_ratio
    z = shape.eye[2] + depth * compute_ray(shape, 2, column, row)
    overhang = z - min(max(z, 0.0), shape.length)
    axis_distance = math.sqrt(x * x + y * y) + 1e-9
    normal_y = y / shape.depth_ratio
    normal_z = overhang / shape.cap_ratio**2
    u = math.copysign(1 - x / (abs(x) + abs(y) + 1e-9), y) * 0.8 * (shape.high[0] + shape.high[1])
    v = z
    if overhang == 0:
        normal_z = axis_distance * (shape.start_radius - shape.end_radius) / shape.length
    elif shape.cap_ratio < MAX_FLAT_CAP_RATIO:
        u = x
        v = y
    else:
        v += 0.6 * (shape.end_radius - axis_distance if overhang > 0 else axis_distance - shape.start_radius)
    scale = 1 / math.sqrt(x * x + normal_y * normal_y + normal_z * normal_z + 1e-18)
    return u, v, (scale * x, scale * normal_y, scale * normal_z)
