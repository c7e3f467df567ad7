"""The geometry and the pattern of a ChArUco board.

Board coordinates are in squares, from the top left corner of the pattern: x right, y down.
"""

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float64Array
from flow_recognition.settings.calibration import BoardSettings
from flow_recognition.teaching.calibration.aruco import draw_marker

_BIT_SIZE_PX = 2
_MARKER_MARGIN_PX = 3
"""White space around a marker. It bounds the window in which a chessboard corner is refined."""


def list_marker_squares(board: BoardSettings, is_legacy: bool = False) -> NDArray[np.int_]:
    """Return the column and row of every marker's square, in the order of the marker ids, shape (markers, 2).

    Args:
        board: The board.
        is_legacy: Use the layout of OpenCV before 4.6, which many commercial boards have. Its bottom left square is
            black, instead of its top left one, so the two layouts differ only for an even number of rows.
    """
    rows, columns = np.indices((board.rows, board.columns))
    black_parity = (board.rows - 1) % 2 if is_legacy else 0
    is_white = (rows + columns) % 2 != black_parity
    return np.column_stack([columns[is_white], rows[is_white]])


def list_inner_corners(board: BoardSettings) -> Float64Array:
    """Return the corners at which four squares meet, row by row, shape (corners, 2)."""
    rows, columns = np.mgrid[1 : board.rows, 1 : board.columns]
    return np.column_stack([columns.ravel(), rows.ravel()]).astype(np.float64)


def compute_corner_points(board: BoardSettings) -> Float64Array:
    """Return the inner corners in metres from the board's centre, shape (corners, 3). The z axis points into it."""
    offsets = list_inner_corners(board) - [board.columns / 2, board.rows / 2]
    return np.column_stack([offsets * board.square_size / 1000, np.zeros(len(offsets))])


def draw_pattern(board: BoardSettings, is_legacy: bool = False) -> NDArray[np.uint8]:
    """Return the board without a margin, in black and white, at the lowest resolution that is exact."""
    white_squares = []
    marker_squares = list_marker_squares(board, is_legacy)
    for marker_id in range(len(marker_squares)):
        marker = draw_marker(marker_id, board.dictionary)
        marker = marker.repeat(_BIT_SIZE_PX, axis=0).repeat(_BIT_SIZE_PX, axis=1)
        white_squares.append(np.pad(marker, _MARKER_MARGIN_PX, constant_values=255))
    side_px = len(white_squares[0])
    pattern = np.zeros((board.rows * side_px, board.columns * side_px), np.uint8)
    for (left, top), square in zip(marker_squares * side_px, white_squares, strict=True):
        pattern[top : top + side_px, left : left + side_px] = square
    return pattern
