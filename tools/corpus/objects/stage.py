"""The description of an object clip, and the cameras and surroundings that its scenarios share."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from flow_recognition.common.array_types import Float64Array
from tools.corpus.cameras import create_camera_path, sample_smooth_noise
from tools.corpus.environments import build_room
from tools.corpus.objects.household import ObjectSeeds, sample_object
from tools.corpus.objects.paints import sample_color, sample_covering, sample_fabric, sample_plain
from tools.corpus.props.primitives import IDENTITY, create_box, create_rod, create_rotation, transform_shapes
from tools.corpus.rendering.materials import sample_log_uniform
from tools.corpus.scene import CameraPath, Cuboid, Material, Shape

UP = np.array([0.0, 0, 1])
TABLE_HEIGHT_M = 0.75


class Label(IntEnum):
    """The class of a pixel."""

    BACKGROUND = 0
    OBJECT = 1
    HAND = 2
    SUPPORT = 3
    OTHER_MOVING = 4


class ClipSpec(NamedTuple):
    """The inputs of a scenario.

    Attributes:
        times: Shape (frames,), in seconds. 0 is the middle of the clip.
        size: Width and height in pixels.
        azimuth: The target's start azimuth, in radians.
        has_object: Overrides the scenario's draw of an empty hand or an empty disc, unless None.
    """

    times: Float64Array
    frame_rate: float
    size: tuple[int, int]
    object_seeds: ObjectSeeds
    azimuth: float
    has_object: bool | None


@dataclass
class Stage:
    """One clip.

    Attributes:
        scenery: Background shapes that are absent from the shadow maps.
        actors: The shapes that cast shadows, by label.
        shadow_sphere: The centre and the radius of the shadow maps. If None, all limbs cast shadows on the ground.
        zooms: Shape (frames,): factors on the focal length.
    """

    camera: CameraPath
    ground: Material
    scenery: list[Shape]
    actors: dict[Label, list[Shape]] = field(default_factory=dict)
    shadow_sphere: tuple[Float64Array, float] | None = None
    zooms: Float64Array | float = 1.0
    underexposure_probability: float = 0.07


def sample_sign(rng: np.random.Generator) -> float:
    """Return -1 or 1."""
    return 1.0 if rng.random() < 0.5 else -1.0


def sample_wander(rng: np.random.Generator, spec: ClipSpec, correlation_s: float, axis_count: int = 3) -> Float64Array:
    """Return smooth noise of unit variance, shape (frames, axis_count)."""
    sigma_frames = correlation_s * spec.frame_rate
    return np.stack([sample_smooth_noise(rng, len(spec.times), sigma_frames) for _ in range(axis_count)], axis=1)


def sample_spin(rng: np.random.Generator, spec: ClipSpec, axis: Float64Array, rate_deg_s: float) -> Float64Array:
    """Return rotations, shape (frames, 3, 3), about `axis` at an uneven rate of about `rate_deg_s`."""
    phases = spec.times + 0.1 * sample_wander(rng, spec, 0.4, 1)[:, 0]
    angles = sample_sign(rng) * np.radians(rate_deg_s) * phases
    return np.asarray(Rotation.from_rotvec(np.outer(angles, axis / np.linalg.norm(axis))).as_matrix())


def sample_fov_deg(rng: np.random.Generator, spec: ClipSpec, low_deg: float = 42, high_deg: float = 78) -> float:
    """Return a vertical field of view, such that the one along the longer side is between the limits."""
    half_tangent = np.tan(np.radians(rng.uniform(low_deg, high_deg)) / 2) * spec.size[1] / max(spec.size)
    return float(2 * np.degrees(np.arctan(half_tangent)))


def compute_distance(spec: ClipSpec, fov_deg: float, size_m: float, span: float) -> float:
    """Return the distance at which `size_m` covers the fraction `span` of the height, less in a narrow image."""
    span *= min(1.0, 1.2 * spec.size[0] / spec.size[1])
    return float(max(size_m / span / (2 * np.tan(np.radians(fov_deg) / 2)), 1.1 * size_m))


def compute_direction(azimuths: Float64Array | float, elevations: Float64Array | float) -> Float64Array:
    """Return unit vectors from the target to the camera. Angles are in radians; an azimuth of 0 is -y."""
    components = (np.sin(azimuths) * np.cos(elevations), -np.cos(azimuths) * np.cos(elevations), np.sin(elevations))
    return np.stack(np.broadcast_arrays(*components), axis=-1)


def aim_camera(
    rng: np.random.Generator,
    spec: ClipSpec,
    positions: Float64Array,
    targets: Float64Array,
    fov_deg: float,
    shake_deg: float,
    max_offset: float = 0.25,
) -> CameraPath:
    """Return a camera that looks at `targets`, off centre by up to the fraction `max_offset` of the image."""
    positions = np.broadcast_to(positions, (len(spec.times), 3))
    x, y, z = (targets - positions).T
    offsets = np.clip(rng.normal(0, 0.42 * max_offset, 2), -max_offset, max_offset)
    yaws_deg = np.degrees(np.arctan2(-x, y)) + offsets[0] * fov_deg * spec.size[0] / spec.size[1]
    pitches_deg = np.degrees(np.arctan2(z, np.hypot(x, y))) + offsets[1] * fov_deg
    camera = create_camera_path(positions, yaws_deg, pitches_deg, fov_deg, spec.size, rng, shake_deg)
    roll = create_rotation(rng.normal(0, 0.05))
    return CameraPath(camera.positions, camera.rotations @ roll, fov_deg, spec.size)


def build_room_around(rng: np.random.Generator, free_radius_m: float) -> list[Shape]:
    """Return a furnished room that is empty within `free_radius_m` of the origin."""
    centre = CameraPath(UP[None], IDENTITY[None], 60, (1, 1))
    shapes = build_room(rng, centre, free_radius_m)
    # Boxes, bags and bundles at table height put compact shapes behind the target.
    for _ in range(max(int(rng.integers(-10, 22)), 0)):
        size_m = sample_log_uniform(rng, 0.12, 0.55)
        position = (free_radius_m + size_m + rng.uniform(0, 1)) * compute_direction(rng.uniform(0, 2 * np.pi), 0.0)
        material = sample_plain(rng, sample_color(rng), 0.7, rng.uniform(0, 0.5), (0.05, 0.4))
        if rng.random() < 0.3:
            material = sample_fabric(rng, 0.8)
        top = position + rng.uniform(0.2, 1.1) * UP
        if rng.random() < 0.5:
            shapes.append(create_rod(top, top + rng.normal(0, size_m / 3, 3), size_m / 2.5, material, 0.7))
        else:
            half_sizes = (size_m / 2, size_m / 3, top[2] / 2)
            shapes.append(Cuboid((position + top) / 2, create_rotation(rng.uniform(0, 7)), half_sizes, material))
    return shapes


def build_tabletop(rng: np.random.Generator, height_m: float, radius_m: float, print_probability: float) -> list[Shape]:
    """Return a round or rectangular table that contains the origin, with mats and papers on it."""
    covering = sample_covering(rng, 0.55, print_probability)
    x, y = rng.uniform(-0.35, 0.35, 2) * radius_m
    thickness = min(rng.uniform(0.03, 0.3), height_m)
    shapes: list[Shape] = [create_box((x, y, 0), (0.3 * radius_m, 0.3 * radius_m, 0.9 * height_m), Material(0.1))]
    if rng.random() < 0.3:
        top = height_m - 0.01 * radius_m
        shapes.append(create_rod((x, y, top - thickness), (x, y, top), radius_m, covering, cap_ratio=0.01))
    else:
        size = (2 * radius_m * rng.uniform(1, 1.8), 2 * radius_m, thickness)
        shapes.append(create_box((x, y, height_m - thickness), size, covering))
    for index in range(rng.integers(1, 5) if rng.random() < 0.45 else 0):
        is_printed = rng.random() < 0.35 + print_probability
        material = sample_fabric(rng, rng.uniform(0.2, 0.6)) if is_printed else sample_plain(rng, sample_color(rng), 1)
        centre = np.append((x, y) + rng.uniform(-0.5, 0.5, 2) * radius_m, height_m)
        width, depth = rng.uniform(0.12, 0.45, 2) * radius_m
        shapes.append(Cuboid(centre, create_rotation(rng.uniform(0, 7)), (width, depth, 3e-4 * (index + 1)), material))
    return transform_shapes(shapes, (0, 0, 0), create_rotation(rng.uniform(0, 7)))


def scatter_objects(
    rng: np.random.Generator, count: int, height_m: float, radii_m: tuple[float, float], camera: CameraPath
) -> list[Shape]:
    """Return up to `count` objects at a distance within `radii_m` from the z axis, and clear of the line of sight."""
    eye = camera.positions[len(camera.positions) // 2, :2]
    shapes = []
    for _ in range(count):
        direction = compute_direction(rng.uniform(0, 2 * np.pi), 0.0)
        distance = rng.uniform(*radii_m)
        size_m = min(sample_log_uniform(rng, 0.06, 0.35), 0.9 * distance)
        if direction[:2] @ eye < 0.5 * np.linalg.norm(eye):
            position = distance * direction + height_m * UP
            shapes += transform_shapes(sample_object(rng, size_m).shapes, position, create_rotation(rng.uniform(0, 7)))
    return shapes
