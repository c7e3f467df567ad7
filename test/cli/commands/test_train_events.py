"""The `train-events` command."""

import re

import pytest
from command_line import invoke_command, invoke_expecting_error, run_command

from flow_recognition import load_model
from flow_recognition.events.tracking.holds import DEFAULT_MAX_HOLD_S


@pytest.fixture
def write_labels(wave_clip, tmp_path):
    """A function that writes a labels file from rows whose file names are relative to the demo clips."""

    def write_rows(*rows):
        labels_file = tmp_path / "labels.csv"
        labels_file.write_text("file,label,start,end\n" + "".join(f"{wave_clip.parent / row}\n" for row in rows))
        return labels_file

    return write_rows


def test_train_events_prints_motions_and_cross_validation(write_labels, tmp_path):
    labels_file = write_labels(*(f"wave_{number}.mp4,[bold]wave,," for number in (1, 2, 3)))
    model_file = tmp_path / "model"
    result = run_command("train-events", labels_file, "-o", model_file, "--no-mirror", "--basis-flows", 2, "--noise", 2)
    assert result.returncode == 0, result.stderr
    model = load_model(model_file)
    (motion,) = model.motions
    assert len(motion.basis) == 2
    assert not motion.mirror_invariant
    assert model.flow.noise == 2
    assert model.max_hold_s == DEFAULT_MAX_HOLD_S
    assert re.search(r"False alarms on rendered negatives: [\d,]+ per hour \(\d+ in \d\d s\)", result.stdout)
    assert re.search(rf"\[bold\]wave +3 +one-shot +{motion.duration:.2f} ", result.stdout)
    assert re.search(r"\(all\) +3 +\d +\d+ +[01]\.\d\d", result.stdout)
    assert f"Detection threshold: {model.calibration.threshold:.2f}" in result.stdout
    assert "video like the training clips" in result.stdout
    assert "Measuring flow: 3 done" in result.stderr


def test_single_instance_skips_cross_validation(write_labels, tmp_path):
    labels_file = write_labels("wave_1.mp4,wave,,")
    model_file = tmp_path / "model.npz"
    assert "No cross-validation" in invoke_command(
        "train-events", labels_file, "-o", model_file, "--likelihood", "brightness"
    )
    assert load_model(model_file).likelihood == "brightness"


def test_train_events_reports_held_out_negatives(write_labels, static_clip, tmp_path):
    labels_file = write_labels("wave_1.mp4,wave,,")
    options = ("--likelihood", "brightness", "--negatives", static_clip)
    output = invoke_command("train-events", labels_file, "-o", tmp_path / "model.npz", *options)
    assert "False alarms on your negatives: 0 per hour (0 in 1 s)." in output
    assert "rendered negatives" not in output


def test_train_events_rejects_labelled_clip_as_negative(write_labels, wave_clip, tmp_path):
    labels_file = write_labels("wave_1.mp4,wave,,")
    options = ("-o", tmp_path / "model.npz", "--negatives", wave_clip.parent)
    assert "wave_1.mp4: is both a labelled clip and a negative" in invoke_expecting_error(
        "train-events", labels_file, *options
    )


@pytest.mark.parametrize(
    ("row", "expected_cause"),
    [("wave_2.mp4,wave,2,1", "line 3"), ("absent.mp4,wave,,", "line 3"), ("../labels.csv,wave,,", "is not a video")],
)
def test_invalid_row_leaves_output_unchanged(write_labels, tmp_path, row, expected_cause):
    labels_file = write_labels("wave_1.mp4,wave,,", row)
    model_file = tmp_path / "model.npz"
    model_file.write_text("old")
    assert expected_cause in invoke_expecting_error("train-events", labels_file, "-o", model_file, "--overwrite")
    assert model_file.read_text() == "old"


def test_train_events_rejects_output_in_missing_directory(write_labels, tmp_path):
    labels_file = write_labels("wave_1.mp4,wave,,")
    assert "does not exist" in invoke_expecting_error("train-events", labels_file, "-o", tmp_path / "absent/model.npz")
