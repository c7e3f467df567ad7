"""The trained parameters of the brightness likelihood, and their representation in a model file."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array

_ARRAY_KEYS_BY_FIELD = {
    "basis": "brightness_basis",
    "trajectories": "brightness_trajectories",
    "whitening": "brightness_whitening",
    "background_means": "brightness_background_means",
    "background_weights": "brightness_background_weights",
}


@dataclass(frozen=True)
class ResidualModel:
    """The distribution of the brightness residual, projected on basis flows that all motion models share.

    Coefficients are in extents per second.

    Attributes:
        basis: Shape (flows, 2, side, side), with the x component first; orthonormal.
        trajectories: Shape (motions, knots, flows): the coefficients at evenly spaced phases, both ends included.
        whitening: Shape (flows, flows): a row of residual coefficients times this matrix has unit covariance.
        background_means: Shape (components, flows): the flows of the mixture that is the null hypothesis.
        background_weights: Shape (components,): the probabilities of the mixture's components.
    """

    basis: Float32Array
    trajectories: Float32Array
    whitening: Float32Array
    background_means: Float32Array
    background_weights: Float32Array


@dataclass(frozen=True)
class BrightnessParameters:
    """The parameters of the brightness likelihood. The defaults are those of a file of format version 1.

    Attributes:
        gain_control: Whether the derivatives of an underexposed stream are amplified.
        residual_model: None for the paper's density, in which the pixels are independent and the null is zero flow.
    """

    gain_control: bool = False
    residual_model: ResidualModel | None = None


def encode_brightness_header(parameters: BrightnessParameters) -> dict[str, Any]:
    """Return the entries that ``parameters`` add to the header of a model file."""
    return {"gain_control": parameters.gain_control}


def encode_brightness_arrays(parameters: BrightnessParameters) -> dict[str, NDArray[Any]]:
    """Return the arrays that ``parameters`` add to a model file."""
    if parameters.residual_model is None:
        return {}
    return {key: getattr(parameters.residual_model, field) for field, key in _ARRAY_KEYS_BY_FIELD.items()}


def decode_brightness_parameters(header: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> BrightnessParameters:
    """Return the parameters in a model file, or the defaults if it has none.

    Raises:
        KeyError: The file has only some of the arrays.
        ValueError: An array contains NaN or infinity.
    """
    gain_control = bool(header.get("gain_control", False))
    if not any(key in arrays for key in _ARRAY_KEYS_BY_FIELD.values()):
        return BrightnessParameters(gain_control)
    fields = {
        field: np.ascontiguousarray(np.asarray_chkfinite(arrays[key], np.float32))
        for field, key in _ARRAY_KEYS_BY_FIELD.items()
    }
    return BrightnessParameters(gain_control, ResidualModel(**fields))


def validate_brightness_parameters(parameters: BrightnessParameters, motion_count: int) -> None:
    """Raise `ValueError` unless the shapes and ranges are valid: the compiled kernel does not check them."""
    model = parameters.residual_model
    if model is None:
        return
    flow_count, _, side, _ = model.basis.shape
    _, knot_count, _ = model.trajectories.shape
    component_count = model.background_weights.size
    if min(flow_count, side, component_count) < 1 or knot_count < 2:
        raise ValueError("the brightness arrays need at least 1 basis flow, 2 knots and 1 background component")
    expected_shapes = {
        "basis": (flow_count, 2, side, side),
        "trajectories": (motion_count, knot_count, flow_count),
        "whitening": (flow_count, flow_count),
        "background_means": (component_count, flow_count),
        "background_weights": (component_count,),
    }
    for field, expected_shape in expected_shapes.items():
        shape = getattr(model, field).shape
        if shape != expected_shape:
            raise ValueError(f"{_ARRAY_KEYS_BY_FIELD[field]} has shape {shape}, expected {expected_shape}")
    min_weight = model.background_weights.min()
    if not min_weight > 0:
        raise ValueError(f"brightness_background_weights contains {min_weight:g}, expected positive weights")
