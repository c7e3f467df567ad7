from contextlib import closing

import numpy as np
import pytest
from bags import create_moving_images
from depth_bags import make_flat_depth, write_rgbd_bag

from flow_recognition import Frame, open_source

FRAMES = [Frame(image, index / 25) for index, image in enumerate(create_moving_images(5))]


def make_timed_depth(frame):
    return make_flat_depth(frame, 1000 + round(1000 * frame.time))


def read_depths(path):
    """Return one value for every frame, or None for a frame without depth."""
    source = open_source(path)
    with closing(source.open_depth()) as reader:
        depths = [reader.read_depth(frame) for frame in source]
    return [None if depth is None else round(1000 * float(depth[0, 0])) for depth in depths]


def test_depth_topic_does_not_make_image_topic_ambiguous(tmp_path):
    source = open_source(write_rgbd_bag(tmp_path / "bag", FRAMES))
    assert np.array_equal(next(iter(source)).image, FRAMES[0].image)


@pytest.mark.parametrize(
    ("offset_s", "expected_depths"),
    [(0.015, [1000, 1040, 1080, 1120, 1160]), (-0.045, [1040, 1080, 1120, 1160, None])],
)
def test_reader_pairs_nearest_stamp(tmp_path, offset_s, expected_depths):
    path = write_rgbd_bag(tmp_path / "bag", FRAMES, make_timed_depth, depth_offset_s=offset_s)
    assert read_depths(path) == expected_depths


def test_reader_warns_about_other_clock(tmp_path, caplog):
    assert read_depths(write_rgbd_bag(tmp_path / "bag", FRAMES, depth_offset_s=100)) == [None] * 5
    assert "the same clock" in caplog.text


def test_reader_skips_depth_of_other_shape(tmp_path, caplog):
    path = write_rgbd_bag(tmp_path / "bag", FRAMES, lambda _: np.ones((36, 64), np.uint16))
    assert read_depths(path) == [None] * 5
    assert "64x36" in caplog.text


def test_unregistered_depth_is_ignored(tmp_path, caplog):
    source = open_source(write_rgbd_bag(tmp_path / "bag", FRAMES, depth_frame_id="infrared"))
    assert source.open_depth() is None
    assert "registered to the images" in caplog.text
