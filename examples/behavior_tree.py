"""A py_trees condition on gestures, in a tree that selects between halting, greeting and patrolling.

It needs py_trees: `sudo apt install ros-$ROS_DISTRO-py-trees`, or `pip install py_trees`. Run it with
`python3 behavior_tree.py`; it prints the running behaviour whenever that changes.
"""

from contextlib import suppress

import rclpy
from py_trees.behaviour import Behaviour
from py_trees.behaviours import Running
from py_trees.common import Status
from py_trees.composites import Selector, Sequence
from rclpy.duration import Duration
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.time import Time
from vision_msgs.msg import Detection2DArray

TICK_PERIOD_S = 0.1
QUEUE_DEPTH = 10


class IsEventDetected(Behaviour):
    """Succeeds for `hold_s` seconds after a message with the event `label`, and fails otherwise. It never blocks.

    Args:
        node: Owns the subscriptions, and must be spinning.
        label: The event.
        topics: `events` has the confirmed events. `events/started` is earlier, but a start may be aborted, and an event
            may come without one.
        hold_s: Must exceed the tick period, or a tick may miss the event.
    """

    def __init__(self, node: Node, label: str, topics: list[str], hold_s: float = 1.0) -> None:
        super().__init__(f"is {label} detected")
        self._label = label
        self._clock = node.get_clock()
        self._hold_duration = Duration(seconds=hold_s)
        self._expiry_time: Time | None = None
        for topic in topics:
            node.create_subscription(Detection2DArray, topic, self._handle_event, QUEUE_DEPTH)

    def update(self) -> Status:
        is_detected = self._expiry_time is not None and self._clock.now() < self._expiry_time
        return Status.SUCCESS if is_detected else Status.FAILURE

    def _handle_event(self, message: Detection2DArray) -> None:
        if any(detection.results[0].hypothesis.class_id == self._label for detection in message.detections):
            self._expiry_time = self._clock.now() + self._hold_duration


def create_tree(node: Node) -> Behaviour:
    """Return the root. Replace the `Running` leaves with the robot's actions."""
    is_stop_detected = IsEventDetected(node, "stop", ["events/started", "events"])
    is_wave_detected = IsEventDetected(node, "wave", ["events"])
    # Without memory, every tick checks the conditions again, so a stop preempts a greeting.
    halt_branch = Sequence("on stop", memory=False, children=[is_stop_detected, Running("halt")])
    greet_branch = Sequence("on wave", memory=False, children=[is_wave_detected, Running("greet")])
    return Selector("root", memory=False, children=[halt_branch, greet_branch, Running("patrol")])


def main() -> None:
    """Tick the tree until Ctrl-C."""
    rclpy.init()
    node = rclpy.create_node("behavior_tree")
    root = create_tree(node)

    def tick_tree() -> None:
        previous_leaf = root.tip()
        root.tick_once()
        if root.tip() is not previous_leaf:
            print(root.tip().name, flush=True)

    node.create_timer(TICK_PERIOD_S, tick_tree)
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)


if __name__ == "__main__":
    main()
