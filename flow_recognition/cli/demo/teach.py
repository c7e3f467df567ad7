"""The implementation of `demo teach`. It checks for ROS before it imports the packages of the extras."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, NamedTuple

from flow_recognition.cli.output.terminal import print_line, print_warning
from flow_recognition.cli.runners.teaching import require_ros
from flow_recognition.common.paths import path_exists
from flow_recognition.errors import InputError, prefix_errors

if TYPE_CHECKING:
    from flow_recognition.teaching.robot.rig import Rig

_FAST_SIMULATION_PARAMETERS = {"time_factor": 1000, "joint_rate": 20, "frame_rate": 10, "sparing": True}
_TRAINER_TIMEOUT_S = 60
"""A loaded machine may stall the simulator, and a simulated arm can do no damage meanwhile."""


class _SimulatedRig(NamedTuple):
    """The rig file that is generated for a mesh, and its camera's vertical field of view."""

    mesh_file: Path
    rig_file: Path
    fov_deg: float


def run_demo_teach(
    mesh_files: Sequence[Path],
    output_directory: Path,
    model_file: Path | None,
    view_count: int | None,
    resume: bool,
    rig_file: Path | None,
    urdf_file: Path | None,
) -> None:
    """Run one session per mesh with `trainer_node` and `sim_rig_node`. All meshes are checked before the first.

    The nodes run in a random namespace and get a copy of the rig with relative action names, so no name that they use
    can be a real controller's, in any ROS domain.
    """
    if urdf_file and not rig_file:
        raise InputError(f"--urdf {urdf_file} needs --rig; the demo arm has a URDF")
    require_ros("demo teach")
    from flow_recognition.cli.output.session_progress import follow_session
    from flow_recognition.ros.node_launcher import open_node_launcher

    modes_by_mesh = _select_session_modes(mesh_files, output_directory, resume)
    user_rig = _load_user_rig(rig_file, urdf_file) if rig_file else None
    with TemporaryDirectory(prefix="flow_recognition-") as rig_directory:
        rigs = [
            _write_rig(mesh_file, Path(rig_directory, f"rig_{index}.yaml"), view_count, user_rig)
            for index, mesh_file in enumerate(modes_by_mesh)
        ]
        for rig in rigs:
            with open_node_launcher() as launcher:
                launcher.start_node(
                    "sim_rig_node",
                    rig=str(rig.rig_file),
                    mesh=str(rig.mesh_file.absolute()),
                    fov=rig.fov_deg,
                    **_FAST_SIMULATION_PARAMETERS,
                )
                launcher.start_node(
                    "trainer_node",
                    rig=str(rig.rig_file),
                    patience=_TRAINER_TIMEOUT_S,
                    folder=str(output_directory.absolute()),
                    model=str(model_file.absolute()) if model_file else "",
                )
                object_name = rig.mesh_file.stem
                trainer = launcher.connect_to_trainer()
                trainer.start_session(object_name, modes_by_mesh[rig.mesh_file])
                summary = follow_session(trainer, object_name)
                print_line(f"{object_name}: {summary}")


def _load_user_rig(rig_file: Path, urdf_file: Path | None) -> "Rig":
    """Return the rig after the checks of `plan`, so that an error names the user's file and not its copy."""
    from flow_recognition.cli.runners.planning import read_offline_rig
    from flow_recognition.teaching.planning.planner import MotionPlanner
    from flow_recognition.teaching.robot.arm import Arm

    rig = read_offline_rig(rig_file, urdf_file)
    MotionPlanner(Arm(rig)).validate_start_state(rig.home_positions, "the home pose (arm.joints)")
    return rig


def _write_rig(mesh_file: Path, rig_file: Path, view_count: int | None, user_rig: "Rig | None") -> _SimulatedRig:
    from flow_recognition.sim.objects.mesh import read_mesh
    from flow_recognition.sim.rig.demo_rig import write_demo_rig
    from flow_recognition.sim.rig.rehearsal_rig import compute_fov, fit_object_box, write_rehearsal_rig
    from flow_recognition.teaching.viewpoints.sweeps import DEFAULT_VIEW_COUNT

    mesh = read_mesh(mesh_file)
    with prefix_errors(str(mesh_file)):
        if user_rig is None:
            fov_deg = write_demo_rig(rig_file, mesh, view_count or DEFAULT_VIEW_COUNT)
        else:
            rig = fit_object_box(user_rig, mesh)
            if rig is not user_rig:
                size = ", ".join(f"{side:.3g}" for side in rig.object_size)
                print_warning(f"{mesh_file} exceeds object.size_m of {rig.path}; the rehearsal uses [{size}]")
            write_rehearsal_rig(rig_file, replace(rig, view_count=view_count or rig.view_count))
            fov_deg = compute_fov(rig, math.hypot(*rig.object_size) / 2)
    for warning in mesh.warnings:
        print_warning(warning)
    return _SimulatedRig(mesh_file, rig_file, fov_deg)


def _select_session_modes(mesh_files: Sequence[Path], output_directory: Path, resume: bool) -> dict[Path, str]:
    """Return the session mode of every mesh that has no finished session."""
    from flow_recognition.teaching.session.sweep_store import is_same_name, is_unfinished, validate_object_name

    modes_by_mesh = {}
    for index, mesh_file in enumerate(mesh_files):
        name = mesh_file.stem
        with prefix_errors(str(mesh_file)):
            object_directory = output_directory / validate_object_name(name)
        for earlier_file in mesh_files[:index]:
            if is_same_name(earlier_file.stem, name):
                raise InputError(f"{earlier_file} and {mesh_file}: would both be the object {name!r}; rename one")
        if not path_exists(object_directory):
            modes_by_mesh[mesh_file] = "new"
        elif not resume:
            raise InputError(
                f"{object_directory}: already exists; pass --resume, remove it, or choose another --output"
            )
        elif is_unfinished(object_directory):
            modes_by_mesh[mesh_file] = "resume"
    return modes_by_mesh
