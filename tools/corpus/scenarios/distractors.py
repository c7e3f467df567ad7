"""Scenes with motion but without people, on which a detector must stay silent."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from flow_recognition.common.array_types import Float64Array
from tools.corpus.cameras import create_camera_path, sample_moving_camera, sample_smooth_noise
from tools.corpus.environments import build_room, build_street
from tools.corpus.props import furniture, outdoor
from tools.corpus.props.animals import build_animal
from tools.corpus.props.primitives import create_ball, create_box, create_rod, create_rotation, transform_shapes
from tools.corpus.props.vehicles import build_vehicle
from tools.corpus.rendering.materials import sample_log_uniform, sample_surface
from tools.corpus.scene import CameraPath, Material, Scene, Shape

FRAME_RATE_PROBABILITIES = {10.0: 0.35, 12.5: 0.2, 15.0: 0.27, 20.0: 0.06, 25.0: 0.06, 30.0: 0.06}
IMAGE_SIZES = ((320, 240), (320, 180), (160, 120))
LANE_WIDTH_M = 3.3
VEHICLE_CLEARANCE_M = 2.5
GRAVITY_M_S2 = 9.81


class ClipFormat(NamedTuple):
    """The length, the frame rate in Hz and the image size of a clip."""

    frame_count: int
    frame_rate: float
    size: tuple[int, int]

    @property
    def times_s(self) -> Float64Array:
        """The time of every frame."""
        return np.arange(self.frame_count) / self.frame_rate


Content = tuple[CameraPath, list[Shape]]


def _build_lane(
    rng: np.random.Generator, camera: CameraPath, frame_rate: float, centre: Float64Array, yaw: float, gap_m: float
) -> list[Shape]:
    """Return the vehicles that pass `centre` at heading `yaw`, except those that would hit the camera."""
    times_s = (np.arange(len(camera.positions)) - len(camera.positions) / 2) / frame_rate
    distances = sample_log_uniform(rng, 2, 22) * (times_s + rng.normal(0, 0.05) * times_s**2)
    rotation = create_rotation(yaw)
    shapes = []
    for offset in np.cumsum(6.5 + rng.exponential(gap_m, 6)) - 45:
        positions = centre + np.outer(offset + distances, rotation[:, 1])
        local_camera = np.abs((camera.positions - positions) @ rotation)
        is_colliding = (local_camera < (VEHICLE_CLEARANCE_M, 7, 3.5)).all(axis=1).any()
        if offset < 45 and not is_colliding:
            shapes += transform_shapes(build_vehicle(rng), positions, rotation)
    return shapes


def build_traffic(rng: np.random.Generator, camera: CameraPath, frame_rate: float) -> list[Shape]:
    """Return sparse traffic in two lanes, beside the camera's path or across the street ahead of it."""
    end_y = camera.positions[-1, 1]
    if rng.random() < 0.6:
        yaw = 0.0
        centre = np.array([rng.choice([-1, 1]) * rng.uniform(4.5, 8), end_y + 15, 0])
    else:
        yaw = np.pi / 2 + rng.normal(0, 0.2)
        centre = np.array([0, end_y + rng.uniform(12, 28), 0])
    offset = create_rotation(yaw)[:, 0] * LANE_WIDTH_M / 2
    shapes = _build_lane(rng, camera, frame_rate, centre + offset, yaw, 25)
    return shapes + _build_lane(rng, camera, frame_rate, centre - offset, yaw + np.pi, 25)


def _aim_camera(
    rng: np.random.Generator, clip: ClipFormat, distance_m: float, elevation_deg: float, target_height_m: float
) -> tuple[CameraPath, Float64Array]:
    """Return a fixed or slightly shaking camera above the origin, and the point on the ground below its target."""
    elevation = np.radians(elevation_deg)
    positions = np.tile([0, 0, target_height_m + distance_m * np.sin(elevation)], (clip.frame_count, 1))
    shake_deg = float(rng.choice([0.0, 0.05, 0.5], p=[0.7, 0.15, 0.15]))
    camera = create_camera_path(positions, 0, -elevation_deg, rng.uniform(28, 58), clip.size, rng, shake_deg)
    return camera, np.array([0, distance_m * np.cos(elevation), 0])


def _sample_robot(rng: np.random.Generator, clip: ClipFormat) -> Content:
    camera = sample_moving_camera(rng, *clip, str(rng.choice(["robot", "carried", "panning"], p=[0.8, 0.1, 0.1])))
    return camera, build_room(rng, camera, 0.15)


def _sample_drive(rng: np.random.Generator, clip: ClipFormat) -> Content:
    camera = sample_moving_camera(rng, *clip, str(rng.choice(["driven", "pushed", "carried"], p=[0.5, 0.3, 0.2])))
    return camera, build_street(rng, camera) + build_traffic(rng, camera, clip.frame_rate)


def _sample_road(rng: np.random.Generator, clip: ClipFormat) -> Content:
    distance_m = sample_log_uniform(rng, 8, 50)
    camera, target = _aim_camera(rng, clip, distance_m, sample_log_uniform(rng, 2, 55), 1.0)
    yaw = rng.uniform(0, np.pi) if rng.random() < 0.6 else rng.normal(0, 0.25)
    rotation = create_rotation(yaw)
    lane_count = rng.integers(2, 5)
    shapes = build_street(rng, camera)
    road: list[Shape] = [create_box((0, 0, 0), (lane_count * LANE_WIDTH_M, 200, 0.01), sample_surface(rng))]
    for x in (np.arange(lane_count) - (lane_count - 1) / 2) * LANE_WIDTH_M:
        centre = target + x * rotation[:, 0]
        shapes += _build_lane(rng, camera, clip.frame_rate, centre, yaw + np.pi * (x < 0), rng.uniform(4, 20))
        road += [create_box((x + LANE_WIDTH_M / 2, y, 0), (0.15, 3, 0.015), Material(0.8)) for y in range(-32, 33, 8)]
    return camera, shapes + transform_shapes(road, target, rotation)


def _sample_animals(rng: np.random.Generator, clip: ClipFormat) -> Content:
    length_m = sample_log_uniform(rng, 0.08, 1)
    distance_m = length_m * rng.uniform(3, 12)
    elevation_deg = rng.uniform(65, 90) if rng.random() < 0.45 else rng.uniform(3, 40)
    camera, target = _aim_camera(rng, clip, distance_m, elevation_deg, length_m / 3)
    shapes = build_room(rng, camera, 0.7 * distance_m) if distance_m < 4 else build_street(rng, camera)
    for offset in rng.normal(0, (distance_m / 7, distance_m / 7, 0), (rng.integers(1, 5), 3)):
        shapes += transform_shapes(build_animal(rng, clip.frame_count, clip.frame_rate, length_m), target + offset)
    return camera, shapes


def _animate_object(rng: np.random.Generator, clip: ClipFormat) -> list[Shape]:
    """Return a small object that rolls, falls, swings, spins or slides near the origin."""
    shapes = furniture.build_small_object(rng)
    times_s = clip.times_s - rng.uniform(0.2, 0.7) * clip.times_s[-1]
    match str(rng.choice(["roll", "fall", "swing", "spin", "slide"])):
        case "roll":
            radius = rng.uniform(0.02, 0.09)
            distances = times_s * rng.uniform(0.1, 0.8)
            ball = create_ball((0, 0, 0), radius, sample_surface(rng)._replace(tile_size_m=0.3))
            centres = np.outer(distances, (0, 1, 0)) + np.array([0, 0, radius])
            return transform_shapes([ball], centres, create_rotation(-distances / radius, 0))
        case "fall":
            bounces = 0.15 * np.exp(-3 * np.abs(times_s)) * np.abs(np.sin(9 * times_s))
            heights = np.where(times_s < 0, GRAVITY_M_S2 / 2 * times_s * (times_s - 0.4), bounces)
            return transform_shapes(shapes, np.outer(heights, (0, 0, 1)))
        case "swing":
            length = rng.uniform(0.3, 0.9)
            angles = rng.uniform(0.1, 0.6) * np.sin(np.sqrt(GRAVITY_M_S2 / length) * times_s)
            cord = create_rod((0, 0, 0), (0, 0, -length), 0.004, sample_surface(rng))
            pendulum = [cord, *transform_shapes(shapes, (0, 0, -length))]
            return transform_shapes(pendulum, (0, 0, length + 0.05), create_rotation(angles, 0))
        case "spin":
            return transform_shapes(shapes, (0, 0, 0), create_rotation(times_s * rng.normal(0, 4)))
        case _:
            distances = rng.uniform(0.1, 0.5) * np.tanh(times_s * rng.uniform(1, 5))
            return transform_shapes(shapes, np.outer(distances, (0, 1, 0)), create_rotation(distances * rng.normal()))


def _sample_table(rng: np.random.Generator, clip: ClipFormat) -> Content:
    camera, target = _aim_camera(rng, clip, rng.uniform(0.7, 1.8), rng.uniform(8, 70), furniture.DESK_HEIGHT_M + 0.05)
    table = furniture.build_table(rng, 1.8, 1.1, furniture.DESK_HEIGHT_M)
    moving_count = rng.integers(1, 4)
    for index in range(moving_count + rng.integers(2, 9)):
        item = _animate_object(rng, clip) if index < moving_count else furniture.build_small_object(rng)
        position = rng.uniform(-1, 1, 3) * (0.5, 0.4, 0) * (0.5 if index < moving_count else 1)
        position[2] = furniture.DESK_HEIGHT_M
        table += transform_shapes(item, position, create_rotation(rng.uniform(0, 2 * np.pi)))
    return camera, build_room(rng, camera, 1.5) + transform_shapes(table, target)


def _sample_door(rng: np.random.Generator, clip: ClipFormat) -> Content:
    distance_m = rng.uniform(2, 5)
    camera, target = _aim_camera(rng, clip, distance_m, rng.uniform(-3, 15), 1.1)
    angles = rng.uniform(0, 2 * np.pi) + np.tanh(sample_smooth_noise(rng, clip.frame_count, 0.6 * clip.frame_rate))
    door: list[Shape] = [
        create_box((0.45, 0, 0), (0.9, 0.04, 2.05), sample_surface(rng)),
        create_box((0.78, 0, 1), (0.13, 0.14, 0.03), sample_surface(rng)),
    ]
    return camera, build_room(rng, camera, distance_m) + transform_shapes(door, target, create_rotation(angles))


def _sample_wind(rng: np.random.Generator, clip: ClipFormat) -> Content:
    """Return swaying vegetation, and overhead shapes whose shadows pass over the ground in sunshine."""
    camera = sample_moving_camera(rng, *clip, str(rng.choice(["fixed", "panning"], p=[0.75, 0.25])))
    shapes = build_street(rng, camera)
    builders = (outdoor.build_tree, outdoor.build_bush, furniture.build_plant)
    for position in rng.uniform((-5, 3, 0), (5, 16, 0), (rng.integers(4, 10), 3)):
        for part in builders[rng.integers(len(builders))](rng):
            angles = rng.uniform(0.01, 0.06) * sample_smooth_noise(rng, clip.frame_count, 0.2 * clip.frame_rate)
            shapes += transform_shapes([part], position, create_rotation(angles, 1))
    for start in rng.uniform((-8, 4, 6), (8, 16, 9), (rng.integers(0, 5), 3)):
        centres = start + np.outer(clip.times_s, rng.normal(0, (2, 2, 0)))
        shapes.append(create_ball(centres, rng.uniform(0.3, 2), sample_surface(rng)))
    return camera, shapes


SCENARIO_PROBABILITIES: dict[Callable[[np.random.Generator, ClipFormat], Content], float] = {
    _sample_robot: 0.25,
    _sample_drive: 0.18,
    _sample_road: 0.22,
    _sample_animals: 0.14,
    _sample_table: 0.12,
    _sample_door: 0.03,
    _sample_wind: 0.06,
}


def sample_distractor_scene(rng: np.random.Generator) -> Scene:
    """Return a clip of 3 to 5 s without people and without activities."""
    frame_rate = float(rng.choice(list(FRAME_RATE_PROBABILITIES), p=list(FRAME_RATE_PROBABILITIES.values())))
    size = IMAGE_SIZES[rng.integers(len(IMAGE_SIZES))]
    clip = ClipFormat(int(np.ceil(rng.uniform(3, 5) * frame_rate)), frame_rate, size)
    index = rng.choice(len(SCENARIO_PROBABILITIES), p=list(SCENARIO_PROBABILITIES.values()))
    camera, shapes = list(SCENARIO_PROBABILITIES)[index](rng, clip)
    return Scene(frame_rate, camera, shapes)
