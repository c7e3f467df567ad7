"""The implementation of `teach`: run one session of a `trainer_node`."""

import signal
from collections.abc import Callable, Mapping
from importlib.util import find_spec

from flow_recognition.cli.output.terminal import print_line, print_status
from flow_recognition.errors import InputError
from flow_recognition.runtime.process_tuning import STOP_SIGNALS


def run_teach(object_name: str, mode_flags: Mapping[str, bool], *, trial: bool, step: bool, node_name: str) -> None:
    """Start a session and show its progress until it ends. SIGINT, SIGTERM and SIGHUP cancel it.

    Args:
        object_name: The object on the table.
        mode_flags: For every session mode except "new", whether its flag was given.
        trial: Visit one view, and skip training.
        step: Wait for Enter before every move.
        node_name: The trainer's node name, or empty if only one is running.
    """
    modes = [mode for mode, is_set in mode_flags.items() if is_set]
    if len(modes) + trial > 1:
        raise InputError("give only one of --resume, --extend, --replace and --trial")
    require_ros("teach")
    from flow_recognition.cli.output.session_progress import follow_session, format_halt_message
    from flow_recognition.ros.arm.trainer_client import connect_trainer
    from flow_recognition.teaching.session.sweep_store import validate_object_name

    object_name = validate_object_name(object_name)
    mode = modes[0] if modes else "new"
    with connect_trainer(node_name, _defer_stop_signals()) as trainer:
        try:
            with trainer.open_session(object_name, mode, trial, step):
                summary = follow_session(trainer, object_name)
                print_line(f"Finished: {summary}")
        except KeyboardInterrupt:
            if trainer.status and trainer.status.state == "halted":
                print_status(f"halted: {format_halt_message(trainer.status)}")
            raise


def require_ros(command: str) -> None:
    """Raise `InputError` unless the ROS packages that `command` needs are installed."""
    if not all(map(find_spec, ("rclpy", "control_msgs"))):
        raise InputError(f"{command} needs ROS 2 with control_msgs: source its setup file, or run `make setup`")


def _defer_stop_signals() -> Callable[[], None]:
    """Return a function that raises `KeyboardInterrupt` for the first signal only, so a cancel is never cut short."""
    received_signals: list[int] = []
    has_raised = False

    def check_interrupt() -> None:
        nonlocal has_raised
        if received_signals and not has_raised:
            has_raised = True
            raise KeyboardInterrupt

    for signal_number in STOP_SIGNALS:  # Even where a script's shell ignores SIGINT: it must stop the arm.
        signal.signal(signal_number, lambda signal_number, _frame: received_signals.append(signal_number))
    return check_interrupt
