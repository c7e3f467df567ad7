"""Train the segmenter of a moving camera on-policy: every clip is played with the network's own previous masks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.common.probability import compute_logistic
from flow_recognition.flow.color_features import shrink_image
from flow_recognition.flow.estimator import downsample_image
from flow_recognition.flow.field import FlowField
from flow_recognition.flow.parallax_features import (
    PARALLAX_FEATURE_COUNT,
    ParallaxFeatureExtractor,
    compute_working_size,
    resize_flow,
)
from flow_recognition.flow.patch_matching import PatchMatcher
from flow_recognition.flow.unet import BLOCK_SIDE_PX
from flow_recognition.frames.frame import Frame
from flow_recognition.settings import FlowSettings
from tools.corpus.objects.clips import Label, ObjectClip, render_object_clip
from tools.segmenter.augmentation import sample_color_transform
from tools.segmenter.training import Architecture, UNetTrainer

PARALLAX_ARCHITECTURE = Architecture(PARALLAX_FEATURE_COUNT, (32, 48, 64, 80), BLOCK_SIDE_PX)

_FRAME_COUNT = 10
_CLIP_KINDS = ("orbit",) * 5 + ("tracking",) * 4 + ("in_hand",) * 2 + ("empty",)

_BATCH_SIZE = 8
_STREAMS_PER_SIZE = 96
_INITIAL_CLIP_COUNT = 1800
_STEPS_PER_NEW_CLIP = 7
_WRONG_MASK_PROBABILITY = 0.25
"""Of starting with a wrong previous mask, from which the network learns to recover."""
_MASK_RESET_PROBABILITY = 0.08
"""Of forgetting the previous mask in a frame, so that the network also learns to find the subject anew."""
_CHANNEL_SHUFFLE_PROBABILITY = 0.25
_MASK_VALUES = np.array([[label != Label.BACKGROUND, label == Label.OBJECT] for label in Label], np.uint8) * 255


class PreparedClip(NamedTuple):
    """A clip at the working size. `flows[index]` leads from image `index + 1` to image `index`."""

    images: NDArray[np.uint8]
    flows: NDArray[np.float16]
    labels: NDArray[np.uint8]
    interval_s: float


def prepare_clip(clip: ObjectClip) -> PreparedClip:
    """Measure the flow of `clip` as the flow estimator does, and resize everything to the working size."""
    frames = [Frame(image, 0.0) for image in clip.images]
    working_size = compute_working_size(frames[0].size)
    grid = FlowField.create_empty_with_max_cells(0, 0, frames[0].size, FlowSettings().cells)
    gray_images = [downsample_image(frame.image, grid) for frame in frames]
    flows = map(PatchMatcher().compute_backward_flow, gray_images[1:], gray_images)
    return PreparedClip(
        images=np.array([shrink_image(image, working_size) for image in clip.images]),
        flows=np.array([resize_flow(flow, working_size) for flow in flows], np.float16),
        labels=np.array(
            [cv2.resize(labels, working_size, interpolation=cv2.INTER_NEAREST_EXACT) for labels in clip.labels]
        ),
        interval_s=1 / clip.frame_rate,
    )


class _Stream:
    """Plays random clips of one size, mirrored and recoloured at random."""

    def __init__(self, rng: np.random.Generator, clips: Sequence[PreparedClip]) -> None:
        self._rng = rng
        self._clips = clips
        self.examples = self._generate_examples()

    def store_prediction(self, logits: Float32Array) -> None:
        """Make the moving mask of `logits` the previous mask of the next example."""
        is_kept = self._rng.random() >= _MASK_RESET_PROBABILITY
        self._extractor.probabilities = compute_logistic(logits[..., 0]) * np.float32(is_kept)

    def _generate_examples(self) -> Iterator[tuple[Float32Array, NDArray[np.uint8]]]:
        rng = self._rng
        while True:
            clip = self._clips[rng.integers(len(self._clips))]
            transform_colors = sample_color_transform(rng, _CHANNEL_SHUFFLE_PROBABILITY)
            column_step = int(rng.choice([-1, 1]))
            images = clip.images[:, :, ::column_step]
            first_index = rng.integers(len(clip.flows) // 3)
            self._extractor = ParallaxFeatureExtractor(transform_colors(images[first_index]))
            if rng.random() < _WRONG_MASK_PROBABILITY:
                self._extractor.probabilities = self._sample_wrong_mask()
            for index in range(first_index, len(clip.flows)):
                flow = clip.flows[index, :, ::column_step] * np.array([column_step, 1], np.float32)
                features = self._extractor.update(transform_colors(images[index + 1]), flow, clip.interval_s)
                yield features, _MASK_VALUES.take(clip.labels[index + 1, :, ::column_step], axis=0)

    def _sample_wrong_mask(self) -> Float32Array:
        is_moving = self._clips[self._rng.integers(len(self._clips))].labels[0] != Label.BACKGROUND
        shift = self._rng.normal(0, 0.25, 2) * is_moving.shape
        return np.roll(is_moving, shift.astype(int), (0, 1)).astype(np.float32)


def train_parallax_segmenter(trainer: UNetTrainer, progress_values: Iterable[float]) -> Iterator[Float32Array]:
    """Take one step for each of `progress_values`, and yield its soft IoUs. The pool of clips grows meanwhile."""
    rng = np.random.default_rng(0)
    shapes = []
    clips_by_shape = defaultdict(list)
    streams_by_shape = {}
    for step, progress in enumerate(progress_values):
        while len(shapes) < _INITIAL_CLIP_COUNT + step // _STEPS_PER_NEW_CLIP:
            seed = len(shapes)
            clip = prepare_clip(render_object_clip(_CLIP_KINDS[seed % len(_CLIP_KINDS)], seed, _FRAME_COUNT))
            shape = clip.labels.shape[1:]
            shapes.append(shape)
            clips_by_shape[shape].append(clip)
            if shape not in streams_by_shape:
                streams_by_shape[shape] = [_Stream(rng, clips_by_shape[shape]) for _ in range(_STREAMS_PER_SIZE)]
        streams = rng.choice(streams_by_shape[shapes[rng.integers(len(shapes))]], _BATCH_SIZE, replace=False)
        features, true_masks = zip(*(next(stream.examples) for stream in streams), strict=True)
        batch_logits, ious = trainer.train_step(np.stack(features), np.stack(true_masks), progress)
        for stream, logits in zip(streams, batch_logits, strict=True):
            stream.store_prediction(logits)
        yield ious
