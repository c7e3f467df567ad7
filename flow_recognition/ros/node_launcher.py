"""Launches this package's nodes as subprocesses in a unique namespace."""

import json
import os
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from sensor_msgs.msg import Image
from std_msgs.msg import Header
from vision_msgs.msg import Classification

from flow_recognition.errors import InputError
from flow_recognition.messages.factory import Message
from flow_recognition.ros.arm.trainer_client import TrainerClient
from flow_recognition.ros.support.client_node import create_client_node

NODE_TIMEOUT_S = 300.0
"""The timeout of any single wait, in seconds. It is long because a node's first start compiles the kernels."""
POLL_PERIOD_S = 0.1
_TERMINATION_TIMEOUT_S = 5.0
_SUBSCRIPTION_QUEUE_DEPTH = 100
_MAX_PLAYBACK_SPEED = 100
_GLOBAL_TOPICS = ("/tf", "/tf_static", "/diagnostics")
"""These are remapped into the namespace, so that a simulated arm's links stay out of a real robot's TF tree."""
_LOCALHOST_DISCOVERY_ENVIRONMENT = {
    "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
    "ROS_STATIC_PEERS": "",
    "ROS_DISCOVERY_SERVER": "",
}


@dataclass(frozen=True)
class NodeProcess:
    """A node's subprocess.

    Attributes:
        name: The name of the executable.
        process: The handle of the subprocess.
        log_path: The file that receives its standard output and standard error.
    """

    name: str
    process: "subprocess.Popen[bytes]"
    log_path: Path

    def has_exited(self) -> bool:
        """Return whether the process has exited.

        Raises:
            InputError: If the exit status is nonzero. The message includes the last line of the log.
        """
        exit_status = self.process.poll()
        if exit_status:
            log_text = self.log_path.read_text(errors="replace")
            last_line = log_text.strip().rpartition("\n")[2]
            raise InputError(f"{self.name} exited with status {exit_status}: {last_line}")
        return exit_status is not None


@contextmanager
def run_node_process(
    name: str, namespace: str, parameters: Mapping[str, object], log_directory: Path
) -> Iterator[NodeProcess]:
    """Start the executable ``name`` in ``namespace``, yield its process, and stop it on exit."""
    command = [sys.executable, "-m", f"{__package__}.entry", name, "--ros-args", "-r", f"__ns:={namespace}"]
    for topic in _GLOBAL_TOPICS:
        command += ["-r", f"{topic}:={topic.removeprefix('/')}"]
    for parameter_name, value in parameters.items():
        # ROS parses values as YAML. JSON is a subset of YAML that quotes any file name safely.
        command += ["-p", f"{parameter_name}:={json.dumps(value, ensure_ascii=False)}"]
    log_path = log_directory / f"{name}.log"
    with (
        log_path.open("wb") as log_file,
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log_file, stderr=log_file) as process,
    ):
        try:
            yield NodeProcess(name, process, log_path)
        finally:
            _stop_process(process)


def _stop_process(process: "subprocess.Popen[bytes]") -> None:
    """Send SIGTERM, and SIGKILL after a timeout. SIGKILL alone would leak the node's shared memory."""
    try:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(_TERMINATION_TIMEOUT_S)
    finally:
        process.kill()


class NodeLauncher:
    """Starts nodes and subscribes to their topics. Every wait raises `InputError` if a node has failed.

    The ``launch`` package is not used, because the ROS wheels of an installation without system ROS lack it.

    Args:
        exit_stack: Stops the nodes and releases every other resource when it closes.
    """

    def __init__(self, exit_stack: ExitStack) -> None:
        self._exit_stack = exit_stack
        self._processes: list[NodeProcess] = []
        self._log_directory = Path(exit_stack.enter_context(TemporaryDirectory(prefix="flow_recognition-")))
        namespace = f"/launcher_{uuid4().hex[:8]}"
        self._node, self._executor = exit_stack.enter_context(create_client_node("node_launcher", namespace))
        self._subscribed_topics: list[str] = []

    def start_node(self, name: str, **parameters: object) -> NodeProcess:
        """Start the executable ``name`` with the given node parameters, and return its process."""
        namespace = self._node.get_namespace()
        process = self._exit_stack.enter_context(run_node_process(name, namespace, parameters, self._log_directory))
        self._processes.append(process)
        return process

    def collect_messages(self, message_type: type, topic: str, deduplicate: bool = False) -> deque[Message]:
        """Subscribe to ``topic``, and return a queue that receives its messages during every wait.

        With ``deduplicate``, a message that has the same header as the previous one is dropped.
        """
        messages: deque[Message] = deque()
        previous_header: Header | None = None

        def on_message(message: Message) -> None:
            nonlocal previous_header
            if not (deduplicate and message.header == previous_header):
                messages.append(message)
            previous_header = message.header

        subscription = self._node.create_subscription(message_type, topic, on_message, _SUBSCRIPTION_QUEUE_DEPTH)
        self._subscribed_topics.append(subscription.topic_name)
        return messages

    def play_clip(
        self, clip_path: Path, posterior_topic: str, image_subscriber_count: int = 1
    ) -> Iterator[Classification]:
        """Play a clip with ``camera_node``, and yield the posterior of every frame.

        Args:
            clip_path: The source of ``camera_node``.
            posterior_topic: The topic on which a started node publishes one posterior per frame.
            image_subscriber_count: The number of started nodes that subscribe to the images.

        Raises:
            InputError: If a frame is lost, a node fails or a wait times out.
        """
        posteriors = self.collect_messages(Classification, posterior_topic, deduplicate=True)
        required_topics = [*self._subscribed_topics, self._node.resolve_topic_name("flow")]
        self.wait_until(lambda: all(map(self._node.count_publishers, required_topics)), "the nodes to start")
        images = self.collect_messages(Image, "image_raw", deduplicate=True)
        camera_process = self.start_node(
            "camera_node",
            source=str(clip_path),
            speed=_MAX_PLAYBACK_SPEED,
            follow=posterior_topic,
            subscribers=image_subscriber_count + 1,  # The launcher also subscribes.
        )

        def is_playback_finished() -> bool:
            if not camera_process.has_exited():
                return False
            self.process_pending_messages()
            return not (images or posteriors)

        while True:
            self.wait_until(lambda: bool(images and posteriors) or is_playback_finished(), "the next frame")
            if not posteriors:
                return
            image = images.popleft()
            if image.header != posteriors[0].header:
                raise InputError(f"frames were lost between the nodes: an image has no result on {posterior_topic}")
            yield posteriors.popleft()

    def wait_until(self, condition: Callable[[], bool], description: str) -> None:
        """Spin until ``condition`` is true. ``description`` names the awaited event in the timeout error."""
        deadline = time.monotonic() + NODE_TIMEOUT_S
        while not condition():
            self._check_processes()
            if time.monotonic() > deadline:
                raise InputError(f"timed out after {NODE_TIMEOUT_S:g} s waiting for {description}")
            self._executor.spin_once(POLL_PERIOD_S)

    def connect_to_trainer(self) -> TrainerClient:
        """Return a connected client of ``trainer_node``, which must have been started."""
        node_name = self._node.resolve_topic_name("trainer_node")
        client = TrainerClient(self._node, self._executor, node_name, self._check_processes)
        client.connect(NODE_TIMEOUT_S)
        return client

    def process_pending_messages(self) -> None:
        """Move the messages that have already arrived into their queues."""
        for _ in range(len(self._subscribed_topics) * _SUBSCRIPTION_QUEUE_DEPTH):
            self._executor.spin_once(0)

    def _check_processes(self) -> None:
        """Raise `InputError` if a node has exited with a nonzero status."""
        for process in self._processes:
            process.has_exited()


@contextmanager
def open_node_launcher() -> Iterator[NodeLauncher]:
    """Yield a `NodeLauncher`, and stop all of its nodes on exit. Call this from the main thread."""
    with ExitStack() as exit_stack:
        # The default action of SIGTERM would end this process immediately, and orphan the nodes.
        previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
        exit_stack.callback(signal.signal, signal.SIGTERM, previous_handler)
        exit_stack.enter_context(_restrict_discovery_to_localhost())
        yield NodeLauncher(exit_stack)


@contextmanager
def _restrict_discovery_to_localhost() -> Iterator[None]:
    """Set the discovery options of this process and its children. ROS reads them only from the environment."""
    previous_values = {name: os.environ[name] for name in _LOCALHOST_DISCOVERY_ENVIRONMENT if name in os.environ}
    os.environ.update(_LOCALHOST_DISCOVERY_ENVIRONMENT)
    try:
        yield
    finally:
        for name in _LOCALHOST_DISCOVERY_ENVIRONMENT:
            del os.environ[name]
        os.environ.update(previous_values)
