"""Starts and follows a session of a ``trainer_node`` from another process."""

import math
import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.exceptions import NameValidationException
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from std_srvs.srv import Trigger

from flow_recognition.errors import InputError
from flow_recognition.messages.diagnostics import parse_progress_message
from flow_recognition.ros.support.client_node import create_client_node
from flow_recognition.ros.support.qos import LATCHED_QOS
from flow_recognition.settings import SessionSettings
from flow_recognition.teaching.session.status import SessionStatus

POLL_PERIOD_S = 0.05
SEARCH_TIMEOUT_S = 10.0
SECOND_TRAINER_DISCOVERY_S = 1.0
RESPONSE_TIMEOUT_S = 30.0


@contextmanager
def connect_trainer(node_name: str, check_interrupt: Callable[[], object]) -> Iterator["TrainerClient"]:
    """Yield a client of the trainer `node_name`, or of the only running trainer if the name is empty."""
    with create_client_node(f"teach_{os.getpid()}", "/") as (node, executor):
        trainer_name = "/" + node_name.strip("/") if node_name else _find_only_trainer(node, check_interrupt)
        try:
            client = TrainerClient(node, executor, trainer_name, check_interrupt)
        except NameValidationException as error:
            raise InputError(f"{node_name!r} is not a valid node name") from error
        client.connect()
        yield client


def _find_only_trainer(node: Node, check_interrupt: Callable[[], object]) -> str:
    """Return the trainer's node name. Several trainers are an error: a session must never start on the wrong arm."""

    def list_trainers() -> list[str]:
        services = {name for name, _ in node.get_service_names_and_types()}
        node_names = (name.removesuffix("/identify") for name in services if name.endswith("/identify"))
        return sorted(name for name in node_names if {f"{name}/start", f"{name}/step"} <= services)

    deadline = time.monotonic() + SEARCH_TIMEOUT_S
    while not list_trainers() and time.monotonic() < deadline:
        check_interrupt()
        time.sleep(POLL_PERIOD_S)
    time.sleep(SECOND_TRAINER_DISCOVERY_S)
    trainer_names = list_trainers()
    if len(trainer_names) > 1:
        raise InputError(f"several trainers are running; choose with --node: {', '.join(trainer_names)}")
    if not trainer_names:
        raise InputError("no trainer_node is running, or it has another ROS_DOMAIN_ID")
    return trainer_names[0]


class TrainerClient:
    """A client of one trainer. `check_interrupt` is called during every wait, and may end it by raising.

    Attributes:
        status: The latest status on ``~/progress``.
    """

    def __init__(
        self,
        node: Node,
        executor: SingleThreadedExecutor,
        trainer_name: str,
        check_interrupt: Callable[[], object] = lambda: None,
    ) -> None:
        self.status: SessionStatus | None = None
        self._executor = executor
        self._trainer_name = trainer_name
        self._check_interrupt = check_interrupt
        self._teach_client = node.create_client(SetParametersAtomically, f"{trainer_name}/teach")
        self._step_client = node.create_client(Trigger, f"{trainer_name}/step")
        self._cancel_client = node.create_client(Trigger, f"{trainer_name}/cancel")
        self._status_queue: deque[SessionStatus] = deque()
        self._session_number: int | None = None  # Of the session that this client requested.
        self._progress_subscription = node.create_subscription(
            DiagnosticStatus, f"{trainer_name}/progress", self._on_progress, LATCHED_QOS
        )

    def connect(self, timeout_s: float = SEARCH_TIMEOUT_S) -> None:
        """Wait for the trainer's status and services."""
        clients = (self._teach_client, self._step_client, self._cancel_client)

        def is_trainer_ready() -> bool:
            return self.status is not None and all(client.service_is_ready() for client in clients)

        if not self._wait_until(is_trainer_ready, timeout_s):
            raise InputError(f"{self._trainer_name} is not running, or is not a trainer_node")

    def start_session(self, name: str, mode: str, trial: bool = False, step: bool = False) -> None:
        """Start a session with one request that carries all its options, or raise `InputError` if it is rejected."""
        assert self.status is not None
        options = asdict(SessionSettings(object_name=name, mode=mode, trial=trial, step=step))
        parameters = [Parameter(key, value=value).to_parameter_msg() for key, value in options.items()]
        self._check_interrupt()
        # The number is predicted, so that an interrupt during the call cancels the session.
        self._session_number = self.status.session_number + 1
        result = self._call_service(self._teach_client, parameters=parameters).result
        if not result.successful:
            self._session_number = None
            raise InputError(result.reason)
        self._session_number = int(result.reason.removeprefix("session "))

    @contextmanager
    def open_session(self, name: str, mode: str, trial: bool, step: bool) -> Iterator[None]:
        """Start a session, and cancel it if the block leaves it running."""
        try:
            self.start_session(name, mode, trial, step)
            yield
        finally:
            if self._session_number and self._is_connected() and not self._has_session_ended():
                self._cancel_session()

    def iterate_statuses(self) -> Iterator[SessionStatus]:
        """Yield the session's statuses, up to and including its last."""
        while True:
            self._wait_until(lambda: self._status_queue or not self._is_connected(), math.inf)
            if not self._status_queue:
                raise InputError(f"{self._trainer_name} has disconnected; the arm finishes its current trajectory")
            status = self._status_queue.popleft()
            if status.session_number >= (self._session_number or 0):
                yield status
                if status.has_ended:
                    return

    def release_step_when(self, is_allowed: Callable[[], object]) -> None:
        """Release the waiting move once `is_allowed` returns true, unless the session continues or ends first."""
        self._wait_until(lambda: self._status_queue or not self._is_connected() or is_allowed(), math.inf)
        if not self._status_queue and self._is_connected():
            response = self._call_service(self._step_client)
            if not response.success:
                raise InputError(response.message)

    def _has_session_ended(self) -> bool:
        return (
            self.status is not None
            and self.status.session_number >= (self._session_number or 0)
            and self.status.has_ended
        )

    def _cancel_session(self) -> None:
        response = self._call_service(self._cancel_client)
        if response.success and not self._wait_until(self._has_session_ended, RESPONSE_TIMEOUT_S):
            raise InputError(
                f"{self._trainer_name} has not confirmed the cancel: if the arm moves, use its emergency stop"
            )

    def _call_service(self, client: Any, **request_fields: Any) -> Any:
        future = client.call_async(client.srv_type.Request(**request_fields))
        self._wait_until(lambda: future.done() or not self._is_connected(), RESPONSE_TIMEOUT_S)
        if not future.done():
            raise InputError(f"{client.srv_name} does not respond: if the arm moves, use its emergency stop")
        return future.result()

    def _is_connected(self) -> bool:
        return bool(self._progress_subscription.get_publisher_count())

    def _wait_until(self, condition: Callable[[], object], timeout_s: float) -> bool:
        deadline = time.monotonic() + timeout_s
        while not condition():
            if time.monotonic() > deadline:
                return False
            self._check_interrupt()
            self._executor.spin_once(POLL_PERIOD_S)
        return True

    def _on_progress(self, message: DiagnosticStatus) -> None:
        self.status = parse_progress_message(message)
        self._status_queue.append(self.status)
