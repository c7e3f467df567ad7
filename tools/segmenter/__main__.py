"""``python -m tools.segmenter [NETWORK...]``: train the segmentation networks from scratch, and replace their weights.

The networks are ``static_camera``, ``parallax`` and ``object_mask``. The last learns from the masks of the other two.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from flow_recognition.common.array_types import Float32Array
from flow_recognition.flow.parallax_segmentation import PARALLAX_WEIGHTS_PATH
from flow_recognition.flow.segmentation import SEGMENTER_WEIGHTS_PATH
from flow_recognition.objects.descriptors.object_mask import OBJECT_MASK_WEIGHTS_PATH
from flow_recognition.runtime.thread_limits import limit_library_threads
from tools.segmenter.object_masks import OBJECT_MASK_ARCHITECTURE, train_object_mask_network
from tools.segmenter.parallax import PARALLAX_ARCHITECTURE, train_parallax_segmenter
from tools.segmenter.static_camera import STATIC_CAMERA_ARCHITECTURE, train_static_camera_segmenter
from tools.segmenter.training import Architecture, UNetTrainer

_STEPS_PER_REPORT = 500


class _Recipe(NamedTuple):
    architecture: Architecture
    run_steps: Callable[[UNetTrainer, Iterable[float]], Iterator[Float32Array]]
    step_count: int
    weights_path: Path


_RECIPES = {
    "static_camera": _Recipe(STATIC_CAMERA_ARCHITECTURE, train_static_camera_segmenter, 40_000, SEGMENTER_WEIGHTS_PATH),
    "parallax": _Recipe(PARALLAX_ARCHITECTURE, train_parallax_segmenter, 22_000, PARALLAX_WEIGHTS_PATH),
    "object_mask": _Recipe(OBJECT_MASK_ARCHITECTURE, train_object_mask_network, 25_000, OBJECT_MASK_WEIGHTS_PATH),
}


def train_network(name: str) -> None:
    """Train one network, and replace the weights that ship with the package."""
    recipe = _RECIPES[name]
    torch.manual_seed(0)
    trainer = UNetTrainer(recipe.architecture)
    step_ious = recipe.run_steps(trainer, np.linspace(0, 1, recipe.step_count, endpoint=False))
    for index, ious in enumerate(batched(step_ious, _STEPS_PER_REPORT), start=1):
        mean_ious = np.concatenate(ious).mean(axis=0).round(3)
        print(f"{name}: IoU {mean_ious} after {index * _STEPS_PER_REPORT} of {recipe.step_count} steps", flush=True)
    trainer.save_weights(recipe.weights_path)


if __name__ == "__main__":
    torch.set_num_threads(1)
    with limit_library_threads():
        for network_name in sys.argv[1:] or _RECIPES:
            train_network(network_name)
