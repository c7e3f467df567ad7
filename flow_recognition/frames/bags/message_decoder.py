"""Decode the ``Image`` or ``CompressedImage`` messages of one camera to 8-bit images, from a bag or a topic."""

import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from flow_recognition.errors import InputError
from flow_recognition.frames.color import DecodedImage
from flow_recognition.frames.images.ros_encodings import (
    create_raw_color_decoder,
    decode_compressed_color,
    decode_compressed_image,
    decode_raw_image,
)
from flow_recognition.frames.intensity import GrayImage, IntensityScaler

if TYPE_CHECKING:
    from flow_recognition.frames.bags.packet_decoder import PacketDecoder

_VIDEO_CODEC_PATTERNS = {"h264": re.compile(r"[hx]\.?264|\bavc"), "hevc": re.compile(r"[hx]\.?265|hevc")}
_DEPTH_ENCODINGS = ("16UC1", "32FC1")  # REP 118. Thermal and infrared cameras use them too.


def find_video_codec(message: Any) -> str | None:
    """Return FFmpeg's name of the codec if `message` holds a video packet, and None if it holds a whole image."""
    format_name = getattr(message, "format", "").lower()
    return next((codec for codec, pattern in _VIDEO_CODEC_PATTERNS.items() if pattern.search(format_name)), None)


def is_depth_topic_name(topic: str) -> bool:
    """Return whether the name of a topic suggests depth, and not the infrared images of a depth camera."""
    name = topic.lower()
    return "depth" in name and not re.search(r"/(ir|infra\w*)/", name)


class MessageDecoder[Metadata]:
    """Holds the state that spans messages: the intensity mapping and the video decoder.

    A video packet may yield no image, or the image of an earlier message. The caller therefore passes metadata with
    each message, and gets it back with that message's image.
    """

    def __init__(self, topic: str, log_warning: Callable[[str], None]) -> None:
        self._topic = topic
        self._log_warning = log_warning
        self._encoding: str | None = None
        self._scaler = IntensityScaler()
        self._packet_decoder: PacketDecoder[Metadata] | None = None

    def decode(self, message: Any, metadata: Metadata) -> list[tuple[Metadata, DecodedImage]]:
        """Return the images that `message` completes, in display order.

        Raises:
            InputError: The message cannot be decoded. The decoder remains usable.
        """
        codec = find_video_codec(message)
        if codec is None:
            image = self._decode_still_image(message)
            return [(metadata, self._scaler.convert_with_color(image))]
        if self._packet_decoder is None or self._packet_decoder.codec != codec:
            from flow_recognition.frames.bags.packet_decoder import PacketDecoder  # Only video needs FFmpeg.

            self._packet_decoder = PacketDecoder(codec)
        return self._packet_decoder.decode(bytes(message.data), metadata)

    def flush(self) -> list[tuple[Metadata, DecodedImage]]:
        """Return the images that the video decoder still holds at the end of the stream."""
        return self._packet_decoder.flush() if self._packet_decoder else []

    def _decode_still_image(self, message: Any) -> DecodedImage:
        if hasattr(message, "format"):
            encoding = message.format.partition(";")[0].strip()
            data = bytes(message.data)
            gray = decode_compressed_image(message.format, data)
            image = DecodedImage(gray, partial(decode_compressed_color, message.format, data))
        else:
            encoding = message.encoding
            fields = (encoding, message.width, message.height, message.step, message.is_bigendian, message.data)
            image = DecodedImage(decode_raw_image(*fields), create_raw_color_decoder(*fields))
        if encoding in _DEPTH_ENCODINGS:
            self._reject_depth_image(encoding, image.gray)
        if encoding != self._encoding:
            self._encoding = encoding
            self._scaler = IntensityScaler()
            if encoding in _DEPTH_ENCODINGS:
                self._log_warning(
                    f"the {encoding} images on {self._topic} are read as intensity; "
                    "if they hold depth, use the camera's color or grayscale topic"
                )
        return image

    def _reject_depth_image(self, encoding: str, image: GrayImage) -> None:
        """Depth is recognized by the topic's name. Its ``frame_id`` is no guide: infrared images share it."""
        if is_depth_topic_name(self._topic):
            raise InputError(f"the encoding {encoding} is a depth image; use the camera's color or grayscale topic")
        if not image.any():
            raise InputError(f"every pixel of the {encoding} image is 0, which marks a missing measurement")
