"""The coupling of the motion in a box with the motion beside it."""

import numpy as np
import pytest

from flow_recognition import Box
from flow_recognition.events.features.surround_motion import SpeedHistory, compute_surround_coupling

BOX = Box(30, 10, 10, 20)
RISE_AND_FALL = np.sin(np.linspace(0, np.pi, 20))
OSCILLATION = 1 + np.sin(np.linspace(0, 8 * np.pi, 20))


def make_speed_maps(left, right):
    speed_maps = np.zeros((20, 20, 60), np.float32)
    speed_maps[:, 10, 15] = left
    speed_maps[:, 10, 30] = RISE_AND_FALL
    speed_maps[:, 10, 45] = right
    return speed_maps


@pytest.mark.parametrize(
    ("left", "right", "is_coupled"),
    [(0, 0, False), (RISE_AND_FALL, 0, True), (OSCILLATION, OSCILLATION, True), (OSCILLATION, 0, False), (5, 5, False)],
    ids=["alone", "second arm", "both sides", "bystander", "steady background"],
)
def test_coupling_counts_only_correlated_surround(left, right, is_coupled):
    assert (compute_surround_coupling(make_speed_maps(left, right), BOX, block_size=1) > 0.5) == is_coupled


def test_speed_history_keeps_only_recent_frames():
    history = SpeedHistory()
    for time in range(100):
        history.record_frame(time, np.full((1, 1), time, np.float32))
    assert [speeds.item() for speeds in history.get_speed_maps(0, 80)] == [79, 80]
