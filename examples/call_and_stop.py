"""Wave to call a Nav2 robot, and gesture `stop` to halt it. This is not a safety-rated stop.

Run events.launch.xml with a `depth_topic`, and then:

    python3 call_and_stop.py --ros-args -p base_frame:=base_link -p standoff_distance:=1.0

A wave must be confirmed, on `events_3d`, before the robot moves. A stop takes effect at its announcement, on
`events/started`, and needs no depth.

Parameters:
    base_frame: The robot's frame, with x forward and z up. Static transforms must connect the camera to it.
    standoff_distance: From the goal to the waving hand, in metres. Include the robot's radius.
    enable_stamped_cmd_vel: Publish TwistStamped instead of Twist. Give it the value that Nav2 has, whose default is
        false on Jazzy and true from Kilted on.
"""

import math
import os
from contextlib import suppress

import numpy as np
import rclpy
from action_msgs.srv import CancelGoal
from geometry_msgs.msg import Pose, PoseStamped, Transform, Twist, TwistStamped
from numpy.typing import NDArray
from rcl_interfaces.msg import FloatingPointRange, ParameterDescriptor
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time
from scipy.spatial.transform import Rotation
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray, Detection3DArray

CALL_LABEL = "wave"
STOP_LABEL = "stop"
HALT_PERIOD_S = 0.05
HALT_TICK_COUNT = 20
"""A halt is repeated, because Nav2 may accept a goal, or publish a velocity, just after the first cancel request."""
MAX_CYCLE_GAP_S = 2.0
"""Every cycle of a wave is an event. Cycles of one track with at most this gap are the same call."""
STANDOFF_RANGE_M = FloatingPointRange(from_value=0.3, to_value=10.0)
QUEUE_DEPTH = 10
STATIC_TF_QOS = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class CallAndStopNode(Node):
    """Publishes `goal_pose` for a wave. For a stop, cancels Nav2's goals and publishes a zero `cmd_vel`."""

    def __init__(self) -> None:
        super().__init__("call_and_stop")
        read_only = ParameterDescriptor(read_only=True)
        self._base_frame = self.declare_parameter("base_frame", "base_link", read_only).value
        standoff_descriptor = ParameterDescriptor(read_only=True, floating_point_range=[STANDOFF_RANGE_M])
        self._standoff_m = self.declare_parameter("standoff_distance", 1.0, standoff_descriptor).value
        is_stamped_by_default = os.environ.get("ROS_DISTRO", "jazzy") != "jazzy"
        self._is_stamped = self.declare_parameter("enable_stamped_cmd_vel", is_stamped_by_default, read_only).value

        self._parents_by_frame: dict[str, tuple[str, Transform]] = {}
        self._wave_end_times_s: dict[str, float] = {}  # By track id.
        self._last_stop_time_s = -math.inf
        self._remaining_halt_ticks = 0

        self._goal_publisher = self.create_publisher(PoseStamped, "goal_pose", QUEUE_DEPTH)
        velocity_type = TwistStamped if self._is_stamped else Twist
        self._velocity_publisher = self.create_publisher(velocity_type, "cmd_vel", QUEUE_DEPTH)
        # Nav2 turns `goal_pose` into a goal of this action. Without a handle, it is cancelled through the service.
        self._cancel_client = self.create_client(CancelGoal, "navigate_to_pose/_action/cancel_goal")
        self.create_subscription(TFMessage, "/tf_static", self._store_transforms, STATIC_TF_QOS)
        self.create_subscription(Detection3DArray, "events_3d", self._handle_wave, QUEUE_DEPTH)
        for topic in ("events/started", "events"):  # An event may come without a start.
            self.create_subscription(Detection2DArray, topic, self._handle_stop, QUEUE_DEPTH)
        self.create_timer(HALT_PERIOD_S, self._continue_halt)

    def _handle_wave(self, message: Detection3DArray) -> None:
        for detection in message.detections:
            result = detection.results[0]
            if result.hypothesis.class_id != CALL_LABEL:
                continue
            start_time_s = get_time_s(detection.header)
            is_repeated = self._record_wave(detection.id, start_time_s, get_time_s(message.header))
            if is_repeated or self._remaining_halt_ticks or start_time_s <= self._last_stop_time_s:
                continue
            position = result.pose.pose.position
            self._publish_goal(message.header, np.array([position.x, position.y, position.z]))

    def _record_wave(self, track_id: str, start_time_s: float, end_time_s: float) -> bool:
        """Store one cycle of a wave, and return whether it continues an earlier one."""
        self._wave_end_times_s = {
            other_id: time_s
            for other_id, time_s in self._wave_end_times_s.items()
            if start_time_s - time_s <= MAX_CYCLE_GAP_S
        }
        is_repeated = track_id in self._wave_end_times_s
        self._wave_end_times_s[track_id] = end_time_s
        return is_repeated

    def _publish_goal(self, camera_header: Header, camera_point: NDArray[np.float64]) -> None:
        if not np.isfinite(camera_point).all() or camera_point[2] <= 0:
            self.get_logger().warning(f"No goal: the position {camera_point} is not in front of the camera")
            return
        base_point = self._transform_to_base(camera_point, camera_header.frame_id)
        if base_point is None:
            self.get_logger().warning(
                f"No goal: /tf_static has no chain from {self._base_frame!r} to {camera_header.frame_id!r}; "
                "publish the camera's mount, or set base_frame"
            )
            return
        # Nav2 transforms the goal to its global frame at this stamp, so the robot may have moved since.
        header = Header(stamp=camera_header.stamp, frame_id=self._base_frame)
        pose = compute_goal_pose(base_point[0], base_point[1], self._standoff_m)
        self._goal_publisher.publish(PoseStamped(header=header, pose=pose))
        self.get_logger().info(f"Called to x {pose.position.x:.2f} m, y {pose.position.y:.2f} m in {self._base_frame}")

    def _store_transforms(self, message: TFMessage) -> None:
        for stamped in message.transforms:
            self._parents_by_frame[stamped.child_frame_id] = (stamped.header.frame_id, stamped.transform)

    def _transform_to_base(self, point: NDArray[np.float64], frame_id: str) -> NDArray[np.float64] | None:
        """Return `point` in the base frame, or None if that is not a static ancestor of `frame_id`.

        For a camera on a moving joint, use `tf2_ros.Buffer.transform` instead.
        """
        unvisited_frames = dict(self._parents_by_frame)  # Popping from a copy ends the loop on a cycle too.
        while frame_id != self._base_frame:
            if frame_id not in unvisited_frames:
                return None
            frame_id, transform = unvisited_frames.pop(frame_id)
            quaternion = transform.rotation
            translation = transform.translation
            rotation = Rotation.from_quat([quaternion.x, quaternion.y, quaternion.z, quaternion.w])
            point = rotation.apply(point) + np.array([translation.x, translation.y, translation.z])
        return point

    def _handle_stop(self, message: Detection2DArray) -> None:
        if all(detection.results[0].hypothesis.class_id != STOP_LABEL for detection in message.detections):
            return
        self._last_stop_time_s = get_time_s(message.header)
        self._remaining_halt_ticks = HALT_TICK_COUNT
        self._continue_halt()
        self.get_logger().info("Halting")
        if not self._cancel_client.service_is_ready():
            self.get_logger().error("navigate_to_pose is unavailable, so no goal is cancelled; check the namespace")
        if not self._velocity_publisher.get_subscription_count():
            self.get_logger().error("cmd_vel has no subscriber of this type; check enable_stamped_cmd_vel")

    def _continue_halt(self) -> None:
        if not self._remaining_halt_ticks:
            return
        self._remaining_halt_ticks -= 1
        if self._cancel_client.service_is_ready():
            self._cancel_client.call_async(CancelGoal.Request())  # A zero goal ID and stamp select all goals.
        header = Header(stamp=self.get_clock().now().to_msg(), frame_id=self._base_frame)
        self._velocity_publisher.publish(TwistStamped(header=header) if self._is_stamped else Twist())


def get_time_s(header: Header) -> float:
    """Return the stamp of `header` in seconds."""
    return Time.from_msg(header.stamp).nanoseconds / 1e9


def compute_goal_pose(person_x_m: float, person_y_m: float, standoff_m: float) -> Pose:
    """Return the pose in the base's plane that faces the person from `standoff_m`. A closer robot only turns."""
    yaw_rad = math.atan2(person_y_m, person_x_m)
    travel_m = max(math.hypot(person_x_m, person_y_m) - standoff_m, 0.0)
    pose = Pose()
    pose.position.x = travel_m * math.cos(yaw_rad)
    pose.position.y = travel_m * math.sin(yaw_rad)
    pose.orientation.z = math.sin(yaw_rad / 2)
    pose.orientation.w = math.cos(yaw_rad / 2)
    return pose


if __name__ == "__main__":
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(CallAndStopNode())
