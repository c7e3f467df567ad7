"""Clips, models and training directories for the tests of the commands."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from flow_recognition import load_model, save_model
from flow_recognition.frames.video.video_writer import write_video


@pytest.fixture(scope="session")
def wave_clip(demo_clips):
    """A short clip in which `demo_model` detects one wave."""
    return demo_clips.labels_file.parent / "clips" / "wave_1.mp4"


@pytest.fixture
def static_clip(tmp_path):
    """One second of a uniform grey image."""
    with write_video(tmp_path / "static.mp4") as writer:
        for index in range(11):
            writer.write(np.full((120, 160), 128, np.uint8), index / 10)
    return tmp_path / "static.mp4"


@pytest.fixture
def rename_wave_label(demo_model, tmp_path):
    """A function that writes a copy of `demo_model` with another label for the wave, and returns its path."""

    def write_renamed_model(label):
        model = load_model(demo_model)
        motions = [replace(motion, label=label) if motion.label == "wave" else motion for motion in model.motions]
        model_file = tmp_path / "renamed.npz"
        save_model(replace(model, motions=tuple(motions)), model_file)
        return model_file

    return write_renamed_model


@pytest.fixture(scope="session")
def object_clips(cache_across_workers):
    """Clips by name: a bottle, which `object_model` knows, a stool, which it does not, and a static scene."""
    from flow_recognition.sim.objects.object_clip import ObjectTestClip
    from flow_recognition.sim.objects.shapes import make_shape

    def render_clips(directory):
        frames_by_name = {}
        for name in ("bottle", "stool"):
            frames_by_name[name] = list(ObjectTestClip(make_shape(name), "pendulum_across", 1, "clutter"))
        static_image = frames_by_name["bottle"][0].image
        frames_by_name["static"] = [replace(frame, image=static_image) for frame in frames_by_name["bottle"]]
        for name, frames in frames_by_name.items():
            with write_video(directory / f"{name}.mp4") as video:
                for frame in frames:
                    video.write(frame.bgr_image, frame.time)
        return {name: directory / f"{name}.mp4" for name in frames_by_name}

    return cache_across_workers("cli_object_clips", render_clips)


@pytest.fixture
def make_training_directory(object_sweeps, tmp_path):
    """A function that copies five views of `object_sweeps` per object, given {object name: shape name}."""

    def copy_sweeps(shapes_by_name):
        training_directory = tmp_path / "objects"
        for name, shape_name in shapes_by_name.items():
            (training_directory / name).mkdir(parents=True)
            for file in (object_sweeps / shape_name).glob("00[5-9]_*"):
                shutil.copy(file, training_directory / name)
        return training_directory

    return copy_sweeps
