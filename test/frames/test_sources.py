"""Selecting the kind of source from its name."""

import subprocess
import sys

import pytest

from flow_recognition.errors import InputError
from flow_recognition.frames.sources import is_recording_path, open_source


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent.mp4", "absent.mp4: no such file"),
        ("empty.mp4", "empty.mp4: the file is empty"),
        (".", "contains no images"),
        ("", "no source"),
        ("file://user:secret@/absent.mp4", "^file:///absent.mp4: .*must be a local file"),
        ("long" * 99, "too long|no such file"),
        ("999", "no camera /dev/video999"),
        ("/dev/video999", "no camera /dev/video999"),
    ],
)
def test_open_source_rejects_invalid_name(tmp_path, monkeypatch, name, message):
    (tmp_path / "empty.mp4").touch()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        open_source(name)


def test_is_recording_path_decides_by_file_name(tmp_path):
    for name in ("a.MP4", "b.bag", "c/1.png", "d/metadata.yaml", "e/notes.txt", "._a.mp4", "f.png", "g.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert {path.name for path in tmp_path.iterdir() if is_recording_path(path)} == {"a.MP4", "b.bag", "c", "d"}


def test_import_does_not_load_decoder_libraries():
    code = "import sys, flow_recognition.frames.sources; print({'av', 'rosbags', 'mcap', 'PIL'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
