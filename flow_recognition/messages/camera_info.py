"""Conversions between ``sensor_msgs/CameraInfo`` and the camera models."""

import numpy as np

from flow_recognition.frames.calibration import CameraCalibration
from flow_recognition.messages.factory import Message, MessageFactory
from flow_recognition.messages.images import make_camera_info_message
from flow_recognition.objects.geometry.sidecar import Intrinsics
from flow_recognition.teaching.execution.rectification import Rectifier


def make_pinhole_message(factory: MessageFactory, header: Message, intrinsics: Intrinsics) -> Message:
    """Return the ``CameraInfo`` of a pinhole camera without distortion."""
    size = intrinsics.width, intrinsics.height
    projection = np.column_stack([intrinsics.camera_matrix, np.zeros(3)])
    calibration = CameraCalibration(
        *size,
        distortion_model="plumb_bob",
        d=(0.0,) * 5,
        k=tuple(intrinsics.camera_matrix.ravel()),
        r=tuple(np.eye(3).ravel()),
        p=tuple(projection.ravel()),
    )
    return make_camera_info_message(factory, header, size, calibration)


def read_rectifier(info: Message, image_topic: str = "") -> Rectifier:
    """Return the rectifier for the images on ``image_topic``, a resolved name, which ``info`` describes.

    Raises:
        InputError: If the camera is not calibrated, or its distortion model is not supported.
    """
    return Rectifier.from_calibration(CameraCalibration.from_message(info, image_topic))
