"""The `inspect` command."""

import cv2
from command_line import invoke_command, invoke_expecting_error, run_expecting_success

from flow_recognition import load_object_model


def test_inspect_shows_only_requested_labels(rename_wave_label, tmp_path):
    label = r"$\x{$ [/b] 手"
    plot = tmp_path / "model.png"
    options = ("-o", plot, "--label", label, "--label", "walking")
    output = run_expecting_success("inspect", rename_wave_label(label), *options)
    assert label in output
    assert "cyclic" in output
    assert "squat" not in output
    assert cv2.imread(str(plot)).std() > 10


def test_unknown_label_error_lists_model_labels(demo_model):
    assert "raise_arms, squat, walking, wave" in invoke_expecting_error("inspect", demo_model, "--label", "jump")


def test_inspect_shows_method_and_view_counts_of_object_model(object_model):
    output = invoke_command("inspect", object_model, "--label", "mug", "--label", "ring")
    view_counts = {template.name: str(len(template.views)) for template in load_object_model(object_model).objects}
    rows = [line.split()[:2] for line in output.splitlines()[-2:]]
    assert "Method: fused. Objects: 4." in output
    assert rows == [["mug", view_counts["mug"]], ["ring", view_counts["ring"]]]


def test_inspect_rejects_plot_of_object_model(object_model, tmp_path):
    assert "is an object model" in invoke_expecting_error("inspect", object_model, "-o", tmp_path / "model.png")
