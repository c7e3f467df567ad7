"""A bag of results holds what real nodes publish, in Jazzy's types."""

import json
from importlib import import_module
from itertools import takewhile
from pathlib import Path

import pytest
from bags import read_bag_messages, write_camera_bag
from flow_feed import LONG_INPUT_TIMEOUT_S, FlowFeed
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import Image
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Classification, Detection2DArray

from flow_recognition import detect, load_model, load_object_model, observe, open_source, watch
from flow_recognition.messages.detections import read_events
from flow_recognition.messages.publishing.bag_sink import get_type_store, write_event_bag, write_object_bag
from flow_recognition.messages.publishing.event_publisher import EventPublisher
from flow_recognition.messages.publishing.object_publisher import ObjectPublisher
from flow_recognition.messages.publishing.position_sink import EVENT_POSITION_TOPICS
from flow_recognition.messages.publishing.sink import TopicRole
from flow_recognition.messages.timestamps import StampConverter
from flow_recognition.ros.support.publisher_sink import get_message_class

EVENT_TOPIC_NAMES = ("events", "events/started", "events/aborted")
ALL_TOPICS = (*EventPublisher.TOPICS, *ObjectPublisher.TOPICS, *EVENT_POSITION_TOPICS)


def deserialize_with_rclpy(data, type_name):
    return deserialize_message(data, get_message_class(type_name))


@pytest.fixture(scope="module")
def event_bag(demo_clips, tmp_path_factory):
    frames = takewhile(lambda frame: frame.time <= demo_clips.actions[0].end + 0.8, open_source(demo_clips.test_clip))
    return write_camera_bag(tmp_path_factory.mktemp("bags") / "one_event", frames)


def assert_node_matches_bag(ros, bag, topics, results, flow_settings):
    """Feed `results` to a running node in lockstep, and compare its messages with those in `bag`."""
    topics = [topic for topic in topics if topic.role is not TopicRole.LATCHED]
    feed = FlowFeed(ros)
    received = {topic.name: ros.collect_messages(get_message_class(topic.type), topic.name) for topic in topics}
    per_frame_messages = [messages for name, messages in received.items() if name not in EVENT_TOPIC_NAMES]
    feed.wait_for_discovery(images=True)
    for count, result in enumerate(results, 1):
        feed.publish_field(result.field, result.frame, settings=flow_settings)
        ros.wait_until(lambda count=count: all(len(messages) == count for messages in per_frame_messages))

    stored = read_bag_messages(bag, deserialize_with_rclpy)
    arrivals = [result.frame.bag_metadata.receive_time for result in results]
    for topic in topics:
        messages = stored[f"/{topic.name}"]
        if topic.name in EVENT_TOPIC_NAMES:
            ros.wait_until(lambda name=topic.name: len(received[name]) == len(stored[f"/{name}"]))
            assert [message for _, message in messages] == received[topic.name]
            assert messages or topic.name == "events/aborted"
            continue
        # At the last arrival time, the bag also clears the panel.
        messages = [(arrival, message) for arrival, message in messages if arrival < arrivals[-1]]
        assert len(messages) >= (len(results) - 1) // (3 if topic.role is TopicRole.LARGE_VISUALIZATION else 1)
        for arrival, message in messages:
            is_equal = message == received[topic.name][arrivals.index(arrival)]  # Avoids a pytest diff of megabytes.
            assert is_equal, f"{topic.name} differs at frame {arrivals.index(arrival)}"


def test_tracker_node_messages_match_results_bag(ros, demo_model, event_bag, tmp_path):
    ros.start_node("tracker_node", model=demo_model, silence=LONG_INPUT_TIMEOUT_S)
    model = load_model(demo_model)
    results = list(write_event_bag(watch(model, event_bag), tmp_path / "results"))
    assert_node_matches_bag(ros, tmp_path / "results", EventPublisher.TOPICS, results, model.flow)


def test_recognizer_node_messages_match_results_bag(ros, cutouts, tmp_path):
    ros.start_node("recognizer_node", model=cutouts.model, silence=LONG_INPUT_TIMEOUT_S, **vars(cutouts.optics))
    model = load_object_model(cutouts.model)
    source = write_camera_bag(tmp_path / "source", open_source(cutouts.clip))
    results = list(write_object_bag(observe(model, source, cutouts.optics), tmp_path / "results"))
    assert_node_matches_bag(ros, tmp_path / "results", ObjectPublisher.TOPICS, results, model.flow)

    [(_, stored)] = read_bag_messages(tmp_path / "results", deserialize_with_rclpy)["/tf_static"]
    assert stored.transforms[0].child_frame_id == "flow_view"
    stored.transforms[0].child_frame_id = f"{ros.namespace[1:]}/flow_view"
    latched = ros.collect_messages(
        TFMessage, "/tf_static", QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    )
    ros.wait_until(lambda: stored in latched)


def test_bag_played_into_nodes_gives_offline_events(ros, demo_model, event_bag):
    ros.start_node("flow_node")
    tracker = ros.start_node("tracker_node", model=demo_model, silence=LONG_INPUT_TIMEOUT_S)
    publisher = ros.node.create_publisher(Image, "image_raw", 10)
    events = ros.collect_messages(Detection2DArray, "events")
    posteriors = ros.collect_messages(Classification, "events/posterior")
    images = [data for _, data in read_bag_messages(event_bag, lambda data, _: data)["/eye/image_raw"]]
    expected = list(detect(load_model(demo_model), event_bag))
    stamp_converter = StampConverter()

    # A result for an image with a much earlier stamp shows that the nodes are connected.
    probe_image = deserialize_message(images[0], Image)
    stamp_converter.to_seconds(probe_image.header.stamp)
    probe_image.header.stamp.sec -= 1000

    def has_result():
        probe_image.header.stamp.sec += 2
        publisher.publish(probe_image)
        ros.spin_for(0.25)
        return posteriors

    ros.wait_until(has_result)
    for data in images:
        header = deserialize_message(data, Image).header
        publisher.publish(data)
        ros.wait_until(lambda header=header: posteriors[-1].header == header)
    tracker.terminate()
    ros.wait_for_exit(tracker)
    ros.wait_until(lambda: len(events) >= len(expected))
    actual = [event for message in events for event in read_events(message, stamp_converter)]
    assert [event.label for event in actual] == [event.label for event in expected] != []
    for actual_event, expected_event in zip(actual, expected, strict=True):
        assert (actual_event.start, actual_event.end, actual_event.probability) == pytest.approx(
            (expected_event.start, expected_event.end, expected_event.probability)
        )


@pytest.mark.parametrize("name", sorted({topic.type for topic in ALL_TOPICS}))
def test_stored_type_hash_matches_installed_type(name):
    share_directory = Path(import_module(name.split("/")[0]).__file__).parents[4] / "share"
    hashes = json.loads((share_directory / f"{name}.json").read_text())["type_hashes"]
    assert {"type_name": name, "hash_string": get_type_store().hash_rihs01(name)} in hashes
