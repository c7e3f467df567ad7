"""Read a live camera that may block, disconnect and reconnect."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future

from rclpy.node import Node

from flow_recognition.errors import InputError
from flow_recognition.frames.frame import Frame
from flow_recognition.messages.timestamps import SECOND_NS
from flow_recognition.ros.support.async_tools import LatestValueQueue, run_in_background
from flow_recognition.ros.support.diagnostics import DiagnosticsPublisher, MessageInfo

RECONNECT_PERIOD_S = 0.5
CLOCK_DRIFT_GAIN = 0.02  # The fraction of a frame's delay that is attributed to the drift of the camera's clock.
MAX_FRAME_DELAY_S = 1.0  # A longer delay means that a clock has jumped.


class CaptureTimeEstimator:
    """Maps the frame times of one connection to the node's clock.

    Arrival times alone would distort the flow, because a network delivers frames with jitter and in bursts. The stamps
    keep the spacing of the camera's clock, and follow the earliest arrivals.
    """

    def __init__(self) -> None:
        self._offset_ns: int | None = None

    def estimate_stamp(self, frame_time_s: float, arrival_ns: int) -> int:
        """Return the stamp of a frame in nanoseconds. It is never later than `arrival_ns`."""
        frame_time_ns = round(frame_time_s * SECOND_NS)
        observed_offset_ns = arrival_ns - frame_time_ns
        if self._offset_ns is None or not 0 <= observed_offset_ns - self._offset_ns <= MAX_FRAME_DELAY_S * SECOND_NS:
            self._offset_ns = observed_offset_ns
        else:
            self._offset_ns += round(CLOCK_DRIFT_GAIN * (observed_offset_ns - self._offset_ns))
        return frame_time_ns + self._offset_ns


class CameraReader:
    """Reads in a background thread, and reopens the camera whenever it stops.

    A camera that fails before its first frame raises `InputError` from the executor.
    """

    def __init__(
        self,
        node: Node,
        open_camera: Callable[[], Iterable[Frame]],
        on_frame: Callable[[Frame, int, MessageInfo], None],
        diagnostics: DiagnosticsPublisher,
    ) -> None:
        """Start reading.

        Args:
            node: Provides the clock, the logger and the executor.
            open_camera: Returns the frames of a new connection.
            on_frame: Called in the executor with the newest frame, its stamp in nanoseconds and its `MessageInfo`.
            diagnostics: Reports the loss of the camera.
        """
        self._node = node
        self._open_camera = open_camera
        self._on_frame = on_frame
        self._diagnostics = diagnostics
        self._frame_count = 0
        self._frame_queue: LatestValueQueue[tuple[Frame, int, MessageInfo]] = LatestValueQueue(
            node, self._deliver_frame
        )
        self._disconnect_queue = LatestValueQueue(node, self._report_disconnect)
        result_queue = LatestValueQueue(node, Future.result)
        run_in_background(self._read_with_reconnect).add_done_callback(result_queue.put)

    def _read_with_reconnect(self) -> None:
        while True:
            previous_frame_count = self._frame_count
            try:
                self._read_connection()
            except InputError as error:
                if self._frame_count == 0:
                    raise
                if self._frame_count > previous_frame_count:
                    self._disconnect_queue.put(str(error))
            time.sleep(RECONNECT_PERIOD_S)

    def _read_connection(self) -> None:
        estimator = CaptureTimeEstimator()
        # The name is resolved again each time: a link in /dev/v4l/by-id may point to another device after a replug.
        for frame in self._open_camera():
            self._frame_count += 1
            stamp_ns = estimator.estimate_stamp(frame.time, self._node.get_clock().now().nanoseconds)
            self._frame_queue.put((frame, stamp_ns, MessageInfo(time.time_ns(), self._frame_count)))

    def _deliver_frame(self, arguments: tuple[Frame, int, MessageInfo]) -> None:
        if self._diagnostics.persistent_warning:
            self._diagnostics.persistent_warning = ""
            self._node.get_logger().info("The camera is back")
        self._on_frame(*arguments)

    def _report_disconnect(self, reason: str) -> None:
        self._diagnostics.persistent_warning = f"Lost the camera, and trying to open it again. {reason}"
        self._node.get_logger().warning(self._diagnostics.persistent_warning)
