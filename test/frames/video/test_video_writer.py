"""Writing MP4 files."""

import os
from pathlib import Path

import numpy as np
import pytest

from flow_recognition.errors import InputError
from flow_recognition.frames.sources import open_source
from flow_recognition.frames.video.video_writer import write_video

BLACK_IMAGE = np.zeros((16, 16), np.uint8)


@pytest.mark.parametrize(("color", "expected_gray"), [((120,), 120), ((200, 90, 30), 85)])
def test_round_trip_of_odd_size_with_uneven_times(tmp_path, capfd, color, expected_gray):
    times_s = [0, 0.04, 0.05, 0.5, 0.54]
    image = np.full((33, 47, len(color)), color, np.uint8).squeeze()
    with write_video(tmp_path / "out") as writer:
        for time_s in times_s:
            writer.write(image, time_s)
    frames = list(open_source(tmp_path / "out"))
    assert [frame.time for frame in frames] == pytest.approx(times_s)
    np.testing.assert_allclose(frames[-1].image, np.full((34, 48), expected_gray), atol=2)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", ["pipe:1 %03d", "-a #2?[1]\n", os.fsdecode(b"caf\xe9")])
def test_path_may_contain_any_character(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    path = Path(name, f"{name}.mp4")
    path.parent.mkdir()
    with write_video(path) as writer:
        writer.write(BLACK_IMAGE, 0)
    assert list(path.parent.iterdir()) == [path]
    assert len(list(open_source(path))) == 1


def test_empty_video_keeps_existing_file(tmp_path):
    path = tmp_path / "out.mp4"
    path.write_text("old")
    with pytest.raises(InputError, match="no frames"), write_video(path):
        pass
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_failure_while_writing_keeps_existing_file(tmp_path):
    path = tmp_path / "out.mp4"
    path.write_text("old")

    def write_then_fail():
        with write_video(path) as writer:
            for index in range(40):
                writer.write(BLACK_IMAGE, index / 25)
            raise InputError("the source failed")

    with pytest.raises(InputError, match="source failed"):
        write_then_fail()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
