"""Geometric primitives, from which the shapes and the hand are built. Lengths are in metres."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flow_recognition.sim.dependencies import trimesh
from flow_recognition.teaching.viewpoints.poses import make_rotation, make_translation

Solid = Any
"""A `trimesh.Trimesh`."""


def make_cuboid(centre: ArrayLike, size: ArrayLike) -> Solid:
    """Return an axis-aligned box."""
    return trimesh.creation.box(size).apply_translation(centre)


def make_revolved_solid(profile: Sequence[tuple[float, float]]) -> Solid:
    """Return a solid of revolution about z. `profile` lists (radius, height) points, bottom first."""
    return trimesh.creation.revolve(profile, sections=32)


def make_capsule(start: ArrayLike, end: ArrayLike, radius: float) -> Solid:
    """Return a cylinder with hemispherical ends."""
    axis = np.subtract(end, start)
    solid = trimesh.creation.capsule(np.linalg.norm(axis), radius, count=[12, 12])
    solid.apply_transform(trimesh.geometry.align_vectors([0, 0, 1], axis))
    return solid.apply_translation(np.add(start, end) / 2)


def make_torus(centre: ArrayLike, radius: float, thickness: float, arc_deg: float = 360) -> Solid:
    """Return a torus in the xz plane. An arc below 360 degrees is open towards -x."""
    angles = np.linspace(0, 2 * np.pi, 17)
    cross_section = thickness / 2 * np.column_stack([np.cos(angles), np.sin(angles)]) + [radius, 0]
    solid = trimesh.creation.revolve(cross_section, np.radians(arc_deg), sections=32)
    return solid.apply_transform(
        make_translation(centre) @ make_rotation([np.pi / 2, 0, 0]) @ make_rotation([0, 0, -np.radians(arc_deg) / 2])
    )


def merge_solids(solids: Sequence[Solid]) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Return the concatenated vertices and faces of `solids`."""
    merged = trimesh.util.concatenate(solids)
    return np.array(merged.vertices, np.float64), np.array(merged.faces, np.int64)
