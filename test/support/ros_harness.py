"""Starts nodes as real processes and communicates with them over DDS."""

import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from uuid import uuid4

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions

TIMEOUT_S = 60.0  # Only a failing test reaches it.
SEGMENT_LOCK_PATTERN = r"/dev/shm/fast[a-z]+_[0-9a-f]{16}_el"


def deduplicate_by_stamp(messages):
    """Return one message per stamp. With `follow`, camera_node repeats its first frame until it is acknowledged."""
    messages_by_stamp = {(message.header.stamp.sec, message.header.stamp.nanosec): message for message in messages}
    return list(messages_by_stamp.values())


class NodeProcess(subprocess.Popen):
    """A subprocess whose standard output and standard error go to `log_path`."""

    def __init__(self, command, log_path):
        self.log_path = log_path
        with log_path.open("w") as log_file:
            super().__init__(command, stdin=subprocess.DEVNULL, stdout=log_file, stderr=log_file)

    @property
    def output(self):
        return self.log_path.read_text()

    @property
    def cpu_time_s(self):
        stat_fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        user_ticks, system_ticks = map(int, stat_fields[11:13])
        return (user_ticks + system_ticks) / os.sysconf("SC_CLK_TCK")

    def list_shared_memory(self):
        """Return the shared memory segments that this process created. It holds a lock file for each."""
        open_files = []
        for descriptor in Path(f"/proc/{self.pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                open_files.append(str(descriptor.readlink()))
        return [Path(name.removesuffix("_el")) for name in open_files if re.fullmatch(SEGMENT_LOCK_PATTERN, name)]

    def simulate_crash(self):
        """Send SIGKILL, and remove the shared memory that the process leaks."""
        segments = self.list_shared_memory()
        self.kill()
        self.wait()
        for segment in segments:
            segment.unlink()
            Path(f"{segment}_el").unlink()

    def stop(self):
        """Send SIGTERM, and SIGKILL after a timeout. SIGKILL alone would leak the shared memory."""
        self.terminate()
        try:
            self.wait(5)
        finally:
            self.kill()


class RosHarness(ExitStack):
    """Owns a test's ROS context and its node processes.

    Attributes:
        namespace: A namespace that no other test uses.
        node: The test's node.
        prelude: Python code that each subsequently started process runs first.
    """

    def __init__(self, log_directory):
        super().__init__()
        self.namespace = f"/test_{uuid4().hex[:8]}"
        self.prelude = ""
        self._log_directory = log_directory
        self._processes = []
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        self.callback(rclpy.shutdown)
        self._executor = SingleThreadedExecutor()
        self.node = self.create_node("harness")
        self.callback(self._executor.shutdown)

    def create_node(self, name, *ros_args):
        """Return a node in this process, which spins during every wait."""
        node = rclpy.create_node(name, namespace=self.namespace, cli_args=["--ros-args", *ros_args])
        self.callback(node.destroy_node)
        self._executor.add_node(node)
        return node

    def start_node(self, executable, *ros_args, **parameters):
        """Start a node through the entry point of its executable, and return its process."""
        script = f"{self.prelude}\nfrom flow_recognition.ros.entry import start_node; start_node({executable!r})"
        command = [sys.executable, "-c", script, "--ros-args", "-r", f"__ns:={self.namespace}", *ros_args]
        for name, value in parameters.items():
            command += ["-p", f"{name}:={value}"]
        process = NodeProcess(command, self._log_directory / f"{executable}_{len(self._processes)}.log")
        self._processes.append(process)
        self.callback(process.stop)
        return process

    def collect_messages(self, message_type, topic, qos=1000):
        """Return a list that receives the topic's messages during every wait."""
        messages = []
        self.node.create_subscription(message_type, topic, messages.append, qos)
        return messages

    def call_service(self, service_type, name, **request_fields):
        client = self.node.create_client(service_type, name)
        self.wait_until(client.service_is_ready)
        future = client.call_async(service_type.Request(**request_fields))
        self.wait_until(future.done)
        return future.result()

    def wait_until(self, condition, timeout=TIMEOUT_S):
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline, "timed out\n" + "\n".join(process.output for process in self._processes)
            self._executor.spin_once(timeout_sec=0.02)

    def spin_for(self, duration_s):
        deadline = time.monotonic() + duration_s
        self.wait_until(lambda: time.monotonic() >= deadline, duration_s + TIMEOUT_S)

    def wait_for_exit(self, process, timeout=TIMEOUT_S):
        """Return the exit status of `process`."""
        self.wait_until(lambda: process.poll() is not None, timeout)
        return process.returncode

    def set_parameters(self, node_name, **parameters):
        """Set another node's parameters atomically. Return the reason for a rejection, or None."""
        messages = [Parameter(name, value=value).to_parameter_msg() for name, value in parameters.items()]
        service_name = f"{node_name}/set_parameters_atomically"
        result = self.call_service(SetParametersAtomically, service_name, parameters=messages).result
        return None if result.successful else result.reason

    def change_state(self, node_name, transition_name):
        """Request a lifecycle transition by id, as a lifecycle manager does. Return whether it succeeded."""
        transition = Transition(id=getattr(Transition, f"TRANSITION_{transition_name.upper()}"))
        return self.call_service(ChangeState, f"{node_name}/change_state", transition=transition).success

    def get_state(self, node_name):
        return self.call_service(GetState, f"{node_name}/get_state").current_state.label

    def wait_for_diagnostics(self, node_name, predicate=lambda _status: True):
        """Return the node's next status that satisfies `predicate`: its values, `level` and `summary`."""
        matches = []

        def on_diagnostics(array):
            for message in array.status:
                values = {value.key: float(value.value) for value in message.values}
                status = {"level": ord(message.level), "summary": message.message, **values}
                if message.name == f"{self.namespace}/{node_name}" and predicate(status):
                    matches.append(status)

        subscription = self.node.create_subscription(DiagnosticArray, "/diagnostics", on_diagnostics, 10)
        self.wait_until(lambda: matches)
        self.node.destroy_subscription(subscription)
        return matches[0]
