"""Measures optical flow: ``image_raw`` in; ``flow``, ``motion_mask``, ``flow/appearance`` and ``flow/image`` out."""

from contextlib import ExitStack

from sensor_msgs.msg import Image
from std_msgs.msg import Header

from flow_recognition.flow.estimator import FlowEstimator
from flow_recognition.frames.frame import Frame
from flow_recognition.messages.flow import make_appearance_message, make_flow_message, make_mask_message
from flow_recognition.messages.images import make_preview_message
from flow_recognition.messages.timestamps import StampRepair
from flow_recognition.ros.inputs.flow_synchronizer import FLOW_TOPIC, MASK_TOPIC, resolve_appearance_topic
from flow_recognition.ros.inputs.image_subscriber import ImageSubscriber
from flow_recognition.ros.support.async_tools import run_interruptibly
from flow_recognition.ros.support.managed_node import ManagedNode
from flow_recognition.ros.support.on_demand_segmentation import SilhouetteDemand
from flow_recognition.ros.support.parameters import declare_settings
from flow_recognition.ros.support.publisher_sink import make_ros_message
from flow_recognition.ros.support.qos import STREAM_QOS, VISUALIZATION_QOS
from flow_recognition.ros.support.runner import run_node
from flow_recognition.ros.support.warm_up import generate_warm_up_fields
from flow_recognition.runtime.thread_limits import limit_library_threads
from flow_recognition.settings import FlowSettings, QueueSettings
from flow_recognition.views.canvas import colourize_flow


class FlowNode(ManagedNode):
    """Runs a `FlowEstimator` on the images. It segments motion only while a subscriber may read the silhouette."""

    def __init__(self) -> None:
        super().__init__("flow_node")
        self._settings = declare_settings(self, FlowSettings)
        self._queue_depth = declare_settings(self, QueueSettings).queue

    def _configure(self, _cleanup_stack: ExitStack) -> None:
        # The segmentation kernels are compiled too, so that a later subscriber does not stall the stream.
        run_interruptibly(lambda: generate_warm_up_fields(self._settings, silhouettes=True))

        # Created first, so that a subscriber that has discovered the flow also waits for the appearance.
        self._appearance_publisher = self.create_publisher(Image, resolve_appearance_topic(self), STREAM_QOS)
        self._flow_publisher = self.create_publisher(Image, FLOW_TOPIC, STREAM_QOS)
        self._mask_publisher = self.create_publisher(Image, MASK_TOPIC, STREAM_QOS)
        self._preview_publisher = self.create_publisher(Image, "flow/image", VISUALIZATION_QOS)

    def _activate(self, _deactivation_stack: ExitStack) -> None:
        self._silhouette_demand = SilhouetteDemand(self, self._mask_publisher)
        self._estimator = FlowEstimator(self._settings)
        ImageSubscriber(
            self, self._on_frame, depth=self._queue_depth, repair=StampRepair(), diagnostics=self._diagnostics
        )

    def _on_frame(self, frame: Frame, header: Header) -> None:
        self._estimator.silhouettes = self._silhouette_demand.is_needed()
        field = self._estimator.update(frame)
        # The flow goes last, so that a subscriber need not wait for the other messages.
        self._appearance_publisher.publish(make_appearance_message(make_ros_message, header, field))
        self._mask_publisher.publish(make_mask_message(make_ros_message, header, field))
        self._flow_publisher.publish(make_flow_message(make_ros_message, header, field, self._settings))
        if self._preview_publisher.get_subscription_count():
            self._preview_publisher.publish(make_preview_message(make_ros_message, header, colourize_flow(field)))


def main() -> int:
    """Run ``flow_node``, and return the exit status."""
    with limit_library_threads():
        return run_node(FlowNode)
