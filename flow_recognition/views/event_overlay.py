"""The event posterior drawn on its camera frame (Black 1999, figure 11)."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.events.filter.particles import Samples, X, Y
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.events.tracking.results import Estimate, Event, Posterior, Track
from flow_recognition.views.canvas import WHITE, Canvas
from flow_recognition.views.style import format_track_caption, get_label_colour, truncate_label

MAX_LISTED_EVENTS = 3
"""The number of completed events that are listed, and therefore the number that a caller needs to keep."""
_EVENT_DISPLAY_DURATION_S = 2.5
"""How long an event stays listed after its end."""

_POINTS_PER_UNIT_PROBABILITY = 400
_RESAMPLING_OFFSET = 0.5

_ARROWS_PER_EXTENT = 10
_MIN_CELL_LINE_HEIGHTS = 0.8
_MAX_ARROW_LENGTH_CELLS = 1.4
_MIN_ARROW_LENGTH_CELLS = 0.2
_MIN_PEAK_SPEED = 1e-9


def draw_estimate(
    image: NDArray[np.uint8],
    estimate: Estimate,
    recent_events: Sequence[Event],
    *,
    show_samples: bool = True,
    show_arrows: bool = True,
) -> NDArray[np.uint8]:
    """Return a BGR copy of `image` with the samples, the tracks and the latest of `recent_events`.

    Args:
        image: The camera frame, greyscale or BGR.
        estimate: The tracker's output for this frame.
        recent_events: Completed events, oldest first.
        show_samples: Whether to draw the particle filter's samples.
        show_arrows: Whether to draw each track's expected flow.
    """
    canvas = Canvas(image)
    if show_arrows:
        for track in estimate.tracks:
            _draw_expected_flow(canvas, track.posterior, track.label)
    if show_samples:
        for samples in estimate.samples_by_track.values():
            _draw_samples(canvas, estimate.model, samples)
    for track in estimate.tracks:
        _draw_track(canvas, estimate, track)
    _draw_event_list(canvas, estimate, recent_events)
    return canvas.image


def select_recent_events(events: Sequence[Event], time: float) -> list[Event]:
    """Return the events to display at `time`, in seconds. Input and output are ordered oldest first."""
    current_events = [event for event in events if event.start <= time < event.end + _EVENT_DISPLAY_DURATION_S]
    return current_events[-MAX_LISTED_EVENTS:]


def _draw_samples(canvas: Canvas, model: EventModel, samples: Samples) -> None:
    """Draw points of equal probability mass, so that there are fewer as the null hypothesis becomes more probable."""
    point_count = round(_POINTS_PER_UNIT_PROBABILITY * samples.weights.sum())
    if point_count == 0:
        return
    points = samples.resample(point_count, _RESAMPLING_OFFSET)
    label_indices = model.label_indices[points.motion_indices]
    for label_index in np.unique(label_indices):
        state = points.state[:, label_indices == label_index]
        canvas.draw_points(state[X], state[Y], get_label_colour(int(label_index)))


def _draw_expected_flow(canvas: Canvas, posterior: Posterior, label: str) -> None:
    """Draw the expected flow of `label` on a grid of arrows.

    Lengths are relative to the motion model's peak speed, so that slow and fast events are equally visible.
    """
    motion, _ = posterior.select_map_variant(label)
    window, flow = posterior.expected_flow(label)
    extent = (window.width * window.height) ** 0.5
    cell_px = max(extent / _ARROWS_PER_EXTENT, canvas.line_height * _MIN_CELL_LINE_HEIGHTS)
    column_count = max(round(window.width / cell_px), 1)
    row_count = max(round(window.height / cell_px), 1)

    model_flows = motion.reconstruct_flow(motion.trajectory) + motion.translation_flow
    peak_speed = extent * max(float(np.linalg.norm(model_flows, axis=1).max()), _MIN_PEAK_SPEED)
    dx, dy = flow * (_MAX_ARROW_LENGTH_CELLS * cell_px / peak_speed)
    arrows = cv2.resize(np.dstack((dx, dy)), (column_count, row_count), interpolation=cv2.INTER_AREA)

    rows, columns = np.nonzero(np.linalg.norm(arrows, axis=-1) > _MIN_ARROW_LENGTH_CELLS * cell_px)
    x = window.x + ((columns + 0.5) / column_count - 0.5) * window.width
    y = window.y + ((rows + 0.5) / row_count - 0.5) * window.height
    canvas.draw_arrows(np.column_stack([x, y]), arrows[rows, columns].astype(float), WHITE)


def _draw_track(canvas: Canvas, estimate: Estimate, track: Track) -> None:
    """Draw the track's box and caption. The bar under the caption shows the phase."""
    color = get_label_colour(estimate.model.labels.index(track.label))
    caption = format_track_caption(track.id, track.label, track.probability)
    canvas.draw_track(track.box, caption, color, bar_fraction=track.phase)


def _draw_event_list(canvas: Canvas, estimate: Estimate, recent_events: Sequence[Event]) -> None:
    """List completed events in the bottom quarter of the image, with the newest on the lowest line."""
    newest_first = select_recent_events(recent_events, estimate.time)[::-1]
    max_line_count = canvas.height // (4 * canvas.line_height)
    for line_number, event in enumerate(newest_first[:max_line_count], start=1):
        text = f"{truncate_label(event.label)} done {event.probability:.0%}"
        top_left = (0, canvas.height - line_number * canvas.line_height)
        colour = get_label_colour(estimate.model.labels.index(event.label))
        canvas.draw_caption(text, top_left, colour)
