"""The confusion matrix and the reliability diagram of an evaluation."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from flow_recognition.common.metrics import HIGH_CONFIDENCE_PROBABILITY, Evaluation
from flow_recognition.views.confusion import ConfusionMatrix
from flow_recognition.views.figures import LITERAL_TEXT_PROPERTIES
from flow_recognition.views.style import get_label_colour, truncate_label

_MAX_ANNOTATED_LABELS = 64
"""A larger confusion matrix is drawn without tick labels and counts."""
_MAX_LARGE_FONT_LABELS = 11
_MIN_CELL_INTENSITY = 0.15
"""Keeps a cell with a single error visible."""
_CELL_INTENSITY_RANGE = 0.7
_WHITE_TEXT_ROW_FRACTION = 0.6
_Z_SCORE = 1.645
"""The standard normal quantile of a two-sided 90% interval."""


def plot_evaluation(evaluation: Evaluation, title: str = "") -> Figure:
    """Return a figure of the confusion matrix beside the reliability diagram."""
    matrix = ConfusionMatrix.from_evaluation(evaluation)
    height_in = max(5.0, 2.5 + 0.2 * min(len(matrix.true_labels), _MAX_ANNOTATED_LABELS))
    figure = Figure((height_in + 5, height_in), layout="constrained")
    figure.suptitle(title, **LITERAL_TEXT_PROPERTIES)
    confusion_axes, reliability_axes = figure.subplots(1, 2, width_ratios=(height_in - 1, 4.5))
    _plot_confusion(confusion_axes, matrix)
    _plot_reliability(reliability_axes, evaluation)
    return figure


def _plot_confusion(axes: Axes, matrix: ConfusionMatrix) -> None:
    """Plot the row-normalized matrix, with the diagonal in blue and the errors in red."""
    counts = np.array(matrix.counts)
    label_count = len(counts)
    row_fractions = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    intensities = np.where(counts, _MIN_CELL_INTENSITY + _CELL_INTENSITY_RANGE * row_fractions, 0)
    signs = 2 * np.eye(label_count) - 1
    axes.imshow(intensities * signs, cmap="RdBu", vmin=-1, vmax=1, interpolation="nearest", aspect="auto")
    axes.set(xlabel="predicted label", ylabel="true label", xticks=[], yticks=[])
    axes.set_title("Confusion matrix", loc="left", fontsize=10)
    if label_count > _MAX_ANNOTATED_LABELS:
        return

    ticks = range(label_count)
    style = {"fontsize": 9 if label_count <= _MAX_LARGE_FONT_LABELS else 7, **LITERAL_TEXT_PROPERTIES}
    axes.set_xticks(
        ticks, map(truncate_label, matrix.predicted_labels), rotation=45, ha="right", rotation_mode="anchor", **style
    )
    axes.set_yticks(ticks, map(truncate_label, matrix.true_labels), **style)
    for row, column in np.argwhere(counts):
        colour = "white" if row_fractions[row, column] > _WHITE_TEXT_ROW_FRACTION else "black"
        axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour, **style)


def _plot_reliability(axes: Axes, evaluation: Evaluation) -> None:
    """Plot the accuracy of each probability bin against its mean predicted probability."""
    axes.plot((0, 1), (0, 1), color="0.4", linestyle="--", linewidth=1, label="perfect calibration")
    axes.axvline(HIGH_CONFIDENCE_PROBABILITY, color="0.4", linestyle=":", linewidth=1)
    bins = evaluation.reliability
    if bins:
        probabilities = np.array([probability_bin.mean_probability for probability_bin in bins])
        total_counts = np.array([probability_bin.prediction_count for probability_bin in bins])
        correct_counts = np.array([probability_bin.correct_count for probability_bin in bins])
        accuracies = correct_counts / total_counts
        lower_bounds, upper_bounds = _compute_wilson_interval(correct_counts, total_counts)
        axes.vlines(probabilities, lower_bounds, upper_bounds, [get_label_colour(0)], alpha=0.4, label="90% interval")
        axes.plot(probabilities, accuracies, "o", color=get_label_colour(0), label="measured (bin size)")
        for probability, accuracy, count in zip(probabilities, accuracies, total_counts, strict=True):
            anchor = (probability, accuracy)
            axes.annotate(f"({count})", anchor, (0, 6), textcoords="offset points", ha="center", fontsize=8)
    axes.set(xlabel="predicted probability", ylabel="fraction correct", xlim=(0, 1.03), ylim=(-0.03, 1.08))
    axes.set_title("Reliability diagram", loc="left", fontsize=10)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=2, fontsize=9, frameon=False)


def _compute_wilson_interval(
    correct_counts: NDArray[np.int64], total_counts: NDArray[np.int64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the lower and upper bounds of the Wilson score interval, which is valid even for one or two trials."""
    z_squared = _Z_SCORE**2
    denominators = total_counts + z_squared
    centres = (correct_counts + z_squared / 2) / denominators
    count_variances = correct_counts * (total_counts - correct_counts) / total_counts
    half_widths = _Z_SCORE * np.sqrt(count_variances + z_squared / 4) / denominators
    return centres - half_widths, centres + half_widths
