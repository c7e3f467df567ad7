"""The message packages of interfaces/ are the same on the wire as Jazzy's."""

import json
from pathlib import Path

import pytest
import vision_msgs
from rclpy.serialization import deserialize_message, serialize_message
from vision_msgs.msg import Detection2D, Detection2DArray

SHARE = Path(vision_msgs.__file__).parents[4] / "share"

# A hash covers the types that its type contains.
JAZZY_HASHES = {
    "vision_msgs/msg/Detection2DArray": "RIHS01_214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968",
    "vision_msgs/msg/Classification": "RIHS01_f74db28d0eaef3afb78f48bf2161cd709a1383a0309d3454383b25be11345143",
    "tf2_msgs/msg/TFMessage": "RIHS01_e369d0f05a23ae52508854b66f6aa0437f3449d652e8cbf22d5abe85d020f087",
    "control_msgs/msg/JointTrajectoryControllerState": (
        "RIHS01_51d8dd89cc624cbe9daaeeb4d80d6de9b86168ffdc3be41fefc0953e3c26e480"
    ),
    "control_msgs/action/FollowJointTrajectory": (
        "RIHS01_738ebcb7a2d7cfa42f9f1001cc99ce3a4383d1cfe508015d9be8485e4b1c66f6"
    ),
}


@pytest.mark.parametrize("name", JAZZY_HASHES)
def test_type_hash_matches_jazzy(name):
    hashes = json.loads((SHARE / f"{name}.json").read_text())["type_hashes"]
    assert {"type_name": name, "hash_string": JAZZY_HASHES[name]} in hashes


def test_message_survives_serialization():
    message = Detection2DArray(detections=[Detection2D(id="7")])
    assert deserialize_message(serialize_message(message), Detection2DArray) == message
