"""Decode the bytes of an image file to a grayscale or a BGR image.

Pillow decodes them. OpenCV would pad a truncated JPEG with gray, print to the terminal, and decompress an image before
its size can be checked.
"""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from flow_recognition.errors import InputError
from flow_recognition.frames.frame import MAX_SIDE_PX, check_frame_size
from flow_recognition.frames.intensity import GrayImage

_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP")
_JPEG_SIGNATURE = b"\xff\xd8\xff"
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_BIT_DEPTH_OFFSET = 24
_TIFF_BITS_PER_SAMPLE_TAG = 258
_RGB16_PIXEL_BYTES = 6


def decode_image_file(data: bytes | memoryview) -> GrayImage:
    """Return the image at its full bit depth, rotated upright by its EXIF orientation.

    Returns:
        A (height, width) array of uint8, uint16, int32 or float32. An `IntensityScaler` converts it to 8 bits.

    Raises:
        InputError: The data is not a supported image, is damaged, or has a size outside the limits.
    """
    with _open_image(data) as image:
        return _load_grayscale(image, data)


def decode_image_file_color(data: bytes) -> NDArray[Any] | None:
    """Return the BGR counterpart of `decode_image_file`, without alpha, or None for a grayscale file."""
    with _open_image(data) as image:
        if Image.getmodebase(image.mode) == "L":
            return None
        if _is_deep_color(image, data):
            return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
        ImageOps.exif_transpose(image, in_place=True)
        return cv2.cvtColor(np.asarray(image.convert("RGB")), cv2.COLOR_RGB2BGR)


@contextmanager
def _open_image(data: bytes | memoryview) -> Iterator[Image.Image]:
    """Yield the image with only its header read. Any error of the block is raised as `InputError`."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Pillow warns of unusual metadata, and of sizes rejected below.
            with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
                check_frame_size(*image.size)
                yield image
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(f"the image is too large; each side must be at most {MAX_SIDE_PX} pixels") from error
    except UnidentifiedImageError as error:
        # Pillow reports a known format with an incomplete header as an unknown format.
        if bytes(data).startswith((_JPEG_SIGNATURE, _PNG_SIGNATURE)):
            raise InputError(f"the image of {len(data)} bytes is damaged or truncated (invalid header)") from error
        formats = ", ".join(_FORMATS)
        raise InputError(f"is not an image: its {len(data)} bytes have no valid header of {formats}") from error
    except Exception as error:  # Pillow's plugins raise many types for malformed data.
        raise InputError(f"the image of {len(data)} bytes is damaged or truncated ({error})") from error


def _load_grayscale(image: Image.Image, data: bytes | memoryview) -> GrayImage:
    if _is_deep_color(image, data):
        image.load()  # Detects damage. Pillow keeps only the high byte of color samples, so OpenCV reads the values.
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_GRAYSCALE | cv2.IMREAD_ANYDEPTH)
        if pixels is None:
            raise InputError(f"the layout of this 16-bit {image.mode} {image.format} image is not supported")
        return pixels
    image.draft("L", image.size)  # Lets a JPEG skip its color planes.
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I;16"):
        return np.array(image, np.uint16)
    if image.mode in ("I", "F"):
        return np.array(image)
    return np.array(image.convert("L"))


def _is_deep_color(image: Image.Image, data: bytes | memoryview) -> bool:
    """Return whether the image has several channels of more than 8 bits."""
    if image.mode not in ("RGB", "RGBA"):
        return False
    if image.format == "PNG":
        return data[_PNG_BIT_DEPTH_OFFSET] > 8
    if image.format == "TIFF":
        return bool(np.max(image.getexif().get(_TIFF_BITS_PER_SAMPLE_TAG, 8)) > 8)
    if image.format == "PPM":
        return len(data) > _RGB16_PIXEL_BYTES * image.width * image.height
    return False
