"""Create images and camera calibrations as ``sensor_msgs`` messages."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.frames.calibration import CameraCalibration
from flow_recognition.messages.factory import LARGE_MESSAGE_BYTES, Message, MessageFactory


def make_image_message(factory: MessageFactory, header: Message, pixels: NDArray[np.generic], encoding: str) -> Message:
    """Return an ``Image`` of rows x columns (x channels) ``pixels``, whose type and channels ``encoding`` names."""
    height, width = pixels.shape[:2]
    little_endian_pixels = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("<"))
    data = little_endian_pixels.reshape(-1).view(np.uint8)
    return factory(
        "sensor_msgs/msg/Image",
        header=header,
        height=height,
        width=width,
        encoding=encoding,
        is_bigendian=0,
        step=pixels[:1].nbytes,
        data=data,
    )


def make_preview_message(factory: MessageFactory, header: Message, image: NDArray[np.uint8]) -> Message:
    """Return a BGR image for display, downscaled if the message would exceed `LARGE_MESSAGE_BYTES` bytes."""
    scale = math.sqrt(LARGE_MESSAGE_BYTES / image.nbytes)
    if scale < 1:
        size = int(image.shape[1] * scale), int(image.shape[0] * scale)
        image = np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.uint8)
    return make_image_message(factory, header, image, "bgr8")


def make_camera_info_message(
    factory: MessageFactory, header: Message, size: tuple[int, int], calibration: CameraCalibration | None = None
) -> Message:
    """Return a ``CameraInfo``. Without a calibration, the matrices are zero, by ROS convention."""
    camera = calibration or CameraCalibration(*size)
    x_offset, y_offset, roi_width, roi_height = camera.roi
    roi = factory(
        "sensor_msgs/msg/RegionOfInterest",
        x_offset=x_offset,
        y_offset=y_offset,
        width=roi_width,
        height=roi_height,
        do_rectify=camera.do_rectify,
    )
    return factory(
        "sensor_msgs/msg/CameraInfo",
        header=header,
        height=camera.height,
        width=camera.width,
        distortion_model=camera.distortion_model,
        d=np.array(camera.d, float),
        k=np.array(camera.k, float),
        r=np.array(camera.r, float),
        p=np.array(camera.p, float),
        binning_x=camera.binning[0],
        binning_y=camera.binning[1],
        roi=roi,
    )
