"""A buffer of ``joint_states`` by stamp, which also detects samples that no single arm can have produced."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

Positions = dict[str, float]
PositionRanges = dict[str, tuple[float, float]]

MAX_INTERPOLATION_GAP_S = 0.25
MAX_SAMPLE_COUNT = 20_000  # Per joint: 10 to 20 s at 1 kHz.
CLOCK_RESET_S = 1.0  # A stamp this far behind the latest one is from another clock.
MAX_ACCELERATION_RAD_S2 = 20.0  # Bounds how far a joint can overshoot between two samples.


class PositionConflict(NamedTuple):
    """Two positions that were reported for one joint at about the same time."""

    joint_name: str
    position: float
    other_position: float


class _JointHistory(NamedTuple):
    """The samples of one joint, in increasing order of stamp."""

    stamps: list[float]
    positions: list[float]


class JointStateBuffer:
    """Stores each joint separately: joints arrive in any order, and a turntable has a separate publisher.

    Jazzy's rclpy does not identify the publisher of a message, so conflicting publishers are detected from the samples.

    Attributes:
        conflict: The first conflict since `reset`.
        position_ranges: Each joint's minimum and maximum since `reset_ranges`, over all samples whatever their stamps.
    """

    def __init__(self) -> None:
        self.conflict: PositionConflict | None = None
        self.position_ranges: PositionRanges = {}
        self._histories: dict[str, _JointHistory] = {}
        self._conflict_tolerances: Mapping[str, float] = {}

    def reset(self, conflict_tolerances: Mapping[str, float]) -> None:
        """Discard all samples, and from here on detect conflicts for the joints in `conflict_tolerances`."""
        self.conflict = None
        self._histories.clear()
        self._conflict_tolerances = conflict_tolerances
        self.reset_ranges()

    def reset_ranges(self) -> None:
        """Restart `position_ranges` from the latest positions."""
        self.position_ranges = {
            name: (history.positions[-1], history.positions[-1]) for name, history in self._histories.items()
        }

    def add_sample(self, stamp: float, names: Iterable[str], positions: Iterable[float]) -> list[str]:
        """Store one message, and return the joints for which it is the latest sample."""
        updated_names = []
        for name, position in zip(names, positions, strict=False):  # A message may lack positions.
            if not math.isfinite(position):
                continue
            minimum, maximum = self.position_ranges.get(name, (position, position))
            self.position_ranges[name] = (min(minimum, position), max(maximum, position))
            if self._add_position(name, stamp, position):
                updated_names.append(name)
        return updated_names

    def get_latest_stamp(self, names: Sequence[str]) -> float:
        """Return the stamp up to which all these joints are known."""
        return min(self._histories[name].stamps[-1] for name in names)

    def get_latest_positions(self, names: Sequence[str]) -> Positions:
        """Return each joint's position with the latest stamp."""
        return {name: self._histories[name].positions[-1] for name in names}

    def interpolate_positions(self, stamp: float, names: Sequence[str]) -> Positions | None:
        """Return the positions at `stamp`, or None if it is outside the buffer or in a gap."""
        positions = {}
        for name in names:
            stamps, values = self._histories[name]
            index = max(bisect_left(stamps, stamp), 1)
            if stamp < stamps[0] or index == len(stamps):
                return None
            gap_s = stamps[index] - stamps[index - 1]
            if gap_s > MAX_INTERPOLATION_GAP_S:
                return None
            fraction = (stamp - stamps[index - 1]) / gap_s
            positions[name] = values[index - 1] + fraction * (values[index] - values[index - 1])
        return positions

    def _add_position(self, name: str, stamp: float, position: float) -> bool:
        """Return whether the sample was stored. A duplicate or late one is only checked for a conflict."""
        stamps, values = self._histories.setdefault(name, _JointHistory([], []))
        if stamps and stamp <= stamps[-1] - CLOCK_RESET_S:
            self._detect_conflict(name, position, (values[-1], values[-1]), 0.0)
            stamps.clear()
            values.clear()
        elif stamps and stamp <= stamps[-1]:
            index = bisect_left(stamps, stamp)
            if index > 0 and stamp < stamps[index]:
                interval_product_s2 = (stamp - stamps[index - 1]) * (stamps[index] - stamp)
                self._detect_conflict(name, position, (values[index - 1], values[index]), interval_product_s2)
            return False
        elif len(stamps) > 1:
            interval_product_s2 = (stamps[-1] - stamps[-2]) * (stamp - stamps[-1])
            self._detect_conflict(name, values[-1], (values[-2], position), interval_product_s2)
        stamps.append(stamp)
        values.append(position)
        if len(stamps) > MAX_SAMPLE_COUNT:
            del stamps[: MAX_SAMPLE_COUNT // 2]
            del values[: MAX_SAMPLE_COUNT // 2]
        return True

    def _detect_conflict(
        self, name: str, position: float, neighbours: tuple[float, float], interval_product_s2: float
    ) -> None:
        """Record a conflict if `position` is further outside its `neighbours` in time than acceleration can explain."""
        nearest = min(max(position, min(neighbours)), max(neighbours))
        max_overshoot = MAX_ACCELERATION_RAD_S2 * interval_product_s2 / 2
        tolerance = self._conflict_tolerances.get(name, math.inf)
        if self.conflict is None and abs(position - nearest) > tolerance + max_overshoot:
            self.conflict = PositionConflict(name, position, nearest)
