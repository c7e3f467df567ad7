"""Compensate for global changes of brightness between frames."""

import cv2
import numpy as np

from flow_recognition.common.array_types import Float32Array
from flow_recognition.common.median import compute_median

_SAMPLE_STRIDE_PX = 8
_SATURATION_LEVEL = 250
_SATURATION_KERNEL = np.ones((5, 5), np.uint8)
_MIN_GAIN_CHANGE = 0.02  # Below it, saturated pixels need no special treatment.


def remove_flicker(current: Float32Array, previous: Float32Array) -> Float32Array:
    """Return `previous` at the brightness of `current`. Lamps and exposure scale the image; glare adds to it."""
    current_samples = current[::_SAMPLE_STRIDE_PX, ::_SAMPLE_STRIDE_PX].ravel()
    previous_samples = previous[::_SAMPLE_STRIDE_PX, ::_SAMPLE_STRIDE_PX].ravel()
    is_unsaturated = np.maximum(current_samples, previous_samples) < _SATURATION_LEVEL
    if not is_unsaturated.any():
        return previous
    current_samples = current_samples[is_unsaturated]
    previous_samples = previous_samples[is_unsaturated]
    gain = np.float32(compute_median((current_samples + 1) / (previous_samples + 1)))
    offset = np.float32(compute_median(current_samples - previous_samples))
    gain_residual = np.abs(current_samples - previous_samples * gain).sum()
    offset_residual = np.abs(current_samples - previous_samples - offset).sum()
    compensated: Float32Array = previous * gain if gain_residual <= offset_residual else previous + offset
    cv2.threshold(compensated, 255, 255, cv2.THRESH_TRUNC, compensated)
    if abs(gain - 1) > _MIN_GAIN_CHANGE:
        # At and beside a saturated pixel, the value at the other brightness is unknown.
        is_saturated = np.maximum(current, previous) >= _SATURATION_LEVEL
        dilated_mask = cv2.dilate(is_saturated.view(np.uint8), _SATURATION_KERNEL)
        np.copyto(compensated, current, where=dilated_mask > 0)
    return compensated
