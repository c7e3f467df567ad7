"""The motion mask against ground-truth masks, mostly from a moving camera."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import mean

import cv2
import numpy as np

from benchmarks.support.harness import Row, find_data_files
from flow_recognition.flow.estimator import FlowEstimator
from flow_recognition.flow.field import FlowField
from flow_recognition.frames.sources import open_source
from flow_recognition.runtime.thread_limits import limit_library_threads

_FIRST_FRAME_INDEX = 3
_LAST_FRAME_INDEX = 29


def run_benchmark() -> Iterator[Row]:
    """Yield the mean intersection over union (IoU) of every sequence, and the mean over the sequences."""
    sequence_ious = []
    for clip in find_data_files("masks/*.mp4"):
        sequence_ious.append(measure_mean_iou(clip))
        yield f"Mask IoU, {clip.stem}", "", f"{sequence_ious[-1]:.3f}"
    yield f"Mask IoU, frames {_FIRST_FRAME_INDEX} to {_LAST_FRAME_INDEX}, mean", "0.75", f"{mean(sequence_ious):.3f}"


def measure_mean_iou(clip: Path) -> float:
    """Return the mean IoU of the silhouettes of `clip` with the masks in the directory of the same name."""
    estimator = FlowEstimator()
    with limit_library_threads():
        fields = [estimator.update(frame) for frame in islice(open_source(clip), _LAST_FRAME_INDEX + 1)]
    ious = []
    for index in range(_FIRST_FRAME_INDEX, len(fields)):
        annotation = cv2.imread(str(clip.with_suffix("") / f"{index:05}.png"), cv2.IMREAD_GRAYSCALE)
        true_mask = cv2.resize(annotation, fields[index].size, interpolation=cv2.INTER_NEAREST_EXACT) > 0
        mask = _upsample_silhouette(fields[index])
        ious.append(np.count_nonzero(mask & true_mask) / max(np.count_nonzero(mask | true_mask), 1))
    return mean(ious)


def _upsample_silhouette(field: FlowField) -> np.ndarray:
    """Return the silhouette at the frame's size. It is empty in the margin that the grid does not cover."""
    width, height = field.size
    mask = np.zeros((height, width), bool)
    if field.silhouette is not None:
        grid_height, grid_width = (count * field.cell for count in field.grid_shape)
        mask[:grid_height, :grid_width] = cv2.resize(field.silhouette, (grid_width, grid_height)) > 127
    return mask
