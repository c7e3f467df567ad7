"""Copy a user's rig file for the simulation, without the names of the real controllers."""

import math
from pathlib import Path

import numpy as np
import yaml

from flow_recognition.settings import SimRigSettings
from flow_recognition.sim.objects.mesh import Mesh
from flow_recognition.teaching.robot.rig import Rig

SIM_ARM_ACTION = "sim_arm_controller/follow_joint_trajectory"
SIM_TURNTABLE_ACTION = "sim_turntable_controller/follow_joint_trajectory"

_FIT_TOLERANCE_M = 0.001
_FOV_MARGIN_FACTOR = 1.15
_MAX_FOV_DEG = 120.0


def fit_object_box(rig: Rig, mesh: Mesh) -> Rig:
    """Return `rig` itself if its object box contains `mesh`, and otherwise a copy with an enlarged box."""
    mesh_size = np.array(mesh.bounding_box.size)
    if np.all(mesh_size <= rig.object_size + _FIT_TOLERANCE_M):
        return rig
    return rig.with_object_size(np.maximum(rig.object_size, mesh_size))


def write_rehearsal_rig(path: Path, rig: Rig) -> None:
    """Copy the file of `rig` to `path`, with the URDF, the object and the view count of `rig`.

    The actions get relative names, which resolve inside the namespace of the simulation whatever the file names.
    """
    assert rig.urdf_path is not None
    # Scalars stay text, as they do for `read_rig`. YAML's own typing would read 070 as octal.
    document = yaml.load(rig.path.read_bytes(), yaml.BaseLoader)
    document["arm"]["action"] = SIM_ARM_ACTION
    if rig.turntable:
        document["turntable"]["action"] = SIM_TURNTABLE_ACTION
    document["arm"]["urdf"] = str(rig.urdf_path.absolute())
    document["arm"]["packages"] = [str(directory.absolute()) for directory in rig.package_directories]
    document["object"] = {"centre_m": rig.object_centre.tolist(), "size_m": rig.object_size.tolist()}
    document["views"] = rig.view_count
    path.write_text(yaml.safe_dump(document, sort_keys=False), "utf-8")


def compute_fov(rig: Rig, radius: float) -> float:
    """Return a vertical field of view, in degrees, that contains a sphere of `radius` around the object's centre."""
    angular_radius_deg = math.degrees(math.asin(min(radius / rig.camera_distance_range[0], 1)))
    return min(max(SimRigSettings().fov, 2 * _FOV_MARGIN_FACTOR * angular_radius_deg), _MAX_FOV_DEG)
