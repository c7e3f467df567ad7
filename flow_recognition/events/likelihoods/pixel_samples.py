"""The random pixels R_g at which the brightness residual is evaluated (Black 1999, section 4)."""

from collections.abc import Sequence

import cv2
import numpy as np

from flow_recognition.common.array_types import Float32Array
from flow_recognition.events.model.motion_model import MotionModel

PIXELS_PER_LEVEL = 24, 24, 16
"""Finest level first. Coarse levels get more pixels per area, because only they can measure fast limbs."""
PIXEL_COUNT = sum(PIXELS_PER_LEVEL)
PIXEL_LEVELS = np.repeat(np.arange(len(PIXELS_PER_LEVEL)), PIXELS_PER_LEVEL)
"""The level of every pixel, relative to the window's finest level."""
MAX_EXTENT_PX = 112
"""A window's finest level is the first at which its extent is at most this, so about 1% of its pixels are sampled."""

_TYPICAL_WINDOW_SIDE_PX = 80
"""The side of a typical window at its finest level."""


class PixelSamples:
    """Draws pixels from a pyramid of every motion model's basis flows.

    Only pixels inside the model's mask are drawn, which is the paper's first restriction.
    """

    def __init__(self, motions: Sequence[MotionModel]) -> None:
        levels = []
        for motion in motions:
            levels += _build_basis_pyramid(motion)
        self._pixels = np.concatenate(levels)
        level_sizes = np.array([len(level) for level in levels]).reshape(len(motions), -1)
        level_starts = level_sizes.cumsum().reshape(level_sizes.shape) - level_sizes

        # Stratified sampling: one pixel comes from every equal run of a level, so that all of the mask is covered.
        stratum_indices = np.concatenate([np.arange(count) for count in PIXELS_PER_LEVEL])
        self._stratum_sizes = (level_sizes / PIXELS_PER_LEVEL)[:, PIXEL_LEVELS]
        self._stratum_starts = level_starts[:, PIXEL_LEVELS] + self._stratum_sizes * stratum_indices

    def draw_pixels(self, rng: np.random.Generator) -> Float32Array:
        """Return random pixels, with shape (motions, 1 + flows, 2, PIXEL_COUNT).

        Along the second axis come a pixel's position in the window, from -0.5 to 0.5, and then every basis flow at it.
        The third axis is (x, y).
        """
        indices = (self._stratum_starts + self._stratum_sizes * rng.random(PIXEL_COUNT)).astype(np.int64)
        pixels = self._pixels.take(indices, axis=0, mode="clip")
        return np.ascontiguousarray(pixels.transpose(0, 2, 3, 1))


def _build_basis_pyramid(motion: MotionModel) -> list[Float32Array]:
    """Return the pixels inside the mask at every level, with shape (pixels, 1 + flows, 2): position, then flows."""
    masked_basis = (motion.basis * motion.mask).reshape(-1, *motion.mask.shape)
    planes = np.dstack([motion.mask, *masked_basis])
    image = cv2.resize(planes, (_TYPICAL_WINDOW_SIDE_PX, _TYPICAL_WINDOW_SIDE_PX))
    levels = []
    for _ in PIXELS_PER_LEVEL:
        side = len(image)
        mask = image[..., 0]
        rows, columns = np.nonzero(mask >= mask.max() / 2)
        positions = (np.stack([columns, rows], axis=1) + 0.5) / side - 0.5
        # Normalized convolution: without the division, the zeros outside the mask would weaken the flow at its edge.
        flows = image[rows, columns, 1:] / mask[rows, columns, None]
        levels.append(np.hstack([positions, flows]).astype(np.float32).reshape(len(rows), -1, 2))
        blurred = cv2.GaussianBlur(image, (3, 3), 0)
        image = cv2.resize(blurred, (side // 2, side // 2), interpolation=cv2.INTER_AREA)
    return levels
