import tracemalloc
from contextlib import suppress

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flow_recognition.errors import InputError
from flow_recognition.frames.frame import MAX_SIDE_PX
from flow_recognition.frames.images.ros_encodings import ENCODINGS, decode_compressed_image, decode_raw_image
from flow_recognition.frames.intensity import IntensityScaler


def create_uniform_rows(encoding, width, height, red, green, blue):
    """Return the rows of a uniformly colored image, in the layout that `encoding` names."""
    channel_values = {"r": red, "g": green, "b": blue, "a": 255, "y": round(0.299 * red + 0.587 * green + 0.114 * blue)}
    name = {"8UC1": "mono", "8UC3": "bgr", "8UC4": "bgra", "yuv422": "uyvy", "yuv422_yuy2": "yuyv"}.get(encoding)
    name = name or encoding.removesuffix("16").removesuffix("8")
    if name.startswith("bayer"):
        return np.tile(
            np.reshape([channel_values[channel] for channel in name[-4:]], (2, 2)), (height // 2, width // 2)
        )
    if name.startswith("nv"):
        return np.vstack([np.full((height, width), channel_values["y"]), np.full((height // 2, width), 9)])
    channel_order = {"mono": "y", "uyvy": "uy", "yuyv": "yu"}.get(name, name)
    return np.tile([channel_values.get(channel, 9) for channel in channel_order], (height, width))


@pytest.mark.parametrize("encoding", ENCODINGS)
@settings(max_examples=8, derandomize=True, deadline=None, database=None)
@given(st.tuples(*[st.integers(0, 255)] * 3), st.integers(8, 20), st.integers(0, 5), st.booleans())
def test_decode_raw_image_gives_same_gray_for_every_encoding(encoding, color, half_width, padding, is_bigendian):
    rows = create_uniform_rows(encoding, 2 * half_width, 16, *color)
    if encoding.endswith("16"):
        rows = (rows * 256 + 128).astype(">u2" if is_bigendian else "<u2").view(np.uint8)
    rows = np.pad(rows.astype(np.uint8), ((0, 0), (0, padding)), constant_values=77)
    gray = decode_raw_image(encoding, 2 * half_width, 16, rows.shape[1], is_bigendian, rows.tobytes())
    is_16_bit = encoding.endswith("16")
    assert (gray.shape, gray.dtype) == ((16, 2 * half_width), np.uint16 if is_16_bit else np.uint8)
    assert gray.flags.writeable
    np.testing.assert_allclose(gray / 256 if is_16_bit else gray, np.dot(color, [0.299, 0.587, 0.114]), atol=1.5)


@pytest.mark.parametrize(
    ("encoding", "width", "step", "data_length", "expected_error"),
    [
        ("16SC2", 16, 64, 1024, "not one of mono8"),
        ("rgb8", 16, 48, 832, "step 48 x height 16 is 768 bytes, but data has 832"),
        ("cmyk", 16, 64, 1024, "not one of mono8"),
        ("rgb8", 16, 16, 768, "step"),
        ("mono8", 16, 16, 0, "truncated"),
        ("nv12", 16, 16, 256, "truncated"),
        ("mono8", 15, 15, 240, "from 16 to 8192"),
        ("mono8", 8193, 8193, 0, "from 16 to 8192"),
    ],
)
def test_decode_raw_image_rejects_malformed_messages(encoding, width, step, data_length, expected_error):
    with pytest.raises(InputError, match=expected_error):
        decode_raw_image(encoding, width, 16, step, False, bytes(data_length))


@pytest.mark.parametrize(("format", "suffix"), [("rgb8; jpeg compressed bgr8", ".jpg"), ("png", ".png")])
def test_decode_compressed_accepts_only_intact_intensity_images(format, suffix):
    data = cv2.imencode(suffix, np.full((16, 24, 3), (200, 90, 30), np.uint8))[1].tobytes()
    np.testing.assert_allclose(decode_compressed_image(format, data), np.full((16, 24), 85), atol=1)
    with pytest.raises(InputError, match="bytes is damaged or truncated"):
        decode_compressed_image(format, data[:-30])
    with pytest.raises(InputError, match="is not an image"):
        decode_compressed_image(format, b"")
    with pytest.raises(InputError, match="depth"):
        decode_compressed_image("16UC1; compressedDepth png", data)


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_decode_compressed_reports_cut_header_as_truncated(suffix):
    data = cv2.imencode(suffix, np.zeros((16, 24), np.uint8))[1].tobytes()
    for byte_count in range(8, 48):
        with pytest.raises(InputError, match=f"{byte_count} bytes is damaged or truncated"):
            decode_compressed_image(suffix[1:], data[:byte_count])


def test_decode_compressed_demosaics_bayer_image():
    data = cv2.imencode(".png", create_uniform_rows("bayer_rggb8", 16, 16, 30, 90, 200).astype(np.uint8))[1].tobytes()
    np.testing.assert_allclose(decode_compressed_image("bayer_rggb8; png compressed ", data), 85, atol=1)


@pytest.mark.parametrize(
    "format",
    ["bayer_rggb8; png compressed mono8", "bayer_grbg16; png compressed mono16", "bayer_bggr8; png compressed bgr8"],
)
def test_decode_compressed_does_not_demosaic_twice(format):
    image = np.random.default_rng(0).integers(0, 256, (16, 16), np.uint8)
    np.testing.assert_array_equal(decode_compressed_image(format, cv2.imencode(".png", image)[1]), image)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pnm"])
@pytest.mark.parametrize("channel_count", [1, 3])
def test_decode_compressed_keeps_16_bits(suffix, channel_count):
    image = np.arange(1024, dtype=np.uint16).reshape(32, 32)
    data = cv2.imencode(suffix, np.dstack([image] * channel_count))[1]
    np.testing.assert_allclose(decode_compressed_image(suffix[1:], data).astype(int), image, atol=1)


@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize(
    ("encoding", "sample_type"), [("16UC1", "u2"), ("16SC3", "i2"), ("32FC1", "f4"), ("32SC1", "i4"), ("64FC4", "f8")]
)
def test_decode_raw_image_reads_opencv_types(encoding, sample_type, byte_order):
    image = np.arange(256).reshape(16, 16) * 4
    pixels = np.dstack([image] * int(encoding[-1])).astype(byte_order + sample_type)
    decoded = decode_raw_image(encoding, 16, 16, pixels[0].nbytes, byte_order == ">", pixels.tobytes())
    np.testing.assert_allclose(decoded, image, atol=0.01)


def test_decode_raw_image_accepts_nv12_step_that_includes_chroma():
    data = bytes(range(256)) + bytes(128)
    np.testing.assert_array_equal(decode_raw_image("nv12", 16, 16, 24, False, data).ravel(), np.arange(256))


@settings(max_examples=200, derandomize=True, deadline=1000, database=None)
@given(
    encoding=st.sampled_from([*ENCODINGS, "16UC1", "16SC1", "32FC1", "32FC3", "64FC1", "64FC3", "32SC4", ""]),
    size=st.tuples(*[st.integers(15, 24) | st.just(2**32 - 1)] * 2),
    step=st.integers(0, 600) | st.just(2**32 - 1),
    row_factor=st.sampled_from([1, 1, 1.5, 0.9]),
    is_bigendian=st.booleans(),
)
def test_random_image_message_gives_image_or_input_error(encoding, size, step, row_factor, is_bigendian):
    width, height = size
    data = np.random.default_rng(step).bytes(min(int(step * height * row_factor), 30_000))
    with suppress(InputError):
        image = IntensityScaler().convert(decode_raw_image(encoding, width, height, step, is_bigendian, data))
        assert image.shape == (height, width)
        assert image.dtype == np.uint8


@settings(max_examples=150, derandomize=True, deadline=2000, database=None)
@given(
    suffix=st.sampled_from([".jpg", ".png", ".tif", ".bmp", ".pgm", ".webp"]),
    changed_bytes=st.dictionaries(st.integers(0, 400), st.integers(0, 255), max_size=4),
    length=st.none() | st.integers(0, 400),
)
def test_corrupted_image_file_gives_image_or_input_error(suffix, changed_bytes, length):
    data = cv2.imencode(suffix, np.random.default_rng(0).integers(0, 256, (16, 16), np.uint8))[1].ravel()
    for offset, value in changed_bytes.items():
        data[offset % len(data)] = value
    tracemalloc.start()
    try:
        with suppress(InputError):
            assert decode_compressed_image(suffix[1:], data[:length]).ndim == 2
        assert tracemalloc.get_traced_memory()[1] < 4 * MAX_SIDE_PX**2
    finally:
        tracemalloc.stop()
