"""Records an event or an object from ``image_raw`` on request, and updates a model file."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import partial

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.node import Node
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from vision_msgs.msg import Classification

from flow_recognition.errors import InputError
from flow_recognition.frames.calibration import CameraCalibration
from flow_recognition.messages.diagnostics import DiagnosticLevel, make_progress_message
from flow_recognition.messages.identification import make_result_message
from flow_recognition.objects.geometry.optics import Optics
from flow_recognition.ros.inputs.recording_subscriber import RecordingSubscriber
from flow_recognition.ros.support.async_tools import LatestValueQueue, run_in_background
from flow_recognition.ros.support.diagnostics import DiagnosticsPublisher
from flow_recognition.ros.support.parameters import LiveSettings
from flow_recognition.ros.support.publisher_sink import make_ros_message
from flow_recognition.ros.support.qos import LATCHED_QOS
from flow_recognition.ros.support.runner import run_node
from flow_recognition.settings import OpticsSettings, RecordingSettings, Settings, TrainingSettings
from flow_recognition.settings.recording import RecorderNodeSettings
from flow_recognition.teaching.session.recording_tasks import EventRecordingTask, ObjectRecordingTask, RecordingTask
from flow_recognition.teaching.session.status import IdentificationResult, SessionStatus

SHUTDOWN_TIMEOUT_S = 4.0
"""For a cancelled session to remove its temporary files. Launch escalates to SIGTERM after 5 s."""

_SUCCESS_SCORE = 1.0
_FAILURE = IdentificationResult()


class RecorderNode(Node):
    """Runs one `RecordingTask` at a time in a worker thread. A session uses the parameters as they are at its start."""

    def __init__(self) -> None:
        super().__init__("recorder_node")
        self._settings = LiveSettings(self)
        self._settings.declare(RecorderNodeSettings, _ignore_change)
        self._settings.declare(RecordingSettings, _ignore_change)
        self._settings.declare(TrainingSettings, _ignore_change)
        self._settings.declare(OpticsSettings, _ignore_change)
        self._progress_publisher = self.create_publisher(DiagnosticStatus, "~/progress", LATCHED_QOS)
        self._result_publisher = self.create_publisher(Classification, "~/result", LATCHED_QOS)
        self._diagnostics = DiagnosticsPublisher(self)
        self._status_queue = LatestValueQueue(self, self._apply_status)
        self._session: tuple[RecordingTask, Future[None]] | None = None
        self._subscriber: RecordingSubscriber | None = None
        self._calibration: CameraCalibration | None = None
        self._status = SessionStatus()
        self._create_trigger("~/record_event", partial(self._start_session, self._create_event_task))
        self._create_trigger("~/record_object", partial(self._start_session, self._create_object_task))
        self._create_trigger("~/cancel", self._cancel_session)
        self._apply_status(SessionStatus(message="waiting for ~/record_event or ~/record_object"))

    def prepare_shutdown(self) -> None:
        """Cancel the session, and publish its outcome."""
        if self._session is None:
            return
        task, future = self._session
        self._cancel_session()
        wait([future], SHUTDOWN_TIMEOUT_S)
        status = task.status
        self._apply_status(status if status.has_ended else replace(status, state="halted", message="shut down"))

    def _create_trigger(self, service_name: str, handler: Callable[[], None]) -> None:
        def on_request(_request: Trigger.Request, _response: Trigger.Response) -> Trigger.Response:
            try:
                handler()
            except InputError as error:
                self.get_logger().warning(f"Rejecting {service_name}: {error}")
                return Trigger.Response(success=False, message=str(error))
            return Trigger.Response(success=True, message=f"session {self._status.session_number}")

        self.create_service(Trigger, service_name, on_request)

    def _create_event_task(self, session_number: int) -> RecordingTask:
        return EventRecordingTask(
            self._settings.get_settings(RecorderNodeSettings),
            self._settings.get_settings(RecordingSettings),
            session_number,
            self._status_queue.put,
            self._settings.get_settings(TrainingSettings),
        )

    def _create_object_task(self, session_number: int) -> RecordingTask:
        optics = Optics.from_settings(self._settings.get_settings(OpticsSettings))
        return ObjectRecordingTask(
            self._settings.get_settings(RecorderNodeSettings),
            self._settings.get_settings(RecordingSettings),
            session_number,
            self._status_queue.put,
            lambda: optics.apply_calibration(self._calibration),
        )

    def _start_session(self, create_task: Callable[[int], RecordingTask]) -> None:
        if self._session:
            raise InputError(f"session {self._status.session_number} is running; wait for ~/result, or call ~/cancel")
        try:
            task = create_task(self._status.session_number + 1)
        except InputError:
            self._publish_result(_FAILURE)  # Replaces the latched outcome of the previous session.
            raise
        self._calibration = None
        self._subscriber = RecordingSubscriber(self, self._diagnostics, self._store_calibration)
        self._diagnostics.resume()
        self._publish_result(None)
        self._apply_status(task.status)
        future = run_in_background(partial(task.run, self._subscriber.frames))
        self._session = (task, future)

    def _cancel_session(self) -> None:
        if self._session is None:
            raise InputError("no session is running")
        task, _ = self._session
        task.cancel()
        if self._subscriber:
            self._subscriber.frames.cancel()

    def _store_calibration(self, calibration: CameraCalibration | None) -> None:
        self._calibration = calibration

    def _apply_status(self, status: SessionStatus) -> None:
        """Unsubscribe after the capture, end the session after its last status, and publish `status`."""
        if status.state != "recording":
            self._close_subscriber()
            self._pause_diagnostics(status)
        if status.has_ended and self._session:
            self._session = None
            is_success = status.state == "finished"
            self._publish_result(IdentificationResult(status.object_name, _SUCCESS_SCORE) if is_success else _FAILURE)
        if status.state == "halted":
            self.get_logger().error(f"Halted: {status.message}")
        elif status.message != self._status.message:
            self.get_logger().info(f"{status.state.capitalize()}: {status.message}")
        self._status = status
        self._progress_publisher.publish(make_progress_message(make_ros_message, status))

    def _close_subscriber(self) -> None:
        if self._subscriber:
            self._subscriber.close()
            self._subscriber = None

    def _pause_diagnostics(self, status: SessionStatus) -> None:
        if status.state == "halted":
            self._diagnostics.pause(f"Halted: {status.message}", DiagnosticLevel.WARN)
        else:
            self._diagnostics.pause(status.state.capitalize())

    def _publish_result(self, result: IdentificationResult | None) -> None:
        header = Header(stamp=self.get_clock().now().to_msg())
        self._result_publisher.publish(make_result_message(make_ros_message, header, result))


def _ignore_change(_settings: Settings) -> None:
    """Do nothing, because the next session reads the parameters."""


def main() -> int:
    """Run ``recorder_node``, and return the exit status."""
    return run_node(RecorderNode)
