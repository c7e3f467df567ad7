"""Decode the depth images of REP 118, raw or in the ``compressedDepth`` transport."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.errors import InputError
from flow_recognition.frames.images.ros_encodings import decode_compressed_image, decode_raw_image

_METRES_PER_UNIT = {"16UC1": 0.001, "mono16": 0.001, "32FC1": 1.0}
_SATURATED_MILLIMETRES = 65535
_COMPRESSION_HEADER = struct.Struct("<iff")
"""The format, and the parameters a and b of the quantization: stored value = a / depth + b."""


def is_depth_message(message: Any) -> bool:
    """Return whether an ``Image`` or a ``CompressedImage`` has an encoding that depth can have."""
    return _get_encoding(message) in _METRES_PER_UNIT


def decode_depth_message(message: Any) -> Float32Array:
    """Return the depth along the optical axis in metres, shape (height, width), with NaN where it is unknown.

    Args:
        message: A ``sensor_msgs/Image``, or a ``CompressedImage`` in PNG.

    Raises:
        InputError: The message is not a depth image, or is malformed.
    """
    is_compressed = hasattr(message, "format")
    encoding = _get_encoding(message)
    if encoding not in _METRES_PER_UNIT:
        raise InputError(f"a depth image must be 16UC1 in millimetres or 32FC1 in metres, not {encoding!r}")
    if is_compressed:
        values = _decompress_depth(encoding, message.format, bytes(message.data))
    else:
        values = decode_raw_image(
            encoding, message.width, message.height, message.step, message.is_bigendian, message.data
        )
    max_value = np.inf if encoding == "32FC1" else _SATURATED_MILLIMETRES
    depths = values.astype(np.float32)
    depths[~((values > 0) & (values < max_value))] = np.nan
    depths *= np.float32(_METRES_PER_UNIT[encoding])
    return depths


def encode_depth_millimetres(depth: Float32Array) -> NDArray[np.uint16]:
    """Return the ``16UC1`` pixels of a decoded depth image. A depth beyond their range becomes unknown."""
    millimetres = np.rint(depth * 1000)
    return np.where(millimetres < _SATURATED_MILLIMETRES, millimetres, 0).astype(np.uint16)


def _get_encoding(message: Any) -> str:
    return str(message.format.partition(";")[0].strip() if hasattr(message, "format") else message.encoding)


def _decompress_depth(encoding: str, format: str, data: bytes) -> NDArray[Any]:
    """Return the pixels in the unit of `encoding`, with 0 where they are unknown."""
    has_header = "compressedDepth" in format
    if "rvl" in format:
        raise InputError(f"the format {format!r} is not supported; set the transport's format to png")
    values = decode_compressed_image("png", data[_COMPRESSION_HEADER.size :] if has_header else data)
    # Pillow 10.2 decodes a 16-bit PNG to 32-bit integers.
    if values.dtype not in (np.uint16, np.int32) or (encoding == "32FC1" and not has_header):
        raise InputError(f"the format {format!r} has lost the depth; use the raw or the compressedDepth topic")
    if encoding != "32FC1":
        return values
    _, scale, offset = _COMPRESSION_HEADER.unpack_from(data)
    with np.errstate(all="ignore"):
        return np.where(values > 0, np.float32(scale) / (values - np.float32(offset)), np.float32(0))
