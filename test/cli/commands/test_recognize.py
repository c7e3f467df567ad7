"""The `recognize` command."""

import shutil
from dataclasses import asdict, replace

import cv2
import numpy as np
import pytest
from command_line import (
    invoke_command,
    invoke_expecting_error,
    invoke_with_exit_code,
    parse_json_lines,
    run_expecting_success,
)

from flow_recognition import Optics, load_object_model, open_source, recognize, save_object_model
from flow_recognition.frames.video.video_writer import write_video

OPTICS_OPTIONS = ("--fov", 30, "--distance", 0.9)


def serialize_answer(source, answer):
    record = {"source": str(source)} | asdict(answer)
    record["objects"] = [track_record.pop("box") | track_record for track_record in record["objects"]]
    return record


def test_json_matches_api_with_and_without_outputs(object_model, object_clips, tmp_path):
    model = load_object_model(object_model)
    clips = [object_clips[name] for name in ("bottle", "stool", "static", "bottle")]
    expected_records = [serialize_answer(clip, recognize(model, clip, Optics(30, 0.9))) for clip in clips]
    arguments = ("recognize", object_model, *clips, "--json", *OPTICS_OPTIONS)

    records = parse_json_lines(run_expecting_success(*arguments))
    records_with_outputs = parse_json_lines(invoke_command(*arguments, "--overlay", tmp_path, "--plot", tmp_path))

    assert records == expected_records
    assert records_with_outputs == expected_records
    assert list(records[0]) == ["source", "label", "probability", "frames", "objects"]
    assert [record["label"] for record in records] == ["bottle", None, None, "bottle"]
    assert records[0]["frames"] < open_source(clips[0]).length == open_source(tmp_path / "bottle.overlay.mp4").length
    assert [cv2.imread(str(plot)).std() > 10 for plot in tmp_path.glob("*.png")] == [True] * 4


def test_table_escapes_names_and_distinguishes_unknown_from_undecided(object_model, object_clips, tmp_path):
    name = r"_[red] thé $\x{$"
    model = load_object_model(object_model)
    templates = [replace(template, name=name) if template.name == "bottle" else template for template in model.objects]
    model_file = tmp_path / "model.npz"
    save_object_model(replace(model, objects=tuple(templates)), model_file)
    bottle_clip = shutil.copy(object_clips["bottle"], tmp_path / "\x1b[2J$^$.mp4")
    clips = (bottle_clip, object_clips["stool"], object_clips["static"])

    table = invoke_command("recognize", model_file, *clips, *OPTICS_OPTIONS, "--plot", tmp_path / "plots")

    headings, *rows = table.splitlines()
    assert headings.split() == ["label", "probability", "frames", "track", "x", "y", "source"]
    assert rows[0].startswith(name)
    assert rows[0].endswith(r"\x1b[2J$^$.mp4")
    assert [row.split()[0] for row in rows[1:]] == ["(unknown)", "(undecided)"]
    for row, clip in zip(rows, clips, strict=True):
        assert row.index(str(clip.parent)) == headings.index("source")


def test_two_objects_give_two_rows_and_one_json_line(object_model, object_clips, tmp_path):
    clip = tmp_path / "two.mp4"
    with write_video(clip) as video:
        for left, right in zip(open_source(object_clips["stool"]), open_source(object_clips["bottle"]), strict=True):
            video.write(np.hstack([left.bgr_image, right.bgr_image]), left.time)

    (record,) = parse_json_lines(invoke_command("recognize", object_model, clip, "--json", *OPTICS_OPTIONS))
    tracks = record["objects"]
    assert {track["label"]: track["x"] > 320 for track in tracks} == {None: False, "bottle": True}
    assert list(tracks[0]) == ["track", "label", "probability", "x", "y", "width", "height"]
    assert all(record[key] == tracks[0][key] for key in ("label", "probability"))

    _, *rows = invoke_command("recognize", object_model, clip, *OPTICS_OPTIONS).splitlines()
    track_ids_by_label = {row.split()[0]: int(row.split()[3]) for row in rows}
    assert track_ids_by_label == {track["label"] or "(unknown)": track["track"] for track in tracks}


def test_bad_sources_print_one_error_each_and_keep_old_outputs(object_model, object_clips, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text.mp4").write_text("not a video\n" * 99)
    old_overlay = tmp_path / "text.overlay.mp4"
    old_overlay.write_text("old")
    bad_sources = ["missing.mp4", "text.mp4"]
    options = ("--json", "--overlay", tmp_path, "--overwrite")
    result = invoke_with_exit_code(1, "recognize", object_model, *bad_sources, object_clips["bottle"], *options)
    assert [line.split(": ")[:2] for line in result.stderr.splitlines()] == [["error", name] for name in bad_sources]
    assert [record["source"] for record in parse_json_lines(result.stdout)] == [str(object_clips["bottle"])]
    assert old_overlay.read_text() == "old"


def test_recognize_rejects_source_as_overlay(object_model, object_clips, tmp_path):
    clip = shutil.copy(object_clips["bottle"], tmp_path / "clip.mp4")
    assert "would overwrite the input" in invoke_expecting_error("recognize", object_model, clip, "--overlay", clip)
    assert clip.read_bytes() == object_clips["bottle"].read_bytes()


def test_model_of_other_kind_is_rejected(demo_model, object_model):
    assert "'event model', where 'object model' is needed" in invoke_expecting_error("recognize", demo_model, "a.mp4")
    assert "'object model', where 'event model' is needed" in invoke_expecting_error("detect", object_model, "a.mp4")


@pytest.mark.parametrize(("name", "value"), [("fov", "180"), ("fov", "nan"), ("fov", "1e-99"), ("distance", "-1")])
def test_recognize_rejects_invalid_optics(name, value):
    assert f"{name} must be" in invoke_expecting_error("recognize", "model.npz", "clip.mp4", f"--{name}", value)


def test_distance_without_fov_prints_warning(object_model, object_clips):
    result = invoke_with_exit_code(0, "recognize", object_model, object_clips["static"], "--distance", 0.9)
    assert result.stderr.startswith("warning: --distance is ignored without --fov")
