"""`record_object` and `update_object_model`."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count, cycle

import cv2
import numpy as np
import pytest

from flow_recognition import Frame, InputError, RecordingSettings, load_object_model, open_source
from flow_recognition.objects.recording.model_update import update_object_model
from flow_recognition.objects.recording.recorder import record_object

NO_COUNTDOWN = RecordingSettings(countdown=0)


@pytest.fixture(scope="module")
def mug_clip(mug_frames, tmp_path_factory):
    return record_object("mug", mug_frames[:10], tmp_path_factory.mktemp("objects"), NO_COUNTDOWN).clip_path


def copy_clip(clip_path, destination):
    """Copy a clip, and return its new directory."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(clip_path, destination)
    return destination.parent


def test_live_recording_stops_after_duration_of_visibility(mug_frames, tmp_path):
    frames = [mug_frames[0]] * 15 + mug_frames + mug_frames[-2:0:-1]
    endless_frames = (replace(frame, time=index / 15) for index, frame in enumerate(cycle(frames)))
    status = record_object("mug", endless_frames, tmp_path, replace(NO_COUNTDOWN, duration=1.2)).status
    assert status.visible_s == pytest.approx(1.2, abs=0.07)
    assert status.elapsed_s == pytest.approx(2.2, abs=0.2)


def test_interrupted_recording_keeps_color_frames(mug_frames, tmp_path):
    def generate_frames():
        for frame in mug_frames[:10]:
            yield Frame(cv2.merge([frame.image // 2, frame.image, frame.image]), frame.time)
        raise KeyboardInterrupt

    recording = record_object("mug", generate_frames(), tmp_path, NO_COUNTDOWN)
    saved_frames = list(open_source(recording.clip_path))
    assert list(tmp_path.glob("*/*")) == [recording.clip_path]
    assert len(saved_frames) == 10
    blue, green, _ = saved_frames[0].color.mean(axis=(0, 1))
    assert blue / green == pytest.approx(0.5, abs=0.05)


def test_static_scene_times_out_without_creating_files(mug_frames, tmp_path):
    endless_frames = (replace(mug_frames[0], time=index / 4) for index in count())
    messages = []
    with pytest.raises(InputError, match="detected in 0 frames"):
        record_object("mug", endless_frames, tmp_path / "objects", NO_COUNTDOWN, on_message=messages.append)
    assert messages[-1] == "Stopped after 15 s without an object."
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["", "..", "a/b", ".hidden", "None", "a\nb"])
def test_invalid_name_is_rejected_before_capture(name, tmp_path):
    with pytest.raises(InputError, match="name"):
        record_object(name, [], tmp_path)


def test_update_keeps_views_whose_clips_are_absent(mug_clip, tmp_path):
    model_file = tmp_path / "model.npz"
    first_directory = copy_clip(mug_clip, tmp_path / "first/Mug/a.mp4")
    (first_template,) = update_object_model(model_file, first_directory).objects
    shutil.rmtree(first_directory)
    update_object_model(model_file, copy_clip(mug_clip, tmp_path / "second/mug/b.mp4"))
    (template,) = load_object_model(model_file).objects
    view_count = len(first_template.views)
    assert template.name == "Mug"
    assert template.clips.tolist() == ["a.mp4"] * view_count + ["b.mp4"] * view_count
    np.testing.assert_array_equal(template.views[:view_count], first_template.views)


def test_update_does_not_add_clip_twice(mug_clip, tmp_path):
    first_model = update_object_model(tmp_path / "model.npz", mug_clip.parent)
    second_model = update_object_model(tmp_path / "model.npz", mug_clip.parent)
    np.testing.assert_array_equal(second_model.objects[0].views, first_model.objects[0].views)


def test_concurrent_updates_keep_both_objects(mug_clip, tmp_path):
    directories = [copy_clip(mug_clip, tmp_path / name / "a.mp4") for name in ("cup", "mug")]
    with ThreadPoolExecutor(2) as executor:
        list(executor.map(update_object_model, [tmp_path / "model.npz"] * 2, directories))
    assert sorted(load_object_model(tmp_path / "model.npz").names) == ["cup", "mug"]


def test_update_names_unreadable_clip(tmp_path):
    clip_path = tmp_path / "mug" / "empty.mp4"
    clip_path.parent.mkdir()
    clip_path.touch()
    with pytest.raises(InputError, match=f"{clip_path}: the file is empty"):
        update_object_model(tmp_path / "model.npz", clip_path.parent)
