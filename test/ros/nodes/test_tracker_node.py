"""tracker_node as a real process, fed in lockstep so that the CPU load has no effect."""

from dataclasses import replace
from itertools import takewhile

import pytest
from event_rig import get_event_values
from flow_feed import FRAME_ID, LONG_INPUT_TIMEOUT_S, FlowFeed, make_header
from sensor_msgs.msg import Image, PointCloud2
from tracks import build_track
from vision_msgs.msg import Classification, Detection2DArray
from visualization_msgs.msg import Marker, MarkerArray

from flow_recognition import Box, load_model, open_source, watch
from flow_recognition.messages.detections import make_tracks_message, read_events
from flow_recognition.messages.rviz.point_clouds import MAX_PARTICLE_COUNT
from flow_recognition.messages.timestamps import StampConverter
from flow_recognition.ros.support.publisher_sink import make_ros_message

PER_FRAME_TOPICS = {
    "tracks": Detection2DArray,
    "tracks/state": PointCloud2,
    "events/posterior": Classification,
    "particles": PointCloud2,
    "events/markers": MarkerArray,
    "events/image": Image,
}


@pytest.fixture(scope="module")
def model(demo_model):
    return load_model(demo_model)


@pytest.fixture(scope="module")
def frames(demo_clips):
    """The test clip up to the end of its first event, which is then still pending for the smoothing lag."""
    return list(takewhile(lambda frame: frame.time <= demo_clips.actions[0].end, open_source(demo_clips.test_clip)))


@pytest.fixture(scope="module")
def offline_results(model, frames):
    return list(watch(model, frames))


def play_in_lockstep(ros, feed, results, outputs, images=False):
    """Publish the field of each result, and wait until every list in `outputs` has one more message."""
    for result in results:
        count = len(outputs[0]) + 1
        feed.publish_field(result.field, result.frame if images else None)
        ros.wait_until(lambda count=count: all(len(messages) == count for messages in outputs))


def get_scores(posterior):
    return [hypothesis.score for hypothesis in posterior.results]


def test_outputs_have_image_header_and_offline_result(ros, demo_model, model, offline_results):
    feed = FlowFeed(ros)
    outputs = [ros.collect_messages(message_type, topic) for topic, message_type in PER_FRAME_TOPICS.items()]
    ros.start_node("tracker_node", model=demo_model, silence=LONG_INPUT_TIMEOUT_S)
    feed.wait_for_discovery(images=True)
    play_in_lockstep(ros, feed, offline_results, outputs, images=True)

    assert any(result.estimate.tracks for result in offline_results)
    for result, *messages in zip(offline_results, *outputs, strict=True):
        tracks, states, posterior, particles, markers, overlay = messages
        estimate = result.estimate
        for message in (tracks, *tracks.detections, states, posterior, particles, *markers.markers, overlay):
            assert message.header == make_header(result.frame.time)
        assert [hypothesis.class_id for hypothesis in posterior.results] == [*model.labels, "none"]
        assert get_scores(posterior) == pytest.approx([*estimate.probabilities, estimate.none])
        assert [detection.id for detection in tracks.detections] == [str(track.id) for track in estimate.tracks]
        assert states.width == len(estimate.tracks)
        sample_count = sum(map(len, estimate.samples_by_track.values()))
        assert particles.width == sample_count or 0 < particles.width <= MAX_PARTICLE_COUNT < sample_count
        assert (overlay.width, overlay.height) == result.frame.size


@pytest.mark.parametrize("cause", ["timeout", "restart", "signal"])
def test_stream_end_flushes_pending_event(ros, demo_model, offline_results, cause):
    [expected] = offline_results[-1].estimate.events
    feed = FlowFeed(ros)
    event_messages = ros.collect_messages(Detection2DArray, "events")
    posteriors = ros.collect_messages(Classification, "events/posterior")
    markers = ros.collect_messages(MarkerArray, "events/markers")
    input_timeout_s = 4 if cause == "timeout" else LONG_INPUT_TIMEOUT_S
    tracker = ros.start_node("tracker_node", model=demo_model, silence=input_timeout_s)
    feed.wait_for_discovery()
    play_in_lockstep(ros, feed, offline_results, [posteriors, markers])
    assert event_messages == []

    if cause == "restart":
        feed.publish_field(offline_results[0].field)
    elif cause == "signal":
        tracker.terminate()
    ros.wait_until(lambda: event_messages and len(markers) > len(offline_results))
    stamp_converter = StampConverter()
    stamp_converter.to_seconds(make_header(0).stamp)
    [event] = read_events(event_messages[0], stamp_converter)
    assert event.label == expected.label
    assert event_messages[0].header.frame_id == FRAME_ID
    assert get_event_values(event) == pytest.approx(get_event_values(expected))
    assert [marker.action for marker in markers[-1].markers] == [Marker.DELETEALL]


def test_position_prior_reaches_filter(ros, demo_model, model, frames, offline_results):
    box = Box(400.0, 100.0, 60.0, 90.0)
    results_with_prior = list(watch(model, frames, prior=lambda _time: box))
    feed = FlowFeed(ros)
    posteriors = ros.collect_messages(Classification, "events/posterior")
    prior_publisher = ros.node.create_publisher(Detection2DArray, "position_prior", 1)
    ros.start_node("tracker_node", model=demo_model, silence=LONG_INPUT_TIMEOUT_S, prior_lifetime=60)
    feed.wait_for_discovery()
    # The node does not wait for the prior, but nothing moves in the first second of the clip.
    prior_message = make_tracks_message(make_ros_message, make_header(0), [build_track(box)])
    prior_message.detections[0].id = ""
    prior_publisher.publish(prior_message)
    play_in_lockstep(ros, feed, offline_results, [posteriors])
    null_probabilities = [get_scores(posterior)[-1] for posterior in posteriors]
    assert null_probabilities == pytest.approx([result.estimate.none for result in results_with_prior])
    assert null_probabilities != pytest.approx([result.estimate.none for result in offline_results], abs=0.1)


def test_image_subscription_exists_only_while_overlay_has_subscriber(ros, demo_model):
    feed = FlowFeed(ros)
    ros.start_node("tracker_node", model=demo_model)
    feed.wait_for_discovery()
    assert feed.images.get_subscription_count() == 0
    overlay_subscription = ros.node.create_subscription(Image, "events/image", print, 1)
    ros.wait_until(feed.images.get_subscription_count)
    ros.node.destroy_subscription(overlay_subscription)
    ros.wait_until(lambda: not feed.images.get_subscription_count())


def test_invalid_flow_is_logged_and_skipped(ros, demo_model, model, offline_results):
    feed = FlowFeed(ros)
    posteriors = ros.collect_messages(Classification, "events/posterior")
    tracker = ros.start_node("tracker_node", model=demo_model)
    feed.wait_for_discovery()
    feed.publish_field(offline_results[0].field, settings=replace(model.flow, noise=9.0))
    ros.wait_until(lambda: f"start flow_node with -p noise:={model.flow.noise}\n" in tracker.output)
    feed.flows.publish(Image(header=make_header(0.02), encoding="rgb8"))
    play_in_lockstep(ros, feed, offline_results[1:2], [posteriors])
    assert [posterior.header for posterior in posteriors] == [make_header(offline_results[1].field.time)]


@pytest.mark.parametrize(
    ("name", "reason"), [(None, "model is empty"), ("absent.npz", "absent.npz"), ("truncated.npz", "truncated.npz")]
)
def test_invalid_model_parameter_exits_with_one_message(ros, demo_model, tmp_path, name, reason):
    (tmp_path / "truncated.npz").write_bytes(demo_model.read_bytes()[:2000])
    tracker = ros.start_node("tracker_node", model=tmp_path / name if name else '""')
    assert ros.wait_for_exit(tracker) == 1
    [line] = tracker.output.splitlines()
    assert reason in line
