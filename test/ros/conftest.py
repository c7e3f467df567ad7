"""Flat objects, which need no renderer and train quickly. These tests check the nodes, not the accuracy."""

from itertools import takewhile
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from flow_recognition import (
    FlowSettings,
    Frame,
    Optics,
    detect,
    load_model,
    open_source,
    save_object_model,
    train_objects,
)
from flow_recognition.sim.people.demo_clips import write_clip

collect_ignore = ["test_cv_bridge.py"]  # cv_bridge needs NumPy 1, so colcon.pkg names this file.

OUTLINES = {
    "plank": [(30, 70), (130, 70), (130, 105), (30, 105)],
    "wedge é": [(35, 130), (125, 130), (80, 45)],
}


def render_sliding_polygon(outline, seed):
    """Return the frames of a textured polygon that is static, slides over a black background, and stops."""
    noise = np.random.default_rng(seed).integers(100, 256, (45, 60), np.uint8)
    mask = cv2.fillPoly(np.zeros((180, 240), np.uint8), [np.int32(outline)], 255)
    image = cv2.resize(noise, (240, 180)) & mask
    shifts_px = [0, 0, *range(0, 36, 3), 33, 33]
    return [Frame(np.roll(image, shift_px, axis=1), index / 25) for index, shift_px in enumerate(shifts_px)]


@pytest.fixture(scope="session")
def cutouts(tmp_path_factory):
    """A `model` with unusual flow settings, its training `optics`, and a new `clip` of the object `name`."""
    directory = tmp_path_factory.mktemp("cutouts")
    optics = Optics(fov=30.0, distance=0.9)
    for name, outline in OUTLINES.items():
        (directory / name).mkdir()
        write_clip(directory / name / "clip.mp4", render_sliding_polygon(outline, seed=0))
    fixture = SimpleNamespace(model=directory / "model.npz", optics=optics, clip=directory / "new.mp4", name="wedge é")
    model = train_objects(directory, "silhouette", optics, FlowSettings(cells=12_000))  # It needs no images.
    save_object_model(model, fixture.model)
    write_clip(fixture.clip, render_sliding_polygon(OUTLINES[fixture.name], seed=1))
    return fixture


@pytest.fixture(scope="session")
def one_event(demo_model, demo_clips):
    """The `frames` of the test clip until soon after its first event, and the `events` that `detect` gives."""
    end = demo_clips.actions[0].end + 0.8
    frames = list(takewhile(lambda frame: frame.time <= end, open_source(demo_clips.test_clip)))
    return SimpleNamespace(frames=frames, events=list(detect(load_model(demo_model), frames)))
