"""The pretrained motion encoder: from a window's flow and appearance change to an embedding.

It is trained once, on rendered people and hands (``tools/builtin``). Every event model stores its own copy.
"""

from dataclasses import dataclass

import numpy as np

from flow_recognition.common.array_types import Float32Array


@dataclass(frozen=True)
class MotionEncoder:
    """A convolutional network whose kernels do not overlap, so that every layer is one matrix product.

    A layer concatenates as many consecutive positions of its input as its weights have rows for. The last covers the
    whole window. Every layer has a ReLU.

    Attributes:
        weights: For every layer, shape (inputs, outputs).
        biases: For every layer, shape (outputs,).
    """

    weights: tuple[Float32Array, ...]
    biases: tuple[Float32Array, ...]

    @property
    def embedding_size(self) -> int:
        """The number of outputs."""
        return len(self.biases[-1])

    def __call__(self, tokens: Float32Array) -> Float32Array:
        """Return the embeddings, with shape (windows, embedding size), of the result of `build_tokens`."""
        activations = tokens
        for weights, biases in zip(self.weights, self.biases, strict=True):
            activations = activations.reshape(-1, len(weights)) @ weights
            activations += biases
            np.maximum(activations, 0, out=activations)
        return activations
