"""The weight files of the match scorers, which record the features that they were trained on."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from flow_recognition.common.array_types import Float32Array
from flow_recognition.common.storage import atomic_output
from flow_recognition.errors import InputError

_FEATURE_NAMES_KEY = "feature_names"


def save_scorer_weights(weights: Mapping[str, Float32Array], path: Path, feature_names: tuple[str, ...]) -> None:
    """Write an MLP's parameters to `path` atomically, with the ordered names of the features that they expect."""
    arrays: dict[str, Any] = {**weights, _FEATURE_NAMES_KEY: np.array(feature_names)}
    with atomic_output(path) as temporary_path:
        np.savez(temporary_path, **arrays)


@cache
def load_scorer_weights(path: Path, feature_names: tuple[str, ...]) -> dict[str, Float32Array]:
    """Return an MLP's parameters. The result is cached.

    Raises:
        InputError: If the weights were trained on other features than `feature_names`, or on another order.
    """
    with np.load(path) as archive:
        weights = dict(archive)
    stored_names = tuple(map(str, weights.pop(_FEATURE_NAMES_KEY, ())))
    if stored_names != feature_names:
        raise InputError(
            f"{path}: was trained on the features {list(stored_names)}, but the extractor computes "
            f"{list(feature_names)}; retrain it with: make weights"
        )
    return weights
