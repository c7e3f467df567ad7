"""The static surroundings of a camera path: a street or a room."""

from collections.abc import Callable

import numpy as np

from flow_recognition.common.array_types import Float64Array
from tools.corpus.props import furniture, outdoor, vehicles
from tools.corpus.props.buildings import build_building
from tools.corpus.props.primitives import create_box, create_rotation, transform_shapes
from tools.corpus.rendering.materials import (
    sample_ground,
    sample_light_source,
    sample_log_uniform,
    sample_material,
    sample_print,
    sample_surface,
)
from tools.corpus.rendering.textures import Pattern
from tools.corpus.scene import CameraPath, Shape

PropBuilder = Callable[[np.random.Generator], list[Shape]]

# The relative frequency of every prop, and its horizontal radius in metres.
STREET_PROPS: dict[PropBuilder, tuple[float, float]] = {
    outdoor.build_pole: (4, 0.3),
    outdoor.build_bollards: (2, 1.0),
    outdoor.build_tree: (3, 1.0),
    outdoor.build_bush: (2, 0.8),
    outdoor.build_bin: (4, 0.4),
    outdoor.build_signboard: (2, 0.5),
    outdoor.build_bench: (1, 0.9),
    outdoor.build_fence: (1, 1.5),
    outdoor.build_ground_marking: (2, -1.0),
    furniture.build_chair: (0.7, 0.3),
    vehicles.build_bicycle: (0.7, 0.8),
    vehicles.build_vehicle: (2, 3.0),
}
ROOM_PROPS: dict[PropBuilder, tuple[float, float]] = {
    furniture.build_desk: (3, 0.8),
    furniture.build_chair: (4, 0.3),
    furniture.build_shelf: (3, 0.7),
    furniture.build_sofa: (1, 0.9),
    furniture.build_plant: (1.5, 0.4),
    furniture.build_small_object: (2, 0.15),
    outdoor.build_bin: (1, 0.4),
}
STREET_CLEARANCE_M = 0.8
DETAIL_DISTANCE_M = 35.0
WALL_THICKNESS_M = 0.1


def _compute_path_distance(camera: CameraPath, position: Float64Array) -> float:
    return float(np.linalg.norm(camera.positions[:, :2] - position[:2], axis=1).min())


def _scatter_props(
    rng: np.random.Generator,
    camera: CameraPath,
    props: dict[PropBuilder, tuple[float, float]],
    positions: Float64Array,
    yaws: Float64Array,
    clearance_m: float,
) -> list[Shape]:
    """Return a random prop at every position where it stays `clearance_m` away from the camera's path."""
    builders = list(props)
    frequencies, radii = np.array(list(props.values())).T
    weights = rng.dirichlet(frequencies)
    shapes = []
    for position, yaw, index in zip(positions, yaws, rng.choice(len(builders), len(yaws), p=weights), strict=True):
        if _compute_path_distance(camera, position) > clearance_m + radii[index]:
            shapes += transform_shapes(builders[index](rng), position, create_rotation(yaw))
    return shapes


def _build_terrace(
    rng: np.random.Generator, camera: CameraPath, start: Float64Array, yaw: float, length_m: float
) -> list[Shape]:
    """Return a row of buildings from `start`, whose facades face the direction `yaw` in radians."""
    rotation = create_rotation(yaw)
    shapes = []
    offset = 0.0
    while offset < length_m:
        width = rng.uniform(6, 16)
        position = start + rotation @ (offset + width / 2, -rng.uniform(0, 1.2), 0)
        offset += width
        if rng.random() < 0.9:
            is_detailed = _compute_path_distance(camera, position) < DETAIL_DISTANCE_M
            shapes += transform_shapes(build_building(rng, width, is_detailed), position, rotation)
    return shapes


def build_street(rng: np.random.Generator, camera: CameraPath) -> list[Shape]:
    """Return a street along +y or an open square, with props that keep clear of the camera's path."""
    low = camera.positions.min(axis=0)
    high = camera.positions.max(axis=0)
    is_open = rng.random() < 0.3 or high[2] > 2.4
    margins_m = (9, 30) if is_open else (3, 12)
    left = low[0] - sample_log_uniform(rng, *margins_m)
    right = high[0] + sample_log_uniform(rng, *margins_m)
    near = low[1] - 3
    far = high[1] + rng.uniform(28, 70)
    shapes = _build_terrace(rng, camera, np.array([left, far, 0]), -np.pi / 2, far - near)
    shapes += _build_terrace(rng, camera, np.array([right, near, 0]), np.pi / 2, far - near)
    if rng.random() < 0.9:
        shapes += _build_terrace(rng, camera, np.array([right + 5, far, 0]), np.pi, right - left + 10)
    # Pavements, lawns and kerb lines are flat, because people stand at z = 0.
    for index in range(rng.integers(1, 6)):
        size = (sample_log_uniform(rng, 0.1, 6), 2 * (far - near), 0.001 * (index + 1))
        material = sample_ground(rng) if size[0] > 0.5 else sample_surface(rng)
        shapes.append(create_box((rng.uniform(max(left, -9), min(right, 9)), far, 0), size, material))
    count = int(rng.uniform(15, 55) * (1 + (high[1] - low[1]) / 50))
    positions = rng.uniform((max(left, -18), low[1] + 2, 0), (min(right, 18), min(far, high[1] + 35), 0), (count, 3))
    # Most props of a street stand in rows along its kerbs.
    kerbs = np.array([left, right]) + np.array([1, -1]) * rng.uniform(0.5, 2.5, 2)
    is_in_row = rng.random(count) < (0.0 if is_open else 0.65)
    positions[is_in_row, 0] = rng.choice(kerbs, is_in_row.sum())
    yaws = np.where(is_in_row | (rng.random(count) < 0.6), rng.normal(0, 0.08, count), rng.uniform(0, 7, count))
    return shapes + _scatter_props(rng, camera, STREET_PROPS, positions, yaws, STREET_CLEARANCE_M)


def _build_wall(rng: np.random.Generator, length_m: float, height_m: float) -> list[Shape]:
    """Return a wall in the plane y = 0, with a skirting board, doors, windows, posters and shelves."""
    paint = sample_material(rng, Pattern.NOISE, (0.3, 0.9), (0.02, 0.1), (2, 6))
    shapes: list[Shape] = [
        create_box(
            (0, 0, 0), (length_m, WALL_THICKNESS_M, height_m), paint if rng.random() < 0.8 else sample_surface(rng)
        ),
        create_box((0, 0, 0), (length_m, WALL_THICKNESS_M + 0.02, 0.09), sample_surface(rng)),
    ]
    for x in rng.uniform(-length_m / 2, length_m / 2, rng.poisson(length_m * rng.uniform(0.3, 1.2))):
        thickness = WALL_THICKNESS_M + rng.uniform(0.02, 0.08)
        match rng.choice(["door", "window", "poster", "shelf"], p=[0.17, 0.15, 0.43, 0.25]):
            case "door":
                shapes.append(create_box((x, 0, 0), (0.9, thickness, 2.05), sample_surface(rng)))
            case "window":
                shapes.append(
                    create_box((x, 0, 0.9), (rng.uniform(0.7, 1.8), thickness, 1.3), sample_light_source(rng))
                )
                shapes.append(create_box((x, 0, 0.9), (0.06, thickness + 0.04, 1.3), paint))
            case "poster":
                size = (rng.uniform(0.2, 1.2), thickness, rng.uniform(0.25, 0.9))
                shapes.append(create_box((x, 0, rng.uniform(0.9, 1.7)), size, sample_print(rng, 1.5)))
            case _:
                shapes += transform_shapes(furniture.build_shelf(rng), (x, 0.2, 0))
    return shapes


def build_room(rng: np.random.Generator, camera: CameraPath, free_radius_m: float) -> list[Shape]:
    """Return a furnished room at a random angle, which is empty within `free_radius_m` of the camera's path."""
    rotation = create_rotation(rng.uniform(-0.8, 0.8) * rng.choice([0.15, 1]))
    local_camera = CameraPath(camera.positions @ rotation, camera.rotations, camera.vertical_fov_deg, camera.size)
    margins = free_radius_m + 0.5 + rng.uniform(0, (2.5, 3.5), (2, 2))
    low = local_camera.positions[:, :2].min(axis=0) - margins[0]
    high = local_camera.positions[:, :2].max(axis=0) + margins[1]
    x, y = (low + high) / 2
    width, depth = high - low
    height = max(rng.uniform(2.4, 3.4), camera.positions[:, 2].max() + 0.4)
    ceiling = sample_material(rng, Pattern.BRICKS, (0.7, 1), (0.02, 0.15), (3, 8))
    shapes: list[Shape] = [create_box((x, y, height), (width, depth, 0.1), ceiling)]
    for index, position in enumerate([(x, low[1], 0), (high[0], y, 0), (x, high[1], 0), (low[0], y, 0)]):
        wall = _build_wall(rng, depth if index % 2 else width, height)
        shapes += transform_shapes(wall, position, create_rotation(index * np.pi / 2))
    lamp = sample_light_source(rng)
    for lamp_x, lamp_y in rng.uniform(low, high, (rng.integers(1, 7), 2)):
        shapes.append(create_box((lamp_x, lamp_y, height - 0.05), (rng.uniform(0.2, 1.2), 0.3, 0.05), lamp))
    for index, (line_x, line_y) in enumerate(rng.uniform(low, high, (rng.integers(0, 8), 2))):
        sides = rng.permutation([sample_log_uniform(rng, 0.03, 1), rng.uniform(1, 8)])
        shapes.append(create_box((line_x, line_y, 0), (sides[0], sides[1], 0.001 * (index + 1)), sample_surface(rng)))
    count = min(int(width * depth * rng.uniform(0.2, 0.8)), 45)
    positions = rng.uniform((*low, 0), (*high, 0), (count, 3))
    yaws = rng.integers(4, size=count) * np.pi / 2 + rng.normal(0, 0.2, count)
    shapes += _scatter_props(rng, local_camera, ROOM_PROPS, positions, yaws, free_radius_m)
    return transform_shapes(shapes, (0, 0, 0), rotation)
