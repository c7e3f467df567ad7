"""The camera calibration of an image stream."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

_RECTIFIED_TOPIC_PATTERN = re.compile(r"(^|[/_])image_rect\w*(/(compressed|ffmpeg|h264|theora|zstd))?$")


def is_rectified_topic(image_topic: str) -> bool:
    """Return whether ``image_topic`` names rectified images, by the convention of ``image_proc``."""
    return _RECTIFIED_TOPIC_PATTERN.search(image_topic) is not None


@dataclass(frozen=True)
class CameraCalibration:
    """The fields of ``sensor_msgs/CameraInfo``, as they apply to one image topic.

    Attributes:
        width: In pixels. Like ``height``, ``k``, ``p`` and ``roi``, it refers to the unbinned, uncropped sensor.
        d: The distortion coefficients of the images.
        k: The 3x3 camera matrix of the images, row-major.
        r: The 3x3 rotation from the optical frame to the rectified frame, row-major.
        p: The 3x4 projection matrix of rectified images, row-major.
        binning: The horizontal and vertical binning factors; 0 means 1.
        roi: The left, top, width and height of the region of interest; zeros for the whole sensor.
        is_rectified: Whether the images are rectified, and therefore rotated by ``r``.
    """

    width: int
    height: int
    distortion_model: str = ""
    d: tuple[float, ...] = ()
    k: tuple[float, ...] = (0.0,) * 9
    r: tuple[float, ...] = (0.0,) * 9
    p: tuple[float, ...] = (0.0,) * 12
    binning: tuple[int, int] = (0, 0)
    roi: tuple[int, int, int, int] = (0, 0, 0, 0)
    do_rectify: bool = False
    is_rectified: bool = False

    @classmethod
    def from_message(cls, info: Any, image_topic: str = "") -> "CameraCalibration":
        """Return the calibration of the images on ``image_topic``.

        One ``CameraInfo`` serves both the raw and the rectified topic of a camera. Raw images have the camera matrix K
        and the distortion D. Rectified images have the left 3x3 part of P as their camera matrix, and no distortion.
        Some drivers fill in only one of K and P, which then stands for both.

        Args:
            info: A ``CameraInfo`` of ROS 2, or of ROS 1, which spells the matrices with capitals.
            image_topic: The resolved name of the image topic. By default, the images are raw.
        """
        field_names = "dkrp" if hasattr(info, "k") else "DKRP"
        d, k, r, p = (tuple(map(float, getattr(info, name))) for name in field_names)
        calibration = cls(
            width=info.width,
            height=info.height,
            distortion_model=info.distortion_model,
            d=d,
            k=k,
            r=r,
            p=p,
            binning=(info.binning_x, info.binning_y),
            roi=(info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height),
            do_rectify=bool(info.roi.do_rectify),
        )
        rectified_k = p[0:3] + p[4:7] + p[8:11]
        if not is_rectified_topic(image_topic):
            return calibration if _has_focal_length(k) else replace(calibration, k=rectified_k)
        if _has_focal_length(rectified_k):
            k = rectified_k
        return replace(calibration, k=k, d=(0.0,) * len(d), is_rectified=True)

    @property
    def has_distortion(self) -> bool:
        """Whether the camera is calibrated and any distortion coefficient is nonzero."""
        return _has_focal_length(self.k) and any(self.d)

    @property
    def image_size(self) -> tuple[int, int]:
        """The width and height of the published images, after cropping and binning."""
        binning_x, binning_y = self._binning_factors
        _, _, roi_width, roi_height = self.roi
        return (roi_width or self.width) // binning_x, (roi_height or self.height) // binning_y

    @property
    def camera_matrix(self) -> NDArray[np.float64]:
        """The 3x3 camera matrix of the published images, after cropping and binning."""
        binning_x, binning_y = self._binning_factors
        roi_left, roi_top, _, _ = self.roi
        fx = self.k[0] / binning_x
        fy = self.k[4] / binning_y
        cx = (self.k[2] - roi_left + 0.5) / binning_x - 0.5
        cy = (self.k[5] - roi_top + 0.5) / binning_y - 0.5
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])

    @property
    def _binning_factors(self) -> tuple[int, int]:
        return max(self.binning[0], 1), max(self.binning[1], 1)


def _has_focal_length(camera_matrix: tuple[float, ...]) -> bool:
    return camera_matrix[4] != 0
