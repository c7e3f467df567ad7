import shutil
from concurrent.futures import CancelledError

import numpy as np
import pytest
from hands import make_lift_script, make_rest_script, render_hand_frames

from flow_recognition import (
    Frame,
    InputError,
    RecordingSettings,
    TrainingSettings,
    load_model,
    open_source,
    read_labels,
)
from flow_recognition.events.model.serialization import BUILTIN_FILE
from flow_recognition.objects.geometry.optics import Optics
from flow_recognition.settings.recording import RecorderNodeSettings
from flow_recognition.teaching.session.recording_tasks import EventRecordingTask, ObjectRecordingTask

RECORDING_SETTINGS = RecordingSettings(countdown=0, repetitions=1)


@pytest.fixture(autouse=True)
def _enter_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def create_event_task(on_status=print, **parameters):
    return EventRecordingTask(RecorderNodeSettings(**parameters), RECORDING_SETTINGS, 1, on_status, TrainingSettings())


def render_lift_frames():
    return render_hand_frames(make_rest_script(0.4) + make_lift_script() + make_rest_script(0.6), rate=12)


@pytest.mark.parametrize("model", ["builtin", str(BUILTIN_FILE)], ids=["name", "path"])
def test_event_task_rejects_builtin_model(model):
    with pytest.raises(InputError, match="the shipped model cannot be changed"):
        create_event_task(label="lift", model=model)


def test_event_task_rejects_model_whose_labels_have_no_clips(tmp_path):
    shutil.copy(BUILTIN_FILE, "events.npz")
    recorded_label = load_model("events.npz").labels[0]
    with pytest.raises(InputError, match=f"would lose the labels .*{recorded_label}.*clip_directory"):
        create_event_task(label=recorded_label)
    assert [path.name for path in tmp_path.iterdir()] == ["events.npz"]


def test_object_task_rejects_event_model():
    shutil.copy(BUILTIN_FILE, "objects.npz")
    with pytest.raises(InputError, match="set the parameter model to another file"):
        ObjectRecordingTask(RecorderNodeSettings("toy"), RECORDING_SETTINGS, 1, print, Optics)


def test_event_task_cancelled_during_capture_adds_no_file(tmp_path):
    def generate_frames():
        yield next(iter(render_lift_frames()))
        raise CancelledError

    task = create_event_task(label="lift")
    task.run(generate_frames())
    assert (task.status.state, task.status.message) == ("halted", "cancelled")
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


@pytest.mark.slow
def test_event_task_cancelled_after_capture_keeps_color_clip_and_writes_no_model(tmp_path):
    def cancel_training(status):
        if status.state == "learning":
            task.cancel()

    red_frames = [
        Frame(np.dstack([frame.image // 2, frame.image // 2, frame.image]), frame.time)
        for frame in render_lift_frames()
    ]
    task = create_event_task(cancel_training, label="lift")
    task.run(red_frames)
    assert task.status.message.startswith("cancelled; the model is unchanged")
    assert not (tmp_path / "events.npz").exists()
    (example,) = read_labels("takes")
    blue, _, red = next(iter(open_source(example.file))).color.mean(axis=(0, 1))
    assert red / blue == pytest.approx(2, rel=0.1)
