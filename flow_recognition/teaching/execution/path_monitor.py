"""Progress along a trajectory, from joint positions alone: speed scaling on a pendant invalidates planned times."""

import numpy as np

from flow_recognition.teaching.execution.joint_state_buffer import Positions
from flow_recognition.teaching.robot.trajectory import JointSpaceTrajectory

MIN_PROGRESS_RAD = 0.001
TIE_DISTANCE_RAD = 0.005
SAMPLE_RATE_HZ = 200
MAX_PATH_SAMPLE_COUNT = 4000


class PathMonitor:
    """Projects measured positions onto the remainder of a trajectory."""

    def __init__(self, trajectory: JointSpaceTrajectory) -> None:
        sample_count = 2 + min(round(trajectory.duration * SAMPLE_RATE_HZ), MAX_PATH_SAMPLE_COUNT)
        self._joint_names = trajectory.joint_names
        self._times = np.linspace(0, trajectory.duration, sample_count)
        self._positions = trajectory.sample(self._times)
        self._index = 0

    @property
    def time(self) -> float:
        """The trajectory time of the point that the arm has reached. It never decreases."""
        return float(self._times[self._index])

    @property
    def path_positions(self) -> Positions:
        """The point that the arm has reached."""
        return dict(zip(self._joint_names, self._positions[self._index].tolist(), strict=True))

    @property
    def dwell_time(self) -> float:
        """Seconds that the trajectory takes from here to move by `MIN_PROGRESS_RAD`: long only where it rests."""
        remaining = self._positions[self._index :]
        has_moved = np.abs(remaining - remaining[0]).max(axis=1) > MIN_PROGRESS_RAD
        end_index = self._index + has_moved.argmax() if has_moved.any() else -1
        return float(self._times[end_index]) - self.time

    def update(self, positions: Positions) -> bool:
        """Advance to the point nearest to `positions`, and return whether that is progress."""
        offsets = self._positions[self._index :] - [positions[name] for name in self._joint_names]
        distances = np.linalg.norm(offsets, axis=1)
        # A path may pass a point twice. Take the nearest sample of the first pass.
        is_near = np.append(distances <= distances.min() + TIE_DISTANCE_RAD, False)
        pass_start = int(is_near.argmax())
        pass_end = pass_start + int(is_near[pass_start:].argmin())
        step_count = pass_start + int(distances[pass_start:pass_end].argmin())
        self._index += step_count
        return step_count > 0
