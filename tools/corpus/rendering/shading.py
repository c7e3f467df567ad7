# mypy: disable-error-code="no-any-return"
"""Deferred shading: textures, direct light and ambient light."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tools.corpus.rendering.textures import STEPS_PER_DEVIATION, TILE_LEVEL, TILE_SIZE_PX
from tools.corpus.rendering.visibility import Record, compute_ray, kernel

MAX_RUN_PX = 16  # The pixels of one run share their mipmap level.
MIN_REFLECTANCE = 0.12  # Relative to the albedo.
TEXEL_BIAS = float(1 << 24)  # Makes texture coordinates positive, so that truncation rounds down.


class Lighting(NamedTuple):
    """The illumination of a scene.

    Attributes:
        direct: The strength of the sun or the main lamp.
        ambient: The strength of the diffuse light.
        unevenness: The relative amplitude of smooth variations of the light on flat surfaces.
    """

    direct: float
    ambient: float
    unevenness: float


@kernel
def _interpolate_texel(atlas: NDArray[Any], tile: int, u: float, v: float, u_level: int, v_level: int) -> float:
    """Return the bilinear sample of one ripmap level."""
    width = TILE_SIZE_PX >> min(max(u_level, 0), TILE_LEVEL)
    height = TILE_SIZE_PX >> min(max(v_level, 0), TILE_LEVEL)
    # Fixed-point coordinates with TILE_LEVEL fractional bits.
    x = int(u * width) - TILE_SIZE_PX // 2
    y = int(v * height) - TILE_SIZE_PX // 2
    left = np.uint64(width + ((x >> TILE_LEVEL) & (width - 1)))
    right = np.uint64(width + (((x >> TILE_LEVEL) + 1) & (width - 1)))
    top = np.uint64(height + ((y >> TILE_LEVEL) & (height - 1)))
    bottom = np.uint64(height + (((y >> TILE_LEVEL) + 1) & (height - 1)))
    x &= TILE_SIZE_PX - 1
    y &= TILE_SIZE_PX - 1
    layer = np.uint64(tile)
    upper = atlas[layer, top, left] * (TILE_SIZE_PX - x) + atlas[layer, top, right] * x
    lower = atlas[layer, bottom, left] * (TILE_SIZE_PX - x) + atlas[layer, bottom, right] * x
    return (upper * (TILE_SIZE_PX - y) + lower * y) / (TILE_SIZE_PX**2 * STEPS_PER_DEVIATION)


@kernel
def approximate_log2(value: float) -> float:
    """Return a piecewise linear approximation, from the bits of the floating-point representation."""
    return np.float32(value).view(np.int32) / (1 << 23) - 127


@kernel
def _select_levels(u_footprint: float, v_footprint: float) -> tuple[int, int, float]:
    """Return the ripmap levels for a pixel's footprint in texels, and the weight of the next levels (if > 0)."""
    u_level = max(approximate_log2(u_footprint), 0.0)
    v_level = max(approximate_log2(v_footprint), 0.0)
    level = max(u_level, v_level)
    # Blending over half of an octave saves every second lookup.
    coarse_level = int(level + 0.25)
    fraction = level - coarse_level
    return int(u_level - fraction + 0.5), int(v_level - fraction + 0.5), 2 * fraction - 0.5


@kernel
def _sample_reflectance(
    shape: Record, atlas: NDArray[Any], u_m: float, v_m: float, levels: tuple[int, int, float]
) -> float:
    u_level, v_level, weight = levels
    u = u_m * shape.texels_per_m + shape.texel_offset + TEXEL_BIAS
    v = v_m * shape.texels_per_m + 7 * shape.texel_offset + TEXEL_BIAS
    texel = _interpolate_texel(atlas, shape.tile, u, v, u_level, v_level)
    if weight > 0:
        texel += weight * (_interpolate_texel(atlas, shape.tile, u, v, u_level + 1, v_level + 1) - texel)
    return shape.albedo * max(1 + shape.contrast * texel, MIN_REFLECTANCE)


@kernel
def _compute_irradiance(shape: Record, lighting: Lighting, sun_cosine: float, up_cosine: float) -> float:
    if shape.albedo > 1:
        return 1.0
    return lighting.direct * max(sun_cosine, 0.0) + lighting.ambient * (0.72 + 0.28 * up_cosine)


@kernel
def compute_wave(phase: float) -> float:
    """Return a smooth wave of period 1 and amplitude 1."""
    ramp = 2 * (phase - np.floor(phase)) - 1
    return 4 * ramp * (1 - abs(ramp))


@kernel
def _shade_limb(
    shape: Record, atlas: NDArray[Any], lighting: Lighting, column: float, row: float, depth: float
) -> float:
    x = shape.eye[0] + depth * compute_ray(shape, 0, column, row)
    y = (shape.eye[1] + depth * compute_ray(shape, 1, column, row)) / shape.depth_ratio
    z = shape.eye[2] + depth * compute_ray(shape, 2, column, row)
    overhang = z - min(max(z, 0.0), shape.length)
    axis_distance = math.sqrt(x * x + y * y) + 1e-9
    normal_y = y / shape.depth_ratio
    normal_z = overhang / shape.cap_ratio**2
    v = z
    if overhang == 0:
        normal_z = axis_distance * (shape.start_radius - shape.end_radius) / shape.length
    else:
        v += 0.6 * (shape.end_radius - axis_distance if overhang > 0 else axis_distance - shape.start_radius)
    scale = 1 / math.sqrt(x * x + normal_y * normal_y + normal_z * normal_z + 1e-18)
    sun_cosine = scale * (x * shape.sun[0] + normal_y * shape.sun[1] + normal_z * shape.sun[2])
    up_cosine = scale * (x * shape.up[0] + normal_y * shape.up[1] + normal_z * shape.up[2])
    # A monotonic substitute for the angle around the axis.
    u = math.copysign(1 - x / (abs(x) + abs(y) + 1e-9), y) * 0.8 * (shape.high[0] + shape.high[1])
    pixel_size = math.sqrt(shape.ray[0, 0] ** 2 + shape.ray[1, 0] ** 2 + shape.ray[2, 0] ** 2)
    footprint = 1.3 * pixel_size * depth * shape.texels_per_m
    reflectance = _sample_reflectance(shape, atlas, u, v, _select_levels(footprint, footprint))
    return reflectance * _compute_irradiance(shape, lighting, sun_cosine, up_cosine)


@kernel
def compute_footprint(shape: Record, normal_axis: int, axis: int, column: float, row: float, depth: float) -> float:
    """Return the extent of a pixel along `axis` of a face, in texels."""
    ratio = compute_ray(shape, axis, column, row) / compute_ray(shape, normal_axis, column, row)
    per_column = shape.ray[axis, 0] - ratio * shape.ray[normal_axis, 0]
    per_row = shape.ray[axis, 1] - ratio * shape.ray[normal_axis, 1]
    return depth * shape.texels_per_m * (abs(per_column) + abs(per_row))


@kernel
def shade_surfaces(
    shapes: NDArray[Any],
    atlas: NDArray[Any],
    lighting: Lighting,
    z_buffer: NDArray[Any],
    surfaces: NDArray[Any],
    radiance: NDArray[Any],
) -> None:
    """Fill `radiance`, in runs of pixels that show the same surface."""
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
            if shape.is_limb:
                for column in range(start, end):
                    depth = 1.0 / z_buffer[row, column]
                    radiance[row, column] = _shade_limb(shape, atlas, lighting, float(column), y, depth)
                continue
            axis = surface & 3
            u_axis = 1 if axis == 0 else 0
            v_axis = 1 if axis == 2 else 2
            sign = math.copysign(1.0, shape.eye[axis])
            irradiance = _compute_irradiance(shape, lighting, sign * shape.sun[axis], sign * shape.up[axis])
            middle = (start + end) // 2
            depth = 1.0 / z_buffer[row, middle]
            levels = _select_levels(
                compute_footprint(shape, axis, u_axis, float(middle), y, depth),
                compute_footprint(shape, axis, v_axis, float(middle), y, depth),
            )
            unevenness = lighting.unevenness * max(0.0, 1 - depth / 40)
            for column in range(np.uint32(start), np.uint32(end)):
                depth = 1.0 / z_buffer[row, column]
                u = shape.eye[u_axis] + depth * compute_ray(shape, u_axis, float(column), y)
                v = shape.eye[v_axis] + depth * compute_ray(shape, v_axis, float(column), y)
                variation = 1 + unevenness * compute_wave(0.17 * u + 0.11 * v + shape.texel_offset)
                radiance[row, column] = irradiance * variation * _sample_reflectance(shape, atlas, u, v, levels)
