"""The stamps of a played recording."""

import numpy as np
import pytest

from flow_recognition.frames.frame import BagMetadata, Frame
from flow_recognition.ros.inputs.replay_stamper import ReplayStamper

MILLISECOND_NS = 10**6
IMAGE = np.zeros((16, 16), np.uint8)
FRAME_TIMES_MS = [0, 40, 80, 120]
FIRST_RECEIVE_TIME_MS = 9000


@pytest.mark.parametrize(
    ("recorded_ms", "expected_ms"),
    [
        pytest.param([5000, 5040, 5080, 5120], [5000, 5040, 5080, 5120], id="regular"),
        pytest.param([5000, 5055, 5070, 5125], [5000, 5055, 5070, 5125], id="jitter"),
        pytest.param([5000, 7000, 5080, 5120], [5000, 5040, 5080, 5120], id="outlier"),
        pytest.param([5000, 5040, 1000, 1040], [5000, 5040, 5080, 5120], id="clock_reset"),
        pytest.param([5000, 5000, 5000, 5000], [5000, 5040, 5080, 5120], id="constant"),
        pytest.param([0, 0, 0, 0], [9000, 9040, 9080, 9120], id="unset"),
    ],
)
def test_stamper_keeps_only_usable_bag_stamps(recorded_ms, expected_ms):
    stamper = ReplayStamper()
    stamps_ms = []
    for time_ms, stamp_ms in zip(FRAME_TIMES_MS, recorded_ms, strict=True):
        metadata = BagMetadata(stamp_ms * MILLISECOND_NS, "eye", (FIRST_RECEIVE_TIME_MS + time_ms) * MILLISECOND_NS)
        stamp_ns = stamper.assign_stamp(Frame(IMAGE, time_ms / 1000, metadata), playback_start_ns=7)
        stamps_ms.append(stamp_ns / MILLISECOND_NS)
    assert stamps_ms == expected_ms


def test_stamper_counts_video_time_from_playback_start():
    assert ReplayStamper().assign_stamp(Frame(IMAGE, 0.04), playback_start_ns=7) == 7 + 40 * MILLISECOND_NS
