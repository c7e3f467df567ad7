"""Saving and loading a model preserves all of its fields."""

from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from flow_recognition import FlowSettings, ObjectModel, load_model, load_object_model, save_model, save_object_model
from flow_recognition.objects.model.object_model import UNKNOWN_LABEL, ObjectTemplate
from flow_recognition.objects.model.registry import METHODS

MAX_EXAMPLE_COUNT = 20
PRINTABLE_TEXT = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=12)
NAMES = PRINTABLE_TEXT.filter(lambda name: name.casefold() != UNKNOWN_LABEL)
SEEDS = st.integers(0, 99)
FLOW_SETTINGS = st.builds(FlowSettings, st.integers(1024, 110_592), st.floats(0.1, 30), st.floats(0.05, 10))


def assert_fields_equal(actual_items, expected_items):
    for actual, expected in zip(actual_items, expected_items, strict=True):
        np.testing.assert_equal(vars(actual), vars(expected))


def draw_object_template(data, rng, name, method):
    clip_names = np.array(data.draw(st.lists(NAMES, min_size=3, max_size=5)))
    view_count = len(clip_names)
    views = rng.integers(0, 256, (view_count, *METHODS[method].descriptor_shape), np.uint8)
    sizes = rng.normal(size=(view_count, 3)).astype(np.float32)
    directions = rng.normal(size=(view_count, 2)).astype(np.float32)
    has_sidecars = data.draw(st.booleans())
    if not has_sidecars:
        sizes[:, 1:] = np.nan
        directions[:] = np.nan
    return ObjectTemplate(name, views, sizes, directions, clip_names)


@settings(max_examples=MAX_EXAMPLE_COUNT)
@given(
    method=st.sampled_from(sorted(METHODS)),
    flow_settings=FLOW_SETTINGS,
    labels=st.lists(NAMES, min_size=1, max_size=4, unique_by=str.casefold),
    data=st.data(),
)
def test_object_model_round_trips(tmp_path_factory, method, flow_settings, labels, data):
    rng = np.random.default_rng(data.draw(SEEDS))
    templates = tuple(draw_object_template(data, rng, label, method) for label in labels)
    path = tmp_path_factory.mktemp("model") / "objects.npz"
    save_object_model(ObjectModel(method, flow_settings, templates), path)
    loaded_model = load_object_model(path)
    assert loaded_model.method == method
    assert loaded_model.flow == flow_settings
    assert_fields_equal(loaded_model.objects, templates)


@settings(max_examples=MAX_EXAMPLE_COUNT)
@given(flow_settings=FLOW_SETTINGS, threshold=st.floats(0.01, 0.99), has_classifier=st.booleans(), data=st.data())
def test_event_model_round_trips(tmp_path_factory, flow_settings, threshold, has_classifier, data):
    model = load_model("builtin")
    label_count = len(model.motions)
    rng = np.random.default_rng(data.draw(SEEDS))
    labels = data.draw(st.lists(NAMES, min_size=label_count, max_size=label_count, unique_by=str.casefold))
    motions = tuple(
        replace(
            motion,
            label=label,
            duration=data.draw(st.floats(0.2, 5)),
            mirror_invariant=data.draw(st.booleans()),
            trajectory=rng.normal(size=motion.trajectory.shape).astype(np.float32),
        )
        for motion, label in zip(model.motions, labels, strict=True)
    )
    calibration = replace(model.calibration, threshold=threshold)
    classifier = model.classifier if has_classifier else None
    model = replace(model, motions=motions, flow=flow_settings, calibration=calibration, classifier=classifier)
    path = tmp_path_factory.mktemp("model") / "events.npz"
    save_model(model, path)
    loaded_model = load_model(path)
    assert loaded_model.flow == flow_settings
    assert loaded_model.calibration == calibration
    assert loaded_model.aspect == model.aspect
    assert loaded_model.likelihood == ("flow" if has_classifier else "brightness")
    assert_fields_equal(loaded_model.motions, motions)
