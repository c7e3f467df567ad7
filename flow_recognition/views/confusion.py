"""A dense confusion matrix with captions, for a terminal table or a plot."""

from typing import NamedTuple

from flow_recognition.common.metrics import Evaluation
from flow_recognition.objects.training.evaluate import ObjectEvaluation
from flow_recognition.views.style import UNKNOWN_OBJECT_CAPTION


class ConfusionMatrix(NamedTuple):
    """A confusion matrix. Its last row and last column are the null label.

    Attributes:
        true_labels: The row captions.
        predicted_labels: The column captions.
        counts: Indexed by true label, then by predicted label.
    """

    true_labels: list[str]
    predicted_labels: list[str]
    counts: list[list[int]]

    @classmethod
    def from_evaluation(cls, evaluation: Evaluation) -> "ConfusionMatrix":
        """Return the confusion matrix of `evaluation`."""
        if isinstance(evaluation, ObjectEvaluation):
            null_row_caption = UNKNOWN_OBJECT_CAPTION
            null_column_caption = "(no name)"
        else:
            null_row_caption = "(none)"
            null_column_caption = "(missed)"
        labels = list(evaluation.scores)
        keys = [*labels, None]
        counts = []
        for true_label in keys:
            row = [evaluation.confusion[true_label, predicted_label] for predicted_label in keys]
            counts.append(row)
        return cls([*labels, null_row_caption], [*labels, null_column_caption], counts)
