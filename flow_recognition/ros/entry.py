"""Entry points of the node executables. This module has no slow imports, so Ctrl-C is handled from the start.

``python -m flow_recognition.ros.entry NODE --ros-args ...`` is equivalent to the executable ``NODE``.
"""

import gc
import os
import signal
import sys
from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import NoReturn

from flow_recognition.runtime.process_tuning import STOP_SIGNALS, configure_process


def start_node(node_name: str) -> NoReturn:
    """Import the module ``node_name``, and exit with the status that its ``main`` returns."""
    if find_spec("rclpy") is None:
        sys.exit(
            f"error: {node_name} needs ROS 2, but rclpy is not installed; source its setup.bash, or run `make setup`"
        )
    # Until `run_node` installs its handlers there is nothing to clean up, and an interrupted import may print errors.
    for signal_number in STOP_SIGNALS:
        signal.signal(signal_number, lambda _signal_number, _frame: os._exit(0))
    configure_process()

    gc.disable()
    module = import_module(f"flow_recognition.ros.nodes.{node_name}")
    gc.freeze()  # Otherwise every full collection traverses the imported libraries, which exceeds a frame interval.
    gc.enable()

    exit_status = module.main()
    gc.collect()  # A node whose start-up was interrupted holds its shared memory until it is collected.
    with suppress(OSError):  # The terminal may have closed.
        sys.stdout.flush()
    # A normal shutdown would block or crash if a thread is still compiling a kernel or reading from a camera.
    os._exit(exit_status)


camera_node = partial(start_node, "camera_node")
flow_node = partial(start_node, "flow_node")
recognizer_node = partial(start_node, "recognizer_node")
recorder_node = partial(start_node, "recorder_node")
sim_rig_node = partial(start_node, "sim_rig_node")
tracker_node = partial(start_node, "tracker_node")
trainer_node = partial(start_node, "trainer_node")

if __name__ == "__main__":
    start_node(sys.argv.pop(1))
