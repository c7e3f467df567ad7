"""flow_node as a real process."""

import cv2
import numpy as np
import pytest
from event_rig import frame_to_message
from flow_feed import DISCOVERY_TIME_S, make_header
from sensor_msgs.msg import CompressedImage, Image
from vision_msgs.msg import Classification

from flow_recognition.flow.estimator import FlowEstimator
from flow_recognition.messages.flow import read_flow
from flow_recognition.ros.support.warm_up import generate_warm_up_frames
from flow_recognition.settings import FlowSettings

pytestmark = pytest.mark.slow


def test_compressed_images_give_offline_fields_with_image_headers(ros):
    settings = FlowSettings(cells=5000, noise=2.0)
    camera = ros.node.create_publisher(CompressedImage, "image_raw/compressed", 10)
    topics = ("front/flow", "motion_mask", "front/flow/appearance", "flow/image")
    outputs = [ros.collect_messages(Image, topic) for topic in topics]
    flows, masks, appearances, previews = outputs
    ros.start_node("flow_node", "-r", "flow:=front/flow", cells=settings.cells, noise=settings.noise)
    ros.wait_until(camera.get_subscription_count)
    ros.wait_until(lambda: all(subscription.get_publisher_count() for subscription in ros.node.subscriptions))
    ros.spin_for(DISCOVERY_TIME_S)

    estimator = FlowEstimator(settings)
    for count, frame in enumerate(generate_warm_up_frames(), 1):
        png_bytes = cv2.imencode(".png", frame.image)[1].tobytes()
        camera.publish(CompressedImage(header=make_header(frame.time), format="png", data=png_bytes))
        ros.wait_until(lambda count=count: all(len(messages) == count for messages in outputs))
        expected = estimator.update(frame)
        field, received_settings = read_flow(flows[-1], masks[-1], frame.time, appearances[-1])
        assert received_settings == settings
        assert field.interval == expected.interval
        np.testing.assert_array_equal(field.to_dense_flow(), expected.to_dense_flow())
        np.testing.assert_array_equal(field.to_dense_mask(), expected.to_dense_mask())
        np.testing.assert_array_equal(field.appearance, expected.appearance, strict=True)
        assert all(messages[-1].header == make_header(frame.time) for messages in outputs)
    assert field.mask.any()
    assert field.appearance.any()
    assert field.silhouette.any()
    np.testing.assert_array_equal(field.silhouette, expected.silhouette)
    assert previews[-1].encoding == "bgr8"
    assert any(previews[-1].data)


PRINT_NETWORK_CALLS = """
from flow_recognition.flow.unet import UNet
def call_network(self, features, call=UNet.__call__):
    print("U-Net call", flush=True)
    return call(self, features)
UNet.__call__ = call_network
"""


def test_segmentation_runs_only_for_subscribers_other_than_tracker(ros):
    camera = ros.node.create_publisher(Image, "image_raw", 10)
    flows = ros.collect_messages(Image, "flow")
    posteriors = ros.collect_messages(Classification, "events/posterior")
    ros.start_node("tracker_node")
    ros.prelude = PRINT_NETWORK_CALLS
    flow_node = ros.start_node("flow_node")
    ros.wait_until(lambda: camera.get_subscription_count() and ros.node.count_publishers("events/posterior"))
    ros.spin_for(2 * DISCOVERY_TIME_S)
    frames = generate_warm_up_frames(12)
    warm_up_call_count = flow_node.output.count("U-Net call")

    def process_frames(frames):
        for frame in frames:
            image = frame_to_message(frame)
            camera.publish(image)
            ros.wait_until(lambda image=image: posteriors and posteriors[-1].header == image.header)

    process_frames(frames[:6])
    assert flow_node.output.count("U-Net call") == warm_up_call_count

    masks = ros.collect_messages(Image, "motion_mask")
    ros.spin_for(2 * DISCOVERY_TIME_S)
    process_frames(frames[6:])
    ros.wait_until(lambda: len(masks) == 6 and len(flows) == 12)
    fields = [read_flow(flow, mask, 0.0)[0] for flow, mask in zip(flows[6:], masks, strict=True)]
    assert flow_node.output.count("U-Net call") > warm_up_call_count
    assert all(field.interval for field in fields)  # The new subscriber does not restart the tracker's stream.
    assert all(field.silhouette.any() for field in fields)
