"""Write to a new bag what the nodes would publish. The bag appears after the last frame.

The message types are those of ROS 2 Jazzy, from `rosbags`, so no ROS installation is needed.
"""

import math
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from rosbags.interfaces import Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from flow_recognition.events.tracking.pipeline import EventFrameResult
from flow_recognition.frames.bags.bag_writer import create_bag
from flow_recognition.frames.frame import Frame
from flow_recognition.localization.localizer import FramePositions
from flow_recognition.localization.source_localizer import SourceLocalizer
from flow_recognition.messages.factory import Message, MessageFactory
from flow_recognition.messages.publishing.event_publisher import DEFAULT_OVERLAY_SETTINGS, EventPublisher
from flow_recognition.messages.publishing.object_publisher import ObjectPublisher
from flow_recognition.messages.publishing.position_sink import (
    EVENT_POSITION_TOPICS,
    OBJECT_POSITION_TOPICS,
    PositionSink,
)
from flow_recognition.messages.publishing.sink import TopicRole, TopicSpec
from flow_recognition.messages.timestamps import SECOND_NS, make_header_message
from flow_recognition.objects.tracking.pipeline import ObjectFrameResult
from flow_recognition.settings import CameraSettings
from flow_recognition.settings.nodes import OverlaySettings

_VISION_MSGS_DEFINITIONS = {
    "Point2D": "float64 x, float64 y",
    "Pose2D": "Point2D position, float64 theta",
    "BoundingBox2D": "Pose2D center, float64 size_x, float64 size_y",
    "ObjectHypothesis": "string class_id, float64 score",
    "ObjectHypothesisWithPose": "ObjectHypothesis hypothesis, geometry_msgs/PoseWithCovariance pose",
    "Detection2D": "std_msgs/Header header, ObjectHypothesisWithPose[] results, BoundingBox2D bbox, string id",
    "Detection2DArray": "std_msgs/Header header, Detection2D[] detections",
    "BoundingBox3D": "geometry_msgs/Pose center, geometry_msgs/Vector3 size",
    "Detection3D": "std_msgs/Header header, ObjectHypothesisWithPose[] results, BoundingBox3D bbox, string id",
    "Detection3DArray": "std_msgs/Header header, Detection3D[] detections",
    "Classification": "std_msgs/Header header, ObjectHypothesis[] results",
}

_LARGE_VIEW_PERIOD_S = 0.099  # Written at every frame, the large topics would take a gigabyte a minute.
_DEFAULT_DURATION = QosTime(0, 0)
_LATCHED_QOS = Qos(
    history=QosHistory.KEEP_LAST,
    depth=1,
    reliability=QosReliability.RELIABLE,
    durability=QosDurability.TRANSIENT_LOCAL,
    deadline=_DEFAULT_DURATION,
    lifespan=_DEFAULT_DURATION,
    liveliness=QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=_DEFAULT_DURATION,
    avoid_ros_namespace_conventions=False,
)


@cache
def get_type_store() -> Typestore:
    """Return the `rosbags` type store of Jazzy, extended with the `vision_msgs` types that this package publishes."""
    store = get_typestore(Stores.ROS2_JAZZY)
    for name, fields in _VISION_MSGS_DEFINITIONS.items():
        definition = fields.replace(", ", "\n")
        store.register(get_types_from_msg(definition, f"vision_msgs/msg/{name}"))
    return store


def make_bag_message(type_name: str, /, **fields: Any) -> Message:
    """Return a `rosbags` message. This is the `MessageFactory` of bag writers."""
    message_type = get_type_store().types[type_name]
    return message_type(**fields)


def write_event_bag(
    frame_results: Iterable[EventFrameResult],
    path: Path,
    overlay_settings: OverlaySettings = DEFAULT_OVERLAY_SETTINGS,
    localizer: SourceLocalizer | None = None,
) -> Generator[EventFrameResult]:
    """Yield `frame_results` unchanged, and write the messages of tracker_node for them to the new bag `path`.

    If the results come from `localizer`, the messages include its bearings and positions.
    """
    position_topics = EVENT_POSITION_TOPICS if localizer and localizer.has_depth else ()
    with create_bag(path) as writer:
        sink = _BagSink(writer, (*EventPublisher.TOPICS, *position_topics))
        position_sink = PositionSink(sink)
        publisher = EventPublisher(position_sink, sink.compute_stamp, overlay_settings)
        header = None
        for result in frame_results:
            header = sink.begin_frame(result.frame)
            with _add_positions(position_sink, localizer):
                publisher.update(header, result.estimate, result.frame.size, result.frame)
            yield result
        if header:
            sink.is_large_view_due = True
            publisher.finish(header, ())
            position_sink.publish_positions(position_sink.pop_detections(), FramePositions({}))


def write_object_bag(
    frame_results: Iterable[ObjectFrameResult], path: Path, localizer: SourceLocalizer | None = None
) -> Generator[ObjectFrameResult]:
    """Like `write_event_bag`, with the messages of recognizer_node."""
    position_topics = OBJECT_POSITION_TOPICS if localizer and localizer.has_depth else ()
    with create_bag(path) as writer:
        sink = _BagSink(writer, (*ObjectPublisher.TOPICS, *position_topics))
        position_sink = PositionSink(sink)
        publisher = ObjectPublisher(position_sink)
        for result in frame_results:
            with _add_positions(position_sink, localizer):
                publisher.update(sink.begin_frame(result.frame), result.belief, result.field, result.frame)
            yield result
        sink.is_large_view_due = True
        publisher.clear()


@contextmanager
def _add_positions(sink: PositionSink, localizer: SourceLocalizer | None) -> Iterator[None]:
    """Add the current bearings and positions of `localizer` to the detections that the block publishes."""
    positions = localizer.positions if localizer else None
    sink.camera = localizer.camera if localizer else None
    sink.has_depth = positions is not None
    yield
    if positions is not None:
        sink.publish_positions(sink.pop_detections(), positions)


class _BagSink:
    """Writes a frame's messages at the frame's receive time in its source bag, so that both bags play together."""

    def __init__(self, writer: Writer, topics: Iterable[TopicSpec]) -> None:
        self.message_factory: MessageFactory = make_bag_message
        self.namespace = "/"
        self.is_large_view_due = True
        self._writer = writer
        self._frame_time_s = 0.0
        self._stamp_ns = 0
        self._receive_time_ns = 0
        self._last_large_view_time_s = -math.inf
        self._connections = {
            topic: writer.add_connection(
                "/" + topic.name.lstrip("/"),
                topic.type,
                typestore=get_type_store(),
                # Without a profile, the player publishes reliably.
                offered_qos_profiles=[_LATCHED_QOS] if topic.role is TopicRole.LATCHED else [],
            )
            for topic in topics
        }

    def begin_frame(self, frame: Frame) -> Message:
        """Make `frame` the current frame, and return its header. A source that is not a bag starts at stamp 0."""
        elapsed_ns = round(frame.time * SECOND_NS)
        default_metadata = (elapsed_ns, CameraSettings.frame_id, elapsed_ns)
        stamp_ns, frame_id, self._receive_time_ns = frame.bag_metadata or default_metadata
        self._frame_time_s = frame.time
        self._stamp_ns = stamp_ns or self._receive_time_ns  # A stamp of zero was never filled in.
        self.is_large_view_due = frame.time - self._last_large_view_time_s >= _LARGE_VIEW_PERIOD_S
        if self.is_large_view_due:
            self._last_large_view_time_s = frame.time
        return make_header_message(make_bag_message, self._stamp_ns, frame_id)

    def compute_stamp(self, time_s: float) -> int:
        """Return the stamp, in nanoseconds, of a time in seconds from the source's first frame."""
        return max(0, self._stamp_ns + round((time_s - self._frame_time_s) * SECOND_NS))

    def has_subscribers(self, topic: TopicSpec) -> bool:
        """Return whether `topic` is written for the current frame."""
        return topic.role is not TopicRole.LARGE_VISUALIZATION or self.is_large_view_due

    def publish(self, topic: TopicSpec, message: Message) -> None:
        """Write `message` at the current frame's receive time."""
        data = get_type_store().serialize_cdr(message, topic.type)
        self._writer.write(self._connections[topic], self._receive_time_ns, data)
