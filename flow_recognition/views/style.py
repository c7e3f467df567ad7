"""The colour and the caption of a label, which are the same in overlays, plots and markers."""

from colorsys import hsv_to_rgb

_FIRST_HUE = 0.57
_GOLDEN_ANGLE_TURNS = 0.381966
"""The hue increment. It spaces any number of hues almost evenly."""
_SATURATION_VALUE_PAIRS = ((0.9, 0.85), (0.5, 0.85), (1.0, 0.6))
"""All are visible on both white and black."""
_LABELS_PER_PAIR = 8

UNKNOWN_OBJECT_CAPTION = "(unknown)"
"""The caption of an object that is not in the model. The parentheses distinguish it from object names."""

_MAX_CAPTION_LENGTH = 24
_ELLIPSIS = ".."


def get_label_colour(label_index: int) -> tuple[float, float, float]:
    """Return the red, green and blue, in [0, 1], of a model's label."""
    hue = (_FIRST_HUE + label_index * _GOLDEN_ANGLE_TURNS) % 1
    pair_index = label_index // _LABELS_PER_PAIR % len(_SATURATION_VALUE_PAIRS)
    saturation, value = _SATURATION_VALUE_PAIRS[pair_index]
    return hsv_to_rgb(hue, saturation, value)


def format_track_caption(track_id: int | None, label: str, probability: float) -> str:
    """Return the caption of an event's or an object's track, such as "#3 wave 92%"."""
    return f"#{track_id} {truncate_label(label)} {probability:.0%}"


def truncate_label(label: str) -> str:
    """Return `label`, elided in the middle if it is too long. Long labels tend to differ at their start or end."""
    if len(label) <= _MAX_CAPTION_LENGTH:
        return label
    kept_length = (_MAX_CAPTION_LENGTH - len(_ELLIPSIS)) // 2
    return label[:kept_length] + _ELLIPSIS + label[-kept_length:]
