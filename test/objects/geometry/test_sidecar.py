"""Serialization and validation of sidecars."""

import json
import os
import time
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flow_recognition.errors import InputError
from flow_recognition.objects.geometry.rays import SweepRays
from flow_recognition.objects.geometry.sidecar import (
    MAX_SIDECAR_BYTES,
    Intrinsics,
    Sidecar,
    Volume,
    read_sidecar,
    write_sidecar,
)
from flow_recognition.teaching.viewpoints.poses import compute_look_at_pose

VOLUME = Volume((0.1, -0.2, 0.3), (0.1, 0.2, 0.3))
POSE = [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, -0.5], [0.0, 0.0, 0.0, 1.0]]
DOCUMENT = {
    "stamps": [0.0, 0.1, 0.2],
    "intrinsics": {"fx": 290.0, "fy": 291.0, "cx": 159.5, "cy": 119.5, "width": 320, "height": 240},
    "poses": [POSE] * 3,
    "volume": {"centre": [0.0, 0.0, 0.0], "size": [0.1, 0.2, 0.3]},
    "view": 7,
    "sweep": "arc_up",
    "table": -0.15,
    "placement": 2,
    "version": 1,
}
MAX_PARSE_CPU_S = 1.0
MAX_PARSE_BYTES = 16 * 2**20
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4) | st.sampled_from([10**400, "1e9"]),
    lambda children: st.lists(children, max_size=4) | st.dictionaries(st.text(max_size=4), children, max_size=3),
    max_leaves=6,
)


def make_sidecar(azimuth_deg, elevation_deg, distance_m):
    azimuth, elevation = np.radians([azimuth_deg, elevation_deg])
    direction = [np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)]
    pose = compute_look_at_pose(VOLUME.centre, direction, distance_m)
    return Sidecar(np.arange(3) / 15, Intrinsics.from_fov(30, 320, 240), np.array([pose] * 3), VOLUME, 7, "arc_up")


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return tmp_path_factory.mktemp("sidecar") / "take 1.é.mp4"


def parse_bytes(clip, content):
    clip.with_suffix(".json").write_bytes(content)
    return read_sidecar(clip)


def check_parser_is_total(clip, content):
    """Assert that `content` gives a usable sidecar or an InputError, within the limits on time and memory."""
    start_s = time.thread_time()
    tracemalloc.start()
    try:
        with suppress(InputError):
            sidecar = parse_bytes(clip, content)
            assert sidecar.optics.distance > 0
            assert np.isfinite(SweepRays(sidecar, 1, (240, 320)).max_parallax_px)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert time.thread_time() - start_s < MAX_PARSE_CPU_S
    assert peak_bytes < MAX_PARSE_BYTES


@pytest.mark.parametrize("seed", range(5))
def test_sidecar_round_trip_is_lossless(seed, clip):
    viewpoint = np.random.default_rng(seed).uniform([-180, -90, 0.1], [180, 90, 3])
    expected = make_sidecar(*viewpoint)
    write_sidecar(clip, expected)
    actual = read_sidecar(clip)
    np.testing.assert_equal(vars(actual), vars(expected))
    assert (*actual.direction, actual.distance) == pytest.approx(viewpoint)
    assert [path.name for path in clip.parent.iterdir()] == ["take 1.é.json"]


def test_write_sidecar_reproduces_documented_format(clip):
    content = json.dumps(DOCUMENT).encode() + b"\n"
    write_sidecar(clip, parse_bytes(clip, content))
    assert clip.with_suffix(".json").read_bytes() == content


def test_missing_sidecar_is_none(tmp_path):
    assert read_sidecar(tmp_path / "clip.mp4") is None


@pytest.mark.parametrize(
    "content",
    [b"", b'{"version": 1, "sta', b"[]", b"null", b"{}", b"\xff\xfe\x00", pytest.param(b"[" * 10**5, id="nested")],
)
def test_other_content_raises_input_error(clip, content):
    with pytest.raises(InputError, match=r"é\.json: is damaged"):
        parse_bytes(clip, content)


def test_oversized_file_raises_input_error(tmp_path):
    (tmp_path / "clip.json").touch()
    os.truncate(tmp_path / "clip.json", MAX_SIDECAR_BYTES + 1)
    with pytest.raises(InputError, match=f"over the limit of {MAX_SIDECAR_BYTES}"):
        read_sidecar(tmp_path / "clip.mp4")


@pytest.mark.parametrize(
    ("changes", "expected_message"),
    [
        ({"version": 2, "poses": "another layout"}, "newer"),
        ({"version": "one"}, "'version' must be numeric"),
        ({"view": 1.5}, "'view' must be an integer, not 1.5"),
        ({"stamps": [0, 1]}, "one 4x4 pose"),
        ({"stamps": [0, 2, 1]}, "strictly increasing"),
        ({"poses": np.full((3, 4, 4), np.nan).tolist()}, "finite"),
        ({"poses": [POSE, POSE, np.transpose(POSE).tolist()]}, "pose 2 must be a row-major rigid transform"),
        ({"poses": [(np.diag([1, -1, 1, 1]) @ POSE).tolist()] * 3}, "pose 0 must be a row-major rigid transform"),
        ({"intrinsics": DOCUMENT["intrinsics"] | {"fx": 0}}, "focal"),
        ({"intrinsics": DOCUMENT["intrinsics"] | {"k1": -0.3}}, "the key 'k1'"),
        ({"volume": {"centre": [0, 0], "size": [1, 1, 1]}}, "three"),
        ({"volume": {"centre": [0, 0, 5000], "size": [1, 1, 1]}}, r"json: distance"),
    ],
)
def test_invalid_value_is_named_in_error(clip, changes, expected_message):
    with pytest.raises(InputError, match=expected_message):
        parse_bytes(clip, json.dumps(DOCUMENT | changes).encode())


@settings(max_examples=150)
@given(data=st.data(), value=JSON_VALUES)
def test_fuzzed_value_gives_sidecar_or_input_error(clip, data, value):
    document = json.loads(json.dumps(DOCUMENT))
    parent = document
    key = data.draw(st.sampled_from(list(document)))
    while isinstance(parent[key], dict | list) and data.draw(st.integers(0, 3)):
        parent = parent[key]
        key = data.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent))))
    parent[key] = value
    check_parser_is_total(clip, json.dumps(document).encode())


@given(start=st.integers(0, 600), deleted_count=st.integers(0, 40), inserted=st.binary(max_size=4))
def test_fuzzed_bytes_give_sidecar_or_input_error(clip, start, deleted_count, inserted):
    content = json.dumps(DOCUMENT).encode()
    check_parser_is_total(clip, content[:start] + inserted + content[start + deleted_count :])
