"""Training and detection of stationary events with the brightness likelihood, on a rendered texture that deforms."""

import cv2
import numpy as np
import pytest
from videos import FRAME_RATE_HZ, encode_video

from flow_recognition import Box, Example, Frame, TrainingSettings, detect, load_model, save_model, train

pytestmark = pytest.mark.slow

IMAGE_SIDE_PX = 128
SUBJECT_BOX = Box(64, 64, 56, 56)
EVENT_FRAME_COUNT = 10
PAUSE_FRAME_COUNT = 6
DEFORMATIONS = {
    "open": [[0, 0], [0, 0.5]],
    "widen": [[0.5, 0], [0, 0]],
    "unlabelled_growth": [[0.35, 0], [0, 0.35]],
    "unlabelled_rotation": [[0, 0.35], [-0.35, 0]],
}
"""The peak displacement as a linear function of the position relative to the subject."""
LABELS = ["open", "widen"]


def render_deformations(names, seed):
    """Return the images of the deformations ``names``, with a pause before and after every one."""
    rng = np.random.default_rng(seed)
    noise = np.random.default_rng(0).standard_normal((IMAGE_SIDE_PX, IMAGE_SIDE_PX), np.float32)
    texture = 128 + 400 * cv2.GaussianBlur(noise, (0, 0), 3)
    positions = np.dstack(np.meshgrid(np.arange(IMAGE_SIDE_PX), np.arange(IMAGE_SIDE_PX)))
    offsets = positions - (SUBJECT_BOX.x, SUBJECT_BOX.y)
    envelope = np.exp(-0.5 * np.square(offsets / 16).sum(axis=2, keepdims=True))
    images = [texture] * PAUSE_FRAME_COUNT
    for name in names:
        peak_displacements = rng.uniform(0.8, 1.2) * envelope * (offsets @ DEFORMATIONS[name])
        for phase in np.arange(1, EVENT_FRAME_COUNT + 1) / EVENT_FRAME_COUNT:
            source_positions = positions - np.sin(np.pi * phase) * peak_displacements
            images.append(cv2.remap(texture, source_positions.astype(np.float32), None, cv2.INTER_LINEAR))
        images += [texture] * PAUSE_FRAME_COUNT
    return rng.normal(images, 1).clip(0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A model that has been saved and loaded."""
    directory = tmp_path_factory.mktemp("deformations")
    examples = []
    for seed in range(3):
        images = render_deformations(DEFORMATIONS, seed)
        path = encode_video(directory / f"{seed}.mkv", images, "ffv1", pixel_format="gray", image_format="gray")
        for index, label in enumerate(LABELS):
            start_s = (PAUSE_FRAME_COUNT - 1 + index * (PAUSE_FRAME_COUNT + EVENT_FRAME_COUNT)) / FRAME_RATE_HZ
            examples.append(Example(path, label, start_s, start_s + EVENT_FRAME_COUNT / FRAME_RATE_HZ, SUBJECT_BOX))
    save_model(train(examples, TrainingSettings(likelihood="brightness")).model, directory / "model.npz")
    return load_model(directory / "model.npz")


def detect_labels(model, images):
    frames = (Frame(image, index / FRAME_RATE_HZ) for index, image in enumerate(images))
    return [event.label for event in detect(model, frames, prior=lambda _: SUBJECT_BOX)]


@pytest.mark.parametrize("attenuation", [1, 8])
def test_labelled_deformations_are_detected_at_any_exposure(model, attenuation):
    images = render_deformations(["widen", "open", "widen"], seed=10) // attenuation
    assert detect_labels(model, images) == ["widen", "open", "widen"]


def test_unlabelled_deformations_of_training_clips_are_rejected(model):
    images = render_deformations(["unlabelled_growth", "unlabelled_rotation"], seed=11)
    assert detect_labels(model, images) == []


def test_static_subject_is_rejected_under_noise_and_flicker(model):
    rng = np.random.default_rng(0)
    static_image = render_deformations([], seed=0)[0]
    images = rng.normal(static_image * rng.uniform(0.85, 1, (60, 1, 1)), 5).clip(0, 255).astype(np.uint8)
    assert detect_labels(model, images) == []


def test_stationary_cyclic_motion_is_detected_with_residual_model(tmp_path):
    images = render_deformations(["open"] * 5, seed=0)
    path = encode_video(tmp_path / "cycles.mkv", images, "ffv1", pixel_format="gray", image_format="gray")
    example = Example(path, "open", 0, len(images) / FRAME_RATE_HZ, SUBJECT_BOX, cyclic=True)
    cyclic_model = train([example], TrainingSettings(likelihood="brightness")).model
    labels = detect_labels(cyclic_model, render_deformations(["open"] * 4, seed=1))
    assert cyclic_model.brightness.residual_model is not None
    assert len(labels) == pytest.approx(4, abs=1)
