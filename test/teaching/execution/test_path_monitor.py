"""`PathMonitor`: projection of measured positions onto a trajectory."""

import numpy as np
import pytest

from flow_recognition.teaching.execution.path_monitor import PathMonitor
from flow_recognition.teaching.robot.trajectory import JointSpaceTrajectory


def build_trajectory(waypoints):
    waypoints = np.array(waypoints, float)
    return JointSpaceTrajectory(("a", "b"), 2.0 * np.arange(len(waypoints)), waypoints, 0 * waypoints, 0 * waypoints)


@pytest.mark.parametrize("seed", range(10))
def test_monitor_tracks_noisy_positions_on_reversing_path(seed):
    rng = np.random.default_rng(seed)
    start, reversal, end = rng.uniform(-1, 1, (3, 2))
    trajectory = build_trajectory([start, reversal, start, end])
    monitor = PathMonitor(trajectory)
    for time in np.linspace(0, trajectory.duration, rng.integers(60, 2000)):
        positions = dict(zip("ab", trajectory.sample(time) + rng.normal(0, 2e-4, 2), strict=True))
        monitor.update(positions)
        assert monitor.path_positions == pytest.approx(positions, abs=0.02)
        assert monitor.time == pytest.approx(time, abs=0.7)


def test_jitter_and_backward_motion_are_no_progress():
    monitor = PathMonitor(build_trajectory([[0, 0], [1, 0]]))
    assert monitor.update({"a": 0.5, "b": 0})
    assert not any(monitor.update({"a": a, "b": b}) for a, b in [(0.5, 0.001), (0.499, 0), (0.5, 0), (0.3, 0)])
    assert monitor.path_positions == pytest.approx({"a": 0.5, "b": 0}, abs=0.005)


def test_dwell_time_is_long_only_where_trajectory_is_slow():
    monitor = PathMonitor(build_trajectory([[0, 0], [1, 0]]))
    initial_dwell_time = monitor.dwell_time
    monitor.update({"a": 0.5, "b": 0})
    assert monitor.dwell_time < 0.01 < 0.08 < initial_dwell_time
