"""Undistortion of flow and masks, checked against OpenCV's forward projection of a moving disc."""

import pickle
from dataclasses import replace

import cv2
import numpy as np
import pytest

from flow_recognition import InputError, Optics, observe, train_objects
from flow_recognition.flow.field import STEPS_PER_CELL, FlowField
from flow_recognition.frames.bags.bag_writer import create_bag
from flow_recognition.frames.calibration import CameraCalibration
from flow_recognition.messages.images import make_camera_info_message, make_image_message
from flow_recognition.messages.publishing.bag_sink import get_type_store, make_bag_message
from flow_recognition.messages.timestamps import make_header_message
from flow_recognition.objects.descriptors.manifold import compute_outline_distance
from flow_recognition.objects.descriptors.signature import dequantize_signature
from flow_recognition.objects.geometry.optics import SIZE_IN_IMAGE_HEIGHTS
from flow_recognition.objects.model.silhouette import Silhouette
from flow_recognition.objects.tracking.detection import detect_largest_object

WIDTH = 320
HEIGHT = 240
IMAGE_SIZE = (WIDTH, HEIGHT)
FOCAL_LENGTH_PX = 200
CAMERA_MATRIX = np.array([[FOCAL_LENGTH_PX, 0, 159.5], [0, FOCAL_LENGTH_PX, 119.5], [0, 0, 1]])
PINHOLE = CameraCalibration(WIDTH, HEIGHT, k=tuple(CAMERA_MATRIX.ravel()))
BARREL = replace(PINHOLE, distortion_model="plumb_bob", d=(-0.3, 0.08, 0, 0, 0))
FOLDING_BARREL = replace(PINHOLE, distortion_model="plumb_bob", d=(-0.3, 0, 0, 0, 0))
FISHEYE = replace(PINHOLE, distortion_model="equidistant", d=(-0.02, 0, 0, 0))
DISC_RADIUS = 0.16
DISC_STEP = np.array([0.02, 0.01])


def project_points(calibration, normalized_points):
    points = np.column_stack([normalized_points, np.ones(len(normalized_points))])[None]
    project = cv2.fisheye.projectPoints if calibration.distortion_model == "equidistant" else cv2.projectPoints
    coefficients = np.array(calibration.d or (0,) * 4, float)
    return project(points, np.zeros(3), np.zeros(3), CAMERA_MATRIX, coefficients)[0].reshape(-1, 2)


def render_disc_field(calibration, centre):
    """Return the field of a fronto-parallel disc, at `centre` in normalized coordinates, that moves by DISC_STEP."""
    angles = np.linspace(0, 2 * np.pi, 90)
    rim = project_points(calibration, centre + DISC_RADIUS * np.column_stack([np.cos(angles), np.sin(angles)]))
    silhouette = cv2.fillPoly(np.zeros((HEIGHT, WIDTH), np.uint8), [np.int32(np.rint(16 * rim))], 255, shift=4)
    end, start = project_points(calibration, [centre, centre - DISC_STEP])
    mask = silhouette[::2, ::2].copy()
    vectors = np.int16((mask > 0)[..., None] * (end - start) * STEPS_PER_CELL / 2)
    return replace(FlowField.create_empty(0.1, 0.1, IMAGE_SIZE, 2), vectors=vectors, mask=mask, silhouette=silhouette)


def detect_disc(field, calibration, fov=None):
    return detect_largest_object(field, Silhouette, Optics(fov).apply_calibration(calibration))


def get_radius_px(detection):
    return np.exp(detection.view.log_sizes[SIZE_IN_IMAGE_HEIGHTS]) * HEIGHT


@pytest.mark.parametrize(
    ("calibration", "centre"),
    [(BARREL, (0.6, 0.3)), (BARREL, (-0.8, 0)), (FOLDING_BARREL, (0.6, 0.2)), (FISHEYE, (0.75, -0.3))],
)
def test_peripheral_view_equals_that_of_pinhole_camera(calibration, centre):
    expected = detect_disc(render_disc_field(PINHOLE, (0, 0)), PINHOLE)
    field = render_disc_field(calibration, centre)
    distorted = detect_disc(field, None)
    undistorted = detect_disc(field, calibration)

    assert get_radius_px(distorted) < 0.85 * get_radius_px(expected)
    assert get_radius_px(undistorted) == pytest.approx(get_radius_px(expected), rel=0.025)
    outlines, _ = dequantize_signature(
        np.array([expected.view.descriptor, distorted.view.descriptor, undistorted.view.descriptor])
    )
    assert compute_outline_distance(outlines[2], outlines[0]) < compute_outline_distance(outlines[1], outlines[0]) / 5


def test_flow_equals_that_of_pinhole_camera():
    field = render_disc_field(BARREL, (0.6, 0.3))
    undistorted_field, _ = Optics().apply_calibration(BARREL).undistort_object(field, field.silhouette)
    displacements = undistorted_field.to_dense_flow()[undistorted_field.mask > 0]
    assert np.median(displacements, axis=0) == pytest.approx(FOCAL_LENGTH_PX * DISC_STEP, rel=0.04)


def test_box_stays_in_source_image_coordinates():
    field = render_disc_field(BARREL, (0.6, 0.3))
    assert detect_disc(field, BARREL).box == detect_disc(field, None).box


@pytest.mark.parametrize("binning", [(0, 0), (2, 2)], ids=["resized", "binned"])
def test_calibration_is_scaled_to_image_size(binning):
    field = render_disc_field(BARREL, (0.6, 0.3))
    sensor_matrix = (400, 0, 319.5, 0, 400, 239.5, 0, 0, 1)
    sensor_calibration = replace(BARREL, width=640, height=480, k=sensor_matrix, binning=binning)
    assert get_radius_px(detect_disc(field, sensor_calibration)) == get_radius_px(detect_disc(field, BARREL))


def test_explicit_fov_does_not_disable_undistortion():
    field = render_disc_field(BARREL, (0.6, 0.3))
    assert get_radius_px(detect_disc(field, BARREL, fov=50)) == get_radius_px(detect_disc(field, BARREL))


@pytest.mark.parametrize(
    ("changes", "expected_message"), [({"distortion_model": "omni"}, "'omni'"), ({"width": 640}, "describes 640x240")]
)
def test_unusable_calibration_requires_explicit_fov(changes, expected_message):
    field = render_disc_field(BARREL, (0.6, 0.3))
    calibration = replace(BARREL, **changes)
    with pytest.raises(InputError, match=f"{expected_message}.*set fov"):
        detect_disc(field, calibration)
    assert get_radius_px(detect_disc(field, calibration, fov=50)) == get_radius_px(detect_disc(field, None))


def test_optics_with_distortion_can_be_sent_to_worker_process():
    optics = Optics().apply_calibration(BARREL)
    assert pickle.loads(pickle.dumps(optics)) == optics


def write_disc_bag(path, calibration, image_topic="/eye/image_raw"):
    """Write a bag of a textured disc that `calibration` projects to the periphery. Its camera_info is BARREL."""
    store = get_type_store()
    texture = cv2.resize(np.random.default_rng(0).integers(100, 256, (60, 80), np.uint8), IMAGE_SIZE)
    connections = {}
    with create_bag(path) as writer:
        for index in range(8):
            centre = (0.55, 0.2) + index * DISC_STEP
            position = np.rint(project_points(calibration, [centre])[0]).astype(int)
            silhouette = render_disc_field(calibration, centre).silhouette
            image = np.where(silhouette, np.roll(texture, position, (1, 0)), np.uint8(20))
            stamp_ns = 10**9 + index * 10**8
            header = make_header_message(make_bag_message, stamp_ns, "eye")
            messages = {
                "/eye/camera_info": make_camera_info_message(make_bag_message, header, IMAGE_SIZE, BARREL),
                image_topic: make_image_message(make_bag_message, header, image, "mono8"),
            }
            for topic, message in messages.items():
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=store)
                writer.write(connections[topic], stamp_ns, store.serialize_cdr(message, message.__msgtype__))
    return path


@pytest.mark.slow
@pytest.mark.parametrize(
    ("image_calibration", "image_topic"),
    [
        (BARREL, "/eye/image_raw"),
        (PINHOLE, "/eye/image_rect"),
    ],
    ids=["raw", "rectified"],
)
def test_bag_gives_pinhole_size_in_training_and_recognition(tmp_path, image_calibration, image_topic):
    (tmp_path / "disc").mkdir()
    bag = write_disc_bag(tmp_path / "disc" / "clip", image_calibration, image_topic)
    model = train_objects(tmp_path)
    *_, last_result = observe(model, bag)

    expected_radius_px = FOCAL_LENGTH_PX * DISC_RADIUS / 2**0.5
    trained_radius_px = np.exp(np.median(model.objects[0].sizes[:, SIZE_IN_IMAGE_HEIGHTS])) * HEIGHT
    assert trained_radius_px == pytest.approx(expected_radius_px, rel=0.08)
    assert get_radius_px(last_result.belief.detection) == pytest.approx(expected_radius_px, rel=0.08)
