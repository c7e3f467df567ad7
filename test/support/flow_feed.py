"""Publishes the messages of flow_node and a camera one at a time, so that a test controls which are lost."""

from sensor_msgs.msg import Image

from flow_recognition.messages.flow import make_appearance_message, make_flow_message, make_mask_message
from flow_recognition.messages.images import make_image_message
from flow_recognition.messages.timestamps import SECOND_NS, make_header_message
from flow_recognition.ros.support.publisher_sink import make_ros_message
from flow_recognition.settings import FlowSettings

DISCOVERY_TIME_S = 0.5  # For a discovered subscriber to discover the publisher in turn.
LONG_INPUT_TIMEOUT_S = 3600  # A value of the parameter `silence` that no test reaches.
FRAME_ID = "eye"  # As in `write_camera_bag`, so that the results of a node and of a bag have equal headers.


def make_header(time_s, frame_id=FRAME_ID):
    return make_header_message(make_ros_message, 1_700_000_000 * SECOND_NS + round(time_s * SECOND_NS), frame_id)


class FlowFeed:
    """The publishers of `flow`, `motion_mask`, `image_raw` and, with `has_appearance`, `flow/appearance`."""

    def __init__(self, ros, has_appearance=True):
        self._ros = ros
        self.appearances = ros.node.create_publisher(Image, "flow/appearance", 1000) if has_appearance else None
        self.flows = ros.node.create_publisher(Image, "flow", 1000)
        self.masks = ros.node.create_publisher(Image, "motion_mask", 1000)
        self.images = ros.node.create_publisher(Image, "image_raw", 1000)

    def wait_for_discovery(self, images=False):
        """Wait until the publishers, and all subscriptions of the test's node, are matched."""
        publishers = [self.flows, self.masks, self.images] if images else [self.flows, self.masks]
        ros = self._ros
        ros.wait_until(lambda: all(publisher.get_subscription_count() for publisher in publishers))
        ros.wait_until(lambda: all(subscription.get_publisher_count() for subscription in ros.node.subscriptions))
        ros.spin_for(DISCOVERY_TIME_S)

    def publish_field(self, field, frame=None, mask=True, settings=None, appearance=True):
        header = make_header(field.time)
        if frame:
            pixels, encoding = (frame.image, "mono8") if frame.color is None else (frame.color, "bgr8")
            self.images.publish(make_image_message(make_ros_message, header, pixels, encoding))
        if appearance and self.appearances:
            self.appearances.publish(make_appearance_message(make_ros_message, header, field))
        if mask:
            self.masks.publish(make_mask_message(make_ros_message, header, field))
        self.flows.publish(make_flow_message(make_ros_message, header, field, settings or FlowSettings()))
