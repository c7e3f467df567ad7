"""The starts, aborts and person ids of tracker_node as a real process."""

import shutil
from dataclasses import replace

import pytest
from flow_feed import LONG_INPUT_TIMEOUT_S, FlowFeed
from std_msgs.msg import Header
from vision_msgs.msg import Classification, Detection2DArray

from flow_recognition import Box, load_model, save_model, watch
from flow_recognition.messages.detections import make_detection_message, read_person
from flow_recognition.ros.support.publisher_sink import make_ros_message

pytestmark = pytest.mark.slow


def make_person_prior(boxes_by_id):
    detections = [
        make_detection_message(make_ros_message, Header(), box, [("person", 0.9)], person)
        for person, box in boxes_by_id.items()
    ]
    return Detection2DArray(detections=detections)


def test_open_start_is_closed_once_by_every_interruption(ros, demo_model, one_event, tmp_path):
    model = load_model(demo_model)
    results = list(watch(model, one_event.frames))
    start_index = next(index for index, result in enumerate(results) if result.estimate.started)
    [expected_start] = results[start_index].estimate.started
    other_label = next(label for label in model.labels if label != expected_start.label)
    renamed_motions = tuple(replace(motion, label=f"new {motion.label}") for motion in model.motions)
    save_model(replace(model, motions=renamed_motions), tmp_path / "renamed.npz")
    prior = make_person_prior({"3": Box(5000.0, 100.0, 50.0, 100.0), "8": expected_start.box})
    feed = FlowFeed(ros)
    prior_publisher = ros.node.create_publisher(Detection2DArray, "position_prior", 1)
    posteriors = ros.collect_messages(Classification, "events/posterior")
    starts = ros.collect_messages(Detection2DArray, "events/started")
    aborts = ros.collect_messages(Detection2DArray, "events/aborted")
    events = ros.collect_messages(Detection2DArray, "events")
    process = ros.start_node("tracker_node", model=demo_model, silence=LONG_INPUT_TIMEOUT_S)
    feed.wait_for_discovery()

    def play_until_start():
        start_count = len(starts)
        for result in results[: start_index + 1]:
            posteriors.clear()
            prior_publisher.publish(prior)
            feed.publish_field(result.field)
            ros.wait_until(lambda: posteriors)
        ros.wait_until(lambda: len(starts) > start_count)
        assert len(aborts) == start_count

    def wait_for_abort():
        ros.wait_until(lambda: len(aborts) == len(starts))

    play_until_start()
    assert "unknown label" in ros.set_parameters("tracker_node", enabled_labels="absent")
    assert ros.set_parameters("tracker_node", enabled_labels=other_label) is None
    wait_for_abort()
    assert ros.set_parameters("tracker_node", enabled_labels="") is None

    play_until_start()
    assert ros.change_state("tracker_node", "deactivate")
    wait_for_abort()
    ros.wait_until(lambda: not feed.flows.get_subscription_count() and not prior_publisher.get_subscription_count())
    assert ros.change_state("tracker_node", "activate")
    feed.wait_for_discovery()

    play_until_start()
    model_copy = shutil.copy(demo_model, tmp_path / "copy.npz")
    assert ros.set_parameters("tracker_node", model=str(model_copy)) is None
    wait_for_abort()

    play_until_start()
    assert ros.set_parameters("tracker_node", label_thresholds=f"{other_label}=0.9", show_samples=False) is None
    assert "unknown label" in ros.set_parameters("tracker_node", model=str(tmp_path / "renamed.npz"))
    ros.spin_for(0.1)
    assert len(aborts) < len(starts)
    process.terminate()
    assert ros.wait_for_exit(process) == 0
    wait_for_abort()

    assert (len(starts), events) == (4, [])
    assert [abort.detections for abort in aborts] == [start.detections for start in starts]
    assert {read_person(start.detections[0]) for start in starts} == {"8"}
