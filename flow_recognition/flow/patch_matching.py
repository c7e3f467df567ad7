"""Coarse flow by Dense Inverse Search (DIS)."""

import cv2
import numpy as np

from flow_recognition.common.array_types import Float32Array

_MIN_SIDE_CELLS = 32  # DIS needs this size for its pyramid of patches; a smaller grid is padded.


class PatchMatcher:
    """Matches patches between two images of two pixels per cell."""

    def __init__(self) -> None:
        self._matcher = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._matcher.setFinestScale(0)

    def compute_backward_flow(self, current: Float32Array, previous: Float32Array) -> Float32Array:
        """Return the displacements in cells, shape (rows, columns, 2), for images of (2 rows, 2 columns)."""
        row_count = current.shape[0] // 2
        column_count = current.shape[1] // 2
        bottom_padding = max(_MIN_SIDE_CELLS - row_count, 0)
        right_padding = max(_MIN_SIDE_CELLS - column_count, 0)
        padded_images = []
        for image in (current, previous):
            halved = cv2.resize(image, (column_count, row_count), interpolation=cv2.INTER_AREA)
            quantized = cv2.convertScaleAbs(halved)
            padded = cv2.copyMakeBorder(quantized, 0, bottom_padding, 0, right_padding, cv2.BORDER_REPLICATE)
            padded_images.append(padded)
        flow = self._matcher.calc(*padded_images, None)  # type: ignore[call-overload]
        return np.ascontiguousarray(flow[:row_count, :column_count], np.float32)
