"""The images of one topic of a ROS 1 or ROS 2 bag, as a source."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

from flow_recognition.errors import InputError, prefix_errors
from flow_recognition.frames.bags.bag_depth import (
    BagDepthReader,
    find_depth_topics,
    read_first_message,
    select_depth_topic,
)
from flow_recognition.frames.bags.bag_readers import BagTopic
from flow_recognition.frames.bags.bag_timing import BagTimer, RecordedImage
from flow_recognition.frames.bags.message_decoder import MessageDecoder
from flow_recognition.frames.bags.message_reader import BagMessage, BagMessageReader, get_stamp_ns
from flow_recognition.frames.calibration import CameraCalibration
from flow_recognition.frames.frame import BagMetadata, Frame
from flow_recognition.frames.skipped_frames import SkippedFrameLog
from flow_recognition.frames.source import FrameSource

_IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_CAMERA_INFO_TYPE = "sensor_msgs/msg/CameraInfo"
_CAMERA_LOOKAHEAD_SIZE = 12  # Messages within which a frame_id must recur to count as a concurrent camera.
_MAX_INITIAL_ERROR_COUNT = 100  # If as many messages fail before the first image, the topic is unreadable.


class BagSource(FrameSource):
    """Reads one image topic. An image that cannot be decoded is skipped with a warning."""

    def __init__(self, name: str, path: Path, topic: str) -> None:
        """Open the bag at `path`. `topic` may be empty if the bag has only one image topic besides depth."""
        super().__init__(name)
        self._reader = BagMessageReader(path)
        image_topics = [candidate for candidate in self._reader.topics if candidate.type in _IMAGE_TYPES]
        self._depth_frame_ids = find_depth_topics(self._reader, image_topics)
        self._topic = _select_image_topic(image_topics, self._depth_frame_ids.keys(), topic)
        self.length = self._reader.message_counts[self._topic]

    def read_calibration(self) -> CameraCalibration | None:
        """Return the first ``camera_info`` beside the images, where ``image_transport`` looks for it."""
        camera_namespace = self._topic.name.removesuffix("/compressed").rpartition("/")[0]
        expected_name = f"{camera_namespace}/camera_info".lstrip("/")
        for topic in self._reader.topics:
            if topic.type == _CAMERA_INFO_TYPE and topic.name.lstrip("/") == expected_name:
                with prefix_errors(self.name), closing(self._reader.read_messages(topic)) as messages:
                    return next((CameraCalibration.from_message(info, self._topic.name) for _, info in messages), None)
        return None

    def open_depth(self) -> BagDepthReader | None:
        """Return a reader of the depth topic that has the frame ID of the images, if there is one."""
        first_image = read_first_message(self._reader, self._topic) if self._depth_frame_ids else None
        if first_image is None or self._topic in self._depth_frame_ids:
            return None
        try:
            depth_topic = select_depth_topic(self._depth_frame_ids, first_image.header.frame_id)
        except InputError as error:
            self.log_warning(str(error))
            return None
        return BagDepthReader(self._reader, depth_topic, self.log_warning)

    def _read(self) -> Iterator[Frame]:
        read_errors: list[InputError] = []
        skipped_frames = SkippedFrameLog(self)
        messages = self._select_camera(self._read_image_messages(read_errors))
        images = self._decode_messages(messages, skipped_frames)
        yield from BagTimer(self.log_warning).assign_times(images)
        if read_errors:
            raise read_errors[0]
        if skipped_frames.frame_count == 0:
            raise InputError(f"{self._topic.name}: none of its {self.length} video packets is a decodable keyframe")
        skipped_frames.finish()

    def _read_image_messages(self, read_errors: list[InputError]) -> Iterator[BagMessage]:
        """Yield the image messages. Errors are deferred to `read_errors`, so buffered images are delivered first."""
        read_count = 0
        try:
            for message in self._reader.read_messages(self._topic):
                read_count += 1
                yield message
        except InputError as error:
            read_errors.append(error)
        if self.length and read_count < self.length:
            read_errors.append(
                InputError(f"the bag is truncated: {self._topic.name} has {read_count} of its {self.length} images")
            )

    def _select_camera(self, messages: Iterator[BagMessage]) -> Iterator[BagMessage]:
        """Yield the messages of the first camera if several interleave, and all if the ``frame_id`` only changes."""
        queue = deque(islice(messages, _CAMERA_LOOKAHEAD_SIZE))
        selected_id = None
        ignored_ids = set()
        while queue:
            receive_time_ns, message = queue.popleft()
            queue.extend(islice(messages, 1))
            frame_id = message.header.frame_id
            if frame_id != selected_id and any(later.header.frame_id == selected_id for _, later in queue):
                ignored_ids.add(frame_id)
                self.log_warning(
                    f"{self._topic.name} has images of several cameras: following frame_id {selected_id!r} "
                    f"and ignoring {frame_id!r}; record each camera on its own topic"
                )
            if frame_id not in ignored_ids:
                selected_id = frame_id
                yield receive_time_ns, message

    def _decode_messages(
        self, messages: Iterable[BagMessage], skipped_frames: SkippedFrameLog
    ) -> Iterator[RecordedImage]:
        decoder = MessageDecoder[BagMetadata](self._topic.name, self.log_warning)
        has_decoded_image = False
        for receive_time_ns, message in messages:
            stamp = get_stamp_ns(message)
            try:
                decoded = decoder.decode(message, BagMetadata(stamp, message.header.frame_id, receive_time_ns))
            except InputError as error:
                skipped_frames.add_skipped_frame(f"{self._topic.name}: {error}")
                if not has_decoded_image and skipped_frames.frame_count == _MAX_INITIAL_ERROR_COUNT:
                    return
                continue
            for metadata, image in decoded:
                has_decoded_image = True
                skipped_frames.add_intact_frame()
                yield RecordedImage(metadata, image.gray, image.decode_color)
        for metadata, image in decoder.flush():
            skipped_frames.add_intact_frame()
            yield RecordedImage(metadata, image.gray, image.decode_color)


def _select_image_topic(
    image_topics: list[BagTopic], depth_topics: Collection[BagTopic], requested_name: str
) -> BagTopic:
    if not image_topics:
        raise InputError("the bag holds no Image or CompressedImage messages")
    intensity_topics = [topic for topic in image_topics if topic not in depth_topics] or image_topics
    matches = intensity_topics
    if requested_name:
        matches = [topic for topic in image_topics if topic.name.lstrip("/") == requested_name.lstrip("/")]
    if len(matches) == 1:
        return matches[0]
    problem = "has several image topics" if matches else f"has no images on {requested_name}"
    topic_names = ", ".join(sorted(topic.name for topic in intensity_topics))
    raise InputError(f"the bag {problem}; set the topic to one of {topic_names}")
