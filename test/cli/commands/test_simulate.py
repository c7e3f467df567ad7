"""The `simulate sweeps` command."""

import os
import subprocess
import time

import av
import numpy as np
import pytest
from command_line import (
    build_command,
    invoke_command,
    invoke_expecting_error,
    invoke_with_exit_code,
    run_command,
    run_expecting_error,
)

from flow_recognition.objects.geometry.sidecar import read_sidecar
from flow_recognition.sim.dependencies import trimesh
from flow_recognition.sim.objects.shapes import write_shapes
from flow_recognition.teaching.viewpoints.sweeps import SWEEP_KINDS

COMMAND = ("simulate", "sweeps")
DISPLAY_VARIABLES = ("DISPLAY", "MUJOCO_GL", "PYOPENGL_PLATFORM")
HEADLESS_ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in DISPLAY_VARIABLES}
SPHERE_RADIUS_M = 0.1
MAX_BACKGROUND_INTENSITY = 45


def write_sphere(path, radius=SPHERE_RADIUS_M):
    sphere = trimesh.creation.icosphere(3, radius)
    sphere.apply_translation([radius, 0, 2 * radius])
    sphere.export(path)
    return path


def decode_frames(clip):
    """Return the time and the gray image of every frame."""
    with av.open(clip) as video:
        return [(frame.time, frame.to_ndarray(format="gray")) for frame in video.decode(video=0)]


def assert_sphere_matches_sidecar(clip):
    sidecar = read_sidecar(clip)
    intrinsics = sidecar.intrinsics
    assert (sidecar.distance, *sidecar.volume.size) == pytest.approx((0.5, 0.2, 0.2, 0.2))
    for (frame_time, image), stamp, pose in zip(decode_frames(clip), sidecar.stamps, sidecar.poses, strict=True):
        x, y, z, _ = np.linalg.inv(pose) @ [*sidecar.volume.centre, 1]
        expected_centre = [intrinsics.cy + intrinsics.fy * y / z, intrinsics.cx + intrinsics.fx * x / z]
        expected_radius_px = intrinsics.fx * np.tan(np.arcsin(SPHERE_RADIUS_M / z))
        foreground_pixels = np.argwhere(image > MAX_BACKGROUND_INTENSITY)
        assert frame_time == pytest.approx(stamp)
        assert image.shape == (160, 200)
        assert foreground_pixels.mean(axis=0) == pytest.approx(expected_centre, abs=0.4)
        assert np.sqrt(len(foreground_pixels) / np.pi) == pytest.approx(expected_radius_px, abs=0.7)
        assert image[70:90, 90:110].std() > 10, "an untextured sphere would give no flow"


@pytest.mark.slow
def test_rendered_clips_match_sidecars(tmp_path):
    meshes = [write_sphere(tmp_path / "crème brûlée.obj"), write_sphere(tmp_path / "in mm.v2.STL", radius=100)]
    output_directory = tmp_path / "new" / "sweeps"
    options = ("--views", 2, "--distance", 0.5, "--fov", 50, "--width", 200, "--height", 160)
    result = run_command(*COMMAND, *meshes, "-o", output_directory, *options, env=HEADLESS_ENVIRONMENT)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("millimetres") == 1
    assert result.stderr.count("mottled") == 2

    expected_names = set()
    for kind in SWEEP_KINDS:
        expected_names |= {f"000_{kind}.mp4", f"000_{kind}.json", f"001_{kind}.mp4", f"001_{kind}.json"}
    object_directories = sorted(output_directory.iterdir())
    assert [directory.name for directory in object_directories] == ["crème brûlée", "in mm.v2"]
    for directory in object_directories:
        assert {file.name for file in directory.iterdir()} == expected_names
        for clip in directory.glob("*.mp4"):
            assert_sphere_matches_sidecar(clip)


@pytest.mark.slow
def test_missing_texture_and_cropped_object_print_warnings(tmp_path):
    meshes = write_shapes(tmp_path, ["box", "bottle"])
    (tmp_path / "bottle.png").unlink()
    options = ("--views", 1, "--distance", 0.485, "--jobs", 1)
    result = invoke_with_exit_code(0, *COMMAND, *meshes, "-o", tmp_path / "sweeps", *options)
    warnings = [line for line in result.stderr.splitlines() if line.startswith("warning: ")]
    (texture_warning,) = [warning for warning in warnings if "mottled" in warning]
    assert "bottle.obj" in texture_warning
    assert any("cut it off" in warning for warning in warnings)


@pytest.mark.parametrize(
    ("name", "content", "expected_cause"),
    [
        ("absent.obj", None, "No such file"),
        ("empty.obj", b"", "not a mesh"),
        ("noise.stl", np.random.default_rng(0).bytes(999), "not a mesh"),
        ("cut.obj", b"v 0 0 0\nv 1 0 0\nf 1 2 9\n", "not a mesh"),
        ("nan.obj", b"v 0 0 0\nv 1 0 0\nv 0 nan 0\nf 1 2 3\n", "not a mesh"),
        ("huge.obj", b"v 0 0 0\nv 4 0 0\nv 4 4 0\nv 0 4 0\nf 1 2 3 4\n", "would hit it"),
        ("tiny.obj", b"v 0 0 0\nv .001 0 0\nv .001 .001 0\nv 0 .001 0\nf 1 2 3 4\n", "check its unit"),
        ("one.obj", b"v 0 0 0\nv .1 0 0\nv 0 .1 0\nf 1 2 3\n", "single triangle"),
        ("notes.txt", b"a mug", ".obj, .stl"),
        ("...obj", b"", "start with a dot"),
        ("Ball.obj", b"", "rename one"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_mesh_is_rejected_before_any_output(tmp_path, name, content, expected_cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    valid_mesh = write_sphere(tmp_path / "ball.stl")
    message = invoke_expecting_error(*COMMAND, valid_mesh, tmp_path / name, "-o", tmp_path / "sweeps")
    assert name in message
    assert expected_cause in message
    assert not (tmp_path / "sweeps").exists()


def test_planar_mesh_is_rendered(tmp_path):
    (tmp_path / "flag.obj").write_text("v 0 0 0\nv 0 .1 0\nv 0 .1 .1\nv 0 0 .1\nf 1 2 3 4\n")
    invoke_command(*COMMAND, tmp_path / "flag.obj", "-o", tmp_path, "--views", 1)
    _, first_image = decode_frames(tmp_path / "flag" / "000_arc_up.mp4")[0]
    assert first_image.max() > 60


def test_existing_object_directory_is_left_unchanged(tmp_path):
    user_file = tmp_path / "ball" / "user.mp4"
    user_file.parent.mkdir()
    user_file.touch()
    assert "already exists" in invoke_expecting_error(*COMMAND, write_sphere(tmp_path / "ball.stl"), "-o", tmp_path)
    assert list(user_file.parent.iterdir()) == [user_file]


def test_simulate_rejects_file_as_output_directory(tmp_path):
    (mesh,) = write_shapes(tmp_path, ["box"])
    assert "cannot be written" in invoke_expecting_error(*COMMAND, mesh, "-o", mesh)


def test_simulate_rejects_odd_width(tmp_path):
    assert "even" in invoke_expecting_error(*COMMAND, "box.obj", "-o", tmp_path, "--width", 321)


@pytest.mark.slow
@pytest.mark.parametrize("shape_names", [["box"], ["box", "bottle"]])
def test_sigterm_leaves_no_partial_object(tmp_path, shape_names):
    output_directory = tmp_path / "sweeps"
    command = build_command(*COMMAND, *write_shapes(tmp_path, shape_names), "-o", output_directory, "--views", 1000)
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        while process.poll() is None and not any(output_directory.glob("*/box/0*.json")):
            time.sleep(0.05)
        process.terminate()
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert list(output_directory.iterdir()) == []


@pytest.mark.slow
def test_missing_mujoco_reports_install_command(tmp_path):
    (tmp_path / "mujoco.py").write_text("raise ModuleNotFoundError(name='mujoco')")
    python_path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    environment = HEADLESS_ENVIRONMENT | {"PYTHONPATH": python_path}
    assert "pip install '.[sim]'" in run_expecting_error(*COMMAND, "a.obj", "-o", tmp_path, env=environment)


@pytest.mark.slow
def test_missing_egl_driver_reports_install_command(tmp_path):
    environment = HEADLESS_ENVIRONMENT | {"__EGL_VENDOR_LIBRARY_FILENAMES": str(tmp_path / "none.json")}
    message = run_expecting_error(*COMMAND, *write_shapes(tmp_path), "-o", tmp_path, env=environment)
    assert "apt-get install libegl1" in message
