"""Bags with depth, through the command line and through camera_node."""

import numpy as np
import pytest
from bags import create_moving_images, read_bag_messages
from command_line import invoke_command, parse_json_lines
from depth_bags import FOCAL_LENGTH_PX, make_flat_depth, write_rgbd_bag
from sensor_msgs.msg import Image

from flow_recognition import Frame, open_source
from flow_recognition.sim.people.demo_scene import DemoScene


def make_cutout_depth(frame):
    """The cutout is bright, and 0.9 m away. Its black background is at 3 m."""
    return np.where(frame.image > 50, 900, 3000).astype(np.uint16)


@pytest.fixture(scope="module")
def object_bag(cutouts, tmp_path_factory):
    return write_rgbd_bag(tmp_path_factory.mktemp("rgbd") / "object", open_source(cutouts.clip), make_cutout_depth)


def test_recognize_reports_position_and_writes_3d_topics(cutouts, object_bag, tmp_path):
    output = invoke_command("recognize", cutouts.model, object_bag, "--json", "--bag", tmp_path / "results")
    [answer] = parse_json_lines(output)[0]["objects"]
    assert answer["position"][2] == pytest.approx(0.9)
    assert answer["position"][0] == pytest.approx((answer["x"] - 120) * 0.9 / FOCAL_LENGTH_PX, abs=0.03)
    assert np.shape(answer["covariance"]) == (3, 3)

    messages = read_bag_messages(tmp_path / "results")
    [resting_detection] = messages["/objects_3d"][-1][1].detections
    assert resting_detection.results[0].pose.pose.position.z == pytest.approx(0.9)
    assert messages["/tf"][-1][1].transforms[0].child_frame_id == f"object_{answer['track']}"


def test_recognize_without_depth_has_no_position_keys(cutouts):
    [answer] = parse_json_lines(invoke_command("recognize", cutouts.model, cutouts.clip, "--json"))[0]["objects"]
    assert answer.keys() == {"track", "label", "probability", "x", "y", "width", "height"}


def test_recognize_without_camera_info_warns_and_gives_null(cutouts, tmp_path, caplog):
    bag = write_rgbd_bag(tmp_path / "bag", open_source(cutouts.clip), has_info=False)
    [answer] = parse_json_lines(invoke_command("recognize", cutouts.model, bag, "--json"))[0]["objects"]
    assert answer["position"] is None
    assert "no camera_info" in caplog.text


@pytest.mark.slow
def test_detect_reports_position_and_writes_3d_topics(tmp_path):
    bag = write_rgbd_bag(tmp_path / "wave", DemoScene(["wave"], size=(160, 120), frame_rate=15, pause=1.5))
    output = invoke_command("detect", "builtin", bag, "--json", "--starts", "--bag", tmp_path / "results")
    events = [record for record in parse_json_lines(output) if record["status"] == "completed"]
    messages = read_bag_messages(tmp_path / "results")["/events_3d"]
    stored_points = [message.detections[0].results[0].pose.pose.position for _, message in messages]
    assert events[0]["position"][2] == pytest.approx(2)
    assert [event["position"] for event in events] == [[point.x, point.y, point.z] for point in stored_points]


def test_camera_node_replays_depth_with_image_header(ros, tmp_path):
    frames = [Frame(image, index / 25) for index, image in enumerate(create_moving_images(5))]
    images = ros.collect_messages(Image, "image_raw")
    depths = ros.collect_messages(Image, "depth_image")
    ros.start_node("camera_node", source=write_rgbd_bag(tmp_path / "bag", frames), loop="true")
    ros.wait_until(lambda: len(images) > 12 and len(depths) > 12)
    assert depths[-6].header in [image.header for image in images]
    assert depths[-6].encoding == "16UC1"
    assert bytes(depths[-6].data) == make_flat_depth(frames[0]).tobytes()
