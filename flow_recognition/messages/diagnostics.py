"""The status of a node, and that of a teaching session, as `diagnostic_msgs` messages."""

from collections.abc import Mapping
from enum import IntEnum

from flow_recognition.messages.factory import Message, MessageFactory
from flow_recognition.teaching.session.status import SessionStatus


class DiagnosticLevel(IntEnum):
    """The levels of `diagnostic_msgs/DiagnosticStatus`."""

    OK = 0
    WARN = 1
    ERROR = 2


def make_diagnostics_message(
    factory: MessageFactory,
    header: Message,
    node_name: str,
    level: DiagnosticLevel,
    summary: str,
    metrics: Mapping[str, float],
) -> Message:
    """Return a `DiagnosticArray` with one status. `metrics` are rounded to one decimal place."""
    key_values = [
        factory("diagnostic_msgs/msg/KeyValue", key=key, value=str(round(value, 1))) for key, value in metrics.items()
    ]
    status = factory(
        "diagnostic_msgs/msg/DiagnosticStatus",
        level=bytes([level]),
        name=node_name,
        message=summary,
        hardware_id="none",
        values=key_values,
    )
    return factory("diagnostic_msgs/msg/DiagnosticArray", header=header, status=[status])


def make_progress_message(factory: MessageFactory, status: SessionStatus) -> Message:
    """Return `status` as a `DiagnosticStatus`, whose level is ERROR if the session has halted."""
    values = {
        "session": status.session_number,
        "state": status.state,
        "done": status.done_count,
        "total": status.total_count,
    }
    return factory(
        "diagnostic_msgs/msg/DiagnosticStatus",
        level=bytes([DiagnosticLevel.ERROR if status.state == "halted" else DiagnosticLevel.OK]),
        name=status.object_name,
        message=status.message,
        hardware_id="",
        values=[factory("diagnostic_msgs/msg/KeyValue", key=key, value=str(value)) for key, value in values.items()],
    )


def parse_progress_message(message: Message) -> SessionStatus:
    """Return the status in a message of ``~/progress``."""
    values = {pair.key: pair.value for pair in message.values}
    session_number = int(values["session"])
    done_count = int(values["done"])
    total_count = int(values["total"])
    return SessionStatus(session_number, message.name, values["state"], message.message, done_count, total_count)
