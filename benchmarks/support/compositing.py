"""Copies of object clips in which the object is covered, or is moved to the background of another clip."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import center_of_mass, gaussian_filter1d

from flow_recognition.frames.frame import Frame

_MARGIN_HEIGHTS = 0.025
"""The margin around a mask that is hidden with it, in image heights. It absorbs the errors of the mask."""
_TEMPORAL_MARGIN_FRAMES = 2
_PATH_SMOOTHING_STD_FRAMES = 4
_EDGE_BLUR_STD_PX = 0.7
_INPAINTING_HEIGHT_PX = 160
_INPAINTING_RADIUS_PX = 3
_TEXTURE_CELL_HEIGHTS = 0.04


@dataclass(frozen=True)
class MaskedClip:
    """Colour frames with the region of their object.

    Attributes:
        frames: The clip.
        masks: The estimate of the object, at any resolution. Shape (frames, rows, columns).
        outer_bounds: Larger masks of the same shape, which include the uncertain parts.
    """

    frames: Sequence[Frame]
    masks: NDArray[np.bool_]
    outer_bounds: NDArray[np.bool_]

    def compute_path(self) -> NDArray[np.float64]:
        """Return the smoothed centroid (x, y) of the mask in every frame, in pixels."""
        centroids = np.array([center_of_mass(mask)[::-1] for mask in self.masks])
        centroids *= np.divide(self.frames[0].size, self.masks.shape[:0:-1])
        return gaussian_filter1d(centroids, _PATH_SMOOTHING_STD_FRAMES, axis=0, mode="nearest")

    def compute_alpha(self, index: int) -> NDArray[np.float32]:
        """Return the mask of frame `index` at the frame's size, from 0 to 1."""
        return cv2.resize(self.masks[index].astype(np.float32), self.frames[index].size)

    def compute_hidden_region(self, index: int) -> NDArray[np.uint8]:
        """Return a mask, 1 inside, that contains the object in frame `index` with a margin in space and time."""
        start = max(index - _TEMPORAL_MARGIN_FRAMES, 0)
        nearby_masks = self.outer_bounds[start : index + _TEMPORAL_MARGIN_FRAMES + 1]
        diameter_px = 2 * round(_MARGIN_HEIGHTS * self.masks.shape[1]) + 1
        kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter_px, diameter_px))
        region = cv2.dilate(nearby_masks.any(axis=0).astype(np.uint8), kernel)
        return cv2.resize(region, self.frames[index].size)


def cover_object(clip: MaskedClip, seed: int) -> Iterator[Frame]:
    """Yield the frames with the object's convex hull replaced by a random colour texture that follows the object."""
    size = clip.frames[0].size
    cell_px = _TEXTURE_CELL_HEIGHTS * size[1]
    colors = np.random.default_rng(seed).integers(0, 256, (*np.ceil(np.divide(size, cell_px)).astype(int), 3), np.uint8)
    for index, (frame, (x, y)) in enumerate(zip(clip.frames, clip.compute_path(), strict=True)):
        transform = np.array([[cell_px, 0, x], [0, cell_px, y]])
        texture = cv2.warpAffine(colors, transform, size, borderMode=cv2.BORDER_WRAP)
        region = clip.compute_hidden_region(index)
        cv2.fillConvexPoly(region, cv2.convexHull(cv2.findNonZero(region)), 1)
        yield Frame(_blend_images(texture, frame.bgr_image, region.astype(np.float32)), frame.time)


def swap_background(clip: MaskedClip, background_clip: MaskedClip) -> Iterator[Frame]:
    """Yield `background_clip` with its object erased, and the object of `clip` at that object's position.

    The clips have the same frame size. The result has the length of the shorter one.
    """
    frame_count = min(len(clip.frames), len(background_clip.frames))
    offsets = background_clip.compute_path()[:frame_count] - clip.compute_path()[:frame_count]
    for index, (dx, dy) in enumerate(offsets):
        frame = clip.frames[index]
        transform = np.array([[1, 0, dx], [0, 1, dy]])
        foreground = cv2.warpAffine(frame.bgr_image, transform, frame.size, borderMode=cv2.BORDER_REPLICATE)
        alpha = cv2.warpAffine(clip.compute_alpha(index), transform, frame.size)
        background = _erase_region(
            background_clip.frames[index].bgr_image, background_clip.compute_hidden_region(index)
        )
        yield Frame(_blend_images(foreground, background, alpha), frame.time)


def _erase_region(image: NDArray[np.uint8], region: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return `image` with `region` inpainted. That is done at a low resolution, for speed."""
    height, width = region.shape
    reduced_size = (round(width * _INPAINTING_HEIGHT_PX / height), _INPAINTING_HEIGHT_PX)
    reduced_image = cv2.resize(image, reduced_size, interpolation=cv2.INTER_AREA)
    inpainted = cv2.inpaint(reduced_image, cv2.resize(region, reduced_size), _INPAINTING_RADIUS_PX, cv2.INPAINT_TELEA)
    return _blend_images(cv2.resize(inpainted, (width, height)), image, region.astype(np.float32))


def _blend_images(
    foreground: NDArray[np.uint8], background: NDArray[np.uint8], alpha: NDArray[np.float32]
) -> NDArray[np.uint8]:
    smooth_alpha = cv2.GaussianBlur(alpha, (0, 0), _EDGE_BLUR_STD_PX)
    return cv2.blendLinear(foreground, background, smooth_alpha, 1 - smooth_alpha)
