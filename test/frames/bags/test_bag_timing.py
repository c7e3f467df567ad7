from itertools import pairwise

import numpy as np
import pytest
from bags import START_STAMP_NS, create_moving_images
from hypothesis import given, settings
from hypothesis import strategies as st

from flow_recognition.frames.bags.bag_timing import BagTimer, RecordedImage
from flow_recognition.frames.bags.stamp_checks import JitterFilter
from flow_recognition.frames.frame import BagMetadata

SECOND_NS = 10**9
PERIOD_NS = 40_000_000
IMAGES = create_moving_images(60)
INDICES = np.arange(len(IMAGES))
STAMPS = START_STAMP_NS + INDICES * PERIOD_NS
TIMES = INDICES / 25


def assign_times(stamps, images=IMAGES, receive_times=STAMPS):
    """Return the frames and the warnings."""
    warnings = []
    recorded_images = [
        RecordedImage(BagMetadata(int(stamp), "eye", int(receive_time)), image)
        for stamp, image, receive_time in zip(stamps, images, receive_times, strict=False)
    ]
    return list(BagTimer(warnings.append).assign_times(recorded_images)), warnings


def assert_clean_clip(frames):
    assert [frame.time for frame in frames] == pytest.approx(TIMES, abs=1e-9)
    np.testing.assert_array_equal([frame.image for frame in frames], IMAGES)


@pytest.mark.parametrize(
    "stamps",
    [
        STAMPS // SECOND_NS * SECOND_NS + STAMPS % SECOND_NS // 10**6,
        STAMPS // SECOND_NS * SECOND_NS + STAMPS % SECOND_NS // 10**3,
        STAMPS // SECOND_NS * SECOND_NS,
        STAMPS // 1000,
        (STAMPS - START_STAMP_NS) * 1000,
        INDICES * SECOND_NS,
        INDICES * 0,
        INDICES * 0 + START_STAMP_NS,
    ],
    ids=["milliseconds", "microseconds", "whole seconds", "divided", "multiplied", "counter", "zero", "constant"],
)
def test_timer_replaces_unusable_stamps_with_receive_times(stamps):
    frames, warnings = assign_times(stamps)
    assert_clean_clip(frames)
    [warning] = warnings
    assert "receive times are used" in warning


def test_timer_assumes_a_rate_if_receive_times_are_unusable_too():
    frames, warnings = assign_times(INDICES * 0, receive_times=INDICES)
    assert_clean_clip(frames)
    assert "25 Hz is assumed" in warnings[0]


@pytest.mark.parametrize("receive_period_ns", [1, 10**6, SECOND_NS])
def test_timer_keeps_valid_stamps_for_any_receive_times(receive_period_ns):
    frames, warnings = assign_times(STAMPS, receive_times=INDICES * receive_period_ns)
    assert_clean_clip(frames)
    assert warnings == []


@pytest.mark.parametrize("are_images_swapped", [False, True])
@pytest.mark.parametrize(("first_index", "distance"), [(0, 1), (4, 1), (8, 1), (3, 2), (2, 5)])
def test_timer_restores_swapped_pairs(first_index, distance, are_images_swapped):
    order = INDICES.copy()
    order[first_index::10] += distance
    order[first_index + distance :: 10] -= distance
    images = [IMAGES[index] for index in order] if are_images_swapped else IMAGES
    assert_clean_clip(assign_times(STAMPS[order], images)[0])


@pytest.mark.parametrize("outlier", [0, 5 * SECOND_NS, START_STAMP_NS - SECOND_NS, START_STAMP_NS + 3600 * SECOND_NS])
def test_timer_bridges_one_wrong_stamp(outlier):
    assert_clean_clip(assign_times(np.where(INDICES == 30, outlier, STAMPS))[0])


@pytest.mark.parametrize("loop_length", [7, 20, 59])
def test_timer_continues_across_loops(loop_length):
    assert_clean_clip(assign_times(STAMPS[INDICES % loop_length])[0])


def test_timer_drops_duplicated_messages():
    order = INDICES.repeat(2)
    assert_clean_clip(assign_times(STAMPS[order], [IMAGES[index] for index in order], STAMPS[order])[0])


def test_timer_bridges_repeated_stamps_of_different_images():
    assert_clean_clip(assign_times(STAMPS[INDICES // 2 * 2])[0])


@pytest.mark.parametrize(
    "delays_ns",
    [
        np.random.default_rng(0).integers(0, 30_000_000, len(INDICES)),
        np.random.default_rng(0).integers(0, 70_000_000, len(INDICES)),
        (2 - INDICES % 3) * (PERIOD_NS - 2_000_000),
        (3 - INDICES % 4) * (PERIOD_NS - 10_000),
    ],
    ids=["jitter", "jitter with disorder", "bursts of 3", "bursts of 4"],
)
def test_timer_removes_jitter(delays_ns):
    frames, _ = assign_times(STAMPS + delays_ns, receive_times=np.sort(STAMPS + delays_ns))
    intervals = np.diff([frame.time for frame in frames])
    assert intervals[12:] == pytest.approx(0.04, abs=0.012)


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from([1, 1, 1, 2, 3, 40]), min_size=1, max_size=40), st.integers(15_000_000, 200_000_000))
def test_jitter_filter_keeps_times_with_dropped_frames(multiples, period_ns):
    times = np.cumsum([multiple * period_ns for pair in zip(multiples, [1] * 40, strict=False) for multiple in pair])
    jitter_filter = JitterFilter()
    assert [jitter_filter.update(time) for time in times.tolist()] == times.tolist()


TIME_VALUES = (
    st.integers(0, 2 * SECOND_NS)
    | st.integers(-(2**31) * SECOND_NS, 2**31 * SECOND_NS)
    | st.sampled_from([0, START_STAMP_NS])
)


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(TIME_VALUES, TIME_VALUES), min_size=1, max_size=40))
def test_timer_gives_ordered_times_for_any_stamps(stamps_and_receive_times):
    stamps, receive_times = zip(*stamps_and_receive_times, strict=True)
    times = [frame.time for frame in assign_times(stamps, receive_times=receive_times)[0]]
    assert len(times) == len(stamps)
    assert times[0] == 0
    assert all(earlier <= later for earlier, later in pairwise(times))
