"""The data of the object demo: training sweeps and test clips of the built-in shapes."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from flow_recognition.frames.video.video_writer import write_video
from flow_recognition.objects.geometry.optics import Optics
from flow_recognition.settings import SweepSettings
from flow_recognition.sim.objects.object_clip import ObjectTestClip
from flow_recognition.sim.objects.renderer import Renderer
from flow_recognition.sim.objects.shapes import TRAINING_SHAPES, make_shape, write_shapes
from flow_recognition.sim.objects.sweep_renderer import render_sweeps

DEMO_SWEEP_SETTINGS = SweepSettings(views=20, frames=2)
DEMO_OPTICS = Optics(DEMO_SWEEP_SETTINGS.fov, DEMO_SWEEP_SETTINGS.distance)
_TEST_CASES = (
    # Shape, motion, background, whether a hand holds the object, description.
    ("mug", "hand_arc", "clutter", True, "held in a hand"),
    ("mallet", "pendulum_across", "clutter", False, "swung across"),
    ("bottle", "pendulum_toward", "clutter", False, "swung toward the camera"),
    ("ring", "hand_arc", "camouflage", False, "in camouflage"),
    ("stool", "pendulum_across", "clutter", False, "swung across"),
)


@dataclass(frozen=True)
class DemoTestClip:
    """A test clip on disk, with the name of its shape and a description of the motion."""

    shape_name: str
    description: str
    path: Path

    @property
    def label(self) -> str | None:
        """The ground-truth label, or None for a shape outside the training set."""
        return self.shape_name if self.shape_name in TRAINING_SHAPES else None


def check_rendering() -> None:
    """Raise an `InputError` with the cause if this machine cannot render."""
    mesh = make_shape(TRAINING_SHAPES[0])
    image_size = (DEMO_SWEEP_SETTINGS.width, DEMO_SWEEP_SETTINGS.height)
    with Renderer([mesh], DEMO_SWEEP_SETTINGS.fov, image_size):
        pass


def write_demo_sweeps(output_directory: Path, progress: Callable[[str, int, int], None]) -> Path:
    """Render the training sweeps, replacing those of an earlier run, and return their directory."""
    sweep_directory = output_directory / "sweeps"
    for name in TRAINING_SHAPES:
        shutil.rmtree(sweep_directory / name, ignore_errors=True)
    mesh_files = write_shapes(output_directory / "meshes")
    render_sweeps(mesh_files, sweep_directory, DEMO_SWEEP_SETTINGS, progress)
    return sweep_directory


def write_demo_test_clips(output_directory: Path) -> list[DemoTestClip]:
    """Render each test case to `NAME.mp4` in `output_directory`."""
    output_directory.mkdir(parents=True, exist_ok=True)
    test_clips = []
    for seed, (name, motion, background, is_held, description) in enumerate(_TEST_CASES, start=1):
        path = output_directory / f"{name}.mp4"
        frames = ObjectTestClip(
            make_shape(name),
            motion,
            seed,
            background,
            is_held,
            distance=DEMO_SWEEP_SETTINGS.distance,
            fov=DEMO_SWEEP_SETTINGS.fov,
        )
        with write_video(path) as video:
            for frame in frames:
                video.write(frame.bgr_image, frame.time)
        test_clips.append(DemoTestClip(name, description, path))
    return test_clips
