"""The classifier's part of an event model file. Version 1 has no encoder, regressor or verifier."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.events.features.patches import APPEARANCE_PATCH_SIDE, PATCH_SIDE, WindowPatches
from flow_recognition.events.features.temporal_filter import CHANNEL_COUNT, STAGE_COUNT
from flow_recognition.events.model.classifier import (
    FIRST_EVENT_CLASS,
    Classifier,
    FeatureProjection,
    MultilayerPerceptron,
    Regression,
)
from flow_recognition.events.model.encoder import MotionEncoder
from flow_recognition.flow.field import APPEARANCE_CHANNEL_COUNT

_Arrays = dict[str, NDArray[Any]]
_Layers = tuple[tuple[Float32Array, ...], tuple[Float32Array, ...]]


def encode_classifier_header(classifier: Classifier) -> dict[str, Any]:
    """Return the classifier's entries of the header."""
    return {
        "unit": classifier.projection.reference_speed,
        "layers": len(classifier.network.weights),
        "encoder_layers": len(classifier.encoder.weights) if classifier.encoder else 0,
        "verifier_layers": len(classifier.verifier.weights) if classifier.verifier else 0,
    }


def encode_classifier_arrays(classifier: Classifier) -> _Arrays:
    """Return the classifier's arrays by key."""
    arrays: _Arrays = {
        "projection": classifier.projection.basis,
        "states": classifier.class_offsets,
        "vigours": classifier.class_log_speeds,
    }
    arrays |= _encode_layers(classifier.network, prefix="")
    if classifier.encoder:
        arrays |= _encode_layers(classifier.encoder, prefix="encoder_")
    if classifier.verifier:
        arrays |= _encode_layers(classifier.verifier, prefix="verifier_")
    if classifier.regressor is not None:
        arrays["regressor"] = classifier.regressor
    return arrays


def decode_classifier(header: dict[str, Any], arrays: _Arrays) -> Classifier:
    """Return the classifier of a file. Raise `LookupError` for a missing entry, and `ValueError` for NaN."""
    encoder_layer_count = header.get("encoder_layers", 0)
    encoder_layers = _decode_layers(arrays, encoder_layer_count, prefix="encoder_")
    verifier_layer_count = header.get("verifier_layers", 0)
    verifier_layers = _decode_layers(arrays, verifier_layer_count, prefix="verifier_")
    return Classifier(
        projection=FeatureProjection(float(header["unit"]), read_finite_floats(arrays, "projection")),
        network=MultilayerPerceptron(*_decode_layers(arrays, header["layers"], prefix="")),
        class_offsets=arrays["states"].astype(np.int64),
        class_log_speeds=read_finite_floats(arrays, "vigours"),
        encoder=MotionEncoder(*encoder_layers) if encoder_layer_count else None,
        regressor=read_finite_floats(arrays, "regressor") if "regressor" in arrays else None,
        verifier=MultilayerPerceptron(*verifier_layers) if verifier_layer_count else None,
    )


def validate_classifier(classifier: Classifier, motion_count: int) -> None:
    """Raise `ValueError` unless the shapes of ``classifier`` fit each other and ``motion_count`` motion models."""
    if not classifier.projection.reference_speed > 0:
        raise ValueError(f"unit is {classifier.projection.reference_speed}, expected a positive speed")
    offsets = classifier.class_offsets
    if offsets.shape != (motion_count + 1,) or offsets[0] != FIRST_EVENT_CLASS or np.diff(offsets).min() <= 0:
        raise ValueError(f"states must be {motion_count + 1} increasing class indices from {FIRST_EVENT_CLASS}")
    static_flow = np.zeros((1, STAGE_COUNT, CHANNEL_COUNT, PATCH_SIDE, PATCH_SIDE), np.float32)
    no_appearance = np.zeros((1, APPEARANCE_PATCH_SIDE, APPEARANCE_PATCH_SIDE, APPEARANCE_CHANNEL_COUNT), np.float32)
    predictions = classifier(WindowPatches(static_flow, no_appearance))
    if not predictions.class_probabilities.shape[1:] == classifier.class_log_speeds.shape == (offsets[-1],):
        raise ValueError(f"the last layer and vigours must have {offsets[-1]} classes")
    if classifier.regressor is not None and predictions.regressions.shape != (1, len(Regression)):
        raise ValueError(f"regressor must have {len(Regression)} columns")


def read_finite_floats(arrays: _Arrays, key: str) -> Float32Array:
    """Return an array as contiguous float32. Raise `ValueError` if it contains NaN or infinity."""
    return np.ascontiguousarray(np.asarray_chkfinite(arrays[key], np.float32))


def _encode_layers(network: MultilayerPerceptron | MotionEncoder, prefix: str) -> _Arrays:
    arrays: _Arrays = {}
    for layer, (weights, biases) in enumerate(zip(network.weights, network.biases, strict=True)):
        arrays[f"{prefix}weights_{layer}"] = weights
        arrays[f"{prefix}biases_{layer}"] = biases
    return arrays


def _decode_layers(arrays: _Arrays, layer_count: int, prefix: str) -> _Layers:
    weights = tuple(read_finite_floats(arrays, f"{prefix}weights_{layer}") for layer in range(layer_count))
    biases = tuple(read_finite_floats(arrays, f"{prefix}biases_{layer}") for layer in range(layer_count))
    return weights, biases
