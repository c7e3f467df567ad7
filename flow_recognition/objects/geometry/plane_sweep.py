"""Plane-sweep stereo: the photometric cost of warping a sweep's frames onto the middle one through a plane."""

from collections.abc import Sequence
from contextlib import suppress

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.objects.geometry.rays import Matrix, SweepRays

MAX_PHOTOMETRIC_COST = 12.0
"""The cost, in grey levels, of a pixel that a plane does not explain at all."""
_FEATURE_WEIGHTS = np.array([[0.15, 1, 1, 0]], np.float32)
"""Of brightness and its two gradients. Brightness has a low weight, because it changes with the viewing angle."""
_WARP_FLAGS = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP

# Pose refinement by enhanced correlation coefficient (ECC) alignment.
_MAX_CORRECTION_PX = 12
_MIN_PLANE_FRACTION = 0.03
"""Of the image. A thin strip of wood grain matches at many offsets."""
_MIN_CORRELATION = 0.8
_BORDER_KERNEL = np.ones((9, 9))
_ECC_CRITERIA = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 1e-3
_ECC_BLUR_SIZE_PX = 3


class PlaneSweep:
    """Evaluates plane hypotheses within ``window`` (row and column slices) of the reference image."""

    def __init__(self, images: Sequence[Float32Array], rays: SweepRays, window: tuple[slice, ...]) -> None:
        self._images = images
        self._rays = rays
        self._features = [_compute_features(image) for image in images]
        self._reference_features = np.ascontiguousarray(self._features[rays.reference_index][window])
        self._window_to_image = np.array([[1, 0, window[1].start], [0, 1, window[0].start], [0, 0, 1]])
        self._corrections = [np.eye(3) for _ in images]

    def align_to_plane(self, plane: Matrix, plane_mask: NDArray[np.bool_]) -> float:
        """Compensate small pose errors with one image translation for each frame.

        Args:
            plane: The coefficients of a known plane.
            plane_mask: The pixels of the reference image that show that plane.

        Returns:
            The length of the largest translation, in pixels.
        """
        reference = self._images[self._rays.reference_index]
        size = reference.shape[::-1]
        max_residual_px = 0.0
        for index, image in enumerate(self._images):
            if index == self._rays.reference_index:
                continue
            homography = self._rays.compute_homography(index, plane)
            warped = cv2.warpPerspective(image, homography, size, None, _WARP_FLAGS)
            coverage = cv2.warpPerspective(np.ones_like(image), homography, size, None, _WARP_FLAGS)
            mask = plane_mask & (cv2.erode(coverage, _BORDER_KERNEL) > 0.99)
            if mask.mean() < _MIN_PLANE_FRACTION:
                continue
            with suppress(cv2.error):  # Raised for a textureless table, where a pose error has no effect.
                correlation, translation = cv2.findTransformECC(
                    reference,
                    warped,
                    np.eye(2, 3, dtype=np.float32),
                    cv2.MOTION_TRANSLATION,
                    _ECC_CRITERIA,
                    mask.view(np.uint8),
                    _ECC_BLUR_SIZE_PX,
                )
                residual_px = float(np.hypot(*translation[:, 2]))
                if correlation > _MIN_CORRELATION and residual_px < _MAX_CORRECTION_PX:
                    self._corrections[index] = np.vstack([translation, [0, 0, 1]])
                    max_residual_px = max(max_residual_px, residual_px)
        return max_residual_px

    def compute_costs(self, plane: Matrix) -> tuple[Float32Array, Float32Array]:
        """Return each window pixel's mean cost for ``plane``, in the frames before and after the reference frame."""
        reference_index = self._rays.reference_index
        size = self._reference_features.shape[1::-1]
        costs = []
        for index, features in enumerate(self._features):
            if index == reference_index:
                continue
            homography = self._rays.compute_homography(index, plane) @ self._corrections[index] @ self._window_to_image
            warped = cv2.warpPerspective(features, homography, size, None, _WARP_FLAGS, cv2.BORDER_REPLICATE)
            cost = cv2.transform(cv2.absdiff(warped, self._reference_features), _FEATURE_WEIGHTS)
            costs.append(np.minimum(cost, MAX_PHOTOMETRIC_COST))
        costs_before = costs[:reference_index]
        costs_after = costs[reference_index:] or costs_before
        return np.mean(costs_before, axis=0, dtype=np.float32), np.mean(costs_after, axis=0, dtype=np.float32)


def _compute_features(image: Float32Array) -> Float32Array:
    """Return the brightness, its x and y gradients and a zero channel, shape (rows, columns, 4)."""
    gradient_x = cv2.Sobel(image, cv2.CV_32F, 1, 0, ksize=1, scale=0.5)
    gradient_y = cv2.Sobel(image, cv2.CV_32F, 0, 1, ksize=1, scale=0.5)
    return np.asarray(cv2.merge([image, gradient_x, gradient_y, np.zeros_like(image)]), np.float32)
