"""The camera's field of view and distance, which convert an object's size in pixels to an angle and to metres."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from flow_recognition.errors import InputError
from flow_recognition.flow.field import FlowField
from flow_recognition.frames.calibration import CameraCalibration
from flow_recognition.objects.geometry.undistortion import get_flow_undistorter
from flow_recognition.settings import OpticsSettings

_MIN_FOV_DEG = 0.001
_MAX_FOV_DEG = 179

# Indices into the result of `Optics.compute_log_sizes`, from the least to the most informative.
SIZE_IN_IMAGE_HEIGHTS = 0
SIZE_IN_RADIANS = 1
SIZE_IN_METRES = 2


@dataclass(frozen=True)
class Optics:
    """The camera's field of view and the object's distance.

    Attributes:
        fov: The vertical field of view, in degrees; None if unknown.
        distance: From the camera to the object, in metres; None if unknown.
    """

    fov: float | None = None
    distance: float | None = None

    def __post_init__(self) -> None:
        OpticsSettings(self.fov or 0.0, self.distance or 0.0)  # Raises InputError for a value out of range.

    @classmethod
    def from_settings(cls, settings: OpticsSettings) -> "Optics":
        """Return the optics of ``settings``, in which zero means unknown."""
        return cls(settings.fov or None, settings.distance or None)

    @classmethod
    def from_focal_length(cls, fy: float, height: int, distance: float | None = None) -> "Optics":
        """Return the optics for a vertical focal length and an image height, both in pixels.

        An uncalibrated camera reports a focal length of zero, which leaves the field of view unknown.
        """
        fov = math.degrees(2 * math.atan2(height / 2, fy))
        return cls(fov if _MIN_FOV_DEG <= fov <= _MAX_FOV_DEG else None, distance)

    def apply_calibration(self, calibration: CameraCalibration | None) -> "Optics":
        """Return these optics with the lens distortion of ``calibration``, and its field of view if none is known."""
        if calibration is None:
            return self
        # The camera matrix and the region of interest are both in sensor pixels, so binning changes nothing.
        height = calibration.roi[3] or calibration.height
        fov = self.fov or Optics.from_focal_length(calibration.k[4], height).fov
        if not calibration.has_distortion:
            return Optics(fov, self.distance)
        return DistortedOptics(fov, self.distance, calibration=calibration, is_calibration_required=not self.fov)

    def undistort_object(self, field: FlowField, outline: NDArray[np.uint8]) -> tuple[FlowField, NDArray[np.uint8]]:
        """Return the flow and the outline of one object as a pinhole camera sees them."""
        return field, outline

    def compute_log_sizes(self, length_px: float, image_height_px: int) -> NDArray[np.float32]:
        """Return the logarithm of a length in image heights, in radians and in metres; NaN where it is unknown."""
        image_heights = length_px / image_height_px
        radians = image_heights * 2 * math.tan(math.radians(self.fov) / 2) if self.fov else math.nan
        metres = radians * (self.distance or math.nan)
        return np.log(np.array([image_heights, radians, metres], np.float32))


@dataclass(frozen=True, kw_only=True)
class DistortedOptics(Optics):
    """The optics of a camera whose images have lens distortion.

    Attributes:
        calibration: Of the images.
        is_calibration_required: Whether an unusable calibration is an error. It is ignored instead if the user gave
            the field of view.
    """

    calibration: CameraCalibration
    is_calibration_required: bool

    def undistort_object(self, field: FlowField, outline: NDArray[np.uint8]) -> tuple[FlowField, NDArray[np.uint8]]:
        """Return the flow and the outline of one object as a pinhole camera sees them.

        Raises:
            InputError: If the calibration is required, and cannot be applied to ``field``.
        """
        try:
            undistorter = get_flow_undistorter(self.calibration, field.size, field.cell)
        except InputError as error:
            if self.is_calibration_required:
                raise InputError(f"camera_info cannot be used: {error}; set fov to go on without it") from error
            return field, outline
        return undistorter.undistort_object(field, outline)
