"""A command that changes a model must not lose another process's update."""

import shutil
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace

import pytest
from command_line import invoke_command, invoke_expecting_error
from hands import make_lift_script, make_rest_script, write_hand_clip
from release_fixtures import EVENT_MODEL, OBJECT_MODEL, SWEEP_DIRECTORY

from flow_recognition import FlowSettings, load_object_model, save_object_model
from flow_recognition.cli.runners import object_training, recording
from flow_recognition.common.storage import lock_file

BLOCKED_CHECK_S = 0.3


@pytest.fixture
def model_file(tmp_path):
    return shutil.copy(OBJECT_MODEL, tmp_path / "objects.npz")


@pytest.fixture
def training_directory(tmp_path):
    return shutil.copytree(SWEEP_DIRECTORY / "ring", tmp_path / "new" / "hoop").parent


def edit_during_training(monkeypatch, model_file, edit):
    """Save `edit(model)` to `model_file` while the command trains, as another process would."""
    train_objects = object_training.train_objects

    def edit_and_train(*arguments):
        with lock_file(model_file):
            save_object_model(edit(load_object_model(model_file)), model_file)
        return train_objects(*arguments)

    monkeypatch.setattr(object_training, "train_objects", edit_and_train)


def rename_first_object(model, name):
    return replace(model, objects=(replace(model.objects[0], name=name), *model.objects[1:]))


@pytest.mark.slow
def test_add_objects_keeps_concurrent_update(model_file, training_directory, monkeypatch):
    edit_during_training(monkeypatch, model_file, lambda model: rename_first_object(model, "flask"))
    invoke_command("add-objects", model_file, training_directory)
    assert load_object_model(model_file).names == ["flask", "ring", "hoop"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("edit", "expected_cause"),
    [
        (lambda model: rename_first_object(model, "Hoop"), "already has 'Hoop'"),
        (lambda model: replace(model, flow=FlowSettings()), "flow settings changed during training"),
    ],
)
def test_add_objects_rejects_conflicting_update(model_file, training_directory, monkeypatch, edit, expected_cause):
    edit_during_training(monkeypatch, model_file, edit)
    assert expected_cause in invoke_expecting_error("add-objects", model_file, training_directory)
    assert "hoop" not in load_object_model(model_file).names


def test_remove_objects_reads_model_after_acquiring_lock(model_file):
    with ThreadPoolExecutor(1) as executor, lock_file(model_file):
        removal = executor.submit(invoke_command, "remove-objects", model_file, "ring")
        assert wait([removal], BLOCKED_CHECK_S).not_done
        save_object_model(rename_first_object(load_object_model(model_file), "flask"), model_file)
    removal.result()
    assert load_object_model(model_file).names == ["flask"]


@pytest.mark.slow
def test_record_rejects_model_that_gained_labels_during_recording(tmp_path, monkeypatch):
    clip = write_hand_clip(
        tmp_path / "clip.mp4", make_rest_script(0.4) + (make_lift_script() + make_rest_script(0.6)) * 2
    )
    model_file = tmp_path / "events.npz"
    # This step runs between the recording and the training.
    monkeypatch.setattr(recording, "_print_recording", lambda *_: shutil.copy(EVENT_MODEL, model_file))
    message = invoke_expecting_error("record", "lift", clip, "-o", tmp_path / "takes", "--train", model_file)
    assert "would lose the labels squat, wave" in message
    assert model_file.read_bytes() == EVENT_MODEL.read_bytes()
