"""`FrameSelector` on synthetic joint states and frames along one planned sweep."""

from collections import deque
from dataclasses import replace

import numpy as np
import pytest

from flow_recognition.frames.frame import Frame
from flow_recognition.objects.geometry.sidecar import Intrinsics
from flow_recognition.teaching.execution.frame_selector import BadSweepError, FrameSelector
from flow_recognition.teaching.execution.joint_state_buffer import JointStateBuffer
from flow_recognition.teaching.execution.rectification import Rectifier
from flow_recognition.teaching.planning.planner import MotionPlanner
from flow_recognition.teaching.robot.arm import Arm
from flow_recognition.teaching.robot.rig_file import DEMO_RIG_PATH, read_rig
from flow_recognition.teaching.viewpoints.sweeps import FRAMES_PER_SWEEP

START_STAMP_S = 1.7e9


@pytest.fixture(scope="module")
def arm_and_trajectory():
    arm = Arm(replace(read_rig(DEMO_RIG_PATH), view_count=6))
    return arm, MotionPlanner(arm).plan_trajectories(arm.rig.home_positions, ["000_arc_across"]).trajectories[-1]


def record_sweep(
    arm_and_trajectory,
    time_map=lambda time: time,
    wrist_error_rad=0.0,
    has_frame=lambda time: True,
    has_joint_state=lambda time: True,
    image_shape=(8, 8),
):
    """Return the recording. `time_map` converts real to trajectory time. Frames before the goal retrace the sweep."""
    arm, trajectory = arm_and_trajectory
    buffer = JointStateBuffer()
    rng = np.random.default_rng(0)
    for time in filter(has_joint_state, np.arange(-2, 20, 0.01)):
        positions = trajectory.sample(time_map(abs(time)))
        positions[-1] += wrist_error_rad
        buffer.add_sample(START_STAMP_S + time, trajectory.joint_names, positions)
    times = filter(has_frame, np.arange(-1.9, 19, 1 / 30))
    frames = deque(Frame(rng.integers(0, 255, image_shape, np.uint8), START_STAMP_S + time) for time in times)
    selector = FrameSelector(arm, trajectory, START_STAMP_S)
    selector.consume_frames(frames, buffer)
    return selector.build_recording(Rectifier(Intrinsics.from_fov(45, 8, 8)))


@pytest.mark.parametrize(("image_shape", "has_color"), [((8, 8), False), ((8, 8, 3), True)])
def test_recording_has_color_if_camera_does(arm_and_trajectory, image_shape, has_color):
    frames, _ = record_sweep(arm_and_trajectory, image_shape=image_shape)
    assert [frame.color is not None for frame in frames] == [has_color] * FRAMES_PER_SWEEP


@pytest.mark.parametrize("seed", range(5))
def test_selected_frames_are_evenly_spaced_at_varying_speed(arm_and_trajectory, seed):
    trajectory = arm_and_trajectory[1]
    rng = np.random.default_rng(seed)
    knots = np.cumsum([0, *rng.uniform(1, 8, 8)]) * trajectory.duration / 8
    _, sidecar = record_sweep(
        arm_and_trajectory, lambda time: np.interp(time, knots, np.linspace(0, trajectory.duration, 9))
    )
    half_duration_s = (trajectory.constant_speed_interval[1] - trajectory.constant_speed_interval[0]) / 2
    expected_poses = [
        trajectory.sweep.compute_pose(time) for time in np.linspace(-half_duration_s, half_duration_s, FRAMES_PER_SWEEP)
    ]
    assert np.allclose(sidecar.poses, expected_poses, atol=0.006)
    assert sidecar.table == pytest.approx(-sidecar.volume.size[2] / 2)


@pytest.mark.parametrize(
    ("fault", "expected_message"),
    [
        ({"has_frame": lambda time: not 0.6 < time < 1.2}, "drops images"),
        ({"has_joint_state": lambda time: not 0.6 < time < 1.2}, "has gaps"),
        ({"wrist_error_rad": 0.03}, "wrist_3 is 1... degrees from the sweep's path"),
    ],
)
def test_unusable_sweep_raises_bad_sweep_error(arm_and_trajectory, fault, expected_message):
    with pytest.raises(BadSweepError, match=expected_message):
        record_sweep(arm_and_trajectory, **fault)
