"""No command replaces an input, a model of the other kind or a foreign file without --overwrite."""

import shutil
import stat
from pathlib import Path

import cv2
import numpy as np
import pytest
from command_line import invoke_command, invoke_expecting_error
from matplotlib.figure import Figure
from release_fixtures import EVENT_CLIP, EVENT_MODEL, OBJECT_CLIP, OBJECT_MODEL, SWEEP_DIRECTORY

import flow_recognition
from flow_recognition import InputError, load_model, load_object_model, save_model, save_object_model
from flow_recognition.cli.demo.manifest import EVENT_PATTERNS, check_demo_files, record_demo_files
from flow_recognition.cli.runners.output_paths import check_output
from flow_recognition.views.figures import save_figure

DEMO_RIG = Path(flow_recognition.__file__).parent / "teaching" / "rigs" / "demo.yaml"


def read_files():
    """Return the contents of every file under the working directory."""
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def _user_files(tmp_path, monkeypatch):
    """Work in a directory with both kinds of model, recordings, images and labels."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(EVENT_MODEL, "events.npz")
    shutil.copy(OBJECT_MODEL, "objects.npz")
    shutil.copy(EVENT_CLIP, "clip1.mp4")
    shutil.copy(OBJECT_CLIP, "clip2.mp4")
    shutil.copytree(SWEEP_DIRECTORY / "ring", "new/hoop")
    for directory in ("frames", "shown/ring/frames"):
        Path(directory).mkdir(parents=True)
        cv2.imwrite(f"{directory}/1.png", np.zeros((48, 64), np.uint8))
    cv2.imwrite("photo.png", np.zeros((48, 64), np.uint8))
    np.savez("data.npz", values=np.arange(3))
    Path("labels.csv").write_text("file,label\nframes,wave\n")
    Path("hard_link.mp4").hardlink_to("clip1.mp4")
    Path("symlink.mp4").symlink_to("clip1.mp4")


@pytest.mark.parametrize(
    ("command_line", "expected_cause"),
    [
        ("detect events.npz --overlay clip1.mp4 clip2.mp4", "not marked as a flow-recognition overlay"),
        ("detect events.npz clip2.mp4 --overlay symlink.mp4", "not marked"),
        ("detect events.npz clip1.mp4 --overlay hard_link.mp4", "would overwrite the input"),
        ("detect events.npz clip1.mp4 --overlay symlink.mp4", "would overwrite the input"),
        ("detect events.npz clip1.mp4 --plot photo.png", "not marked as a flow-recognition plot"),
        ("recognize objects.npz clip2.mp4 --overlay clip1.mp4", "not marked"),
        ("recognize objects.npz clip2.mp4 --plot photo.png", "not marked"),
        ("evaluate events.npz labels.csv --plot frames/1.png", "into the input"),
        ("evaluate events.npz labels.csv --plot frames/2.png", "into the input"),
        ("evaluate objects.npz shown --plot shown/ring/frames/2.png", "into the input"),
        ("evaluate events.npz labels.csv --plot photo.png", "not marked"),
        ("inspect events.npz -o photo.png", "not marked"),
        ("train-events labels.csv -o labels.csv", "would overwrite the input"),
        ("train-events labels.csv -o objects.npz", "'object model', not 'event model'"),
        ("train-events labels.csv -o data.npz", "not marked"),
        ("train-objects new -o events.npz", "'event model', not 'object model'"),
        ("train-objects new -o new/hoop/003_arc_up.json", "not marked"),
        ("add-objects objects.npz new -o events.npz", "'event model', not 'object model'"),
        ("remove-objects objects.npz ring -o events.npz", "'event model', not 'object model'"),
        ("remove-objects objects.npz ring -o clip1.mp4", "not marked"),
        ("record wave clip1.mp4 --train objects.npz", "'object model', not 'event model'"),
        ("record wave clip1.mp4 --train clip1.mp4", "would overwrite the input"),
        ("demo prepare .", "labels.csv: exists"),
    ],
)
def test_command_rejects_protected_output(command_line, expected_cause):
    original_files = read_files()
    message = invoke_expecting_error(*command_line.split())
    assert expected_cause in message
    assert "--overwrite" in message
    assert read_files() == original_files


def test_plan_rejects_foreign_output():
    pytest.importorskip("pinocchio")
    assert "pass --overwrite" in invoke_expecting_error("plan", DEMO_RIG, "-o", "photo.png")


@pytest.mark.parametrize("name", ["overlay.mp4", "object_posterior.png", "rendered/objects/sweeps/mug/user.mp4"])
def test_demo_rejects_foreign_file(name):
    user_file = Path("out", name)
    user_file.parent.mkdir(parents=True)
    shutil.copy("clip1.mp4", user_file)
    assert invoke_expecting_error("demo", "-o", "out").startswith(f"{user_file}: exists")


def test_demo_files_are_replaceable_until_edited():
    labels_file = Path("out/labels.csv")
    with record_demo_files(labels_file.parent, EVENT_PATTERNS):
        labels_file.write_text("file,label\n")
    check_demo_files(labels_file.parent, EVENT_PATTERNS)
    labels_file.write_text("file,label\nuser.mp4,wave\n")
    with pytest.raises(InputError, match="--overwrite"):
        check_demo_files(labels_file.parent, EVENT_PATTERNS)


def test_overwrite_replaces_model_of_other_kind():
    invoke_command("remove-objects", "objects.npz", "ring", "-o", "events.npz", "--overwrite")
    assert load_object_model("events.npz").names == ["bottle"]


@pytest.mark.slow
def test_overlay_replaces_recording_with_overwrite_and_itself_without():
    arguments = ("recognize", "objects.npz", "clip2.mp4", "--overlay", "clip1.mp4")
    invoke_command(*arguments, "--overwrite")
    assert Path("clip1.mp4").read_bytes() != EVENT_CLIP.read_bytes()
    invoke_command(*arguments)
    assert "would overwrite the input" in invoke_expecting_error("detect", "events.npz", "clip1.mp4", *arguments[-2:])


@pytest.mark.parametrize("name", ["plot.png", "plot.jpg", "plot.svg", "plot.pdf", "plot.PNG"])
def test_saved_figure_is_replaceable_only_by_plot(name):
    save_figure(Figure(figsize=(1, 1)), name)
    check_output(Path(name), (), "plot")
    with pytest.raises(InputError, match="not marked"):
        check_output(Path(name), (), "event model")


def test_save_functions_reject_model_of_other_kind():
    original_files = read_files()
    with pytest.raises(InputError, match="'object model', not 'event model'"):
        save_model(load_model("events.npz"), "objects.npz")
    with pytest.raises(InputError, match="'event model', not 'object model'"):
        save_object_model(load_object_model("objects.npz"), "events.npz")
    assert read_files() == original_files


@pytest.mark.parametrize("options", [[], ["--overwrite"]])
def test_remove_objects_preserves_mode(options):
    model_file = Path("objects.npz")
    model_file.chmod(0o600)
    invoke_command("remove-objects", model_file, "ring", *options)
    assert stat.S_IMODE(model_file.stat().st_mode) == 0o600
