"""Warnings of the package's Python logger reach /rosout."""

import pytest
from rcl_interfaces.msg import Log
from rclpy.qos import DurabilityPolicy, QoSProfile

LOG_BEFORE_AND_AFTER_START = """
import logging
from flow_recognition.ros.nodes.camera_node import CameraNode
logger = logging.getLogger("flow_recognition.frames.source")
def initialize_node(node, initialize=CameraNode.__init__):
    logger.warning("during %s", "start-up")
    logger.info("no warning")
    initialize(node)
    node.create_timer(0.1, lambda: logger.warning("while spinning"))
CameraNode.__init__ = initialize_node
"""


@pytest.mark.slow
def test_python_warnings_reach_rosout_once(ros, cutouts):
    logs = ros.collect_messages(Log, "/rosout", QoSProfile(depth=1000, durability=DurabilityPolicy.TRANSIENT_LOCAL))
    ros.prelude = LOG_BEFORE_AND_AFTER_START
    process = ros.start_node("camera_node", source=cutouts.clip)

    def list_warnings():
        logger_name = f"{ros.namespace[1:]}.camera_node"
        return [log.msg for log in logs if log.name == logger_name and log.level == Log.WARN]

    ros.wait_until(lambda: "while spinning" in list_warnings())
    assert list_warnings()[:2] == ["during start-up", "while spinning"]
    assert process.output.count("during start-up") == 1
    assert "no warning" not in process.output
