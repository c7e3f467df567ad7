"""The window classifier: from a window's filtered flow to the probability of every event and phase, and of no event.

Stored classifiers were trained on these features: a change to a constant of this module needs a new version of the
model file format.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.events.features.patches import PATCH_SIDE, WindowPatches
from flow_recognition.events.features.temporal_filter import CHANNEL_COUNT, SPEED_CHANNEL, STAGE_COUNT
from flow_recognition.events.features.tokens import build_tokens
from flow_recognition.events.model.encoder import MotionEncoder

BACKGROUND_CLASS = 0
"""The negative class of a window that is not on a target."""
IDLE_CLASS = 1
"""The negative class of a window on a target between events."""
FIRST_EVENT_CLASS = 2
"""The index of the first class that stands for a phase interval of an event."""

_LOG_SPEED_STAGE = 3
"""The temporal filter stage from which the log speed feature is computed."""
_LOG_SPEED_OFFSET = np.float32(0.2)
"""Added to the relative speed, so that its logarithm is finite in a static window."""
_MIN_VERIFIER_FACTOR = np.float32(0.1)
"""Low enough that no event begins, and high enough that a track survives a few vetoed frames, as in an occlusion."""
_MIN_LOGIT = -30
"""Relative to the largest logit. It keeps the softmax clear of denormal numbers, which are slow."""


@dataclass(frozen=True)
class FeatureProjection:
    """Basis flows and basis speed maps that all events share, scaled so that the coefficients are of order one.

    Attributes:
        reference_speed: In extents per second. Faster flow is compressed, so that no outlier dominates.
        basis: Shape (channels * side * side, coefficients).
    """

    reference_speed: float
    basis: Float32Array

    @property
    def feature_count(self) -> int:
        """The number of features of a window."""
        return STAGE_COUNT * int(self.basis.shape[1]) + 1

    @cached_property
    def _diagonal_blocks(self) -> tuple[Float32Array, Float32Array]:
        """The non-zero blocks of the basis: the flows read the two velocity channels, the speed maps the third."""
        velocity_rows, speed_rows = np.split(self.basis, [SPEED_CHANNEL * PATCH_SIDE * PATCH_SIDE])
        flow_count = np.count_nonzero(velocity_rows.any(axis=0))
        return velocity_rows[:, :flow_count].copy(), speed_rows[:, flow_count:].copy()

    def __call__(self, patches: Float32Array) -> Float32Array:
        """Return the features of ``patches``, which have shape (windows, stages, channels, side, side).

        Returns:
            Shape (windows, features): the coefficients of every stage, and last the window's log mean speed.
        """
        flat_patches = patches.reshape(-1, CHANNEL_COUNT * PATCH_SIDE * PATCH_SIDE)
        rows = compress_speeds(flat_patches, np.float32(self.reference_speed))
        flow_basis, speed_basis = self._diagonal_blocks
        flow_coefficients = rows[:, : len(flow_basis)] @ flow_basis
        speed_coefficients = rows[:, len(flow_basis) :] @ speed_basis
        coefficients = np.hstack([flow_coefficients, speed_coefficients])

        speed_sums = np.einsum("wij->w", patches[:, _LOG_SPEED_STAGE, SPEED_CHANNEL])
        relative_speeds = speed_sums / np.float32(PATCH_SIDE * PATCH_SIDE * self.reference_speed)

        features = np.empty((len(patches), self.feature_count), np.float32)
        features[:, :-1] = coefficients.reshape(len(patches), self.feature_count - 1)
        features[:, -1] = np.log(np.maximum(relative_speeds, 0) + _LOG_SPEED_OFFSET)
        return features


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def compress_speeds(rows: Float32Array, reference_speed: np.float32) -> Float32Array:
    """Return ``rows`` relative to ``reference_speed``, compressed: linear below it, and a square root above it."""
    values = rows.ravel()
    result = np.empty(rows.size, np.float32)
    for index in range(values.size):
        result[index] = values[index] / np.sqrt(reference_speed * (reference_speed + abs(values[index])))
    return result.reshape(rows.shape)


@dataclass(frozen=True)
class MultilayerPerceptron:
    """A multilayer perceptron with ReLU hidden layers and a softmax output.

    Attributes:
        weights: For every layer, shape (inputs, outputs).
        biases: For every layer, shape (outputs,).
    """

    weights: tuple[Float32Array, ...]
    biases: tuple[Float32Array, ...]

    def compute_activations(self, features: Float32Array) -> list[Float32Array]:
        """Return the input, the output of every hidden layer, and the class probabilities; a row is a window."""
        layers = [features]
        for weights, biases in zip(self.weights, self.biases, strict=True):
            layer = layers[-1] @ weights
            layer += biases
            is_hidden = len(layers) < len(self.weights)
            if is_hidden:
                np.maximum(layer, 0, out=layer)
            else:
                _apply_softmax(layer)
            layers.append(layer)
        return layers

    def __call__(self, features: Float32Array) -> Float32Array:
        """Return the class probabilities, with shape (windows, classes)."""
        return self.compute_activations(features)[-1]


def _apply_softmax(logits: Float32Array) -> None:
    """Replace every row by its softmax, in place. `scipy.special` is not used, because its import slows start-up."""
    logits -= logits.max(axis=1, keepdims=True)
    np.maximum(logits, _MIN_LOGIT, out=logits)
    np.exp(logits, out=logits)
    logits /= logits.sum(axis=1, keepdims=True)


def attenuate_events(class_probabilities: Float32Array, factors: Float32Array) -> None:
    """Multiply every window's probabilities by its factor in place, and give the remainder to the background."""
    class_probabilities *= factors[:, None]
    class_probabilities[:, BACKGROUND_CLASS] += 1 - factors


def compute_features(
    patches: WindowPatches, projection: FeatureProjection, encoder: MotionEncoder | None
) -> Float32Array:
    """Return shape (windows, features): the embedding of ``encoder``, if any, and the features of ``projection``."""
    coefficients = projection(patches.flow)
    return np.hstack([encoder(build_tokens(patches)), coefficients]) if encoder else coefficients


class Regression(IntEnum):
    """The outputs of a regressor: the subject nearest to a window, with lengths in the window's extents."""

    PRESENCE_LOGIT = 0
    """Whether a subject is near enough for the other outputs to be valid."""
    OFFSET_X = 1
    OFFSET_Y = 2
    LOG_SCALE_RATIO = 3
    VELOCITY_X = 4
    VELOCITY_Y = 5
    """Per second, after ego-motion compensation."""
    SCALE_RATE = 6
    """The growth of the log extent per second."""


class Predictions(NamedTuple):
    """The outputs of a `Classifier`.

    Attributes:
        class_probabilities: Shape (windows, classes).
        log_speeds: Shape (windows,): the log mean speed feature.
        regressions: Shape (windows, outputs), with the columns of `Regression`, or none without a regressor.
    """

    class_probabilities: Float32Array
    log_speeds: Float32Array
    regressions: Float32Array


@dataclass(frozen=True)
class Classifier:
    """The trained part of the flow likelihood."""

    projection: FeatureProjection
    network: MultilayerPerceptron
    class_offsets: NDArray[np.int64]
    """Event i has the classes from entry i up to entry i + 1, one for every equal phase interval."""
    class_log_speeds: Float32Array
    """The mean of the log speed feature in every class, at amplitude 1."""
    encoder: MotionEncoder | None = None
    regressor: Float32Array | None = None
    """Shape (hidden units + 1, outputs): from the network's last hidden layer to `Regression`; the biases are last."""
    verifier: MultilayerPerceptron | None = None
    """From the embedding to the probabilities of a rendered negative and of an event. The first vetoes any event."""

    def __call__(self, patches: WindowPatches) -> Predictions:
        """Classify the windows of ``patches``."""
        return self.classify_features(compute_features(patches, self.projection, self.encoder))

    def classify_features(self, features: Float32Array) -> Predictions:
        """Classify the result of `compute_features`."""
        *_, hidden_activations, probabilities = self.network.compute_activations(features)
        if self.verifier:
            verifier_probabilities = self.verifier(features[:, : len(self.verifier.weights[0])])
            attenuate_events(probabilities, np.maximum(verifier_probabilities[:, 1], _MIN_VERIFIER_FACTOR))
        if self.regressor is None:
            regressions = np.zeros((len(features), 0), np.float32)
        else:
            regressions = hidden_activations @ self.regressor[:-1] + self.regressor[-1]
        return Predictions(probabilities, features[:, -1], regressions)
