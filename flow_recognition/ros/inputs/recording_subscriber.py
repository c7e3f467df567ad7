"""The subscriptions of one recording of ``recorder_node``."""

from collections.abc import Callable

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Header

from flow_recognition.frames.calibration import CameraCalibration, is_rectified_topic
from flow_recognition.frames.frame import Frame
from flow_recognition.messages.timestamps import StampRepair
from flow_recognition.ros.inputs.frame_queue import RECORDING_QUEUE_DEPTH, FrameQueue
from flow_recognition.ros.inputs.image_subscriber import IMAGE_TOPIC, ImageSubscriber
from flow_recognition.ros.support.diagnostics import DiagnosticsPublisher
from flow_recognition.ros.support.qos import make_best_effort_qos


class RecordingSubscriber:
    """Subscribes to ``image_raw`` and ``camera_info`` until it is closed.

    Args:
        node: The node that owns the subscriptions.
        diagnostics: Records the received, handled and rejected images.
        on_calibration: Called for every ``camera_info``, with None if the camera is uncalibrated.

    Attributes:
        frames: The received images, for a worker thread.
    """

    def __init__(
        self, node: Node, diagnostics: DiagnosticsPublisher, on_calibration: Callable[[CameraCalibration | None], None]
    ) -> None:
        self.frames = FrameQueue(node.resolve_topic_name(IMAGE_TOPIC))
        self._on_calibration = on_calibration
        self._node = node
        self._image_subscriber = ImageSubscriber(
            node, self._on_frame, IMAGE_TOPIC, RECORDING_QUEUE_DEPTH, StampRepair(), diagnostics
        )
        qos = make_best_effort_qos(depth=1)
        self._info_subscription = node.create_subscription(CameraInfo, "camera_info", self._on_camera_info, qos)

    def close(self) -> None:
        """Destroy the subscriptions."""
        self._image_subscriber.close()
        self._node.destroy_subscription(self._info_subscription)

    def _on_frame(self, frame: Frame, _header: Header) -> None:
        self.frames.put_frame(frame)

    def _on_camera_info(self, info: CameraInfo) -> None:
        rectified_topic = self.frames.name if is_rectified_topic(self.frames.name) else ""
        self._on_calibration(CameraCalibration.from_message(info, rectified_topic))
