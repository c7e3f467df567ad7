"""The camera's optics, from the node's parameters and from ``camera_info``."""

from collections.abc import Iterator
from contextlib import suppress

from rclpy.node import Node, NodeNameNonExistentError
from sensor_msgs.msg import CameraInfo

from flow_recognition.frames.calibration import CameraCalibration, is_rectified_topic
from flow_recognition.objects.geometry.optics import Optics
from flow_recognition.ros.inputs.flow_synchronizer import FLOW_TOPIC
from flow_recognition.ros.inputs.image_subscriber import IMAGE_TOPIC
from flow_recognition.ros.support.qos import make_best_effort_qos
from flow_recognition.settings import OpticsSettings


class CameraInfoSubscriber:
    """Combines the optics settings with the newest ``camera_info``.

    It never waits for ``camera_info``, because a camera may publish none.

    Attributes:
        settings: The node's parameters. A field of view given there takes precedence over that of ``camera_info``.
        calibration: The newest ``camera_info``, if any.
    """

    def __init__(self, node: Node, settings: OpticsSettings) -> None:
        self.settings = settings
        self._node = node
        self.calibration: CameraCalibration | None = None

    def start(self) -> None:
        """Subscribe to ``camera_info``, and discard the calibration of an earlier subscription."""
        self.calibration = None
        self._node.create_subscription(CameraInfo, "camera_info", self._on_camera_info, make_best_effort_qos(depth=1))

    @property
    def optics(self) -> Optics:
        """The optics of the settings, completed by the newest calibration."""
        return Optics.from_settings(self.settings).apply_calibration(self.calibration)

    def _on_camera_info(self, info: CameraInfo) -> None:
        rectified_topic = next(filter(is_rectified_topic, self._list_input_topics()), "")
        self.calibration = CameraCalibration.from_message(info, rectified_topic)

    def _list_input_topics(self) -> Iterator[str]:
        """Yield this node's image topic, and the topics to which the publishers of ``flow`` subscribe.

        This node needs no images, so the image topic may be remapped for ``flow_node`` only.
        """
        node = self._node
        yield node.resolve_topic_name(IMAGE_TOPIC)
        for publisher in node.get_publishers_info_by_topic(node.resolve_topic_name(FLOW_TOPIC)):
            if not publisher.node_namespace.startswith("/"):
                continue  # The placeholder of a node whose name has not been discovered.
            with suppress(NodeNameNonExistentError):  # The node has exited, or is not discovered yet.
                topics = node.get_subscriber_names_and_types_by_node(publisher.node_name, publisher.node_namespace)
                yield from (name for name, _ in topics)
