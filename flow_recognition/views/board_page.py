"""A ChArUco board at true scale, for printing."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from flow_recognition.settings.calibration import BoardSettings
from flow_recognition.teaching.calibration.board import draw_pattern

_MARGIN_MM = 15
_MILLIMETRES_PER_INCH = 25.4
_CAPTION_OFFSET_MM = 7
_CAPTION_SIZE_PT = 8


def plot_board_page(board: BoardSettings) -> Figure:
    """Return a figure of the board's size plus a margin, with a caption that gives the options for it."""
    width_mm = board.columns * board.square_size
    height_mm = board.rows * board.square_size
    page_size_mm = np.array([width_mm, height_mm]) + 2 * _MARGIN_MM
    figure = Figure(figsize=tuple(page_size_mm / _MILLIMETRES_PER_INCH))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    axes.set_xlim(-_MARGIN_MM, width_mm + _MARGIN_MM)
    axes.set_ylim(height_mm + _MARGIN_MM, -_MARGIN_MM)
    axes.add_patch(PathPatch(_trace_black_areas(board), facecolor="black", linewidth=0, snap=False))
    caption = (
        f"Print at 100%: the pattern must be {width_mm:g} mm wide.   --columns {board.columns} --rows {board.rows} "
        f"--square-size {board.square_size:g} --dictionary {board.dictionary}"
    )
    axes.text(0, height_mm + _CAPTION_OFFSET_MM, caption, fontsize=_CAPTION_SIZE_PT, color="gray", wrap=True)
    return figure


def _trace_black_areas(board: BoardSettings) -> Path:
    """Return one vector path in millimetres. A viewer would blur an embedded image, and show seams between patches."""
    is_black = draw_pattern(board) == 0
    pixel_size_mm = board.columns * board.square_size / is_black.shape[1]
    rectangles = []
    for top, row in enumerate(is_black):
        run_bounds = np.flatnonzero(np.diff(row, prepend=False, append=False)).reshape(-1, 2)
        for left, right in run_bounds:
            rectangles.append([(left, top), (right, top), (right, top + 1), (left, top + 1)])
    return Path.make_compound_path_from_polys(pixel_size_mm * np.array(rectangles))
