"""The files of release 0.1 keep opening, and keep giving their results."""

import json
import zipfile

import numpy as np
import pytest
from command_line import invoke_command, parse_json_lines
from release_fixtures import OBJECT_MODEL, RELEASE_DIRECTORY, SWEEP_DIRECTORY

from flow_recognition import FlowSettings, load_model, load_object_model, save_model, save_object_model, train_objects
from flow_recognition.objects.geometry.sidecar import read_sidecar, write_sidecar

RELEASED_RESULTS = json.loads((RELEASE_DIRECTORY / "results.json").read_text())
# A particle filter amplifies rounding differences between CPUs and libraries, so these cover a change of seed.
TIME_TOLERANCE_S = 0.4
EVENT_BOX_TOLERANCE_PX = 10
OBJECT_BOX_TOLERANCE_PX = 12
PROBABILITY_TOLERANCE = 0.15
BOX_KEYS = ("x", "y", "width", "height")


def read_archive(path):
    """Return the envelope and the arrays of a model file, without the product's reader."""
    with zipfile.ZipFile(path) as archive:
        envelope = json.loads(archive.read("envelope.json"))
    with np.load(path) as archive:
        arrays = {name: archive[name] for name in envelope["arrays"]}
    return envelope, arrays


def assert_contains(actual, expected):
    """Assert that two JSON values are equal, except that objects in `actual` may have additional keys."""
    if isinstance(expected, dict):
        for key, expected_value in expected.items():
            assert_contains(actual[key], expected_value)
    elif isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_contains(actual_item, expected_item)
    else:
        assert actual == expected


def assert_close(actual, expected, keys, tolerance):
    assert {key: actual[key] for key in keys} == pytest.approx({key: expected[key] for key in keys}, abs=tolerance)


@pytest.fixture
def run_released_command(monkeypatch):
    """Return a function that runs the recorded command of a model, and returns its JSON records."""
    monkeypatch.chdir(RELEASE_DIRECTORY)
    return lambda model_name: parse_json_lines(invoke_command(*RELEASED_RESULTS[model_name]["arguments"], "--json"))


@pytest.mark.parametrize(
    ("model_name", "load", "save"),
    [
        ("events_flow.npz", load_model, save_model),
        ("events_brightness.npz", load_model, save_model),
        ("objects_silhouette.npz", load_object_model, save_object_model),
        ("objects_eigenflow.npz", load_object_model, save_object_model),
    ],
)
def test_model_fields_survive_load_and_save(model_name, load, save, tmp_path):
    save(load(RELEASE_DIRECTORY / model_name), tmp_path / model_name)
    expected_envelope, expected_arrays = read_archive(RELEASE_DIRECTORY / model_name)
    envelope, arrays = read_archive(tmp_path / model_name)
    assert envelope["kind"] == expected_envelope["kind"]
    assert_contains(envelope["header"], expected_envelope["header"])
    for name, expected_array in expected_arrays.items():
        np.testing.assert_array_equal(arrays[name], expected_array, err_msg=name, strict=True)


@pytest.mark.parametrize("likelihood", ["flow", "brightness"])
def test_event_model_loads_labels_and_settings(likelihood):
    model = load_model(RELEASE_DIRECTORY / f"events_{likelihood}.npz")
    assert sorted(model.labels) == ["squat", "wave"]
    assert model.likelihood == likelihood
    assert model.flow == FlowSettings(cells=4800, noise=1.25, max_gap=0.75)


@pytest.mark.parametrize("method", ["silhouette", "eigenflow"])
def test_object_model_loads_names_and_settings(method):
    model = load_object_model(RELEASE_DIRECTORY / f"objects_{method}.npz")
    assert model.names == ["bottle", "ring"]
    assert model.method == method
    assert model.flow == FlowSettings(cells=20000, noise=1.25, max_gap=0.75)


def test_sidecar_fields_survive_read_and_write(tmp_path):
    clips = sorted(SWEEP_DIRECTORY.glob("*/*.mp4"))
    assert len(clips) == 16
    for clip in clips:
        write_sidecar(tmp_path / "clip.mp4", read_sidecar(clip))
        expected = json.loads(clip.with_suffix(".json").read_text())
        assert_contains(json.loads((tmp_path / "clip.json").read_text()), expected)


@pytest.mark.slow
@pytest.mark.parametrize("model_name", ["events_flow.npz", "events_brightness.npz"])
def test_event_model_gives_released_events(model_name, run_released_command):
    events = run_released_command(model_name)
    # The clip shows a wave and then a squat. The released brightness run has no prior for the wave, and misses it.
    assert [event["label"] for event in events] in (["wave", "squat"], ["squat"])
    events_by_label = {event["label"]: event for event in events}
    for expected in RELEASED_RESULTS[model_name]["records"]:
        event = events_by_label[expected["label"]]
        assert_close(event, expected, ["start", "end"], TIME_TOLERANCE_S)
        assert_close(event, expected, BOX_KEYS, EVENT_BOX_TOLERANCE_PX)
        assert_close(event, expected, ["probability"], PROBABILITY_TOLERANCE)


@pytest.mark.slow
@pytest.mark.parametrize("model_name", ["objects_silhouette.npz", "objects_eigenflow.npz"])
def test_object_model_gives_released_answer(model_name, run_released_command):
    (answer,) = run_released_command(model_name)
    (expected,) = RELEASED_RESULTS[model_name]["records"]
    assert answer["label"] == expected["label"]
    assert_close(answer, expected, ["probability"], PROBABILITY_TOLERANCE)
    assert_close(answer, expected, ["frames"], 1)
    (tracked_object,) = answer["objects"]
    assert_close(tracked_object, expected["objects"][0], BOX_KEYS, OBJECT_BOX_TOLERANCE_PX)


@pytest.mark.slow
def test_sweeps_train_to_released_directions_and_sizes(tmp_path):
    released_model = load_object_model(OBJECT_MODEL)
    save_object_model(train_objects(SWEEP_DIRECTORY, flow=released_model.flow), tmp_path / "objects.npz")
    envelope, arrays = read_archive(tmp_path / "objects.npz")
    released_envelope, released_arrays = read_archive(OBJECT_MODEL)
    assert envelope["header"]["names"] == ["bottle", "ring"]

    object_indices = np.repeat([0, 1], envelope["header"]["counts"])
    released_object_indices = np.repeat([0, 1], released_envelope["header"]["counts"])
    for object_index in (0, 1):
        for clip_name in ("003_arc_across.mp4", "004_arc_up.mp4"):
            (index, *_) = np.flatnonzero((object_indices == object_index) & (arrays["clips"] == clip_name))
            is_same_view = (released_object_indices == object_index) & (released_arrays["clips"] == clip_name)
            (released_index, *_) = np.flatnonzero(is_same_view)
            assert arrays["directions"][index] == pytest.approx(released_arrays["directions"][released_index], abs=0.01)
            assert arrays["sizes"][index] == pytest.approx(released_arrays["sizes"][released_index], abs=0.1)
