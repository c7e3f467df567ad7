"""The life cycle of a node's process: start-up, spinning and clean shutdown."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from types import FrameType
from typing import Protocol, runtime_checkable

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import get_logger, get_logging_directory
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from flow_recognition.common.paths import can_write_in
from flow_recognition.errors import InputError
from flow_recognition.ros.support.log_forwarding import PACKAGE_LOGGER_NAME, forward_python_warnings
from flow_recognition.ros.support.managed_node import ManagedNode
from flow_recognition.ros.support.parameters import warn_of_misspelled_parameters
from flow_recognition.ros.support.rclpy_compat import destroy_state_machine
from flow_recognition.runtime.process_tuning import STOP_SIGNALS

SHARED_MEMORY_PROFILE_PATH = Path(__file__).parents[1] / "shared_memory.xml"
JAZZY_RCLPY_MAJOR_VERSION = 7
_SPIN_TIMEOUT_S = 0.3
"""Bounds the shutdown latency, because Python runs no signal handler while the executor waits."""
_THREAD_SWITCH_INTERVAL_S = 0.0005
"""Bounds how long a background thread holds the GIL, and so delays a frame, after each library call."""


@runtime_checkable
class _HasShutdownWork(Protocol):
    """A node with work to do before it is destroyed.

    That work cannot be in `destroy_node`: from Kilted on, rclpy calls that on a node whose constructor failed, too.
    """

    def prepare_shutdown(self) -> None:
        """Finish the node's work, while its publishers and clients still exist."""


class _StopSignalHandler:
    """Records a stop request.

    Start-up and the configure transition may be slow, so the first signal interrupts them. Other callbacks and the
    clean-up are never interrupted.
    """

    def __init__(self) -> None:
        self.is_stop_requested = False
        self.is_starting = True
        self.managed_node: ManagedNode | None = None

    def __call__(self, _signal_number: int, _frame: FrameType | None) -> None:
        is_first_signal = not self.is_stop_requested
        self.is_stop_requested = True
        is_configuring = self.managed_node is not None and self.managed_node.is_configuring
        if is_first_signal and (self.is_starting or is_configuring):
            raise KeyboardInterrupt


def run_node(create_node: Callable[[], Node]) -> int:
    """Create a node and spin it until a stop signal arrives or it raises `SystemExit`. Return the exit status."""
    sys.setswitchinterval(_THREAD_SWITCH_INTERVAL_S)
    signal_handler = _StopSignalHandler()
    with forward_python_warnings() as set_ros_logger, ExitStack() as exit_stack:
        try:
            node = _initialize_node(create_node, signal_handler, exit_stack)
            set_ros_logger(node.get_logger())
            warn_of_misspelled_parameters(node)
            gc.collect()
            gc.freeze()  # Later collections then skip the compiler's objects, which would delay a frame.
            _spin_until_stopped(node, signal_handler)
        except KeyboardInterrupt:
            pass
        except SystemExit as exit_request:
            return int(exit_request.code or 0)
        except InputError as error:
            process_logger = get_logger(PACKAGE_LOGGER_NAME)
            set_ros_logger(process_logger)  # A warning from a failed start-up may explain the error.
            process_logger.fatal(str(error))
            return 1
    return 0


def _initialize_node(
    create_node: Callable[[], Node], signal_handler: _StopSignalHandler, exit_stack: ExitStack
) -> Node:
    """Install ``signal_handler``, initialize rclpy, and return the started node. ``exit_stack`` destroys it."""
    try:
        for signal_number in STOP_SIGNALS:
            signal.signal(signal_number, signal_handler)
        _initialize_rclpy()
        exit_stack.callback(rclpy.shutdown)
        node = create_node()
        exit_stack.callback(node.destroy_node)
        if isinstance(node, _HasShutdownWork):
            exit_stack.callback(node.prepare_shutdown)
        if isinstance(node, ManagedNode):
            exit_stack.callback(destroy_state_machine, node)
            signal_handler.managed_node = node
            node.autostart()
        return node
    except Exception as error:
        if signal_handler.is_stop_requested:  # Libraries convert a KeyboardInterrupt into other exceptions.
            raise KeyboardInterrupt from error
        raise
    finally:
        signal_handler.is_starting = False


def _select_shared_memory_profile() -> None:
    """Point Fast DDS to the shipped profile, unless the user has one in the environment or the working directory."""
    for library in ("FASTRTPS", "FASTDDS"):
        if f"{library}_DEFAULT_PROFILES_FILE" in os.environ or os.access(f"DEFAULT_{library}_PROFILES.xml", os.F_OK):
            return
    # Jazzy's Fast DDS 2 reads only the FASTRTPS variable. Later releases warn that it is deprecated.
    rclpy_major_version = int(version("rclpy").partition(".")[0])
    library = "FASTDDS" if rclpy_major_version > JAZZY_RCLPY_MAJOR_VERSION else "FASTRTPS"
    os.environ[f"{library}_DEFAULT_PROFILES_FILE"] = str(SHARED_MEMORY_PROFILE_PATH)


def _initialize_rclpy() -> None:
    _select_shared_memory_profile()
    arguments = list(sys.argv)
    try:
        # ROS fails to start if it cannot write a log file. The terminal and /rosout still receive every message.
        if not can_write_in(get_logging_directory()):
            arguments += ["--ros-args", "--disable-external-lib-logs"]
        # rclpy's signal handlers would shut down the context while a callback is still publishing.
        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise InputError(f"ROS cannot start: {error}") from error


def _spin_until_stopped(node: Node, signal_handler: _StopSignalHandler) -> None:
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    while not signal_handler.is_stop_requested:
        executor.spin_once(timeout_sec=_SPIN_TIMEOUT_S)
