"""The `evaluate` command."""

import json
import re
import shutil
from pathlib import Path

import pytest
from command_line import invoke_expecting_error, invoke_with_exit_code, run_command

from flow_recognition import InputError, Score, evaluate, load_model


@pytest.fixture
def labels_directory(wave_clip, tmp_path):
    """Two copies of a wave: one labelled correctly, and one with a label that the model does not have."""
    for label in ("Wave", "$jump$"):
        (tmp_path / "clips" / label).mkdir(parents=True)
        shutil.copy(wave_clip, tmp_path / "clips" / label)
    return tmp_path / "clips"


def test_evaluate_prints_all_tables_despite_unreadable_clip(demo_model, labels_directory, tmp_path):
    (labels_directory / "Wave" / "broken.mp4").write_text("no video")
    result = run_command("evaluate", demo_model, labels_directory, "--plot", tmp_path / "plot.svg")
    rows = [line.split() for line in result.stdout.splitlines()]
    assert ["wave", "2", "1", "1", "0.50", "0.50", "0.50"] in rows
    assert ["1", "$jump$", ".", "1", "1"] in rows
    assert "Of 2 predictions with probability 0.9 or more, 1 were correct." in result.stdout
    assert f"{labels_directory}/Wave/broken.mp4: miss, wave\n" in result.stdout
    assert re.search(r"\$jump\$/\S+: false alarm, wave, [\d.]+ to [\d.]+ s, probability [\d.]+\n", result.stdout)
    assert "False alarms on rendered negatives: " in result.stdout
    assert result.stdout.endswith("Detected 1 of 3, with 1 false positives: F1 0.400\n")
    assert "warning: The model does not know $jump$" in result.stderr
    assert "broken.mp4: is not a video" in result.stderr
    assert result.returncode == 1
    assert "$jump$" in (tmp_path / "plot.svg").read_text()


def test_evaluate_reports_negatives_apart_from_scores(demo_model, labels_directory, wave_clip, static_clip):
    options = ("--json", "--only", "wave", "--negatives", wave_clip, "--negatives", static_clip)
    record = json.loads(invoke_with_exit_code(0, "evaluate", demo_model, labels_directory, *options).stdout)
    assert record["false_alarms"] == 1
    assert record["false_alarm_rates"]["rendered"]["duration_s"] > 60
    errors = [(error["kind"], error["clip"], error["label"]) for error in record["errors"]]
    mislabelled_clip = labels_directory / "$jump$" / wave_clip.name
    assert errors == [("false_alarm", str(clip), "wave") for clip in (mislabelled_clip, wave_clip)]
    user_rate = record["false_alarm_rates"]["user"]
    assert user_rate["count"] == 1
    assert user_rate["per_hour"] == pytest.approx(3600 / user_rate["duration_s"], rel=1e-3)


def test_evaluate_rejects_negatives_for_object_model(object_model, static_clip, tmp_path):
    message = invoke_expecting_error("evaluate", object_model, tmp_path, "--negatives", static_clip)
    assert "--negatives requires an event model" in message


def test_label_filter_still_processes_all_clips(demo_model, labels_directory):
    evaluation = evaluate(load_model(demo_model), labels_directory, only=["WAVE"])
    assert evaluation.scores == {"wave": Score(takes=1, found=1, false_alarms=1)}
    assert evaluation.notes == ()


def test_label_filter_rejects_unknown_label(demo_model, labels_directory):
    with pytest.raises(InputError, match=r"no clip is labelled 'wvae'; the labels are \$jump\$, wave"):
        evaluate(load_model(demo_model), labels_directory, only=["wvae"])


def test_evaluate_prints_object_metrics_as_json(object_model, object_clips, tmp_path):
    clips_by_label = {"bottle": "bottle", "mug": "bottle", "unknown things": "static", "ring": "static"}
    for label, clip_name in clips_by_label.items():
        (tmp_path / label).mkdir()
        shutil.copy(object_clips[clip_name], tmp_path / label)
    options = ("--json", "--only", "bottle,mug", "--only", "unknown things")
    result = invoke_with_exit_code(0, "evaluate", object_model, tmp_path, *options)
    assert result.stderr == ""
    record = json.loads(result.stdout)
    assert [record[key] for key in ("clips", "right", "misnamed", "precision", "recall")] == [3, 2, 1, 0.5, 0.5]
    expected_mug_score = {"takes": 1, "found": 0, "false_alarms": 0, "precision": None, "recall": 0, "f1": 0}
    assert record["labels"]["mug"] == expected_mug_score
    assert record["confusion"] == {"labels": ["bottle", "mug", None], "counts": [[1, 0, 0], [1, 0, 0], [0, 0, 1]]}
    assert sum(reliability_bin["claims"] for reliability_bin in record["reliability"]) == 2
    errors = [(error["kind"], error["label"], Path(error["clip"]).parent.name) for error in record["errors"]]
    assert errors == [("miss", "mug", "mug"), ("false_alarm", "bottle", "mug")]
