import numpy as np
import pytest
from scipy.signal import correlate

from flow_recognition.flow.segmentation import SEGMENTER_WEIGHTS_PATH
from flow_recognition.flow.segmentation_features import INPUT_FEATURE_COUNT
from flow_recognition.flow.unet import depth_to_space, load_unet, run_unet, space_to_depth


def convolve_with_scipy(image, matrix):
    """Apply a layer's matrix, whose last row holds the biases, as a zero-padded convolution."""
    weights = matrix[:-1]
    biases = matrix[-1]
    channel_count = image.shape[2]
    kernel_size = round((len(weights) / channel_count) ** 0.5)
    padding = (kernel_size // 2, kernel_size // 2)
    padded_image = np.pad(image, [padding, padding, (0, 0)])
    kernels = weights.T.reshape(-1, kernel_size, kernel_size, channel_count)
    return np.dstack([correlate(padded_image, kernel, "valid", "direct") for kernel in kernels]) + biases


@pytest.mark.parametrize("grid_shape", [(8, 8), (16, 40), (24, 8)])
def test_unet_matches_reference_convolution(grid_shape):
    with np.load(SEGMENTER_WEIGHTS_PATH) as archive:
        layers = {name: matrix.astype(float) for name, matrix in archive.items()}

    def apply_reference_layer(name, image):
        output = convolve_with_scipy(image, layers[name])
        return output if name == "out" else np.maximum(output, 0)

    features = np.random.default_rng(0).uniform(-1, 1, (*grid_shape, INPUT_FEATURE_COUNT)).astype(np.float32)
    expected_logits = run_unet(features, apply_reference_layer)
    np.testing.assert_allclose(load_unet(SEGMENTER_WEIGHTS_PATH)(features), expected_logits, atol=2e-3, rtol=1e-3)


def test_space_to_depth_moves_each_block_into_channels():
    image = np.arange(4 * 6 * 3).reshape(4, 6, 3)
    assert space_to_depth(image)[1, 2].tolist() == image[2:, 4:].ravel().tolist()


def test_depth_to_space_inverts_space_to_depth():
    image = np.arange(4 * 6 * 3).reshape(4, 6, 3)
    np.testing.assert_array_equal(depth_to_space(space_to_depth(image)), image)
