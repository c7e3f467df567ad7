"""Publishing of the event tracker's results, to a node's topics or to a bag."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import IndexArray
from flow_recognition.events.filter.particles import Samples
from flow_recognition.events.tracking.results import Estimate, Event, EventAbort, EventStart, Track
from flow_recognition.frames.frame import Frame
from flow_recognition.messages.detections import make_event_message, make_posterior_message, make_tracks_message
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
from flow_recognition.messages.rviz.charts import (
    EntropyChart,
    ProbabilityBar,
    draw_bars,
    draw_box,
    draw_dial,
    draw_panel,
    draw_posterior,
)
from flow_recognition.messages.rviz.layout import ImagePlane, PanelRect
from flow_recognition.messages.rviz.marker_builder import MarkerArrayBuilder
from flow_recognition.messages.rviz.point_clouds import (
    make_image_plane_message,
    make_particles_message,
    make_track_states_message,
)
from flow_recognition.settings.nodes import OverlaySettings
from flow_recognition.views.event_overlay import MAX_LISTED_EVENTS, draw_estimate, select_recent_events
from flow_recognition.views.style import format_track_caption, get_label_colour, truncate_label

EVENTS_TOPIC = TopicSpec("events", DETECTION_ARRAY_TYPE, TopicRole.RESULT)
STARTED_TOPIC = TopicSpec("events/started", DETECTION_ARRAY_TYPE, TopicRole.RESULT)
ABORTED_TOPIC = TopicSpec("events/aborted", DETECTION_ARRAY_TYPE, TopicRole.RESULT)
TRACKS_TOPIC = TopicSpec("tracks", DETECTION_ARRAY_TYPE, TopicRole.RESULT)
TRACK_STATES_TOPIC = TopicSpec("tracks/state", POINT_CLOUD_TYPE, TopicRole.RESULT)
EVENT_POSTERIOR_TOPIC = TopicSpec("events/posterior", CLASSIFICATION_TYPE, TopicRole.RESULT)
EVENT_MARKERS_TOPIC = TopicSpec("events/markers", MARKER_ARRAY_TYPE, TopicRole.VISUALIZATION)
PARTICLES_TOPIC = TopicSpec("particles", POINT_CLOUD_TYPE, TopicRole.LARGE_VISUALIZATION)
EVENT_PLANE_TOPIC = TopicSpec("events/plane", POINT_CLOUD_TYPE, TopicRole.LARGE_VISUALIZATION)
EVENT_OVERLAY_TOPIC = TopicSpec("events/image", IMAGE_TYPE, TopicRole.LARGE_VISUALIZATION)

DEFAULT_OVERLAY_SETTINGS = OverlaySettings()

# Events occupy the upper half of the RViz panel.
_IMAGE_RECT = PanelRect(left=-1.5, top=-1.85, width=1.6, height=1.2)
_POSTERIOR_RECT = PanelRect(left=0.2, top=-1.85, width=1.3, height=1.2)
_ENTROPY_RECT = PanelRect(left=-1.5, top=-0.49, width=1.6, height=0.4)
_DIAL_RECT = PanelRect(left=0.2, top=-0.49, width=0.4, height=0.4)
_RECENT_EVENTS_RECT = PanelRect(left=0.65, top=-0.49, width=0.85, height=0.4)


class EventPublisher:
    """Converts the tracker's estimates to messages and publishes them. The model may change at any frame.

    Args:
        sink: The destination of the messages.
        to_stamp_ns: Converts stream time in seconds to a ROS timestamp in nanoseconds.
        overlay_settings: The layers of the overlay. The attribute of this name may be replaced at any frame.
    """

    TOPICS = (
        EVENTS_TOPIC,
        STARTED_TOPIC,
        ABORTED_TOPIC,
        TRACKS_TOPIC,
        TRACK_STATES_TOPIC,
        EVENT_POSTERIOR_TOPIC,
        EVENT_MARKERS_TOPIC,
        PARTICLES_TOPIC,
        EVENT_PLANE_TOPIC,
        EVENT_OVERLAY_TOPIC,
        STATIC_TF_TOPIC,
    )

    def __init__(
        self,
        sink: MessageSink,
        to_stamp_ns: Callable[[float], int],
        overlay_settings: OverlaySettings = DEFAULT_OVERLAY_SETTINGS,
    ) -> None:
        self.overlay_settings = overlay_settings
        self._sink = sink
        self._factory = sink.message_factory
        self._to_stamp_ns = to_stamp_ns
        self._panel = PanelPublisher(sink)
        self._entropy_chart = EntropyChart()
        self._plane = _IMAGE_RECT.fit_image((1, 1))
        self._recent_events: list[Event] = []

    @property
    def needs_frames(self) -> bool:
        """Whether a topic that shows the camera image has subscribers."""
        return self._sink.has_subscribers(EVENT_OVERLAY_TOPIC) or self._sink.has_subscribers(EVENT_PLANE_TOPIC)

    def update(self, header: Message, estimate: Estimate, image_size: tuple[int, int], frame: Frame | None) -> None:
        """Publish one frame's results.

        Args:
            header: The header of the camera image.
            estimate: The tracker's output for this frame.
            image_size: The image's width and height, in pixels.
            frame: The camera frame, or None if it is unavailable.
        """
        labels = estimate.model.labels
        self._plane = _IMAGE_RECT.fit_image(image_size)
        model_events = [event for event in (*self._recent_events, *estimate.events) if event.label in labels]
        self._recent_events = select_recent_events(model_events, estimate.time)

        self.publish_aborts(header, estimate.aborted)
        self._publish_events(EVENTS_TOPIC, header, estimate.events)
        self._publish_events(STARTED_TOPIC, header, estimate.started)
        posterior = make_posterior_message(self._factory, header, labels, estimate.probabilities, estimate.none)
        self._sink.publish(EVENT_POSTERIOR_TOPIC, posterior)
        self._publish_tracks(header, estimate.tracks, estimate.samples_by_track, estimate.model.label_indices)
        self._panel.publish(
            EVENT_MARKERS_TOPIC, header, lambda panel_header: self._make_markers(panel_header, estimate)
        )
        if frame is None:
            return
        self._publish_plane(header, frame.image)
        if self._sink.has_subscribers(EVENT_OVERLAY_TOPIC):
            overlay = draw_estimate(
                frame.bgr_image,
                estimate,
                self._recent_events,
                show_samples=self.overlay_settings.show_samples,
                show_arrows=self.overlay_settings.show_arrows,
            )
            self._sink.publish(EVENT_OVERLAY_TOPIC, make_preview_message(self._factory, header, overlay))

    def publish_aborts(self, header: Message, aborts: Iterable[EventAbort]) -> None:
        """Publish ``aborts``. Those that arise between frames are in no estimate, and need this call."""
        self._publish_events(ABORTED_TOPIC, header, aborts)

    def finish(self, header: Message, events: Iterable[Event]) -> None:
        """Publish the final `events` of a stream, then empty tracks and an empty panel."""
        self._recent_events = []
        self._entropy_chart.clear()
        self._publish_events(EVENTS_TOPIC, header, events)
        self._publish_tracks(header, (), {0: Samples.empty()}, np.zeros(0, np.int64))
        self._panel.clear_markers(EVENT_MARKERS_TOPIC, header)
        self._publish_plane(header, None)

    def _publish_events(
        self, topic: TopicSpec, header: Message, events: Iterable[Event | EventStart | EventAbort]
    ) -> None:
        """Publish one message per event."""
        for event in events:
            self._sink.publish(topic, make_event_message(self._factory, self._to_stamp_ns, header.frame_id, event))

    def _publish_tracks(
        self, header: Message, tracks: Sequence[Track], samples_by_id: Mapping[int, Samples], label_indices: IndexArray
    ) -> None:
        """Publish the tracks, their states and the samples, each only if it has subscribers."""
        if self._sink.has_subscribers(TRACKS_TOPIC):
            self._sink.publish(TRACKS_TOPIC, make_tracks_message(self._factory, header, tracks))
        if self._sink.has_subscribers(TRACK_STATES_TOPIC):
            self._sink.publish(
                TRACK_STATES_TOPIC, make_track_states_message(self._factory, header, self._plane, tracks)
            )
        self._panel.publish(
            PARTICLES_TOPIC,
            header,
            lambda panel_header: make_particles_message(
                self._factory, panel_header, self._plane, samples_by_id, label_indices
            ),
        )

    def _publish_plane(self, header: Message, image: NDArray[np.uint8] | None) -> None:
        """Publish `image` as a point cloud on the panel. None publishes an empty cloud."""
        self._panel.publish(
            EVENT_PLANE_TOPIC,
            header,
            lambda panel_header: make_image_plane_message(self._factory, panel_header, self._plane, image),
        )

    def _make_markers(self, header: Message, estimate: Estimate) -> Message:
        """Return the `MarkerArray` of the tracks, the posterior, its entropy and the recent events."""
        builder = MarkerArrayBuilder(self._factory, header)
        labels = estimate.model.labels
        posterior = np.append(estimate.probabilities, estimate.none)
        draw_panel(builder, "image", _IMAGE_RECT, "Events: samples of the posterior")
        _draw_tracks(builder, self._plane, labels, estimate.tracks)
        draw_posterior(builder, _POSTERIOR_RECT, labels, posterior)
        self._entropy_chart.draw(builder, _ENTROPY_RECT, estimate.time, posterior)
        event_bars = [
            ProbabilityBar(truncate_label(event.label), event.probability, get_label_colour(labels.index(event.label)))
            for event in reversed(self._recent_events)
        ]
        draw_bars(builder, "events", _RECENT_EVENTS_RECT, "Just completed", event_bars, row_count=MAX_LISTED_EVENTS)
        return builder.to_message()


def _draw_tracks(builder: MarkerArrayBuilder, plane: ImagePlane, labels: list[str], tracks: Sequence[Track]) -> None:
    """Draw each track's box and its hand on the phase dial, most probable track first."""
    dial_hands = []
    for track in sorted(tracks, key=lambda track: -track.probability):
        colour = get_label_colour(labels.index(track.label))
        caption = format_track_caption(track.id, track.label, track.probability)
        draw_box(builder, "tracks", plane, track.box, caption, colour)
        dial_hands.append((track.phase, colour))
    draw_dial(builder, _DIAL_RECT, dial_hands)
