"""`JointStateBuffer`: interpolation, invalid samples and conflict detection."""

import math

import pytest

from flow_recognition.teaching.execution.joint_state_buffer import JointStateBuffer


def test_buffer_interpolates_each_joint_but_not_across_gaps():
    buffer = JointStateBuffer()
    for stamp in (10.0, 10.1, 11.0):
        buffer.add_sample(stamp, ["b", "a"], [-stamp, stamp])
        buffer.add_sample(stamp + 0.03, ["table"], [2 * (stamp + 0.03)])
    assert buffer.interpolate_positions(10.05, ["a", "b", "table"]) == pytest.approx(
        {"a": 10.05, "b": -10.05, "table": 20.1}
    )
    assert [buffer.interpolate_positions(stamp, ["a"]) for stamp in (9.9, 10.5, 11.1)] == [None] * 3
    assert buffer.get_latest_stamp(["a", "table"]) == 11.0


def test_buffer_ignores_nan_duplicate_and_late_samples():
    buffer = JointStateBuffer()
    assert buffer.add_sample(10, ["a", "b", "c"], [1, math.nan]) == ["a"]
    assert buffer.add_sample(10, ["a"], [2]) == []
    assert buffer.add_sample(9.9, ["a"], [2]) == []
    assert buffer.add_sample(0.5, ["a"], [3]) == ["a"]  # The clock was set back.
    assert buffer.get_latest_positions(["a"]) == {"a": 3}
    assert buffer.interpolate_positions(10, ["a"]) is None


@pytest.mark.parametrize("period_s", [0.001, 0.01, 0.1])
def test_buffer_finds_no_conflict_in_fast_reversals_received_out_of_order(period_s):
    buffer = JointStateBuffer()
    buffer.reset({"a": 0.01})
    for index in range(300):
        stamp = period_s * (index ^ 1)  # Swaps the samples of every pair.
        buffer.add_sample(stamp, ["a"], [math.sin(4 * stamp)])
    assert buffer.conflict is None
