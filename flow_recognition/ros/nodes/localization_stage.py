"""The 3D outputs of ``tracker_node`` and ``recognizer_node``. They follow the 2D ones, and never delay them."""

from collections.abc import Callable
from typing import NamedTuple

from rclpy.node import Node
from std_msgs.msg import Header

from flow_recognition.common.array_types import Float32Array
from flow_recognition.errors import InputError
from flow_recognition.frames.calibration import CameraCalibration
from flow_recognition.frames.depth import MAX_DEPTH_OFFSET_NS, check_depth_frame_id, check_depth_shape
from flow_recognition.frames.images.depth_encodings import decode_depth_message
from flow_recognition.localization.camera import CameraModel
from flow_recognition.localization.depth_synchronizer import MAX_DEPTH_DELAY_NS, DepthSynchronizer
from flow_recognition.localization.localizer import TrackLocalizer
from flow_recognition.localization.targets import FrameTargets
from flow_recognition.messages.publishing.position_sink import PendingDetections, PositionSink
from flow_recognition.messages.publishing.sink import MessageSink
from flow_recognition.messages.timestamps import SECOND_NS, convert_stamp_to_ns
from flow_recognition.ros.inputs.depth_subscriber import DepthMessage, DepthSubscriber
from flow_recognition.ros.support.diagnostics import LOG_THROTTLE_PERIOD_S, DiagnosticsPublisher

_MIN_FAILED_FRAME_COUNT = 30
"""The number of consecutive frames without usable depth that causes a warning. A few are normal at start-up."""


class _PendingFrame(NamedTuple):
    header: Header
    image_size: tuple[int, int]
    camera: CameraModel
    targets: FrameTargets
    detections: list[PendingDetections]


class LocalizationStage:
    """Localizes the detections that a node publishes through `sink`.

    For every frame, the node calls `begin_frame`, publishes its 2D results, and calls `end_frame`.

    Attributes:
        sink: Where the node publishes its 2D results.
    """

    def __init__(self, node: Node, sink: MessageSink, diagnostics: DiagnosticsPublisher) -> None:
        self.sink = PositionSink(sink)
        self._node = node
        self._diagnostics = diagnostics
        self._localizer = TrackLocalizer()
        self._header = Header()
        self._image_size = (0, 0)
        self._failed_frame_count = 0

    def start(self) -> None:
        """Subscribe to the depth."""
        self._synchronizer = DepthSynchronizer[_PendingFrame, DepthMessage]()
        self._subscriber = DepthSubscriber(self._node, self._on_depth)

    def begin_frame(self, header: Header, image_size: tuple[int, int], calibration: CameraCalibration | None) -> None:
        """Set the camera that gives the frame's bearings."""
        self._header = header
        self._image_size = image_size
        try:
            if calibration is None:
                raise InputError(f"nothing has arrived on {self._node.resolve_topic_name('camera_info')}")
            self.sink.camera = CameraModel(calibration, image_size)
        except InputError as error:
            self.sink.camera = None
            if self._subscriber.has_publisher:
                self._record_failure(str(error))
        self.sink.has_depth = self._subscriber.has_publisher and self.sink.camera is not None

    def end_frame(self, list_targets: Callable[[], FrameTargets]) -> None:
        """Queue the detections that were published since the last call. `list_targets` is called only with depth."""
        detections = self.sink.pop_detections()
        if detections and self.sink.camera:
            frame = _PendingFrame(self._header, self._image_size, self.sink.camera, list_targets(), detections)
            self._synchronizer.add_frame(convert_stamp_to_ns(self._header.stamp), frame)
        self._subscriber.process_pending_messages()
        self._publish_ready_frames(is_flushing=not self.sink.has_depth)

    def finish_stream(self) -> None:
        """Publish the queued frames with the depth that has arrived, and forget the tracks."""
        if self.sink.has_depth:
            self._subscriber.process_pending_messages()
            self._publish_ready_frames(is_flushing=True)
        self.sink.has_depth = False
        self._localizer = TrackLocalizer()

    def _on_depth(self, message: DepthMessage) -> None:
        self._synchronizer.add_depth(convert_stamp_to_ns(message.header.stamp), message)
        self._publish_ready_frames(is_flushing=False)

    def _publish_ready_frames(self, is_flushing: bool) -> None:
        for frame, message in self._synchronizer.pop_pairs(is_flushing):
            depth = None
            try:
                depth = _decode_depth(frame, message)
                self._failed_frame_count = 0
            except InputError as error:
                self._record_failure(str(error))
            self.sink.publish_positions(frame.detections, self._localizer.update(frame.targets, depth, frame.camera))

    def _record_failure(self, cause: str) -> None:
        self._failed_frame_count += 1
        if self._failed_frame_count >= _MIN_FAILED_FRAME_COUNT:
            warning = f"No positions from {self._subscriber.topic}: {cause}"
            self._node.get_logger().warning(warning, throttle_duration_sec=LOG_THROTTLE_PERIOD_S)
            self._diagnostics.record_warning(warning)


def _decode_depth(frame: _PendingFrame, message: DepthMessage | None) -> Float32Array:
    if message is None:
        raise InputError(
            f"no depth with a stamp within {MAX_DEPTH_OFFSET_NS / 1e6:g} ms of the image's has arrived within "
            f"{MAX_DEPTH_DELAY_NS / SECOND_NS:g} s; stamp both with the same clock"
        )
    check_depth_frame_id(message.header.frame_id, frame.header.frame_id)
    depth = decode_depth_message(message)
    check_depth_shape(depth, frame.image_size)
    return depth
