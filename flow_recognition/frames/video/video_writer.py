"""Write images to an H.264 MP4 file that any player opens."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import OutputContainer
from av.video.stream import VideoStream
from numpy.typing import NDArray

from flow_recognition.common.storage import atomic_output
from flow_recognition.errors import InputError
from flow_recognition.frames.color import NEUTRAL_CHROMA, convert_to_bgr, convert_to_gray
from flow_recognition.frames.video.pixel_conversion import LIMITED_RANGE_CHROMA_GAIN

_TIME_BASE_S = Fraction(1, 90_000)  # Divides the periods of all common frame rates.
_BT601_COLORSPACE = 6  # AVCOL_SPC_SMPTE170M, the matrix of OpenCV's conversion. Untagged, players guess by frame size.


class VideoWriter:
    """Encodes images as H.264. Create one with `write_video`."""

    def __init__(self, container: OutputContainer, crf: int) -> None:
        self._container = container
        self._crf = crf
        self._stream: VideoStream | None = None
        self._last_pts = -1

    def write(self, image: NDArray[np.uint8], time_s: float) -> None:
        """Append a BGR or grayscale image that is shown from `time_s` on. An odd side is padded by one pixel."""
        height, width = image.shape[:2]
        padded_image = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        planes = _convert_to_i420(np.asarray(padded_image, np.uint8))

        frame = av.VideoFrame.from_ndarray(planes, format="yuv420p")
        self._last_pts = max(round(time_s / _TIME_BASE_S), self._last_pts + 1)
        frame.pts = self._last_pts
        frame.time_base = _TIME_BASE_S
        if self._stream is None:
            self._stream = self._add_stream(frame.width, frame.height)
        self._container.mux(self._stream.encode(frame))

    def _add_stream(self, width: int, height: int) -> VideoStream:
        # Without B-frames, the duration of the file is correct even when the frames are unevenly spaced.
        options = {"crf": str(self._crf), "preset": "veryfast", "bf": "0"}
        stream = self._container.add_stream("libx264", options=options)
        stream.time_base = _TIME_BASE_S
        stream.cctx.time_base = _TIME_BASE_S
        stream.cctx.width = width
        stream.cctx.height = height
        stream.cctx.pix_fmt = "yuv420p"
        stream.cctx.colorspace = _BT601_COLORSPACE
        return stream

    def _flush_encoder(self) -> bool:
        """Write the frames that the encoder has buffered. Return whether the video has any frame."""
        if self._stream is None:
            return False
        self._container.mux(self._stream.encode(None))
        return True


def _convert_to_i420(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return the limited-range planes of an image with even sides, shape (height * 3 / 2, width).

    The luma depends only on the grey image, so colour adds no rounding error to it. The chroma is averaged over 2x2
    pixels, where OpenCV's own conversion would take the first pixel and alias.
    """
    replicated_gray = convert_to_bgr(convert_to_gray(image))
    planes = np.asarray(cv2.cvtColor(replicated_gray, cv2.COLOR_BGR2YUV_I420), np.uint8)
    if image.ndim == 2:
        return planes
    half_size_image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    _, cr, cb = cv2.split(cv2.cvtColor(half_size_image, cv2.COLOR_BGR2YCrCb))
    gain = 1 / LIMITED_RANGE_CHROMA_GAIN
    chroma = cv2.convertScaleAbs(np.vstack([cb, cr]), alpha=gain, beta=NEUTRAL_CHROMA * (1 - gain))
    height, width = image.shape[:2]
    planes[height:] = chroma.reshape(-1, width)
    return planes


@contextmanager
def write_video(path: str | Path, crf: int = 18, metadata: Mapping[str, str] | None = None) -> Iterator[VideoWriter]:
    """Yield a writer whose video replaces `path` if the block succeeds.

    Args:
        path: The MP4 file.
        crf: The constant rate factor (CRF) of x264; lower is better.
        metadata: Container tags, such as `comment`.

    Raises:
        InputError: No frame was written, or the file cannot be written.
    """
    with atomic_output(path) as temporary_path, av.open(f"file:{temporary_path}", "w", format="mp4") as container:
        container.metadata.update(metadata or {})
        writer = VideoWriter(container, crf)
        yield writer
        if not writer._flush_encoder():
            raise InputError(f"{path}: there are no frames to write")
