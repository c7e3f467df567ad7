"""Textured triangle meshes, and their OBJ and STL reader."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from flow_recognition.errors import InputError
from flow_recognition.objects.geometry.sidecar import Volume
from flow_recognition.sim.dependencies import trimesh
from flow_recognition.sim.textures import FloatImage, generate_mottle, tint_texture

_MESH_SUFFIXES = (".obj", ".stl")
_MAX_EXTENT_M = 5.0  # Neither format states its unit, and no object on a table is this long.
_MOTTLE_TILE_SIZE_M = 0.4
_MAX_TEXTURE_SIZE_PX = 2048
_MIN_VERTEX_COUNT = 4
_MAX_PALETTE_SIZE = 16
_ATLAS_MARGIN = 0.02  # Of a tile, so that texture filtering does not blend in the adjacent tile.


@dataclass(frozen=True, eq=False)
class Mesh:
    """A textured triangle mesh.

    Attributes:
        vertices: Shape (V, 3), in metres, with z up.
        faces: Vertex indices, shape (F, 3).
        uv: Texture coordinates, shape (F, 3, 2). (0, 0) is top left and (1, 1) bottom right.
        texture: A greyscale or BGR image.
        warnings: The assumptions that were made in reading the file.
    """

    vertices: NDArray[np.float64]
    faces: NDArray[np.int64]
    uv: NDArray[np.float64]
    texture: NDArray[np.uint8]
    warnings: tuple[str, ...] = ()

    @property
    def bounding_box(self) -> Volume:
        """The axis-aligned bounding box."""
        min_corner = self.vertices.min(axis=0)
        max_corner = self.vertices.max(axis=0)
        centre = (min_corner + max_corner) / 2
        size = max_corner - min_corner
        return Volume(tuple(centre.tolist()), tuple(size.tolist()))

    @property
    def bounding_radius(self) -> float:
        """The radius of the bounding sphere about the centre of the bounding box, in metres."""
        return float(np.linalg.norm(self.vertices - self.bounding_box.centre, axis=1).max())


def make_textured_mesh(
    vertices: NDArray[np.float64], faces: NDArray[np.int64], texture: FloatImage | NDArray[np.uint8], tile_size_m: float
) -> Mesh:
    """Texture a mesh by box mapping: project the tiled `texture` onto each face along its dominant normal axis."""
    triangles = vertices[faces]
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    dominant_axes = np.abs(normals).argmax(axis=1)
    tangent_axes = (dominant_axes[:, None, None] + np.array([1, 2], np.intp)) % 3
    uv = np.take_along_axis(triangles - vertices.min(axis=0), tangent_axes, axis=2) / tile_size_m
    return Mesh(vertices, faces, uv, texture.astype(np.uint8))


def make_mottled_mesh(vertices: NDArray[np.float64], faces: NDArray[np.int64], seed: int = 0) -> Mesh:
    """Return a mesh with a multi-scale noise texture."""
    texture = generate_mottle(np.random.default_rng(seed))
    return make_textured_mesh(vertices, faces, texture, _MOTTLE_TILE_SIZE_M)


def tint_mesh(mesh: Mesh, color: ArrayLike) -> Mesh:
    """Return a mesh with a greyscale texture in the BGR `color`. Its brightness is unchanged."""
    return replace(mesh, texture=tint_texture(mesh.texture, color))


def read_mesh(path: Path) -> Mesh:
    """Read an OBJ or STL file. An untextured mesh gets a noise texture, because a uniform surface has no flow.

    The noise texture has the hue of the mesh's material or vertex colours.

    Raises:
        InputError: The file cannot be read, is damaged, or has no renderable surface.
    """
    geometry, face_colors = _load_geometry(path)
    vertices = np.array(geometry.vertices, np.float64)
    faces = np.array(geometry.faces, np.int64)
    warnings = []
    extent = np.ptp(vertices, axis=0).max()
    if extent > _MAX_EXTENT_M:
        vertices /= 1000
        warnings.append(f"{path}: is {extent:.4g} units long, so its unit is assumed to be millimetres")
    if face_colors is not None:
        fallback = _tint_faces(make_mottled_mesh(vertices, faces), face_colors)
        warnings.append(f"{path}: no texture found, so a mottled texture is applied")
        return Mesh(vertices, faces, fallback.uv, fallback.texture, tuple(warnings))
    image = geometry.visual.material.image.convert("RGB")
    image.thumbnail((_MAX_TEXTURE_SIZE_PX, _MAX_TEXTURE_SIZE_PX))
    uv = geometry.visual.uv[faces] * [1, -1] + [0, 1]  # In an OBJ file, v points up.
    return Mesh(vertices, faces, uv, np.asarray(image)[..., ::-1].copy(), tuple(warnings))


def _tint_faces(mesh: Mesh, face_colors: NDArray[np.uint8]) -> Mesh:
    """Return `mesh` with a texture atlas: a row of tiles, one for every entry in a palette of the BGR `face_colors`."""
    if (face_colors == face_colors[0]).all():
        return tint_mesh(mesh, face_colors[0])
    quantized = Image.fromarray(face_colors[None]).quantize(_MAX_PALETTE_SIZE, Image.Quantize.MAXCOVERAGE)
    tile_indices = np.asarray(quantized)[0]
    tile_count = int(tile_indices.max()) + 1
    palette = np.array(quantized.getpalette()).reshape(-1, 3)[:tile_count]
    atlas = np.hstack([tint_texture(mesh.texture, color) for color in palette])
    uv = mesh.uv / max(1, mesh.uv.max() / (1 - 2 * _ATLAS_MARGIN))  # A tile of an atlas cannot repeat.
    uv[..., 0] = (tile_indices[:, None] + _ATLAS_MARGIN + uv[..., 0]) / tile_count
    return replace(mesh, uv=uv, texture=atlas)


def _load_geometry(path: Path) -> tuple[Any, NDArray[np.uint8] | None]:
    """Return the parts of the file as one `Trimesh`, and the BGR colours of its faces if no part has a texture."""
    if path.suffix.lower() not in _MESH_SUFFIXES:
        raise InputError(f"{path}: is not a mesh; the formats are {', '.join(_MESH_SUFFIXES)}")
    try:
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    try:
        scene = trimesh.load_scene(path, process=False)
        is_textured = any(map(_has_texture, scene.geometry.values()))
        parts = [part for part in scene.dump() if isinstance(part, trimesh.Trimesh)]
        face_colors = None if is_textured else [_read_face_colors(part) for part in parts]
        geometry = trimesh.util.concatenate(parts)
        geometry.remove_unreferenced_vertices()
        has_surface = np.isfinite(geometry.vertices).all() and geometry.area > 0
    except Exception as error:  # A damaged file can raise almost any type.
        raise InputError(f"{path}: is damaged, or is not a mesh") from error
    if not has_surface:
        raise InputError(f"{path}: is damaged, or is not a mesh: it has no surface")
    if len(geometry.vertices) < _MIN_VERTEX_COUNT:
        raise InputError(f"{path}: is a single triangle, and MuJoCo needs at least four vertices")
    return geometry, None if face_colors is None else np.vstack(face_colors)


def _read_face_colors(part: Any) -> NDArray[np.uint8]:
    """Return the BGR colours of an untextured part, shape (F, 3), from its material or its vertices."""
    rgba = part.visual.material.main_color if part.visual.kind == "texture" else part.visual.face_colors
    return np.full((len(part.faces), 3), np.asarray(rgba)[..., 2::-1], np.uint8)


def _has_texture(part: Any) -> bool:
    if part.visual.kind != "texture" or part.visual.uv is None or part.visual.material.image is None:
        return False
    min_intensity, max_intensity = part.visual.material.image.convert("L").getextrema()
    return bool(min_intensity < max_intensity)  # trimesh substitutes a uniform image for a missing one.
