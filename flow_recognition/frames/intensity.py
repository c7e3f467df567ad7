"""Convert the grayscale images of one stream, of any bit depth and value range, to 8 bits.

The sample type does not give the range: cameras put 10, 12 or 14 bits into 16, and thermal cameras use a narrow band
above a large offset. Normalizing each image separately would flicker, so one linear mapping serves the whole stream.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.frames.color import ColorDecoder, DecodedImage

type GrayImage = NDArray[Any]
"""A (height, width) array of any integer or floating-point type."""

_LEVEL_COUNT = 256
_MAX_SAMPLE_COUNT = 20_000
_OUTLIER_FRACTION = 0.001  # At each end of the histogram: dead and hot pixels.
_MAX_MAGNITUDE = 1e30  # Larger floating-point values are "no data" markers.

# Input units per gray level for 8, 10, 12, 14 and 16 bits, and for floating-point images from 0 to 1.
_INTEGER_STEPS = (1.0, 4.0, 16.0, 64.0, 257.0)
_FLOAT_STEPS = (1 / 255, *_INTEGER_STEPS)

_MIN_SPAN_LEVELS = 72  # An image that spans fewer gray levels is stretched.
_STRETCHED_SPAN_LEVELS = 192  # The rest of the range is headroom.
_MAX_NOISE_LEVELS = 2.0  # Stretching stops when the noise has this standard deviation.
_MARGIN_LEVELS = 16
_REFIT_FRAME_COUNT = 25  # Consecutive low-contrast images after which the mapping is fitted again.

_MAX_NOISE_SAMPLE_COUNT = 100_000
_NOISE_KERNEL_NORM = 6.0
_MEDIAN_TO_SIGMA = 1.4826


class _Mapping(NamedTuple):
    """The linear mapping `gray_level = (value - offset) / step`."""

    offset: float
    step: float

    def contains(self, low: float, high: float) -> bool:
        """Return whether the values from `low` to `high` map to gray levels without clipping."""
        return self.offset <= low and high < self.offset + _LEVEL_COUNT * self.step


class IntensityScaler:
    """Maps the images of one stream to 8 bits. Use one instance per stream.

    The mapping is fitted to the first image. It changes only when values leave its range, or when the contrast stays
    low for `_REFIT_FRAME_COUNT` images.
    """

    def __init__(self) -> None:
        self._mapping: _Mapping | None = None
        self._low_contrast_count = 0

    def convert(self, image: GrayImage) -> NDArray[np.uint8]:
        """Return `image` as uint8. A uint8 image is returned as it is; NaN and infinite pixels become 0."""
        if image.dtype == np.uint8:
            return image
        samples = _sample_valid_pixels(image)
        if samples.size == 0:
            return np.zeros(image.shape, np.uint8)
        low, high = np.quantile(samples, (_OUTLIER_FRACTION, 1 - _OUTLIER_FRACTION))
        self._mapping = self._select_mapping(image, float(low), float(high))
        return _apply_mapping(image, self._mapping)

    def convert_with_color(self, image: DecodedImage) -> DecodedImage:
        """Return `image` as uint8. When its colour is decoded, it gets the same mapping as the grey image."""
        gray = self.convert(image.gray)
        if image.gray.dtype == np.uint8:
            return image
        if image.decode_color is None or self._mapping is None:
            return DecodedImage(gray)
        return DecodedImage(gray, partial(_decode_mapped_color, image.decode_color, self._mapping))

    def _select_mapping(self, image: GrayImage, low: float, high: float) -> _Mapping:
        if self._mapping is None:
            return _fit_mapping(image, low, high)
        mapping = _extend_mapping(self._mapping, low, high)
        if (high - low) / mapping.step >= _MIN_SPAN_LEVELS:
            self._low_contrast_count = 0
            return mapping
        self._low_contrast_count += 1
        if mapping == self._mapping and self._low_contrast_count < _REFIT_FRAME_COUNT:
            return mapping
        self._low_contrast_count = 0
        fitted = _fit_mapping(image, low, high)
        return fitted if 2 * fitted.step <= mapping.step else mapping


def _sample_valid_pixels(image: GrayImage) -> NDArray[np.float64]:
    stride = math.ceil(math.sqrt(image.size / _MAX_SAMPLE_COUNT))
    with np.errstate(invalid="ignore"):  # Signalling NaNs.
        samples = image[::stride, ::stride].astype(np.float64)
    return samples[np.abs(samples) < _MAX_MAGNITUDE]


def _fit_mapping(image: GrayImage, low: float, high: float) -> _Mapping:
    """Return the mapping of the smallest bit depth that holds `high`, or a stretch if that leaves little contrast."""
    is_float = image.dtype.kind == "f"
    standard_mappings = [_Mapping(0.0, step) for step in (_FLOAT_STEPS if is_float else _INTEGER_STEPS)]
    standard = next((mapping for mapping in standard_mappings if mapping.contains(low, high)), None)
    span = high - low
    if standard is not None and (span == 0 or span / standard.step >= _MIN_SPAN_LEVELS):
        return standard

    min_step = max(abs(low), abs(high), 1e-20) * float(np.finfo(np.float32).eps) if is_float else 1.0
    noise_step = min(estimate_noise(image), span) / _MAX_NOISE_LEVELS
    step = max(span / _STRETCHED_SPAN_LEVELS, noise_step, min_step)
    if standard is not None and step >= standard.step:
        return standard
    return _Mapping((low + high - _LEVEL_COUNT * step) / 2, step)


def _extend_mapping(mapping: _Mapping, low: float, high: float) -> _Mapping:
    """Return `mapping`, extended to contain `low` and `high`.

    Where possible only the offset or only the step changes, because the flow estimator compensates for either.
    """
    if mapping.contains(low, high):
        return mapping
    offset = mapping.offset
    step = mapping.step
    if low < offset:
        offset = low - _MARGIN_LEVELS * step
    while high >= offset + _LEVEL_COUNT * step:
        step *= 2
    return _Mapping(offset, step)


def estimate_noise(image: GrayImage) -> float:
    """Return the standard deviation of the pixel noise, from the median second difference (Immerkaer, 1996)."""
    stride = math.ceil(math.sqrt(image.size / _MAX_NOISE_SAMPLE_COUNT))
    with np.errstate(all="ignore"):
        samples = image[::stride, ::stride].astype(np.float64)
        residuals = np.diff(np.diff(samples, 2, axis=0), 2, axis=1)
    magnitudes = np.abs(residuals[np.isfinite(residuals)])
    if magnitudes.size == 0:
        return 0.0
    return float(np.median(magnitudes)) * _MEDIAN_TO_SIGMA / _NOISE_KERNEL_NORM


def _decode_mapped_color(decode_color: ColorDecoder, mapping: _Mapping) -> NDArray[np.uint8] | None:
    color = decode_color()
    return None if color is None else _apply_mapping(color, mapping)


def _apply_mapping(image: NDArray[Any], mapping: _Mapping) -> NDArray[np.uint8]:
    if image.dtype == np.uint16:  # The common case, in one saturating pass.
        gain = 1 / mapping.step
        return np.asarray(cv2.addWeighted(image, gain, image, 0, -mapping.offset * gain, dtype=cv2.CV_8U), np.uint8)
    with np.errstate(all="ignore"):
        levels = (image.astype(np.float64) - mapping.offset) / mapping.step
    levels[~np.isfinite(levels)] = 0
    return np.asarray(np.rint(levels.clip(0, _LEVEL_COUNT - 1)), np.uint8)
