"""The tracker's results as real messages."""

from dataclasses import replace

import numpy as np
import pytest
from sensor_msgs.msg import PointField
from tracks import build_samples, build_track, build_translation_model

from flow_recognition.common.box import Box
from flow_recognition.events.filter.particles import PHASE, STATE_DIM, Samples, StateIndex, X
from flow_recognition.events.tracking.results import Event, EventAbort, EventStart
from flow_recognition.messages.detections import make_event_message, make_tracks_message, read_events, read_person
from flow_recognition.messages.factory import LARGE_MESSAGE_BYTES
from flow_recognition.messages.rviz.layout import PanelRect
from flow_recognition.messages.rviz.point_clouds import make_particles_message, make_track_states_message
from flow_recognition.messages.timestamps import SECOND_NS, StampConverter, convert_stamp_to_ns, make_header_message
from flow_recognition.ros.support.publisher_sink import make_ros_message

HEADER = make_header_message(make_ros_message, 1000 * SECOND_NS, "camera_optical")
BOX = Box(100.0, 50.0, 40.0, 80.0)
EVENT = Event("wave", 1.25, 2.5, BOX, 0.75, 7)
TRACK = replace(
    build_track(BOX, build_translation_model("wave", "squat"), 2.0, 1, 0.25, 0.6), id=7, rate=1.5, amplitude=0.75
)
PLANE = PanelRect(0, 0, 2, 1).fit_image((200, 100))
LABEL_INDICES = np.arange(2)


def read_points(cloud):
    dtypes = {PointField.FLOAT32: "<f4", PointField.UINT32: "<u4"}
    layout = np.dtype({field.name: (dtypes[field.datatype], field.offset) for field in cloud.fields})
    assert (layout.itemsize, cloud.row_step) == (cloud.point_step, cloud.width * cloud.point_step)
    return np.frombuffer(cloud.data, layout, cloud.width)


def make_samples(count):
    rng = np.random.default_rng(0)
    state = rng.random((STATE_DIM, count), np.float32)
    state[StateIndex.MODEL] = rng.integers(len(LABEL_INDICES), size=count)
    return Samples(state, 0.8 * state[PHASE].astype(float) / max(state[PHASE].sum(), 1))


def test_event_message_has_end_stamp_and_detection_has_start_stamp():
    stamp_converter = StampConverter()
    stamp_converter.to_seconds(HEADER.stamp)
    message = make_event_message(make_ros_message, stamp_converter.to_nanoseconds, "camera_optical", EVENT)
    assert convert_stamp_to_ns(message.header.stamp) == 1002.5 * SECOND_NS
    assert convert_stamp_to_ns(message.detections[0].header.stamp) == 1001.25 * SECOND_NS
    assert read_events(message, stamp_converter) == [EVENT]


@pytest.mark.parametrize("notification_type", [EventStart, EventAbort])
def test_start_and_abort_messages_have_their_time_and_track_id(notification_type):
    notification = notification_type("wave", 1.25, 1.5, BOX, 0.75, 7, "anna")
    message = make_event_message(make_ros_message, lambda time_s: round(time_s * SECOND_NS), "eye", notification)
    [detection] = message.detections
    assert convert_stamp_to_ns(message.header.stamp) == 1.5 * SECOND_NS
    assert convert_stamp_to_ns(detection.header.stamp) == 1.25 * SECOND_NS
    assert (detection.id, detection.results[0].hypothesis.class_id, read_person(detection)) == ("7", "wave", "anna")


def test_person_is_appended_to_unchanged_track_results():
    message = make_tracks_message(make_ros_message, HEADER, [TRACK, replace(TRACK, person="12")])
    anonymous, identified = message.detections
    assert (read_person(anonymous), read_person(identified)) == (None, "12")
    assert (identified.id, identified.results[:-1]) == (anonymous.id, anonymous.results)
    assert identified.results[-1].hypothesis.class_id == "person:12"
    assert identified.results[-1].hypothesis.score == 0


@pytest.mark.parametrize("count", [0, 6000])
def test_particle_cloud_has_field_for_every_state_component(count):
    samples = make_samples(count)
    points = read_points(make_particles_message(make_ros_message, HEADER, PLANE, {0: samples}, LABEL_INDICES))
    assert points.dtype.names[:3] == ("x", "y", "z")
    for component in StateIndex:
        field_name = {"X": "u", "Y": "v"}.get(component.name, component.name.lower())
        np.testing.assert_array_equal(points[field_name], samples.state[component])
    np.testing.assert_allclose(points["weight"], samples.weights, rtol=1e-6)


def test_particle_cloud_gives_variants_the_index_and_colour_of_their_label():
    samples = build_samples(0.2, model=[0, 1, 2])
    points = read_points(make_particles_message(make_ros_message, HEADER, PLANE, {0: samples}, np.array([0, 0, 1])))
    assert points["model"].tolist() == [0, 0, 1]
    assert points["rgba"][0] == points["rgba"][1] != points["rgba"][2]


def test_resampled_particle_cloud_preserves_posterior():
    samples = make_samples(35_000)
    cloud = make_particles_message(make_ros_message, HEADER, PLANE, {0: samples}, LABEL_INDICES)
    points = read_points(cloud)
    assert len(cloud.data) <= LARGE_MESSAGE_BYTES
    assert points["weight"].sum() == pytest.approx(0.8, rel=1e-3)
    assert points["weight"] @ points["phase"] == pytest.approx(samples.weights @ samples.state[PHASE], abs=0.01)
    assert points["weight"] @ points["u"] == pytest.approx(samples.weights @ samples.state[X], abs=0.01)


def test_tracks_have_separate_posteriors_and_particles():
    [detection] = make_tracks_message(make_ros_message, HEADER, [TRACK]).detections
    posterior = [(result.hypothesis.class_id, round(result.hypothesis.score, 6)) for result in detection.results]
    assert (detection.id, posterior) == ("7", [("squat", 0.6), ("wave", 0), ("none", 0.4)])
    points = read_points(
        make_particles_message(
            make_ros_message, HEADER, PLANE, {3: make_samples(35_000), 7: make_samples(100)}, LABEL_INDICES
        )
    )
    assert points.nbytes <= LARGE_MESSAGE_BYTES
    assert [points["weight"][points["id"] == track].sum() for track in (3, 7)] == pytest.approx([0.8, 0.8], rel=1e-3)


def test_track_state_cloud_has_one_point_per_track():
    [point] = read_points(make_track_states_message(make_ros_message, HEADER, PLANE, [TRACK]))
    assert [point[name] for name in ("u", "v", "id", "phase", "rate", "amplitude")] == [100, 50, 7, 0.25, 1.5, 0.75]
