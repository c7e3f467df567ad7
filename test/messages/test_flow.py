import struct
import tracemalloc
from contextlib import suppress
from dataclasses import fields, replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from flow_recognition.errors import InputError
from flow_recognition.flow.field import FlowField
from flow_recognition.messages.factory import LARGE_MESSAGE_BYTES
from flow_recognition.messages.flow import make_flow_message, make_mask_message, read_flow
from flow_recognition.messages.images import make_image_message
from flow_recognition.settings import FlowSettings, get_setting_spec

LIMITS = {setting.name: get_setting_spec(setting).limits for setting in fields(FlowSettings)}
VECTORS = np.arange(24, dtype=np.int16).reshape(3, 4, 2) * (np.arange(4) > 0)[:, None].astype(np.int16)
FIELD = FlowField(2.0, 0.04, (640, 480), 4, (10, 20), VECTORS, np.zeros((3, 4), np.uint8))


def make_plain_message(_type_name, **fields):
    return SimpleNamespace(**fields)


def create_messages(field, settings=None):
    return make_flow_message(make_plain_message, None, field, settings or FlowSettings()), make_mask_message(
        make_plain_message, None, field
    )


@st.composite
def draw_measurement(draw):
    """Draw a flow field and its settings. Every setting varies, so one that is not encoded fails the round trip."""
    strategies = {int: st.integers, float: st.floats}
    setting_values = {}
    for setting in fields(FlowSettings):
        strategy = strategies[setting.type](*LIMITS[setting.name])
        setting_values[setting.name] = draw(strategy)
    settings = FlowSettings(**setting_values)
    cell = draw(st.integers(4, 200))
    grid = draw(st.tuples(st.integers(4, 32), st.integers(4, 32)))
    size = tuple(cells * cell + draw(st.integers(0, cell - 1)) for cells in grid)
    origin = tuple(draw(st.integers(0, cells - 1)) for cells in grid)
    columns, rows = (draw(st.integers(0, cells - first)) for cells, first in zip(grid, origin, strict=True))
    interval = draw(st.just(0.0) | st.floats(1e-6, settings.max_gap))
    vectors = draw(arrays(np.int16, (rows, columns, 2)))
    mask = draw(arrays(np.uint8, (rows, columns), elements=st.sampled_from([0, 255])))
    silhouette = draw(arrays(np.uint8, (2 * grid[1], 2 * grid[0]), elements=st.sampled_from([0, 255])))
    segmentation_masks = (silhouette, silhouette & silhouette[::-1]) if silhouette.any() else ()
    field = FlowField(1.5, interval, size, cell, origin, vectors, mask, *segmentation_masks)
    return field, settings


@given(draw_measurement())
def test_flow_messages_round_trip_field_and_settings(measurement):
    field, settings = measurement
    decoded_field, decoded_settings = read_flow(*create_messages(field, settings), field.time)
    assert decoded_settings == settings
    for attribute in fields(FlowField):
        np.testing.assert_array_equal(
            getattr(decoded_field, attribute.name), getattr(field, attribute.name), strict=True
        )


def test_flow_message_has_documented_layout():
    flow, mask = create_messages(FIELD, FlowSettings(cells=20_000, noise=2.0, max_gap=0.5))
    expected = b"FLOW", 1, 640, 480, 4, 10, 20, 4, 3, 20_000, 0.04, 2.0, 0.5
    assert struct.unpack_from("<4s8HI3d", flow.data) == expected
    assert struct.unpack_from("<6f", flow.data, 48) == (1, 0, 0, 0, 1, 0)
    assert (flow.encoding, flow.width, flow.height) == ("16SC2", 18, 4)
    np.testing.assert_array_equal(flow.data.view("<i2").reshape(4, 18, 2)[1:, :4], VECTORS)
    assert (mask.encoding, mask.width, mask.height) == ("mono8", 320, 240)


def test_flow_message_round_trips_ego_motion():
    camera = np.array([[1.01, 0.002, -3.25], [-0.002, 1.01, 0.5]], np.float32)
    decoded_field, _ = read_flow(*create_messages(replace(FIELD, camera=camera), FlowSettings()), FIELD.time)
    np.testing.assert_array_equal(decoded_field.camera, camera, strict=True)


@pytest.mark.parametrize("value", [0, np.nan])
def test_read_flow_rejects_implausible_ego_motion(value):
    field = replace(FIELD, camera=np.full((2, 3), value, np.float32))
    with pytest.raises(InputError, match=r"ego-motion .* is implausible"):
        read_flow(*create_messages(field), FIELD.time)


def test_mask_message_has_documented_levels():
    cell_mask = np.zeros((3, 4), np.uint8)
    cell_mask[0, 0] = 255
    silhouette = np.zeros((240, 320), np.uint8)
    silhouette[40:42, 21:23] = 255
    subject = silhouette.copy()
    subject[41] = 0
    _, mask = create_messages(replace(FIELD, mask=cell_mask, silhouette=silhouette, subject=subject))
    pixels = mask.data.reshape(240, 320)
    assert pixels[40:42, 20:24].tolist() == [[64, 255, 191, 0], [64, 223, 159, 0]]
    np.testing.assert_array_equal(pixels >= 128, silhouette > 0)


def test_largest_field_is_below_large_message_size():
    """Flow and mask both take four bytes a cell."""
    assert 4 * LIMITS["cells"][1] + 4 * 8192 < LARGE_MESSAGE_BYTES


def test_read_flow_without_mask_marks_nonzero_vectors_as_moving():
    field, _ = read_flow(create_messages(FIELD)[0], None, 0.0)
    assert field.silhouette is None
    assert field.mask.tolist() == [[0, 255, 255, 255]] * 3


@pytest.mark.parametrize(
    ("overrides", "expected_error"),
    [
        ({"encoding": "32FC2"}, "32FC2"),
        ({"is_bigendian": 1}, "little-endian"),
        ({"data": b"FLOW"}, "truncated"),
        ({"step": 8}, "truncated"),
        ({"height": 2}, "does not fit"),
        ({"height": 0}, "no row of flow metadata"),
        (
            vars(make_image_message(make_plain_message, None, np.ones((30, 40, 2), np.int16), "16SC2")),
            "no row of flow metadata",
        ),
    ],
)
def test_read_flow_rejects_foreign_or_truncated_message(overrides, expected_error):
    flow, mask = create_messages(FIELD)
    vars(flow).update(overrides)
    with pytest.raises(InputError, match=expected_error):
        read_flow(flow, mask, 0.0)


@pytest.mark.parametrize(
    "overrides", [{"interval": float("nan")}, {"interval": -1.0}, {"cell": 0}, {"cell": 1}, {"origin": (158, 0)}]
)
def test_read_flow_rejects_invalid_metadata(overrides):
    with pytest.raises(InputError, match="flow field"):
        read_flow(make_flow_message(make_plain_message, None, replace(FIELD, **overrides), FlowSettings()), None, 0.0)


def test_read_flow_rejects_mask_of_another_grid():
    flow, _ = create_messages(FIELD)
    with pytest.raises(InputError, match="mask is 160x120, but the flow needs 320x240"):
        read_flow(flow, create_messages(replace(FIELD, cell=8))[1], 0.0)


def test_read_flow_rejects_newer_version():
    flow, _ = create_messages(FIELD)
    flow.data[4] = 2
    with pytest.raises(InputError, match="version 2"):
        read_flow(flow, None, 0.0)


@given(st.dictionaries(st.integers(0, 47), st.integers(0, 255), min_size=1, max_size=4))
def test_corrupted_metadata_gives_valid_field_or_input_error(changed_bytes):
    flow, _ = create_messages(FIELD)
    flow.data[list(changed_bytes)] = list(changed_bytes.values())
    with suppress(InputError):
        field, _ = read_flow(flow, None, 0.0)
        assert field.to_dense_flow().shape == (*field.grid_shape, 2)
        assert 0 <= field.interval <= LIMITS["max_gap"][1]


DIMENSIONS = st.integers(0, 400) | st.sampled_from([2**16, 2**31, 2**32 - 1])
IMAGE_FIELDS = st.dictionaries(st.sampled_from(["width", "height", "step"]), DIMENSIONS, max_size=3)


@hypothesis_settings(max_examples=300, derandomize=True, deadline=1000, database=None)
@given(
    changed_words=st.dictionaries(st.integers(0, 35), st.integers(0, 40) | st.integers(0, 2**16 - 1), max_size=4),
    flow_fields=st.just({}) | IMAGE_FIELDS,
    mask_fields=st.just({}) | IMAGE_FIELDS,
    length=st.none() | st.integers(0, 300),
)
def test_fuzzed_messages_give_a_field_or_input_error(changed_words, flow_fields, mask_fields, length):
    flow, mask = create_messages(FIELD)
    flow.data.view("<u2")[list(changed_words)] = list(changed_words.values())
    vars(flow).update(flow_fields, data=flow.data[:length])
    vars(mask).update(mask_fields)
    tracemalloc.start()
    try:
        for optional_mask in (None, mask):
            with suppress(InputError):
                field, _ = read_flow(flow, optional_mask, 0.0)
                assert np.isfinite(field.to_dense_flow()).all()
                assert field.to_dense_mask().shape == field.grid_shape
        assert tracemalloc.get_traced_memory()[1] < 20 * 2**20
    finally:
        tracemalloc.stop()
