"""Add bearings to the 2D detections of a publisher, and publish their 3D counterparts."""

from typing import NamedTuple

from flow_recognition.localization.camera import CameraModel
from flow_recognition.localization.localizer import FramePositions
from flow_recognition.messages.factory import Message
from flow_recognition.messages.positions import make_detections_3d_message, make_track_frames_message, set_bearings
from flow_recognition.messages.publishing.sink import DETECTION_ARRAY_TYPE, MessageSink, TopicRole, TopicSpec
from flow_recognition.messages.rviz.layout import make_panel_header

_DETECTION_3D_ARRAY_TYPE = "vision_msgs/msg/Detection3DArray"

EVENTS_3D_TOPIC = TopicSpec("events_3d", _DETECTION_3D_ARRAY_TYPE, TopicRole.RESULT)
TRACKS_3D_TOPIC = TopicSpec("tracks_3d", _DETECTION_3D_ARRAY_TYPE, TopicRole.RESULT)
OBJECTS_3D_TOPIC = TopicSpec("objects_3d", _DETECTION_3D_ARRAY_TYPE, TopicRole.RESULT)
TF_TOPIC = TopicSpec("/tf", "tf2_msgs/msg/TFMessage", TopicRole.RESULT)

EVENT_POSITION_TOPICS = (EVENTS_3D_TOPIC, TRACKS_3D_TOPIC, TF_TOPIC)
OBJECT_POSITION_TOPICS = (OBJECTS_3D_TOPIC, TF_TOPIC)

_TOPICS_3D_BY_NAME_2D = {"events": EVENTS_3D_TOPIC, "tracks": TRACKS_3D_TOPIC, "objects": OBJECTS_3D_TOPIC}
_FRAME_PREFIXES = {TRACKS_3D_TOPIC: "track_", OBJECTS_3D_TOPIC: "object_"}


class PendingDetections(NamedTuple):
    """A published `Detection2DArray`, and the topic of its 3D counterpart."""

    topic: TopicSpec
    message: Message


class PositionSink:
    """A `MessageSink` that passes every message on at once, and keeps the detections until their positions are known.

    Attributes:
        camera: Gives the bearings, if it is known.
        has_depth: Whether to keep the detections.
    """

    def __init__(self, sink: MessageSink) -> None:
        self.message_factory = sink.message_factory
        self.namespace = sink.namespace
        self.camera: CameraModel | None = None
        self.has_depth = False
        self._sink = sink
        self._pending_detections: list[PendingDetections] = []

    def has_subscribers(self, topic: TopicSpec) -> bool:
        """Return whether a message on `topic` would have a recipient, or a 3D counterpart."""
        return self._is_localized(topic) or self._sink.has_subscribers(topic)

    def publish(self, topic: TopicSpec, message: Message) -> None:
        """Publish `message` on `topic`, with bearings if it holds detections."""
        if self.camera and topic.type == DETECTION_ARRAY_TYPE:
            set_bearings(self.message_factory, message, self.camera)
        self._sink.publish(topic, message)
        if self._is_localized(topic):
            self._pending_detections.append(PendingDetections(_TOPICS_3D_BY_NAME_2D[topic.name], message))

    def pop_detections(self) -> list[PendingDetections]:
        """Return the detections that were published since the last call."""
        detections = self._pending_detections
        self._pending_detections = []
        return detections

    def publish_positions(self, detections: list[PendingDetections], positions: FramePositions) -> None:
        """Publish the 3D counterparts of one frame's `detections`. An event without a position has none."""
        event_messages = [message for topic, message in detections if topic == EVENTS_3D_TOPIC]
        for message, position in zip(event_messages, positions.events, strict=True):
            if position:
                track_id = int(message.detections[0].id)
                message_3d = make_detections_3d_message(self.message_factory, message, {track_id: position})
                self._sink.publish(EVENTS_3D_TOPIC, message_3d)
        for topic, message in detections:
            if topic in _FRAME_PREFIXES:
                self._publish_tracks(topic, make_detections_3d_message(self.message_factory, message, positions.tracks))

    def _is_localized(self, topic: TopicSpec) -> bool:
        return self.has_depth and topic.name in _TOPICS_3D_BY_NAME_2D

    def _publish_tracks(self, topic: TopicSpec, message: Message) -> None:
        """Publish the frames first, so that a subscriber of the detections can look them up."""
        if message.detections:
            header = make_panel_header(self.message_factory, message.header, self.namespace)
            frame_prefix = f"{self.namespace}/{_FRAME_PREFIXES[topic]}".lstrip("/")
            self._sink.publish(TF_TOPIC, make_track_frames_message(self.message_factory, header, message, frame_prefix))
        self._sink.publish(topic, message)
