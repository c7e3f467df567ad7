"""The Muon optimizer in float32. `torch.optim.Muon` uses bfloat16, which is slow on processors without it."""

from collections.abc import Iterable

import torch

_MOMENTUM = 0.92
_UPDATE_RMS = 0.2
"""Of a step, relative to the learning rate. It matches AdamW's, so that both can share a learning rate."""
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)
_NEWTON_SCHULZ_STEP_COUNT = 4


class Muon:
    """Updates weight matrices along their orthogonalized Nesterov momentum."""

    def __init__(self, matrices: Iterable[torch.Tensor], weight_decay: float) -> None:
        self._matrices = list(matrices)
        self._momenta = [torch.zeros_like(matrix) for matrix in self._matrices]
        self._weight_decay = weight_decay

    @torch.no_grad()
    def update_weights(self, learning_rate: float) -> None:
        """Take one step, and clear the gradients."""
        for matrix, momentum in zip(self._matrices, self._momenta, strict=True):
            momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
            update = _orthogonalize(matrix.grad.lerp(momentum, _MOMENTUM))
            matrix.mul_(1 - learning_rate * self._weight_decay)
            matrix.sub_(update, alpha=learning_rate * _UPDATE_RMS * max(matrix.shape) ** 0.5)
            matrix.grad = None


def _orthogonalize(matrix: torch.Tensor) -> torch.Tensor:
    """Return ``matrix`` with its singular values near 1, by the Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalize(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    result = matrix / (matrix.norm() + 1e-12)
    for _ in range(_NEWTON_SCHULZ_STEP_COUNT):
        gram = result @ result.T
        result = linear * result + (cubic * gram + quintic * gram @ gram) @ result
    return result
