from dataclasses import replace

import numpy as np
import pytest
from aruco_support import requires_aruco

from benchmarks.support.board_scene import BoardScene
from flow_recognition.settings.calibration import BoardSettings
from flow_recognition.teaching.calibration.capture import ViewCapturer
from flow_recognition.teaching.execution.rectification import Rectifier

pytestmark = requires_aruco


@pytest.fixture(scope="module")
def scene():
    return BoardScene(seed=0)


@pytest.fixture
def samples(scene):
    """Frames and joint positions of an arm that rests in one pose for three seconds."""
    return list(scene.render_frames(scene.sample_positions(1) * 3))


def capture(scene, samples, joint_clock_offset_s=0.0):
    """Return the views and the final status."""
    capturer = ViewCapturer(scene.rig, None, BoardSettings(), Rectifier.from_calibration(scene.calibration))
    views = []
    for frame, positions in samples:
        capturer.add_joint_state(frame.time + joint_clock_offset_s, positions.keys(), positions.values())
        views.append(capturer.update(frame))
    return list(filter(None, views)), capturer.status


def test_resting_pose_is_captured_once(scene, samples):
    views, status = capture(scene, samples)
    assert len(views) == 1
    assert status == ""


def test_moving_arm_is_not_captured(scene, samples):
    moving_samples = [(frame, positions | {"elbow": 0.01 * frame.time}) for frame, positions in samples]
    views, _ = capture(scene, moving_samples)
    assert views == []


def test_vibrating_camera_is_not_captured(scene, samples):
    shifted_samples = [
        (replace(frame, image=np.roll(frame.image, 2 * (index % 2), axis=1)), positions)
        for index, (frame, positions) in enumerate(samples)
    ]
    views, status = capture(scene, shifted_samples)
    assert views == []
    assert "let the arm settle" in status


def test_status_reports_different_clocks(scene, samples):
    views, status = capture(scene, samples, joint_clock_offset_s=100.0)
    assert views == []
    assert "clock of the camera" in status


def test_status_names_missing_joints(scene, samples):
    _, status = capture(scene, [(frame, {"elbow": 0.0}) for frame, _ in samples])
    assert "shoulder_pan, shoulder_lift, wrist_1" in status
