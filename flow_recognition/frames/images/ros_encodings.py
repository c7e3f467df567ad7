"""Decode the fields of a ROS image message to a grayscale image, with the values of ``cv_bridge``, and to BGR."""

import re
from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.errors import InputError
from flow_recognition.frames.color import ColorDecoder, convert_ycbcr_to_bgr
from flow_recognition.frames.frame import check_frame_size
from flow_recognition.frames.intensity import GrayImage

ByteBuffer = bytes | bytearray | memoryview | NDArray[np.uint8]


class _PixelLayout(NamedTuple):
    """How an encoding stores its pixels.

    Attributes:
        channels: Samples per pixel.
        gray_conversion: The code for `cv2.cvtColor`, or None if the first channel is the gray value.
        sample_type: The NumPy type code of a sample, without byte order.
        has_chroma_plane: Whether a plane of half the size follows the luma plane.
        chroma_offsets: For YUV, the byte offsets of the first Cb and the first Cr sample in a row.
    """

    channels: int
    gray_conversion: int | None
    sample_type: str = "u1"
    has_chroma_plane: bool = False
    chroma_offsets: tuple[int, int] | None = None


# ROS names a Bayer pattern by its first two rows, OpenCV by the second row from the second column.
_BAYER_CONVERSIONS = {
    "bayer_rggb": cv2.COLOR_BayerBG2GRAY,
    "bayer_bggr": cv2.COLOR_BayerRG2GRAY,
    "bayer_gbrg": cv2.COLOR_BayerGR2GRAY,
    "bayer_grbg": cv2.COLOR_BayerGB2GRAY,
}
# The conversion to BGR for each conversion to gray. BGR itself needs none.
_BGR_CONVERSIONS: dict[int | None, int] = {
    cv2.COLOR_RGB2GRAY: cv2.COLOR_RGB2BGR,
    cv2.COLOR_RGBA2GRAY: cv2.COLOR_RGBA2BGR,
    cv2.COLOR_BGRA2GRAY: cv2.COLOR_BGRA2BGR,
    cv2.COLOR_BayerBG2GRAY: cv2.COLOR_BayerBG2BGR,
    cv2.COLOR_BayerRG2GRAY: cv2.COLOR_BayerRG2BGR,
    cv2.COLOR_BayerGR2GRAY: cv2.COLOR_BayerGR2BGR,
    cv2.COLOR_BayerGB2GRAY: cv2.COLOR_BayerGB2BGR,
}
_COLOR_LAYOUTS = {
    "mono": _PixelLayout(1, None),
    "rgb": _PixelLayout(3, cv2.COLOR_RGB2GRAY),
    "bgr": _PixelLayout(3, cv2.COLOR_BGR2GRAY),
    "rgba": _PixelLayout(4, cv2.COLOR_RGBA2GRAY),
    "bgra": _PixelLayout(4, cv2.COLOR_BGRA2GRAY),
    **{name: _PixelLayout(1, conversion) for name, conversion in _BAYER_CONVERSIONS.items()},
}
ENCODINGS = {
    **{f"{name}8": layout for name, layout in _COLOR_LAYOUTS.items()},
    **{f"{name}16": layout._replace(sample_type="u2") for name, layout in _COLOR_LAYOUTS.items()},
    **dict.fromkeys(("yuv422", "uyvy"), _PixelLayout(2, cv2.COLOR_YUV2GRAY_UYVY, chroma_offsets=(0, 2))),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), _PixelLayout(2, cv2.COLOR_YUV2GRAY_YUY2, chroma_offsets=(1, 3))),
    "nv12": _PixelLayout(1, None, has_chroma_plane=True, chroma_offsets=(0, 1)),
    "nv21": _PixelLayout(1, None, has_chroma_plane=True, chroma_offsets=(1, 0)),
    "8UC1": _COLOR_LAYOUTS["mono"],
    "8UC3": _COLOR_LAYOUTS["bgr"],
    "8UC4": _COLOR_LAYOUTS["bgra"],
}

# OpenCV's type names, such as 16UC1, do not say what the channels mean. They are read in OpenCV's channel order.
_GENERIC_ENCODING = re.compile(r"(8S|16U|16S|32S|32F|64F)C([134])")
_GENERIC_SAMPLE_TYPES = {"8S": "i1", "16U": "u2", "16S": "i2", "32S": "i4", "32F": "f4", "64F": "f8"}
_GENERIC_COLOR_NAMES = {"1": "mono", "3": "bgr", "4": "bgra"}
_COLOR_CONVERSION_TYPES = (np.uint8, np.uint16, np.float32)  # What `cv2.cvtColor` accepts.


def decode_raw_image(
    encoding: str, width: int, height: int, step: int, is_bigendian: int, data: ByteBuffer
) -> GrayImage:
    """Decode the fields of a ``sensor_msgs/Image``.

    Returns:
        A (height, width) array at the encoding's full bit depth, which shares no memory with `data`.

    Raises:
        InputError: The encoding is unknown, or the size, the step and the length of `data` are inconsistent.
    """
    layout = _find_layout(encoding)
    rows = _read_rows(encoding, width, height, step, data)
    pixels = _read_pixels(rows[:height], layout, is_bigendian)
    if layout.gray_conversion is None:
        return pixels[..., 0].astype(layout.sample_type)
    return cv2.cvtColor(_cast_for_opencv(pixels, layout), layout.gray_conversion)


def create_raw_color_decoder(
    encoding: str, width: int, height: int, step: int, is_bigendian: int, data: ByteBuffer
) -> ColorDecoder | None:
    """Return the decoder of the BGR counterpart of `decode_raw_image`, or None for a monochrome encoding."""
    layout = _find_layout(encoding)
    if layout.gray_conversion is None and not layout.has_chroma_plane:
        return None
    rows = _read_rows(encoding, width, height, step, data)
    return partial(_decode_raw_color, rows.copy(), height, layout, is_bigendian)


def _decode_raw_color(
    rows: NDArray[np.uint8], height: int, layout: _PixelLayout, is_bigendian: int
) -> NDArray[Any] | None:
    if layout.chroma_offsets is None:
        pixels = _cast_for_opencv(_read_pixels(rows, layout, is_bigendian), layout)
        conversion = _BGR_CONVERSIONS.get(layout.gray_conversion)
        return pixels if conversion is None else cv2.cvtColor(pixels, conversion)
    cb_offset, cr_offset = layout.chroma_offsets
    if layout.has_chroma_plane:
        return convert_ycbcr_to_bgr(rows[:height], rows[height:, cb_offset::2], rows[height:, cr_offset::2])
    luma_offset = 1 - cb_offset
    return convert_ycbcr_to_bgr(rows[:, luma_offset::2], rows[:, cb_offset::4], rows[:, cr_offset::4])


def _read_rows(encoding: str, width: int, height: int, step: int, data: ByteBuffer) -> NDArray[np.uint8]:
    """Return a view of the bytes of every row, including those of a chroma plane, without their padding."""
    layout = _find_layout(encoding)
    check_frame_size(width, height)
    row_bytes = width * layout.channels * np.dtype(layout.sample_type).itemsize
    if step < row_bytes:
        raise InputError(f"a row of {width} {encoding} pixels takes {row_bytes} bytes, but the image's step is {step}")
    buffer = np.frombuffer(data, np.uint8)
    if layout.has_chroma_plane and 2 * step == 3 * width and buffer.size == step * height:
        step = width  # Some drivers count the chroma plane in the step, so that step x height is the length.
    _check_data_length(buffer.size, step, height, layout)
    return buffer.reshape(-1, step)[:, :row_bytes]


def _read_pixels(rows: NDArray[np.uint8], layout: _PixelLayout, is_bigendian: int) -> NDArray[Any]:
    """Return a (height, width, channels) view of `rows`, in the stored byte order."""
    stored_type = np.dtype(layout.sample_type).newbyteorder(">" if is_bigendian else "<")
    return rows.view(stored_type).reshape(len(rows), -1, layout.channels)


def _cast_for_opencv(pixels: NDArray[Any], layout: _PixelLayout) -> NDArray[Any]:
    sample_type = np.dtype(layout.sample_type)
    conversion_type = sample_type if sample_type in _COLOR_CONVERSION_TYPES else np.dtype(np.float32)
    with np.errstate(all="ignore"):  # A float64 beyond the range of float32 becomes infinite.
        return pixels.astype(conversion_type, copy=sample_type.itemsize > 1)  # The copy aligns wide samples.


def decode_compressed_image(format: str, data: ByteBuffer) -> GrayImage:
    """Decode a ``sensor_msgs/CompressedImage`` that holds a still image, at its full bit depth.

    Args:
        format: A codec, such as ``png``, or ``SOURCE_ENCODING; CODEC compressed STORED_ENCODING``.
        data: The bytes of the image file.
    """
    from flow_recognition.frames.images.image_files import decode_image_file  # Raw images need no Pillow.

    if "compressedDepth" in format:
        raise InputError(f"the format {format!r} is a depth image; use the camera's color or grayscale topic")
    try:
        image = decode_image_file(bytes(data))
    except InputError as error:
        raise InputError(f"the compressed image ({format!r}): {error}") from error
    conversion = _find_bayer_conversion(format)
    if conversion is None or image.dtype not in (np.uint8, np.uint16):
        return image
    return cv2.cvtColor(image, conversion)


def decode_compressed_color(format: str, data: bytes) -> NDArray[Any] | None:
    """Return the BGR counterpart of `decode_compressed_image`, or None for a grayscale image."""
    from flow_recognition.frames.images.image_files import decode_image_file, decode_image_file_color

    color = decode_image_file_color(data)
    gray_conversion = _find_bayer_conversion(format)
    if color is not None or gray_conversion is None:
        return color
    mosaic = decode_image_file(data)
    return cv2.cvtColor(mosaic, _BGR_CONVERSIONS[gray_conversion]) if mosaic.dtype in (np.uint8, np.uint16) else None


def _find_layout(encoding: str) -> _PixelLayout:
    if encoding in ENCODINGS:
        return ENCODINGS[encoding]
    match = _GENERIC_ENCODING.fullmatch(encoding)
    if match is None:
        raise InputError(
            f"the image encoding {encoding!r} is not one of {', '.join(ENCODINGS)}, "
            "or an OpenCV type with 1, 3 or 4 channels, such as 16UC1"
        )
    type_name, channel_count = match.groups()
    layout = _COLOR_LAYOUTS[_GENERIC_COLOR_NAMES[channel_count]]
    return layout._replace(sample_type=_GENERIC_SAMPLE_TYPES[type_name])


def _check_data_length(length: int, step: int, height: int, layout: _PixelLayout) -> None:
    """Reject surplus bytes too: they usually mean that the rows are longer than `step`, which shears the image."""
    row_count = height + (height + 1) // 2 if layout.has_chroma_plane else height
    expected_length = step * row_count
    if length == expected_length:
        return
    problem = "is truncated" if length < expected_length else "has surplus data, so the driver's step or size is wrong"
    planes = " with the chroma plane" if layout.has_chroma_plane else ""
    raise InputError(
        f"the image {problem}: step {step} x height {height}{planes} is {expected_length} bytes, but data has {length}"
    )


def _find_bayer_conversion(format: str) -> int | None:
    """Return the conversion code if the compressed file still holds a Bayer mosaic.

    The publisher has already demosaiced the image if the format names another stored encoding, such as ``mono8``.
    """
    source_encoding, _, description = format.lower().partition(";")
    stored_encoding = description.partition("compressed")[2].strip() or source_encoding.strip()
    return _BAYER_CONVERSIONS.get(stored_encoding.removesuffix("16").removesuffix("8"))
