"""Tables of the contents of event and object models."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import islice

from flow_recognition.cli.output.terminal import print_line, print_paragraph, print_table
from flow_recognition.events.model.motion_model import MotionModel
from flow_recognition.objects.model.object_model import ObjectTemplate
from flow_recognition.objects.training.confusion_analysis import ConfusionSummary

_MIN_SHOWN_SPEED_HEIGHTS_PER_S = 0.02
_MAX_SHOWN_CONFUSIONS = 2


def print_motion_table(motions: Sequence[MotionModel]) -> None:
    """Print one row per motion model. The variants of a label that has several are numbered."""
    variant_counts = Counter(motion.label for motion in motions)
    variant_numbers: Counter[str] = Counter()
    rows = []
    for motion in motions:
        label = motion.label
        variant_numbers[label] += 1
        suffix = f" ({variant_numbers[label]}/{variant_counts[label]})" if variant_counts[label] > 1 else ""
        rows.append((label + suffix, *_format_motion_cells(motion)))
    print_table(("label", ">instances", "kind", ">duration", ">box", "velocity", "mirrored"), rows)
    print_line()
    print_paragraph(
        "Duration is in seconds per event or cycle, the box in image heights, and velocity in image heights per second."
    )


def _format_motion_cells(motion: MotionModel) -> tuple[str, ...]:
    width, height = (side * motion.extent for side in motion.box)
    return (
        str(motion.example_count),
        "cyclic" if motion.cyclic else "one-shot",
        f"{motion.duration:.2f}",
        f"{width:.2f}x{height:.2f}",
        _format_velocity(motion),
        "yes" if motion.mirror_invariant else "no",
    )


def _format_velocity(motion: MotionModel) -> str:
    """Return the speed and the dominant direction, or a dash for a stationary motion."""
    velocity_x, velocity_y = (component * motion.extent for component in motion.velocity)
    speed = math.hypot(velocity_x, velocity_y)
    if speed < _MIN_SHOWN_SPEED_HEIGHTS_PER_S:
        return "-"
    if abs(velocity_x) >= abs(velocity_y):
        direction = "right" if velocity_x > 0 else "left"
    else:
        direction = "down" if velocity_y > 0 else "up"
    return f"{speed:.2f} {direction}"


def print_object_table(templates: Sequence[ObjectTemplate]) -> None:
    """Print the number of reference views and of training clips of every object."""
    rows = [(template.name, str(len(template.views)), str(len(set(template.clips)))) for template in templates]
    print_table(("object", ">views", ">clips"), rows)


def print_confusion_summaries(summaries: Sequence[ConfusionSummary]) -> None:
    """Print how well a single view distinguishes every object from the others."""
    headings = ("object", ">views", ">accuracy", "confused with", "most distinctive view")
    print_table(headings, map(_format_confusion_row, summaries))
    print_line()
    print_paragraph(
        "Accuracy is that of a single view, measured on the training views. "
        "It shows which objects are similar, and does not predict the accuracy on new video."
    )
    if any(summary.most_distinctive_direction for summary in summaries):
        print_paragraph("Directions are azimuth and elevation, in degrees.")


def _format_confusion_row(summary: ConfusionSummary) -> tuple[str, ...]:
    top_confusions = islice(summary.confusions.items(), _MAX_SHOWN_CONFUSIONS)
    confusions = ", ".join(f"{name} {fraction:.0%}" for name, fraction in top_confusions)
    accuracy = f"{summary.accuracy:.0%}"
    return summary.name, str(summary.view_count), accuracy, confusions or "-", _format_distinctive_view(summary)


def _format_distinctive_view(summary: ConfusionSummary) -> str:
    if summary.most_distinctive_direction is None:
        return summary.most_distinctive_clip
    azimuth, elevation = summary.most_distinctive_direction
    return f"az {round(azimuth):4d}, el {round(elevation):3d}"
