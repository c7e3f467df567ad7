"""The catalogue of gestures, and their frequencies in the corpus."""

from collections.abc import Callable

import numpy as np

from tools.corpus.hands import commands, everyday, signs
from tools.corpus.hands.performer import Performer
from tools.corpus.hands.timeline import OTHER_LABEL

Gesture = Callable[[Performer, int], None]

_EVERYDAY_MOVEMENTS = (
    everyday.touch_head,
    everyday.touch_head,
    everyday.drink,
    everyday.move_object,
    everyday.type_on_keyboard,
    everyday.gesticulate,
    everyday.gesticulate,
    everyday.fidget,
    everyday.fidget,
)


def perform_everyday_movement(performer: Performer, side: int) -> None:
    """Append a random movement that is no gesture."""
    perform_movement = _EVERYDAY_MOVEMENTS[performer.rng.integers(len(_EVERYDAY_MOVEMENTS))]
    perform_movement(performer, side)


# The function, and its relative frequencies at a desk and in a room. Whole arms are out of view at a desk.
_CATALOGUE: dict[str, tuple[Gesture, float, float]] = {
    "swipe_left": (commands.perform_swipe_left, 12, 9),
    "swipe_right": (commands.perform_swipe_right, 12, 9),
    "stop": (commands.perform_stop, 14, 10),
    "wave": (commands.perform_wave, 9, 16),
    "thumbs_up": (signs.perform_thumbs_up, 7, 2),
    "thumbs_down": (signs.perform_thumbs_down, 7, 2),
    "swipe_up": (signs.perform_swipe_up, 3, 2),
    "swipe_down": (signs.perform_swipe_down, 3, 2),
    "beckon": (signs.perform_beckon, 2.5, 2),
    "point": (signs.perform_point, 2.5, 2.5),
    "circle": (signs.perform_circle, 2.5, 2.5),
    "grab": (signs.perform_grab, 2.5, 1),
    "clap": (signs.perform_clap, 2, 4),
    "raise_arms": (signs.perform_raise_arms, 0, 4.5),
    "wave_both_arms": (commands.perform_wave_both_arms, 0.5, 4),
    "punch": (signs.perform_punch, 1, 3.5),
    "raise_arm": (signs.perform_raise_arm, 0, 4.5),
    "cross_arms": (signs.perform_cross_arms, 0.5, 2.5),
    OTHER_LABEL: (perform_everyday_movement, 19, 17),
}
GESTURE_LABELS = tuple(_CATALOGUE)


def sample_gesture(rng: np.random.Generator, is_at_desk: bool) -> Gesture:
    """Return a function that appends a random gesture to a performer's timeline."""
    weights = np.array([desk if is_at_desk else room for _, desk, room in _CATALOGUE.values()])
    label = GESTURE_LABELS[rng.choice(len(weights), p=weights / weights.sum())]
    return _CATALOGUE[label][0]
