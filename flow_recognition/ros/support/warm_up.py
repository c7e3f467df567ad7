"""Synthetic input for warming up a node.

Numba compiles a kernel, or loads it from the cache, on its first call. A node makes those calls before it subscribes.
"""

import cv2
import numpy as np

from flow_recognition.flow.estimator import FlowEstimator
from flow_recognition.flow.field import FlowField
from flow_recognition.frames.frame import Frame
from flow_recognition.settings import FlowSettings

_IMAGE_SHAPE = (120, 160)
_PATCH_SIZE_PX = 48
_PATCH_STEP_PX = 2
_FRAME_RATE_HZ = 25


def generate_warm_up_frames(frame_count: int = 6) -> list[Frame]:
    """Return frames in which a textured square moves horizontally over a static background."""
    noise = np.random.default_rng(0).integers(0, 256, _IMAGE_SHAPE, np.uint8)
    background = np.asarray(cv2.GaussianBlur(noise, (3, 3), 0), np.uint8)
    patch = background[:_PATCH_SIZE_PX, :_PATCH_SIZE_PX]
    top = _PATCH_SIZE_PX
    frames = []
    for index in range(frame_count):
        left = _PATCH_SIZE_PX + _PATCH_STEP_PX * index
        frame = Frame(background.copy(), index / _FRAME_RATE_HZ)
        frame.image[top : top + _PATCH_SIZE_PX, left : left + _PATCH_SIZE_PX] = patch
        frames.append(frame)
    return frames


def generate_parallax_frames(frame_count: int = 3) -> list[Frame]:
    """Return frames whose upper and lower halves move in opposite directions, as no homography does."""
    upper_half, lower_half = np.vsplit(generate_warm_up_frames(1)[0].image, 2)
    frames = []
    for index in range(frame_count):
        image = np.vstack([np.roll(upper_half, -index, axis=1), np.roll(lower_half, index, axis=1)])
        frames.append(Frame(image, index / _FRAME_RATE_HZ))
    return frames


def generate_warm_up_fields(settings: FlowSettings, silhouettes: bool) -> list[tuple[Frame, FlowField]]:
    """Return each warm-up frame with its flow field. ``silhouettes`` selects whether motion is segmented."""
    estimator = FlowEstimator(settings, silhouettes)
    if silhouettes:
        for frame in generate_parallax_frames():
            estimator.update(frame)
    return [(frame, estimator.update(frame)) for frame in generate_warm_up_frames()]
