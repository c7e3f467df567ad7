"""The `record` command, on files."""

import os

import pytest
from command_line import invoke_expecting_error, make_file_size_limiter, run_command, run_expecting_error
from hands import make_lift_script, make_rest_script, write_hand_clip
from release_fixtures import EVENT_CLIP


@pytest.mark.slow
def test_record_lists_clips_and_warns_of_unexpected_count(tmp_path):
    script = make_rest_script(0.4) + (make_lift_script() + make_rest_script(0.6)) * 2
    result = run_command("record", "lift", write_hand_clip(tmp_path / "a.mp4", script), cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    names_and_kinds = [line.split()[::3] for line in result.stdout.splitlines()[2:4]]
    assert names_and_kinds == [["001.mp4", "one-shot"], ["002.mp4", "one-shot"]]
    assert "Added to takes/lift" in result.stdout
    assert "warning: detected 2 repetitions, but --repetitions is 3" in result.stderr


def test_record_rejects_model_that_would_lose_labels_before_capture(demo_model, tmp_path):
    original_bytes = demo_model.read_bytes()
    message = invoke_expecting_error("record", "wave", "absent.mp4", "-o", tmp_path, "--train", demo_model)
    assert "would lose the labels raise_arms, squat, walking," in message
    assert demo_model.read_bytes() == original_bytes


@pytest.mark.slow
def test_record_names_path_when_disk_is_full(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    limit_file_size = make_file_size_limiter(100_000)
    message = run_expecting_error(
        "record", "wave", EVENT_CLIP, cwd=tmp_path, env=environment, preexec_fn=limit_file_size
    )
    assert message.startswith(f"error: {tmp_path}: cannot be written")
