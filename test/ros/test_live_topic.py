"""``detect`` and ``recognize`` as real processes, on an image topic that the test publishes."""

import json
import signal
from dataclasses import replace
from itertools import count

import pytest
from command_line import build_command, invoke_expecting_error
from event_rig import frame_to_message
from hands import make_corner_script, make_rest_script, render_hand_frames, write_hand_clip
from ros_harness import NodeProcess
from sensor_msgs.msg import Image

from flow_recognition import FlowSettings, TrainingSettings, open_source, read_labels, save_model, train

pytestmark = pytest.mark.slow

FRAME_INTERVAL_S = 0.04


def start_command(ros, tmp_path, *arguments):
    """Return the process and the publisher of its topic."""
    camera = ros.node.create_publisher(Image, "live_image", 100)
    process = NodeProcess(build_command(*arguments, "--topic", camera.topic_name, "--json"), tmp_path / "command.log")
    ros.callback(process.stop)
    ros.wait_until(camera.get_subscription_count)
    return process, camera


def create_frame_publisher(ros, camera, frames):
    """Return a function that publishes the next of `frames`, in an endless loop."""
    frame_indices = count()

    def publish_next_frame():
        index = next(frame_indices)
        camera.publish(frame_to_message(replace(frames[index % len(frames)], time=index * FRAME_INTERVAL_S)))
        ros.spin_for(FRAME_INTERVAL_S)

    return publish_next_frame


def read_json_lines(process):
    return [json.loads(line) for line in process.output.splitlines() if line.startswith("{")]


def test_detect_prints_event_while_running_and_keeps_overlay_on_interrupt(ros, tmp_path):
    script = make_rest_script(0.3) + make_corner_script() + make_rest_script(0.5)
    clip_path = write_hand_clip(tmp_path / "clips" / "corner" / "a.mp4", script)
    examples = read_labels(tmp_path / "clips")
    training = train(examples, TrainingSettings(likelihood="brightness"), FlowSettings(cells=5000))
    save_model(training.model, tmp_path / "model.npz")
    overlay_path = tmp_path / "overlay.mp4"
    process, camera = start_command(ros, tmp_path, "detect", tmp_path / "model.npz", "--overlay", overlay_path)
    publish_next_frame = create_frame_publisher(ros, camera, list(render_hand_frames(script, rate=25)))

    ros.wait_until(lambda: read_json_lines(process) or publish_next_frame())
    assert process.poll() is None
    process.send_signal(signal.SIGINT)
    ros.wait_until(lambda: process.poll() is not None or publish_next_frame())

    assert process.returncode == 0, process.output
    event = read_json_lines(process)[0]
    assert (event["source"], event["label"]) == (camera.topic_name, "corner")
    assert next(iter(open_source(overlay_path))).size == next(iter(open_source(clip_path))).size


def test_recognize_exits_with_decision(ros, cutouts, tmp_path):
    optics_options = ("--fov", cutouts.optics.fov, "--distance", cutouts.optics.distance)
    process, camera = start_command(ros, tmp_path, "recognize", cutouts.model, *optics_options)
    frames = list(open_source(cutouts.clip))
    publish_next_frame = create_frame_publisher(ros, camera, frames + frames[::-1])
    ros.wait_until(lambda: process.poll() is not None or publish_next_frame())
    assert process.returncode == 0, process.output
    (answer,) = read_json_lines(process)
    assert (answer["source"], answer["label"]) == (camera.topic_name, cutouts.name)


def test_interrupt_before_first_image_exits_without_error(ros, cutouts, tmp_path):
    process, camera = start_command(ros, tmp_path, "recognize", cutouts.model)
    process.send_signal(signal.SIGINT)
    assert ros.wait_for_exit(process) == 128 + signal.SIGINT
    assert process.output.strip() == f"Waiting for images on {camera.topic_name}"


def test_missing_source_and_topic_is_rejected():
    assert "name a SOURCE, or a live ROS topic with --topic" in invoke_expecting_error("detect", "builtin")
