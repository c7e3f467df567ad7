"""The event posterior over time, after figures 10 to 12 of Black 1999."""

from itertools import chain, cycle, groupby

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from numpy.typing import NDArray

from flow_recognition.events.tracking.results import Event
from flow_recognition.views.canvas import GREY
from flow_recognition.views.figures import LITERAL_TEXT_PROPERTIES, get_coefficient_style
from flow_recognition.views.posterior_history import PosteriorHistory
from flow_recognition.views.style import get_label_colour, truncate_label

_MAX_LABEL_ROWS = 20
_LABEL_ROW_HEIGHT_IN = 0.24
_MIN_TIME_SPAN_S = 0.1
_MAX_ANNOTATIONS = 24
_ANNOTATION_OFFSETS_PT = (5, -12)
_MIN_COMPLETION_PROBABILITY = 0.002
_MIN_CONDITIONING_PROBABILITY = 0.3
"""An expectation conditioned on a less probable label is uninformative, and is not plotted."""
_AXES_TITLES = (
    "Probability of each event (a row spans 0 to 1)",
    "Phase: marginal (grey) and expected (colour)",
    "Completion probability (lines) and probability of detected events (bars)",
    "Position, x (px)",
    "Position, y (px)",
    "Expected coefficients of the most probable event",
)


def plot_posterior(history: PosteriorHistory, title: str = "") -> Figure:
    """Return a figure of the posterior's marginals and expectations. `history` must hold at least one frame."""
    times = np.array([column.time for column in history.columns])
    probabilities = np.array([column.probabilities for column in history.columns]).T
    indices_by_peak = np.argsort(-probabilities.max(axis=1), kind="stable")
    plotted_indices = sorted(indices_by_peak[:_MAX_LABEL_ROWS].tolist())

    heights_in = [_LABEL_ROW_HEIGHT_IN * (len(plotted_indices) + 2), 1.3, 1.5, 0.9, 0.9, 1.1]
    figure = Figure((11, sum(heights_in) + 2.4), layout="constrained")
    figure.suptitle(title, **LITERAL_TEXT_PROPERTIES)
    all_axes = figure.subplots(len(heights_in), sharex=True, height_ratios=heights_in)
    label_axes, phase_axes, completion_axes, x_axes, y_axes, coefficient_axes = all_axes

    _plot_label_probabilities(label_axes, times, probabilities, history.labels, plotted_indices)
    _plot_marginals(phase_axes, x_axes, y_axes, times, history)
    _plot_expectations(phase_axes, coefficient_axes, times, history)
    _plot_completions(completion_axes, times, history)
    for axes, axes_title in zip(all_axes, _AXES_TITLES, strict=True):
        axes.set_title(axes_title, loc="left", fontsize=10)
        axes.tick_params(labelsize=9)
    end_time = max(times[-1], history.start_time + _MIN_TIME_SPAN_S)
    coefficient_axes.set(xlabel="time (s)", xlim=(history.start_time, end_time))
    return figure


def _plot_label_probabilities(
    axes: Axes,
    times: NDArray[np.float64],
    probabilities: NDArray[np.float64],
    labels: list[str],
    plotted_indices: list[int],
) -> None:
    """Plot `probabilities`, (labels, times), with a row per label.

    Rows stay readable where dozens of curves would not, and serve as the colour legend.
    """
    rows = [(truncate_label(labels[index]), probabilities[index], get_label_colour(index)) for index in plotted_indices]
    remaining_probabilities = np.delete(probabilities, plotted_indices, axis=0)
    if len(remaining_probabilities):
        rows.append((f"{len(remaining_probabilities)} more", remaining_probabilities.sum(axis=0), GREY))
    rows.append(("none", 1 - probabilities.sum(axis=0), GREY))

    captions = []
    for baseline, (caption, values, colour) in enumerate(reversed(rows)):
        axes.fill_between(times, baseline, baseline + 0.9 * values, color=colour, linewidth=0.8)
        captions.append(caption)
    axes.set_yticks(np.arange(len(rows)) + 0.4, captions, **LITERAL_TEXT_PROPERTIES)
    axes.set_ylim(0, len(rows))


def _plot_marginals(
    phase_axes: Axes, x_axes: Axes, y_axes: Axes, times: NDArray[np.float64], history: PosteriorHistory
) -> None:
    """Plot the histograms of phase, x and y over time."""
    marginals = np.stack([column.marginals for column in history.columns], axis=-1)
    time_edges = np.r_[history.start_time, times]
    upper_limits = (1, *history.image_size)
    for axes, marginal, upper_limit in zip((phase_axes, x_axes, y_axes), marginals, upper_limits, strict=True):
        bin_edges = np.linspace(0, upper_limit, len(marginal) + 1)
        axes.pcolormesh(time_edges, bin_edges, marginal, cmap="Greys", norm=PowerNorm(0.5, 0, 1), rasterized=True)
    y_axes.invert_yaxis()  # Image rows increase downward.


def _plot_expectations(
    phase_axes: Axes, coefficient_axes: Axes, times: NDArray[np.float64], history: PosteriorHistory
) -> None:
    """Plot the expected phase and basis coefficients, conditioned on the most probable label."""
    columns = history.columns
    map_probabilities = np.array([column.probabilities[column.map_index] for column in columns])
    is_informative = map_probabilities > _MIN_CONDITIONING_PROBABILITY

    phases = np.where(is_informative, [column.phase for column in columns], np.nan)
    colours = [get_label_colour(column.map_index) for column in columns]
    phase_axes.scatter(times, phases, s=5, c=colours, linewidths=0)

    coefficients = np.array([column.coefficients for column in columns]).T
    for index, values in enumerate(coefficients):
        coefficient_axes.plot(times, np.where(is_informative, values, np.nan), **get_coefficient_style(index))
    coefficient_axes.legend(
        loc="lower right", bbox_to_anchor=(1, 1), ncols=8, fontsize=8, frameon=False, borderaxespad=0
    )


def _plot_completions(axes: Axes, times: NDArray[np.float64], history: PosteriorHistory) -> None:
    """Plot each label's completion probability as a curve, and each detected event as a bar."""
    completions = np.array([column.completions for column in history.columns]).T
    for label_index, values in enumerate(completions):
        visible_values = np.where(values > _MIN_COMPLETION_PROBABILITY, values, np.nan)
        axes.plot(times, visible_values, color=get_label_colour(label_index), linewidth=1)

    events = list(chain.from_iterable(column.events for column in history.columns))
    events.sort(key=lambda event: event.start)
    start_times = [event.start for event in events]
    end_times = [event.end for event in events]
    probabilities = [event.probability for event in events]
    colours = [get_label_colour(history.labels.index(event.label)) for event in events]
    axes.hlines(probabilities, start_times, end_times, colours, linewidth=3)
    axes.scatter(end_times, probabilities, s=70, c=colours, marker="|")
    axes.set(ylim=(0, 1.2), yticks=(0, 0.5, 1))
    _annotate_events(axes, events)


def _annotate_events(axes: Axes, events: list[Event]) -> None:
    """Annotate the first event of each run of one label and track, alternately above and below the bar."""
    runs = groupby(events, key=lambda event: (event.label, event.track))
    first_events = [next(run) for _, run in runs]
    if len(first_events) > _MAX_ANNOTATIONS:
        return
    for event, offset_pt in zip(first_events, cycle(_ANNOTATION_OFFSETS_PT)):
        caption = truncate_label(event.label)
        anchor = (event.start, event.probability)
        axes.annotate(
            caption,
            anchor,
            (0, offset_pt),
            textcoords="offset points",
            fontsize=8,
            in_layout=False,
            **LITERAL_TEXT_PROPERTIES,
        )
