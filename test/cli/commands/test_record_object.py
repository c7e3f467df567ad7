"""The `record --object` command, on files."""

import shutil

from command_line import invoke_command, invoke_expecting_error, invoke_with_exit_code, parse_json_lines

from flow_recognition import load_object_model


def test_record_object_adds_recognizable_object_to_model(object_model, object_clips, tmp_path):
    model_file = shutil.copy(object_model, tmp_path / "model.npz")
    arguments = ("stool", object_clips["stool"], "--object", "-o", tmp_path / "objects", "--train", model_file)
    result = invoke_with_exit_code(0, "record", *arguments)
    (prediction,) = parse_json_lines(invoke_command("recognize", model_file, object_clips["stool"], "--json"))
    assert "Estimated sides: front" in result.stderr
    assert "Estimated sides: front" in result.stdout
    assert load_object_model(model_file).names == [*load_object_model(object_model).names, "stool"]
    assert prediction["label"] == "stool"


def test_record_object_creates_no_file_without_motion(static_clip, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    message = invoke_expecting_error("record", "mug", static_clip, "--object", "--train", "objects/model.npz")
    assert "no clip was added" in message
    assert list(tmp_path.iterdir()) == [static_clip]


def test_record_object_rejects_other_file_as_model_before_capture(tmp_path):
    other_file = tmp_path / "notes.txt"
    other_file.write_text("notes")
    message = invoke_expecting_error("record", "mug", "absent.mp4", "--object", "-o", tmp_path, "--train", other_file)
    assert "--overwrite" in message
    assert other_file.read_text() == "notes"
