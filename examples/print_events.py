"""Print the events that tracker_node detects. Run it with `python3 print_events.py`."""

from contextlib import suppress

import rclpy
from rclpy.executors import ExternalShutdownException
from vision_msgs.msg import Detection2DArray


def print_event(message: Detection2DArray) -> None:
    for detection in message.detections:
        hypothesis = detection.results[0].hypothesis
        print(f"{hypothesis.class_id}: track {detection.id}, probability {hypothesis.score:.2f}", flush=True)


rclpy.init()
node = rclpy.create_node("print_events")
node.create_subscription(Detection2DArray, "events", print_event, 10)
with suppress(KeyboardInterrupt, ExternalShutdownException):
    rclpy.spin(node)
