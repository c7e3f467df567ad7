"""The RViz panel of the event and object publishers, checked against RViz's validation rules."""

import math
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation
from tracks import build_translation_model

from flow_recognition import Box, Event, Frame
from flow_recognition.flow.field import FlowField
from flow_recognition.messages.publishing.bag_sink import get_type_store, make_bag_message
from flow_recognition.messages.publishing.event_publisher import EventPublisher
from flow_recognition.messages.publishing.object_publisher import ObjectPublisher
from flow_recognition.messages.rviz.layout import VIEW_FRAME_ID
from flow_recognition.messages.timestamps import SECOND_NS, make_header_message
from flow_recognition.objects.tracking.recognizer import Belief
from flow_recognition.views.style import get_label_colour

CONFIG_DIRECTORY = Path(__file__).parents[2] / "config"
CONFIG_NAMES = ["events", "objects", "both"]
IMAGE_SIZE = (160, 120)
PANEL_BOUNDS_M = (1.51, 2.0, 3.0)
MAX_MARKER_COUNT = 39
RVIZ_FIELD_OF_VIEW_DEG = 45
UNIFORM_POSTERIOR = np.array([0.5, 0.5])

# Constants of `visualization_msgs/Marker` and `sensor_msgs/PointField`.
LINE_STRIP = 4
LINE_LIST = 5
TEXT_VIEW_FACING = 9
TRIANGLE_LIST = 11
ADD = 0
DELETE = 2
DELETE_ALL = 3
POINTS_PER_PRIMITIVE = {LINE_STRIP: 1, LINE_LIST: 2, TRIANGLE_LIST: 3}
POINT_FIELD_DTYPES = {6: "<u4", 7: "<f4"}


class RecordingSink:
    """A message sink that stores each message after a serialization round trip."""

    def __init__(self, is_subscribed=True, namespace="/"):
        self.message_factory = make_bag_message
        self.namespace = namespace
        self.is_subscribed = is_subscribed
        self.messages = defaultdict(list)

    def has_subscribers(self, _topic):
        return self.is_subscribed

    def publish(self, topic, message):
        serialized = get_type_store().serialize_cdr(message, topic.type)
        self.messages[topic.name].append(get_type_store().deserialize_cdr(serialized, topic.type))

    def get_latest_message(self, topic_name):
        return self.messages[topic_name][-1]

    def get_latest_markers(self, topic_name, namespace):
        markers = self.get_latest_message(topic_name).markers
        return [marker for marker in markers if marker.ns == namespace and marker.action == ADD]


@pytest.fixture
def sink():
    return RecordingSink()


def convert_to_stamp_ns(time):
    return round(time * SECOND_NS)


def publish_estimate(publisher: EventPublisher, estimate, frame_id="camera", image_size=IMAGE_SIZE):
    width, height = image_size
    frame = Frame(np.zeros((height, width), np.uint8), estimate.time)
    header = make_header_message(make_bag_message, convert_to_stamp_ns(estimate.time), frame_id)
    publisher.update(header, estimate, image_size, frame)


def publish_belief(publisher: ObjectPublisher, names, posterior, time=0.0):
    belief = Belief(names, time, posterior[:-1], None, False, 1, None)
    field = FlowField.create_empty(time, 0.04, IMAGE_SIZE, 1)
    publisher.update(make_header_message(make_bag_message, SECOND_NS, "camera"), belief, field, None)


def get_marker_points(marker):
    """Return the marker's points, or the position of a text marker: (points, 3)."""
    points = marker.points or [marker.pose.position]
    return np.array([(point.x, point.y, point.z) for point in points])


def read_point_cloud(cloud):
    dtype = [(field.name, POINT_FIELD_DTYPES[field.datatype]) for field in cloud.fields]
    return np.frombuffer(cloud.data, dtype)


def load_rviz_config(name):
    text = (CONFIG_DIRECTORY / f"{name}.rviz").read_text()
    return yaml.safe_load(text)["Visualization Manager"]


def assert_valid_marker_array(marker_array):
    unique_keys = {(marker.ns, marker.id) for marker in marker_array.markers}
    assert len(unique_keys) == len(marker_array.markers)
    assert {marker.action for marker in marker_array.markers} <= {ADD, DELETE}
    markers = [marker for marker in marker_array.markers if marker.action == ADD]
    assert len(markers) <= MAX_MARKER_COUNT
    for marker in markers:
        assert marker.lifetime.sec > 0
        assert marker.scale.x > 0
        assert (np.abs(get_marker_points(marker)) <= PANEL_BOUNDS_M).all()
        assert len(marker.colors) in (0, len(marker.points))
        if marker.type == TEXT_VIEW_FACING:
            assert marker.text.strip()
            assert marker.text.isascii()
            assert marker.scale.z > 0
        else:
            assert len(marker.points) % POINTS_PER_PRIMITIVE[marker.type] == 0
            assert len(marker.points) > 1


@pytest.mark.parametrize("label_count", [1, 4, 51])
def test_event_markers_are_valid_for_random_estimates(sink, make_estimate, label_count):
    rng = np.random.default_rng(label_count)
    publisher = EventPublisher(sink, convert_to_stamp_ns)
    model = build_translation_model(*(f"thé\n☕ {index}" for index in range(label_count)))
    image_sizes = [IMAGE_SIZE, (16, 900), (900, 16)]
    for frame_index in range(30):
        time = frame_index / 3
        box = Box(*rng.uniform(-500, 900, 2), *rng.uniform(1, 900, 2))
        label_index = int(rng.integers(label_count))
        phase = rng.choice([0, 0.3, 1])
        probability = rng.choice([0, 0.6, 1])
        events = (Event(model.labels[label_index], 0, time, box, 0.9, 1),)
        estimate = make_estimate(model, time, box, label_index, phase, probability, events)
        publish_estimate(publisher, estimate, image_size=image_sizes[frame_index % len(image_sizes)])
        assert_valid_marker_array(sink.get_latest_message("events/markers"))
    newest_event_marker = sink.get_latest_markers("events/markers", "events")[0]
    assert newest_event_marker.text == f"the?? {label_index} 90%"


@pytest.mark.parametrize("object_count", [1, 2, 11, 12, 251])
def test_probability_bars_match_posterior(sink, object_count):
    names = [f"object{index}" for index in range(object_count)]
    posterior = np.random.default_rng(object_count - 1).dirichlet(np.full(object_count + 1, 0.05))
    publish_belief(ObjectPublisher(sink), names, posterior)
    assert_valid_marker_array(sink.get_latest_message("objects/markers"))

    *text_markers, triangle_marker, _title = sink.get_latest_markers("objects/markers", "bars")
    percentages = dict(marker.text.rsplit(" ", 1) for marker in text_markers)
    map_index = posterior[:-1].argmax()
    assert list(percentages)[-1] == "none"
    assert percentages["none"] == f"{posterior[-1]:.0%}"
    assert percentages[names[map_index]] == f"{posterior[map_index]:.0%}"

    displayed_probabilities = [int(text.removesuffix("%")) / 100 for text in percentages.values()]
    vertex_x = get_marker_points(triangle_marker)[:, 0].reshape(-1, 2, 6)
    row_widths, bar_widths = np.ptp(vertex_x, axis=2).T
    np.testing.assert_allclose(bar_widths / row_widths, displayed_probabilities, atol=0.013)
    assert sum(displayed_probabilities) == pytest.approx(1, abs=0.03)

    row_spacings = np.diff([marker.pose.position.y for marker in text_markers])
    text_height = text_markers[0].scale.z
    assert (row_spacings > text_height).all()


def test_particles_align_with_image_plane_and_track(sink, make_estimate):
    estimate = make_estimate(build_translation_model("a"), box=Box(40, 90, 20, 20))
    publish_estimate(EventPublisher(sink, convert_to_stamp_ns), estimate)
    plane = read_point_cloud(sink.get_latest_message("events/plane"))
    particle = read_point_cloud(sink.get_latest_message("particles"))[0]
    [state] = read_point_cloud(sink.get_latest_message("tracks/state"))
    box_marker = sink.get_latest_markers("events/markers", "tracks")[0]

    x_fraction = (particle["x"] - plane["x"].min()) / np.ptp(plane["x"])
    y_fraction = (particle["y"] - plane["y"].min()) / np.ptp(plane["y"])
    assert (x_fraction, y_fraction) == pytest.approx((0.25, 0.75), abs=0.01)
    assert (particle["u"], particle["v"]) == (state["u"], state["v"]) == (40, 90)
    box_centre = get_marker_points(box_marker).mean(axis=0)[:2]
    assert box_centre == pytest.approx((particle["x"], particle["y"])) == (state["x"], state["y"])
    assert particle["z"] < plane["z"].min()


def test_particles_have_label_colour(sink, make_estimate):
    publish_estimate(
        EventPublisher(sink, convert_to_stamp_ns), make_estimate(build_translation_model("a", "b"), label_index=1)
    )
    particle = read_point_cloud(sink.get_latest_message("particles"))[0]
    alpha, *rgb = int(particle["rgba"]).to_bytes(4, "big")
    assert alpha == 255
    assert rgb == [round(255 * channel) for channel in get_label_colour(1)]


@pytest.mark.parametrize(("phase", "expected_direction"), [(0, (0, -1)), (0.25, (1, 0)), (0.5, (0, 1))])
def test_phase_dial_runs_clockwise_from_top(sink, make_estimate, phase, expected_direction):
    publish_estimate(
        EventPublisher(sink, convert_to_stamp_ns), make_estimate(build_translation_model("a"), phase=phase)
    )
    *_, hand_marker, _title = sink.get_latest_markers("events/markers", "phase")
    centre, tip = get_marker_points(hand_marker)[:, :2]
    direction = (tip - centre) / np.linalg.norm(tip - centre)
    assert direction == pytest.approx(expected_direction, abs=1e-9)


def test_entropy_chart_spans_window_with_bounded_point_count(sink):
    publisher = ObjectPublisher(sink)
    for frame_index in range(239):
        publish_belief(publisher, ["a"], UNIFORM_POSTERIOR, frame_index / 20)
    publish_belief(publisher, ["a"], np.array([1.0, 0.0]), 239 / 20)

    background, title, curve = sink.get_latest_markers("objects/markers", "entropy")
    corners = get_marker_points(background)[:, :2]
    curve_points = get_marker_points(curve)[:, :2]
    assert len(curve_points) <= 127
    assert curve_points[0] == pytest.approx(corners.min(axis=0), abs=0.04)
    assert curve_points[-1] == pytest.approx(corners.max(axis=0), abs=0.04)
    assert "0.00 nats" in title.text


def test_entropy_chart_resets_when_time_decreases(sink):
    publisher = ObjectPublisher(sink)
    for time in (4.0, 6.0, 5.0):
        publish_belief(publisher, ["a"], UNIFORM_POSTERIOR, time)
    markers = sink.get_latest_markers("objects/markers", "entropy")
    assert [marker.type for marker in markers] == [TRIANGLE_LIST, TEXT_VIEW_FACING]
    assert f"{math.log(2):.2f} nats" in markers[-1].text


def test_event_publisher_skips_topics_without_subscribers(make_estimate):
    sink = RecordingSink(is_subscribed=False)
    publisher = EventPublisher(sink, convert_to_stamp_ns)
    publish_estimate(publisher, make_estimate(build_translation_model("a")))
    publisher.finish(make_header_message(make_bag_message, 0, "camera"), ())
    assert list(sink.messages) == ["events/posterior"]
    assert not publisher.needs_frames


def test_markers_of_ended_track_are_deleted(sink, make_estimate):
    publisher = EventPublisher(sink, convert_to_stamp_ns)
    model = build_translation_model("a")
    publish_estimate(publisher, make_estimate(model))
    track_marker_ids = {marker.id for marker in sink.get_latest_markers("events/markers", "tracks")}
    publish_estimate(publisher, make_estimate(model, time=0.1, probability=0))
    markers = sink.get_latest_message("events/markers").markers
    assert len(track_marker_ids) == 2
    assert {marker.id for marker in markers if (marker.ns, marker.action) == ("tracks", DELETE)} == track_marker_ids


def test_finish_clears_panel(sink, make_estimate):
    publisher = EventPublisher(sink, convert_to_stamp_ns)
    publish_estimate(publisher, make_estimate(build_translation_model("a")))
    publisher.finish(make_header_message(make_bag_message, 0, "camera"), ())
    assert [marker.action for marker in sink.get_latest_message("events/markers").markers] == [DELETE_ALL]
    for topic_name in ("particles", "events/plane", "tracks/state"):
        assert sink.get_latest_message(topic_name).width == 0


def test_model_change_discards_events_of_removed_labels(sink, make_estimate):
    publisher = EventPublisher(sink, convert_to_stamp_ns)
    event = Event("a", 0, 1, Box(80, 60, 40, 40), 0.9, 1)
    publish_estimate(publisher, make_estimate(build_translation_model("a"), time=1.0, events=(event,)))
    publish_estimate(publisher, make_estimate(build_translation_model("b"), time=1.1))
    assert [marker.text for marker in sink.get_latest_markers("events/markers", "events")] == ["Just completed"]


@pytest.mark.parametrize(("namespace", "view_frame_id"), [("/", "flow_view"), ("/robot/left", "robot/left/flow_view")])
def test_view_frame_is_published_once_as_child_of_camera_frame(make_estimate, namespace, view_frame_id):
    sink = RecordingSink(namespace=namespace)
    publisher = EventPublisher(sink, convert_to_stamp_ns)
    for frame_id in ("camera", "camera", "other_camera", "", ""):
        publish_estimate(publisher, make_estimate(build_translation_model("a")), frame_id)
        [transform] = sink.get_latest_message("/tf_static").transforms
        panel_messages = [
            transform,
            sink.get_latest_message("particles"),
            sink.get_latest_message("events/plane"),
            *sink.get_latest_message("events/markers").markers,
        ]
        expected_frame_id = frame_id or f"{view_frame_id}_camera"
        assert {message.header.frame_id for message in panel_messages} == {expected_frame_id}
        assert transform.child_frame_id == view_frame_id
        assert sink.get_latest_message("events/posterior").header.frame_id == frame_id
    assert len(sink.messages["/tf_static"]) == 3


@pytest.mark.parametrize("config_name", CONFIG_NAMES)
def test_rviz_config_displays_published_topics(config_name):
    config = load_rviz_config(config_name)
    published_types = {
        topic.name: topic.type.split("/")[-1] for topic in EventPublisher.TOPICS + ObjectPublisher.TOPICS
    }
    displayed_types = {display["Topic"]["Value"]: display["Class"].split("/")[-1] for display in config["Displays"]}
    assert displayed_types.items() <= published_types.items()
    assert config["Global Options"]["Fixed Frame"] == VIEW_FRAME_ID


@pytest.mark.parametrize("config_name", CONFIG_NAMES)
def test_rviz_config_shows_whole_panel_upright(sink, make_estimate, config_name):
    publish_estimate(EventPublisher(sink, convert_to_stamp_ns), make_estimate(build_translation_model("a")))
    publish_belief(ObjectPublisher(sink), ["a"], UNIFORM_POSTERIOR)
    transform = sink.get_latest_message("/tf_static").transforms[0].transform
    quaternion = [getattr(transform.rotation, component) for component in "xyzw"]
    camera_to_view = Rotation.from_quat(quaternion).inv()
    assert camera_to_view.apply([1, 1, 0]) == pytest.approx([1, -1, 0])

    config = load_rviz_config(config_name)
    markers = []
    for display in config["Displays"]:
        topic_name = display["Topic"]["Value"]
        if topic_name.endswith("markers"):
            markers += sink.get_latest_message(topic_name).markers
    camera_points = np.concatenate([get_marker_points(marker) for marker in markers])
    view_points = camera_to_view.apply(camera_points - (0, 0, transform.translation.z))

    view = config["Views"]["Current"]
    focal_point = list(view["Focal Point"].values())
    half_height = view["Distance"] * math.tan(math.radians(RVIZ_FIELD_OF_VIEW_DEG / 2))
    assert (np.abs(view_points - focal_point) < (1.3 * half_height, half_height, 0.02)).all()
