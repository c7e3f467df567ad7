"""Segmentation from a moving camera: the subject that it follows, or the still object that it circles."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.common.probability import compute_logistic
from flow_recognition.flow.color_features import shrink_image
from flow_recognition.flow.parallax_features import ParallaxFeatureExtractor, compute_working_size, resize_flow
from flow_recognition.flow.segmentation import SegmentationMasks
from flow_recognition.flow.unet import load_unet
from flow_recognition.frames.frame import Frame

PARALLAX_WEIGHTS_PATH = Path(__file__).with_name("parallax_segmenter.npz")


class ParallaxSegmenter:
    """Segments whole frames by their colours, their parallax and the previous mask.

    Args:
        first_frame: The frame before the first one to segment.
    """

    def __init__(self, first_frame: Frame) -> None:
        self._network = load_unet(PARALLAX_WEIGHTS_PATH)
        self._working_size = compute_working_size(first_frame.size)
        self._feature_extractor = ParallaxFeatureExtractor(self._shrink_frame(first_frame))

    def update(self, frame: Frame, backward_flow: Float32Array, interval_s: float) -> SegmentationMasks | None:
        """Return the masks of `frame` at two pixels per cell, or None if it has no subject.

        Args:
            frame: The next frame.
            backward_flow: Of the whole grid, in cells, with the camera's motion included.
            interval_s: Since the previous frame.
        """
        working_flow = resize_flow(backward_flow, self._working_size)
        features = self._feature_extractor.update(self._shrink_frame(frame), working_flow, interval_s)
        moving_logits, subject_logits = cv2.split(self._network(features))
        self._feature_extractor.probabilities = compute_logistic(np.asarray(moving_logits, np.float32))

        mask_size = (2 * backward_flow.shape[1], 2 * backward_flow.shape[0])
        moving_mask = (cv2.resize(moving_logits, mask_size) > 0) * np.uint8(255)
        subject_mask = (cv2.resize(subject_logits, mask_size) > 0) * np.uint8(255)
        return SegmentationMasks(moving_mask, subject_mask & moving_mask) if moving_mask.any() else None

    def _shrink_frame(self, frame: Frame) -> NDArray[np.uint8]:
        return shrink_image(frame.bgr_image, self._working_size)
