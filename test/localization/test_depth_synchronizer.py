import pytest

from flow_recognition.localization.depth_synchronizer import DepthSynchronizer

MILLISECOND_NS = 1_000_000


@pytest.fixture
def synchronizer():
    synchronizer = DepthSynchronizer()
    synchronizer.add_frame(100 * MILLISECOND_NS, "frame")
    return synchronizer


def test_frame_waits_for_nearest_depth(synchronizer):
    synchronizer.add_depth(80 * MILLISECOND_NS, "earlier")
    assert list(synchronizer.pop_pairs()) == []
    synchronizer.add_depth(113 * MILLISECOND_NS, "later")
    assert list(synchronizer.pop_pairs()) == [("frame", "later")]


def test_frame_whose_depth_was_dropped_is_released_by_next_depth(synchronizer):
    synchronizer.add_depth(200 * MILLISECOND_NS, "depth")
    assert list(synchronizer.pop_pairs()) == [("frame", None)]


def test_frame_times_out_without_depth(synchronizer):
    synchronizer.add_frame(1200 * MILLISECOND_NS, "later frame")
    assert list(synchronizer.pop_pairs()) == [("frame", None)]


def test_flush_releases_waiting_frame(synchronizer):
    synchronizer.add_depth(80 * MILLISECOND_NS, "earlier")
    assert list(synchronizer.pop_pairs(is_flushing=True)) == [("frame", "earlier")]
