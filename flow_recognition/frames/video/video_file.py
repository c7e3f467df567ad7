"""Read a video file or a raw video stream as a frame source."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition
from av.video.stream import VideoStream

from flow_recognition.errors import InputError
from flow_recognition.frames.file_types import IMAGE_SUFFIXES
from flow_recognition.frames.frame import Frame, check_frame_size
from flow_recognition.frames.source import FrameSource
from flow_recognition.frames.video.stream_decoder import DEFAULT_FRAME_RATE_HZ, StreamDecoder
from flow_recognition.frames.video.truncation import find_truncation, has_container_signature

_CONTAINER_DEMUXERS = "asf,avi,dhav,dv,flv,gif,ivf,matroska,mov,mpeg,mpegts,mxf,nut,ogg,yuv4mpegpipe"
_RAW_VIDEO_DEMUXERS = "av1,h264,hevc,m4v,mjpeg,mpegvideo,obu,vvc"
_IMAGE_STREAM_DEMUXERS = ("jpeg_pipe", "mpjpeg", "pgm_pipe", "png_pipe", "ppm_pipe")

# Without these restrictions, FFmpeg follows playlists to other files and hosts, and renders text files as video.
_SELF_CONTAINED_OPTIONS = {
    "format_whitelist": ",".join([_CONTAINER_DEMUXERS, _RAW_VIDEO_DEMUXERS, *_IMAGE_STREAM_DEMUXERS]),
    "protocol_whitelist": "file",
}

_MAX_HEADER_RATE_HZ = 1000  # Some encoders write their clock frequency in place of the frame rate.


class VideoFileSource(FrameSource):
    """The first video stream of a file."""

    def __init__(self, name: str, path: Path, stream_rate_hz: float = 0.0) -> None:
        """Check the file. `stream_rate_hz` is the frame rate of a raw stream; with 0, its header gives the rate."""
        super().__init__(name)
        self._path = path.absolute()
        self._stream_rate_hz = stream_rate_hz
        self._truncation = find_truncation(path)
        if self._truncation is not None and not self._truncation.is_incremental:
            raise InputError(str(self._truncation))
        with self._open_stream() as (container, stream):
            duration_s = (container.duration or 0) / av.time_base
            self.length = stream.frames or round(duration_s * (stream.guessed_rate or 0)) or None

    def _read(self) -> Iterator[Frame]:
        with self._open_stream() as (container, stream):
            fixed_rate_hz = self._select_fixed_rate(container, stream)
            decoder = StreamDecoder(self, stream, fixed_rate_hz)
            try:
                yield from decoder.decode_packets(self._demux_packets(container, stream))
            except av.FFmpegError as error:
                raise InputError(f"cannot be read after frame {decoder.frame_index}: {error.strerror}") from error
        if self._truncation is not None:
            if decoder.frame_index == 0:
                raise InputError(str(self._truncation))
            self.log_warning(f"the recording ends at frame {decoder.frame_index}: {self._truncation}")
        elif decoder.frame_index == 0:
            raise InputError("contains no decodable video frame")

    def _demux_packets(self, container: InputContainer, stream: VideoStream) -> Iterator[av.Packet[VideoStream]]:
        try:
            yield from container.demux(stream)
        except av.FFmpegError:
            if self._truncation is None:  # An interrupted recording is expected to end with an error.
                raise

    def _select_fixed_rate(self, container: InputContainer, stream: VideoStream) -> float | None:
        """Return the frame rate to impose on a raw stream, or None to use the timing of the file."""
        has_timestamps = not container.format.flags & Flags.no_timestamps.value
        if has_timestamps and container.format.name not in _IMAGE_STREAM_DEMUXERS:
            return None
        if self._stream_rate_hz:
            return self._stream_rate_hz
        if stream.codec_rate and stream.codec_rate <= _MAX_HEADER_RATE_HZ:
            return None
        self.log_warning(
            f"the stream states no frame rate, so {DEFAULT_FRAME_RATE_HZ} Hz is assumed; "
            "set stream_rate (--stream-rate) to the rate of the camera",
        )
        return DEFAULT_FRAME_RATE_HZ

    @contextmanager
    def _open_stream(self) -> Iterator[tuple[InputContainer, VideoStream]]:
        with self._open_container() as container:
            if container.format.name in _IMAGE_STREAM_DEMUXERS and self._has_image_suffix():
                raise InputError(self._describe_open_failure())
            streams = [
                stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic
            ]
            if not streams:
                raise InputError(str(self._truncation or "contains no video stream"))
            stream = streams[0]
            if stream.codec_context is None:
                raise InputError("the codec of its video stream is not supported")
            if self._is_raw_mjpeg() and not stream.cctx.width:
                raise InputError(self._describe_open_failure())
            if stream.cctx.width:  # The size is unknown until the first keyframe, which may come late.
                check_frame_size(stream.cctx.width, stream.cctx.height)
            yield container, stream

    def _open_container(self) -> InputContainer:
        # Probing misses an MJPEG stream that starts with a partial frame or with HTTP headers.
        demuxer = "mjpeg" if self._is_raw_mjpeg() else None
        try:
            return av.open(f"file:{self._path}", format=demuxer, container_options=_SELF_CONTAINED_OPTIONS)
        except av.FFmpegError as error:
            raise InputError(self._describe_open_failure()) from error

    def _is_raw_mjpeg(self) -> bool:
        return self._path.suffix.lower() in (".mjpeg", ".mjpg") and not has_container_signature(self._path)

    def _has_image_suffix(self) -> bool:
        return self._path.suffix.lower() in IMAGE_SUFFIXES

    def _describe_open_failure(self) -> str:
        if self._truncation is not None:
            return str(self._truncation)
        if self._has_image_suffix():
            return "is a single image, not a video; give the directory of images"
        if has_container_signature(self._path):
            size_bytes = self._path.stat().st_size
            return (
                f"is damaged or truncated: its {size_bytes:,} bytes contain no valid header or index; "
                "the recording may not have been finalized"
            )
        return "is not a video in a supported format"
