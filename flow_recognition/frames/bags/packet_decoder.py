"""Decode H.264 or H.265 that arrives as one Annex B access unit per ``CompressedImage`` message."""

import re
from typing import cast

import av
from av.video.codeccontext import VideoCodecContext

from flow_recognition.errors import InputError
from flow_recognition.frames.color import DecodedImage
from flow_recognition.frames.frame import MAX_SIDE_PX, check_frame_size
from flow_recognition.frames.video.pixel_conversion import VideoFrameConverter

# A start code and the first header byte of a NAL unit: types 1 to 5 of H.264 and 0 to 21 of H.265 hold a slice.
_START_CODE = b"\x00\x00\x01"
_SLICE_PATTERNS = {
    "h264": re.compile(_START_CODE + rb"[\x01-\x05\x21-\x25\x41-\x45\x61-\x65]"),
    "hevc": re.compile(_START_CODE + rb"[\x00-\x2b]"),
}
_MAX_PENDING_PACKETS = 64  # A decoder delays its output by at most 16 frames.
_MAX_HEADER_BYTES = 65_536


class PacketDecoder[Metadata]:
    """Decodes one video stream, and returns each image with the metadata of the packet that held it.

    Attributes:
        codec: "h264" or "hevc".
    """

    def __init__(self, codec: str) -> None:
        self.codec = codec
        self._context = cast(VideoCodecContext, av.CodecContext.create(codec, "r"))
        self._context.thread_count = 1  # Frame threads would delay the output.
        self._context.options = {"max_pixels": str(MAX_SIDE_PX**2)}
        self._converter: VideoFrameConverter | None = None  # Created with the first keyframe.
        self._pending_metadata: dict[int, Metadata] = {}
        self._packet_count = 0
        self._header_bytes = b""

    def decode(self, data: bytes, metadata: Metadata) -> list[tuple[Metadata, DecodedImage]]:
        """Return the images that `data` completes. A stream that is joined late yields none until its next keyframe.

        Raises:
            InputError: The packet is not Annex B, or is damaged.
        """
        if _START_CODE not in data:
            raise InputError(f"the {self.codec} packet of {len(data)} bytes has no Annex B start code")
        if not _SLICE_PATTERNS[self.codec].search(data):  # Some encoders send parameter sets in a separate message.
            self._header_bytes = (self._header_bytes + data)[-_MAX_HEADER_BYTES:]
            return []
        packet = av.Packet(self._header_bytes + data)
        self._header_bytes = b""
        packet.pts = self._packet_count
        self._pending_metadata[self._packet_count] = metadata
        self._pending_metadata.pop(self._packet_count - _MAX_PENDING_PACKETS, None)
        self._packet_count += 1
        try:
            frames = self._context.decode(packet)
        except av.FFmpegError as error:
            if self._converter is None:
                return []
            raise InputError(f"the {self.codec} packet of {len(data)} bytes is damaged: {error.strerror}") from error
        images = self._convert_frames(frames)
        if frames and not images and self._converter is not None:
            raise InputError(f"the {self.codec} frame is damaged, or a packet before it was lost")
        return images

    def flush(self) -> list[tuple[Metadata, DecodedImage]]:
        """Return the delayed images at the end of the stream."""
        try:
            return self._convert_frames(self._context.decode(None))
        except av.FFmpegError as error:
            raise InputError(f"the last {self.codec} packets are damaged: {error.strerror}") from error

    def _convert_frames(self, frames: list[av.VideoFrame]) -> list[tuple[Metadata, DecodedImage]]:
        images = []
        for frame in frames:
            check_frame_size(frame.width, frame.height)
            if frame.is_corrupt or frame.pts not in self._pending_metadata:
                continue
            if self._converter is None:
                self._converter = VideoFrameConverter(frame)
            images.append((self._pending_metadata.pop(frame.pts), self._converter.convert(frame)))
        return images
