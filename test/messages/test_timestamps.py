from contextlib import suppress
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flow_recognition.errors import InputError
from flow_recognition.messages.timestamps import (
    SECOND_NS,
    StampConverter,
    StampRepair,
    convert_stamp_to_ns,
    make_stamp_message,
)

DAY_NS = 86_400 * SECOND_NS
DATE_MS = 1_700_000_000_000
FIRST_SEND_TIME_MS = 1_800_000_000_000
STAMPS_NS = st.integers(DAY_NS, 2**31 * SECOND_NS - DAY_NS)


def create_stamp(nanoseconds):
    return make_stamp_message(lambda _type_name, **fields: SimpleNamespace(**fields), nanoseconds)


@given(STAMPS_NS)
def test_stamp_message_round_trips_nanoseconds(nanoseconds):
    assert convert_stamp_to_ns(create_stamp(nanoseconds)) == nanoseconds


@given(STAMPS_NS, st.integers(-DAY_NS, DAY_NS))
def test_stamp_converter_round_trips_at_any_origin(origin_ns, elapsed_ns):
    converter = StampConverter()
    assert converter.to_seconds(create_stamp(origin_ns)) == 0
    assert converter.to_seconds(create_stamp(origin_ns + elapsed_ns)) == elapsed_ns / SECOND_NS
    assert converter.to_nanoseconds(elapsed_ns / SECOND_NS) == origin_ns + elapsed_ns


def test_stamp_converter_clamps_stamps_to_zero():
    converter = StampConverter()
    converter.to_seconds(create_stamp(SECOND_NS))
    assert converter.to_nanoseconds(-2.0) == 0


@pytest.mark.parametrize(
    ("stamps_ms", "send_interval_ms", "expected_stamps_ms"),
    [
        ([0, 40, 80], 40, [0, 40, 80]),
        ([0, 40, 40, 120, 80, 160], 40, [0, 40, None, 120, None, 160]),
        ([DATE_MS, 0, DATE_MS + 80], 40, [DATE_MS, None, DATE_MS + 80]),
        ([900, 940, 0, 40], 40, [900, 940, 0, 40]),
        ([0, 40, 80, 120, 0, 40, 80, 120], 40, [0, 40, 80, 120, None, None, 80, 120]),
        ([0, 0, 0, 0, 0, 500], 40, [0, None, None, FIRST_SEND_TIME_MS + 120, FIRST_SEND_TIME_MS + 160, 500]),
        ([7, 7, 7, 7, 7], 2000, [7, 7, 7, 7, 7]),
    ],
    ids=["increasing", "out of order", "missing", "loop", "short loop", "constant", "republished"],
)
def test_stamp_repair_accepts_skips_or_replaces_stamps(stamps_ms, send_interval_ms, expected_stamps_ms):
    repair = StampRepair()

    def select_stamp_ms(index, stamp_ms):
        send_time_ms = FIRST_SEND_TIME_MS + index * send_interval_ms
        try:
            return repair.select_stamp(stamp_ms * 10**6, send_time_ms * 10**6) // 10**6
        except InputError:
            return None

    assert [select_stamp_ms(index, stamp_ms) for index, stamp_ms in enumerate(stamps_ms)] == expected_stamps_ms


@pytest.mark.parametrize(
    "corrupt_stamp",
    [
        lambda stamp: stamp // SECOND_NS * SECOND_NS + stamp % SECOND_NS // 10**6,
        lambda stamp: stamp // SECOND_NS * SECOND_NS + stamp % SECOND_NS // 10**3,
        lambda stamp: stamp // SECOND_NS * SECOND_NS,
        lambda stamp: stamp // 1000,
        lambda stamp: stamp % DAY_NS * 1000,
    ],
    ids=["milliseconds", "microseconds", "whole seconds", "divided by 1000", "multiplied by 1000"],
)
def test_stamp_repair_replaces_stamps_in_wrong_units_with_send_times(corrupt_stamp):
    repair = StampRepair()
    send_times = [DATE_MS * 10**6 + index * 40 * 10**6 for index in range(80)]
    selected_stamps = []
    for send_time in send_times:
        with suppress(InputError):
            selected_stamps.append(repair.select_stamp(corrupt_stamp(send_time), send_time))
    assert selected_stamps[-77:] == send_times[3:]
    assert repair.fault


@pytest.mark.parametrize("playback_rate", [0.05, 1, 50])
def test_stamp_repair_keeps_stamps_at_any_playback_rate(playback_rate):
    repair = StampRepair()
    stamps = [DAY_NS + index * 40 * 10**6 for index in range(30)]
    assert [repair.select_stamp(stamp, round(stamp / playback_rate)) for stamp in stamps] == stamps
