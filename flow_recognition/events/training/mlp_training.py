"""Train the multilayer perceptron (MLP): cross-entropy loss, AdamW, a cosine learning-rate schedule and input noise."""

from itertools import pairwise

import numpy as np
from numba import njit
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array, IndexArray
from flow_recognition.events.model.classifier import MultilayerPerceptron

BATCH_SIZE = 512
_STANDARDIZATION_SAMPLE_COUNT = 20_000
MIN_RELATIVE_EMBEDDING_STD = 0.3
"""`min_relative_std` for features with an embedding, of which the training clips may barely activate some units."""

_PEAK_LEARNING_RATE = 3e-3
_WARM_UP_STEP_COUNT = 100
_WEIGHT_DECAY = 0.1
_FIRST_MOMENT_RATE = 0.1
_SECOND_MOMENT_RATE = 0.01
"""Adam's 1 - beta1 and 1 - beta2."""
_ADAM_EPSILON = 1e-12
"""Added to both moments' inputs, which also keeps those of a dead unit from decaying into slow denormal numbers."""

_NOISE_POOL_SIZE = 16 * BATCH_SIZE
"""Input noise is drawn once for this many rows; each batch uses a random run of them."""
_NOISE_SCALE_RANGE = (-0.3, 1.6)
"""Each row's noise is scaled by a uniform factor, clipped at 0, so that some rows are noise-free as in inference."""


def train_mlp(
    features: NDArray[np.float16],
    classes: IndexArray,
    training_indices: IndexArray,
    *,
    hidden_sizes: tuple[int, ...],
    class_count: int,
    step_count: int,
    input_noise_std: float,
    seed: int,
    min_relative_std: float = 0.0,
) -> MultilayerPerceptron:
    """Train an MLP by minibatch gradient descent. The result takes features without standardization.

    Args:
        features: Shape (rows, features). The last feature, the log speed, receives no noise.
        classes: The class of each row.
        training_indices: The rows to train on.
        hidden_sizes: The number of units of each hidden layer.
        class_count: The number of outputs.
        step_count: The number of minibatches.
        input_noise_std: Gaussian input noise, in standard deviations of each feature.
        seed: Seed of the initial weights, the noise and the minibatches.
        min_relative_std: Standardization assumes at least this standard deviation, relative to the median feature's.
    """
    rng = np.random.default_rng(seed)
    feature_count = features.shape[1]
    sampled_features = features[rng.choice(training_indices, _STANDARDIZATION_SAMPLE_COUNT)].astype(np.float32)
    feature_stds = sampled_features.std(axis=0)
    feature_stds = np.maximum(feature_stds, np.float32(min_relative_std) * np.median(feature_stds)) + np.float32(1e-6)

    network = _initialize_mlp((feature_count, *hidden_sizes, class_count), rng)
    parameters = network.weights + network.biases
    adam_moments = [np.zeros((2, parameter.size), np.float32) for parameter in parameters]

    noise_pool = rng.standard_normal((_NOISE_POOL_SIZE, feature_count), np.float32)
    noise_pool *= rng.uniform(*_NOISE_SCALE_RANGE, (_NOISE_POOL_SIZE, 1)).clip(0) * input_noise_std
    noise_pool[:, -1] = 0

    for step in range(step_count):
        batch_indices = training_indices[rng.integers(len(training_indices), size=BATCH_SIZE)]
        noise_offset = rng.integers(_NOISE_POOL_SIZE - BATCH_SIZE)
        noise = noise_pool[noise_offset : noise_offset + BATCH_SIZE]
        inputs = features[batch_indices].astype(np.float32) / feature_stds + noise
        gradients = compute_gradients(network, inputs, classes[batch_indices])
        learning_rate = _compute_learning_rate(step, step_count)
        for parameter, gradient, moments in zip(parameters, gradients, adam_moments, strict=True):
            is_bias = parameter.ndim == 1
            weight_decay = np.float32(0 if is_bias else _WEIGHT_DECAY)
            _apply_adamw_step(parameter.ravel(), gradient.ravel(), moments, learning_rate, weight_decay)

    # Fold the standardization into the first layer.
    first_weights = network.weights[0] / feature_stds[:, None]
    return MultilayerPerceptron((first_weights, *network.weights[1:]), network.biases)


def compute_gradients(network: MultilayerPerceptron, inputs: Float32Array, classes: IndexArray) -> list[Float32Array]:
    """Return the gradients of the cross-entropy loss by backpropagation: those of all weights, then of all biases.

    The loss is summed over the batch, not averaged, because Adam is invariant to the gradient's scale.
    """
    *layer_inputs, probabilities = network.compute_activations(inputs)
    # The gradient with respect to the logits is the softmax output minus the one-hot target.
    output_gradient = probabilities
    output_gradient[np.arange(len(classes)), classes] -= 1

    weight_gradients = []
    bias_gradients = []
    for layer in reversed(range(len(layer_inputs))):
        weight_gradients.append(layer_inputs[layer].T @ output_gradient)
        bias_gradients.append(output_gradient.sum(axis=0))
        if layer > 0:
            output_gradient = output_gradient @ network.weights[layer].T
            output_gradient *= layer_inputs[layer] > 0  # The derivative of the ReLU
    return weight_gradients[::-1] + bias_gradients[::-1]


def _initialize_mlp(layer_sizes: tuple[int, ...], rng: np.random.Generator) -> MultilayerPerceptron:
    """Return an MLP with LeCun-normal weights and zero biases."""
    weights = []
    biases = []
    for input_count, output_count in pairwise(layer_sizes):
        weight_std = np.float32((1 / input_count) ** 0.5)
        weights.append(rng.standard_normal((input_count, output_count), np.float32) * weight_std)
        biases.append(np.zeros(output_count, np.float32))
    return MultilayerPerceptron(tuple(weights), tuple(biases))


def _compute_learning_rate(step: int, step_count: int) -> np.float32:
    """Return the learning rate of a cosine schedule with linear warm-up."""
    warm_up_factor = min((step + 1) / _WARM_UP_STEP_COUNT, 1)
    cosine_factor = (1 + np.cos(np.pi * step / step_count)) / 2
    return np.float32(_PEAK_LEARNING_RATE * warm_up_factor * cosine_factor)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _apply_adamw_step(
    parameter: Float32Array,
    gradient: Float32Array,
    moments: Float32Array,
    learning_rate: np.float32,
    weight_decay: np.float32,
) -> None:
    """Update the flat `parameter` and its `moments`, shape (2, size), in place. There is no bias correction."""
    epsilon = np.float32(_ADAM_EPSILON)
    first_rate = np.float32(_FIRST_MOMENT_RATE)
    second_rate = np.float32(_SECOND_MOMENT_RATE)
    for index in range(len(parameter)):
        first_moment = moments[0, index] + first_rate * (gradient[index] + epsilon - moments[0, index])
        moments[0, index] = first_moment
        second_moment = moments[1, index] + second_rate * (gradient[index] ** 2 + epsilon - moments[1, index])
        moments[1, index] = second_moment
        parameter[index] -= learning_rate * (first_moment / np.sqrt(second_moment) + weight_decay * parameter[index])
