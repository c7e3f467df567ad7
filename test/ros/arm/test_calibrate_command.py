"""`flow-recognition calibrate` on live topics."""

import time

import numpy as np
import pytest
from aruco_support import requires_aruco
from command_line import build_command
from rigs import DEMO_URDF, write_rig
from ros_harness import TIMEOUT_S, NodeProcess
from sensor_msgs.msg import CameraInfo, Image, JointState
from std_msgs.msg import String

from benchmarks.support.board_scene import BoardScene
from flow_recognition.messages.images import make_camera_info_message, make_image_message
from flow_recognition.messages.timestamps import SECOND_NS, make_header_message
from flow_recognition.ros.support.publisher_sink import make_ros_message
from flow_recognition.ros.support.qos import LATCHED_QOS
from flow_recognition.teaching.calibration.capture import compute_pose_difference
from flow_recognition.teaching.robot.rig_file import read_rig

pytestmark = [pytest.mark.ros, pytest.mark.slow, requires_aruco]
PUBLISH_PERIOD_S = 0.03


def test_calibrate_solves_from_live_topics_and_only_subscribes(ros, tmp_path):
    scene = BoardScene(seed=1)
    rig_path = write_rig(tmp_path, "  urdf: demo_arm.urdf\n", "")
    image_publisher = ros.node.create_publisher(Image, "wrist/image_raw", 10)
    info_publisher = ros.node.create_publisher(CameraInfo, "wrist/camera_info", 10)
    joint_publisher = ros.node.create_publisher(JointState, "joint_states", 10)
    description_publisher = ros.node.create_publisher(String, "robot_description", LATCHED_QOS)
    description_publisher.publish(String(data=DEMO_URDF))
    options = [
        *("--image-topic", image_publisher.topic_name),
        *("--joint-topic", joint_publisher.topic_name),
        *("--description-topic", description_publisher.topic_name),
    ]
    process = NodeProcess(build_command("calibrate", rig_path, "--write", *options), tmp_path / "calibrate.log")
    ros.callback(process.stop)
    node_name = f"calibrate_{process.pid}"
    ros.wait_until(lambda: description_publisher.get_subscription_count() and node_name in ros.node.get_node_names())
    published_topics = dict(ros.node.get_publisher_names_and_types_by_node(node_name, "/"))
    service_clients = ros.node.get_client_names_and_types_by_node(node_name, "/")

    deadline = time.monotonic() + TIMEOUT_S
    for frame, positions in scene.render_frames(scene.sample_positions(20) * 50):
        if process.poll() is not None or time.monotonic() > deadline:
            break
        header = make_header_message(make_ros_message, round(frame.time * SECOND_NS), "wrist")
        info_publisher.publish(make_camera_info_message(make_ros_message, header, frame.size, scene.calibration))
        joint_publisher.publish(JointState(header=header, name=list(positions), position=list(positions.values())))
        image_publisher.publish(make_image_message(make_ros_message, header, frame.image, "mono8"))
        ros.spin_for(PUBLISH_PERIOD_S)

    assert process.poll() == 0, process.output
    distance, angle = compute_pose_difference(read_rig(rig_path).mount.pose, scene.mount_pose)
    assert distance < 0.002
    assert angle < np.radians(0.3)
    assert "Pose 1 captured: add 11 of the 12 poses" in process.output
    assert published_topics.keys() <= {"/rosout", "/parameter_events"}
    assert service_clients == []
