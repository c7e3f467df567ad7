"""Render the validation video of negatives: traffic, driving, animals, talking heads and everyday hand movements."""

import math
from itertools import count
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.events.evaluation.rendered_negatives import SCENE_GAP_S
from flow_recognition.frames.video.video_writer import write_video
from tools.corpus.rendering.renderer import render_scene
from tools.corpus.scenarios.distractors import sample_distractor_scene
from tools.corpus.scenarios.gestures import sample_idle_person_scene

_SCENE_SAMPLERS = (sample_distractor_scene, sample_distractor_scene, sample_idle_person_scene)
_RANDOM_STREAM = 1_000_003
"""Part of every scene's seed, so that no scene is in the training corpus."""

# Every training tracks the whole video, so it is small.
_WIDTH_PX = 160
_HEIGHT_PX = 120
_MAX_FRAME_RATE_HZ = 12.5
_MIN_FRAME_COUNT = 880
_CONSTANT_RATE_FACTOR = 21


def write_negative_video(path: Path, seed: int, min_frame_count: int = _MIN_FRAME_COUNT) -> None:
    """Write whole scenes, `SCENE_GAP_S` apart, to the MP4 file `path` until it has `min_frame_count` frames."""
    frame_count = 0
    scene_start_s = 0.0
    with write_video(path, _CONSTANT_RATE_FACTOR) as writer:
        for scene_index in count():
            images, interval_s = _render_negative_scene(seed, scene_index)
            for frame_index, image in enumerate(images):
                writer.write(_crop_and_resize(image), scene_start_s + frame_index * interval_s)
            scene_start_s += (len(images) - 1) * interval_s + SCENE_GAP_S
            frame_count += len(images)
            if frame_count >= min_frame_count:
                break


def _render_negative_scene(seed: int, scene_index: int) -> tuple[NDArray[np.uint8], float]:
    """Return one scene's images, subsampled to at most `_MAX_FRAME_RATE_HZ`, and their interval in seconds."""
    rng = np.random.default_rng([seed, _RANDOM_STREAM, scene_index])
    sample_scene = _SCENE_SAMPLERS[scene_index % len(_SCENE_SAMPLERS)]
    scene = sample_scene(rng)
    frame_stride = math.ceil(scene.frame_rate / _MAX_FRAME_RATE_HZ)
    return render_scene(scene, rng).images[::frame_stride], frame_stride / scene.frame_rate


def _crop_and_resize(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return the largest central crop of `image` with the video's aspect ratio, at the video's size."""
    height, width = image.shape
    scale = min(width / _WIDTH_PX, height / _HEIGHT_PX)
    left = (width - round(scale * _WIDTH_PX)) // 2
    top = (height - round(scale * _HEIGHT_PX)) // 2
    crop = image[top : height - top, left : width - left]
    return np.asarray(cv2.resize(crop, (_WIDTH_PX, _HEIGHT_PX), interpolation=cv2.INTER_AREA), np.uint8)
