"""Random colour transforms of training images."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

_GRAY_PROBABILITY = 0.12
_LUMA_WEIGHTS = np.array([0.114, 0.587, 0.299])
_LOG_SATURATION_STD = 0.25
_LOG_CHANNEL_GAIN_STD = 0.05
_LOG_GAMMA_STD = 0.2


def sample_color_transform(
    rng: np.random.Generator, shuffle_probability: float = 0
) -> Callable[[NDArray[np.uint8]], NDArray[np.uint8]]:
    """Return a function that changes the saturation, white balance, gamma and channel order of a BGR image."""
    gray_matrix = np.tile(_LUMA_WEIGHTS, (3, 1))
    saturation = np.exp(rng.normal(0, _LOG_SATURATION_STD))
    channel_gains = np.exp(rng.normal(0, _LOG_CHANNEL_GAIN_STD, (3, 1)))
    matrix = channel_gains * (gray_matrix + saturation * (np.eye(3) - gray_matrix))
    if rng.random() < shuffle_probability:
        matrix = rng.permutation(matrix)
    if rng.random() < _GRAY_PROBABILITY:
        matrix = gray_matrix
    gamma = np.exp(rng.normal(0, _LOG_GAMMA_STD))
    tone_curve = np.rint(255 * np.linspace(0, 1, 256) ** gamma).astype(np.uint8)
    return lambda image: cv2.LUT(cv2.transform(np.ascontiguousarray(image), matrix), tone_curve)
