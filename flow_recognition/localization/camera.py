"""Back-projection of pixels to rays in the optical frame: x right, y down, z forward."""

import cv2
import numpy as np

from flow_recognition.common.array_types import Float64Array
from flow_recognition.common.box import Box
from flow_recognition.errors import InputError
from flow_recognition.frames.calibration import CameraCalibration
from flow_recognition.frames.depth import has_same_aspect_ratio
from flow_recognition.objects.geometry.undistortion import Distortion, check_camera_matrix


class CameraModel:
    """The rays of a calibrated camera, for images that may have been resized since the calibration.

    Pixel coordinates are those of a `Box`, whose origin is the image's top left corner.
    """

    def __init__(self, calibration: CameraCalibration, image_size: tuple[int, int]) -> None:
        """Raise `InputError` if `calibration` is unusable, or does not describe images of `image_size`."""
        check_camera_matrix(calibration)
        if not has_same_aspect_ratio(calibration.image_size, image_size):
            width, height = calibration.image_size
            raise InputError(
                f"the images are {image_size[0]}x{image_size[1]}, but camera_info describes {width}x{height}; "
                "calibrate at the images' size"
            )
        self._distortion = Distortion.from_calibration(calibration)
        self._camera_matrix = calibration.camera_matrix
        self._resize_factors = np.divide(calibration.image_size, image_size)

    def compute_rays(self, pixels: Float64Array) -> Float64Array:
        """Return the points at depth 1, shape (n, 3), that project to `pixels` of shape (n, 2)."""
        calibrated_pixels = pixels * self._resize_factors - 0.5  # In camera_info, the first pixel's centre is 0.
        undistort = cv2.fisheye.undistortPoints if self._distortion.is_fisheye else cv2.undistortPoints
        coefficients = np.array(self._distortion.coefficients or (0.0,) * 4)
        points = undistort(calibrated_pixels.reshape(-1, 1, 2), self._camera_matrix, coefficients)
        return np.column_stack([points.reshape(-1, 2), np.ones(len(pixels))])

    def compute_box_ray(self, box: Box) -> Float64Array:
        """Return the point at depth 1, shape (3,), that projects to the centre of `box`."""
        return np.asarray(self.compute_rays(np.array([[box.x, box.y]], np.float64))[0])
