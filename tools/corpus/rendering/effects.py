"""Screen-space approximations of shadows, floor reflections and motion blur."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tools.corpus.rendering.visibility import NEAR_DEPTH_M, compute_ray, kernel, project_local_point

MAX_FLOOR_HEIGHT_M = 0.02
CONTACT_HEIGHT_M = 0.3
REFLECTION_HEIGHT_M = 1.2
MIN_CASTER_RADIUS_M = 0.03
MAX_SHADOW_DEPTH_M = 35.0
VELOCITY_STRIDE_PX = 4
MAX_BLUR_PX = 24.0
MAX_BLUR_TAPS = 3  # On either side of the pixel.


@kernel
def _draw_shadow(
    segment: tuple[float, float, float, float],
    radius: float,
    softness: float,
    opacity: float,
    eye: NDArray[Any],
    rays: NDArray[Any],
    projection: NDArray[Any],
    z_buffer: NDArray[Any],
    shadow: NDArray[Any],
) -> None:
    """Draw a soft capsule on the ground. `segment` is (x0, y0, x1, y1), relative to the camera's position."""
    x0, y0, x1, y1 = segment
    height, width = shadow.shape
    reach = radius + softness
    left = top = 1e9
    right = bottom = max_depth = -1e9
    for corner in range(4):
        x = max(x0, x1) + reach if corner & 1 else min(x0, x1) - reach
        y = max(y0, y1) + reach if corner & 2 else min(y0, y1) - reach
        depth = projection[2, 0] * x + projection[2, 1] * y - projection[2, 2] * eye[2]
        max_depth = max(max_depth, depth)
        depth = max(depth, NEAR_DEPTH_M)
        column = (projection[0, 0] * x + projection[0, 1] * y - projection[0, 2] * eye[2]) / depth
        row = (projection[1, 0] * x + projection[1, 1] * y - projection[1, 2] * eye[2]) / depth
        left = min(left, column)
        right = max(right, column)
        top = min(top, row)
        bottom = max(bottom, row)
    if max_depth < NEAR_DEPTH_M:
        return
    opacity *= min(1.0, 4 * (1 - max_depth / MAX_SHADOW_DEPTH_M))
    if opacity <= 0:
        return
    inverse_length = 1 / ((x1 - x0) ** 2 + (y1 - y0) ** 2 + 1e-9)
    for pixel_row in range(max(0, math.ceil(top)), min(height, int(bottom) + 1)):
        for pixel_column in range(max(0, math.ceil(left)), min(width, int(right) + 1)):
            if shadow[pixel_row, pixel_column] >= opacity:
                continue
            inverse_depth = z_buffer[pixel_row, pixel_column]
            ray_z = rays[2, 0] * pixel_column + rays[2, 1] * pixel_row + rays[2, 2]
            if ray_z > (MAX_FLOOR_HEIGHT_M - eye[2]) * inverse_depth:
                continue
            depth = 1.0 / inverse_depth
            x = depth * (rays[0, 0] * pixel_column + rays[0, 1] * pixel_row + rays[0, 2]) - x0
            y = depth * (rays[1, 0] * pixel_column + rays[1, 1] * pixel_row + rays[1, 2]) - y0
            fraction = min(max((x * (x1 - x0) + y * (y1 - y0)) * inverse_length, 0.0), 1.0)
            distance = math.sqrt((x - fraction * (x1 - x0)) ** 2 + (y - fraction * (y1 - y0)) ** 2)
            coverage = min((reach - distance) / (2 * softness), 1.0)
            shadow[pixel_row, pixel_column] = max(shadow[pixel_row, pixel_column], opacity * coverage)


@kernel
def draw_shadows(
    shapes: NDArray[Any],
    poses: NDArray[Any],
    frame: int,
    eye: NDArray[Any],
    rays: NDArray[Any],
    projection: NDArray[Any],
    sun: NDArray[Any],
    cast_opacity: float,
    z_buffer: NDArray[Any],
    shadow: NDArray[Any],
) -> None:
    """Draw the contact shadows and the cast shadows of the limbs on the ground, as opacities in `shadow`."""
    for index in range(len(shapes)):
        shape = shapes[index]
        radius = (shape.start_radius + shape.end_radius) * (1 + shape.depth_ratio) / 4
        if radius < MIN_CASTER_RADIUS_M:
            continue
        pose = shape.first_pose + shape.pose_stride * frame
        x0 = poses[pose, 3, 0] - eye[0]
        y0 = poses[pose, 3, 1] - eye[1]
        z0 = poses[pose, 3, 2]
        x1 = x0 + shape.length * poses[pose, 2, 0]
        y1 = y0 + shape.length * poses[pose, 2, 1]
        z1 = z0 + shape.length * poses[pose, 2, 2]
        clearance = max(min(z0, z1) - radius, 0.0)
        if clearance < CONTACT_HEIGHT_M:
            opacity = 0.45 * (1 - clearance / CONTACT_HEIGHT_M)
            _draw_shadow((x0, y0, x1, y1), radius + 0.04, 0.1, opacity, eye, rays, projection, z_buffer, shadow)
        if cast_opacity > 0:
            x_slope = sun[0] / sun[2]
            y_slope = sun[1] / sun[2]
            segment = (x0 - z0 * x_slope, y0 - z0 * y_slope, x1 - z1 * x_slope, y1 - z1 * y_slope)
            softness = 0.03 + 0.02 * clearance + 0.006 * math.hypot(x0, y0)
            _draw_shadow(segment, radius, softness, cast_opacity, eye, rays, projection, z_buffer, shadow)


@kernel
def draw_reflections(
    eye: NDArray[Any],
    rays: NDArray[Any],
    projection: NDArray[Any],
    z_buffer: NDArray[Any],
    radiance: NDArray[Any],
    reflection: NDArray[Any],
) -> None:
    """Mirror the low surfaces in the floor, and store the relative change of radiance in `reflection`."""
    height, width = radiance.shape
    for row in range(height):
        for column in range(width):
            depth = 1.0 / z_buffer[row, column]
            z = eye[2] + depth * (rays[2, 0] * column + rays[2, 1] * row + rays[2, 2])
            mirrored_depth = depth - 2 * z * projection[2, 2]
            if not MAX_FLOOR_HEIGHT_M < z < REFLECTION_HEIGHT_M or mirrored_depth < NEAR_DEPTH_M:
                continue
            x = int((column * depth - 2 * z * projection[0, 2]) / mirrored_depth + 0.5)
            y = int((row * depth - 2 * z * projection[1, 2]) / mirrored_depth + 0.5)
            if not (0 <= x < width and 0 <= y < height):
                continue
            if rays[2, 0] * x + rays[2, 1] * y + rays[2, 2] < (MAX_FLOOR_HEIGHT_M - eye[2]) * z_buffer[y, x]:
                reflection[y, x] = (1 - z / REFLECTION_HEIGHT_M) * min(radiance[row, column] / radiance[y, x] - 1, 1.0)


@kernel
def compute_velocities(
    shapes: NDArray[Any],
    poses: NDArray[Any],
    other_frame: int,
    other_eye: NDArray[Any],
    other_projection: NDArray[Any],
    z_buffer: NDArray[Any],
    surfaces: NDArray[Any],
    velocities: NDArray[Any],
) -> None:
    """Store the displacement to `other_frame`, in pixels, of every `VELOCITY_STRIDE_PX`-th pixel."""
    height, width = surfaces.shape
    for block_row in range(velocities.shape[0]):
        for block_column in range(velocities.shape[1]):
            row = min(block_row * VELOCITY_STRIDE_PX + 2, height - 1)
            column = min(block_column * VELOCITY_STRIDE_PX + 2, width - 1)
            shape = shapes[surfaces[row, column] >> 2]
            depth = 1.0 / z_buffer[row, column]
            x, y, other_depth = project_local_point(
                poses,
                shape.first_pose + shape.pose_stride * other_frame,
                other_eye,
                other_projection,
                shape.eye[0] + depth * compute_ray(shape, 0, float(column), float(row)),
                shape.eye[1] + depth * compute_ray(shape, 1, float(column), float(row)),
                shape.eye[2] + depth * compute_ray(shape, 2, float(column), float(row)),
            )
            velocities[block_row, block_column, 0] = x / max(other_depth, NEAR_DEPTH_M) - column
            velocities[block_row, block_column, 1] = y / max(other_depth, NEAR_DEPTH_M) - row


@kernel
def blur_motion(
    radiance: NDArray[Any], velocities: NDArray[Any], exposure_frames: float, blurred: NDArray[Any]
) -> None:
    """Average `radiance` along the velocity of every block, into `blurred`, which starts as its copy."""
    height, width = radiance.shape
    for block_row in range(velocities.shape[0]):
        for block_column in range(velocities.shape[1]):
            dx = velocities[block_row, block_column, 0] * exposure_frames
            dy = velocities[block_row, block_column, 1] * exposure_frames
            length = math.sqrt(dx * dx + dy * dy)
            if length < 1.5:
                continue
            tap_count = min(int(length / 2 + 0.5), MAX_BLUR_TAPS)
            scale = min(1.0, MAX_BLUR_PX / length) / (2 * tap_count + 1)
            top = block_row * VELOCITY_STRIDE_PX
            left = block_column * VELOCITY_STRIDE_PX
            for tap in range(-tap_count, tap_count + 1):
                column_offset = int(np.rint(tap * scale * dx))
                row_offset = int(np.rint(tap * scale * dy))
                for row in range(top, min(top + VELOCITY_STRIDE_PX, height)):
                    y = min(max(row + row_offset, 0), height - 1)
                    for column in range(left, min(left + VELOCITY_STRIDE_PX, width)):
                        x = min(max(column + column_offset, 0), width - 1)
                        blurred[row, column] += (radiance[y, x] - radiance[row, column]) / (2 * tap_count + 1)
