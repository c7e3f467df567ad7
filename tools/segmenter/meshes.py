"""Random meshes of objects, and of the arms that hold them."""

import numpy as np
from numpy.typing import NDArray

from flow_recognition.sim.dependencies import trimesh
from flow_recognition.sim.objects.hand import make_hand_mesh
from flow_recognition.sim.objects.mesh import Mesh, make_textured_mesh
from flow_recognition.sim.objects.primitives import (
    Solid,
    make_capsule,
    make_cuboid,
    make_revolved_solid,
    make_torus,
    merge_solids,
)
from flow_recognition.teaching.viewpoints.poses import make_rotation
from tools.segmenter.textures import sample_texture

_TEXTURE_SIZE_TEXELS = (256, 256)
_MIN_OBJECT_SIZE_M = 0.06
_MAX_OBJECT_SIZE_M = 0.32
_PRIMITIVE_PROBABILITIES = {
    "box": 0.25,
    "revolved": 0.27,
    "vessel": 0.1,
    "ellipsoid": 0.13,
    "capsule": 0.15,
    "torus": 0.1,
}
_ARM_END_M = (0.9, 0, 0)
_FINGERS_PROBABILITY = 0.25
_SLEEVE_PROBABILITY = 0.3


def sample_object_mesh(rng: np.random.Generator) -> Mesh:
    """Return a textured union of one to five primitives, each attached near the surface of an earlier one."""
    parts = [_sample_primitive(rng)]
    attachment_count = rng.choice(5, p=[0.4, 0.25, 0.15, 0.1, 0.1])
    for _ in range(attachment_count):
        part = _sample_primitive(rng)
        part.apply_scale(rng.uniform(0.25, 0.9))
        is_oblique = rng.random() < 0.5
        rotation_vector = rng.normal(0, 1.5, 3) if is_oblique else rng.integers(2, size=3) * np.pi / 2
        part.apply_transform(make_rotation(rotation_vector))
        parent = parts[rng.integers(len(parts))]
        part.apply_translation(0.8 * rng.choice(parent.vertices))
        parts.append(part)
    vertices, faces = merge_solids(parts)
    size_m = np.exp(rng.uniform(np.log(_MIN_OBJECT_SIZE_M), np.log(_MAX_OBJECT_SIZE_M)))
    vertices *= size_m / np.ptp(vertices, axis=0).max()
    tilt_rad = rng.integers(2) * np.pi / 2
    rotation = make_rotation([tilt_rad, 0, 0])[:3, :3]
    texture = sample_texture(rng, _TEXTURE_SIZE_TEXELS)
    return make_textured_mesh(vertices @ rotation, faces, texture, tile_size_m=rng.uniform(0.15, 0.5))


def sample_arm_mesh(rng: np.random.Generator) -> Mesh:
    """Return an arm along the x axis, with a hand at the origin that has fingers or is a fist or mitten."""
    if rng.random() < _FINGERS_PROBABILITY:
        return make_hand_mesh(rng)
    arm_radius_m = rng.uniform(0.02, 0.038)
    fist_radius_m = arm_radius_m * rng.uniform(1.05, 1.5)
    fist_elongation = rng.choice([1, rng.uniform(1, 1.5)])
    fist = _make_ellipsoid(fist_radius_m * np.array([fist_elongation, 1, 1]))
    wrist_x_m = rng.uniform(0, 1.6) * arm_radius_m
    wrist_z_m = rng.uniform(-0.3, 0.6) * arm_radius_m
    parts = [fist, make_capsule((wrist_x_m, 0, wrist_z_m), _ARM_END_M, arm_radius_m)]
    if rng.random() < _SLEEVE_PROBABILITY:
        cuff_x_m = rng.uniform(0.1, 0.25)
        sleeve_radius_m = arm_radius_m * rng.uniform(1.1, 1.4)
        parts.append(make_capsule((cuff_x_m, 0, 0), _ARM_END_M, sleeve_radius_m))
    base_texture = sample_texture(rng, _TEXTURE_SIZE_TEXELS)
    contrast = rng.choice([0, 0.15, 0.6], p=[0.45, 0.35, 0.2])
    mean_level = rng.uniform(90, 220)
    texture = np.clip(mean_level + contrast * (base_texture - base_texture.mean()), 0, 255)
    vertices, faces = merge_solids(parts)
    return make_textured_mesh(vertices, faces, np.asarray(texture), tile_size_m=0.4)


def _sample_primitive(rng: np.random.Generator) -> Solid:
    """Return a solid of about unit size at the origin."""
    kind = rng.choice(list(_PRIMITIVE_PROBABILITIES), p=list(_PRIMITIVE_PROBABILITIES.values()))
    if kind == "box":
        return make_cuboid((0, 0, 0), [1, rng.uniform(0.15, 1), rng.uniform(0.05, 0.7)])
    if kind == "ellipsoid":
        is_elongated = rng.random() < 0.6
        radii = np.array([0.5, *rng.uniform(0.2, 0.5, 2)]) if is_elongated else np.full(3, 0.4)
        return _make_ellipsoid(radii)
    if kind == "capsule":
        return make_capsule((0, 0, -0.6), (0, 0, 0.6), rng.uniform(0.025, 0.13))
    if kind == "torus":
        tube_diameter = rng.uniform(0.04, 0.25)
        arc_deg = float(rng.choice([360, rng.uniform(70, 270)]))
        return make_torus((0, 0, 0), 0.45, tube_diameter, arc_deg)
    return _sample_revolved_solid(rng, is_hollow=kind == "vessel")


def _sample_revolved_solid(rng: np.random.Generator, is_hollow: bool) -> Solid:
    """Return a solid of revolution whose log radius is a random walk along its height."""
    interior_point_count = rng.integers(5)
    heights = np.r_[0, np.sort(rng.random(interior_point_count)), 1] - 0.5
    base_radius = rng.uniform(0.15, 0.55)
    log_radius_step_std = rng.choice([0, 0.35])
    log_radius_steps = rng.normal(0, log_radius_step_std, len(heights))
    radii = base_radius * np.exp(np.cumsum(log_radius_steps))
    heights *= rng.uniform(0.3, 1.2)
    profile = list(zip(radii, heights, strict=True))
    if is_hollow:
        inner_wall = [(0.92 * radius, height + 0.02) for radius, height in reversed(profile)]
        profile += inner_wall
    _, last_height = profile[-1]
    return make_revolved_solid([(0, heights[0]), *profile, (0, last_height)])


def _make_ellipsoid(radii: NDArray[np.float64]) -> Solid:
    return trimesh.creation.icosphere(2).apply_scale(radii)
