"""The brightness derivatives z = (Ix, Iy, It) at every level of a Gaussian pyramid (Black 1999, section 4)."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.errors import InputError
from flow_recognition.flow.exposure import GainControl
from flow_recognition.frames.frame import Frame

MAX_BASE_LEVEL_PIXELS = 1 << 17
"""A larger image is downsampled to fit, which bounds the cost of a frame."""
PYRAMID_LEVEL_COUNT = 6

_BASE_BLUR_KERNEL_PX = 5, 5
_GRADIENT_SCALE = 1 / 4
"""A central difference spans two pixels, and is taken of the sum of two frames."""


class Derivatives(NamedTuple):
    """All the levels of one pair of frames, in one array that a compiled kernel can index.

    Attributes:
        values: Shape (pixels, 3): Ix and Iy in grey levels per pixel of their level, and It in grey levels per frame.
        levels: Shape (levels, 4): the index of the first pixel, the row count, the column count, and the side of a
            pixel in source pixels.
    """

    values: NDArray[np.float32]
    levels: NDArray[np.int64]

    def get_level(self, index: int) -> NDArray[np.float32]:
        """Return a view of one level, with shape (rows, columns, 3)."""
        start, row_count, column_count, _ = self.levels[index]
        return self.values[start : start + row_count * column_count].reshape(row_count, column_count, 3)


class GaussianPyramid:
    """The Gaussian pyramid of one frame."""

    def __init__(self, frame: Frame) -> None:
        self._downsampling = math.ceil(math.sqrt(frame.image.size / MAX_BASE_LEVEL_PIXELS))
        width, height = frame.size
        column_count = max(width // self._downsampling, 1)
        row_count = max(height // self._downsampling, 1)
        cropped = frame.image[: row_count * self._downsampling, : column_count * self._downsampling]
        image = cv2.resize(cropped, (column_count, row_count), interpolation=cv2.INTER_AREA).astype(np.float32)
        # The base level is smoothed too, so that its linearization holds over more than a pixel, as at the others.
        self._images = [cv2.GaussianBlur(image, _BASE_BLUR_KERNEL_PX, 0)]
        while len(self._images) < PYRAMID_LEVEL_COUNT:
            self._images.append(cv2.pyrDown(self._images[-1]))

    def compute_derivatives(self, previous: "GaussianPyramid") -> Derivatives:
        """Return the derivatives halfway between the two frames, where Ix u + Iy v + It = 0 holds to second order."""
        values = []
        levels = []
        start = 0
        for index, (image, previous_image) in enumerate(zip(self._images, previous._images, strict=True)):
            image_sum = image + previous_image
            gradient_x = cv2.Sobel(image_sum, cv2.CV_32F, 1, 0, ksize=1, scale=_GRADIENT_SCALE)
            gradient_y = cv2.Sobel(image_sum, cv2.CV_32F, 0, 1, ksize=1, scale=_GRADIENT_SCALE)
            values.append(cv2.merge([gradient_x, gradient_y, image - previous_image]).reshape(-1, 3))
            levels.append((start, *image.shape, self._downsampling << index))
            start += image.size
        return Derivatives(np.concatenate(values, dtype=np.float32), np.array(levels, np.int64))


class DerivativeStream:
    """Computes the derivatives between the successive frames of one stream."""

    def __init__(self, gain_control: bool) -> None:
        """Create a stream. With ``gain_control``, dim frames get the gain that flow estimation gives them."""
        self._gain_control = GainControl() if gain_control else None
        self._previous_pyramid: GaussianPyramid | None = None

    def update(self, frame: Frame | None, interval: float) -> Derivatives:
        """Return the derivatives between the previous frame and ``frame``, which is ``interval`` seconds later.

        The temporal derivative is zero on the first frame, and after an ``interval`` of zero, which is a restart.

        Raises:
            InputError: ``frame`` is None.
        """
        if frame is None:
            raise InputError("a model with the brightness likelihood needs each frame's image as well as its flow")
        pyramid = GaussianPyramid(frame)
        previous_pyramid = self._previous_pyramid if interval else None
        self._previous_pyramid = pyramid
        derivatives = pyramid.compute_derivatives(previous_pyramid or pyramid)
        # The gain applies to both frames, so that its change is not mistaken for motion.
        gain = self._gain_control.update(frame.image, previous_pyramid is None) if self._gain_control else 1
        if gain != 1:
            derivatives.values[:] *= gain
        return derivatives
