"""Rectification: convert the images of a calibrated camera to those of a pinhole camera in its optical frame."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.errors import InputError
from flow_recognition.frames.calibration import CameraCalibration
from flow_recognition.objects.geometry.sidecar import Intrinsics, is_rotation
from flow_recognition.objects.geometry.undistortion import NO_DISTORTION, Distortion, check_camera_matrix

_IDENTITY_ROTATION = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)


@dataclass(frozen=True)
class Rectifier:
    """Converts published images to the pinhole images that are stored.

    Attributes:
        input_intrinsics: Of the published images.
        distortion: Of the published images.
        rotation: The row-major 3x3 rotation from the optical frame to the frame of the published images. Stereo
            rectification applies one. It is undone, because the arm's poses are those of the optical frame.
    """

    input_intrinsics: Intrinsics
    distortion: Distortion = NO_DISTORTION
    rotation: tuple[float, ...] = _IDENTITY_ROTATION

    @classmethod
    def from_calibration(cls, calibration: CameraCalibration) -> "Rectifier":
        """Return the rectifier for the images that ``calibration`` describes.

        Raises:
            InputError: If the camera is not calibrated, or its distortion model is not supported.
        """
        check_camera_matrix(calibration)
        (fx, _, cx), (_, fy, cy), _ = calibration.camera_matrix.tolist()
        intrinsics = Intrinsics(fx, fy, cx, cy, *calibration.image_size)
        distortion = Distortion.from_calibration(calibration)
        if not calibration.is_rectified or not any(calibration.r):  # Monocular drivers may leave R zero.
            return cls(intrinsics, distortion)
        if not is_rotation(np.reshape(calibration.r, (3, 3))):
            raise InputError(f"R must be a rotation matrix or zero, not {list(calibration.r)}; calibrate the camera")
        return cls(intrinsics, distortion, calibration.r)

    @property
    def output_intrinsics(self) -> Intrinsics:
        """The intrinsics of the rectified images. Their width and height are even, as H.264 requires."""
        intrinsics = self.input_intrinsics
        return replace(intrinsics, width=intrinsics.width // 2 * 2, height=intrinsics.height // 2 * 2)

    def rectify_image(self, image: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """Return the published grey ``image`` as the pinhole camera of `output_intrinsics` sees it.

        Raises:
            InputError: If the image size differs from that of the calibration.
        """
        intrinsics = self.input_intrinsics
        if image.shape != (intrinsics.height, intrinsics.width):
            raise InputError(
                f"the images are {image.shape[1]}x{image.shape[0]}, "
                f"but camera_info describes {intrinsics.width}x{intrinsics.height}; calibrate at the images' size"
            )
        if self.distortion.coefficients or self.rotation != _IDENTITY_ROTATION:
            remapped = cv2.remap(image, self._pixel_map, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
            image = np.asarray(remapped, np.uint8)
        return np.ascontiguousarray(image[: self.output_intrinsics.height, : self.output_intrinsics.width])

    @cached_property
    def _pixel_map(self) -> NDArray[np.float32]:
        intrinsics = self.input_intrinsics
        return self.distortion.compute_pixel_map(
            input_matrix=intrinsics.camera_matrix,
            output_matrix=intrinsics.camera_matrix,
            output_size=(intrinsics.width, intrinsics.height),
            output_rotation=np.reshape(self.rotation, (3, 3)).T,
        )
