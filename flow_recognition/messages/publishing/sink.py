"""Topic specifications, the message sink protocol, and publishing on the RViz panel."""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple, Protocol

from flow_recognition.messages.factory import Message, MessageFactory
from flow_recognition.messages.rviz.layout import make_panel_header, make_view_frame_message
from flow_recognition.messages.rviz.marker_builder import MarkerArrayBuilder, MarkerHistory


class TopicRole(Enum):
    """The purpose of a topic, which determines its quality of service."""

    RESULT = auto()
    """Input for other programs, which may need every message."""
    VISUALIZATION = auto()
    """A visualization, of which only the latest message matters."""
    LARGE_VISUALIZATION = auto()
    """A visualization with messages of up to `LARGE_MESSAGE_BYTES`."""
    LATCHED = auto()
    """Published once, and retained for late subscribers."""


class TopicSpec(NamedTuple):
    """A published topic. `type` is the name of its message type."""

    name: str
    type: str
    role: TopicRole


DETECTION_ARRAY_TYPE = "vision_msgs/msg/Detection2DArray"
CLASSIFICATION_TYPE = "vision_msgs/msg/Classification"
POINT_CLOUD_TYPE = "sensor_msgs/msg/PointCloud2"
IMAGE_TYPE = "sensor_msgs/msg/Image"
MARKER_ARRAY_TYPE = "visualization_msgs/msg/MarkerArray"

STATIC_TF_TOPIC = TopicSpec("/tf_static", "tf2_msgs/msg/TFMessage", TopicRole.LATCHED)


class MessageSink(Protocol):
    """A destination of messages: a node's publishers, or a bag.

    Attributes:
        message_factory: Creates messages of the classes that this sink accepts.
        namespace: The ROS namespace of the topics.
    """

    message_factory: MessageFactory
    namespace: str

    def has_subscribers(self, topic: TopicSpec) -> bool:
        """Return whether a message on `topic` would have a recipient."""

    def publish(self, topic: TopicSpec, message: Message) -> None:
        """Publish `message` on `topic`."""


class PanelPublisher:
    """Publishes the panel's 3D visualizations. Its TF frame is published only once one of them has subscribers.

    Use one instance per marker topic, because it deletes the markers that the previous array had.
    """

    def __init__(self, sink: MessageSink) -> None:
        self._sink = sink
        self._parent_frame_id = ""
        self._marker_history = MarkerHistory(sink.message_factory)

    def publish(self, topic: TopicSpec, header: Message, make_message: Callable[[Message], Message]) -> None:
        """If `topic` has subscribers, call `make_message` with a header that has a frame ID, and publish the result."""
        sink = self._sink
        if not sink.has_subscribers(topic):
            return
        panel_header = make_panel_header(sink.message_factory, header, sink.namespace)
        if panel_header.frame_id != self._parent_frame_id:
            self._parent_frame_id = panel_header.frame_id
            sink.publish(STATIC_TF_TOPIC, make_view_frame_message(sink.message_factory, panel_header, sink.namespace))
        message = make_message(panel_header)
        if topic.type == MARKER_ARRAY_TYPE:
            self._marker_history.append_deletions(message)
        sink.publish(topic, message)

    def clear_markers(self, topic: TopicSpec, header: Message) -> None:
        """Publish a `MarkerArray` that deletes all markers of `topic`."""
        self.publish(
            topic,
            header,
            lambda panel_header: MarkerArrayBuilder(self._sink.message_factory, panel_header).to_message(),
        )
