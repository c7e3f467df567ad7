"""Publish a video, an image directory, a bag or a camera as `image_raw`, `camera_info` and `depth_image`."""

import os
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain

from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.parameter import Parameter
from sensor_msgs.msg import CameraInfo, Image

from flow_recognition.common.array_types import Float32Array
from flow_recognition.errors import InputError
from flow_recognition.frames.frame import Frame
from flow_recognition.frames.images.depth_encodings import encode_depth_millimetres
from flow_recognition.frames.source import FrameSource
from flow_recognition.frames.sources import open_source
from flow_recognition.frames.urls import redact_credentials
from flow_recognition.messages.factory import Message
from flow_recognition.messages.images import make_camera_info_message, make_image_message
from flow_recognition.messages.timestamps import SECOND_NS, make_header_message
from flow_recognition.ros.inputs.camera_reader import CameraReader
from flow_recognition.ros.inputs.playback_throttle import MAX_PENDING_FRAMES, PlaybackThrottle
from flow_recognition.ros.inputs.replay_stamper import ReplayStamper
from flow_recognition.ros.support.async_tools import create_steady_timer
from flow_recognition.ros.support.diagnostics import DiagnosticsPublisher, MessageInfo
from flow_recognition.ros.support.parameters import declare_settings
from flow_recognition.ros.support.publisher_sink import make_ros_message
from flow_recognition.ros.support.qos import STREAM_QOS
from flow_recognition.ros.support.rclpy_compat import get_parameter_overrides
from flow_recognition.ros.support.runner import run_node
from flow_recognition.settings import CameraSettings, SourceSettings

SUBSCRIBER_POLL_PERIOD_S = 0.1
DISCOVERY_DELAY_S = 0.5  # For a subscriber that this node has discovered to discover it in turn.
FINAL_ACKNOWLEDGMENT_TIMEOUT_S = 0.5
UNACKNOWLEDGED_STAMP_NS = 2**63  # Later than any posterior.

type _FrameAndDepth = tuple[Frame, Float32Array | None]


class CameraNode(Node):
    """Publishes the frames of one source.

    The playback of a file is a generator of delays in seconds. A timer waits them out, so the node stays responsive.
    """

    def __init__(self) -> None:
        super().__init__("camera_node")
        self._settings = self._declare_camera_settings()
        self._source_settings = declare_settings(self, SourceSettings)
        if not self._settings.source:
            raise InputError(
                "no source is given: add --ros-args -p source:=<video, image directory, bag, camera or RTSP URL>"
            )
        source_name = os.path.expanduser(self._settings.source)  # noqa: PTH111 (a Path would turn ./0 into camera 0)
        self._open_source = partial(open_source, source_name, self._source_settings)
        source = self._open_source()
        self._calibration = source.read_calibration()
        self._has_color = False
        self._has_frame_id_override = "frame_id" in get_parameter_overrides(self)
        self._image_publisher = self.create_publisher(Image, "image_raw", STREAM_QOS)
        self._camera_info_publisher = self.create_publisher(CameraInfo, "camera_info", STREAM_QOS)
        self._stream_publishers = [self._image_publisher, self._camera_info_publisher]
        depth_reader = source.open_depth()
        if depth_reader:
            depth_reader.close()
            self._depth_publisher = self.create_publisher(Image, "depth_image", STREAM_QOS)
            self._stream_publishers.append(self._depth_publisher)
        self._diagnostics = DiagnosticsPublisher(self)
        if source.live:
            CameraReader(self, self._open_source, self._publish_frame, self._diagnostics)
        else:
            self._throttle = PlaybackThrottle(self, self._settings.follow) if self._settings.follow else None
            self._stamper = ReplayStamper()
            self._playback = self._play_recording(source)
            self._timer = create_steady_timer(self, 0, self._resume_playback)

    def _declare_camera_settings(self) -> CameraSettings:
        """Return the settings. The `source` parameter, which ROS broadcasts, is declared without credentials."""
        overrides = get_parameter_overrides(self)
        override = overrides.get("source")
        if override is None or not isinstance(override.value, str):
            return declare_settings(self, CameraSettings)
        overrides["source"] = Parameter("source", value=redact_credentials(override.value))
        return replace(declare_settings(self, CameraSettings), source=override.value)

    def _resume_playback(self) -> None:
        delay_s = next(self._playback, None)
        if delay_s is None:
            # Messages that a subscriber has not acknowledged are lost when the publisher is destroyed.
            for publisher in self._stream_publishers:
                publisher.wait_for_all_acked(Duration(seconds=FINAL_ACKNOWLEDGMENT_TIMEOUT_S))
            raise SystemExit
        self._timer.timer_period_ns = round(delay_s * SECOND_NS)
        self._timer.reset()

    def _play_recording(self, source: FrameSource) -> Iterator[float]:
        """Publish the frames on schedule, and yield the delays between them in seconds."""
        frames = self._loop_frames(source) if self._settings.loop else _read_frames_with_depth(source)
        first_item = next(frames)  # Reports an unreadable file before waiting for subscribers.
        yield from self._wait_for_subscribers()
        playback_start_ns = self.get_clock().now().nanoseconds
        due_time_s = time.monotonic()
        previous_frame, _ = first_item
        for frame, depth in chain([first_item], frames):
            interval_s = (frame.time - previous_frame.time) / self._settings.speed
            now_s = time.monotonic()
            # After a stall the schedule slips, because catching up in a burst would overflow the subscribers.
            due_time_s = max(now_s, due_time_s + interval_s)
            yield due_time_s - now_s
            stamp_ns = self._stamper.assign_stamp(frame, playback_start_ns)
            publish_frame = partial(self._publish_frame, frame, stamp_ns, depth=depth)
            if self._throttle:
                yield from self._throttle.send_frame(stamp_ns, publish_frame)
            else:
                publish_frame()
            previous_frame = frame
        yield from self._wait_for_last_results()

    def _wait_for_last_results(self) -> Iterator[float]:
        """Wait until the throttle has no real frame in flight, because this node's exit may end the whole launch."""
        if self._throttle:
            for _ in range(MAX_PENDING_FRAMES):
                yield from self._throttle.send_frame(UNACKNOWLEDGED_STAMP_NS, publish=lambda: None)

    def _loop_frames(self, source: FrameSource) -> Iterator[_FrameAndDepth]:
        """Yield the frames endlessly. Each pass starts one frame interval after the previous one ends."""
        pass_start_s = 0.0
        interval_s = 1 / self._source_settings.folder_rate  # Kept only for a source of one frame.
        while True:
            last_time_s = 0.0
            for frame, depth in _read_frames_with_depth(source):
                interval_s = (frame.time - last_time_s) or interval_s
                last_time_s = frame.time
                yield replace(frame, time=pass_start_s + frame.time), depth
            pass_start_s += last_time_s + interval_s
            source = self._open_source()
            self._stamper.reset()

    def _wait_for_subscribers(self) -> Iterator[float]:
        if self._throttle:
            self.get_logger().info(f"Waiting for a publisher of {self.resolve_topic_name(self._settings.follow)}")
            while not self._throttle.is_connected:
                yield SUBSCRIBER_POLL_PERIOD_S
        required_count = self._settings.subscribers
        if required_count > 0:
            self.get_logger().info(f"Waiting for {required_count} subscriber(s) on {self._image_publisher.topic_name}")
            while self._image_publisher.get_subscription_count() < required_count:
                yield SUBSCRIBER_POLL_PERIOD_S
            yield DISCOVERY_DELAY_S

    def _publish_frame(
        self, frame: Frame, stamp_ns: int, message_info: MessageInfo | None = None, depth: Float32Array | None = None
    ) -> None:
        message_info = message_info or MessageInfo(time.time_ns(), None)
        self._diagnostics.record_received(message_info)
        header = make_header_message(make_ros_message, stamp_ns, self._select_frame_id(frame))
        self._camera_info_publisher.publish(
            make_camera_info_message(make_ros_message, header, frame.size, self._calibration)
        )
        if depth is not None:
            millimetres = encode_depth_millimetres(depth)
            self._depth_publisher.publish(make_image_message(make_ros_message, header, millimetres, "16UC1"))
        self._image_publisher.publish(self._make_image_message(frame, header))
        self._diagnostics.record_handled(message_info, header)

    def _select_frame_id(self, frame: Frame) -> str:
        """Return a bag's recorded frame ID, unless it is empty or the `frame_id` parameter is given."""
        if frame.bag_metadata is None or self._has_frame_id_override:
            return self._settings.frame_id
        return frame.bag_metadata.frame_id or self._settings.frame_id

    def _make_image_message(self, frame: Frame, header: Message) -> Message:
        """Return `bgr8` from the first frame with colour on, so that a blank frame does not change the encoding."""
        if not self._settings.grayscale and frame.color is not None:
            self._has_color = True
        if self._has_color:
            return make_image_message(make_ros_message, header, frame.bgr_image, "bgr8")
        return make_image_message(make_ros_message, header, frame.image, "mono8")


def _read_frames_with_depth(source: FrameSource) -> Iterator[_FrameAndDepth]:
    depth_reader = source.open_depth()
    if depth_reader is None:
        yield from ((frame, None) for frame in source)
        return
    with closing(depth_reader):
        yield from ((frame, depth_reader.read_depth(frame)) for frame in source)


def main() -> int:
    """Run ``camera_node``, and return the exit status."""
    return run_node(CameraNode)
