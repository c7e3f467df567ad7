"""Selects a sweep's frames by the arm's position at their stamps, independently of its speed and of their delay."""

from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flow_recognition.frames.frame import Frame
from flow_recognition.objects.geometry.sidecar import Sidecar, Volume
from flow_recognition.teaching.execution.joint_deviation import JointDeviation, find_max_deviation, format_deviation
from flow_recognition.teaching.execution.joint_state_buffer import JointStateBuffer, Positions
from flow_recognition.teaching.execution.path_monitor import PathMonitor
from flow_recognition.teaching.execution.rectification import Rectifier
from flow_recognition.teaching.robot.arm import Arm
from flow_recognition.teaching.robot.trajectory import JointSpaceTrajectory
from flow_recognition.teaching.viewpoints.sweeps import FRAMES_PER_SWEEP

MAX_OFFSET_FRACTION = 0.45  # Of the spacing, between a frame and its target time.
MIN_SWEEP_TOLERANCE_RAD = 0.015  # From the path. A joint with a larger goal tolerance gets that.


class BadSweepError(Exception):
    """A sweep is unusable, but a repetition may succeed. The message gives the cause."""


class SweepRecording(NamedTuple):
    """The rectified frames of one sweep, and their geometry."""

    frames: list[Frame]
    sidecar: Sidecar


class _CandidateFrame(NamedTuple):
    offset_fraction: float
    deviation: JointDeviation
    frame: Frame
    positions: Positions


class FrameSelector:
    """Keeps only the best frame for each target time of a sweep that began at `start_stamp`."""

    def __init__(self, arm: Arm, trajectory: JointSpaceTrajectory, start_stamp: float) -> None:
        assert trajectory.sweep is not None
        assert trajectory.constant_speed_interval is not None
        self._arm = arm
        self._sweep = trajectory.sweep
        self._start_stamp = start_stamp
        self._monitor = PathMonitor(trajectory)
        first_time, last_time = trajectory.constant_speed_interval
        self._target_times, self._spacing_s = np.linspace(first_time, last_time, FRAMES_PER_SWEEP, retstep=True)
        self._candidates: dict[int, _CandidateFrame] = {}
        self._previous_frame: Frame | None = None
        self._repeated_count = 0
        self._unlocated_count = 0

    def is_complete(self, arrival_stamp: float) -> bool:
        """Return whether no better frame can arrive, for an arm that had stopped by `arrival_stamp`."""
        if self._monitor.time >= self._target_times[-1]:
            return True
        return self._previous_frame is not None and self._previous_frame.time >= arrival_stamp

    def consume_frames(self, frames: deque[Frame], joints: JointStateBuffer) -> None:
        """Remove and evaluate the queued frames for whose stamps the joint positions are known."""
        joint_names = self._arm.all_joint_names
        while frames and frames[0].time <= joints.get_latest_stamp(joint_names):
            frame = frames.popleft()
            previous_frame = self._previous_frame
            if frame.time < self._start_stamp or (previous_frame and frame.time <= previous_frame.time):
                continue
            self._previous_frame = frame
            if previous_frame and np.array_equal(frame.image, previous_frame.image):
                self._repeated_count += 1
                continue
            positions = joints.interpolate_positions(frame.time, joint_names)
            if positions:
                self._add_candidate(frame, positions)
            else:
                self._unlocated_count += 1

    def build_recording(self, rectifier: Rectifier) -> SweepRecording:
        """Return the selected frames, or raise `BadSweepError` if one is missing or off the path."""
        rig = self._arm.rig
        missing_count = FRAMES_PER_SWEEP - len(self._candidates)
        if missing_count:
            raise BadSweepError(
                f"{missing_count} of its {FRAMES_PER_SWEEP} frames are missing: {self._diagnose_gaps()}"
            )
        selected = [self._candidates[index] for index in range(FRAMES_PER_SWEEP)]
        for candidate in selected:
            if candidate.deviation.is_violation:
                raise BadSweepError(format_deviation(rig, candidate.deviation, "the sweep's path"))
        stamps = np.array([candidate.frame.time for candidate in selected]) - selected[0].frame.time
        poses = np.array([self._arm.compute_camera_pose_in_object(candidate.positions) for candidate in selected])
        volume = Volume((0.0, 0.0, 0.0), tuple(rig.object_size.tolist()))
        table_height = float(rig.table.height - rig.object_centre[2])
        frames = [
            Frame(_rectify_frame(rectifier, candidate.frame), stamp)
            for candidate, stamp in zip(selected, stamps, strict=True)
        ]
        sidecar = Sidecar(
            stamps, rectifier.output_intrinsics, poses, volume, self._sweep.view_index, self._sweep.kind, table_height
        )
        return SweepRecording(frames, sidecar)

    def _add_candidate(self, frame: Frame, positions: Positions) -> None:
        self._monitor.update(positions)
        offsets = np.abs(self._target_times - self._monitor.time) / self._spacing_s
        index = int(offsets.argmin())
        best_offset = self._candidates[index].offset_fraction if index in self._candidates else MAX_OFFSET_FRACTION
        if offsets[index] < best_offset:
            deviation = find_max_deviation(positions, self._monitor.path_positions, self._get_tolerance)
            self._candidates[index] = _CandidateFrame(offsets[index], deviation, frame, positions)

    def _get_tolerance(self, joint_name: str) -> float:
        return max(MIN_SWEEP_TOLERANCE_RAD, self._arm.rig.tolerances.get_goal(joint_name))

    def _diagnose_gaps(self) -> str:
        if self._repeated_count > self._unlocated_count:
            return "the camera repeats its images"
        if self._unlocated_count:
            return "joint_states has gaps, or the images come too late"
        return "the camera drops images, or is too slow for the rig's speed"


def _rectify_frame(rectifier: Rectifier, frame: Frame) -> NDArray[np.uint8]:
    """Return the rectified image of `frame`, in BGR if it has colour."""
    if frame.color is None:
        return rectifier.rectify_image(frame.image)
    channels = [rectifier.rectify_image(frame.color[..., index]) for index in range(3)]
    return np.dstack(channels)
