"""The shipped video of rendered negatives."""

import numpy as np
import pytest

from flow_recognition import FlowSettings, InputError, open_source
from flow_recognition.events.evaluation.rendered_negatives import (
    NEGATIVE_VIDEO_PATH,
    SCENE_GAP_S,
    SHARD_COUNT,
    read_negative_shard,
)


@pytest.fixture(scope="module")
def frame_times_s():
    return [frame.time for frame in open_source(NEGATIVE_VIDEO_PATH)]


def test_negative_video_is_small(frame_times_s):
    assert 850 <= len(frame_times_s) <= 950
    assert np.diff(frame_times_s).min() > 1 / 12.6
    assert NEGATIVE_VIDEO_PATH.stat().st_size < 1_000_000


def test_scene_gap_exceeds_every_valid_max_gap():
    with pytest.raises(InputError, match="max_gap"):
        FlowSettings(max_gap=SCENE_GAP_S)


@pytest.mark.slow
def test_shards_partition_video_into_whole_scenes(frame_times_s):
    shard_times_s = [[frame.time for frame in read_negative_shard(index)] for index in range(SHARD_COUNT)]
    assert sorted(np.concatenate(shard_times_s)) == frame_times_s
    for times_s in shard_times_s:
        intervals_s = np.diff(times_s)
        assert np.all((intervals_s < 0.2) | (intervals_s > SCENE_GAP_S))
