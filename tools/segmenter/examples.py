"""Collect training examples for the U-Net: the segmenter's input features in a rendered clip, and the true masks."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.flow.estimator import FlowEstimator
from flow_recognition.flow.segmentation import MotionSegmenter
from flow_recognition.frames.frame import Frame

FEATURE_QUANTIZATION_STEPS = 40
"""Quantization steps per unit of an input feature, which is stored in eight bits."""
SegmentationExample = tuple[NDArray[np.int8], NDArray[np.uint8]]
"""The quantized input features of one region, and its true masks."""


def collect_examples(
    frames: list[Frame], true_masks: NDArray[np.uint8], network: Callable[[Float32Array], Float32Array]
) -> list[SegmentationExample]:
    """Segment `frames` with `network`, and return one example per segmented region.

    The network's errors feed back into its input through the segmenter's state, so it learns to recover from them.
    """
    examples: list[SegmentationExample] = []

    def record_example(features: Float32Array, region: tuple[slice, slice]) -> None:
        target = frame_masks[region]
        bottom_padding, right_padding = 2 * np.array(features.shape[:2]) - target.shape[:2]
        padded_target = cv2.copyMakeBorder(target, 0, bottom_padding, 0, right_padding, cv2.BORDER_CONSTANT)
        quantized_features = np.rint(features * FEATURE_QUANTIZATION_STEPS).clip(-127, 127).astype(np.int8)
        examples.append((quantized_features, padded_target))

    create_segmenter = partial(MotionSegmenter, network=network, on_features=record_example)
    estimator = FlowEstimator(create_segmenter=create_segmenter)
    for frame, frame_masks in zip(frames, true_masks, strict=True):  # noqa: B007
        estimator.update(frame)
    return examples
