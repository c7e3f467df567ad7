"""recognizer_node with a method that reads the camera images."""

import numpy as np
import pytest
from flow_feed import LONG_INPUT_TIMEOUT_S, FlowFeed
from vision_msgs.msg import Classification

from flow_recognition import Frame, observe, open_source, save_object_model, train_objects
from flow_recognition.messages.detections import read_posterior
from flow_recognition.objects.model.registry import METHODS
from flow_recognition.sim.people.demo_clips import write_clip

pytestmark = pytest.mark.slow

IMAGE_METHODS = [name for name, method in METHODS.items() if method.needs_frames]
CHANNEL_GAINS = {"plank": (1.0, 0.6, 0.3), "wedge é": (0.3, 0.6, 1.0)}


def read_tinted_frames(clip, object_name):
    gains = CHANNEL_GAINS[object_name]
    return [Frame(np.uint8(frame.bgr_image * gains), frame.time) for frame in open_source(clip)]


@pytest.mark.parametrize("method", IMAGE_METHODS)
def test_recognizer_gives_offline_result_with_images_and_warns_without(ros, cutouts, tmp_path, method):
    training_directory = tmp_path / "objects"
    for name in CHANNEL_GAINS:
        (training_directory / name).mkdir(parents=True)
        frames = read_tinted_frames(cutouts.model.parent / name / "clip.mp4", name)
        write_clip(training_directory / name / "clip.mp4", frames)
    model = train_objects(training_directory, method, cutouts.optics)
    save_object_model(model, tmp_path / "model.npz")
    results = list(observe(model, read_tinted_frames(cutouts.clip, cutouts.name), cutouts.optics))
    feed = FlowFeed(ros)
    posteriors = ros.collect_messages(Classification, "objects/posterior")
    parameters = {"silence": LONG_INPUT_TIMEOUT_S, "queue": len(results), **vars(cutouts.optics)}
    process = ros.start_node("recognizer_node", model=tmp_path / "model.npz", **parameters)
    feed.wait_for_discovery(images=True)

    for count, result in enumerate(results, 1):
        feed.publish_field(result.field, result.frame)
        ros.wait_until(lambda count=count: len(posteriors) == count)
        assert read_posterior(posteriors[-1]) == pytest.approx(result.belief.probabilities, rel=1e-6, abs=0)
    assert "outline only" not in process.output

    for result in results:
        feed.publish_field(result.field)
    ros.wait_until(lambda: len(posteriors) == 2 * len(results))
    assert "outline only" in process.output
    ros.node.create_timer(0.1, lambda: feed.publish_field(results[0].field))
    ros.wait_for_diagnostics("recognizer_node", lambda status: "outline only" in status["summary"])
