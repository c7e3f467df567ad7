"""Train the segmenter of a static camera. Each round renders new clips, and runs one epoch over the last few rounds."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from flow_recognition.common.array_types import Float32Array
from flow_recognition.flow.segmentation_features import INPUT_FEATURE_COUNT
from flow_recognition.flow.unet import UNet
from tools.segmenter.compositing import composite_clip
from tools.segmenter.examples import FEATURE_QUANTIZATION_STEPS, SegmentationExample, collect_examples
from tools.segmenter.foregrounds import ForegroundClip, render_foreground
from tools.segmenter.meshes import sample_object_mesh
from tools.segmenter.training import Architecture, UNetTrainer

STATIC_CAMERA_ARCHITECTURE = Architecture(INPUT_FEATURE_COUNT, (16, 24, 32, 48), 2)

_FOREGROUNDS_PER_ROUND = 150
_FOREGROUND_BUFFER_SIZE = 3 * _FOREGROUNDS_PER_ROUND
_FOREGROUND_FRAME_COUNT = 8
_CLIPS_PER_ROUND = 330
_BUFFERED_ROUND_COUNT = 4
_BATCH_CELL_COUNT = 60_000
_MIN_BATCH_SIZE = 4


def train_static_camera_segmenter(trainer: UNetTrainer, progress_values: Iterable[float]) -> Iterator[Float32Array]:
    """Take one step for each of `progress_values`, and yield its soft IoUs."""
    for progress, batch in zip(progress_values, _generate_batches(trainer), strict=False):
        quantized_features, true_masks = map(np.stack, zip(*batch, strict=True))
        _, ious = trainer.train_step(quantized_features / np.float32(FEATURE_QUANTIZATION_STEPS), true_masks, progress)
        yield ious


def _generate_batches(trainer: UNetTrainer) -> Iterator[list[SegmentationExample]]:
    """Yield batches without end. A round's examples are those of the network as it is at the round's start."""
    rng = np.random.default_rng(0)
    foregrounds: deque[ForegroundClip] = deque(maxlen=_FOREGROUND_BUFFER_SIZE)
    examples_by_round: deque[list[SegmentationExample]] = deque(maxlen=_BUFFERED_ROUND_COUNT)
    while True:
        for _ in range(_FOREGROUNDS_PER_ROUND):
            foregrounds.append(render_foreground(rng, sample_object_mesh(rng), _FOREGROUND_FRAME_COUNT))
        network = UNet(trainer.layers)
        examples = []
        for index in rng.integers(len(foregrounds), size=_CLIPS_PER_ROUND):
            frames, true_masks = composite_clip(rng, foregrounds[index])
            examples += collect_examples(frames, true_masks, network)
        examples_by_round.append(examples)
        batches = list(_group_by_shape(rng, list(chain.from_iterable(examples_by_round))))
        yield from (batches[index] for index in rng.permutation(len(batches)))


def _group_by_shape(
    rng: np.random.Generator, examples: Sequence[SegmentationExample]
) -> Iterator[list[SegmentationExample]]:
    """Yield shuffled batches of examples of equal shape, and drop incomplete batches."""
    examples_by_shape = defaultdict(list)
    for index in rng.permutation(len(examples)):
        features, _ = examples[index]
        examples_by_shape[features.shape[:2]].append(examples[index])
    for (row_count, column_count), group in examples_by_shape.items():
        batch_size = max(_BATCH_CELL_COUNT // (row_count * column_count), _MIN_BATCH_SIZE)
        for start in range(0, len(group) - batch_size + 1, batch_size):
            yield group[start : start + batch_size]
