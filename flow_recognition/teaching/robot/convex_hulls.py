"""Approximate shapes from outside by convex hulls, given as arrays of vertices of shape (n, 3)."""

from itertools import product
from typing import Any

import numpy as np
from scipy.spatial import ConvexHull

from flow_recognition.common.array_types import Float64Array
from flow_recognition.teaching.robot.dependencies import coal
from flow_recognition.teaching.robot.rig import ShapeKind

_POLYGON_ANGLES_RAD = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_UNIT_CIRCLE_POINTS = np.column_stack([np.cos(_POLYGON_ANGLES_RAD), np.sin(_POLYGON_ANGLES_RAD)])
CIRCUMSCRIBED_POLYGON = _UNIT_CIRCLE_POINTS / np.cos(_POLYGON_ANGLES_RAD[1] / 2)
"""The vertices of a regular polygon around the unit circle."""
_SPHERE_LATITUDE_STEP_DEG = 30
_SPHERE_LATITUDES_RAD = np.radians(np.arange(-75, 90, _SPHERE_LATITUDE_STEP_DEG))

_FLATNESS_TOLERANCE_M = 1e-6
_MIN_THICKNESS_M = 1e-4

# Convex decomposition of a mesh.
_MIN_DECOMPOSED_LENGTH_M = 0.25
_SLICE_COUNT = 16
_MIN_VOLUME_SAVING_FRACTION = 0.04
"""The fraction of the whole hull's volume that one more piece must save."""


def compute_geometry_hulls(geometry: Any) -> list[Float64Array]:
    """Return hulls whose union contains a coal geometry: one of a URDF's collision shapes."""
    if isinstance(geometry, coal.Box):
        return [_thicken_if_flat(compute_primitive_hull("box", 2 * geometry.halfSide))]
    if isinstance(geometry, coal.Sphere):
        return [_thicken_if_flat(compute_primitive_hull("sphere", np.full(3, 2 * geometry.radius)))]
    if isinstance(geometry, coal.Cylinder | coal.Capsule):
        cap_length = geometry.radius if isinstance(geometry, coal.Capsule) else 0
        size = 2 * np.array([geometry.radius, geometry.radius, geometry.halfLength + cap_length])
        return [_thicken_if_flat(compute_primitive_hull("cylinder", size))]
    if isinstance(geometry, coal.ConvexBase):
        return [compute_hull_vertices(geometry.points())]
    vertices = geometry.vertices()
    if np.ptp(vertices, axis=0).max() < _MIN_DECOMPOSED_LENGTH_M:
        return [compute_hull_vertices(vertices)]
    faces = [[face[0], face[1], face[2]] for face in map(geometry.tri_indices, range(geometry.num_tris))]
    return decompose_mesh(vertices[faces])


def decompose_mesh(triangles: Float64Array) -> list[Float64Array]:
    """Return a convex decomposition of `triangles`, shape (n, 3, 3), cut perpendicular to the longest axis.

    A single hull would fill the concavity that a wrist folds into.
    """
    edge_starts = triangles.reshape(-1, 3)
    edge_ends = np.roll(triangles, 1, axis=1).reshape(-1, 3)
    axis = np.ptp(edge_starts, axis=0).argmax()
    start_levels = edge_starts[:, axis]
    end_levels = edge_ends[:, axis]
    cut_levels = np.linspace(start_levels.min(), start_levels.max(), _SLICE_COUNT + 1)
    cross_sections = []
    for level in cut_levels:
        is_cut = (start_levels - level) * (end_levels - level) < 0
        fractions = (level - start_levels[is_cut]) / (end_levels[is_cut] - start_levels[is_cut])
        cross_sections.append(edge_starts[is_cut] + fractions[:, None] * (edge_ends[is_cut] - edge_starts[is_cut]))
    slices = []
    for index in range(_SLICE_COUNT):
        is_in_slice = (cut_levels[index] <= start_levels) & (start_levels <= cut_levels[index + 1])
        points = np.vstack([cross_sections[index], edge_starts[is_in_slice], cross_sections[index + 1]])
        if len(points):
            slices.append(compute_hull_vertices(points))
    return _merge_slices(slices, _MIN_VOLUME_SAVING_FRACTION * _compute_hull_volume(slices))


def _merge_slices(slices: list[Float64Array], min_volume_saving: float) -> list[Float64Array]:
    """Return hulls of runs of `slices`, splitting recursively while a split saves more than `min_volume_saving`."""
    volume_by_split = {
        split: _compute_hull_volume(slices[:split]) + _compute_hull_volume(slices[split:])
        for split in range(1, len(slices))
    }
    split = min(volume_by_split, key=volume_by_split.__getitem__, default=0)
    if split and _compute_hull_volume(slices) - volume_by_split[split] > min_volume_saving:
        return _merge_slices(slices[:split], min_volume_saving) + _merge_slices(slices[split:], min_volume_saving)
    return [compute_hull_vertices(np.vstack(slices))]


def _compute_hull_volume(slices: list[Float64Array]) -> float:
    return float(ConvexHull(np.vstack(slices)).volume)


def compute_hull_vertices(points: Float64Array) -> Float64Array:
    """Return the vertices of the convex hull of `points`, which may be coplanar."""
    points = _thicken_if_flat(points)
    return np.asarray(points[ConvexHull(points).vertices])


def _thicken_if_flat(points: Float64Array) -> Float64Array:
    """Give a sheet, a line or a point the volume that Qhull requires."""
    if np.linalg.matrix_rank(points - points.mean(0), _FLATNESS_TOLERANCE_M) == 3:
        return points
    offsets = compute_primitive_hull("box", np.full(3, _MIN_THICKNESS_M))
    return np.asarray((points[:, None] + offsets).reshape(-1, 3))


def compute_primitive_hull(kind: ShapeKind, size: Float64Array) -> Float64Array:
    """Return the vertices of a polyhedron around a centred primitive whose bounding box has the side lengths `size`."""
    if kind == "box":
        unit_vertices = np.array(list(product((-1.0, 1.0), repeat=3)))
    elif kind == "cylinder":
        unit_vertices = np.array([[*vertex, z] for vertex, z in product(CIRCUMSCRIBED_POLYGON, (-1, 1))])
    else:
        grid = product(CIRCUMSCRIBED_POLYGON, _SPHERE_LATITUDES_RAD)
        unit_vertices = np.array([[*vertex * np.cos(latitude), np.sin(latitude)] for vertex, latitude in grid])
        unit_vertices /= np.cos(np.radians(_SPHERE_LATITUDE_STEP_DEG / 2))
    return np.asarray(unit_vertices * size / 2)
