"""The user's negatives in training: their duration limit, their segments and their folds."""

from pathlib import Path

import numpy as np
import pytest

from flow_recognition import Example, InputError, train
from flow_recognition.events.alignment.flow_cache import CachedFlowClip
from flow_recognition.events.training.folds import add_negative_segments
from flow_recognition.events.training.negative_segments import split_negative_clip
from flow_recognition.frames.video.video_writer import write_video


def build_clip(duration_s):
    times_s = np.arange(10 * duration_s) / 10
    return CachedFlowClip(Path("clip.mp4"), Path("cache"), None, times_s, np.diff(times_s, prepend=0))


@pytest.mark.parametrize(("duration_s", "expected_starts"), [(2, [0]), (33, [0, 110, 220])])
def test_split_negative_clip_covers_all_frames(duration_s, expected_starts):
    segments = split_negative_clip(build_clip(duration_s))
    assert [segment.frames.start for segment in segments] == expected_starts
    assert [index for segment in segments for index in segment.frames] == list(range(10 * duration_s))


def test_add_negative_segments_holds_out_every_segment_once():
    (other_segment,) = split_negative_clip(build_clip(2))
    first, second, third, fourth = split_negative_clip(build_clip(40))
    folds = add_negative_segments([[other_segment]], [first, second, third, fourth], 3)
    assert folds == [[other_segment, first, fourth], [second], [third]]


def test_train_rejects_long_negatives_before_computing_flow(tmp_path):
    negative_clips = [tmp_path / "first.mp4", tmp_path / "second.mp4"]
    for clip in negative_clips:
        with write_video(clip) as writer:
            for index in range(101):
                writer.write(np.zeros((32, 32), np.uint8), 10 * index)
    with pytest.raises(InputError, match=r"second\.mp4: .* last 2,000 s, and the limit is 1,800 s"):
        train([Example(tmp_path / "unread.mp4", "wave")], negatives=negative_clips)
