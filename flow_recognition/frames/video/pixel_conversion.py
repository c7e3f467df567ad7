"""Convert decoded video frames to upright 8-bit images."""

from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
from av.video.frame import VideoFrame
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, VideoReformatter
from numpy.typing import NDArray

from flow_recognition.frames.color import ColorDecoder, DecodedImage, convert_ycbcr_to_bgr
from flow_recognition.frames.intensity import IntensityScaler

_PLANAR_LUMA_FORMATS = frozenset({"yuv420p", "yuv422p", "yuv444p", "yuvj420p", "yuvj422p", "yuvj444p", "nv12", "nv21"})
_INTERLEAVED_CHROMA_OFFSETS = {"nv12": (0, 1), "nv21": (1, 0)}  # Of Cb and Cr.
_BT601_COLORSPACES = (2, 5, 6)  # AVColorSpace: unspecified, BT470BG and SMPTE170M. Their luma is OpenCV's gray.

# Limited-range luma runs from 16 to 235, and chroma from 16 to 240.
_LIMITED_RANGE_BLACK = 16
_LIMITED_RANGE_GAIN = 255 / 219
LIMITED_RANGE_CHROMA_GAIN = 255 / 224


class _Orientation(NamedTuple):
    """A rotation or reflection: an optional transposition, then a step of 1 or -1 along each axis."""

    is_transposed: bool
    row_step: int
    column_step: int

    def transform_image(self, image: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """Return the contiguous, upright version of a grayscale or BGR image."""
        if self.is_transposed:
            image = np.asarray(cv2.transpose(image), np.uint8)
        if self.column_step < 0:
            image = np.asarray(cv2.flip(image, 1), np.uint8)  # Many times faster than a NumPy copy of BGR pixels.
        return np.ascontiguousarray(image[:: self.row_step])


class VideoFrameConverter:
    """Converts the frames of one stream. The display matrix of the first frame applies to all of them."""

    def __init__(self, first_frame: VideoFrame) -> None:
        self._reformatter = VideoReformatter()
        self._scaler = IntensityScaler()
        side_data = first_frame.side_data.get("DISPLAYMATRIX")
        matrix = np.identity(3) if side_data is None else np.frombuffer(bytes(side_data), np.int32).reshape(3, 3)
        # The matrix maps a stored pixel (x, y) to the displayed pixel (x, y) @ matrix[:2, :2].
        is_transposed = abs(matrix[0, 1]) > abs(matrix[0, 0])
        x_scale = matrix[1, 0] if is_transposed else matrix[0, 0]
        y_scale = matrix[0, 1] if is_transposed else matrix[1, 1]
        column_step = -1 if x_scale < 0 else 1
        row_step = -1 if y_scale < 0 else 1
        self._orientation = _Orientation(is_transposed, row_step, column_step)

    def convert(self, frame: VideoFrame) -> DecodedImage:
        """Return `frame` as an 8-bit image, rotated and mirrored as a player shows it."""
        image = self._scaler.convert_with_color(self._convert_pixels(frame))
        gray = self._orientation.transform_image(image.gray)
        if image.decode_color is None:
            return DecodedImage(gray)
        return DecodedImage(gray, partial(_decode_upright_color, image.decode_color, self._orientation))

    def _convert_pixels(self, frame: VideoFrame) -> DecodedImage:
        if frame.format.name in _PLANAR_LUMA_FORMATS and frame.colorspace in _BT601_COLORSPACES:
            return _extract_planes(frame)
        components = frame.format.components
        bit_depth = frame.format.bits_per_pixel if frame.format.is_bayer else components[0].bits
        if bit_depth > 8 and len(components) == 1:
            return DecodedImage(self._reformatter.reformat(frame, format="gray16le").to_ndarray())
        color_format = "bgr48le" if bit_depth > 8 else "bgr24"
        color = self._reformatter.reformat(frame, format=color_format).to_ndarray()
        gray = cv2.cvtColor(color, cv2.COLOR_BGR2GRAY)
        if len(components) < 3 and not frame.format.has_palette:
            return DecodedImage(gray)
        # The chroma resolution holds all the colour, in as little as a quarter of the memory. Resizing also copies.
        chroma_size = (frame.format.chroma_width(frame.width), frame.format.chroma_height(frame.height))
        stored_color = cv2.resize(color, chroma_size, interpolation=cv2.INTER_LINEAR)
        return DecodedImage(gray, partial(np.asarray, stored_color))


def _decode_upright_color(decode_color: ColorDecoder, orientation: _Orientation) -> NDArray[np.uint8] | None:
    color = decode_color()
    return None if color is None else orientation.transform_image(color)


def _extract_planes(frame: VideoFrame) -> DecodedImage:
    """Return the luma in full range, and a copy of the chroma. This common case needs no color conversion."""
    luma = _view_plane(frame.planes[0])
    if frame.color_range == ColorRange.JPEG:
        gray = luma.copy()
        chroma_gain = 1.0
    else:
        offset = -_LIMITED_RANGE_BLACK * _LIMITED_RANGE_GAIN
        gray = np.asarray(cv2.addWeighted(luma, _LIMITED_RANGE_GAIN, luma, 0, offset), np.uint8)
        chroma_gain = LIMITED_RANGE_CHROMA_GAIN
    if frame.format.name in _INTERLEAVED_CHROMA_OFFSETS:
        cb_offset, cr_offset = _INTERLEAVED_CHROMA_OFFSETS[frame.format.name]
        chroma = _view_plane(frame.planes[1], channel_count=2).copy()
        cb = chroma[:, cb_offset::2]
        cr = chroma[:, cr_offset::2]
    else:
        cb = _view_plane(frame.planes[1]).copy()
        cr = _view_plane(frame.planes[2]).copy()
    return DecodedImage(gray, partial(convert_ycbcr_to_bgr, gray, cb, cr, chroma_gain))


def _view_plane(plane: VideoPlane, channel_count: int = 1) -> NDArray[np.uint8]:
    """Return the rows of `plane` without their padding. They share the decoder's buffer."""
    padded_rows = np.frombuffer(memoryview(plane), np.uint8).reshape(-1, plane.line_size)
    return padded_rows[: plane.height, : plane.width * channel_count]
