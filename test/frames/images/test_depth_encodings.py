import struct
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from flow_recognition import InputError
from flow_recognition.frames.images.depth_encodings import decode_depth_message, encode_depth_millimetres


def tile_row(values, dtype):
    return np.tile(np.array(values, dtype), (16, 4))


def make_raw_message(pixels, encoding):
    is_bigendian = pixels.dtype.byteorder == ">"
    fields = {"width": 16, "height": 16, "step": pixels[0].nbytes, "is_bigendian": is_bigendian}
    return SimpleNamespace(encoding=encoding, data=pixels.tobytes(), **fields)


def make_compressed_message(pixels, format, header):
    return SimpleNamespace(format=format, data=header + cv2.imencode(".png", pixels)[1].tobytes())


@pytest.mark.parametrize(
    "message",
    [
        make_raw_message(tile_row([500, 4000, 0, 65535], "<u2"), "16UC1"),
        make_raw_message(tile_row([500, 4000, 0, 0], ">u2"), "16UC1"),
        make_raw_message(tile_row([0.5, 4, np.nan, np.inf], "<f4"), "32FC1"),
        make_raw_message(tile_row([0.5, 4, 0, -np.inf], "<f4"), "32FC1"),
        make_compressed_message(tile_row([500, 4000, 0, 0], "u2"), "16UC1; compressedDepth png", bytes(12)),
        make_compressed_message(tile_row([500, 4000, 0, 0], "u2"), "16UC1; png compressed ", b""),
        make_compressed_message(
            tile_row([19191, 1516, 0, 0], "u2"), "32FC1; compressedDepth", struct.pack("<iff", 0, 10100, -1009)
        ),
    ],
)
def test_decode_gives_metres_and_nan(message):
    assert decode_depth_message(message)[0, :4] == pytest.approx([0.5, 4, np.nan, np.nan], nan_ok=True)


@pytest.mark.parametrize(
    ("message", "expected_message"),
    [
        (make_raw_message(tile_row([1, 2, 3, 4], "u1"), "mono8"), "16UC1 in millimetres or 32FC1"),
        (make_compressed_message(tile_row([1, 2, 3, 4], "u1"), "16UC1; jpeg compressed", b""), "has lost the depth"),
        (SimpleNamespace(format="16UC1; compressedDepth rvl", data=bytes(40)), "format to png"),
        (SimpleNamespace(format="32FC1; compressedDepth png", data=bytes(5)), "the compressed image"),
    ],
)
def test_decode_rejects_unusable_message(message, expected_message):
    with pytest.raises(InputError, match=expected_message):
        decode_depth_message(message)


def test_encode_marks_unknown_and_distant_pixels():
    assert encode_depth_millimetres(np.float32([1.234, np.nan, 70])).tolist() == [1234, 0, 0]
