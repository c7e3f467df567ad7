"""The `add-objects` and `remove-objects` commands."""

import shutil
from unicodedata import normalize

import pytest
from command_line import (
    invoke_command,
    invoke_expecting_error,
    make_file_size_limiter,
    run_expecting_error,
    run_expecting_success,
)

from flow_recognition import load_object_model, save_object_model

OBJECT_NAMES = ["bottle", "mallet", "mug", "ring"]


@pytest.fixture
def model_file(object_model, tmp_path):
    return shutil.copy(object_model, tmp_path / "model.npz")


def test_removing_added_object_restores_file(model_file, object_model, make_training_directory):
    name = "tasse à thé"
    output = run_expecting_success("add-objects", model_file, make_training_directory({name: "mug"}))
    assert load_object_model(model_file).names == [*OBJECT_NAMES, name]
    assert [row.startswith(name) for row in output.splitlines()[2:4]] == [True, False]
    invoke_command("remove-objects", model_file, normalize("NFD", name))
    assert model_file.read_bytes() == object_model.read_bytes()


def test_output_option_leaves_model_unchanged(model_file, object_model, make_training_directory, tmp_path):
    invoke_command("add-objects", model_file, make_training_directory({"hoop": "ring"}), "-o", tmp_path / "more.npz")
    invoke_command("remove-objects", model_file, "mug", "ring", "-o", tmp_path / "fewer.npz")
    assert load_object_model(tmp_path / "more.npz").names == [*OBJECT_NAMES, "hoop"]
    assert load_object_model(tmp_path / "fewer.npz").names == ["bottle", "mallet"]
    assert model_file.read_bytes() == object_model.read_bytes()


@pytest.mark.parametrize("other_names", [[], ["bottle"]])
def test_existing_name_requires_replace_flag(model_file, make_training_directory, other_names):
    removed_names = set(OBJECT_NAMES) - {"mug", *other_names}
    save_object_model(load_object_model(model_file).without(removed_names), model_file)
    original_bytes = model_file.read_bytes()
    training_directory = make_training_directory({"Mug": "ring"})
    assert "already has 'mug'; pass --replace" in invoke_expecting_error("add-objects", model_file, training_directory)
    assert model_file.read_bytes() == original_bytes
    invoke_command("add-objects", model_file, training_directory, "--replace")
    assert load_object_model(model_file).names == [*other_names, "Mug"]


@pytest.mark.parametrize(
    ("names", "expected_cause"),
    [(["mug", "cup"], "no object 'cup'; it has bottle, mallet, mug, ring"), (OBJECT_NAMES, "no object left")],
)
def test_invalid_removal_leaves_model_unchanged(model_file, object_model, names, expected_cause):
    assert expected_cause in invoke_expecting_error("remove-objects", model_file, *names)
    assert model_file.read_bytes() == object_model.read_bytes()


def test_full_disk_leaves_model_unchanged(model_file, object_model, tmp_path):
    message = run_expecting_error("remove-objects", model_file, "mug", preexec_fn=make_file_size_limiter(999))
    assert "model.npz: cannot be written" in message
    assert model_file.read_bytes() == object_model.read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == [".model.npz.lock", "model.npz"]


def test_object_commands_reject_event_model(demo_model, object_sweeps, tmp_path):
    event_model = shutil.copy(demo_model, tmp_path / "events.npz")
    assert "'event model'" in invoke_expecting_error("add-objects", event_model, object_sweeps)
    assert "'event model'" in invoke_expecting_error("remove-objects", event_model, "wave")
    assert event_model.read_bytes() == demo_model.read_bytes()
