"""The `flow/appearance` message."""

import struct
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from flow_recognition.errors import InputError
from flow_recognition.flow.field import FlowField
from flow_recognition.messages.flow import make_appearance_message, make_flow_message, make_mask_message, read_flow
from flow_recognition.settings import FlowSettings

STATIC_FIELD = FlowField.create_empty(2.0, 0.04, (640, 480), 4)
BLOCK_VALUES = np.arange(-30, 30, dtype=np.int8).reshape(3, 4, 5)
APPEARANCE = np.pad(BLOCK_VALUES, ((20, 37), (10, 66), (0, 0)))
FIELD = replace(STATIC_FIELD, appearance=APPEARANCE)


def make_plain_message(_type_name, **fields):
    return SimpleNamespace(**fields)


def encode_appearance(field):
    return make_appearance_message(make_plain_message, None, field)


def decode_appearance(message, field=FIELD):
    flow = make_flow_message(make_plain_message, None, field, FlowSettings())
    decoded_field, _ = read_flow(flow, None, field.time, message)
    return decoded_field.appearance


@st.composite
def draw_field(draw):
    size = draw(st.tuples(st.integers(16, 100), st.integers(16, 100)))
    field = FlowField.create_empty(2.0, 0.04, size, draw(st.integers(2, 16)))
    appearance = draw(arrays(np.int8, (*field.block_shape, 5), fill=st.sampled_from([0, -128])))
    return replace(field, appearance=appearance)


@given(draw_field())
def test_appearance_round_trips_exactly(field):
    decoded_appearance = decode_appearance(encode_appearance(field), field)
    np.testing.assert_array_equal(decoded_appearance, field.appearance, strict=True)


@pytest.mark.parametrize("appearance", [None, np.zeros_like(APPEARANCE)], ids=["none", "zeros"])
def test_empty_appearance_round_trips_in_metadata_alone(appearance):
    message = encode_appearance(replace(FIELD, appearance=appearance))
    assert len(message.data) == 18
    np.testing.assert_array_equal(decode_appearance(message), appearance, strict=True)


def test_appearance_message_has_documented_layout():
    message = encode_appearance(FIELD)
    assert (message.encoding, message.width, message.height) == ("8SC1", 20, 4)
    assert struct.unpack_from("<4s7H", message.data) == (b"APPR", 1, 80, 60, 10, 20, 4, 3)
    pixels = np.frombuffer(message.data, np.int8).reshape(message.height, message.width)
    np.testing.assert_array_equal(pixels[1:].reshape(3, 4, 5), BLOCK_VALUES)


def test_flow_and_mask_messages_do_not_depend_on_appearance():
    flows = [make_flow_message(make_plain_message, None, field, FlowSettings()) for field in (FIELD, STATIC_FIELD)]
    masks = [make_mask_message(make_plain_message, None, field) for field in (FIELD, STATIC_FIELD)]
    np.testing.assert_array_equal(flows[0].data, flows[1].data)
    np.testing.assert_array_equal(masks[0].data, masks[1].data)


def test_read_flow_without_appearance_message_gives_no_appearance():
    assert decode_appearance(None) is None


def test_read_flow_skips_row_padding_of_appearance():
    message = encode_appearance(FIELD)
    padded_rows = np.pad(message.data.reshape(message.height, message.step), ((0, 0), (0, 4)), constant_values=255)
    vars(message).update(data=padded_rows.tobytes(), step=message.step + 4)
    np.testing.assert_array_equal(decode_appearance(message), APPEARANCE)


@pytest.mark.parametrize(
    ("overrides", "expected_error"),
    [
        ({"encoding": "mono8"}, "8SC1 from flow_node; this is 'mono8'"),
        ({"data": b"APPR"}, "truncated"),
        ({"data": bytes(80)}, "no row of appearance metadata"),
        ({"height": 0}, "no row of appearance metadata"),
        ({"width": 17}, "no row of appearance metadata"),
        ({"width": 19}, "does not fit the 19x4 message"),
        ({"height": 3}, "does not fit the 20x3 message"),
    ],
)
def test_read_flow_rejects_foreign_or_truncated_appearance(overrides, expected_error):
    message = encode_appearance(FIELD)
    vars(message).update(overrides)
    with pytest.raises(InputError, match=expected_error):
        decode_appearance(message)


@pytest.mark.parametrize(
    ("byte_offset", "value", "expected_error"),
    [
        (4, 2, "appearance encoding is version 2"),
        (6, 40, "grid is 40x60 blocks, but the flow needs 80x60"),
        (10, 77, "4x3 rectangle at column 77, row 20 does not fit its 80x60 grid"),
        (12, 58, "4x3 rectangle at column 10, row 58 does not fit its 80x60 grid"),
    ],
)
def test_read_flow_rejects_invalid_appearance_metadata(byte_offset, value, expected_error):
    message = encode_appearance(FIELD)
    struct.pack_into("<H", message.data, byte_offset, value)
    with pytest.raises(InputError, match=expected_error):
        decode_appearance(message)


@given(st.dictionaries(st.integers(2, 8), st.integers(0, 4) | st.integers(0, 2**16 - 1), min_size=1, max_size=4))
def test_corrupted_appearance_metadata_gives_valid_array_or_input_error(changed_words):
    message = encode_appearance(FIELD)
    message.data.view("<u2")[list(changed_words)] = list(changed_words.values())
    with suppress(InputError):
        assert decode_appearance(message).shape == APPEARANCE.shape
