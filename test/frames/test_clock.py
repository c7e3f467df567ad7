from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flow_recognition.frames.clock import NANOSECONDS_PER_SECOND, FrameClock, sort_stamps


@pytest.mark.parametrize(
    ("stamps", "expected_times"),
    [
        ([50, 52, 57], [0, 2, 7]),
        ([50, 52, 10, 12], [0, 2, 3, 5]),
        ([50, 50, 52, 52], [0, 1, 2, 3]),
        ([None, 50, None, 54], [0, 1, 2, 5]),
    ],
)
def test_clock_extrapolates_over_unusable_stamps(stamps, expected_times):
    clock = FrameClock()
    stamps_ns = [None if stamp is None else stamp * NANOSECONDS_PER_SECOND for stamp in stamps]
    times = [clock.advance(stamp_ns, NANOSECONDS_PER_SECOND) for stamp_ns in stamps_ns]
    assert times == expected_times


@settings(derandomize=True, database=None)
@given(st.lists(st.tuples(st.none() | st.integers(0, 10**12), st.integers(-5, 10**9)), min_size=1))
def test_clock_increases_from_zero_for_any_stamps(stamps_and_steps):
    clock = FrameClock()
    times = [clock.advance(stamp_ns, step_ns) for stamp_ns, step_ns in stamps_and_steps]
    assert times[0] == 0
    assert all(earlier < later for earlier, later in pairwise(times))


def test_sort_stamps_keeps_item_order():
    assert list(sort_stamps(zip([1, 3, 4, 2], "abcd", strict=True), 2)) == [(1, "a"), (2, "b"), (3, "c"), (4, "d")]
