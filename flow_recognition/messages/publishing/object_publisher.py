"""Publishing of the object recognizer's results, to a node's topics or to a bag."""

import numpy as np
from numpy.typing import NDArray

from flow_recognition.flow.field import FlowField
from flow_recognition.frames.frame import Frame
from flow_recognition.messages.detections import make_objects_message, make_posterior_message
from flow_recognition.messages.factory import Message
from flow_recognition.messages.images import make_preview_message
from flow_recognition.messages.publishing.sink import (
    CLASSIFICATION_TYPE,
    DETECTION_ARRAY_TYPE,
    IMAGE_TYPE,
    MARKER_ARRAY_TYPE,
    POINT_CLOUD_TYPE,
    STATIC_TF_TOPIC,
    MessageSink,
    PanelPublisher,
    TopicRole,
    TopicSpec,
)
from flow_recognition.messages.rviz.charts import EntropyChart, draw_box, draw_panel, draw_posterior
from flow_recognition.messages.rviz.layout import PanelRect
from flow_recognition.messages.rviz.marker_builder import MarkerArrayBuilder
from flow_recognition.messages.rviz.point_clouds import make_image_plane_message
from flow_recognition.objects.tracking.recognizer import Belief
from flow_recognition.views.object_overlay import draw_belief, format_belief_title, get_belief_colour

OBJECTS_TOPIC = TopicSpec("objects", DETECTION_ARRAY_TYPE, TopicRole.RESULT)
OBJECT_POSTERIOR_TOPIC = TopicSpec("objects/posterior", CLASSIFICATION_TYPE, TopicRole.RESULT)
OBJECT_MARKERS_TOPIC = TopicSpec("objects/markers", MARKER_ARRAY_TYPE, TopicRole.VISUALIZATION)
OBJECT_PLANE_TOPIC = TopicSpec("objects/plane", POINT_CLOUD_TYPE, TopicRole.LARGE_VISUALIZATION)
OBJECT_OVERLAY_TOPIC = TopicSpec("objects/image", IMAGE_TYPE, TopicRole.LARGE_VISUALIZATION)

# Objects occupy the lower half of the RViz panel.
_IMAGE_RECT = PanelRect(left=-1.5, top=0.2, width=1.6, height=1.2)
_POSTERIOR_RECT = PanelRect(left=0.2, top=0.2, width=1.3, height=1.2)
_ENTROPY_RECT = PanelRect(left=-1.5, top=1.56, width=3.0, height=0.4)


class ObjectPublisher:
    """Converts the recognizer's beliefs to messages and publishes them. The model may change at any frame."""

    TOPICS = (
        OBJECTS_TOPIC,
        OBJECT_POSTERIOR_TOPIC,
        OBJECT_MARKERS_TOPIC,
        OBJECT_PLANE_TOPIC,
        OBJECT_OVERLAY_TOPIC,
        STATIC_TF_TOPIC,
    )

    def __init__(self, sink: MessageSink) -> None:
        self._sink = sink
        self._factory = sink.message_factory
        self._panel = PanelPublisher(sink)
        self._entropy_chart = EntropyChart()
        self._plane = _IMAGE_RECT.fit_image((1, 1))
        self._last_header: Message | None = None

    @property
    def needs_frames(self) -> bool:
        """Whether a topic that shows the camera image has subscribers."""
        return self._sink.has_subscribers(OBJECT_OVERLAY_TOPIC) or self._sink.has_subscribers(OBJECT_PLANE_TOPIC)

    def update(self, header: Message, belief: Belief, field: FlowField, frame: Frame | None) -> None:
        """Publish one frame's results. `header` is the camera image's, and `frame` is None if it is unavailable."""
        self._last_header = header
        self._plane = _IMAGE_RECT.fit_image(field.size)

        posterior = make_posterior_message(self._factory, header, belief.names, belief.probabilities, belief.unknown)
        self._sink.publish(OBJECT_POSTERIOR_TOPIC, posterior)
        if self._sink.has_subscribers(OBJECTS_TOPIC):
            self._sink.publish(OBJECTS_TOPIC, make_objects_message(self._factory, header, belief))
        self._panel.publish(OBJECT_MARKERS_TOPIC, header, lambda panel_header: self._make_markers(panel_header, belief))
        if frame is None:
            return
        self._publish_plane(header, frame.image)
        if self._sink.has_subscribers(OBJECT_OVERLAY_TOPIC):
            overlay = draw_belief(frame.bgr_image, field, belief)
            self._sink.publish(OBJECT_OVERLAY_TOPIC, make_preview_message(self._factory, header, overlay))

    def clear(self) -> None:
        """Remove the markers and the image from the panel."""
        self._entropy_chart.clear()
        if self._last_header is not None:
            self._panel.clear_markers(OBJECT_MARKERS_TOPIC, self._last_header)
            self._publish_plane(self._last_header, None)

    def _publish_plane(self, header: Message, image: NDArray[np.uint8] | None) -> None:
        """Publish `image` as a point cloud on the panel. None publishes an empty cloud."""
        self._panel.publish(
            OBJECT_PLANE_TOPIC,
            header,
            lambda panel_header: make_image_plane_message(self._factory, panel_header, self._plane, image),
        )

    def _make_markers(self, header: Message, belief: Belief) -> Message:
        """Return the `MarkerArray` of every track's box, and of the primary track's posterior and entropy."""
        builder = MarkerArrayBuilder(self._factory, header)
        draw_panel(builder, "image", _IMAGE_RECT, "Objects" if belief.frames else "Objects: waiting for motion")
        for track_belief in belief.objects:
            if track_belief.box:
                caption = format_belief_title(track_belief)
                draw_box(builder, "objects", self._plane, track_belief.box, caption, get_belief_colour(track_belief))
        posterior = belief.posterior
        draw_posterior(builder, _POSTERIOR_RECT, belief.names, posterior)
        title_suffix = ": converged" if belief.converged else ""
        self._entropy_chart.draw(builder, _ENTROPY_RECT, belief.time, posterior, title_suffix)
        return builder.to_message()
