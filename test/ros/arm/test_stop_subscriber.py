"""`StopSubscriber` against publishers in this process."""

import time

import pytest
from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_msgs.msg import Bool

from flow_recognition.errors import InputError
from flow_recognition.ros.arm.stop_subscriber import StopSubscriber


def create_publisher(ros, reliability=ReliabilityPolicy.RELIABLE):
    publisher = ros.node.create_publisher(Bool, "stop", QoSProfile(depth=10, reliability=reliability))
    ros.wait_until(publisher.get_subscription_count)
    return publisher


@pytest.mark.parametrize("reliability", [ReliabilityPolicy.RELIABLE, ReliabilityPolicy.BEST_EFFORT])
def test_subscriber_reports_single_true_among_false(ros, reliability):
    stop_reasons = []
    StopSubscriber(ros.node, "stop", 1.0, stop_reasons.append)
    publisher = create_publisher(ros, reliability)
    for value in (False, True, False, False):
        publisher.publish(Bool(data=value))
    ros.wait_until(lambda: stop_reasons)
    assert f"stop requested on {ros.namespace}/stop" in stop_reasons[0]


def test_message_queued_during_stall_is_not_recent(ros):
    subscriber = StopSubscriber(ros.node, "stop", 0.1, print)
    create_publisher(ros).publish(Bool(data=False))
    time.sleep(0.3)
    assert "is silent" in subscriber.find_stop_reason()


def test_invalid_topic_name_is_rejected(ros):
    with pytest.raises(InputError, match="not a valid topic name"):
        StopSubscriber(ros.node, "e stop", 1.0, print)
