"""Finding the user's negative clips."""

import cv2
import numpy as np
import pytest

from flow_recognition import InputError, SourceSettings
from flow_recognition.events.evaluation.negative_clips import find_negative_clips
from flow_recognition.frames.video.video_writer import write_video

IMAGE = np.zeros((32, 32), np.uint8)


@pytest.fixture
def clip_directory(tmp_path):
    """A directory with a video, its thumbnail, an image directory and a text file."""
    with write_video(tmp_path / "a.mp4") as writer:
        writer.write(IMAGE, 0)
    (tmp_path / "images").mkdir()
    for name in ("a.png", "images/1.png", "images/2.png"):
        cv2.imwrite(str(tmp_path / name), IMAGE)
    (tmp_path / "notes.txt").write_text("no video")
    return tmp_path


def test_find_negative_clips_expands_directory_without_duplicates(clip_directory):
    clips = find_negative_clips([clip_directory, clip_directory / "images/../a.mp4"], [], SourceSettings())
    assert clips == [clip_directory / "a.mp4", clip_directory / "images"]


def test_find_negative_clips_accepts_single_image_directory(clip_directory):
    assert find_negative_clips(str(clip_directory / "images"), [], SourceSettings()) == [clip_directory / "images"]


def test_find_negative_clips_rejects_symlink_to_labelled_clip(clip_directory):
    link = clip_directory / "link.mp4"
    link.symlink_to("a.mp4")
    with pytest.raises(InputError, match=r"link\.mp4: is both a labelled clip and a negative"):
        find_negative_clips(link, [clip_directory / "a.mp4"], SourceSettings())


@pytest.mark.parametrize(
    ("name", "expected_message"),
    [("missing.mp4", "no such file"), ("notes.txt", "is not a video"), ("empty", "contains no negative clips")],
)
def test_find_negative_clips_rejects_invalid_path(clip_directory, name, expected_message):
    (clip_directory / "empty").mkdir()
    with pytest.raises(InputError, match=f"{name}: {expected_message}"):
        find_negative_clips(clip_directory / name, [], SourceSettings())


def test_find_negative_clips_rejects_nested_clips(clip_directory):
    (clip_directory / "nested").mkdir()
    (clip_directory / "nested" / "b.mp4").touch()
    with pytest.raises(InputError, match="the subdirectory nested contains clips"):
        find_negative_clips(clip_directory, [], SourceSettings())
