import numpy as np
import pytest

from flow_recognition.events.model.classifier import MultilayerPerceptron
from flow_recognition.events.training.mlp_training import compute_gradients, train_mlp

FINITE_DIFFERENCE_STEP = 1e-6


def compute_cross_entropy(network, inputs, classes):
    probabilities = network(inputs)
    return -np.log(probabilities[np.arange(len(classes)), classes]).sum()


def compute_numerical_gradient(network, parameter, inputs, classes):
    """Return the gradient of the loss with respect to one array of `network`, by central differences."""
    gradient = np.empty_like(parameter)
    for index in np.ndindex(parameter.shape):
        original_value = parameter[index]
        parameter[index] = original_value + FINITE_DIFFERENCE_STEP
        upper_loss = compute_cross_entropy(network, inputs, classes)
        parameter[index] = original_value - FINITE_DIFFERENCE_STEP
        lower_loss = compute_cross_entropy(network, inputs, classes)
        parameter[index] = original_value
        gradient[index] = (upper_loss - lower_loss) / (2 * FINITE_DIFFERENCE_STEP)
    return gradient


def test_backpropagation_passes_gradient_check():
    rng = np.random.default_rng(0)
    weights = tuple(rng.normal(0, 0.5, shape) for shape in [(5, 7), (7, 6), (6, 4)])
    biases = tuple(rng.normal(0, 0.5, size) for size in [7, 6, 4])
    network = MultilayerPerceptron(weights, biases)
    inputs = rng.standard_normal((16, 5))
    classes = rng.integers(4, size=16)

    gradients = compute_gradients(network, inputs, classes)

    for parameter, gradient in zip(weights + biases, gradients, strict=True):
        expected_gradient = compute_numerical_gradient(network, parameter, inputs, classes)
        assert np.abs(expected_gradient).max() > 0.01
        assert gradient == pytest.approx(expected_gradient, abs=1e-6)


def test_train_mlp_fits_only_training_rows_with_unscaled_features():
    rng = np.random.default_rng(0)
    features = (rng.standard_normal((600, 3)) * [100, 0.01, 1]).astype(np.float16)
    true_classes = ((features[:, 0] > 0) ^ (features[:, 1] > 0)).astype(np.int64)
    classes = np.concatenate([true_classes[:300], 1 - true_classes[300:]])

    network = train_mlp(
        features,
        classes,
        np.arange(300),
        hidden_sizes=(256, 192),
        class_count=2,
        step_count=60,
        input_noise_std=0.1,
        seed=0,
    )

    predicted_classes = network(features[300:].astype(np.float32)).argmax(axis=1)
    assert np.mean(predicted_classes == true_classes[300:]) > 0.9
