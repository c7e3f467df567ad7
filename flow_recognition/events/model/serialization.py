"""Serialization of an event model to one ``.npz`` file.

The keys are part of the released file format. They are written out here, so that no Python name determines them.
"""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.archive import load_archive, save_archive
from flow_recognition.errors import InputError
from flow_recognition.events.annotations.labels import MAX_LABEL_COUNT
from flow_recognition.events.model.brightness_parameters import (
    decode_brightness_parameters,
    encode_brightness_arrays,
    encode_brightness_header,
    validate_brightness_parameters,
)
from flow_recognition.events.model.classifier_serialization import (
    decode_classifier,
    encode_classifier_arrays,
    encode_classifier_header,
    read_finite_floats,
    validate_classifier,
)
from flow_recognition.events.model.event_model import (
    DEFAULT_SCALE_RANGE,
    MAX_VARIANT_COUNT,
    EventModel,
)
from flow_recognition.events.model.motion_model import MotionModel
from flow_recognition.events.model.probability_calibration import ProbabilityCalibration
from flow_recognition.events.model.start_calibration import StartCalibration
from flow_recognition.settings import FlowSettings

KIND = "event model"
VERSION = 2
BUILTIN_NAME = "builtin"
BUILTIN_FILE = Path(__file__).with_name("builtin.npz")

_Header = dict[str, Any]
_Arrays = dict[str, NDArray[Any]]


def save_model(model: EventModel, path: str | Path) -> None:
    """Write ``model`` to ``path``, which is replaced atomically."""
    save_archive(path, KIND, VERSION, _encode_header(model), _encode_arrays(model))


def resolve_model_path(name: str | Path) -> Path:
    """Return the file that a model name refers to.

    Only the string ``builtin`` is the shipped model; ``./builtin`` is a file in the working directory.

    Raises:
        InputError: ``name`` is ``builtin`` and the working directory has a file of that name.
    """
    if name != BUILTIN_NAME:
        return Path(name)
    if os.path.isfile(BUILTIN_NAME):  # noqa: PTH113 (it never raises)
        raise InputError(
            f"{BUILTIN_NAME}: names both the shipped model and a file in the working directory; "
            f"write ./{BUILTIN_NAME} for the file, or {BUILTIN_FILE} for the shipped model"
        )
    return BUILTIN_FILE


def load_model(path: str | Path) -> EventModel:
    """Read the event model at ``path``. ``"builtin"`` is the shipped model.

    Raises:
        InputError: The file is unreadable, damaged, of another kind or of a newer format version.
    """
    _, header, arrays = load_archive(resolve_model_path(path), KIND, VERSION)
    try:
        model = _decode_model(header, arrays)
        _validate_model(model)
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path}: the event model is damaged ({type(error).__name__}: {error})") from error
    return model


def _encode_header(model: EventModel) -> _Header:
    header: _Header = {
        "likelihood": model.likelihood,
        "motions": [_encode_motion(motion) for motion in model.motions],
        "aspect": model.aspect,
        "succession": model.succession,
        "flow": {"cells": model.flow.cells, "noise": model.flow.noise, "max_gap": model.flow.max_gap},
        "calibration": _encode_calibration(model.calibration),
        "start_calibration": _encode_start_calibration(model.start_calibration),
        "max_hold": model.max_hold_s,
        "scale_range": model.scale_range,
    }
    if model.classifier:
        header |= encode_classifier_header(model.classifier)
    else:
        header |= encode_brightness_header(model.brightness)
    return header


def _encode_motion(motion: MotionModel) -> _Header:
    return {
        "label": motion.label,
        "cyclic": motion.cyclic,
        "mirrors": motion.mirror_invariant,
        "duration": motion.duration,
        "rate_spread": motion.rate_spread,
        "extent": motion.extent,
        "box": motion.box,
        "velocity": motion.velocity,
        "examples": motion.example_count,
        "explained": motion.explained_energy_fraction,
        "elastic": motion.is_elastic,
        "surround": motion.max_surround_coupling,
    }


def _encode_calibration(calibration: ProbabilityCalibration) -> _Header:
    return {
        "posterior_weight": calibration.posterior_weight,
        "fit_weight": calibration.fit_weight,
        "bias": calibration.bias,
        "threshold": calibration.threshold,
    }


def _encode_start_calibration(calibration: StartCalibration) -> _Header:
    return {
        "fit_weight": calibration.fit_weight,
        "progress_weight": calibration.progress_weight,
        "competition_weight": calibration.competition_weight,
        "bias": calibration.bias,
    }


def _encode_arrays(model: EventModel) -> _Arrays:
    arrays: _Arrays = {
        "mask": np.stack([motion.mask for motion in model.motions]),
        "basis": np.stack([motion.basis for motion in model.motions]),
        "trajectory": np.stack([motion.trajectory for motion in model.motions]),
    }
    if model.classifier:
        arrays |= encode_classifier_arrays(model.classifier)
    else:
        arrays |= encode_brightness_arrays(model.brightness)
    return arrays


def _decode_model(header: _Header, arrays: _Arrays) -> EventModel:
    flow = header["flow"]
    calibration = header["calibration"]
    return EventModel(
        motions=_decode_motions(header, arrays),
        aspect=float(header["aspect"]),
        succession=float(header["succession"]),
        flow=FlowSettings(cells=flow["cells"], noise=flow["noise"], max_gap=flow["max_gap"]),
        classifier=None if header["likelihood"] == "brightness" else decode_classifier(header, arrays),
        calibration=ProbabilityCalibration(
            posterior_weight=calibration["posterior_weight"],
            fit_weight=calibration["fit_weight"],
            bias=calibration["bias"],
            threshold=calibration["threshold"],
        ),
        max_hold_s=float(header.get("max_hold", 0)),
        scale_range=tuple(header.get("scale_range", DEFAULT_SCALE_RANGE)),
        brightness=decode_brightness_parameters(header, arrays),
        start_calibration=_decode_start_calibration(header),
    )


def _decode_start_calibration(header: _Header) -> StartCalibration:
    if "start_calibration" not in header:
        return StartCalibration()
    entry = header["start_calibration"]
    return StartCalibration(
        fit_weight=float(entry["fit_weight"]),
        progress_weight=float(entry["progress_weight"]),
        competition_weight=float(entry["competition_weight"]),
        bias=float(entry["bias"]),
    )


def _decode_motions(header: _Header, arrays: _Arrays) -> tuple[MotionModel, ...]:
    masks = read_finite_floats(arrays, "mask")
    bases = read_finite_floats(arrays, "basis")
    trajectories = read_finite_floats(arrays, "trajectory")
    return tuple(
        MotionModel(
            label=entry["label"],
            cyclic=entry["cyclic"],
            mirror_invariant=entry["mirrors"],
            duration=entry["duration"],
            rate_spread=entry["rate_spread"],
            extent=entry["extent"],
            box=tuple(entry["box"]),
            velocity=tuple(entry["velocity"]),
            example_count=entry["examples"],
            mask=masks[index],
            basis=bases[index],
            trajectory=trajectories[index],
            explained_energy_fraction=entry["explained"],
            is_elastic=bool(entry.get("elastic", False)),
            max_surround_coupling=entry.get("surround"),
        )
        for index, entry in enumerate(header["motions"])
    )


def _validate_model(model: EventModel) -> None:
    """Raise `ValueError` unless the shapes and ranges are valid: the compiled kernels do not check them."""
    for motion in model.motions:
        _validate_motion(motion)
    label_count = len(model.labels)
    if not 0 < label_count <= MAX_LABEL_COUNT:
        raise ValueError(f"it has {label_count} labels, expected 1 to {MAX_LABEL_COUNT}")
    variant_count = np.bincount(model.label_indices).max()
    if variant_count > MAX_VARIANT_COUNT:
        raise ValueError(f"a label has {variant_count} variants, expected at most {MAX_VARIANT_COUNT}")
    if not 0 < model.aspect < np.inf:
        raise ValueError(f"aspect is {model.aspect}, expected a finite positive number")
    if not 0 <= model.succession < 1:
        raise ValueError(f"succession is {model.succession}, expected a probability below 1")
    if not 0 <= model.max_hold_s < np.inf:
        raise ValueError(f"max_hold is {model.max_hold_s}, expected a finite number of seconds from 0")
    min_scale, max_scale = model.scale_range
    if not 0 < min_scale < max_scale < np.inf:
        raise ValueError(f"scale_range is {model.scale_range}, expected two increasing, finite, positive numbers")
    np.asarray_chkfinite(list(_encode_calibration(model.calibration).values()), float)
    np.asarray_chkfinite(list(_encode_start_calibration(model.start_calibration).values()), float)
    validate_brightness_parameters(model.brightness, len(model.motions))
    if model.classifier:
        validate_classifier(model.classifier, len(model.motions))


def _validate_motion(motion: MotionModel) -> None:
    if not isinstance(motion.label, str):
        raise TypeError(f"a label is {motion.label!r}, expected a string")
    knot_count, flow_count = motion.trajectory.shape
    side = len(motion.mask)
    if motion.basis.shape != (flow_count, 2, side, side) or motion.mask.shape != (side, side):
        shapes = f"basis {motion.basis.shape}, mask {motion.mask.shape} and trajectory {motion.trajectory.shape}"
        raise ValueError(f"the shapes of {shapes} are inconsistent")
    if knot_count < 2 or flow_count < 1 or not motion.mask.sum() > 0:
        raise ValueError(f"{motion.label!r} needs at least 2 trajectory knots, 1 basis flow and a non-empty mask")
    if len(motion.box) != 2 or len(motion.velocity) != 2:
        raise ValueError(f"box and velocity of {motion.label!r} must have 2 components")
    np.asarray_chkfinite([*motion.velocity, motion.max_surround_coupling or 0], float)
    if isinstance(motion.max_surround_coupling, str):
        raise TypeError(f"surround of {motion.label!r} is {motion.max_surround_coupling!r}, expected a number")
    sizes = np.asarray_chkfinite([motion.duration, motion.extent, motion.rate_spread, *motion.box], float)
    if not sizes.min() > 0:
        raise ValueError(f"duration, extent, rate_spread and box of {motion.label!r} must be positive")
