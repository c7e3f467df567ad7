"""An image with its capture time, and the size limits that apply to every source."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flow_recognition.errors import InputError
from flow_recognition.frames.color import DecodedImage, LazyColor, convert_to_bgr, convert_to_gray

MIN_SIDE_PX = 16
MAX_SIDE_PX = 8192


class BagMetadata(NamedTuple):
    """The header stamp, frame ID and receive time of an image in a bag. Times are in nanoseconds."""

    stamp: int
    frame_id: str
    receive_time: int


@dataclass(frozen=True)
class Frame:
    """One image of a stream.

    `dataclasses.replace` keeps the colour, unless it replaces `image`.

    Attributes:
        image: Grayscale, shape (height, width). The constructor also accepts a BGR image of shape (height, width, 3),
            which gives both `image` and `color`.
        time: In seconds. Sources count it from their first frame.
        bag_metadata: The header and receive time of the message, if the source is a bag.
        lazy_color: Decodes and caches `color`. Sources set it.
    """

    image: NDArray[np.uint8]
    time: float
    bag_metadata: BagMetadata | None = None
    lazy_color: LazyColor | None = field(default=None, repr=False, compare=False, kw_only=True)

    def __post_init__(self) -> None:
        if _is_bgr_image(self.image):
            color = self.image.copy()  # The caller may reuse its buffer.
            object.__setattr__(self, "image", convert_to_gray(color))
            object.__setattr__(self, "lazy_color", LazyColor(self.image, partial(np.asarray, color)))
        elif self.lazy_color and self.lazy_color.gray is not self.image:
            object.__setattr__(self, "lazy_color", None)

    @classmethod
    def from_decoded_image(cls, image: DecodedImage, time: float, bag_metadata: BagMetadata | None = None) -> "Frame":
        """Return the frame of an 8-bit `image`, without decoding its colour."""
        lazy_color = LazyColor(image.gray, image.decode_color) if image.decode_color else None
        return cls(image.gray, time, bag_metadata, lazy_color=lazy_color)

    @property
    def color(self) -> NDArray[np.uint8] | None:
        """The BGR image, shape (height, width, 3), or None if the source or every pixel of this frame is grey.

        It is decoded on first use and cached, so copy it before drawing on it. `cv2.COLOR_BGR2GRAY` converts it to
        exactly `image`.
        """
        return self.lazy_color.image if self.lazy_color else None

    @property
    def bgr_image(self) -> NDArray[np.uint8]:
        """`color`, or for a grey frame `image` replicated to three channels. Copy it before drawing on it."""
        return convert_to_bgr(self.image) if self.color is None else self.color

    @property
    def size(self) -> tuple[int, int]:
        """Width and height in pixels."""
        return self.image.shape[1], self.image.shape[0]


def _is_bgr_image(image: object) -> bool:
    return isinstance(image, np.ndarray) and image.dtype == np.uint8 and image.shape[2:] == (3,) and image.size > 0


def check_frame_size(width: int, height: int) -> None:
    """Raise `InputError` unless both sides, in pixels, are within the limits."""
    if min(width, height) < MIN_SIDE_PX or max(width, height) > MAX_SIDE_PX:
        raise InputError(f"the frame is {width}x{height}; each side must be from {MIN_SIDE_PX} to {MAX_SIDE_PX} pixels")
