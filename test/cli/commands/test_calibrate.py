import json
import re

import numpy as np
import pytest
from aruco_support import requires_aruco
from command_line import invoke_command, invoke_expecting_error
from rigs import DEMO_URDF, write_rig

from benchmarks.support.board_scene import BoardScene
from flow_recognition.frames.bags.bag_writer import create_bag
from flow_recognition.messages.images import make_camera_info_message, make_image_message
from flow_recognition.messages.publishing.bag_sink import get_type_store, make_bag_message
from flow_recognition.messages.timestamps import SECOND_NS, make_header_message
from flow_recognition.teaching.calibration.capture import compute_pose_difference
from flow_recognition.teaching.robot.rig_file import read_rig

pytestmark = requires_aruco


@pytest.fixture(scope="module")
def scene():
    return BoardScene(seed=0)


def write_calibration_bag(path, scene, pose_count):
    store = get_type_store()
    connections = {}
    with create_bag(path) as writer:
        for frame, positions in scene.render_frames(scene.sample_positions(pose_count)):
            stamp_ns = round(frame.time * SECOND_NS)
            header = make_header_message(make_bag_message, stamp_ns, "wrist")
            joint_fields = {"position": np.array([*positions.values()]), "velocity": np.zeros(0), "effort": np.zeros(0)}
            messages = {
                "/wrist/image_raw": make_image_message(make_bag_message, header, frame.image, "mono8"),
                "/wrist/camera_info": make_camera_info_message(make_bag_message, header, frame.size, scene.calibration),
                "/arm/joint_states": make_bag_message(
                    "sensor_msgs/msg/JointState", header=header, name=list(positions), **joint_fields
                ),
                "/robot_description": make_bag_message("std_msgs/msg/String", data=DEMO_URDF),
            }
            for topic, message in messages.items():
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=store)
                writer.write(connections[topic], stamp_ns, store.serialize_cdr(message, message.__msgtype__))
    return path


@pytest.fixture(scope="module")
def bag(scene, tmp_path_factory):
    return write_calibration_bag(tmp_path_factory.mktemp("calibration") / "poses.mcap", scene, 14)


@pytest.mark.slow
def test_calibrate_writes_true_mount(scene, bag, tmp_path):
    rig_path = write_rig(tmp_path, "  urdf: demo_arm.urdf\n", "")
    report = invoke_command("calibrate", rig_path, bag, "--write")
    distance, angle = compute_pose_difference(read_rig(rig_path).mount.pose, scene.mount_pose)
    assert distance < 0.002
    assert angle < np.radians(0.3)
    assert re.search(r"Residual: +0\.\d+ pixels", report)


@pytest.mark.slow
def test_calibrate_leaves_rig_file_unchanged_by_default(scene, bag, tmp_path):
    rig_path = write_rig(tmp_path)
    original_content = rig_path.read_bytes()
    report = json.loads(invoke_command("calibrate", rig_path, bag, "--json"))
    assert report["xyz_m"] == pytest.approx(scene.mount_pose[:3, 3], abs=0.001)
    assert rig_path.read_bytes() == original_content


def test_calibrate_rejects_too_few_poses(scene, tmp_path):
    rig_path = write_rig(tmp_path)
    original_content = rig_path.read_bytes()
    short_bag = write_calibration_bag(tmp_path / "short.mcap", scene, 2)
    message = invoke_expecting_error("calibrate", rig_path, short_bag, "--write")
    assert "2 poses do not determine the mount" in message
    assert rig_path.read_bytes() == original_content


def test_calibrate_lists_joint_topics_of_bag(bag, tmp_path):
    message = invoke_expecting_error("calibrate", write_rig(tmp_path), bag, "--joint-topic", "joints")
    assert "/arm/joint_states" in message


def test_draw_board_has_true_scale(tmp_path):
    path = tmp_path / "board.pdf"
    invoke_command("draw-board", "-o", path)
    page_size_pt = re.search(rb"/MediaBox \[ 0 0 ([\d.]+) ([\d.]+)", path.read_bytes()).groups()
    assert [float(length) * 25.4 / 72 for length in page_size_pt] == pytest.approx([245 + 30, 175 + 30], abs=0.01)


def test_draw_board_rejects_raster_format(tmp_path):
    assert ".pdf or .svg" in invoke_expecting_error("draw-board", "-o", tmp_path / "board.png")
