"""The colour of a frame: decoded on first use, and consistent with the frame's grey image."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

type ColorDecoder = Callable[[], NDArray[Any] | None]
"""Returns a BGR image, or None for a grey one. It is picklable, and holds a private copy of the encoded data."""

NEUTRAL_CHROMA = 128
_MAX_LEVEL = 255
_MAX_ACHROMATIC_DEVIATION_LEVELS = 2  # The rounding error of a conversion from YUV.
_LUMA_WEIGHTS_BGR = np.array([0.114, 0.587, 0.299], np.float32)
_MIN_CHROMA_LEVELS = 1e-3  # Avoids a division by zero.


class DecodedImage(NamedTuple):
    """A (height, width) grey image, and the decoder of its colour if the encoding has any."""

    gray: NDArray[Any]
    decode_color: ColorDecoder | None = None


class LazyColor:
    """The colour that belongs to one grey image.

    Args:
        gray: The grey image, of type uint8.
        decode_color: Returns uint8 BGR. An image of another resolution is resized to that of `gray`.
    """

    def __init__(self, gray: NDArray[np.uint8], decode_color: ColorDecoder) -> None:
        self.gray = gray
        self._decode_color = decode_color

    @cached_property
    def image(self) -> NDArray[np.uint8] | None:
        """The BGR image, or None if every pixel is grey, as in a video file of a monochrome camera."""
        color = self._decode_color()
        if color is None:
            return None
        color = match_luma(_resize_to_match(color, self.gray), self.gray)
        max_deviation = cv2.norm(color, convert_to_bgr(self.gray), cv2.NORM_INF)
        return color if max_deviation > _MAX_ACHROMATIC_DEVIATION_LEVELS else None


def convert_to_bgr(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return a grey image replicated to three channels. A BGR image is returned as it is."""
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_GRAY2BGR), np.uint8) if image.ndim == 2 else image


def convert_to_gray(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return the BT.601 luma of a BGR image. A grey image is returned as it is."""
    return image if image.ndim == 2 else np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), np.uint8)


def convert_ycbcr_to_bgr(
    luma: NDArray[np.uint8], cb: NDArray[np.uint8], cr: NDArray[np.uint8], chroma_gain: float = 1.0
) -> NDArray[np.uint8] | None:
    """Return the BGR image of BT.601 planes, or None if the chroma is neutral. The chroma planes may be subsampled.

    Args:
        luma: Full-range luma.
        cb: The blue-difference chroma plane.
        cr: The red-difference chroma plane.
        chroma_gain: The factor that expands the chroma to full range.
    """
    if (cb == NEUTRAL_CHROMA).all() and (cr == NEUTRAL_CHROMA).all():
        return None
    planes = [luma]
    for chroma in (cr, cb):
        full_range_chroma = cv2.addWeighted(chroma, chroma_gain, chroma, 0, NEUTRAL_CHROMA * (1 - chroma_gain))
        planes.append(_resize_to_match(full_range_chroma, luma))
    return np.asarray(cv2.cvtColor(cv2.merge(planes), cv2.COLOR_YCrCb2BGR), np.uint8)


def match_luma(color: NDArray[np.uint8], gray: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return the BGR image with the chroma of `color` for which `convert_to_gray` gives exactly `gray`.

    The luma difference is added to all three channels. A pixel that this would clip is desaturated, at constant hue.
    """
    luma = convert_to_gray(color)
    if np.array_equal(luma, gray):
        return color
    increment = cv2.cvtColor(cv2.subtract(gray, luma), cv2.COLOR_GRAY2BGR)
    decrement = cv2.cvtColor(cv2.subtract(luma, gray), cv2.COLOR_GRAY2BGR)
    matched = np.asarray(cv2.subtract(cv2.add(color, increment), decrement), np.uint8)
    clipped_indices = np.flatnonzero(convert_to_gray(matched) != gray)
    if clipped_indices.size:
        clipped_pixels = color.reshape(-1, 3).take(clipped_indices, axis=0)
        matched.reshape(-1, 3)[clipped_indices] = _desaturate_pixels(clipped_pixels, gray.take(clipped_indices))
    return matched


def _desaturate_pixels(pixels: NDArray[np.uint8], target_luma: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return the (N, 3) BGR `pixels` at `target_luma`, with their chroma scaled down to fit the 8-bit range."""
    channels = np.ascontiguousarray(pixels.T, np.float32)
    chroma = channels - _LUMA_WEIGHTS_BGR @ channels
    upper_scale = (_MAX_LEVEL - target_luma) / np.maximum(chroma.max(axis=0), _MIN_CHROMA_LEVELS)
    lower_scale = target_luma / np.maximum(-chroma.min(axis=0), _MIN_CHROMA_LEVELS)
    scale = np.minimum(upper_scale, lower_scale).clip(max=1)
    desaturated: NDArray[np.uint8] = np.rint(target_luma + scale * chroma).T.astype(np.uint8, order="C")
    # If all three channels round by almost 0.5, OpenCV's fixed-point luma can still differ by one level.
    is_mismatched = convert_to_gray(desaturated[None])[0] != target_luma
    desaturated[is_mismatched] = target_luma[is_mismatched, None]
    return desaturated


def _resize_to_match(image: NDArray[Any], reference: NDArray[np.uint8]) -> NDArray[np.uint8]:
    if image.shape[:2] == reference.shape:
        return image
    return np.asarray(cv2.resize(image, reference.shape[::-1], interpolation=cv2.INTER_LINEAR), np.uint8)
