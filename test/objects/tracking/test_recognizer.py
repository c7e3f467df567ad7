"""Recognition of rendered shapes, which were trained from other viewpoints against a black background."""

import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest

from flow_recognition import Frame, ObjectRecognizer, Optics, load_object_model, observe, recognize, train_objects
from flow_recognition.sim.objects.object_clip import ObjectTestClip
from flow_recognition.sim.objects.shapes import make_shape

OPTICS = Optics(30, 0.9)
LIST_MODULES_SCRIPT = """
import sys
from flow_recognition import load_object_model, recognize
recognize(load_object_model(sys.argv[1]), sys.argv[2])
print(*sys.modules)
"""


@pytest.fixture(scope="module")
def recognizer(object_model):
    return ObjectRecognizer(load_object_model(object_model))


@pytest.fixture(scope="module")
def silhouette_recognizer(object_sweeps):
    return ObjectRecognizer(train_objects(object_sweeps, "silhouette"))


@pytest.fixture(scope="module")
def eigenflow_model(object_sweeps):
    return train_objects(object_sweeps, "eigenflow")


def render_frames(name, background="clutter", motion="pendulum_across", seed=2, **options):
    return list(ObjectTestClip(make_shape(name), motion, seed, background, **options))


def render_images(name, background="clutter"):
    return [frame.bgr_image for frame in render_frames(name, background)]


def make_frames(images, rate_hz=15):
    return [Frame(image, index / rate_hz) for index, image in enumerate(images)]


def collect_beliefs(model, frames, optics=OPTICS):
    return [result.belief for result in observe(model, frames, optics)]


@pytest.mark.parametrize("name", ["mug", "mallet", "bottle", "ring"])
@pytest.mark.parametrize("options", [{}, {"background": "camouflage"}, {"retextured": True}], ids=str)
def test_silhouette_is_independent_of_texture(silhouette_recognizer, name, options):
    assert recognize(silhouette_recognizer, render_frames(name, **options), OPTICS).label == name


def test_recognize_rejects_unknown_object(recognizer):
    answer = recognize(recognizer, render_frames("stool"), OPTICS)
    assert answer.label is None
    assert answer.probability > 0.9


@pytest.mark.parametrize("quarter_turns", range(4))
def test_detection_removes_arm_from_any_side(recognizer, quarter_turns):
    frames = render_frames("mug", motion="hand_arc", seed=1, held=True)
    rotated_frames = [replace(frame, image=np.rot90(frame.image, quarter_turns).copy()) for frame in frames]
    detections = [belief.detection for belief in collect_beliefs(recognizer, rotated_frames, Optics())]
    held_boxes = [detection.box for detection in detections if detection and detection.view.is_hand_held]
    assert len(held_boxes) > len(frames) / 2
    assert np.median([max(box.width, box.height) for box in held_boxes]) < 100


def test_recognize_is_invariant_to_lens_resolution_and_roll(recognizer):
    frames = render_frames("mallet", fov=45, distance=0.55)
    large_images = [cv2.resize(np.rot90(frame.bgr_image, 2), None, fx=2, fy=2) for frame in frames]
    large_frames = [replace(frame, image=image) for frame, image in zip(frames, large_images, strict=True)]
    assert recognize(recognizer, large_frames, Optics(45, 0.55)).label == "mallet"


def test_static_frames_leave_posterior_unchanged(recognizer):
    images = render_images("mug")
    beliefs = collect_beliefs(recognizer, make_frames(images[:3] + [images[2]] * 20))
    assert beliefs[-1].frames == beliefs[2].frames == 2
    assert beliefs[-1].probabilities == pytest.approx(beliefs[2].probabilities)


def test_static_clip_gives_no_label(recognizer):
    image = render_images("mug")[0]
    assert recognize(recognizer, make_frames([image] * 20), OPTICS).label is None


def test_track_timeout_resets_belief(recognizer):
    images = render_images("mug")
    last_belief = collect_beliefs(recognizer, make_frames(images + [images[-1]] * 60))[-1]
    assert last_belief.label is None
    assert last_belief.frames == 0


def test_evidence_decay_follows_object_swap(recognizer):
    mug_images = render_images("mug", "black")
    bottle_images = render_images("bottle", "black")
    beliefs = collect_beliefs(recognizer, make_frames((mug_images + mug_images[::-1]) * 3 + bottle_images))
    assert beliefs[-17].label == "mug"
    assert beliefs[-1].label == "bottle"


def test_frame_weight_falls_with_frame_rate(silhouette_recognizer):
    images = render_images("mug")[:3]
    low_rate_belief = collect_beliefs(silhouette_recognizer, make_frames(images, rate_hz=15))[-1]
    high_rate_belief = collect_beliefs(silhouette_recognizer, make_frames(images, rate_hz=60))[-1]
    assert high_rate_belief.entropy > 2 * low_rate_belief.entropy


@pytest.mark.slow
def test_eigenflow_recognizes_training_clip(eigenflow_model, object_sweeps):
    clip = sorted((object_sweeps / "ring").glob("*slide*.mp4"))[9]
    assert recognize(eigenflow_model, clip).label == "ring"


@pytest.mark.slow
def test_eigenflow_converges_without_unknown_hypothesis(eigenflow_model):
    beliefs = collect_beliefs(eigenflow_model, render_frames("stool", "black"), Optics())
    assert beliefs[-1].unknown == pytest.approx(0, abs=1e-9)
    assert any(belief.converged for belief in beliefs)


@pytest.mark.slow
def test_recognize_imports_no_unused_library(object_model, object_sweeps):
    """Numba itself imports SciPy's linear algebra, so that is not checked."""
    clip = min((object_sweeps / "ring").glob("*.mp4"))
    output = subprocess.check_output([sys.executable, "-c", LIST_MODULES_SCRIPT, object_model, clip], text=True)
    modules = set(output.split())
    assert ObjectRecognizer.__module__ in modules
    assert not {"matplotlib", "sklearn", "scipy.special", "scipy.ndimage", "scipy.spatial"} & modules
