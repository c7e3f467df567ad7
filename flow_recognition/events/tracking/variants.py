"""The combination of a label's variants: their probabilities add, and the most probable one gives the state."""

import numpy as np

from flow_recognition.common.array_types import Float64Array, IndexArray


def select_best_variants(probabilities: Float64Array, label_indices: IndexArray) -> tuple[IndexArray, Float64Array]:
    """Return the index of the most probable motion model of every label, and the total probability of every label.

    Args:
        probabilities: Shape (motions,).
        label_indices: `EventModel.label_indices`.
    """
    label_probabilities = np.asarray(np.bincount(label_indices, probabilities), np.float64)
    is_variant = label_indices == np.arange(len(label_probabilities))[:, None]
    return np.where(is_variant, probabilities, -np.inf).argmax(axis=1), label_probabilities
