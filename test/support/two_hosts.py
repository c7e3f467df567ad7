"""Two hosts on this machine: private network namespaces, connected only to each other by a veth pair."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from ros_harness import NodeProcess

TIMEOUT_S = 120.0  # Only a failing test reaches it.
# Each host has a separate /dev/shm, or Fast DDS would bypass the link.
_HOLDER_ARGUMENTS = ["--net", "--mount", "sh", "-ec", "mount -t tmpfs none /dev/shm; ip link set lo up; echo; exec cat"]
_MONITOR_SCRIPT = """
import json, sys, rclpy
from functools import partial
from diagnostic_msgs.msg import DiagnosticArray
from vision_msgs.msg import Detection2DArray

def print_record(name, value, header=None):
    stamp_s = header and header.stamp.sec + header.stamp.nanosec / 1e9
    print(json.dumps([name, value, stamp_s]), flush=True)

def print_image_subscribers():
    for image_topic in {topic.rpartition("/")[0] + "/image_raw" for topic in sys.argv[1:]}:
        for subscriber in node.get_subscriptions_info_by_topic(image_topic):
            print_record(image_topic, subscriber.node_name)

def print_labels(topic, message):
    for detection in message.detections:
        print_record(topic, detection.results[0].hypothesis.class_id, message.header)

def print_diagnostics(array):
    for status in array.status:
        print_record(status.name, status.message, array.header)

rclpy.init(args=[])
node = rclpy.create_node("monitor")
for topic in sys.argv[1:]:
    node.create_subscription(Detection2DArray, topic, partial(print_labels, topic), 100)
node.create_subscription(DiagnosticArray, "/diagnostics", print_diagnostics, 100)
node.create_timer(0.5, print_image_subscribers)
rclpy.spin(node)
"""


class Host:
    """A network namespace and a mount namespace, which `unshare_command` creates."""

    def __init__(self, hosts, *unshare_command):
        self._hosts = hosts
        holder = subprocess.Popen([*unshare_command, *_HOLDER_ARGUMENTS], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        hosts.enter_context(
            holder
        )  # It exits when its input is closed, and the namespaces end with their last process.
        if not holder.stdout.readline():
            pytest.skip("a second host needs `ip` and the permission to create user namespaces")
        self.pid = holder.pid
        self.nsenter = ["nsenter", f"--target={self.pid}", "--user", "--preserve-credentials", "--net", "--mount"]

    def run_command(self, command_line):
        return subprocess.check_output([*self.nsenter, *command_line.split()], text=True)

    def start_python(self, *arguments):
        env_command = ["env", f"--chdir={Path.cwd()}", "ROS_AUTOMATIC_DISCOVERY_RANGE=SUBNET"]
        log_path = self._hosts.log_directory / f"process_{len(self._hosts.processes)}.log"
        process = NodeProcess([*self.nsenter, *env_command, sys.executable, *arguments], log_path)
        self._hosts.processes.append(process)
        self._hosts.callback(process.stop)
        return process

    def start_node(self, executable, namespace, **parameters):
        arguments = ["-m", "flow_recognition.ros.entry", executable, "--ros-args", "-r", f"__ns:={namespace}"]
        for name, value in parameters.items():
            arguments += ["-p", f"{name}:={value}"]
        return self.start_python(*arguments)

    def start_monitor(self, *topics):
        """Return a function that lists the (value, stamp) records of a name.

        The values are the labels of one of `topics`, the diagnostics of a node, or the subscribers of an `image_raw`.
        """
        process = self.start_python("-c", _MONITOR_SCRIPT, *topics)

        def list_records(name):
            complete_lines = process.output.split("\n")[:-1]
            records = [json.loads(line) for line in complete_lines if line.startswith('["')]
            return [(value, stamp_s) for record_name, value, stamp_s in records if record_name == name]

        return list_records


class TwoHosts(ExitStack):
    """The hosts `robot` and `workstation`, and the link between them."""

    def __init__(self, log_directory):
        super().__init__()
        self.log_directory = log_directory
        self.processes = []
        self.robot = Host(self, "unshare", "--user", "--map-root-user")
        self.workstation = Host(self, *self.robot.nsenter, "unshare")
        hosts = (self.robot, self.workstation)
        self.robot.run_command(f"ip link add name cable type veth peer name cable netns {self.workstation.pid}")
        for number, host in enumerate(hosts, 1):
            host.run_command(f"ip address add 192.0.2.{number}/24 dev cable")
            host.run_command("ip link set cable up")
        # Fast DDS enumerates the interfaces once, and skips those that are not up yet.
        self.wait_until(lambda: all("state UP" in host.run_command("ip link show cable") for host in hosts))

    def disconnect_link(self):
        self.workstation.run_command("ip link set cable down")

    def reconnect_link(self):
        self.workstation.run_command("ip link set cable up")

    def wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT_S
        while not condition():
            assert time.monotonic() < deadline, f"timed out\n{self._read_log_tails()}"
            time.sleep(0.1)

    def _read_log_tails(self):
        return "\n".join(process.output[-2000:] for process in self.processes)
