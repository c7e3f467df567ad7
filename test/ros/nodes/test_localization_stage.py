"""The 3D outputs of the nodes, which are fed in lockstep so that the CPU load has no effect."""

import numpy as np
import pytest
from bags import read_bag_messages
from depth_bags import make_calibration, make_flat_depth, write_rgbd_bag
from flow_feed import LONG_INPUT_TIMEOUT_S, FlowFeed, make_header
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import deserialize_message
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, Image
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray, Detection3DArray

from flow_recognition import load_model, load_object_model, observe, open_source, watch
from flow_recognition.localization.camera import CameraModel
from flow_recognition.localization.source_localizer import SourceLocalizer
from flow_recognition.messages.detections import read_box
from flow_recognition.messages.images import make_camera_info_message, make_image_message
from flow_recognition.messages.publishing.bag_sink import write_event_bag
from flow_recognition.ros.support.publisher_sink import get_message_class, make_ros_message

DEPTH_DELAY_FRAME_COUNT = 5


class RgbdFeed(FlowFeed):
    """Adds the publishers of `camera_info` and `depth_image`."""

    def __init__(self, ros, depth_qos=1000):
        super().__init__(ros)
        self.infos = ros.node.create_publisher(CameraInfo, "camera_info", 10)
        self.depths = ros.node.create_publisher(Image, "depth_image", depth_qos)

    def connect(self, size):
        self._ros.wait_until(lambda: self.infos.get_subscription_count() and self.depths.get_subscription_count())
        self.wait_for_discovery()
        self.infos.publish(make_camera_info_message(make_ros_message, make_header(0), size, make_calibration(size)))
        self.wait_for_discovery()

    def publish_depth(self, frame):
        self.depths.publish(
            make_image_message(make_ros_message, make_header(frame.time), make_flat_depth(frame), "16UC1")
        )


def test_tracker_with_late_depth_publishes_2d_at_once_and_3d_as_offline(ros, demo_model, one_event, tmp_path):
    feed = RgbdFeed(ros)
    tracks = ros.collect_messages(Detection2DArray, "tracks")
    tracks_3d = ros.collect_messages(Detection3DArray, "tracks_3d")
    events_3d = ros.collect_messages(Detection3DArray, "events_3d")
    transforms = ros.collect_messages(TFMessage, "tf")
    ros.start_node("tracker_node", "-r", "/tf:=tf", model=demo_model, silence=LONG_INPUT_TIMEOUT_S)
    source = open_source(write_rgbd_bag(tmp_path / "source", one_event.frames))
    localizer = SourceLocalizer(source)
    localized_results = localizer.localize_events(watch(load_model(demo_model), source))
    results = list(write_event_bag(localized_results, tmp_path / "results", localizer=localizer))
    stored = read_bag_messages(
        tmp_path / "results", lambda data, name: deserialize_message(data, get_message_class(name))
    )

    feed.connect(results[0].frame.size)
    for index, result in enumerate(results):
        feed.publish_field(result.field)
        ros.wait_until(lambda count=index + 1: len(tracks) == count)
        if index >= DEPTH_DELAY_FRAME_COUNT:
            feed.publish_depth(results[index - DEPTH_DELAY_FRAME_COUNT].frame)
    assert len(tracks_3d) <= len(results) - DEPTH_DELAY_FRAME_COUNT
    for result in results[-DEPTH_DELAY_FRAME_COUNT:]:
        feed.publish_depth(result.frame)
    ros.wait_until(lambda: len(tracks_3d) == len(results) and events_3d and transforms)

    assert tracks == [message for _, message in stored["/tracks"][:-1]]
    assert tracks_3d == [message for _, message in stored["/tracks_3d"][:-1]]
    assert events_3d == [message for _, message in stored["/events_3d"]]
    [event] = events_3d[0].detections
    assert event.results[0].hypothesis.class_id == one_event.events[0].label
    assert event.results[0].pose.pose.position.z == pytest.approx(2)
    assert transforms[0].transforms[0].child_frame_id == f"{ros.namespace[1:]}/track_{event.id}"


def test_recognizer_gives_bearings_and_keeps_position_at_rest(ros, cutouts):
    feed = RgbdFeed(ros, qos_profile_sensor_data)
    objects = ros.collect_messages(Detection2DArray, "objects")
    objects_3d = ros.collect_messages(Detection3DArray, "objects_3d")
    ros.start_node("recognizer_node", model=cutouts.model, silence=LONG_INPUT_TIMEOUT_S)
    model = load_object_model(cutouts.model)
    results = list(observe(model, cutouts.clip))
    size = results[0].frame.size
    feed.connect(size)
    for count, result in enumerate(results, 1):
        feed.publish_depth(result.frame)
        feed.publish_field(result.field, settings=model.flow)
        ros.wait_until(lambda count=count: len(objects) == len(objects_3d) == count)

    assert results[-1].belief.detection is None
    [detection] = objects[-1].detections
    [detection_3d] = objects_3d[-1].detections
    assert detection_3d.id == detection.id
    assert detection_3d.results[0].pose.pose.position.z == pytest.approx(2)
    pose = detection.results[0].pose.pose
    quaternion = [pose.orientation.x, pose.orientation.y, pose.orientation.z, pose.orientation.w]
    ray = CameraModel(make_calibration(size), size).compute_box_ray(read_box(detection))
    assert Rotation.from_quat(quaternion).apply([1, 0, 0]) == pytest.approx(ray / np.linalg.norm(ray))
    assert (pose.position.x, pose.position.y, pose.position.z) == (0, 0, 0)
