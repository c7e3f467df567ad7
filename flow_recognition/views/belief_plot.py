"""The object posterior and its entropy over time, after figures 7 and 8 of Arbel 2000."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, groupby

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from flow_recognition.objects.tracking.recognizer import Belief
from flow_recognition.views.canvas import GREY, Colour
from flow_recognition.views.figures import LITERAL_TEXT_PROPERTIES
from flow_recognition.views.style import UNKNOWN_OBJECT_CAPTION, get_label_colour, truncate_label

_CURVE_MARKERS = "oxs^vD"
_MAX_MARKERS_PER_CURVE = 60
_MIN_PROBABILITY_INCREASE = 0.005
_MAX_ANNOTATIONS = 12
_ANNOTATION_OFFSETS_PT = (8, 20)
_MAX_PLOTTED_TRACKS = 3
_NO_HYPOTHESIS = -1


@dataclass(frozen=True)
class _BeliefSeries:
    """One track's beliefs as arrays. The hypotheses are the model's objects, followed by the unknown object.

    Attributes:
        times: (frames,), in seconds.
        posteriors: (hypotheses, frames).
        entropies: (frames,), in nats.
        map_indices: Per frame, the maximum a posteriori (MAP) hypothesis, or `_NO_HYPOTHESIS` before any observation.
        captions: One per hypothesis.
        colours: One per hypothesis.
    """

    times: NDArray[np.float64]
    posteriors: NDArray[np.float64]
    entropies: NDArray[np.float64]
    map_indices: list[int]
    captions: list[str]
    colours: list[Colour]

    @classmethod
    def from_beliefs(cls, beliefs: Sequence[Belief]) -> "_BeliefSeries":
        """Return the series of at least one belief."""
        object_names = beliefs[0].names
        posteriors = np.array([belief.posterior for belief in beliefs]).T
        has_observations = [belief.frames > 0 for belief in beliefs]
        return cls(
            times=np.array([belief.time for belief in beliefs]),
            posteriors=posteriors,
            entropies=np.array([belief.entropy for belief in beliefs]),
            map_indices=np.where(has_observations, posteriors.argmax(axis=0), _NO_HYPOTHESIS).tolist(),
            captions=[*map(truncate_label, object_names), UNKNOWN_OBJECT_CAPTION],
            colours=[*map(get_label_colour, range(len(object_names))), GREY],
        )


def plot_beliefs(
    beliefs: Sequence[Belief], entropy_threshold: float, decision_time: float | None = None, title: str = ""
) -> Figure:
    """Return a figure with the posterior above its entropy, one column per track.

    Args:
        beliefs: At least one belief, oldest first.
        entropy_threshold: The entropy below which a belief has converged, in nats.
        decision_time: The time in seconds at which the object was recognized, or None.
        title: The figure's title.
    """
    beliefs_by_title = _group_by_track(beliefs)
    column_count = len(beliefs_by_title)
    figure = Figure((3 + 6 * column_count, 6), layout="constrained")
    figure.suptitle(title, **LITERAL_TEXT_PROPERTIES)
    axes_grid = figure.subplots(2, column_count, sharex=True, squeeze=False)
    for column, (posterior_title, track_beliefs) in enumerate(beliefs_by_title.items()):
        posterior_axes, entropy_axes = axes_grid[:, column]
        series = _BeliefSeries.from_beliefs(track_beliefs)
        _plot_posterior(posterior_axes, series)
        _plot_entropy(entropy_axes, series, entropy_threshold)
        _decorate_axes(posterior_axes, posterior_title, decision_time)
        _decorate_axes(entropy_axes, "Entropy (nats) and most probable hypothesis", decision_time)
        entropy_axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=9, frameon=False)
    return figure


def _group_by_track(beliefs: Sequence[Belief]) -> dict[str, Sequence[Belief]]:
    """Return each column's beliefs by its title: one column, or the longest tracks if any were simultaneous."""
    if all(len(belief.objects) < 2 for belief in beliefs):
        return {"Probability of each object": beliefs}
    beliefs_by_track = defaultdict(list)
    for belief in beliefs:
        for track_belief in belief.objects:
            beliefs_by_track[track_belief.track].append(track_belief)
    ids_by_length = sorted(beliefs_by_track, key=lambda track_id: -len(beliefs_by_track[track_id]))
    plotted_ids = ids_by_length[:_MAX_PLOTTED_TRACKS]
    return {
        f"Track {track_id}: probability of each object": track_beliefs
        for track_id, track_beliefs in beliefs_by_track.items()
        if track_id in plotted_ids
    }


def _decorate_axes(axes: Axes, title: str, decision_time: float | None) -> None:
    """Set the title and mark `decision_time`."""
    if decision_time is not None:
        axes.axvline(decision_time, color="0.2", linestyle="--", linewidth=1, label="decision time")
    axes.set_title(title, loc="left", fontsize=10)
    axes.tick_params(labelsize=9)


def _plot_posterior(axes: Axes, series: _BeliefSeries) -> None:
    """Plot the objects whose probability increased most, the unknown object, and the sum of the remaining objects."""
    object_probabilities = series.posteriors[:-1]
    increases = object_probabilities.max(axis=1) - object_probabilities[:, 0]
    top_indices = np.argsort(-increases, kind="stable")[: len(_CURVE_MARKERS)].tolist()
    plotted_indices = [index for index in top_indices if increases[index] > _MIN_PROBABILITY_INCREASE]
    marker_stride = math.ceil(len(series.times) / _MAX_MARKERS_PER_CURVE)

    curves = []
    captions = []
    for index, marker in zip(plotted_indices, _CURVE_MARKERS, strict=False):
        colour = series.colours[index]
        curves += axes.plot(
            series.times, series.posteriors[index], color=colour, marker=marker, markersize=4, markevery=marker_stride
        )
        captions.append(series.captions[index])
    curves += axes.plot(series.times, series.posteriors[-1], color=GREY, linewidth=2.5, zorder=1)
    captions.append(UNKNOWN_OBJECT_CAPTION)
    remaining_probabilities = np.delete(object_probabilities, plotted_indices, axis=0)
    if len(remaining_probabilities):
        curves += axes.plot(series.times, remaining_probabilities.sum(axis=0), color="0.4", linewidth=0.7)
        captions.append(f"{len(remaining_probabilities)} more")

    # The captions are set afterwards, because `legend` would drop one that starts with "_".
    legend = axes.legend(curves, [""] * len(curves), loc="upper left", bbox_to_anchor=(1, 1), fontsize=9, frameon=False)
    for text, caption in zip(legend.get_texts(), captions, strict=True):
        text.set(text=caption, **LITERAL_TEXT_PROPERTIES)
    axes.set_ylim(-0.03, 1.03)


def _plot_entropy(axes: Axes, series: _BeliefSeries, entropy_threshold: float) -> None:
    """Plot the entropy, the convergence threshold and the MAP hypothesis."""
    axes.plot(series.times, series.entropies, color="0.2", linewidth=1)
    axes.axhline(entropy_threshold, color="0.2", linestyle=":", linewidth=1, label="convergence threshold")
    _mark_map_hypotheses(axes, series)
    max_entropy = max(series.entropies.max(), entropy_threshold)
    axes.set(xlabel="time (s)", ylim=(-0.04 * max_entropy, 1.3 * max_entropy))


def _mark_map_hypotheses(axes: Axes, series: _BeliefSeries) -> None:
    """Draw a point per frame in the colour of its MAP hypothesis, and annotate the longest runs of one hypothesis."""
    map_indices = series.map_indices
    observed_frames = [frame for frame, index in enumerate(map_indices) if index != _NO_HYPOTHESIS]
    colours = [series.colours[map_indices[frame]] for frame in observed_frames]
    axes.scatter(series.times[observed_frames], series.entropies[observed_frames], s=18, c=colours or None, zorder=3)

    frame_groups = groupby(range(len(map_indices)), key=lambda frame: map_indices[frame])
    runs = [list(frames) for index, frames in frame_groups if index != _NO_HYPOTHESIS]
    longest_runs = sorted(runs, key=len, reverse=True)[:_MAX_ANNOTATIONS]
    first_frames = sorted(run[0] for run in longest_runs)
    for frame, offset_pt in zip(first_frames, cycle(_ANNOTATION_OFFSETS_PT)):
        caption = series.captions[map_indices[frame]]
        anchor = (series.times[frame], series.entropies[frame])
        axes.annotate(
            caption,
            anchor,
            (0, offset_pt),
            textcoords="offset points",
            fontsize=9,
            in_layout=False,
            **LITERAL_TEXT_PROPERTIES,
        )
