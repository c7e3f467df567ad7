"""Read live cameras (V4L2 devices and RTSP streams), timed by the camera's timestamps."""

import fcntl
import math
import os
import struct
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import av
from av.video.stream import VideoStream

from flow_recognition.common.paths import path_exists
from flow_recognition.errors import InputError
from flow_recognition.frames.frame import Frame
from flow_recognition.frames.source import FrameSource
from flow_recognition.frames.urls import redact_credentials
from flow_recognition.frames.video.stream_decoder import StreamDecoder
from flow_recognition.settings import SourceSettings

# The structures and ioctl requests of linux/videodev2.h. The union in v4l2_format is aligned like a pointer.
_V4L2_BUF_TYPE_VIDEO_CAPTURE = 1
_V4L2_FORMAT = struct.Struct("@I0P2I4s188x")  # type, width, height, pixelformat
_V4L2_STREAMPARM = struct.Struct("@I8x2I184x")  # type, numerator and denominator of timeperframe
_VIDIOC_G_FMT = 0xC0005604 | _V4L2_FORMAT.size << 16
_VIDIOC_G_PARM = 0xC0005615 | _V4L2_STREAMPARM.size << 16

_FFMPEG_FORMATS_BY_FOURCC = {
    b"MJPG": "mjpeg",
    b"JPEG": "mjpeg",
    b"H264": "h264",
    b"YUYV": "yuyv422",
    b"UYVY": "uyvy422",
    b"YU12": "yuv420p",
    b"422P": "yuv422p",
    b"NV12": "nv12",
    b"GREY": "gray",
    b"Y16 ": "gray16le",
    b"RGB3": "rgb24",
    b"BGR3": "bgr24",
    b"RGBP": "rgb565le",
    b"BA81": "bayer_bggr8",
    b"GBRG": "bayer_gbrg8",
    b"GRBG": "bayer_grbg8",
    b"RGGB": "bayer_rggb8",
}
_FRAME_RATE_TOLERANCE = 0.02

_RTSP_OPTIONS = {
    "rtsp_flags": "prefer_tcp",  # UDP loses packets, and is used only if the server offers nothing else.
    "allowed_media_types": "video",
    "protocol_whitelist": "rtp,tcp,udp",
}


class V4l2Source(FrameSource):
    """A Video4Linux camera. It keeps its current format, size and rate unless the settings choose others."""

    live = True

    def __init__(self, name: str, device: str, settings: SourceSettings = SourceSettings()) -> None:
        super().__init__(name)
        if not path_exists(Path(device)):
            raise InputError(f"there is no camera {device}")
        self._device = device
        self._requested_mode = {
            "input_format": settings.camera_format,
            "video_size": settings.camera_size,
            "framerate": str(settings.camera_rate or ""),
        }

    def _read(self) -> Iterator[Frame]:
        # FFmpeg always sets a format, by default the first raw one, and setting it resets the rate of a UVC camera.
        mode = _query_camera_mode(self._device)
        mode.update({option: value for option, value in self._requested_mode.items() if value})
        try:
            container = av.open(self._device, format="v4l2", container_options=mode)
        except av.FFmpegError as error:
            description = f" as {' '.join(mode.values())}" if mode else ""
            raise InputError(f"the camera cannot be opened{description}: {error.strerror}") from error
        with container:
            stream = container.streams.video[0]
            self._warn_about_substituted_mode(stream)
            decoder = StreamDecoder(self, stream)
            try:
                yield from decoder.decode_packets(container.demux(stream))
            except av.FFmpegError as error:
                raise InputError(f"the camera stopped after {decoder.frame_index} frames: {error.strerror}") from error
        raise InputError(f"the camera stopped after {decoder.frame_index} frames")

    def _warn_about_substituted_mode(self, stream: VideoStream) -> None:
        """Warn if the driver replaced a requested value by the nearest one that it supports."""
        pixel_format = stream.cctx.pix_fmt if stream.cctx.name == "rawvideo" else stream.cctx.name
        size = f"{stream.cctx.width}x{stream.cctx.height}"
        rate_hz = float(stream.average_rate or 0)
        requested_rate_hz = float(self._requested_mode["framerate"] or rate_hz)
        if (
            self._requested_mode["input_format"] not in ("", pixel_format)
            or self._requested_mode["video_size"] not in ("", size)
            or not math.isclose(rate_hz, requested_rate_hz, rel_tol=_FRAME_RATE_TOLERANCE)
        ):
            self.log_warning(
                f"the camera does not support the requested mode and delivers {pixel_format} {size} at {rate_hz:g} Hz; "
                "list its modes with v4l2-ctl --list-formats-ext",
            )


class RtspSource(FrameSource):
    """A network camera. Its `name`, which messages and outputs show, has no credentials."""

    live = True

    def __init__(self, url: str, timeout_s: float) -> None:
        super().__init__(redact_credentials(url))
        self._url = "rtsp" + url[len("rtsp") :]  # FFmpeg accepts the scheme only in lower case.
        self._timeout_s = timeout_s

    def _read(self) -> Iterator[Frame]:
        # No exception is chained, because those of PyAV contain the URL with its credentials.
        deadline_s = time.monotonic() + self._timeout_s
        try:
            container = av.open(self._url, format="rtsp", container_options=_RTSP_OPTIONS, timeout=self._timeout_s)
        except av.FFmpegError as error:
            # FFmpeg reports an unanswered request as invalid data.
            cause = self._describe_timeout() if time.monotonic() >= deadline_s else error.strerror
            raise InputError(f"the stream cannot be opened: {cause}") from None
        with container:
            if not container.streams.video or container.streams.video[0].codec_context is None:
                raise InputError("the stream contains no video in a supported codec")
            stream = container.streams.video[0]
            decoder = StreamDecoder(self, stream)
            cause = "the server ended it"
            try:
                yield from decoder.decode_packets(container.demux(stream))
            except av.FFmpegError as error:
                is_timeout = isinstance(error, av.ExitError | av.TimeoutError)
                cause = self._describe_timeout() if is_timeout else error.strerror
        raise InputError(f"the stream stopped after {decoder.frame_index} frames: {cause}")

    def _describe_timeout(self) -> str:
        return f"no data within rtsp_timeout ({self._timeout_s:g} s)"


def _query_camera_mode(device: str) -> dict[str, str]:
    """Return the current format, size and rate of `device` as FFmpeg options, omitting what it does not report."""
    mode: dict[str, str] = {}
    with suppress(OSError):  # If the device is unusable, FFmpeg reports the cause when it opens it.
        descriptor = os.open(device, os.O_RDWR | os.O_NONBLOCK)
        try:
            request = _V4L2_FORMAT.pack(_V4L2_BUF_TYPE_VIDEO_CAPTURE, 0, 0, b"")
            _, width, height, fourcc = _V4L2_FORMAT.unpack(fcntl.ioctl(descriptor, _VIDIOC_G_FMT, request))
            if fourcc in _FFMPEG_FORMATS_BY_FOURCC:
                mode["input_format"] = _FFMPEG_FORMATS_BY_FOURCC[fourcc]
            mode["video_size"] = f"{width}x{height}"

            request = _V4L2_STREAMPARM.pack(_V4L2_BUF_TYPE_VIDEO_CAPTURE, 0, 0)
            _, numerator, denominator = _V4L2_STREAMPARM.unpack(fcntl.ioctl(descriptor, _VIDIOC_G_PARM, request))
            if numerator and denominator:
                mode["framerate"] = f"{denominator}/{numerator}"
        finally:
            os.close(descriptor)
    return mode
