"""Publishes the links and the camera of the simulated arm on TF."""

from collections.abc import Iterable

from geometry_msgs.msg import Quaternion, Transform, TransformStamped, Vector3
from rclpy.node import Node
from scipy.spatial.transform import Rotation
from tf2_msgs.msg import TFMessage

from flow_recognition.messages.timestamps import make_header_message
from flow_recognition.ros.arm.cell_subscribers import TF_QUEUE_DEPTH
from flow_recognition.ros.support.publisher_sink import make_ros_message
from flow_recognition.ros.support.qos import LATCHED_QOS
from flow_recognition.teaching.robot.arm import Arm, JointPositions
from flow_recognition.teaching.robot.link_transforms import (
    LinkTransform,
    compute_joint_transforms,
    compute_static_transforms,
)


class TransformPublisher:
    """Publishes ``/tf_static`` once, and ``/tf`` on request. `camera_frame` names the optical frame."""

    def __init__(self, node: Node, arm: Arm, camera_frame: str, time_ns: int) -> None:
        self._arm = arm
        self._publisher = node.create_publisher(TFMessage, "/tf", TF_QUEUE_DEPTH)
        static_message = _make_tf_message(compute_static_transforms(arm, camera_frame), time_ns)
        node.create_publisher(TFMessage, "/tf_static", LATCHED_QOS).publish(static_message)

    def publish_transforms(self, positions: JointPositions, time_ns: int) -> None:
        """Publish the transforms of the moving joints, if ``/tf`` has a subscriber."""
        if self._publisher.get_subscription_count():
            self._publisher.publish(_make_tf_message(compute_joint_transforms(self._arm, positions), time_ns))


def _make_tf_message(transforms: Iterable[LinkTransform], time_ns: int) -> TFMessage:
    messages = []
    for parent, child, pose in transforms:
        x, y, z = pose[:3, 3].tolist()
        translation = Vector3(x=x, y=y, z=z)
        x, y, z, w = Rotation.from_matrix(pose[:3, :3]).as_quat().tolist()
        transform = Transform(translation=translation, rotation=Quaternion(x=x, y=y, z=z, w=w))
        header = make_header_message(make_ros_message, time_ns, parent)
        messages.append(TransformStamped(header=header, child_frame_id=child, transform=transform))
    return TFMessage(transforms=messages)
