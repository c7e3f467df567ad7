"""The basis flows and coefficient trajectories of an event model, after figures 3, 4 and 6 of Black 1999."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from flow_recognition.errors import InputError
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.events.model.motion_model import MotionModel
from flow_recognition.views.canvas import Colour
from flow_recognition.views.figures import LITERAL_TEXT_PROPERTIES, get_coefficient_style
from flow_recognition.views.style import get_label_colour, truncate_label

MAX_PLOTTED_LABELS = 64

_ARROWS_PER_SIDE = 12
_MAX_ARROW_LENGTH_CELLS = 2
_MIN_FLOW_MAGNITUDE = 1e-9
_BASIS_SPACING_WINDOW_WIDTHS = 1.08

# The layout is explicit, because a layout engine would take almost a minute for this many axes.
_AXES_HEIGHT_IN = 1.6
_ROW_HEIGHT_IN = 2.5
_TRAJECTORY_WIDTH_IN = 3.2
_MARGIN_IN = 0.65
_BOTTOM_MARGIN_IN = 0.5
_ROWS_PER_COLUMN = 6
_LAYOUT_ASPECT_RANGE = (0.6, 1.5)


def plot_model(model: EventModel, labels: Sequence[str]) -> Figure:
    """Return a figure with the basis flows and the coefficient trajectory of each variant of `labels`.

    Raises:
        InputError: There are more than `MAX_PLOTTED_LABELS` labels.
    """
    if len(labels) > MAX_PLOTTED_LABELS:
        raise InputError(f"cannot plot {len(labels)} labels: the limit is {MAX_PLOTTED_LABELS}; select fewer labels")
    variants = [
        (label, number, motion) for label in labels for number, motion in enumerate(model.get_variants(label), start=1)
    ]
    column_count = math.ceil(math.sqrt(len(variants) / _ROWS_PER_COLUMN))
    row_count = math.ceil(len(variants) / column_count)
    basis_count = len(model.motions[0].basis)
    layout_aspect = float(np.clip(model.aspect, *_LAYOUT_ASPECT_RANGE))
    basis_width_in = basis_count * _BASIS_SPACING_WINDOW_WIDTHS * _AXES_HEIGHT_IN * layout_aspect
    column_width_in = basis_width_in + _TRAJECTORY_WIDTH_IN + 2.3 * _MARGIN_IN
    figure = Figure((column_count * column_width_in, row_count * _ROW_HEIGHT_IN))

    for grid_index, (label, variant_number, motion) in enumerate(variants):
        row, column = divmod(grid_index, column_count)
        left_in = column * column_width_in + 0.3 * _MARGIN_IN
        bottom_in = (row_count - 1 - row) * _ROW_HEIGHT_IN + _BOTTOM_MARGIN_IN
        basis_axes = _add_axes(figure, left_in, bottom_in, basis_width_in)
        trajectory_axes = _add_axes(figure, left_in + basis_width_in + _MARGIN_IN, bottom_in, _TRAJECTORY_WIDTH_IN)

        title = truncate_label(label)
        if len(model.get_variants(label)) > 1:
            title += f", variant {variant_number}"
        basis_axes.set_title(title, loc="left", fontsize=11, fontweight="bold", **LITERAL_TEXT_PROPERTIES)
        _plot_basis(basis_axes, motion, model.aspect, get_label_colour(model.labels.index(label)))
        _plot_trajectory(trajectory_axes, motion)
    return figure


def _add_axes(figure: Figure, left_in: float, bottom_in: float, width_in: float) -> Axes:
    """Add and return axes of the standard height, at a position in inches."""
    figure_width, figure_height = figure.get_size_inches()
    return figure.add_axes(
        (left_in / figure_width, bottom_in / figure_height, width_in / figure_width, _AXES_HEIGHT_IN / figure_height)
    )


def _plot_basis(axes: Axes, motion: MotionModel, aspect: float, colour: Colour) -> None:
    """Plot the basis flows side by side, each as arrows on the mask. `aspect` is the window's width over its height."""
    side = len(motion.mask)
    stride = max(side // _ARROWS_PER_SIDE, 1)
    subsample = np.s_[stride // 2 :: stride, stride // 2 :: stride]
    in_mask = motion.mask[subsample] > 0
    rows, columns = np.indices((side, side))
    x = (columns[subsample][in_mask] + 0.5) / side
    y = (rows[subsample][in_mask] + 0.5) / side
    mask_rgba = np.where(motion.mask[..., None] > 0, (*colour, 0.3), (0, 0, 0, 0.05))

    for index, basis_flow in enumerate(motion.basis):
        left = index * _BASIS_SPACING_WINDOW_WIDTHS * aspect
        axes.imshow(mask_rgba, extent=(left, left + aspect, 1, 0), interpolation="nearest")
        max_magnitude = max(float(np.hypot(*basis_flow).max()), _MIN_FLOW_MAGNITUDE)
        arrows = basis_flow / max_magnitude * _MAX_ARROW_LENGTH_CELLS / _ARROWS_PER_SIDE
        dx = arrows[0][subsample][in_mask]
        dy = arrows[1][subsample][in_mask]
        axes.quiver(left + x * aspect, y, dx, dy, angles="xy", scale_units="xy", scale=1, units="inches", width=0.011)
        axes.text(left + aspect / 2, 1.03, f"b{index + 1}", ha="center", va="top", fontsize=8)
    axes.set(xlim=(0, len(motion.basis) * _BASIS_SPACING_WINDOW_WIDTHS * aspect), ylim=(1, 0), anchor="W")
    axes.set_axis_off()


def _plot_trajectory(axes: Axes, motion: MotionModel) -> None:
    """Plot each basis coefficient over the duration of the motion."""
    times = np.linspace(0, motion.duration, len(motion.trajectory))
    axes.axhline(0, color="0.85", linewidth=0.8)
    for index, coefficients in enumerate(motion.trajectory.T):
        axes.plot(times, coefficients, **get_coefficient_style(index))
    motion_type = "One cycle" if motion.cyclic else "One-shot"
    axes.set_title(
        f"{motion_type}; explained flow energy {motion.explained_energy_fraction:.0%}", loc="left", fontsize=9
    )
    axes.set_xlabel("time (s)", fontsize=8, labelpad=1)
    axes.set_xlim(0, motion.duration)
    axes.tick_params(labelsize=8)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=7, frameon=False, labelspacing=0)
