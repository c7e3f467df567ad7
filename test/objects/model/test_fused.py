"""The default method on rendered shapes: colour, grey cameras, hands and the rejection of unknown objects."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from flow_recognition import FlowEstimator, Frame, ObjectRecognizer, Optics, load_object_model, observe, recognize
from flow_recognition.objects.descriptors.object_mask import segment_object
from flow_recognition.objects.tracking.detection import find_outlines
from flow_recognition.objects.tracking.recognizer import compute_prior
from flow_recognition.sim.objects.object_clip import ObjectTestClip
from flow_recognition.sim.objects.shapes import make_shape

OPTICS = Optics(30, 0.9)


@pytest.fixture(scope="module")
def model(object_model):
    return load_object_model(object_model)


@pytest.fixture(scope="module")
def mug_model(model):
    return model.without(set(model.names) - {"mug"})


def render_clip(name, **options):
    return ObjectTestClip(make_shape(name), "pendulum_across", 2, "clutter", **options)


def transform_clip(clip, transform_image):
    return [Frame(np.ascontiguousarray(transform_image(frame.color)), frame.time) for frame in clip]


def test_default_method_is_fused(model):
    assert model.method == "fused"


@pytest.mark.parametrize("name", ["mug", "mallet", "bottle", "ring"])
def test_one_object_model_names_only_its_object(mug_model, name):
    assert recognize(mug_model, render_clip(name), OPTICS).label == ("mug" if name == "mug" else None)


def test_object_of_known_shape_and_other_color_is_unknown(model):
    assert recognize(model, transform_clip(render_clip("mug"), lambda image: image[..., ::-1]), OPTICS).label is None


def test_recognition_tolerates_underexposure(model):
    assert recognize(model, transform_clip(render_clip("mug"), lambda image: image // 2), OPTICS).label == "mug"


@pytest.mark.parametrize("name", ["mug", "bottle"])
def test_color_model_works_with_gray_camera(model, name):
    frames = transform_clip(render_clip(name), lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))
    assert recognize(model, frames, OPTICS).label == name


def test_field_without_frame_is_matched_by_outline(model):
    estimator = FlowEstimator()
    recognizer = ObjectRecognizer(model)
    beliefs = [
        recognizer.update(replace(estimator.update(frame), frame=None), OPTICS) for frame in render_clip("mallet")
    ]
    assert model.names[beliefs[-1].probabilities.argmax()] == "mallet"


def test_unknown_leads_posterior_in_static_scene_with_sensor_noise(mug_model):
    rng = np.random.default_rng(0)
    image = next(iter(render_clip("mug"))).color
    frames = [
        Frame((image + rng.normal(0, 4, image.shape)).clip(0, 255).astype(np.uint8), index / 15) for index in range(12)
    ]
    assert all(result.belief.unknown > 0.5 for result in observe(mug_model, frames))


@pytest.mark.parametrize("object_count", [1, 3, 20, 500])
def test_unknown_is_likeliest_hypothesis_of_prior(object_count):
    prior = compute_prior(object_count)
    assert prior.sum() == pytest.approx(1)
    assert prior.argmax() == object_count


@pytest.mark.slow
def test_object_mask_excludes_hand():
    clip = ObjectTestClip(make_shape("box"), "hand_arc", 1, "clutter", held=True, frame_count=6)
    estimator = FlowEstimator()
    *_, field = map(estimator.update, clip)
    outline, _ = next(find_outlines(field, remove_arms=True))
    is_segmented = segment_object(field, field.frame.color, outline).outline > 0
    is_object = clip.masks[-1]
    assert np.count_nonzero(is_segmented & is_object) / np.count_nonzero(is_segmented | is_object) > 0.75
