"""tracker_node as a real process, with its default model."""

from flow_feed import LONG_INPUT_TIMEOUT_S, FlowFeed
from vision_msgs.msg import Classification, Detection2DArray

from flow_recognition import load_model, watch
from flow_recognition.sim.people.demo_scene import DemoScene


def test_tracker_detects_wave_with_builtin_model(ros):
    feed = FlowFeed(ros)
    posteriors = ros.collect_messages(Classification, "events/posterior")
    event_messages = ros.collect_messages(Detection2DArray, "events")
    ros.start_node("tracker_node", silence=LONG_INPUT_TIMEOUT_S)
    scene = DemoScene(["wave"], size=(160, 120), frame_rate=15, pause=1.5)
    results = list(watch(load_model("builtin"), scene))
    feed.wait_for_discovery()
    for count, result in enumerate(results, 1):
        feed.publish_field(result.field)
        ros.wait_until(lambda count=count: len(posteriors) == count)
    ros.wait_until(lambda: event_messages)
    assert {hypothesis.class_id for hypothesis in posteriors[-1].results} == {*load_model("builtin").labels, "none"}
    detections = [detection for message in event_messages for detection in message.detections]
    assert [detection.results[0].hypothesis.class_id for detection in detections] == ["wave"]
