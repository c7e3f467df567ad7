"""Teaches and identifies objects with an arm. It moves only after ``~/start``, ``~/teach`` or ``~/identify``."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cache, partial

from diagnostic_msgs.msg import DiagnosticStatus
from rcl_interfaces.msg import Parameter as ParameterMessage
from rcl_interfaces.msg import SetParametersResult
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from vision_msgs.msg import Classification
from visualization_msgs.msg import MarkerArray

from flow_recognition.errors import InputError
from flow_recognition.messages.detections import make_posterior_message
from flow_recognition.messages.diagnostics import make_progress_message
from flow_recognition.messages.identification import make_result_message
from flow_recognition.messages.rviz.viewsphere import make_viewsphere_message
from flow_recognition.objects.tracking.recognizer import Belief
from flow_recognition.ros.arm.cell_subscribers import CellSubscribers, list_joint_publishers
from flow_recognition.ros.arm.preview_publisher import PreviewPublisher
from flow_recognition.ros.arm.stop_subscriber import StopSubscriber
from flow_recognition.ros.arm.trajectory_client import TrajectoryClient
from flow_recognition.ros.support.async_tools import create_steady_timer
from flow_recognition.ros.support.diagnostics import DiagnosticsPublisher
from flow_recognition.ros.support.parameters import LiveSettings, declare_settings
from flow_recognition.ros.support.publisher_sink import make_ros_message
from flow_recognition.ros.support.qos import LATCHED_QOS
from flow_recognition.ros.support.runner import run_node
from flow_recognition.settings import SessionSettings, TrainerSettings
from flow_recognition.teaching.execution.scheduler import CANCEL_REASON
from flow_recognition.teaching.session.manager import SessionManager
from flow_recognition.teaching.session.status import IdentificationResult, PlannedMove, SessionReporter, SessionStatus

TICK_PERIOD_S = 0.01
MARKER_PERIOD_S = 1.0
WARNING_PERIOD_S = 0.25


class TrainerNode(Node):
    """Connects a `SessionManager` to topics, services and parameters."""

    def __init__(self) -> None:
        super().__init__("trainer_node")
        settings = declare_settings(self, TrainerSettings)
        if not settings.rig:
            raise InputError("the parameter rig is not set: add --ros-args -p rig:=<the rig file>")
        self._progress_publisher = self.create_publisher(DiagnosticStatus, "~/progress", LATCHED_QOS)
        self._posterior_publisher = self.create_publisher(Classification, "~/posterior", LATCHED_QOS)
        self._marker_publisher = self.create_publisher(MarkerArray, "viewsphere/markers", LATCHED_QOS)
        self._result_publisher = self.create_publisher(Classification, "~/result", LATCHED_QOS)
        self._preview = PreviewPublisher(self)

        self._reporter = SessionReporter(
            on_status=self._publish_status,
            on_belief=self._publish_belief,
            on_result=self._publish_result,
            on_move=self._publish_move,
            log_info=self._log_info,
            log_warning=self._log_warning,
        )
        get_controller = cache(self._create_controller)
        self._manager = SessionManager(
            settings, self._reporter, get_controller, partial(list_joint_publishers, self), self._find_stop_reason
        )
        self._stop_subscriber: StopSubscriber | None = None
        if settings.stop_topic:
            on_stop = self._manager.on_stop_input
            self._stop_subscriber = StopSubscriber(self, settings.stop_topic, settings.stop_timeout, on_stop)
        rig = self._manager.reload_rig()  # Rejects a bad rig file at start-up.
        get_controller(rig.action_name)  # Begins the discovery of the controller.
        self._diagnostics = DiagnosticsPublisher(self, self._collect_diagnostic_values)
        self._subscribers = CellSubscribers(self, self._manager.cell, self._diagnostics)
        self._options = LiveSettings(self).declare(
            SessionSettings, self._on_options_changed, lambda _: self._manager.check_idle()
        )
        self._deferred_parameters: dict[str, str] = {}  # Parameters can be set only between sessions.

        self._tick_timer = create_steady_timer(self, TICK_PERIOD_S, self._run_tick)
        create_steady_timer(self, MARKER_PERIOD_S, self._publish_markers)
        create_steady_timer(self, WARNING_PERIOD_S, self._update_diagnostic_warning)
        self._create_trigger("~/start", lambda: self._manager.start_teaching(self._options))
        self._create_trigger("~/identify", lambda: self._manager.start_identification(self._options))
        self._create_trigger("~/step", self._manager.allow_step)
        self._create_trigger("~/cancel", partial(self._manager.stop_session, CANCEL_REASON))
        self.create_service(SetParametersAtomically, "~/teach", self._on_teach_request)
        self._publish_status(self._reporter.status)

    def prepare_shutdown(self) -> None:
        """Cancel the goal first, and wait until the arm has stopped."""
        if self._manager.is_running:
            self._manager.stop_session("the trainer is shutting down")
            executor = SingleThreadedExecutor()
            executor.add_node(self)
            for service in list(self.services):
                self.destroy_service(service)
            while self._manager.is_running:
                executor.spin_once(TICK_PERIOD_S)

    def _create_controller(self, action: str) -> TrajectoryClient:
        return TrajectoryClient(self, action, self._manager.cell, self._run_tick)

    def _find_stop_reason(self) -> str | None:
        return self._stop_subscriber.find_stop_reason() if self._stop_subscriber else None

    def _update_diagnostic_warning(self) -> None:
        status = self._reporter.status
        halt_warning = f"Halted: {status.message}" if status.state == "halted" else ""
        self._diagnostics.persistent_warning = self._find_stop_reason() or halt_warning

    def _collect_diagnostic_values(self) -> dict[str, float]:
        status = self._reporter.status
        return {
            "session": status.session_number,
            "running": int(self._manager.is_running),
            "sweeps done": status.done_count,
            "sweeps total": status.total_count,
        }

    def _log_info(self, text: str) -> None:
        self.get_logger().info(text)

    def _log_warning(self, text: str) -> None:
        self.get_logger().warning(text)

    def _on_options_changed(self, options: SessionSettings) -> None:
        self._options = options

    def _create_trigger(self, service_name: str, handler: Callable[[], None]) -> None:
        def on_request(_request: Trigger.Request, _response: Trigger.Response) -> Trigger.Response:
            success, message = self._handle_request(service_name, handler)
            return Trigger.Response(success=success, message=message)

        self.create_service(Trigger, service_name, on_request)

    def _on_teach_request(
        self, request: SetParametersAtomically.Request, _response: SetParametersAtomically.Response
    ) -> SetParametersAtomically.Response:
        """Start a session from the options in `request` alone, so that no other client's can leak into it."""

        def start_teaching() -> None:
            options = _parse_options(request.parameters)
            self._manager.start_teaching(options)
            self._deferred_parameters = {"object_name": options.object_name, "mode": "new"}

        success, message = self._handle_request("~/teach", start_teaching)
        return SetParametersAtomically.Response(result=SetParametersResult(successful=success, reason=message))

    def _handle_request(self, service_name: str, handler: Callable[[], None]) -> tuple[bool, str]:
        """Return whether `handler` succeeded, and the session's number or the error."""
        try:
            handler()
        except InputError as error:
            self.get_logger().warning(f"Rejecting {service_name}: {error}")
            return False, str(error)
        self._tick_timer.reset()
        return True, f"session {self._reporter.status.session_number}"

    def _run_tick(self) -> None:
        if not self._manager.needs_ticks:
            self._tick_timer.cancel()
            return
        was_running = self._manager.is_running
        self._subscribers.drain_joint_states()
        self._manager.run_tick()
        if was_running and not self._manager.is_running:
            if self._manager.next_mode:
                self._deferred_parameters["mode"] = self._manager.next_mode
            self.set_parameters([Parameter(name, value=value) for name, value in self._deferred_parameters.items()])
            self._deferred_parameters = {}

    def _publish_status(self, status: SessionStatus) -> None:
        if status.has_ended:
            self._publish_markers()
        if status.has_ended or status.state == "learning":
            self._preview.clear()
        if status.state == "halted":
            self.get_logger().error(f"Halted: {status.message}")
        elif status.state != "moving":
            self.get_logger().info(f"{status.state.capitalize()}: {status.message}")
        self._progress_publisher.publish(make_progress_message(make_ros_message, status))

    def _publish_belief(self, belief: Belief) -> None:
        header = self._subscribers.image_header
        message = make_posterior_message(make_ros_message, header, belief.names, belief.probabilities, belief.unknown)
        self._posterior_publisher.publish(message)

    def _publish_result(self, result: IdentificationResult | None) -> None:
        """Publish `result` with the present time, by which a client can tell it from that of an earlier request."""
        header = Header(stamp=self.get_clock().now().to_msg(), frame_id=self._subscribers.image_header.frame_id)
        self._result_publisher.publish(make_result_message(make_ros_message, header, result))

    def _publish_move(self, move: PlannedMove, is_waiting: bool) -> None:
        if is_waiting:
            self._preview.play_move(move)
        else:
            self._preview.show_goal(move)

    def _publish_markers(self) -> None:
        viewsphere_state = self._reporter.viewsphere_state
        if viewsphere_state:
            self._marker_publisher.publish(
                make_viewsphere_message(
                    make_ros_message, Header(frame_id=viewsphere_state.rig.base_link), viewsphere_state
                )
            )


def _parse_options(parameters: Sequence[ParameterMessage]) -> SessionSettings:
    """Return the options of a ``~/teach`` request. An omitted option has its default."""
    options = asdict(SessionSettings())
    for message in parameters:
        if message.name not in options:
            raise InputError(f"{message.name!r} is not an option; the options are {', '.join(options)}")
        expected_type = Parameter.Type.from_parameter_value(options[message.name])
        if message.value.type != expected_type.value:
            raise InputError(f"{message.name} must have the parameter type {expected_type.name}")
        options[message.name] = Parameter.from_parameter_msg(message).value
    return SessionSettings(**options)


def main() -> int:
    """Run ``trainer_node``, and return the exit status."""
    return run_node(TrainerNode)
