"""Adapt the demo rig to the size of an object."""

from pathlib import Path

import yaml

from flow_recognition.errors import InputError
from flow_recognition.sim.objects.mesh import Mesh
from flow_recognition.sim.rig.rehearsal_rig import compute_fov
from flow_recognition.teaching.robot.rig_file import DEMO_RIG_PATH, read_rig

_CAMERA_CLEARANCE_M = 0.1
_MIN_EXTENT_M = 0.01


def write_demo_rig(path: Path, mesh: Mesh, view_count: int) -> float:
    """Write a rig file for `mesh`, and return a field of view, in degrees, that contains the whole object.

    Raises:
        InputError: The object is too small or too large for the demo arm.
    """
    object_size = [max(extent, _MIN_EXTENT_M) for extent in mesh.bounding_box.size]
    rig = read_rig(DEMO_RIG_PATH).with_object_size(object_size)
    min_distance = rig.camera_distance_range[0]
    max_radius = min_distance - _CAMERA_CLEARANCE_M
    if not _MIN_EXTENT_M <= mesh.bounding_radius <= max_radius:
        raise InputError(
            f"has a diameter of {2 * mesh.bounding_radius:.3g} m, and the demo arm supports "
            f"{2 * _MIN_EXTENT_M:g} to {2 * max_radius:.2g} m; check its unit"
        )
    document = yaml.safe_load(DEMO_RIG_PATH.read_text("utf-8"))
    document["arm"]["urdf"] = str(rig.urdf_path)
    document["object"] = {"centre_m": rig.object_centre.tolist(), "size_m": rig.object_size.tolist()}
    document["views"] = view_count
    path.write_text(yaml.safe_dump(document, sort_keys=False), "utf-8")
    return compute_fov(rig, mesh.bounding_radius)
