"""The encoder and its heads in PyTorch: the loss, the optimizer, and the export as a `Classifier`."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn import functional

from flow_recognition.events.features.patches import PATCH_SIDE
from flow_recognition.events.features.temporal_filter import CHANNEL_COUNT
from flow_recognition.events.features.tokens import TOKEN_COUNT, TOKEN_SIZE
from flow_recognition.events.model.classifier import Classifier, FeatureProjection, MultilayerPerceptron, Regression
from flow_recognition.events.model.encoder import MotionEncoder
from tools.builtin.labels import AUXILIARY_CLASS_COUNT, CLASS_OFFSETS
from tools.builtin.targets import TARGET_TYPE
from tools.corpus.hands.anatomy import HandShape
from tools.muon import Muon

TOKEN_QUANTIZATION_STEPS = 20
"""Tokens are buffered as 8-bit integers, with this many steps per unit."""

_TOKEN_WIDTH = 48
_SQUARE_WIDTH = 96
"""The outputs of the first layer for one token, and of the second for a 2x2 square of tokens."""
_EMBEDDING_SIZE = 192
_HIDDEN_SIZE = 192
_OUTPUT_SIZES = (
    int(CLASS_OFFSETS[-1]),
    len(Regression),
    AUXILIARY_CLASS_COUNT,
    len(HandShape),
    *TARGET_TYPE["hand"].shape,
)
_TOKEN_DROPOUT_PROBABILITY = 0.05

# Loss
_REGRESSION_UNITS = torch.tensor([0.1, 0.1, 0.15, 0.35, 0.35, 0.35])
_HAND_UNIT_EXTENTS = 0.15
_REGRESSION_WEIGHT = 0.25
_PRESENCE_WEIGHT = 0.5
_AUXILIARY_WEIGHT = 0.8
_HAND_SHAPE_WEIGHT = 0.8
_HAND_WEIGHT = 0.2

# Optimization
_PEAK_LEARNING_RATE = 6e-3
_WEIGHT_DECAY = 0.08
_WARM_UP_FRACTION = 0.01
_CHUNK_SIZE = 256
"""The activations of this many windows fit in the processor's cache."""


class EncoderNetwork(nn.Module):
    """The layers of `MotionEncoder`, a hidden layer, and one linear layer for all heads."""

    def __init__(self) -> None:
        super().__init__()
        shapes = [
            (TOKEN_SIZE, _TOKEN_WIDTH),
            (4 * _TOKEN_WIDTH, _SQUARE_WIDTH),
            (TOKEN_COUNT // 4 * _SQUARE_WIDTH, _EMBEDDING_SIZE),
            (_EMBEDDING_SIZE, _HIDDEN_SIZE),
        ]
        self.layers = nn.ModuleList(nn.Linear(*shape) for shape in shapes)
        self.heads = nn.Linear(_HIDDEN_SIZE, sum(_OUTPUT_SIZES))

    def forward(self, tokens: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Return the outputs of every head, in the order of `_OUTPUT_SIZES`."""
        activations = tokens
        for layer in self.layers:
            activations = layer(activations.reshape(-1, layer.in_features)).relu_()
        return self.heads(activations).split(_OUTPUT_SIZES, dim=1)

    def export_classifier(self) -> Classifier:
        """Return the encoder with the built-in model's heads. Its `class_log_speeds` are zero."""
        weights = [layer.weight.detach().numpy().T.copy() for layer in (*self.layers, self.heads)]
        biases = [layer.bias.detach().numpy().copy() for layer in (*self.layers, self.heads)]
        class_count, regression_count = _OUTPUT_SIZES[:2]
        hidden_weights = np.pad(weights[3], ((0, 1), (0, 0)))  # The log speed feature is not read.
        class_weights = weights[4][:, :class_count].copy()
        regressor = np.vstack([weights[4], biases[4]])[:, class_count : class_count + regression_count].copy()
        regressor[:, 1:] *= _REGRESSION_UNITS.numpy()
        return Classifier(
            projection=FeatureProjection(1.0, np.zeros((CHANNEL_COUNT * PATCH_SIDE**2, 0), np.float32)),
            network=MultilayerPerceptron((hidden_weights, class_weights), (biases[3], biases[4][:class_count])),
            class_offsets=CLASS_OFFSETS,
            class_log_speeds=np.zeros(class_count, np.float32),
            encoder=MotionEncoder(tuple(weights[:3]), tuple(biases[:3])),
            regressor=regressor,
        )


class EncoderTrainer:
    """Trains the hidden layers' weights with Muon, and the other parameters with AdamW."""

    def __init__(self) -> None:
        self.network = EncoderNetwork()
        self._muon = Muon((layer.weight for layer in self.network.layers), _WEIGHT_DECAY)
        other_parameters = [*(layer.bias for layer in self.network.layers), *self.network.heads.parameters()]
        self._adam = torch.optim.AdamW(other_parameters, betas=(0.9, 0.98), weight_decay=0.01)

    def train_step(self, tokens: NDArray[np.int8], targets: NDArray[np.void], progress: float) -> NDArray[np.float32]:
        """Take one step, at the fraction ``progress`` of the training, and return the weighted terms of the loss."""
        self.network.zero_grad()
        total_losses = torch.zeros(6)
        for start in range(0, len(tokens), _CHUNK_SIZE):
            chunk = np.s_[start : start + _CHUNK_SIZE]
            gains = (torch.rand(len(tokens[chunk]), TOKEN_COUNT, 1) >= _TOKEN_DROPOUT_PROBABILITY).float()
            inputs = torch.from_numpy(tokens[chunk]).float().mul_(gains / TOKEN_QUANTIZATION_STEPS)
            losses = _compute_losses(self.network(inputs), targets[chunk]) / len(tokens)
            losses.sum().backward()
            total_losses += losses.detach()

        learning_rate = _PEAK_LEARNING_RATE * min(progress / _WARM_UP_FRACTION + 0.1, 1 - progress)
        self._adam.param_groups[0]["lr"] = learning_rate / 2
        self._adam.step()
        self._muon.update_weights(learning_rate)
        return total_losses.numpy()


def _compute_losses(outputs: tuple[torch.Tensor, ...], records: NDArray[np.void]) -> torch.Tensor:
    """Return the weighted sum over the windows of every term of the loss."""
    event_logits, regressions, auxiliary_logits, shape_logits, hands = outputs
    targets = {name: torch.from_numpy(records[name].copy()) for name in TARGET_TYPE.names}

    def sum_cross_entropy(logits: torch.Tensor, name: str) -> torch.Tensor:
        return functional.cross_entropy(logits, targets[name], reduction="sum")

    def sum_known(compute_loss: object, predictions: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
        return (compute_loss(predictions, values.nan_to_num(), reduction="none") * values.isfinite()).sum()

    presences = targets["regression"][:, 0]
    motions = targets["regression"][:, 1:] / _REGRESSION_UNITS
    losses = [
        sum_cross_entropy(event_logits, "event_class"),
        _PRESENCE_WEIGHT * sum_known(functional.binary_cross_entropy_with_logits, regressions[:, 0], presences),
        _REGRESSION_WEIGHT * sum_known(functional.smooth_l1_loss, regressions[:, 1:], motions),
        _AUXILIARY_WEIGHT * sum_cross_entropy(auxiliary_logits, "auxiliary_class"),
        _HAND_SHAPE_WEIGHT * sum_cross_entropy(shape_logits, "hand_shape"),
        _HAND_WEIGHT * sum_known(functional.smooth_l1_loss, hands, targets["hand"] / _HAND_UNIT_EXTENTS),
    ]
    return torch.stack(losses)
