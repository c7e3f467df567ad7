"""The lifecycle of flow_node, tracker_node and recognizer_node as real processes."""

import pytest
from event_rig import frame_to_message
from flow_feed import LONG_INPUT_TIMEOUT_S, FlowFeed
from sensor_msgs.msg import Image
from vision_msgs.msg import Classification

from flow_recognition.messages.flow import read_flow
from flow_recognition.ros.support.warm_up import generate_warm_up_frames

pytestmark = pytest.mark.slow


def test_flow_node_subscribes_only_while_active(ros):
    camera = ros.node.create_publisher(Image, "image_raw", 10)
    flows = ros.collect_messages(Image, "flow")
    process = ros.start_node("flow_node", autostart="false")
    image = frame_to_message(generate_warm_up_frames()[0])
    assert ros.get_state("flow_node") == "unconfigured"

    for _ in range(2):
        assert not ros.change_state("flow_node", "activate")
        assert ros.change_state("flow_node", "configure")
        assert camera.get_subscription_count() == 0
        for _ in range(2):
            flows.clear()
            image.header.stamp.nanosec += 40_000_000
            assert ros.change_state("flow_node", "activate")
            ros.wait_until(lambda: camera.publish(image) or flows)
            first_field, _ = read_flow(flows[0], None, 0.0)
            assert first_field.interval == 0
            assert ros.change_state("flow_node", "deactivate")
            ros.wait_until(lambda: not camera.get_subscription_count())
        assert ros.change_state("flow_node", "cleanup")
        ros.wait_until(lambda: not ros.node.count_publishers("flow"))

    assert ros.change_state("flow_node", "unconfigured_shutdown")
    segments = process.list_shared_memory()
    process.terminate()
    assert ros.wait_for_exit(process) == 0
    assert segments
    assert not any(segment.exists() for segment in segments)


def test_recognizer_configures_after_invalid_model_is_replaced(ros, cutouts):
    feed = FlowFeed(ros)
    ros.collect_messages(Classification, "objects/posterior")
    process = ros.start_node("recognizer_node", autostart="false", model=cutouts.clip, silence=LONG_INPUT_TIMEOUT_S)
    assert not ros.change_state("recognizer_node", "configure")
    assert ros.get_state("recognizer_node") == "unconfigured"
    assert str(cutouts.clip) in process.output

    assert ros.set_parameters("recognizer_node", model=str(cutouts.model), fov=30) is None
    for transition_name in ("configure", "cleanup", "configure", "activate"):
        assert ros.change_state("recognizer_node", transition_name)
    ros.wait_until(feed.flows.get_subscription_count)
    assert ros.change_state("recognizer_node", "deactivate")
    ros.wait_until(lambda: not feed.flows.get_subscription_count() and not ros.node.count_subscribers("camera_info"))
    assert ros.wait_for_diagnostics("recognizer_node") == {"level": 0, "summary": "Inactive"}
