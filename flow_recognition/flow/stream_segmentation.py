"""Segment a stream with the segmenter that suits the camera's present motion."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.flow.ego_motion import Homography
from flow_recognition.flow.parallax_detection import FramePair, ParallaxDetector
from flow_recognition.flow.parallax_segmentation import ParallaxSegmenter
from flow_recognition.flow.segmentation import MotionSegmenter, SegmentationMasks
from flow_recognition.frames.frame import Frame


class MeasuredMotion(NamedTuple):
    """What the flow estimator has measured between two frames.

    Attributes:
        frames: The current and the previous frame.
        images: The same at two pixels per cell, the previous one after ego-motion compensation.
        flow: Fixed-point vectors and confidence mask of the whole grid.
        homography: The camera's motion, or None if none was detected.
        pairs: The coarse flow before and after compensation, or None if only a part of the image has changed.
        gain: By which the images were amplified.
    """

    frames: tuple[Frame, Frame]
    images: tuple[Float32Array, Float32Array]
    flow: tuple[NDArray[np.int16], NDArray[np.uint8]]
    homography: Homography | None
    pairs: tuple[FramePair, FramePair] | None
    gain: float


class StreamSegmenter:
    """Uses a `MotionSegmenter` while a homography explains the background, and otherwise a `ParallaxSegmenter`.

    Args:
        first_image: The first image of the stream, at two pixels per cell.
        create_segmenter: Returns a `MotionSegmenter`, given its first image.
    """

    def __init__(self, first_image: Float32Array, create_segmenter: Callable[[Float32Array], MotionSegmenter]) -> None:
        self._create_segmenter = create_segmenter
        self._segmenter: MotionSegmenter | ParallaxSegmenter = create_segmenter(first_image)
        self._parallax_detector = ParallaxDetector()

    def update(self, motion: MeasuredMotion, noise: float, interval_s: float) -> SegmentationMasks | None:
        """Return the masks of the current frame, or None if nothing moves. `noise` is in grey levels."""
        current_frame, previous_frame = motion.frames
        self._parallax_detector.update(motion.pairs, noise * motion.gain, interval_s)
        if self._parallax_detector.has_parallax and motion.pairs:
            if not isinstance(self._segmenter, ParallaxSegmenter):
                self._segmenter = ParallaxSegmenter(previous_frame)
            original_pair, _ = motion.pairs
            return self._segmenter.update(current_frame, original_pair.backward_flow, interval_s)

        homography = motion.homography
        if not isinstance(self._segmenter, MotionSegmenter):
            _, registered_previous_image = motion.images
            self._segmenter = self._create_segmenter(registered_previous_image)
            homography = None
        return self._segmenter.update(motion.images, motion.flow, homography, noise, motion.gain)

    def skip_static_frame(self) -> None:
        """Skip a frame in which nothing has changed."""
        if isinstance(self._segmenter, MotionSegmenter):
            self._segmenter.skip_static_frame()
