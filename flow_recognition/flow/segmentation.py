"""Motion segmentation: per-pixel masks of everything that moves, and of a hand-held object without the arm.

No single feature suffices. Frame differencing misses textureless interiors and includes disoccluded background; flow
bleeds across edges and has gaps. A U-Net combines both with a background model and the flow-warped previous masks.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.common.probability import compute_logistic
from flow_recognition.flow.ego_motion import Homography, warp_image
from flow_recognition.flow.morphology import (
    create_square_kernel,
    find_outer_contours,
    find_regions_of_interest,
    remove_speckle,
)
from flow_recognition.flow.segmentation_features import (
    BACKGROUND_PLANE,
    BACKGROUND_VALID_PLANE,
    MOVING_PLANE,
    STATE_PLANE_COUNT,
    SUBJECT_PLANE,
    compute_input_features,
    detect_changed_pixels,
)
from flow_recognition.flow.unet import UNET_LEVEL_COUNT, load_unet

SEGMENTER_WEIGHTS_PATH = Path(__file__).with_name("segmenter.npz")
_MAX_BACKGROUND_MOVING_PROBABILITY = 0.15
"""A pixel updates the background model only if its probability of moving is at most this."""
_BACKGROUND_EROSION_PX = 5
_MIN_WARPED_VALIDITY = 0.99
"""A warped background pixel stays valid only if it was interpolated from valid pixels alone."""


class SegmentationMasks(NamedTuple):
    """The masks of one frame: 255 inside, 0 outside.

    Attributes:
        moving: Everything that moves.
        subject: The same without an arm that reaches into the image, but with the part that its hand occludes.
    """

    moving: NDArray[np.uint8]
    subject: NDArray[np.uint8]


class MotionSegmenter:
    """Segments a stream of the flow estimator's images, which have two pixels per cell.

    Args:
        first_image: The first image of the stream; it initializes the background model.
        network: Maps input features to logits as `UNet` does. The default is the U-Net that ships with the package.
        on_features: Called with each network input and its region's row and column slices, to collect training data.
    """

    def __init__(
        self,
        first_image: Float32Array,
        network: Callable[[Float32Array], Float32Array] | None = None,
        on_features: Callable[[Float32Array, tuple[slice, slice]], None] | None = None,
    ) -> None:
        self._network = network or load_unet(SEGMENTER_WEIGHTS_PATH)
        self._on_features = on_features
        self._state = np.zeros((STATE_PLANE_COUNT, *first_image.shape), np.float32)
        self._state[BACKGROUND_PLANE] = first_image
        self._is_background_stale = False

    def update(
        self,
        images: tuple[Float32Array, Float32Array],
        flow: tuple[NDArray[np.int16], NDArray[np.uint8]],
        homography: Homography | None,
        noise: float,
        gain: float = 1.0,
    ) -> SegmentationMasks | None:
        """Segment one frame. Return None if nothing moves.

        Args:
            images: The current image, and the previous image after ego-motion compensation.
            flow: Fixed-point vectors and confidence mask of the whole grid.
            homography: The camera's motion, or None if it was static.
            noise: The `noise` setting, in grey levels.
            gain: By which the images were amplified.
        """
        current, previous = images
        vectors, _ = flow
        if homography is not None:
            self._warp_state(homography)
        if not vectors.any():
            self.skip_static_frame()
            return None
        if self._is_background_stale:
            self._update_background(previous)

        thresholds, is_changed = detect_changed_pixels(current, previous, noise, gain)
        regions = self._find_changed_regions(is_changed)
        # Regions may overlap, so all features are computed before any prediction overwrites the state.
        features_by_region = [
            compute_input_features(images, thresholds, self._state, flow, region, 2**UNET_LEVEL_COUNT)
            for region in regions
        ]
        moving_mask, subject_mask = np.zeros((2, *current.shape), np.uint8)
        for region, features in zip(regions, features_by_region, strict=True):
            moving_logits, subject_logits = self._predict_logits(features, region).transpose(2, 0, 1).copy()
            self._state[MOVING_PLANE][region] = compute_logistic(moving_logits)
            self._state[SUBJECT_PLANE][region] = compute_logistic(subject_logits)
            moving_mask[region] = (moving_logits > 0) * np.uint8(255)
            subject_mask[region] = (subject_logits > 0) * np.uint8(255)
        self._update_background(current)
        return SegmentationMasks(moving_mask, subject_mask & moving_mask) if moving_mask.any() else None

    def skip_static_frame(self) -> None:
        """Skip a frame without motion at no cost: the background update is deferred until motion resumes."""
        self._is_background_stale = True

    def _warp_state(self, homography: Homography) -> None:
        for plane in self._state:
            plane[:] = warp_image(plane, homography, cv2.BORDER_CONSTANT)
        self._state[BACKGROUND_VALID_PLANE] = self._state[BACKGROUND_VALID_PLANE] > _MIN_WARPED_VALIDITY

    def _find_changed_regions(self, is_changed: NDArray[np.bool_]) -> list[tuple[slice, slice]]:
        """Return the regions to segment. Elsewhere the state keeps the last masks until their object moves."""
        change_mask = remove_speckle(is_changed).view(np.uint8)
        was_moving = self._state[MOVING_PLANE] > 0.5
        regions = find_regions_of_interest(find_outer_contours(change_mask | was_moving), change_mask.shape)
        return [region for region in regions if change_mask[region].any()]

    def _predict_logits(self, features: Float32Array, region: tuple[slice, slice]) -> Float32Array:
        """Return the logits of the moving mask and the subject mask within `region`, shape (height, width, 2)."""
        if self._on_features:
            self._on_features(features, region)
        height, width = self._state[MOVING_PLANE][region].shape
        return self._network(features)[:height, :width]

    def _update_background(self, image: Float32Array) -> None:
        is_static = self._state[MOVING_PLANE] <= _MAX_BACKGROUND_MOVING_PROBABILITY
        background_mask = cv2.erode(is_static.view(np.uint8), create_square_kernel(_BACKGROUND_EROSION_PX))
        cv2.copyTo(image, background_mask, self._state[BACKGROUND_PLANE])
        np.maximum(self._state[BACKGROUND_VALID_PLANE], background_mask, out=self._state[BACKGROUND_VALID_PLANE])
        self._is_background_stale = False
