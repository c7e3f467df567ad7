from dataclasses import replace

import cv2
import numpy as np
import pytest
from depth_bags import make_calibration

from flow_recognition import InputError
from flow_recognition.frames.calibration import CameraCalibration
from flow_recognition.localization.camera import CameraModel

POINT = np.array([[[0.35, -0.2, 1.0]]])


@pytest.mark.parametrize(
    ("model", "coefficients", "project"),
    [
        ("plumb_bob", (-0.2, 0.05, 0.001, 0, 0), cv2.projectPoints),
        ("equidistant", (0.1, 0, 0, 0), cv2.fisheye.projectPoints),
    ],
)
def test_rays_invert_projection_of_resized_image(model, coefficients, project):
    calibration = replace(make_calibration((320, 240)), distortion_model=model, d=coefficients)
    pixels, _ = project(POINT, np.zeros(3), np.zeros(3), calibration.camera_matrix, np.array(coefficients, float))
    rays = CameraModel(calibration, (640, 480)).compute_rays(2 * (pixels.reshape(1, 2) + 0.5))
    assert rays == pytest.approx(POINT[0], abs=1e-4)


@pytest.mark.parametrize("calibration", [CameraCalibration(320, 240), make_calibration((320, 180))])
def test_unusable_calibration_is_rejected(calibration):
    with pytest.raises(InputError, match="calibrat"):
        CameraModel(calibration, (320, 240))
