"""The layout of the RViz panel: a plane in front of the camera, with x to the right and y down, in metres.

Every message keeps the frame ID of its image. That frame gets one child frame, in which the panel is upright, and whose
name is fixed so that an RViz configuration can refer to it. A new leaf frame does not alter the robot's TF tree.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flow_recognition.messages.factory import Message, MessageFactory
from flow_recognition.messages.geometry import make_vector_message

VIEW_FRAME_ID = "flow_view"

_PANEL_DISTANCE_M = 3.0
_LAYER_SPACING_M = 0.004
"""Enough for a depth buffer to separate the layers."""

# The distance of each layer from the camera, from back to front.
BACKGROUND_DEPTH_M = _PANEL_DISTANCE_M
IMAGE_DEPTH_M = _PANEL_DISTANCE_M - _LAYER_SPACING_M
SAMPLE_DEPTH_M = _PANEL_DISTANCE_M - 2 * _LAYER_SPACING_M
MARKER_DEPTH_M = _PANEL_DISTANCE_M - 3 * _LAYER_SPACING_M
TEXT_DEPTH_M = _PANEL_DISTANCE_M - 4 * _LAYER_SPACING_M


@dataclass(frozen=True)
class PanelRect:
    """A rectangle on the panel, in metres."""

    left: float
    top: float
    width: float
    height: float

    def compute_points(
        self, x_fraction: ArrayLike, y_fraction: ArrayLike, depth_m: float = MARKER_DEPTH_M
    ) -> NDArray[np.float64]:
        """Return the camera-frame points, (..., 3), at the given fractions of the width and the height."""
        x = self.left + np.multiply(x_fraction, self.width)
        y = self.top + np.multiply(y_fraction, self.height)
        return np.stack(np.broadcast_arrays(x, y, depth_m), axis=-1)

    def fit_image(self, image_size: tuple[int, int]) -> "ImagePlane":
        """Return the largest centred rectangle with the aspect ratio of `image_size` (width, height)."""
        width_px, height_px = image_size
        metres_per_pixel = min(self.width / width_px, self.height / height_px)
        width = metres_per_pixel * width_px
        height = metres_per_pixel * height_px
        left = self.left + (self.width - width) / 2
        top = self.top + (self.height - height) / 2
        return ImagePlane(left, top, width, height, image_size)


@dataclass(frozen=True)
class ImagePlane(PanelRect):
    """The rectangle that shows an image.

    Attributes:
        size: The image's width and height, in pixels.
    """

    size: tuple[int, int]

    def project_pixels(self, u: ArrayLike, v: ArrayLike, depth_m: float = MARKER_DEPTH_M) -> NDArray[np.float64]:
        """Return the camera-frame points, (..., 3), of the pixels at column `u` and row `v`."""
        width_px, height_px = self.size
        return self.compute_points(np.divide(u, width_px), np.divide(v, height_px), depth_m)


def make_panel_header(factory: MessageFactory, header: Message, namespace: str) -> Message:
    """Return `header`, with a default frame ID if it has none. RViz draws nothing without a frame ID."""
    if header.frame_id.strip("/"):
        return header
    default_frame_id = f"{_get_view_frame_id(namespace)}_camera"
    return factory("std_msgs/msg/Header", stamp=header.stamp, frame_id=default_frame_id)


def make_view_frame_message(factory: MessageFactory, header: Message, namespace: str) -> Message:
    """Return the `TFMessage` of the view frame: at the panel's centre, with y up and z towards the camera."""
    translation = make_vector_message(factory, z=_PANEL_DISTANCE_M)
    half_turn_about_x = factory("geometry_msgs/msg/Quaternion", x=1.0, y=0.0, z=0.0, w=0.0)
    transform = factory("geometry_msgs/msg/Transform", translation=translation, rotation=half_turn_about_x)
    stamped_transform = factory(
        "geometry_msgs/msg/TransformStamped",
        header=header,
        child_frame_id=_get_view_frame_id(namespace),
        transform=transform,
    )
    return factory("tf2_msgs/msg/TFMessage", transforms=[stamped_transform])


def _get_view_frame_id(namespace: str) -> str:
    """Return the view frame's ID. Each camera's nodes have a separate namespace, and therefore a separate frame."""
    return f"{namespace}/{VIEW_FRAME_ID}".lstrip("/")
