"""recognizer_node as a real process, fed in lockstep so that the results do not depend on the machine's load."""

import math
from dataclasses import astuple, replace

import numpy as np
import pytest
from flow_feed import FlowFeed, make_header
from ros_harness import deduplicate_by_stamp
from sensor_msgs.msg import CameraInfo, Image
from std_srvs.srv import Trigger
from vision_msgs.msg import Classification, Detection2DArray
from visualization_msgs.msg import Marker, MarkerArray

from flow_recognition import Frame, ObjectRecognizer, load_object_model, observe, open_source
from flow_recognition.common.archive import save_archive
from flow_recognition.events.model import serialization as model_file
from flow_recognition.frames.calibration import CameraCalibration
from flow_recognition.messages.detections import read_box, read_posterior

LONG_INPUT_TIMEOUT_S = 3600


@pytest.fixture(scope="module")
def model(cutouts):
    return load_object_model(cutouts.model)


@pytest.fixture(scope="module")
def offline_results(model, cutouts):
    return list(observe(model, cutouts.clip, cutouts.optics))


class RecognizerClient:
    """Starts the node, publishes its inputs and collects its outputs."""

    def __init__(self, ros, cutouts, with_overlay=False, **parameters):
        self._ros = ros
        self._with_overlay = with_overlay
        self._flow_settings = load_object_model(cutouts.model).flow
        self._info_publisher = ros.node.create_publisher(CameraInfo, "camera_info", 10)
        self.feed = FlowFeed(ros)
        self.detection_arrays = ros.collect_messages(Detection2DArray, "objects")
        self.posteriors = ros.collect_messages(Classification, "objects/posterior")
        self.marker_arrays = ros.collect_messages(MarkerArray, "objects/markers")
        self.overlays = ros.collect_messages(Image, "objects/image") if with_overlay else []
        default_parameters = {"model": cutouts.model, "silence": LONG_INPUT_TIMEOUT_S, **vars(cutouts.optics)}
        ros.start_node("recognizer_node", **default_parameters | parameters)
        ros.wait_until(self._info_publisher.get_subscription_count)
        self.feed.wait_for_discovery(images=with_overlay)

    def send_results(self, results, camera_info=None, with_mask=True):
        """The node does not wait for `camera_info`, but the clip starts with frames in which nothing moves."""
        for result in results:
            if camera_info:
                self._info_publisher.publish(camera_info)
            frame = result.frame if self._with_overlay else None
            self.feed.publish_field(result.field, frame, with_mask, self._flow_settings)
            if with_mask:
                self._wait_for_outputs(make_header(result.field.time))

    def has_visible_markers(self):
        return any(marker.action == Marker.ADD for marker in self.marker_arrays[-1].markers)

    def _wait_for_outputs(self, header):
        outputs = [self.detection_arrays, self.posteriors]
        if self._with_overlay:
            outputs.append(self.overlays)
        self._ros.wait_until(lambda: all(messages and messages[-1].header == header for messages in outputs))
        self._ros.wait_until(lambda: self.marker_arrays and self.marker_arrays[-1].markers[0].header == header)


def make_camera_info(image_size, fov_deg, **fields):
    width, height = image_size
    focal_length = height / 2 / math.tan(math.radians(fov_deg) / 2)
    camera_matrix = [focal_length, 0.0, width / 2, 0.0, focal_length, height / 2, 0.0, 0.0, 1.0]
    return CameraInfo(width=width, height=height, k=camera_matrix, **fields)


def are_posteriors_equal(messages, beliefs):
    actual = [read_posterior(message) for message in messages]
    expected = [belief.probabilities for belief in beliefs]
    return len(actual) == len(expected) and np.allclose(actual, expected, rtol=1e-6, atol=0)


def compute_beliefs(model, results, optics):
    recognizer = ObjectRecognizer(model)
    return [recognizer.update(result.field, optics) for result in results]


def get_object_captions(marker_array):
    return [marker.text for marker in marker_array.markers if marker.ns == "objects" and marker.text]


def test_outputs_have_image_header_and_offline_result(ros, cutouts, model, offline_results):
    client = RecognizerClient(ros, cutouts, with_overlay=True)
    client.send_results(offline_results)

    beliefs = [result.belief for result in offline_results]
    assert beliefs[0].label is None
    assert beliefs[-1].label == cutouts.name
    assert beliefs[-1].detection is None
    assert are_posteriors_equal(client.posteriors, beliefs)
    outputs = client.detection_arrays, client.posteriors, client.marker_arrays, client.overlays
    for result, detection_array, posterior, marker_array, overlay in zip(offline_results, *outputs, strict=True):
        belief = result.belief
        for message in (detection_array, *detection_array.detections, posterior, *marker_array.markers, overlay):
            assert message.header == make_header(result.frame.time)
        assert [hypothesis.class_id for hypothesis in posterior.results] == [*model.names, "none"]
        assert posterior.results[-1].score == pytest.approx(belief.unknown)
        assert (overlay.width, overlay.height) == result.frame.size
        captions = get_object_captions(marker_array)
        if belief.label:
            [detection] = detection_array.detections
            assert detection.results[0].hypothesis == posterior.results[model.names.index(belief.label)]
            assert astuple(read_box(detection)) == pytest.approx(astuple(belief.box))
            assert captions == [f"#1 wedge e {belief.probability:.0%}"]
        else:
            labels = [detection.results[0].hypothesis.class_id for detection in detection_array.detections]
            assert labels == ["none"] * len(captions)


def test_two_objects_have_separate_ids_and_posteriors(ros, cutouts, model):
    left_clip = open_source(cutouts.model.parent / "plank" / "clip.mp4")
    frame_pairs = zip(left_clip, open_source(cutouts.clip), strict=True)
    frames = [Frame(np.hstack([left.bgr_image, right.bgr_image]), left.time) for left, right in frame_pairs]
    results = list(observe(model, frames, cutouts.optics))
    client = RecognizerClient(ros, cutouts)
    client.send_results(results)

    for result, detection_array in zip(results, client.detection_arrays, strict=True):
        for belief, detection in zip(result.belief.objects, detection_array.detections, strict=True):
            assert detection.id == str(belief.track)
            scores = {entry.hypothesis.class_id: entry.hypothesis.score for entry in detection.results}
            probabilities = [scores.get(name, 0) for name in (*model.names, "none")]
            assert probabilities == pytest.approx(belief.posterior, abs=0.01)
    last_detections = client.detection_arrays[-1].detections
    detections_by_label = {detection.results[0].hypothesis.class_id: detection for detection in last_detections}
    plank = detections_by_label["plank"]
    wedge = detections_by_label[cutouts.name]
    assert plank.bbox.center.position.x < 240 < wedge.bbox.center.position.x
    assert set(get_object_captions(client.marker_arrays[-1])) == {
        f"#{plank.id} plank {plank.results[0].hypothesis.score:.0%}",
        f"#{wedge.id} wedge e {wedge.results[0].hypothesis.score:.0%}",
    }


def test_node_pipeline_gives_offline_posteriors(ros, cutouts, model, offline_results):
    posteriors = ros.collect_messages(Classification, "objects/posterior")
    ros.start_node("flow_node", **vars(model.flow))
    ros.start_node("recognizer_node", model=cutouts.model, silence=LONG_INPUT_TIMEOUT_S, **vars(cutouts.optics))
    topics = f"{ros.namespace}/flow", f"{ros.namespace}/objects"
    ros.wait_until(lambda: all(map(ros.node.count_publishers, topics)))
    ros.start_node("camera_node", source=cutouts.clip, speed=100, follow="objects/posterior")
    ros.wait_until(lambda: len(deduplicate_by_stamp(posteriors)) == len(offline_results))
    assert are_posteriors_equal(deduplicate_by_stamp(posteriors), [result.belief for result in offline_results])


@pytest.mark.parametrize(("fov_parameter", "expected_fov", "other_fov"), [(0, 45.0, None), (30, 30.0, 45.0)])
def test_fov_parameter_overrides_camera_info(
    ros, cutouts, model, offline_results, fov_parameter, expected_fov, other_fov
):
    client = RecognizerClient(ros, cutouts, fov=fov_parameter)
    client.send_results(offline_results, make_camera_info(offline_results[0].field.size, fov_deg=45))

    expected_beliefs = compute_beliefs(model, offline_results, replace(cutouts.optics, fov=expected_fov))
    other_beliefs = compute_beliefs(model, offline_results, replace(cutouts.optics, fov=other_fov))
    assert are_posteriors_equal(client.posteriors, expected_beliefs)
    assert not are_posteriors_equal(client.posteriors, other_beliefs)


@pytest.mark.parametrize(("image_topic", "is_raw"), [("eye/image_raw", True), ("eye/image_rect_color", False)])
def test_only_flow_of_raw_images_is_undistorted(ros, cutouts, model, offline_results, image_topic, is_raw):
    ros.node.create_publisher(Image, image_topic, 1)
    ros.collect_messages(Image, image_topic)  # The harness publishes the flow, so it subscribes as flow_node would.
    info = make_camera_info(offline_results[0].field.size, fov_deg=60, distortion_model="plumb_bob", d=[-0.4, 0.1])
    client = RecognizerClient(ros, cutouts)
    client.send_results(offline_results, info)

    undistorted_beliefs = compute_beliefs(
        model, offline_results, cutouts.optics.apply_calibration(CameraCalibration.from_message(info))
    )
    unmodified_beliefs = [result.belief for result in offline_results]
    assert are_posteriors_equal(client.posteriors, undistorted_beliefs) == is_raw
    assert are_posteriors_equal(client.posteriors, unmodified_beliefs) != is_raw


@pytest.mark.parametrize("cause", ["reset", "timeout"])
def test_reset_or_input_timeout_clears_tracks_and_markers(ros, cutouts, model, offline_results, cause):
    client = RecognizerClient(ros, cutouts, silence=3 if cause == "timeout" else LONG_INPUT_TIMEOUT_S)
    client.send_results(offline_results[:8])
    assert client.has_visible_markers()
    if cause == "reset":
        assert ros.call_service(Trigger, "recognizer_node/reset").success
    ros.wait_until(lambda: not client.has_visible_markers())

    client.send_results(offline_results[8:10])
    expected_beliefs = compute_beliefs(model, offline_results[8:10], cutouts.optics)
    assert are_posteriors_equal(client.posteriors[8:], expected_beliefs)


def test_field_without_mask_adds_no_evidence(ros, cutouts, offline_results):
    client = RecognizerClient(ros, cutouts)
    client.send_results(offline_results[:5])
    client.send_results(offline_results[5:6], with_mask=False)
    client.send_results(offline_results[6:7])

    assert offline_results[5].belief.frames > offline_results[4].belief.frames
    assert are_posteriors_equal(client.posteriors[4:6], [offline_results[4].belief] * 2)
    assert client.feed.images.get_subscription_count() == 0


@pytest.mark.parametrize(
    ("file_name", "expected_message"),
    [
        (None, "model is empty"),
        ("model.npz", "event model"),
        ("absent/model.npz", "absent"),
        ("model.mpz", "model.mpz"),
    ],
)
def test_invalid_model_parameter_exits_with_one_message(ros, tmp_path, file_name, expected_message):
    save_archive(tmp_path / "model.npz", model_file.KIND, model_file.VERSION, {}, {})
    parameters = {"model": tmp_path / file_name} if file_name else {}
    process = ros.start_node("recognizer_node", **parameters)
    assert ros.wait_for_exit(process) == 1
    [line] = process.output.splitlines()
    assert expected_message in line
