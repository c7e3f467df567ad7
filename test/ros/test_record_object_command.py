"""``record --object`` as a real process, on an image topic that the test publishes."""

import shutil
from dataclasses import replace
from itertools import count

from command_line import build_command
from event_rig import frame_to_message
from flow_feed import FlowFeed
from ros_harness import NodeProcess
from sensor_msgs.msg import Image
from vision_msgs.msg import Classification

from flow_recognition import load_object_model, open_source
from flow_recognition.flow.field import FlowField

FRAME_INTERVAL_S = 0.04


def test_running_recognizer_loads_object_recorded_from_topic(ros, cutouts, tmp_path):
    model_path = shutil.copy(cutouts.model, tmp_path / "model.npz")
    flow_settings = load_object_model(model_path).flow
    feed = FlowFeed(ros)
    posteriors = ros.collect_messages(Classification, "objects/posterior")
    ros.start_node("recognizer_node", model=model_path)
    feed.wait_for_discovery()
    camera = ros.node.create_publisher(Image, "recorded_image", 100)
    frames = list(open_source(cutouts.clip))
    frames += frames[::-1]
    frame_indices = count()
    options = ("--topic", camera.topic_name, "-o", tmp_path / "objects", "--countdown", 0, "--duration", 1)

    def is_object_loaded():
        """Publish the next image for the recorder, and an empty flow field, which the node answers with its prior."""
        index = next(frame_indices)
        frame = replace(frames[index % len(frames)], time=index * FRAME_INTERVAL_S)
        camera.publish(frame_to_message(frame))
        field = FlowField.create_empty_with_max_cells(frame.time, FRAME_INTERVAL_S, frame.size, flow_settings.cells)
        feed.publish_field(field, settings=flow_settings)
        ros.spin_for(FRAME_INTERVAL_S)
        return posteriors and "toy" in [result.class_id for result in posteriors[-1].results]

    command = build_command("record", "toy", "--object", "--train", model_path, *options)
    with NodeProcess(command, tmp_path / "record.log") as recorder:
        try:
            ros.wait_until(is_object_loaded)
            assert ros.wait_for_exit(recorder) == 0, recorder.output
        finally:
            recorder.stop()
    assert [result.class_id for result in posteriors[-1].results] == ["plank", "wedge é", "toy", "none"]
