import signal
import subprocess
import sys

import numpy as np
import pytest
from bags import write_camera_bag

from flow_recognition import Frame, open_source
from flow_recognition.errors import InputError
from flow_recognition.frames.bags.bag_writer import create_bag


@pytest.mark.parametrize("name", ["results", "results.v2", "results.mcap"])
def test_create_bag_is_atomic(tmp_path, name):
    with pytest.raises(KeyboardInterrupt), create_bag(tmp_path / name):
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == []
    with create_bag(tmp_path / name):
        assert not (tmp_path / name).exists()
    assert [(path.name, path.is_file()) for path in tmp_path.iterdir()] == [(name, name.endswith(".mcap"))]


@pytest.mark.parametrize(("name", "file"), [("a.mcap", "a.mcap"), ("a", "a"), ("a", "a/metadata.yaml")])
def test_create_bag_keeps_concurrently_created_path(tmp_path, name, file):
    def write_conflicting_bag():
        with create_bag(tmp_path / name):
            (tmp_path / file).parent.mkdir(exist_ok=True)
            (tmp_path / file).write_text("written by another process")

    with pytest.raises(InputError, match="cannot be written"):
        write_conflicting_bag()
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert (tmp_path / file).read_text() == "written by another process"


@pytest.mark.parametrize("suffix", ["", ".mcap"])
@pytest.mark.parametrize("name", ["run #2?%41", "a: b\nc", "caf\udce9", "x" * 250, "é" * 125], ids=range(5))
def test_create_bag_accepts_any_legal_name(tmp_path, name, suffix):
    directory = tmp_path / name
    directory.mkdir()
    path = write_camera_bag(directory / (name + suffix), [Frame(np.full((16, 16), 7, np.uint8), 0.0)])
    assert [frame.image.mean() for frame in open_source(path)] == [7]


@pytest.mark.slow
def test_create_bag_removes_staging_directory_of_killed_run(tmp_path):
    script = (
        "import pathlib, signal\n"
        "from flow_recognition.frames.bags.bag_writer import create_bag\n"
        "with create_bag(pathlib.Path('killed')):\n"
        "    signal.raise_signal(signal.SIGKILL)"
    )
    killed_run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=False)
    assert killed_run.returncode == -signal.SIGKILL
    (staging_directory,) = tmp_path.iterdir()
    assert any(staging_directory.iterdir())

    with create_bag(tmp_path / "results"):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["results"]
