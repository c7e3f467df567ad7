"""When flow_node needs the silhouette, and what a pause of the segmenter changes."""

import numpy as np
import pytest
from sensor_msgs.msg import Image
from vision_msgs.msg import Classification

from flow_recognition.flow.estimator import FlowEstimator
from flow_recognition.ros.support.on_demand_segmentation import (
    SilhouetteDemand,
    has_silhouette_subscriber,
)
from flow_recognition.ros.support.warm_up import generate_warm_up_frames


@pytest.mark.parametrize(
    ("node_name", "publishes_posterior", "expected"),
    [("tracker_node", True, False), ("tracker_node", False, True), ("bridge", True, True), ("viewer", False, True)],
)
def test_every_subscriber_except_event_tracker_needs_silhouette(ros, node_name, publishes_posterior, expected):
    mask_topic = ros.node.resolve_topic_name("motion_mask")
    assert not has_silhouette_subscriber(ros.node, mask_topic)
    node = ros.create_node(node_name)
    node.create_subscription(Image, "motion_mask", print, 1)
    if publishes_posterior:
        node.create_publisher(Classification, "events/posterior", 1)
    assert has_silhouette_subscriber(ros.node, mask_topic) == expected


def test_silhouette_demand_follows_subscriber_count_without_delay(ros):
    mask_publisher = ros.node.create_publisher(Image, "motion_mask", 1)
    demand = SilhouetteDemand(ros.node, mask_publisher)
    assert not demand.is_needed()
    ros.node.create_subscription(Image, "motion_mask", print, 1)
    ros.wait_until(mask_publisher.get_subscription_count)
    assert demand.is_needed()


def test_paused_segmenter_changes_only_silhouette():
    reference_estimator = FlowEstimator()
    estimator = FlowEstimator()
    for index, frame in enumerate(generate_warm_up_frames(12)):
        estimator.silhouettes = index >= 6
        expected = reference_estimator.update(frame)
        field = estimator.update(frame)
        assert field.interval == expected.interval
        np.testing.assert_array_equal(field.vectors, expected.vectors)
        np.testing.assert_array_equal(field.mask, expected.mask)
        assert (field.silhouette is not None) == estimator.silhouettes
    intersection_px = np.count_nonzero(field.silhouette & expected.silhouette)
    union_px = np.count_nonzero(field.silhouette | expected.silhouette)
    assert intersection_px / union_px > 0.9
