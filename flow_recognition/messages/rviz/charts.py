"""Probability bars, a phase dial and an entropy chart, drawn with RViz markers."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.box import Box
from flow_recognition.common.probability import compute_entropy
from flow_recognition.messages.detections import NULL_LABEL
from flow_recognition.messages.rviz.layout import (
    BACKGROUND_DEPTH_M,
    IMAGE_DEPTH_M,
    MARKER_DEPTH_M,
    TEXT_DEPTH_M,
    ImagePlane,
    PanelRect,
)
from flow_recognition.messages.rviz.marker_builder import MarkerArrayBuilder
from flow_recognition.views.canvas import GREY, WHITE, Colour
from flow_recognition.views.style import get_label_colour, truncate_label

_TEXT_HEIGHT_M = 0.068
_BACKGROUND_COLOUR: Colour = (0.17, 0.18, 0.21)

# The vertices of the unit square's two triangles.
_QUAD_X = np.array([0, 1, 1, 0, 1, 0])
_QUAD_Y = np.array([0, 0, 1, 0, 1, 1])
_QUAD_VERTEX_COUNT = len(_QUAD_X)

# The end points of the four edges of a centred unit square, starting with the top edge.
_BOX_EDGE_X = np.array([-1, 1, 1, 1, 1, -1, -1, -1]) / 2
_BOX_EDGE_Y = np.array([-1, -1, -1, 1, 1, 1, 1, -1]) / 2
_BOX_LINE_WIDTH_M = 0.009

_MIN_ROW_SPACING_M = 0.11
_BAR_GAP_M = 0.015
_MIN_ROW_COUNT = 4
_BAR_BRIGHTNESS = 0.75
"""Dark enough for white text."""
_MIN_BAR_FRACTION = 0.012
"""A bar of zero probability stays visible, as the colour legend."""

_DIAL_SEGMENT_COUNT = 32
_DIAL_RADIUS_FRACTION = 0.44
_DIAL_LINE_WIDTH_M = 0.04
_HAND_LENGTH_FRACTION = 0.36
_HAND_LINE_WIDTH_M = 0.016

_ENTROPY_WINDOW_S = 10.0
_ENTROPY_MIN_INTERVAL_S = 0.99 * (_ENTROPY_WINDOW_S / 125)
"""Limits the curve to about 125 points, with a tolerance for timestamp jitter."""
_ENTROPY_LINE_WIDTH_M = 0.011
_ENTROPY_BASELINE_FRACTION = 0.94
_ENTROPY_HEIGHT_FRACTION = 0.88

type _PosteriorVector = NDArray[np.float64]
"""The probability of each label, followed by that of the null hypothesis."""


class ProbabilityBar(NamedTuple):
    """One row of a bar chart."""

    caption: str
    probability: float
    colour: Colour


def draw_panel(builder: MarkerArrayBuilder, namespace: str, rect: PanelRect, title: str) -> None:
    """Fill `rect` with the background colour, and draw `title` above it."""
    builder.add_triangles(
        namespace, rect.compute_points(_QUAD_X, _QUAD_Y, BACKGROUND_DEPTH_M), [_BACKGROUND_COLOUR] * _QUAD_VERTEX_COUNT
    )
    _draw_title(builder, namespace, rect, title)


def _draw_title(builder: MarkerArrayBuilder, namespace: str, rect: PanelRect, title: str) -> None:
    """Draw `title` centred above `rect`."""
    centre = (rect.left + rect.width / 2, rect.top - 0.9 * _TEXT_HEIGHT_M, TEXT_DEPTH_M)
    builder.add_text(namespace, title, centre, _TEXT_HEIGHT_M, GREY)


def draw_box(
    builder: MarkerArrayBuilder, namespace: str, plane: ImagePlane, box: Box, caption: str, colour: Colour
) -> None:
    """Draw `box`, in pixels, with `caption` above it. Both are kept within the image."""
    width_px, height_px = plane.size
    u = (box.x + _BOX_EDGE_X * box.width).clip(0, width_px)
    v = (box.y + _BOX_EDGE_Y * box.height).clip(0, height_px)
    end_points = plane.project_pixels(u, v)
    builder.add_segments(namespace, end_points, _BOX_LINE_WIDTH_M, colour)

    centre_x, top_y, _ = end_points[:2].mean(axis=0)
    caption_y = max(top_y - 0.7 * _TEXT_HEIGHT_M, plane.top + 0.8 * _TEXT_HEIGHT_M)
    builder.add_text(namespace, caption, (centre_x, caption_y, TEXT_DEPTH_M), _TEXT_HEIGHT_M)


def draw_posterior(
    builder: MarkerArrayBuilder, rect: PanelRect, labels: Sequence[str], posterior: _PosteriorVector
) -> None:
    """Draw `posterior` as a bar chart."""
    max_bar_count = round(rect.height / _MIN_ROW_SPACING_M)
    bars = _select_bars(labels, posterior, max_bar_count)
    draw_bars(builder, "bars", rect, "Probability", bars, row_count=max(len(bars), _MIN_ROW_COUNT))


def draw_bars(
    builder: MarkerArrayBuilder,
    namespace: str,
    rect: PanelRect,
    title: str,
    bars: Sequence[ProbabilityBar],
    row_count: int,
) -> None:
    """Divide `rect` into `row_count` rows, and draw `bars` from the top."""
    row_spacing = (rect.height + _BAR_GAP_M) / row_count
    vertices = []
    vertex_colours = []
    for row_index, bar in enumerate(bars):
        row = PanelRect(rect.left, rect.top + row_index * row_spacing, rect.width, row_spacing - _BAR_GAP_M)
        vertices.append(row.compute_points(_QUAD_X, _QUAD_Y, BACKGROUND_DEPTH_M))
        vertex_colours += [_BACKGROUND_COLOUR] * _QUAD_VERTEX_COUNT

        filled_fraction = max(bar.probability, _MIN_BAR_FRACTION)
        vertices.append(row.compute_points(_QUAD_X * filled_fraction, _QUAD_Y, IMAGE_DEPTH_M))
        vertex_colours += [_darken_colour(bar.colour)] * _QUAD_VERTEX_COUNT

        row_centre = row.compute_points(0.5, 0.5, TEXT_DEPTH_M).tolist()
        builder.add_text(namespace, f"{bar.caption} {bar.probability:.0%}", row_centre, _TEXT_HEIGHT_M)
    builder.add_triangles(namespace, vertices, vertex_colours)
    _draw_title(builder, namespace, rect, title)


def _darken_colour(colour: Colour) -> Colour:
    """Return `colour` at the brightness of a bar."""
    red, green, blue = colour
    return _BAR_BRIGHTNESS * red, _BAR_BRIGHTNESS * green, _BAR_BRIGHTNESS * blue


def _select_bars(labels: Sequence[str], posterior: _PosteriorVector, max_bar_count: int) -> list[ProbabilityBar]:
    """Return at most `max_bar_count` bars, ending with the null hypothesis.

    Labels keep the model's order if all fit. Otherwise the most probable come first, and one bar sums the remainder.
    """
    label_probabilities = posterior[:-1]
    indices = np.arange(len(labels))
    if len(labels) >= max_bar_count:
        # Rounding prevents improbable labels from being reordered at every frame.
        indices = np.argsort(-label_probabilities.round(2), kind="stable")[: max_bar_count - 2]
    bars = [
        ProbabilityBar(truncate_label(labels[index]), float(label_probabilities[index]), get_label_colour(index))
        for index in indices.tolist()
    ]
    remaining_probabilities = np.delete(label_probabilities, indices)
    if len(remaining_probabilities):
        caption = f"({len(remaining_probabilities)} more)"
        bars.append(ProbabilityBar(caption, float(remaining_probabilities.sum()), GREY))
    bars.append(ProbabilityBar(NULL_LABEL, float(posterior[-1]), GREY))
    return bars


def draw_dial(builder: MarkerArrayBuilder, rect: PanelRect, hands: Sequence[tuple[float, Colour]]) -> None:
    """Draw a dial with one hand per pair of phase and colour. The first also gets an arc from phase 0."""
    ring_phases = np.linspace(0, 1, _DIAL_SEGMENT_COUNT + 1)
    ring = _compute_dial_points(rect, ring_phases, _DIAL_RADIUS_FRACTION, BACKGROUND_DEPTH_M)
    builder.add_line("phase", ring, _DIAL_LINE_WIDTH_M, _BACKGROUND_COLOUR)
    title = "Phase"
    if hands:
        phase, colour = hands[0]
        arc_phases = np.linspace(0, phase, 2 + int(phase * _DIAL_SEGMENT_COUNT))
        arc = _compute_dial_points(rect, arc_phases, _DIAL_RADIUS_FRACTION, IMAGE_DEPTH_M)
        builder.add_line("phase", arc, _DIAL_LINE_WIDTH_M, colour)
        title = f"Phase {phase:.2f}"
    for phase, colour in hands:
        tip = _compute_dial_points(rect, np.array(phase), _HAND_LENGTH_FRACTION, MARKER_DEPTH_M)
        builder.add_line("phase", [rect.compute_points(0.5, 0.5), tip], _HAND_LINE_WIDTH_M, colour)
    _draw_title(builder, "phase", rect, title)


def _compute_dial_points(
    rect: PanelRect, phases: NDArray[np.float64], radius_fraction: float, depth_m: float
) -> NDArray[np.float64]:
    """Return the points, (..., 3), of `phases` on a circle in `rect`. Phase increases clockwise from the top."""
    angles = math.tau * phases
    return rect.compute_points(0.5 + radius_fraction * np.sin(angles), 0.5 - radius_fraction * np.cos(angles), depth_m)


class _EntropySample(NamedTuple):
    """One point of the entropy curve."""

    time: float
    entropy_nats: float
    colour: Colour


class EntropyChart:
    """The posterior's entropy over a sliding window, in the colour of the most probable hypothesis.

    The top of the chart is the entropy of a uniform posterior.
    """

    def __init__(self) -> None:
        self._samples: deque[_EntropySample] = deque()

    def clear(self) -> None:
        """Discard the history."""
        self._samples.clear()

    def draw(
        self,
        builder: MarkerArrayBuilder,
        rect: PanelRect,
        time: float,
        posterior: _PosteriorVector,
        title_suffix: str = "",
    ) -> None:
        """Record the entropy of `posterior` at `time`, in seconds, and draw the chart."""
        map_index = int(posterior.argmax())
        is_null_hypothesis = map_index == len(posterior) - 1
        colour = WHITE if is_null_hypothesis else get_label_colour(map_index)
        latest = _EntropySample(time, float(compute_entropy(posterior)), colour)

        self._discard_stale_samples(time)
        times, entropies, colours = zip(*self._samples, latest, strict=True)
        if not self._samples or time - self._samples[-1].time >= _ENTROPY_MIN_INTERVAL_S:
            self._samples.append(latest)

        x_fractions = 1 - (time - np.array(times)) / _ENTROPY_WINDOW_S
        normalized_entropies = np.array(entropies) / math.log(len(posterior))
        y_fractions = _ENTROPY_BASELINE_FRACTION - _ENTROPY_HEIGHT_FRACTION * normalized_entropies
        title = f"Entropy over {_ENTROPY_WINDOW_S:.0f} s, now {latest.entropy_nats:.2f} nats{title_suffix}"
        draw_panel(builder, "entropy", rect, title)
        builder.add_line("entropy", rect.compute_points(x_fractions, y_fractions), _ENTROPY_LINE_WIDTH_M, list(colours))

    def _discard_stale_samples(self, time: float) -> None:
        """Discard the samples before the window, or all of them if `time` has not advanced."""
        if self._samples and time <= self._samples[-1].time:
            self._samples.clear()
        while self._samples and self._samples[0].time < time - _ENTROPY_WINDOW_S:
            self._samples.popleft()
