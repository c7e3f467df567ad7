"""Objects on a table, on a turntable and in mid-air."""

from dataclasses import replace

import numpy as np

from flow_recognition.common.array_types import Float64Array
from tools.corpus.environments import build_street
from tools.corpus.objects.household import HouseholdObject, build_object, sample_object
from tools.corpus.objects.paints import sample_color, sample_covering, sample_fabric, sample_plain, sample_terrain
from tools.corpus.objects.stage import (
    TABLE_HEIGHT_M,
    UP,
    ClipSpec,
    Label,
    Stage,
    aim_camera,
    build_room_around,
    build_tabletop,
    compute_direction,
    compute_distance,
    sample_fov_deg,
    sample_sign,
    sample_spin,
    sample_wander,
    scatter_objects,
)
from tools.corpus.props.primitives import create_box, create_rod, create_rotation, transform_shapes
from tools.corpus.rendering.materials import sample_log_uniform
from tools.corpus.scene import CameraPath, Material, Shape

EMPTY_DISC_PROBABILITY = 0.08
INVISIBLE_DISC_PROBABILITY = 0.25
SECOND_OBJECT_PROBABILITY = 0.25


def _furnish_stage(
    rng: np.random.Generator, camera: CameraPath, height_m: float, clear_radius_m: float, max_object_count: int = 6
) -> Stage:
    """Return a room, or rarely a street, with a table of `height_m` (none if 0) and objects around the origin."""
    reach_m = float(np.linalg.norm(camera.positions[:, :2], axis=1).max())
    radius_m = clear_radius_m * rng.uniform(1.1, 2.2) + rng.uniform(0.03, 0.4)
    if rng.random() < 0.1:
        ground = sample_terrain(rng)
        scenery = build_street(rng, replace(camera, positions=np.vstack([camera.positions, UP])))
    else:
        ground = sample_covering(rng, 1.8 if height_m else 0.9, 0.15)
        scenery = build_room_around(rng, max(reach_m + 0.15, radius_m))
    if height_m:
        scenery += build_tabletop(rng, height_m, radius_m, 0.55)
    count = max(int(rng.integers(-max_object_count // 2, max_object_count + 1)), 0)
    radii_m = (1.2 * clear_radius_m, max(0.85 * radius_m, 1.3 * clear_radius_m) * (1 if height_m else 2))
    clutter = scatter_objects(rng, count, height_m, radii_m, camera)
    return Stage(camera, ground, scenery, {Label.BACKGROUND: clutter}, (height_m * UP, 2.6 * clear_radius_m))


def _build_studio(rng: np.random.Generator, camera: CameraPath, backdrop: Material, clear_radius_m: float) -> Stage:
    """Return a floor at z = 0 and a wall of the material `backdrop`."""
    wall = create_box((0, clear_radius_m * rng.uniform(1.3, 4) + 0.1, 0), (40, 0.1, 20), backdrop)
    return Stage(camera, backdrop, [wall], {}, (0 * UP, 2.2 * clear_radius_m))


def _sample_backdrop_color(rng: np.random.Generator) -> Float64Array:
    return np.full(3, sample_log_uniform(rng, 0.004, 0.04)) if rng.random() < 0.5 else sample_color(rng, 0.15)


def sample_orbit_stage(rng: np.random.Generator, spec: ClipSpec, has_object: bool = True) -> Stage:
    """Return a camera that circles, approaches, rises above or slides past a still object."""
    size_m = sample_log_uniform(rng, 0.08, 0.35)
    height_m = rng.uniform(0.4, 0.9) if rng.random() < 0.8 else 0.0
    fov_deg = sample_fov_deg(rng, spec)
    distance = compute_distance(spec, fov_deg, size_m, 0.12 + 0.63 * rng.beta(1.8, 1.9))
    progress = spec.times + 0.06 * sample_wander(rng, spec, 0.4, 1)[:, 0]
    sweep = sample_sign(rng) * np.radians(rng.uniform(5, 45)) * progress
    motion = rng.choice(["circle", "approach", "rise", "slide"], p=[0.76, 0.08, 0.08, 0.08])
    azimuths = rng.uniform(0, 2 * np.pi) + sweep * (1 if motion in ("circle", "slide") else 0.2)
    elevations = np.radians(5 + 55 * rng.beta(1.2, 2.1)) + sweep * (0.7 if motion == "rise" else rng.normal(0, 0.1))
    distances = distance * np.exp(sweep * (0.7 if motion == "approach" else rng.normal(0, 0.1)))
    centre = (height_m + 0.35 * size_m) * UP
    positions = centre + distances[:, None] * compute_direction(azimuths, np.clip(elevations, 0.03, 1.4))
    unsteadiness = 0.0 if rng.random() < 0.15 else sample_log_uniform(rng, 0.15, 1)
    positions += 0.012 * unsteadiness * distance * sample_wander(rng, spec, 0.2)
    targets = centre + 0.04 * unsteadiness * distance * sample_wander(rng, spec, 0.5)
    if motion == "slide":
        targets += rng.uniform(0.2, 0.7) * (positions - positions.mean(axis=0))
    camera = aim_camera(rng, spec, positions, targets, fov_deg, 0.6 * unsteadiness)
    if not has_object:
        return _furnish_stage(rng, camera, height_m, max(size_m, 0.45 * distance), 2)
    stage = _furnish_stage(rng, camera, height_m, max(size_m, 0.25 * distance))
    shapes = build_object(spec.object_seeds, size_m).shapes
    stage.actors[Label.OBJECT] = transform_shapes(shapes, height_m * UP, create_rotation(spec.azimuth))
    return stage


def sample_turntable_stage(rng: np.random.Generator, spec: ClipSpec) -> Stage:
    """Return a static camera and an object on a rotating disc, which may be invisible or empty."""
    size_m = sample_log_uniform(rng, 0.08, 0.25)
    target = build_object(spec.object_seeds, size_m)
    angles = sample_sign(rng) * np.radians(rng.uniform(15, 90)) * (spec.times - spec.times[0])
    rotations = create_rotation(spec.azimuth + angles)
    fov_deg = sample_fov_deg(rng, spec, 25, 60)
    direction = compute_direction(0.0, np.radians(rng.uniform(5, 50)))
    draw = rng.random()
    if draw < INVISIBLE_DISC_PROBABILITY:
        centre = (2 + target.extents[2] / 2) * UP
        distance = compute_distance(spec, fov_deg, size_m, rng.uniform(0.55, 0.95))
        camera = aim_camera(rng, spec, centre + distance * direction, centre, fov_deg, 0, 0.05)
        color = np.full(3, sample_log_uniform(rng, 0.0003, 0.01) if rng.random() < 0.65 else rng.uniform(0.7, 1.2))
        backdrop = sample_plain(rng, color, 5, contrast=(0.002, 0.03))._replace(albedo=2.0)
        stage = _build_studio(rng, camera, backdrop, 1)
        stage.shadow_sphere = (centre, size_m)
        stage.actors[Label.OBJECT] = transform_shapes(target.shapes, 2 * UP, rotations)
        return stage
    has_object = draw < 1 - EMPTY_DISC_PROBABILITY if spec.has_object is None else spec.has_object
    radius_m = size_m * sample_log_uniform(rng, 1.2, 5) * 0.42
    is_studio = rng.random() < 0.65
    base_m = 0.0 if is_studio else TABLE_HEIGHT_M
    top = (base_m + rng.uniform(0.015, 0.04)) * UP
    centre = top + 0.3 * size_m * UP
    distance = compute_distance(spec, fov_deg, max(size_m, 0.9 * radius_m), rng.uniform(0.2, 0.65))
    camera = aim_camera(rng, spec, centre + distance * direction, centre, fov_deg, 0, 0.15)
    color = _sample_backdrop_color(rng)
    if is_studio:
        stage = _build_studio(rng, camera, sample_plain(rng, color, 1), max(radius_m, size_m))
        stage.underexposure_probability = 0.3
    else:
        stage = _furnish_stage(rng, camera, base_m, max(radius_m + 0.05, size_m), 4)
    color = color * rng.uniform(0.8, 1.6) if rng.random() < 0.6 else _sample_backdrop_color(rng)
    material = sample_plain(rng, color, rng.uniform(0.2, 0.8), rng.uniform(0, 0.4) ** 2, (0.03, 0.3))
    if rng.random() < 0.25:
        material = sample_covering(rng, 0.4, 0.5)
    disc = create_rod(-0.012 * UP, -0.01 * radius_m * UP, radius_m, material, cap_ratio=0.01)
    stage.actors[Label.SUPPORT] = transform_shapes([disc], top, rotations)
    eccentricity = np.append(rng.normal(0, 0.08 * radius_m, 2), 0)
    if has_object:
        stage.actors[Label.OBJECT] = transform_shapes(target.shapes, top + rotations @ eccentricity, rotations)
    return stage


def animate_object(
    rng: np.random.Generator, spec: ClipSpec, target: HouseholdObject, path: Float64Array, is_sliding: bool
) -> list[Shape]:
    """Return `target` turning along `path`, which its base follows if `is_sliding`, and otherwise its centre."""
    axis = UP + (not is_sliding) * rng.choice([0.15, 1.5]) * rng.normal(size=3)
    rotations = sample_spin(rng, spec, axis, sample_log_uniform(rng, 6, 120)) @ create_rotation(spec.azimuth)
    if is_sliding:
        return transform_shapes(target.shapes, path, rotations)
    rotations = create_rotation(rng.normal(0, 0.3), 0) @ rotations
    return transform_shapes(target.shapes, path - rotations @ (target.extents[2] / 2 * UP), rotations)


def sample_free_stage(rng: np.random.Generator, spec: ClipSpec) -> Stage:
    """Return a static camera and an object that swings in mid-air or slides, sometimes beside a second one."""
    size_m = sample_log_uniform(rng, 0.08, 0.3)
    span = 0.08 + 0.62 * rng.beta(1.4, 1.9)
    fov_deg = sample_fov_deg(rng, spec, 35, 70)
    distance = compute_distance(spec, fov_deg, size_m, span)
    view_m = size_m / span * min(1, spec.size[0] / spec.size[1])
    is_sliding = rng.random() < 0.3
    is_studio = rng.random() < 0.4
    base_m = 0.0 if is_studio else TABLE_HEIGHT_M
    centre = (base_m + (0 if is_sliding else 0.7 * size_m + 0.3 * view_m)) * UP
    mobility = np.array([1, 0.7, 0 if is_sliding else 0.6])
    velocity = rng.normal(0, 1, 3) * sample_log_uniform(rng, 0.02, 0.35)
    swing = sample_log_uniform(rng, 0.01, 0.12) * sample_wander(rng, spec, rng.uniform(0.2, 0.6))
    path = centre + view_m * mobility * (swing + np.outer(np.tanh(spec.times), velocity))
    direction = compute_direction(0.0, np.radians(rng.uniform(15, 65) if is_sliding else rng.uniform(-3, 35)))
    focus = centre + is_sliding * 0.3 * size_m * UP
    camera = aim_camera(rng, spec, focus + distance * direction, focus, fov_deg, 0, 0.3)
    clear_radius_m = max(1.2 * size_m, 0.4 * view_m)
    if is_studio:
        is_plain = rng.random() < 0.65
        backdrop = sample_plain(rng, _sample_backdrop_color(rng), 1) if is_plain else sample_fabric(rng, 2 * view_m)
        stage = _build_studio(rng, camera, backdrop, clear_radius_m)
    else:
        stage = _furnish_stage(rng, camera, base_m, clear_radius_m)
    stage.actors[Label.OBJECT] = animate_object(rng, spec, build_object(spec.object_seeds, size_m), path, is_sliding)
    if rng.random() < SECOND_OBJECT_PROBABILITY:
        offset = np.array([sample_sign(rng) * max(1.2 * size_m, 0.4 * view_m), 0.5 * size_m, 0])
        other_path = centre + offset + 0.08 * view_m * mobility * sample_wander(rng, spec, 0.4)
        other = sample_object(rng, size_m * rng.uniform(0.35, 0.8))
        stage.actors[Label.OTHER_MOVING] = animate_object(rng, spec, other, other_path, is_sliding)
    return stage
