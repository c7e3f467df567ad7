"""The interface to a source's depth images, and the rules that pair them with its frames."""

from typing import Protocol

from flow_recognition.common.array_types import Float32Array
from flow_recognition.errors import InputError
from flow_recognition.frames.frame import Frame

MAX_DEPTH_OFFSET_NS = 35_000_000
"""A frame is paired with the nearest depth image whose stamp is within this, about one frame at 30 Hz."""
_MAX_ASPECT_RATIO_ERROR = 0.01


class DepthReader(Protocol):
    """Reads the depth images that are registered to a source's frames, during one pass over them."""

    def read_depth(self, frame: Frame) -> Float32Array | None:
        """Return the depth of `frame` in metres, with NaN for holes and at any resolution, or None if it has none."""

    def close(self) -> None:
        """Close the recording."""


def check_depth_frame_id(depth_frame_id: str, image_frame_id: str) -> None:
    """Raise `InputError` if the frame IDs show that the depth is not registered to the images."""
    if len({depth_frame_id.lstrip("/"), image_frame_id.lstrip("/")} - {""}) > 1:
        raise InputError(
            f"the depth is in the frame {depth_frame_id!r} and the images are in {image_frame_id!r}; "
            "use depth that is registered to the images, such as aligned_depth_to_color"
        )


def check_depth_shape(depth: Float32Array, image_size: tuple[int, int]) -> None:
    """Raise `InputError` unless `depth` has the shape of the images at some scale."""
    height, width = depth.shape
    if not has_same_aspect_ratio((width, height), image_size):
        raise InputError(
            f"the depth is {width}x{height}, which is not a scaled copy of the {image_size[0]}x{image_size[1]} "
            "images; use depth that is registered to the images"
        )


def has_same_aspect_ratio(size: tuple[int, int], other_size: tuple[int, int]) -> bool:
    """Return whether one size is the other at some scale, up to rounding."""
    return abs(size[0] * other_size[1] / (size[1] * other_size[0]) - 1) <= _MAX_ASPECT_RATIO_ERROR
