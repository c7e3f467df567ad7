"""Nodes that start in any order, on any disk, and are killed or interrupted at any time."""

import os
import shutil
import signal
import subprocess
import sys
import time
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest
from event_rig import EventRig, assert_events_equal, frame_to_message
from flow_feed import LONG_INPUT_TIMEOUT_S, make_header
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image
from vision_msgs.msg import Detection2DArray

import flow_recognition
from flow_recognition import load_object_model
from flow_recognition.messages.images import make_image_message
from flow_recognition.ros.support.publisher_sink import make_ros_message
from flow_recognition.ros.support.warm_up import generate_warm_up_frames

RELIABILITY_POLICIES = [ReliabilityPolicy.BEST_EFFORT, ReliabilityPolicy.RELIABLE]
PRINT_THREAD_COUNTS = """
import signal
def print_thread_counts(*_):
    import cv2, threadpoolctl
    pools = {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
    print("threads", pools | {cv2.getNumThreads()}, flush=True)
signal.signal(signal.SIGUSR1, print_thread_counts)
"""


@pytest.mark.parametrize(
    "policies", [RELIABILITY_POLICIES, RELIABILITY_POLICIES[::-1]], ids=["best_effort_first", "reliable_first"]
)
def test_large_frames_arrive_for_any_reliability_and_start_order(ros, policies):
    flows = ros.collect_messages(Image, "flow")
    pixels = np.zeros((720, 1280, 3), np.uint8)
    for policy in policies:
        camera = ros.node.create_publisher(Image, "image_raw", QoSProfile(depth=5, reliability=policy))
        if policy == policies[0]:
            ros.start_node("flow_node")

        def publish_image(camera=camera, name=policy.name):
            header = make_header(time.monotonic())
            header.frame_id = name
            camera.publish(make_image_message(make_ros_message, header, pixels, "rgb8"))

        timer = ros.node.create_timer(0.05, publish_image)
        ros.wait_until(lambda name=policy.name: sum(flow.header.frame_id == name for flow in flows) >= 10)
        ros.node.destroy_timer(timer)
        ros.node.destroy_publisher(camera)


def test_event_detection_resumes_after_node_crash(ros, demo_model, one_event):
    rig = EventRig(ros, demo_model)
    images = [frame_to_message(frame) for frame in one_event.frames]
    rig.wait_for_discovery(one_event.frames[0])
    for name, parameters in [
        ("flow_node", {}),
        ("tracker_node", {"model": demo_model, "silence": LONG_INPUT_TIMEOUT_S}),
    ]:
        for image in images[:10]:
            rig.process_image(image)
        getattr(rig, name).simulate_crash()
        setattr(rig, name, ros.start_node(name, **parameters))
        rig.wait_for_discovery(one_event.frames[0])
        assert_events_equal(rig.play_stream(images), one_event.events)


def test_object_recognition_resumes_after_node_crash(ros, cutouts):
    objects = ros.collect_messages(Detection2DArray, "objects")
    parameters = {
        "flow_node": vars(load_object_model(cutouts.model).flow),
        "recognizer_node": {"model": cutouts.model, **vars(cutouts.optics)},
        "camera_node": {"source": cutouts.clip, "loop": True},
    }
    nodes = {name: ros.start_node(name, **values) for name, values in parameters.items()}

    def is_recognized_in(frame_id):
        messages = [message for message in objects if message.header.frame_id == frame_id]
        detections = [detection for message in messages for detection in message.detections]
        return any(detection.results[0].hypothesis.class_id == cutouts.name for detection in detections)

    ros.wait_until(lambda: is_recognized_in("camera"))
    nodes["camera_node"].simulate_crash()
    ros.start_node("camera_node", **parameters["camera_node"], frame_id="second")
    ros.wait_until(lambda: is_recognized_in("second"))
    nodes["recognizer_node"].simulate_crash()
    ros.spin_for(0.3)
    objects.clear()
    ros.start_node("recognizer_node", **parameters["recognizer_node"])
    ros.wait_until(lambda: is_recognized_in("second"))


@pytest.mark.parametrize(
    ("node", "phase"),
    [
        ("camera_node", "importing"),
        ("tracker_node", "importing"),
        ("tracker_node", "starting"),
        ("tracker_node", "compiling"),
        ("flow_node", "compiling"),
        ("recognizer_node", "running"),
    ],
)
def test_sigint_exits_promptly_without_leaking_shared_memory(
    ros, demo_model, cutouts, tmp_path, monkeypatch, node, phase
):
    if phase == "compiling":
        monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cold"))
    process = ros.start_node(node, model=demo_model if node == "tracker_node" else cutouts.model, source=cutouts.clip)
    has_reached_phase = {
        "importing": lambda: "numpy" in Path(f"/proc/{process.pid}/maps").read_text(),
        "starting": process.list_shared_memory,
        "compiling": lambda: any(tmp_path.glob("cold/*/*.nbi")),
        "running": lambda: "Looking for" in process.output,
    }
    ros.wait_until(has_reached_phase[phase])
    segments = process.list_shared_memory()
    for _ in range(2):  # One from the terminal, and one from ros2 launch.
        process.send_signal(signal.SIGINT)
        time.sleep(0.01)
    assert ros.wait_for_exit(process, timeout=2) == 0
    assert [line for line in process.output.splitlines() if "[INFO]" not in line] == []
    assert bool(segments) == (phase != "importing")
    assert not any(segment.exists() for segment in segments)


def test_idle_nodes_use_little_cpu_and_report_missing_input(ros, demo_model, cutouts):
    ros.prelude = PRINT_THREAD_COUNTS
    ros.node.create_publisher(Image, "front/image", 1)
    ros.node.create_publisher(CompressedImage, "rear/image/compressed", 1)
    nodes = {
        "flow_node": ros.start_node("flow_node"),
        "tracker_node": ros.start_node("tracker_node", "-r", "flow:=elsewhere", model=demo_model, treshold=0.5, fov=30),
        "recognizer_node": ros.start_node("recognizer_node", model=cutouts.model),
        "camera_node": ros.start_node("camera_node", "-r", "image_raw:=unwatched", source=cutouts.clip),
    }
    assert {ros.wait_for_diagnostics(name)["summary"] for name in nodes} == {"No input"}
    start_cpu_times_s = {name: process.cpu_time_s for name, process in nodes.items()}
    ros.spin_for(5.5)
    cpu_loads = {name: (process.cpu_time_s - start_cpu_times_s[name]) / 5.5 for name, process in nodes.items()}
    assert max(cpu_loads.values()) < 0.02, cpu_loads

    ros.wait_until(lambda: "No images" in nodes["flow_node"].output and "flow_node" in nodes["tracker_node"].output)
    [warning] = nodes["flow_node"].output.splitlines()
    assert f"No images on {ros.namespace}/image_raw for 5 s" in warning
    listed_topics = {topic.removeprefix(f"{ros.namespace}/") for topic in warning.rpartition(": ")[2].split(", ")}
    assert {"front/image", "rear/image/compressed", "unwatched"} <= listed_topics
    assert not listed_topics & {"image_raw", "flow", "motion_mask", "events/image", "objects/image"}
    assert f"Nothing publishes {ros.namespace}/elsewhere" in nodes["tracker_node"].output
    assert nodes["tracker_node"].output.count("Did you mean") == 1
    assert "'treshold', so it is ignored. Did you mean 'threshold'?" in nodes["tracker_node"].output
    for name in ("flow_node", "tracker_node", "recognizer_node"):
        nodes[name].send_signal(signal.SIGUSR1)
        ros.wait_until(lambda name=name: "}" in nodes[name].output)
        assert "threads {1}" in nodes[name].output


def test_read_only_install_compiles_once_before_subscribing(ros, cutouts, tmp_path, monkeypatch):
    """Permissions do not restrict root, so regular files block the cache directories."""
    package = tmp_path / "install" / "flow_recognition"
    shutil.copytree(Path(flow_recognition.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for blocked in [tmp_path / "home", *(path.with_name("__pycache__") for path in package.rglob("__init__.py"))]:
        blocked.touch()
    for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "ROS_HOME", "ROS_LOG_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.chdir(package.parent)  # It is first in a child's sys.path.

    def get_kernel_mtimes():
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob(f"*-kernels-{os.getuid()}/*/*.nbc")}

    camera = ros.node.create_publisher(Image, "image_raw", 10)
    flows = ros.collect_messages(Image, "flow")
    ros.start_node("flow_node")
    ros.wait_until(camera.get_subscription_count)
    kernels = get_kernel_mtimes()
    assert kernels
    images = cycle(map(frame_to_message, generate_warm_up_frames()))
    ros.node.create_timer(0.05, lambda: camera.publish(next(images)))
    ros.wait_until(lambda: any(flow.height > 1 for flow in flows))  # Something has moved.
    assert get_kernel_mtimes() == kernels

    api_script = (
        "import numba, flow_recognition as f; f.detect, f.train; print(f.recognize(f.load_object_model(m), c).label)"
    )
    cli_script = "from flow_recognition.cli.main import main; main()"
    for script in [f"import sys; _, m, c = sys.argv[1:]; {api_script}", cli_script]:
        command = [sys.executable, "-c", script, "recognize", cutouts.model, cutouts.clip]
        result = subprocess.run(command, capture_output=True, text=True)
        assert (result.returncode, cutouts.name in result.stdout) == (0, True), result.stderr
        if script != cli_script:  # The first run adds the object kernels, and recompiles no flow kernel.
            kernels = get_kernel_mtimes() | kernels
        assert get_kernel_mtimes() == kernels
