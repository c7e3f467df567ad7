"""`SweepStore`: object names, session modes and the files on disk."""

from types import SimpleNamespace

import numpy as np
import pytest

from flow_recognition.errors import InputError
from flow_recognition.frames.frame import Frame
from flow_recognition.frames.sources import open_source
from flow_recognition.objects.geometry.sidecar import Intrinsics, Sidecar, Volume
from flow_recognition.objects.training.trainer import find_object_directories
from flow_recognition.teaching.session.sweep_store import SweepStore, validate_object_name
from flow_recognition.teaching.viewpoints.poses import make_translation

GEOMETRY = [0.5, 0.1, 92]
FRAMES = [Frame(np.full((16, 16), 9, np.uint8), 0.0)]
SIDECAR = Sidecar(
    np.zeros(1),
    Intrinsics.from_fov(45, 16, 16),
    make_translation([1, 0, 0])[None],
    Volume((0, 0, 0), (1, 1, 1)),
    0,
    "arc_up",
)


def open_store(root, mode, name="mug", templates=(), geometry=GEOMETRY):
    return SweepStore.open_for_object(root, name, mode, templates, geometry)


def start_store(root, mode="new"):
    store = open_store(root, mode)
    store.save_sweep("000_arc_up", FRAMES, SIDECAR)
    return store


def list_files(root):
    return sorted(str(path.relative_to(root)) for path in root.rglob("*"))


@pytest.mark.parametrize(
    "name", ["", ".", "..", "../x", "/etc", "a/b", "a\\b", ".mug", " mug", "a\n", "\x1b[2J", "a\0", "None", "é" * 51]
)
def test_invalid_object_name_is_rejected(name):
    with pytest.raises(InputError):
        validate_object_name(name)


@pytest.mark.parametrize(
    ("is_finished", "mode", "expected_message"),
    [
        (False, "new", "interrupted"),
        (True, "new", "has a finished session"),
        (True, "resume", "has a finished session"),
    ],
)
def test_existing_name_needs_explicit_mode(tmp_path, is_finished, mode, expected_message):
    store = start_store(tmp_path)
    if is_finished:
        store.mark_finished()
    original_files = list_files(tmp_path)
    with pytest.raises(InputError, match=expected_message):
        open_store(tmp_path, mode, "MUG")
    assert list_files(tmp_path) == original_files


@pytest.mark.parametrize("mode", ["resume", "extend"])
def test_resume_and_extend_need_existing_sweeps(tmp_path, mode):
    with pytest.raises(InputError, match="no sweeps"):
        open_store(tmp_path, mode)


def test_object_trained_from_other_directory_can_only_be_replaced(tmp_path):
    templates = [SimpleNamespace(name="Mug", clips=["by_hand.mp4"])]
    with pytest.raises(InputError, match="Choose replace"):
        open_store(tmp_path, "new", templates=templates)
    start_store(tmp_path).mark_finished()
    with pytest.raises(InputError, match="Choose replace"):
        open_store(tmp_path, "extend", templates=templates)


def test_resume_needs_same_geometry_and_extend_starts_placement(tmp_path):
    start_store(tmp_path)
    assert open_store(tmp_path, "resume").has_sweep("000_arc_up")
    with pytest.raises(InputError, match="have changed"):
        open_store(tmp_path, "resume", geometry=[0.6, 0.1, 92])
    assert not open_store(tmp_path, "extend").has_sweep("000_arc_up")
    start_store(tmp_path, "extend")
    assert [clip.name for clip in find_object_directories(tmp_path)["mug"][1]] == [
        "p1_000_arc_up.mp4",
        "p2_000_arc_up.mp4",
    ]


def test_replace_backs_up_old_sweeps_on_first_save(tmp_path):
    start_store(tmp_path).mark_finished()
    original_files = list_files(tmp_path)
    assert not open_store(tmp_path, "replace").has_sweep("000_arc_up")
    assert list_files(tmp_path) == original_files
    start_store(tmp_path, "replace")
    assert (tmp_path / ".replaced-1-mug/p1_000_arc_up.mp4").exists()
    assert list(find_object_directories(tmp_path)) == ["mug"]


def test_symlinked_object_directory_is_rejected(tmp_path):
    (tmp_path / "objects").mkdir()
    (tmp_path / "objects/mug").symlink_to(tmp_path)
    with pytest.raises(InputError, match="link"):
        open_store(tmp_path / "objects", "replace")


def test_failed_first_save_leaves_no_files(tmp_path):
    with pytest.raises(InputError):
        open_store(tmp_path, "new").save_sweep("000_arc_up", [], SIDECAR)
    assert list_files(tmp_path) == []


def test_saved_sweep_keeps_color(tmp_path):
    image = np.full((16, 16, 3), (40, 90, 200), np.uint8)
    store = open_store(tmp_path, "new")
    store.save_sweep("000_arc_up", [Frame(image, 0.0)], SIDECAR)
    (clip_path,) = store.directory.glob("*.mp4")
    (frame,) = open_source(str(clip_path))
    np.testing.assert_allclose(frame.color.astype(int), image, atol=3)
