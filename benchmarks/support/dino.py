"""The neural baseline: DINOv2-small features of colour crops that are masked by this package's motion segmentation."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from time import process_time

import cv2
import numpy as np
import torch

from benchmarks.support.dino_network import compute_image_features
from benchmarks.support.harness import Record
from flow_recognition.flow.estimator import FlowEstimator
from flow_recognition.frames.sources import open_source
from flow_recognition.objects.geometry.optics import Optics
from flow_recognition.objects.model.registry import METHODS
from flow_recognition.objects.tracking.detection import detect_largest_object
from flow_recognition.settings import ObjectTrainingSettings

_CROP_SIZE_PX = 112
_CROP_MARGIN_FACTOR = 1.15
_QUERY_CROP_COUNT = 3
_REFERENCE_CROP_COUNT = 8
"""For one training clip."""
_TIMED_PASS_COUNT = 100


@dataclass(frozen=True)
class DinoClassifier:
    """A nearest-neighbour classifier over reference views. It never rejects an object.

    Attributes:
        features_by_label: Unit vectors of shape (views, dimensions).
    """

    features_by_label: dict[str, np.ndarray]

    @classmethod
    def from_clips(
        cls, training_directory: Path, pattern: str = "*.mp4", crops_per_clip: int = _REFERENCE_CROP_COUNT
    ) -> "DinoClassifier":
        """Return a classifier of the subdirectories of `training_directory`, from their clips that match `pattern`."""
        features_by_label = {}
        for directory in sorted(training_directory.iterdir()):
            crops = []
            for clip in sorted(directory.glob(pattern)):
                crops += _extract_crops(clip, crops_per_clip)
            if crops:
                features_by_label[directory.name] = compute_image_features(crops)
        return cls(features_by_label)

    def classify_clips(self, clips: Iterable[Path]) -> list[Record]:
        """Return a prediction for every clip, in the format of ``recognize --json``."""
        return [{"source": str(clip), "label": self._classify_clip(clip)} for clip in clips]

    def _classify_clip(self, clip: Path) -> str | None:
        """Return the label whose views are most similar to the clip's crops, or None if it has no crop."""
        crops = _extract_crops(clip, _QUERY_CROP_COUNT)
        if not crops:
            return None
        query_features = compute_image_features(crops)
        scores = {}
        for label, reference_features in self.features_by_label.items():
            similarities = query_features @ reference_features.T
            scores[label] = similarities.max(axis=1).sum()
        return max(scores, key=scores.__getitem__)


def measure_dino_time() -> float:
    """Return the CPU time, in seconds, of the network alone for one crop on one thread."""
    crop = np.random.default_rng(0).integers(0, 255, (_CROP_SIZE_PX, _CROP_SIZE_PX, 3), np.uint8)
    original_thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    compute_image_features([crop])  # Warm-up.
    start_time = process_time()
    for _ in range(_TIMED_PASS_COUNT):
        compute_image_features([crop])
    cpu_time_s = process_time() - start_time
    torch.set_num_threads(original_thread_count)
    return cpu_time_s / _TIMED_PASS_COUNT


def _extract_crops(clip: Path, max_count: int) -> list[np.ndarray]:
    """Return up to `max_count` evenly spaced, masked square crops of the object that the default method detects."""
    estimator = FlowEstimator()
    crops: list[np.ndarray] = []
    for frame in open_source(clip):
        field = estimator.update(frame)
        detection = detect_largest_object(field, METHODS[ObjectTrainingSettings().method], Optics())
        if detection is None:
            continue
        grid_height, grid_width = (count * field.cell for count in field.grid_shape)
        mask = cv2.resize(detection.outline, (grid_width, grid_height), interpolation=cv2.INTER_NEAREST)
        masked_image = np.bitwise_and(frame.bgr_image[:grid_height, :grid_width], mask[..., None])
        box = detection.box
        side_px = int(_CROP_MARGIN_FACTOR * max(box.width, box.height))
        crop = cv2.getRectSubPix(masked_image, (side_px, side_px), (box.x, box.y))
        crops.append(cv2.resize(crop, (_CROP_SIZE_PX, _CROP_SIZE_PX)))
    count = min(max_count, len(crops))
    return [crops[(2 * index + 1) * len(crops) // (2 * count)] for index in range(count)]
