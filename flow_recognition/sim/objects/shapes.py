"""Household shapes with distinct silhouettes and colours, for the demo and the tests. Lengths are in metres."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from flow_recognition.common.storage import atomic_output
from flow_recognition.errors import InputError
from flow_recognition.sim.objects.mesh import Mesh, make_mottled_mesh, tint_mesh
from flow_recognition.sim.objects.primitives import (
    Solid,
    make_capsule,
    make_cuboid,
    make_revolved_solid,
    make_torus,
    merge_solids,
)

_SHAPE_BUILDERS: dict[str, Callable[[], list[Solid]]] = {
    "mug": lambda: [
        make_revolved_solid([(0, 0), (0.05, 0), (0.05, 0.125), (0.044, 0.125), (0.044, 0.008), (0, 0.008)]),
        make_torus((0.047, 0, 0.064), 0.044, 0.016, arc_deg=180),
    ],
    "mallet": lambda: [make_capsule((0, 0, 0), (0, 0, 0.2), 0.012), make_cuboid((0, 0, 0.21), (0.13, 0.055, 0.055))],
    "bottle": lambda: [
        make_revolved_solid([(0, 0), (0.038, 0), (0.038, 0.135), (0.014, 0.185), (0.014, 0.25), (0, 0.25)])
    ],
    "ring": lambda: [make_torus((0, 0, 0), 0.075, 0.034)],
    "box": lambda: [make_cuboid((0, 0, 0), (0.15, 0.06, 0.2))],
    "stool": lambda: [
        make_revolved_solid([(0, 0.13), (0.07, 0.13), (0.07, 0.15), (0, 0.15)]),
        *(
            make_capsule((x, y, 0.135), (1.7 * x, 1.7 * y, 0), 0.01)
            for x, y in ((0.05, 0), (-0.025, 0.043), (-0.025, -0.043))
        ),
    ],
    "jack": lambda: [make_capsule(-0.085 * axis, 0.085 * axis, 0.015) for axis in np.eye(3)],
}
_SHAPE_COLORS_BGR = {
    "mug": (70, 70, 200),
    "mallet": (40, 170, 200),
    "bottle": (80, 170, 60),
    "ring": (210, 120, 60),
    "box": (190, 80, 160),
    "stool": (170, 170, 50),
    "jack": (50, 120, 210),
}
TRAINING_SHAPES = ("mug", "mallet", "bottle", "ring", "box")
NOVEL_SHAPES = ("stool", "jack")
"""Shapes outside the training set, for testing open-set rejection."""


def make_shape(name: str) -> Mesh:
    """Return the textured mesh of the shape `name`."""
    if name not in _SHAPE_BUILDERS:
        raise InputError(f"the shape must be one of {', '.join(_SHAPE_BUILDERS)}, not {name!r}")
    solids = _SHAPE_BUILDERS[name]()
    vertices, faces = merge_solids(solids)
    mesh = make_mottled_mesh(vertices, faces, seed=list(_SHAPE_BUILDERS).index(name))
    return tint_mesh(mesh, _SHAPE_COLORS_BGR[name])


def write_shapes(output_directory: Path, names: Sequence[str] = TRAINING_SHAPES) -> list[Path]:
    """Write each shape as ``NAME.obj``, with its material and texture beside it."""
    output_directory.mkdir(parents=True, exist_ok=True)
    paths = [output_directory / f"{name}.obj" for name in names]
    for path in paths:
        _write_obj(path, make_shape(path.stem))
    return paths


def _write_obj(path: Path, mesh: Mesh) -> None:
    texture_file = path.with_suffix(".png")
    material_file = path.with_suffix(".mtl")
    with atomic_output(texture_file) as partial_file:
        Image.fromarray(mesh.texture[..., ::-1]).save(partial_file)
    with atomic_output(material_file) as partial_file:
        partial_file.write_text(f"newmtl paint\nmap_Kd {texture_file.name}\n", "utf-8")
    face_indices = np.column_stack([mesh.faces.ravel(), np.arange(mesh.faces.size)]) + 1
    with atomic_output(path) as partial_file, partial_file.open("w", encoding="utf-8") as file:
        file.write(f"mtllib {material_file.name}\nusemtl paint\n")
        np.savetxt(file, mesh.vertices, "v %.6f %.6f %.6f")
        np.savetxt(file, mesh.uv.reshape(-1, 2) * [1, -1] + [0, 1], "vt %.6f %.6f")
        np.savetxt(file, face_indices.reshape(-1, 6), "f %d/%d %d/%d %d/%d")
