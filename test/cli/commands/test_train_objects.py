"""The `train-objects` command."""

import shutil

import numpy as np
import pytest
from command_line import invoke_command, invoke_expecting_error, run_command

from flow_recognition import load_object_model


@pytest.mark.parametrize("method", ["silhouette", "eigenflow"])
def test_train_objects_prints_one_row_per_object(make_training_directory, tmp_path, method):
    training_directory = make_training_directory({"tasse à thé": "mug", "[b]ring": "ring", "twin": "ring"})
    result = run_command("train-objects", training_directory, "-o", tmp_path / "model.npz", "--method", method)
    assert result.returncode == 0, result.stderr
    model = load_object_model(tmp_path / "model.npz")
    assert model.method == method
    assert model.names == ["[b]ring", "tasse à thé", "twin"]

    *lines, _path_line = result.stdout.splitlines()
    rows = lines[2:5]
    for row, name in zip(rows, model.names, strict=True):
        assert row.startswith(name)
        assert " az " in row
    assert "twin" in rows[0] or "[b]ring" in rows[2]
    assert "training views" in result.stdout
    assert max(map(len, lines)) <= 80
    assert [line.split(" done")[0] for line in result.stderr.splitlines()] == ["Measuring clips: 60"]


def test_optics_options_give_metric_size_without_sidecar(object_clips, tmp_path):
    (tmp_path / "bottle").mkdir()
    shutil.copy(object_clips["bottle"], tmp_path / "bottle" / "swung.mp4")
    output = invoke_command("train-objects", tmp_path, "-o", tmp_path / "model.npz", "--fov", 30, "--distance", 0.9)
    (bottle,) = load_object_model(tmp_path / "model.npz").objects
    gyration_radius_m = np.exp(np.median(bottle.sizes[:, 2]))
    assert gyration_radius_m == pytest.approx(0.065, rel=0.3)
    assert "swung.mp4" in output


@pytest.mark.parametrize("command", ["train-objects", "add-objects"])
@pytest.mark.parametrize(
    ("clip_kind", "expected_cause"), [("static", "no usable motion"), ("text", "a.mp4"), ("absent", "no clips")]
)
def test_unusable_object_leaves_model_unchanged(
    object_model, object_clips, tmp_path, command, clip_kind, expected_cause
):
    model_file = shutil.copy(object_model, tmp_path / "model.npz")
    training_directory = tmp_path / "objects"
    clip = training_directory / "tea pot" / "a.mp4"
    clip.parent.mkdir(parents=True)
    if clip_kind == "static":
        shutil.copy(object_clips["static"], clip)
    elif clip_kind == "text":
        clip.write_text("not a video\n" * 99)
    arguments = [model_file, training_directory] if command == "add-objects" else [training_directory, "-o", model_file]

    message = invoke_expecting_error(command, *arguments)

    assert "tea pot" in message
    assert expected_cause in message
    assert model_file.read_bytes() == object_model.read_bytes()
    assert set(tmp_path.iterdir()) == {model_file, training_directory}


def test_train_objects_rejects_invalid_output(make_training_directory, tmp_path):
    directory = make_training_directory({"mug": "mug"})
    input_clip = next(directory.glob("*/*.mp4"))
    assert "does not exist" in invoke_expecting_error("train-objects", directory, "-o", tmp_path / "absent/model.npz")
    assert "would overwrite the input" in invoke_expecting_error("train-objects", directory, "-o", input_clip)
