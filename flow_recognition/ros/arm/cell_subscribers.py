"""The subscriptions of ``trainer_node``: joint states, the wrist camera, the URDF and the static transforms."""

from dataclasses import replace

import numpy as np
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, JointState
from std_msgs.msg import Header, String
from tf2_msgs.msg import TFMessage

from flow_recognition.errors import InputError
from flow_recognition.frames.frame import Frame
from flow_recognition.messages.camera_info import read_rectifier
from flow_recognition.messages.timestamps import SECOND_NS, convert_stamp_to_ns
from flow_recognition.ros.inputs.image_subscriber import ImageSubscriber
from flow_recognition.ros.support.diagnostics import DiagnosticsPublisher
from flow_recognition.ros.support.qos import LATCHED_QOS, make_best_effort_qos
from flow_recognition.ros.support.rclpy_compat import take_pending_messages
from flow_recognition.teaching.execution.cell_state import CellState
from flow_recognition.teaching.viewpoints.poses import make_translation

JOINT_QUEUE_DEPTH = 1000
FRAME_QUEUE_DEPTH = 30
TF_QUEUE_DEPTH = 100  # One message for each publisher.
QUATERNION_NORM_TOLERANCE = 0.01  # TF also drops a transform beyond this.


def list_joint_publishers(node: Node) -> list[str]:
    """Return the fully qualified node name of each publisher on ``joint_states``."""
    publishers = node.get_publishers_info_by_topic(node.resolve_topic_name("joint_states"))
    return sorted(f"{publisher.node_namespace.rstrip('/')}/{publisher.node_name}" for publisher in publishers)


class CellSubscribers:
    """Keeps a `CellState` current.

    Attributes:
        image_header: The header of the latest wrist image.
    """

    def __init__(self, node: Node, cell: CellState, diagnostics: DiagnosticsPublisher) -> None:
        self.image_header = Header()
        self._cell = cell
        self._image_topic = node.resolve_topic_name("wrist/image_raw")
        joint_qos = make_best_effort_qos(JOINT_QUEUE_DEPTH)
        self._joint_subscription = node.create_subscription(JointState, "joint_states", self._on_joint_state, joint_qos)
        ImageSubscriber(node, self._on_frame, "wrist/image_raw", FRAME_QUEUE_DEPTH, diagnostics=diagnostics)
        camera_info_qos = make_best_effort_qos(depth=1)
        node.create_subscription(CameraInfo, "wrist/camera_info", self._on_camera_info, camera_info_qos)
        node.create_subscription(String, "robot_description", self._on_description, LATCHED_QOS)
        tf_qos = QoSProfile(depth=TF_QUEUE_DEPTH, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        node.create_subscription(TFMessage, "/tf_static", self._on_transforms, tf_qos)

    def drain_joint_states(self) -> None:
        """Take every queued joint state. The executor takes one per cycle, and would fall behind an arm at 1 kHz."""
        for message, _ in take_pending_messages(self._joint_subscription):
            self._store_joint_state(message)

    def _on_joint_state(self, message: JointState) -> None:
        self._store_joint_state(message)
        self.drain_joint_states()

    def _store_joint_state(self, message: JointState) -> None:
        self._cell.on_joint_state(_get_stamp_seconds(message.header), message.name, message.position)

    def _on_frame(self, frame: Frame, header: Header) -> None:
        self.image_header = header
        self._cell.on_frame(replace(frame, time=_get_stamp_seconds(header)))

    def _on_camera_info(self, info: CameraInfo) -> None:
        try:
            rectifier = read_rectifier(info, self._image_topic)
        except InputError as error:
            self._cell.on_calibration_error(error)
        else:
            self._cell.on_calibration(rectifier)

    def _on_description(self, message: String) -> None:
        self._cell.description = message.data

    def _on_transforms(self, message: TFMessage) -> None:
        for stamped in message.transforms:
            translation = stamped.transform.translation
            rotation = stamped.transform.rotation
            pose = make_translation([translation.x, translation.y, translation.z])
            quaternion = [rotation.x, rotation.y, rotation.z, rotation.w]
            if np.isfinite(pose).all() and abs(np.linalg.norm(quaternion) - 1) < QUATERNION_NORM_TOLERANCE:
                pose[:3, :3] = Rotation.from_quat(quaternion).as_matrix()
                self._cell.transforms.add_transform(stamped.header.frame_id, stamped.child_frame_id, pose)


def _get_stamp_seconds(header: Header) -> float:
    return convert_stamp_to_ns(header.stamp) / SECOND_NS
