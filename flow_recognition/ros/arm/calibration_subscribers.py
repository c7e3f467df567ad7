"""The subscriptions of ``flow-recognition calibrate``. It has no publisher or client that could move the arm."""

import os
from collections import deque
from collections.abc import Generator

from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.validate_topic_name import validate_topic_name
from sensor_msgs.msg import CameraInfo, JointState
from std_msgs.msg import Header, String

from flow_recognition.errors import InputError, prefix_errors
from flow_recognition.frames.frame import Frame
from flow_recognition.messages.camera_info import read_rectifier
from flow_recognition.messages.timestamps import SECOND_NS, convert_stamp_to_ns
from flow_recognition.ros.inputs.image_subscriber import ImageSubscriber
from flow_recognition.ros.support.client_node import create_client_node
from flow_recognition.ros.support.qos import LATCHED_QOS, make_best_effort_qos
from flow_recognition.ros.support.rclpy_compat import take_pending_messages
from flow_recognition.settings.calibration import BoardSettings, HandEyeSettings
from flow_recognition.teaching.calibration.capture import BoardView, ViewCapturer
from flow_recognition.teaching.robot.rig import Rig

_DEFAULT_IMAGE_TOPIC = "wrist/image_raw"
_JOINT_QUEUE_DEPTH = 1000
_SPIN_TIMEOUT_S = 0.1


def capture_live_views(rig: Rig, board: BoardSettings, settings: HandEyeSettings) -> Generator[BoardView | str]:
    """Yield every new view, and between them the reason why there is none, which may be empty. It never ends.

    Raises:
        InputError: A topic name, the URDF or ``camera_info`` is invalid.
    """
    for topic in filter(None, (settings.image_topic, settings.joint_topic, settings.description_topic)):
        try:
            validate_topic_name(topic)
        except InvalidTopicNameException as error:
            raise InputError(f"{topic}: is not the name of a topic") from error
    with create_client_node(f"calibrate_{os.getpid()}", "/") as (node, executor):
        subscribers = _CalibrationSubscribers(node, rig, board, settings)
        while True:
            executor.spin_once(timeout_sec=_SPIN_TIMEOUT_S)
            yield subscribers.capture_view() or subscribers.status


class _CalibrationSubscribers:
    """Creates a `ViewCapturer` once the URDF and ``camera_info`` have arrived, and passes the messages to it."""

    def __init__(self, node: Node, rig: Rig, board: BoardSettings, settings: HandEyeSettings) -> None:
        self._rig = rig
        self._board = board
        self._capturer: ViewCapturer | None = None
        self._urdf_text: str | None = None
        self._frames = deque[Frame](maxlen=1)
        self._image_topic = node.resolve_topic_name(settings.image_topic or _DEFAULT_IMAGE_TOPIC)
        camera_namespace = self._image_topic.removesuffix("/compressed").rpartition("/")[0]
        self._info_topic = f"{camera_namespace}/camera_info"
        self._description_topic = settings.description_topic

        ImageSubscriber(node, self._on_frame, self._image_topic)
        node.create_subscription(CameraInfo, self._info_topic, self._on_camera_info, make_best_effort_qos(depth=1))
        self._joint_subscription = node.create_subscription(
            JointState, settings.joint_topic, self._on_joint_state, make_best_effort_qos(_JOINT_QUEUE_DEPTH)
        )
        if rig.urdf_path is None:
            node.create_subscription(String, self._description_topic, self._on_description, LATCHED_QOS)

    @property
    def status(self) -> str:
        """What prevents a capture, or an empty string."""
        if self._capturer:
            return self._capturer.status
        if not self._has_urdf:
            return f"no URDF has arrived on {self._description_topic}; start the arm's driver, or pass --urdf"
        return f"nothing has arrived on {self._info_topic}; start the camera, or set --image-topic"

    @property
    def _has_urdf(self) -> bool:
        return self._rig.urdf_path is not None or self._urdf_text is not None

    def capture_view(self) -> BoardView | None:
        """Return the new view that the latest image completes, if any."""
        if self._capturer is None or not self._frames:
            return None
        return self._capturer.update(self._frames.pop())

    def _on_description(self, message: String) -> None:
        self._urdf_text = message.data

    def _on_camera_info(self, info: CameraInfo) -> None:
        if self._capturer is None and self._has_urdf:
            with prefix_errors(self._info_topic):
                rectifier = read_rectifier(info, self._image_topic)
            self._capturer = ViewCapturer(self._rig, self._urdf_text, self._board, rectifier)

    def _on_frame(self, frame: Frame, header: Header) -> None:
        self._frames.append(Frame(frame.image, convert_stamp_to_ns(header.stamp) / SECOND_NS))

    def _on_joint_state(self, message: JointState) -> None:
        """Take every queued message. The executor takes one per cycle, and would fall behind an arm at 1 kHz."""
        queued_messages = [queued for queued, _ in take_pending_messages(self._joint_subscription)]
        if self._capturer is None:
            return
        for joint_state in (message, *queued_messages):
            stamp = convert_stamp_to_ns(joint_state.header.stamp) / SECOND_NS
            self._capturer.add_joint_state(stamp, joint_state.name, joint_state.position)
