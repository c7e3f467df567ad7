"""The camera, flow, tracker and recognizer nodes together on two cores, at 640x480 and 30 Hz, with default settings."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from uuid import uuid4

import cv2
import numpy as np
import rclpy
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import CameraInfo
from vision_msgs.msg import Classification

from benchmarks.support.harness import (
    WORDS_DIRECTORY,
    Row,
    create_work_directory,
    find_data_files,
    list_labelled_clips,
    run_command,
)
from benchmarks.support.sources import FRAME_RATE_HZ, read_frames, restamp_frames, select_gesture_clips
from benchmarks.support.timing import limit_cores
from flow_recognition.frames.frame import Frame
from flow_recognition.messages.timestamps import SECOND_NS, convert_stamp_to_ns
from flow_recognition.ros.node_launcher import NodeProcess, run_node_process
from flow_recognition.sim.people.demo_clips import write_clip

_FRAME_COUNT = 20_000
_WARM_UP_FRAME_COUNT = 1000
"""About one loop of the input video."""
_IMAGE_SIZE_PX = (640, 480)
_SETTLE_TIME_S = 3
_IDLE_TIME_S = 10
_MAX_LATENCY_MS = 2 * 1000 / FRAME_RATE_HZ
_SPIN_TIMEOUT_S = 0.1
_SUBSCRIPTION_QUEUE_DEPTH = 1000
_RESULT_TOPIC_BY_NODE = {"tracker_node": "events/posterior", "recognizer_node": "objects/posterior"}
_SHUTDOWN_ORDER = ("tracker_node", "recognizer_node", "flow_node", "camera_node")
"""Downstream first, so that every node still has input when it is interrupted."""
_CPU_TICK_FIELDS = slice(11, 13)
"""utime and stime in /proc/PID/stat, counted from the field after the command name."""


def run_benchmark() -> Iterator[Row]:
    """Yield the throughput, latency, CPU load, memory and shutdown time of the nodes."""
    with create_work_directory() as work_directory:
        event_model_path = work_directory / "words.npz"
        sweeps_directory = work_directory / "sweeps"
        object_model_path = work_directory / "scans.npz"
        video_path = work_directory / "input.mp4"
        run_command("train-events", WORDS_DIRECTORY / "train_8.csv", "-o", event_model_path)
        run_command("simulate", "sweeps", *find_data_files("scans/*.obj"), "-o", sweeps_directory)
        run_command("train-objects", sweeps_directory, "-o", object_model_path)
        _write_input_video(video_path)
        yield from _measure_pipeline(event_model_path, object_model_path, video_path)


def _write_input_video(video_path: Path) -> None:
    """Write about 1,000 frames, in equal parts gestures, upscaled speech and upscaled rendered objects."""
    word_clips = list_labelled_clips(WORDS_DIRECTORY / "test_8.csv")[:5]
    object_clips = find_data_files("moving/hand_arc/*/*.mp4")[::5]
    frames = read_frames([*select_gesture_clips(), *word_clips, *object_clips])
    resized_frames = (
        Frame(np.asarray(cv2.resize(frame.image, _IMAGE_SIZE_PX), np.uint8), frame.time) for frame in frames
    )
    write_clip(video_path, restamp_frames(resized_frames))


def _measure_pipeline(event_model_path: Path, object_model_path: Path, video_path: Path) -> Iterator[Row]:
    with ExitStack() as exit_stack:
        monitor = _PipelineMonitor(exit_stack)
        # CameraInfo is published just before its image, and is cheaper to receive.
        image_times_ns = monitor.record_publish_times(CameraInfo, "camera_info")
        result_times_by_node = {
            node_name: monitor.record_publish_times(Classification, topic)
            for node_name, topic in _RESULT_TOPIC_BY_NODE.items()
        }
        monitor.start_node("flow_node")
        monitor.start_node("tracker_node", model=str(event_model_path))
        monitor.start_node("recognizer_node", model=str(object_model_path))
        monitor.wait_for_publishers(["flow", *_RESULT_TOPIC_BY_NODE.values()])
        monitor.spin_for(_SETTLE_TIME_S)
        idle_load = monitor.measure_cpu_load(lambda: monitor.spin_for(_IDLE_TIME_S))
        yield "CPU load with no input, of one core", "under 2% per node", _format_by_node(idle_load, "{:.1%}")

        monitor.start_node("camera_node", source=str(video_path), loop=True)
        monitor.spin_until(lambda: len(image_times_ns) >= _WARM_UP_FRAME_COUNT)
        initial_memory_mb = monitor.read_memory_mb()
        # One more second of frames lets the results of the last measured frames arrive.
        final_frame_count = _FRAME_COUNT + FRAME_RATE_HZ
        load = monitor.measure_cpu_load(lambda: monitor.spin_until(lambda: len(image_times_ns) >= final_frame_count))
        final_memory_mb = monitor.read_memory_mb()
        shutdown_times_s = monitor.interrupt_nodes()

    measured_image_times_ns = dict(list(image_times_ns.items())[:_FRAME_COUNT])
    yield from _summarize_latency(measured_image_times_ns, result_times_by_node)
    yield "CPU load with input, of one core", "", _format_by_node(load, "{:.0%}")
    yield f"Resident memory at frame {_WARM_UP_FRAME_COUNT:,}", "", _format_by_node(initial_memory_mb, "{:.0f} MB")
    memory_growth = {name: final_memory_mb[name] / memory_mb - 1 for name, memory_mb in initial_memory_mb.items()}
    yield f"Memory growth by frame {_FRAME_COUNT:,}", "under 5%", _format_by_node(memory_growth, "{:+.1%}")
    yield "Time from SIGINT to exit", "2 s", _format_by_node(shutdown_times_s, "{:.2f} s")


def _summarize_latency(
    image_times_ns: dict[int, int], result_times_by_node: dict[str, dict[int, int]]
) -> Iterator[Row]:
    """Yield the frame rate, and every node's throughput and latency, from publish times that are keyed by stamp."""
    duration_s = (max(image_times_ns.values()) - min(image_times_ns.values())) / SECOND_NS
    yield "Input frame rate, Hz", str(FRAME_RATE_HZ), f"{(_FRAME_COUNT - 1) / duration_s:.1f}"
    for node_name, result_times_ns in result_times_by_node.items():
        processed_stamps = image_times_ns.keys() & result_times_ns.keys()
        latencies_ms = [(result_times_ns[stamp] - image_times_ns[stamp]) / 1e6 for stamp in processed_stamps]
        processed_fraction = len(processed_stamps) / _FRAME_COUNT
        yield f"`{node_name}`: frames processed, of {_FRAME_COUNT:,}", "99%", f"{processed_fraction:.2%}"
        p95_ms, median_ms = np.percentile(latencies_ms, [95, 50])
        title = f"`{node_name}`: latency from image to result, 95th percentile"
        yield title, f"{_MAX_LATENCY_MS:.0f} ms", f"{p95_ms:.0f} ms (median {median_ms:.0f} ms)"


def _format_by_node(value_by_node: dict[str, float], template: str) -> str:
    return ", ".join(f"{name.removesuffix('_node')} {template.format(value)}" for name, value in value_by_node.items())


class _PipelineMonitor:
    """Starts nodes as subprocesses, and measures them from a node that runs on the same two cores."""

    def __init__(self, exit_stack: ExitStack) -> None:
        """Initialize ROS on localhost. `exit_stack` stops the nodes and shuts ROS down."""
        os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_STATIC_PEERS="", ROS_DISCOVERY_SERVER="")
        exit_stack.enter_context(limit_cores(2))
        rclpy.init(args=[])
        exit_stack.callback(rclpy.try_shutdown)
        self._node = rclpy.create_node("bench", namespace=f"/bench_{uuid4().hex[:8]}", start_parameter_services=False)
        exit_stack.callback(self._node.destroy_node)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self._node)
        self._exit_stack = exit_stack
        self._log_directory = exit_stack.enter_context(create_work_directory())
        self._processes: dict[str, NodeProcess] = {}

    def start_node(self, node_name: str, **parameters: object) -> None:
        """Start a node in the monitor's namespace."""
        process_context = run_node_process(node_name, self._node.get_namespace(), parameters, self._log_directory)
        self._processes[node_name] = self._exit_stack.enter_context(process_context)

    def record_publish_times(self, message_type: type, topic: str) -> dict[int, int]:
        """Return a dictionary from stamp to publish time, both in nanoseconds, which fills while the monitor spins.

        The time is the publisher's, so the monitor's delay in receiving a message is excluded.
        """
        publish_times_ns: dict[int, int] = {}

        def on_message(message: CameraInfo | Classification, message_info: dict[str, int]) -> None:
            publish_times_ns[convert_stamp_to_ns(message.header.stamp)] = message_info["source_timestamp"]

        # rclpy passes the message info to a callback with two parameters, although its annotation allows only one.
        self._node.create_subscription(message_type, topic, on_message, _SUBSCRIPTION_QUEUE_DEPTH)  # type: ignore[arg-type]
        return publish_times_ns

    def spin_until(self, condition: Callable[[], bool]) -> None:
        """Process messages until `condition` is true. Raise RuntimeError if a node exits first."""
        while not condition():
            for node_name, node_process in self._processes.items():
                if node_process.has_exited():
                    raise RuntimeError(f"{node_name} exited during the benchmark")
            self._executor.spin_once(_SPIN_TIMEOUT_S)

    def spin_for(self, duration_s: float) -> None:
        """Process messages for `duration_s`."""
        deadline = time.monotonic() + duration_s
        self.spin_until(lambda: time.monotonic() > deadline)

    def wait_for_publishers(self, topics: list[str]) -> None:
        """Process messages until all `topics` have a publisher."""
        self.spin_until(lambda: all(self._node.count_publishers(topic) for topic in topics))

    def measure_cpu_load(self, wait: Callable[[], None]) -> dict[str, float]:
        """Return every node's CPU load, as a fraction of one core, during the call of `wait`."""
        initial_cpu_times_s = self._read_cpu_times_s()
        start_time = time.monotonic()
        wait()
        final_cpu_times_s = self._read_cpu_times_s()
        elapsed_s = time.monotonic() - start_time
        return {name: (final_cpu_times_s[name] - initial_cpu_times_s[name]) / elapsed_s for name in self._processes}

    def read_memory_mb(self) -> dict[str, float]:
        """Return every node's resident memory."""
        memory_mb = {}
        for node_name in self._processes:
            resident_page_count = int(self._read_proc_file(node_name, "statm").split()[1])
            memory_mb[node_name] = resident_page_count * os.sysconf("SC_PAGE_SIZE") / 2**20
        return memory_mb

    def interrupt_nodes(self) -> dict[str, float]:
        """Send SIGINT to one node at a time, and return the seconds that every node takes to exit."""
        shutdown_times_s = {}
        for node_name in _SHUTDOWN_ORDER:
            process = self._processes[node_name].process
            start_time = time.monotonic()
            process.send_signal(signal.SIGINT)
            process.wait()
            shutdown_times_s[node_name] = time.monotonic() - start_time
        return shutdown_times_s

    def _read_cpu_times_s(self) -> dict[str, float]:
        cpu_times_s = {}
        for node_name in self._processes:
            fields = self._read_proc_file(node_name, "stat").rpartition(")")[2].split()
            tick_count = sum(map(int, fields[_CPU_TICK_FIELDS]))
            cpu_times_s[node_name] = tick_count / os.sysconf("SC_CLK_TCK")
        return cpu_times_s

    def _read_proc_file(self, node_name: str, file_name: str) -> str:
        pid = self._processes[node_name].process.pid
        return Path(f"/proc/{pid}/{file_name}").read_text()
