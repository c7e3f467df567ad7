"""Render the sweeps that an arm would record, into the directories that ``train-objects`` reads."""

import unicodedata
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from flow_recognition.common.paths import path_exists
from flow_recognition.common.storage import create_partial_directory, report_write_errors
from flow_recognition.errors import InputError
from flow_recognition.frames.file_types import is_hidden
from flow_recognition.frames.video.video_writer import write_video
from flow_recognition.objects.geometry.sidecar import Intrinsics, Sidecar, write_sidecar
from flow_recognition.runtime.executor import BatchExecutor
from flow_recognition.settings import SweepSettings, WorkSettings
from flow_recognition.sim.objects.mesh import read_mesh
from flow_recognition.sim.objects.renderer import Renderer
from flow_recognition.teaching.viewpoints.sweeps import SWEEP_FRAME_RATE_HZ, plan_sweeps

_MIN_DIAMETER_PX = 8


def render_sweeps(
    mesh_files: Sequence[Path],
    output_directory: Path,
    settings: SweepSettings,
    progress: Callable[[str, int, int], None] = lambda stage, done, total: None,
    on_warning: Callable[[str], None] = lambda warning: None,
    execution_settings: WorkSettings = WorkSettings(),
) -> list[Path]:
    """Render the sweeps of each mesh file into a new subdirectory of the output directory, and return those.

    All meshes are checked before anything is written, and a directory appears only when it is complete.

    Raises:
        InputError: A mesh is unusable, its directory exists, or the output directory cannot be written.
    """
    object_directories = _check_object_directories(mesh_files, output_directory)
    warnings = []
    for mesh_file in mesh_files:
        warnings += _check_mesh(mesh_file, settings)
    for warning in warnings:
        on_warning(warning)
    with report_write_errors(output_directory):
        output_directory.mkdir(parents=True, exist_ok=True)
        with create_partial_directory(output_directory / "sweeps") as staging_directory:
            staged_directories = [(staging_directory / path.stem).absolute() for path in mesh_files]
            render = partial(_render_object, settings)
            results = BatchExecutor(progress, execution_settings).map_files(
                "Rendering objects", render, mesh_files, None, staged_directories
            )
            with closing(results):
                for result in results:
                    if isinstance(result, InputError):  # The meshes are checked, so the others would fail alike.
                        raise result
                    result.rename(output_directory / result.name)
    return object_directories


def _render_object(settings: SweepSettings, mesh_file: str, object_directory: Path) -> Path:
    """Create `object_directory` with a clip and a sidecar for each sweep, and return it."""
    mesh = read_mesh(Path(mesh_file))
    volume = mesh.bounding_box
    stamps = np.arange(settings.frames) / SWEEP_FRAME_RATE_HZ
    object_directory.mkdir()
    with Renderer([mesh], settings.fov, (settings.width, settings.height)) as renderer:
        for sweep in plan_sweeps(volume.centre, settings.distance, renderer.intrinsics.fx, settings.views):
            clip = object_directory / f"{sweep.name}.mp4"
            camera_poses = sweep.compute_poses(stamps)
            with write_video(clip) as video:
                for stamp, camera_pose in zip(stamps, camera_poses, strict=True):
                    renderer.set_poses([np.linalg.inv(camera_pose)])
                    video.write(renderer.render_color_image(), stamp)
            sidecar = Sidecar(stamps, renderer.intrinsics, camera_poses, volume, sweep.view_index, sweep.kind)
            write_sidecar(clip, sidecar)
    return object_directory


def _check_object_directories(mesh_files: Sequence[Path], output_directory: Path) -> list[Path]:
    """Return the directory of each mesh. Raise `InputError` if its name is hidden, repeated or in use."""
    mesh_files_by_name: dict[str, Path] = {}
    for path in mesh_files:
        directory = output_directory / path.stem
        name = unicodedata.normalize("NFC", path.stem).casefold()  # Some file systems compare names this way.
        if not name or is_hidden(path):
            raise InputError(f"{path}: an object is named after its file, and cannot start with a dot")
        if name in mesh_files_by_name:
            earlier_path = mesh_files_by_name[name]
            raise InputError(f"{earlier_path} and {path}: would both be the object {path.stem!r}; rename one")
        if directory.is_symlink() or path_exists(directory):
            raise InputError(f"{directory}: already exists; remove it, or choose another output directory")
        mesh_files_by_name[name] = path
    return [output_directory / path.stem for path in mesh_files]


def _check_mesh(path: Path, settings: SweepSettings) -> list[str]:
    """Return the warnings about a mesh. Raise `InputError` if it is too large or too small to render."""
    mesh = read_mesh(path)
    distance_m = settings.distance
    prefix = f"{path}: is {2 * mesh.bounding_radius:.3g} m across"
    remedy = "check its unit and the distance"
    if mesh.bounding_radius >= distance_m:
        raise InputError(f"{prefix}, and the camera at {distance_m:g} m would hit it; {remedy}")
    focal_length_px = Intrinsics.from_fov(settings.fov, settings.width, settings.height).fx
    diameter_px = 2 * focal_length_px * np.tan(np.arcsin(mesh.bounding_radius / distance_m))
    if diameter_px < _MIN_DIAMETER_PX:
        raise InputError(f"{prefix}, only {diameter_px:.1f} pixels from {distance_m:g} m; {remedy}")
    if diameter_px > min(settings.width, settings.height):
        return [*mesh.warnings, f"{prefix}, so some views may cut it off; raise the distance or the fov"]
    return list(mesh.warnings)
