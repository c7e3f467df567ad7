"""The scripts in examples/ as real processes, on messages of the kind that tracker_node publishes."""

import math
import signal
import sys
from pathlib import Path

import pytest
from control_msgs.action import FollowJointTrajectory
from geometry_msgs.msg import Point, PoseStamped, Quaternion, Transform, TransformStamped, Twist, TwistStamped, Vector3
from rclpy.action import ActionClient, ActionServer, CancelResponse
from ros_harness import NodeProcess
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray, Detection3D, Detection3DArray

from flow_recognition.common.box import Box
from flow_recognition.events.tracking.results import Event
from flow_recognition.messages.detections import make_event_message
from flow_recognition.messages.timestamps import SECOND_NS
from flow_recognition.ros.support.publisher_sink import make_ros_message
from flow_recognition.ros.support.qos import LATCHED_QOS

pytestmark = pytest.mark.slow

EXAMPLE_DIRECTORY = Path(__file__).resolve().parents[2] / "examples"
CAMERA_FRAME = "camera_optical"
HALT_TICK_COUNT = 20


@pytest.fixture
def start_example(ros, tmp_path):
    def start_process(name, *ros_args):
        command = [sys.executable, EXAMPLE_DIRECTORY / name, "--ros-args", "-r", f"__ns:={ros.namespace}", *ros_args]
        process = NodeProcess(command, tmp_path / "example.log")
        ros.callback(process.stop)
        return process

    return start_process


def make_event(label, start_s=1.0, track=7, frame_id=CAMERA_FRAME):
    """Return the message of an event that lasts one second."""
    event = Event(label=label, start=start_s, end=start_s + 1, box=Box(50, 50, 20, 20), probability=0.9, track=track)
    return make_event_message(make_ros_message, lambda time_s: round(time_s * SECOND_NS), frame_id, event)


def make_event_3d(point, *event_arguments, **event_options):
    message = make_event(*event_arguments, **event_options)
    (detection,) = message.detections
    x, y, z = map(float, point)
    detection.results[0].pose.pose.position = Point(x=x, y=y, z=z)
    detection_3d = Detection3D(header=detection.header, results=detection.results, id=detection.id)
    return Detection3DArray(header=message.header, detections=[detection_3d])


def create_matched_publisher(ros, message_type, topic, qos=10, subscriber_count=1):
    """Return a publisher whose subscribers have been discovered."""
    publisher = ros.node.create_publisher(message_type, topic, qos)
    ros.wait_until(lambda: publisher.get_subscription_count() >= subscriber_count)
    ros.spin_for(0.1)
    return publisher


def publish_camera_mount(ros):
    """Publish a camera that is 0.2 m ahead of the base and 1 m above it, and looks forward."""
    mount = Transform(translation=Vector3(x=0.2, z=1.0))
    optical_rotation = Transform(rotation=Quaternion(x=-0.5, y=0.5, z=-0.5, w=0.5))
    transforms = [
        TransformStamped(header=Header(frame_id="base_link"), child_frame_id="camera", transform=mount),
        TransformStamped(header=Header(frame_id="camera"), child_frame_id=CAMERA_FRAME, transform=optical_rotation),
    ]
    create_matched_publisher(ros, TFMessage, "/tf_static", LATCHED_QOS).publish(TFMessage(transforms=transforms))


def get_planar_pose(goal):
    orientation = goal.pose.orientation
    assert (goal.pose.position.z, orientation.x, orientation.y) == (0, 0, 0)
    return goal.pose.position.x, goal.pose.position.y, 2 * math.atan2(orientation.z, orientation.w)


def start_navigation_goal(ros):
    """Return the server's handle of a goal on `navigate_to_pose`. Cancellation does not depend on the action's type."""
    goal_handles = []
    server = ActionServer(
        ros.node,
        FollowJointTrajectory,
        "navigate_to_pose",
        lambda _: FollowJointTrajectory.Result(),
        handle_accepted_callback=goal_handles.append,
        cancel_callback=lambda _: CancelResponse.ACCEPT,
    )
    client = ActionClient(ros.node, FollowJointTrajectory, "navigate_to_pose")
    ros.callback(server.destroy)
    ros.callback(client.destroy)
    ros.wait_until(client.server_is_ready)
    client.send_goal_async(FollowJointTrajectory.Goal())
    ros.wait_until(lambda: goal_handles)
    return goal_handles[0]


def test_print_events_prints_event_and_exits_on_interrupt(ros, start_example):
    assert len((EXAMPLE_DIRECTORY / "print_events.py").read_text().splitlines()) <= 20
    process = start_example("print_events.py")
    create_matched_publisher(ros, Detection2DArray, "events").publish(make_event("wave"))
    ros.wait_until(lambda: process.output)
    process.send_signal(signal.SIGINT)
    assert ros.wait_for_exit(process) == 0
    assert process.output == "wave: track 7, probability 0.90\n"


def test_call_and_stop_publishes_one_standoff_goal_per_localized_wave(ros, start_example):
    goals = ros.collect_messages(PoseStamped, "goal_pose")
    velocities = ros.collect_messages(TwistStamped, "cmd_vel")
    process = start_example("call_and_stop.py", "-p", "enable_stamped_cmd_vel:=true")
    publish_camera_mount(ros)
    events_3d = create_matched_publisher(ros, Detection3DArray, "events_3d")
    events_3d.publish(make_event_3d((0, 0, 3), "walking", track=1))
    events_3d.publish(make_event_3d((0, 0, 0), "wave", track=2))
    events_3d.publish(make_event_3d((math.nan, 0, 3), "wave", track=3))
    events_3d.publish(make_event_3d((0, 0, 3), "wave", track=4, frame_id="unknown_camera"))
    events_3d.publish(make_event_3d((-3, -0.5, 3.8), "wave", start_s=1, track=5))
    events_3d.publish(make_event_3d((-3, -0.5, 3.8), "wave", start_s=2, track=5))
    events_3d.publish(make_event_3d((0.5, 0, 0.3), "wave", start_s=9, track=5))
    ros.wait_until(lambda: len(goals) >= 2)

    far_goal, near_goal = goals
    assert (far_goal.header.frame_id, far_goal.header.stamp.sec) == ("base_link", 2)
    assert get_planar_pose(far_goal) == pytest.approx((3.2, 2.4, math.atan2(3, 4)))
    assert get_planar_pose(near_goal) == pytest.approx((0, 0, -math.pi / 4))
    assert "'unknown_camera'" in process.output
    assert not velocities

    create_matched_publisher(ros, Detection2DArray, "events").publish(make_event("stop"))
    ros.wait_until(lambda: velocities and "no goal is cancelled" in process.output)
    assert velocities[0].twist == Twist()


def test_call_and_stop_cancels_goal_and_ignores_wave_that_began_before_stop(ros, start_example):
    goals = ros.collect_messages(PoseStamped, "goal_pose")
    velocities = ros.collect_messages(Twist, "cmd_vel")
    goal_handle = start_navigation_goal(ros)
    start_example("call_and_stop.py", "-p", "enable_stamped_cmd_vel:=false")
    publish_camera_mount(ros)
    events_3d = create_matched_publisher(ros, Detection3DArray, "events_3d")
    create_matched_publisher(ros, Detection2DArray, "events/started").publish(make_event("stop", start_s=10))
    ros.wait_until(lambda: goal_handle.is_cancel_requested and len(velocities) == HALT_TICK_COUNT)
    assert velocities == [Twist()] * HALT_TICK_COUNT

    events_3d.publish(make_event_3d((0, 0, 3), "wave", start_s=10.5))
    events_3d.publish(make_event_3d((0, 0, 3), "wave", start_s=11.5))
    events_3d.publish(make_event_3d((0, 0, 3), "wave", start_s=20))
    ros.wait_until(lambda: goals)
    assert goals[0].header.stamp.sec == 21


def test_behavior_tree_preempts_greeting_on_stop_and_resumes_patrol(ros, start_example):
    pytest.importorskip("py_trees")
    process = start_example("behavior_tree.py")
    events = create_matched_publisher(ros, Detection2DArray, "events", subscriber_count=2)
    starts = create_matched_publisher(ros, Detection2DArray, "events/started")
    ros.wait_until(lambda: "patrol" in process.output)
    events.publish(make_event("wave"))
    ros.wait_until(lambda: "greet" in process.output)
    starts.publish(make_event("stop"))
    ros.wait_until(lambda: process.output.endswith("halt\npatrol\n"))
    assert process.output.split() == ["patrol", "greet", "halt", "patrol"]
