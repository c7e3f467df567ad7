"""Object beliefs drawn on their camera frame."""

import numpy as np
from numpy.typing import NDArray

from flow_recognition.flow.field import FlowField
from flow_recognition.objects.tracking.recognizer import Belief
from flow_recognition.views.canvas import GREY, WHITE, Canvas, Colour
from flow_recognition.views.style import UNKNOWN_OBJECT_CAPTION, format_track_caption, get_label_colour, truncate_label

_MAX_LISTED_OBJECTS = 3
_MIN_LISTED_PROBABILITY = 0.01
_LIST_HEIGHT_DIVISOR = 2
"""The list covers at most half of the image's height."""
_MASK_PIXELS_PER_CELL = 2


def draw_belief(image: NDArray[np.uint8], field: FlowField, belief: Belief) -> NDArray[np.uint8]:
    """Return a copy of the greyscale or BGR `image`, in BGR, with each track's contour, box and caption.

    The primary track's most probable hypotheses and its entropy are listed at the bottom left.
    """
    canvas = Canvas(image)
    for track_belief in belief.objects:
        if track_belief.detection:
            canvas.draw_contours(track_belief.detection.outline, field.cell / _MASK_PIXELS_PER_CELL, WHITE)
    for track_belief in belief.objects:
        _draw_track(canvas, track_belief)
    if belief.frames:
        _draw_hypothesis_list(canvas, belief)
    canvas.draw_caption(_format_status(belief), (0, canvas.height), WHITE, bar_fraction=0)
    return canvas.image


def format_belief_title(belief: Belief) -> str:
    """Return the track's caption. Unless the object is recognized or most probably unknown, that is the ID alone."""
    if belief.label:
        return format_track_caption(belief.track, belief.label, belief.probability)
    if belief.frames and belief.unknown > belief.probabilities.max():
        return format_track_caption(belief.track, UNKNOWN_OBJECT_CAPTION, belief.unknown)
    return f"#{belief.track}"


def get_belief_colour(belief: Belief) -> Colour:
    """Return the colour of the recognized object, or grey if there is none."""
    if not belief.label:
        return GREY
    return get_label_colour(belief.names.index(belief.label))


def _draw_track(canvas: Canvas, belief: Belief) -> None:
    """Draw the track's box and caption. The bar under the caption shows the probability."""
    if belief.box:
        canvas.draw_track(belief.box, format_belief_title(belief), get_belief_colour(belief), belief.probability)


def _draw_hypothesis_list(canvas: Canvas, belief: Belief) -> None:
    """List hypotheses upward from the status line. The unknown object comes first, so that its row never moves."""
    rows = [(UNKNOWN_OBJECT_CAPTION, belief.unknown, GREY)]
    top_indices = np.argsort(-belief.probabilities, kind="stable")[:_MAX_LISTED_OBJECTS].tolist()
    for index in top_indices:
        probability = float(belief.probabilities[index])
        if probability >= _MIN_LISTED_PROBABILITY:
            rows.append((truncate_label(belief.names[index]), probability, get_label_colour(index)))

    max_line_count = canvas.height // (_LIST_HEIGHT_DIVISOR * canvas.line_height)
    # Line 1, counted from the bottom, holds the status.
    for line_number, (name, probability, colour) in zip(range(2, max_line_count + 1), rows, strict=False):
        top_left = (0, canvas.height - line_number * canvas.line_height)
        canvas.draw_caption(f"{name} {probability:.0%}", top_left, colour, probability)


def _format_status(belief: Belief) -> str:
    """Return the status line: the entropy and whether the belief has converged."""
    if not belief.frames:
        return "waiting for motion"
    suffix = ", converged" if belief.converged else ""
    return f"#{belief.track}: entropy {belief.entropy:.2f}{suffix}"
