# mypy: disable-error-code="no-any-return"
"""Finds the nearest surface at every pixel.

The z-buffer holds inverse depth, which is linear in the image on a plane and is 0 for a miss. A surface identifier is
4 * shape index + the axis of the cuboid's face.
"""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

# No kernel allocates an array, so reference counting is disabled: it would run for every pixel.
KERNEL_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "forceinline": True, "_nrt": False}
Record = Any  # One element of an array of SHAPE_DTYPE.

NEAR_DEPTH_M = 0.02
CULLED_DEPTH_M = 1e9
BISECTION_STEPS = 3


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Return `function` compiled by Numba, with the result cached on disk."""
    return numba.njit(cache=True, **KERNEL_OPTIONS)(function)


@kernel
def update_views(
    shapes: NDArray[Any],
    poses: NDArray[Any],
    frame: int,
    eye: NDArray[Any],
    rays: NDArray[Any],
    projection: NDArray[Any],
    sun: NDArray[Any],
    size: tuple[int, int],
) -> None:
    """Express the camera in every shape's coordinates, and cull the shapes outside the image.

    Args:
        rays: Maps (column, row, 1) to the world direction of unit depth.
        projection: The inverse of `rays`.
    """
    width, height = size
    for index in range(len(shapes)):
        shape = shapes[index]
        pose = shape.first_pose + shape.pose_stride * frame
        if shape.is_limb:
            radius = max(shape.start_radius, shape.end_radius)
            shape.length = poses[pose, 4, 0]
            shape.high[0] = radius
            shape.high[1] = radius * shape.depth_ratio
            shape.high[2] = shape.length + shape.end_radius * shape.cap_ratio
            shape.low[0] = -shape.high[0]
            shape.low[1] = -shape.high[1]
            shape.low[2] = -shape.start_radius * shape.cap_ratio
        for axis in range(3):
            x, y, z = poses[pose, axis, 0], poses[pose, axis, 1], poses[pose, axis, 2]
            shape.eye[axis] = 0.0
            for other in range(3):
                shape.eye[axis] += poses[pose, axis, other] * (eye[other] - poses[pose, 3, other])
                shape.ray[axis, other] = x * rays[0, other] + y * rays[1, other] + z * rays[2, other]
            shape.sun[axis] = x * sun[0] + y * sun[1] + z * sun[2]
            shape.up[axis] = z
        min_depth = top = CULLED_DEPTH_M
        bottom = -CULLED_DEPTH_M
        outside_planes = 31  # One bit for every frustum plane that all corners are outside.
        for corner in range(8):
            column, row, depth = project_local_point(
                poses,
                pose,
                eye,
                projection,
                shape.high[0] if corner & 1 else shape.low[0],
                shape.high[1] if corner & 2 else shape.low[1],
                shape.high[2] if corner & 4 else shape.low[2],
            )
            outside_planes &= (
                (depth < NEAR_DEPTH_M)
                + 2 * (column < 0)
                + 4 * (column > width * depth)
                + 8 * (row < 0)
                + 16 * (row > height * depth)
            )
            min_depth = min(min_depth, depth)
            top = min(top, row / max(depth, NEAR_DEPTH_M))
            bottom = max(bottom, row / max(depth, NEAR_DEPTH_M))
        is_clipped = min_depth < NEAR_DEPTH_M
        shape.min_depth = CULLED_DEPTH_M if outside_planes else max(min_depth, NEAR_DEPTH_M)
        shape.first_row = 0 if is_clipped else max(0, math.ceil(top))
        shape.end_row = height if is_clipped else min(height, int(bottom) + 1)


@kernel
def project_local_point(
    poses: NDArray[Any], pose: int, eye: NDArray[Any], projection: NDArray[Any], x: float, y: float, z: float
) -> tuple[float, float, float]:
    """Return the homogeneous image coordinates (column * depth, row * depth, depth) of a shape's point."""
    column = row = depth = 0.0
    for axis in range(3):
        offset = poses[pose, 0, axis] * x + poses[pose, 1, axis] * y + poses[pose, 2, axis] * z
        offset += poses[pose, 3, axis] - eye[axis]
        column += projection[0, axis] * offset
        row += projection[1, axis] * offset
        depth += projection[2, axis] * offset
    return column, row, depth


@kernel
def compute_ray(shape: Record, axis: int, column: float, row: float) -> float:
    """Return one local component of the ray through a pixel."""
    return shape.ray[axis, 0] * column + shape.ray[axis, 1] * row + shape.ray[axis, 2]


@kernel
def _intersect_limb(shape: Record, column: float, row: float) -> float:
    """Return the inverse depth at which a pixel's ray enters a limb."""
    dx = compute_ray(shape, 0, column, row) * shape.depth_ratio
    dy = compute_ray(shape, 1, column, row)
    x = shape.eye[0] * shape.depth_ratio
    y = shape.eye[1]
    # The coefficients of a t^2 + 2 b t + c, the squared distance from the axis. Lengths are scaled by depth_ratio.
    a = dx * dx + dy * dy
    b = x * dx + y * dy
    c = x * x + y * y
    if b * b < a * (c - shape.high[1] ** 2):
        return 0.0
    dz = compute_ray(shape, 2, column, row)
    z = shape.eye[2]
    slope = (shape.end_radius - shape.start_radius) * shape.depth_ratio / shape.length
    radius = shape.start_radius * shape.depth_ratio + slope * z
    cone_b = b - radius * slope * dz
    cone_c = c - radius * radius
    discriminant = cone_b * cone_b - (a - (slope * dz) ** 2) * cone_c
    if discriminant > 0:
        inverse_depth = (math.sqrt(discriminant) - cone_b) / cone_c
        if inverse_depth > 0 and 0 <= z * inverse_depth + dz <= shape.length * inverse_depth:
            return inverse_depth
    nearest = 0.0
    scale = shape.depth_ratio / shape.cap_ratio
    for cap in range(2):
        radius = (shape.end_radius if cap else shape.start_radius) * shape.depth_ratio
        cap_z = (z - cap * shape.length) * scale
        cap_b = b + cap_z * dz * scale
        cap_c = c + cap_z * cap_z - radius * radius
        discriminant = cap_b * cap_b - (a + (dz * scale) ** 2) * cap_c
        if discriminant > 0:
            nearest = max(nearest, (math.sqrt(discriminant) - cap_b) / cap_c)
    return nearest


@kernel
def _intersect_surface(shape: Record, axis: int, column: float, row: float) -> float:
    """Return the inverse depth of a limb, or of a cuboid's front face along `axis`."""
    if shape.is_limb:
        return _intersect_limb(shape, column, row)
    plane = shape.high[axis] if shape.eye[axis] > 0 else shape.low[axis]
    inverse_depth = compute_ray(shape, axis, column, row) / (plane - shape.eye[axis])
    for other in range(3):
        coordinate = shape.eye[other] * inverse_depth + compute_ray(shape, other, column, row)
        if other != axis and abs(coordinate) > shape.high[other] * inverse_depth:
            return 0.0
    return inverse_depth


@kernel
def _clip_span(first: float, last: float, slope: float, offset: float) -> tuple[float, float]:
    """Return the part of an interval of columns where slope * column + offset >= 0."""
    if slope > 1e-14:
        return max(first, -offset / slope), last
    if slope < -1e-14:
        return first, min(last, -offset / slope)
    return first, (last if offset >= 0 else -1.0)


@kernel
def _draw_face(
    shape: Record, index: int, axis: int, plane: float, z_buffer: NDArray[Any], surfaces: NDArray[Any]
) -> None:
    """Scan-convert one face of the bounding box. Homogeneous half-planes need no clipping at the near plane."""
    scale = 1 / (plane - shape.eye[axis])
    slope = shape.ray[axis, 0] * scale
    max_inverse_depth = 1 / shape.min_depth
    for row in range(shape.first_row, shape.end_row):
        offset = compute_ray(shape, axis, 0.0, float(row)) * scale
        first = 0.0
        last = z_buffer.shape[1] - 1.0
        for other in range(3):
            if other != axis:
                ray = compute_ray(shape, other, 0.0, float(row))
                high = shape.high[other] - shape.eye[other]
                low = shape.low[other] - shape.eye[other]
                first, last = _clip_span(first, last, high * slope - shape.ray[other, 0], high * offset - ray)
                first, last = _clip_span(first, last, shape.ray[other, 0] - low * slope, ray - low * offset)
        if first > last:
            continue
        for column in range(np.uint32(math.ceil(first)), np.uint32(last + 1)):
            inverse_depth = slope * column + offset
            if shape.is_limb:
                if z_buffer[row, column] >= max_inverse_depth:
                    continue
                inverse_depth = _intersect_limb(shape, float(column), float(row))
            if inverse_depth > z_buffer[row, column]:
                z_buffer[row, column] = inverse_depth
                surfaces[row, column] = 4 * index + axis


@kernel
def draw_shapes(shapes: NDArray[Any], order: NDArray[Any], z_buffer: NDArray[Any], surfaces: NDArray[Any]) -> None:
    """Fill the cleared buffers from the shapes at the indices `order`, nearest first."""
    for index in order:
        shape = shapes[index]
        if shape.min_depth >= CULLED_DEPTH_M:
            break
        for face in range(6):
            axis = face // 2
            plane = shape.high[axis] if face & 1 else shape.low[axis]
            is_front = shape.eye[axis] > plane if face & 1 else shape.eye[axis] < plane
            # The back faces of a limb's box cover the limb even when the camera is inside that box.
            if is_front != (shape.is_limb > 0) and plane != shape.eye[axis]:
                _draw_face(shape, index, axis, plane, z_buffer, surfaces)


@kernel
def smooth_edges(
    shapes: NDArray[Any], surfaces: NDArray[Any], radiance: NDArray[Any], smoothed: NDArray[Any], weights: NDArray[Any]
) -> None:
    """Anti-alias silhouettes: locate every edge between two pixels by bisection, and blend by coverage.

    Args:
        smoothed: A copy of `radiance`, which receives the result.
        weights: Zeros, which receive the neighbour's weight in every pixel.
    """
    height, width = surfaces.shape
    for row_step in range(2):
        column_step = 1 - row_step
        for row in range(height - row_step):
            for column in range(width - column_step):
                surface = surfaces[row, column]
                neighbour = surfaces[row + row_step, column + column_step]
                if surface == neighbour:
                    continue
                value = radiance[row, column]
                neighbour_value = radiance[row + row_step, column + column_step]
                if abs(value - neighbour_value) < 0.08 * value or (
                    surface >> 2 == neighbour >> 2 and shapes[surface >> 2].is_limb
                ):
                    continue
                edge = 0.5
                for step in range(BISECTION_STEPS):
                    x = column + edge * column_step
                    y = row + edge * row_step
                    inverse_depth = _intersect_surface(shapes[surface >> 2], surface & 3, x, y)
                    is_inside = inverse_depth > 0 and inverse_depth > _intersect_surface(
                        shapes[neighbour >> 2], neighbour & 3, x, y
                    )
                    edge += (0.25 if is_inside else -0.25) / (1 << step)
                is_in_neighbour = edge > 0.5
                target_row = row + row_step * is_in_neighbour
                target_column = column + column_step * is_in_neighbour
                if abs(edge - 0.5) > weights[target_row, target_column]:
                    weights[target_row, target_column] = abs(edge - 0.5)
                    blend = (0.5 - edge) * (neighbour_value - value)
                    smoothed[target_row, target_column] = radiance[target_row, target_column] + blend
