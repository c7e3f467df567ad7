"""Whether the motion in a box is part of a larger one, as one arm is of a gesture with two.

A classifier sees only its window. Motion beside the box that rises and falls with the motion inside it, or on both
sides at once, belongs to the same gesture. That of a bystander does not.
"""

from collections import deque
from collections.abc import Iterable

import numpy as np

from flow_recognition.common.array_types import Float32Array, Float64Array
from flow_recognition.common.box import Box, compute_grid_slice

_SURROUND_WIDTH_TO_BOX_HEIGHT_RATIO = 2.0
_MIN_SURROUND_TO_BOX_RATIO = 1.7
_INSIDE_TO_BOX_RATIO = 1.3
"""A tracked box may be too small, so motion just beyond it counts as inside."""
_MIN_FRAME_COUNT = 5
_MIN_CORRELATION = 0.6
_HISTORY_DURATION_S = 20.0
"""More than a gesture with a hold lasts."""
_HISTORY_INTERVAL_S = 0.06
_SPEED_EPSILON = 1e-9


def compute_surround_coupling(speed_maps: Iterable[Float32Array], box: Box, block_size: int) -> float:
    """Return the variation of the total speed beside ``box``, relative to that inside it.

    A side counts only if its speed correlates over time with that inside the box, or with that of the other side.

    Args:
        speed_maps: For every frame of an event, shape (rows, columns): the speed of every block.
        box: In source pixels.
        block_size: The side of a block, in source pixels.
    """
    outer_width = max(_SURROUND_WIDTH_TO_BOX_HEIGHT_RATIO * box.height, _MIN_SURROUND_TO_BOX_RATIO * box.width)
    rows = compute_grid_slice(box.y, box.height, block_size)
    outer = compute_grid_slice(box.x, outer_width, block_size)
    inner = compute_grid_slice(box.x, _INSIDE_TO_BOX_RATIO * box.width, block_size)
    regions = slice(outer.start, inner.start), inner, slice(inner.stop, outer.stop)
    totals = [[speeds[rows, columns].sum() for columns in regions] for speeds in speed_maps]
    if len(totals) < _MIN_FRAME_COUNT:
        return 0.0
    left, inside, right = np.array(totals, np.float64).T
    couplings = [_compute_amplitude_ratio(side, inside) for side in (left, right) if _is_correlated(side, inside)]
    if _is_correlated(left, right):
        couplings.append(2 * min(_compute_amplitude_ratio(left, inside), _compute_amplitude_ratio(right, inside)))
    return max(couplings, default=0.0)


def _is_correlated(first: Float64Array, second: Float64Array) -> bool:
    covariance = np.mean((first - first.mean()) * (second - second.mean()))
    return bool(covariance > _MIN_CORRELATION * first.std() * second.std())


def _compute_amplitude_ratio(side: Float64Array, inside: Float64Array) -> float:
    return float(side.std() / (inside.std() + _SPEED_EPSILON))


class SpeedHistory:
    """The speed maps of the recent frames with motion."""

    def __init__(self) -> None:
        self._frames: deque[tuple[float, Float32Array]] = deque()

    def record_frame(self, time: float, speeds: Float32Array) -> None:
        """Store a copy of ``speeds``, unless the previous one is more recent than `_HISTORY_INTERVAL_S`."""
        if not self._frames or time - self._frames[-1][0] >= _HISTORY_INTERVAL_S:
            self._frames.append((time, speeds.copy()))
        while time - self._frames[0][0] > _HISTORY_DURATION_S:
            self._frames.popleft()

    def clear(self) -> None:
        """Discard all frames."""
        self._frames.clear()

    def get_speed_maps(self, start: float, end: float) -> list[Float32Array]:
        """Return the maps from the time ``start`` to ``end``."""
        return [speeds for time, speeds in self._frames if start <= time <= end]
