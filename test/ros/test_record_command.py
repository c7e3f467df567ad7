"""``record`` as a real process, on an image topic that the test publishes."""

import signal
from contextlib import contextmanager
from itertools import count

from command_line import build_command
from event_rig import EventRig, frame_to_message
from hands import make_corner_script, make_lift_script, make_rest_script, render_hand_frames, write_hand_clip
from ros_harness import NodeProcess
from sensor_msgs.msg import Image

from flow_recognition import FlowSettings, TrainingSettings, load_model, read_labels, save_model, train

TRAINING_TIMEOUT_S = 600  # Only a failing test reaches it.


@contextmanager
def run_recorder(ros, output_directory, script, *options):
    """Publish the frames of `script`, which fit the recorder's queue. Yield the process and `wait_for_output`."""
    camera = ros.node.create_publisher(Image, "recorded_image", 100)
    frames = list(render_hand_frames(script, rate=12))
    command = build_command(
        "record", "corner", "--topic", camera.topic_name, "-o", output_directory, "--countdown", 1, *options
    )
    repeat_counter = count()

    def wait_for_output(text, static_frame=frames[-1]):
        """Repeat `static_frame` meanwhile, with stamps that barely advance."""

        def has_output():
            camera.publish(frame_to_message(static_frame, next(repeat_counter) / 10_000))
            ros.spin_for(0.5)
            return text in recorder.output

        ros.wait_until(has_output)

    with NodeProcess(command, output_directory.with_suffix(".log")) as recorder:
        try:
            wait_for_output("1...", frames[0])
            for frame in frames[1:]:
                camera.publish(frame_to_message(frame))
            yield recorder, wait_for_output
        finally:
            recorder.stop()


def test_running_tracker_detects_newly_recorded_event(ros, tmp_path):
    examples_directory = tmp_path / "examples"
    model_path = tmp_path / "model.npz"
    flow_settings = FlowSettings(cells=5000)
    lift_script = make_rest_script(0.3) + make_lift_script() + make_rest_script(0.3)
    write_hand_clip(examples_directory / "lift" / "a.mp4", lift_script)
    training = train(read_labels(examples_directory), TrainingSettings(likelihood="brightness"), flow_settings)
    save_model(training.model, model_path)
    rig = EventRig(ros, model_path, flow_parameters={"cells": flow_settings.cells})
    ros.wait_until(lambda: "Looking for lift" in rig.tracker_node.output)

    script = make_rest_script(1.2) + (make_corner_script() + make_rest_script(0.7)) * 2 + make_rest_script(2)
    with run_recorder(ros, examples_directory, script, "--repetitions", 2, "--train", model_path) as (recorder, _):
        assert ros.wait_for_exit(recorder, TRAINING_TIMEOUT_S) == 0, recorder.output
    assert "Seen 2 of 2." in recorder.output
    model = load_model(model_path)
    assert [motion.example_count for motion in model.motions] == [2, 1]
    assert model.flow == flow_settings

    ros.wait_until(lambda: "Looking for corner, lift" in rig.tracker_node.output)
    frames = list(render_hand_frames(make_rest_script(0.3) + make_corner_script() + make_rest_script(1), seed=1))
    rig.wait_for_discovery(frames[0])
    events = rig.play_stream([frame_to_message(frame) for frame in frames])
    assert [event.label for event in events] == ["corner"]


def test_interrupt_keeps_recorded_examples(ros, tmp_path):
    script = make_rest_script(1.2) + (make_corner_script() + make_rest_script(1)) * 2
    with run_recorder(ros, tmp_path / "examples", script) as (recorder, wait_for_output):
        wait_for_output("Seen 2 of 3.")
        recorder.send_signal(signal.SIGINT)
        assert ros.wait_for_exit(recorder) == 0, recorder.output
    assert [example.file.name for example in read_labels(tmp_path / "examples")] == ["001.mp4", "002.mp4"]
