"""Serialization of an object model as one ``.npz`` file."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.archive import load_archive, save_archive
from flow_recognition.errors import InputError
from flow_recognition.objects.geometry.optics import SIZE_IN_IMAGE_HEIGHTS
from flow_recognition.objects.model.object_model import ObjectModel, ObjectTemplate
from flow_recognition.objects.model.registry import METHODS
from flow_recognition.settings import FlowSettings

KIND = "object model"
VERSION = 2
"""Version 2 adds the method ``fused``, whose descriptors have four planes. Version 1 is a subset of it."""


def save_object_model(model: ObjectModel, path: str | Path) -> None:
    """Write ``model`` to ``path``, replacing any file there atomically."""
    templates = model.objects
    header = {
        "method": model.method,
        "flow": {"cells": model.flow.cells, "noise": model.flow.noise, "max_gap": model.flow.max_gap},
        "names": model.names,
        "counts": [len(template.views) for template in templates],
    }
    arrays: dict[str, NDArray[Any]] = {
        "views": np.concatenate([template.views for template in templates]),
        "sizes": np.concatenate([template.sizes for template in templates]),
        "directions": np.concatenate([template.directions for template in templates]),
        "clips": np.concatenate([template.clips for template in templates]),
    }
    save_archive(path, KIND, VERSION, header, arrays)


def load_object_model(path: str | Path) -> ObjectModel:
    """Return the object model in the file ``path``.

    Raises:
        InputError: If the file cannot be read, is damaged, or is not an object model.
    """
    _, header, arrays = load_archive(path, KIND, VERSION)
    try:
        return _parse_model(header, arrays)
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path}: the object model is damaged ({type(error).__name__}: {error})") from error


def _parse_model(header: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> ObjectModel:
    view_counts = header["counts"]
    if min(view_counts) < 1:
        raise ValueError(f"each object needs at least 1 view, but one has {min(view_counts)}")
    total_count = sum(view_counts)
    views = _get_array(arrays, "views", np.uint8, (total_count, *METHODS[header["method"]].descriptor_shape))
    sizes = _get_array(arrays, "sizes", np.float32, (total_count, 3))
    directions = _get_array(arrays, "directions", np.float32, (total_count, 2))
    clips = _get_array(arrays, "clips", np.str_, (total_count,))
    if not np.isfinite(sizes[:, SIZE_IN_IMAGE_HEIGHTS]).all():
        raise ValueError("the first column of 'sizes' must be finite")

    templates = []
    for name, (start, stop) in zip(header["names"], pairwise(np.cumsum([0, *view_counts])), strict=True):
        rows = slice(start, stop)
        templates.append(ObjectTemplate(str(name), views[rows], sizes[rows], directions[rows], clips[rows]))
    flow = header["flow"]
    flow_settings = FlowSettings(cells=flow["cells"], noise=flow["noise"], max_gap=flow["max_gap"])
    return ObjectModel(header["method"], flow_settings, tuple(templates))


def _get_array(arrays: dict[str, NDArray[Any]], key: str, dtype: type, expected_shape: tuple[int, ...]) -> NDArray[Any]:
    array: NDArray[Any] = np.asarray(arrays[key], dtype)
    if array.shape != expected_shape:
        raise ValueError(f"{key!r} has the shape {array.shape}, but the header implies {expected_shape}")
    return array
