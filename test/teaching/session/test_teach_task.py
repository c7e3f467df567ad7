"""The training step of `TeachTask`: its lock on the model file, and its response to a cancel."""

import threading
import time
from dataclasses import replace

import numpy as np
import pytest
from fake_cell import load_demo_rig

from flow_recognition.common.storage import lock_file
from flow_recognition.objects.model.object_model import ObjectModel, ObjectTemplate
from flow_recognition.objects.model.registry import METHODS
from flow_recognition.objects.model.serialization import load_object_model, save_object_model
from flow_recognition.settings import FlowSettings, ObjectTrainingSettings, SessionSettings
from flow_recognition.teaching.execution.scheduler import CANCEL_REASON, Scheduler, SessionAbortedError
from flow_recognition.teaching.session import teach_task

TIMEOUT_S = 30


@pytest.fixture
def two_object_model():
    method = ObjectTrainingSettings().method
    views = np.zeros((3, *METHODS[method].descriptor_shape), np.uint8)
    sizes = np.ones((3, 3), np.float32)
    directions = np.zeros((3, 2), np.float32)
    templates = [ObjectTemplate(name, views, sizes, directions, np.array(["clip.mp4"] * 3)) for name in ("cup", "can")]
    return ObjectModel(method, FlowSettings(), tuple(templates))


@pytest.fixture
def model_path(tmp_path, two_object_model):
    path = tmp_path / "objects.npz"
    save_object_model(replace(two_object_model, objects=two_object_model.objects[:1]), path)
    return path


@pytest.fixture
def training_finished(monkeypatch, two_object_model):
    """Replace the slow training by a stored result, and return an event that is set once it has run."""
    event = threading.Event()

    def return_template(*_arguments):
        event.set()
        return replace(two_object_model.objects[0], name="new_object")

    monkeypatch.setattr(teach_task, "train_object", return_template)
    return event


def start_training(model_path, scheduler):
    options = SessionSettings(object_name="new_object")
    task = teach_task.TeachTask(load_demo_rig(), options, model_path.parent / "objects", model_path)
    coroutine = task.update_model(scheduler)
    coroutine.send(None)
    return coroutine


def run_to_completion(coroutine):
    deadline = time.monotonic() + TIMEOUT_S
    while time.monotonic() < deadline:
        try:
            coroutine.send(None)
        except StopIteration:
            return
        time.sleep(0.01)
    pytest.fail("the coroutine did not finish")


def test_training_keeps_object_added_by_lock_holder(model_path, two_object_model, training_finished):
    with lock_file(model_path):
        coroutine = start_training(model_path, Scheduler())
        assert training_finished.wait(TIMEOUT_S)
        time.sleep(0.2)  # An unlocked write would happen in this time, and be overwritten.
        save_object_model(two_object_model, model_path)
    run_to_completion(coroutine)
    assert set(load_object_model(model_path).names) == {*two_object_model.names, "new_object"}


def test_cancel_during_training_returns_in_one_tick_and_leaves_model_unchanged(model_path, training_finished):
    scheduler = Scheduler()
    original_bytes = model_path.read_bytes()
    with lock_file(model_path):
        coroutine = start_training(model_path, scheduler)
        assert training_finished.wait(TIMEOUT_S)
        scheduler.stop_reason = CANCEL_REASON
        with pytest.raises(SessionAbortedError, match="Cancelled; sweeps kept"):
            coroutine.send(None)
        scheduler.stop_reason = None  # The next session starts.
    run_to_completion(scheduler.run_in_thread(lambda: None))  # It is queued behind the abandoned job.
    assert model_path.read_bytes() == original_bytes
