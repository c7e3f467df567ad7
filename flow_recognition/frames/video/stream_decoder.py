"""Decode an FFmpeg video stream, from a file or a camera, to timed frames."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, groupby

import av
import cv2
import numpy as np
from av.video.frame import VideoFrame
from av.video.stream import VideoStream
from numpy.typing import NDArray

from flow_recognition.errors import InputError
from flow_recognition.frames.clock import NANOSECONDS_PER_SECOND, FrameClock, sort_stamps
from flow_recognition.frames.color import DecodedImage
from flow_recognition.frames.frame import Frame, check_frame_size
from flow_recognition.frames.skipped_frames import SkippedFrameLog
from flow_recognition.frames.source import FrameSource
from flow_recognition.frames.video.pixel_conversion import VideoFrameConverter

DEFAULT_FRAME_RATE_HZ = 25

# AVI stores no presentation times, so around B-frames the images are decoded in order but their timestamps are not.
_MAX_REORDERED_FRAMES = 8
_MIN_CLOCK_RESET_FRAMES = 2 * _MAX_REORDERED_FRAMES  # A timestamp that is further back starts a new time base.

_MAX_LIVE_PACKETS_WITHOUT_FRAME = 600  # Longer than the keyframe interval of cameras.
_ASPECT_RATIO_TOLERANCE = 0.02

type _StampedImage = tuple[int, DecodedImage]
"""A timestamp in nanoseconds, and an image."""


class StreamDecoder:
    """Decodes one pass over a video stream. Damaged frames are skipped with a warning."""

    def __init__(self, source: FrameSource, stream: VideoStream, fixed_rate_hz: float | None = None) -> None:
        """Prepare the decoder.

        Args:
            source: Logs the warnings. If it is live, each frame is yielded without delay.
            stream: The stream whose packets `decode_packets` receives.
            fixed_rate_hz: Time the frames by this rate instead of their timestamps.
        """
        self._source = source
        self._stream = stream
        self._has_fixed_rate = fixed_rate_hz is not None
        frame_rate_hz = fixed_rate_hz or stream.guessed_rate or stream.average_rate or DEFAULT_FRAME_RATE_HZ
        self._period_ns = round(NANOSECONDS_PER_SECOND / frame_rate_hz)
        self._skipped_frames = SkippedFrameLog(source)
        if stream.cctx.name == "mjpeg":
            # Otherwise the decoder fills the missing part of a truncated JPEG and reports no error.
            stream.cctx.options = {"err_detect": "explode"}

    @property
    def frame_index(self) -> int:
        """The index of the frame that is being decoded; at the end, the number of frames, including skipped ones."""
        return self._skipped_frames.frame_count

    def decode_packets(self, packets: Iterable[av.Packet[VideoStream]]) -> Iterator[Frame]:
        """Yield the frames in `packets`, with times that increase from zero.

        Raises:
            InputError: Most frames are damaged, their size is outside the limits, or a live stream gives none.
        """
        stamped_images = self._convert_frames(self._decode_intact_frames(packets))
        if not self._source.live:
            stamped_images = self._sort_timestamps(stamped_images)
        clock = FrameClock()
        for stamp_ns, image in stamped_images:
            yield Frame.from_decoded_image(image, clock.advance(stamp_ns, self._period_ns))
        self._skipped_frames.finish()

    def _decode_intact_frames(self, packets: Iterable[av.Packet[VideoStream]]) -> Iterator[VideoFrame]:
        has_keyframe = False
        packets_without_frame = 0
        for packet in packets:
            packets_without_frame += 1
            if self._source.live and packets_without_frame > _MAX_LIVE_PACKETS_WITHOUT_FRAME:
                raise InputError(f"{_MAX_LIVE_PACKETS_WITHOUT_FRAME} consecutive packets contain no decodable frame")
            # V4L2 returns an empty packet for a buffer that the driver flagged. The decoder would take it as the end.
            if packet.size == 0:
                continue
            has_keyframe = has_keyframe or packet.is_keyframe
            for frame in self._decode_packet(packet, has_keyframe):
                packets_without_frame = 0
                yield frame
        yield from self._decode_packet(None, has_keyframe)

    def _decode_packet(self, packet: av.Packet[VideoStream] | None, has_keyframe: bool) -> Iterator[VideoFrame]:
        """Yield the intact frames that `packet` completes. None drains the decoder."""
        frames: list[VideoFrame | None] = [None]  # None stands for a frame that cannot be decoded.
        # MPEG-TS also flags the intact packet before a splice, so there only the decoder decides.
        if packet is None or not packet.is_corrupt or self._stream.container.format.name == "mpegts":
            try:
                frames = list(self._stream.decode(packet))
            except (av.InvalidDataError, av.ArgumentError, av.PermissionError, av.PatchWelcomeError):
                frames = [None]  # Decoders return each of these for malformed data; -1 reads as EPERM.
        for frame in frames:
            if frame is not None and not frame.is_corrupt:
                yield frame
                self._skipped_frames.add_intact_frame()
            elif has_keyframe:  # A stream that is joined between two keyframes is not damaged.
                offset = "" if packet is None or packet.pos is None else f" near byte {packet.pos:,}"
                self._skipped_frames.add_skipped_frame(f"its data{offset} is damaged or truncated")

    def _convert_frames(self, frames: Iterator[VideoFrame]) -> Iterator[_StampedImage]:
        first_frame = next(frames, None)
        if first_frame is None:
            return
        converter = VideoFrameConverter(first_frame)
        first_shape = None
        previous_shape = None
        previous_index = self.frame_index
        stamp_ns = 0
        for frame in chain([first_frame], frames):
            check_frame_size(frame.width, frame.height)
            if self._has_fixed_rate or frame.pts is None or not self._stream.time_base:
                stamp_ns += (self.frame_index - previous_index) * self._period_ns
            else:
                stamp_ns = round(frame.pts * NANOSECONDS_PER_SECOND * self._stream.time_base)
            previous_index = self.frame_index

            image = converter.convert(frame)
            shape = image.gray.shape
            first_shape = first_shape or shape
            if shape != first_shape:
                resized_gray = self._restore_size(image.gray, first_shape, should_warn=shape != previous_shape)
                image = image._replace(gray=resized_gray)
            previous_shape = shape
            yield stamp_ns, image

    def _restore_size(self, image: NDArray[np.uint8], shape: tuple[int, ...], should_warn: bool) -> NDArray[np.uint8]:
        """Return `image` resized to `shape`, as needed when an adaptive encoder changes the resolution.

        Another aspect ratio means another field of view. That image is returned unchanged, for `FrameSource` to reject.
        """
        height, width = shape
        new_height, new_width = image.shape
        if not math.isclose(new_width / new_height, width / height, rel_tol=_ASPECT_RATIO_TOLERANCE):
            return image
        if should_warn:
            self._source.log_warning(
                f"the frame size changes to {new_width}x{new_height} at frame {self.frame_index}; "
                f"frames are resized to {width}x{height}",
            )
        interpolation = cv2.INTER_AREA if new_width > width else cv2.INTER_LINEAR
        return np.asarray(cv2.resize(image, (width, height), interpolation=interpolation), np.uint8)

    def _sort_timestamps(self, stamped_images: Iterator[_StampedImage]) -> Iterator[_StampedImage]:
        """Sort the timestamps between clock resets, such as the splices of MPEG-TS. The images keep their order."""
        reset_count = 0
        previous_stamp_ns = -math.inf

        def count_resets(stamped_image: _StampedImage) -> int:
            nonlocal reset_count, previous_stamp_ns
            stamp_ns, _ = stamped_image
            if stamp_ns < previous_stamp_ns - _MIN_CLOCK_RESET_FRAMES * self._period_ns:
                reset_count += 1
            previous_stamp_ns = stamp_ns
            return reset_count

        for _, segment in groupby(stamped_images, count_resets):
            yield from sort_stamps(segment, _MAX_REORDERED_FRAMES)
