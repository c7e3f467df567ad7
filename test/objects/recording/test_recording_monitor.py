"""The sides and the advice of `RecordingMonitor`, on rendered clips with known motion."""

from dataclasses import replace

import pytest
from rotating_objects import RotatingObjectClip

from flow_recognition import FlowSettings
from flow_recognition.objects.recording.monitor import Advice, RecordingMonitor
from flow_recognition.sim.objects.shapes import make_shape


def compute_final_status(frames):
    monitor = RecordingMonitor("silhouette", FlowSettings())
    for frame in frames:
        monitor.update(frame)
    return monitor.status


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rotation_deg", "expected_sides"),
    [((0, 100, 0), ("front", "right")), ((100, 0, 0), ("front", "top")), ((0, 0, 100), ("front",))],
)
def test_monitor_reports_sides_that_face_camera(rotation_deg, expected_sides):
    clip = RotatingObjectClip(make_shape("mug"), retextured=True, frame_count=20, rotation_deg=rotation_deg)
    status = compute_final_status(clip)
    assert status.covered_sides == expected_sides
    assert status.advice is None


@pytest.mark.slow
def test_monitor_does_not_count_small_object():
    clip = RotatingObjectClip(make_shape("mug"), retextured=True, distance=2.8, rotation_deg=(0, 90, 0))
    status = compute_final_status(clip)
    assert status.advice is Advice.TOO_SMALL
    assert status.visible_s == 0


@pytest.mark.slow
def test_monitor_reports_fast_rotation():
    mesh = make_shape("mug")
    clip = RotatingObjectClip(mesh, retextured=True, frame_count=33, frame_rate=30, rotation_deg=(0, 360, 0))
    assert compute_final_status(clip).advice is Advice.TOO_FAST


def test_monitor_does_not_count_stationary_time(mug_frames):
    stationary_frames = [replace(mug_frames[-1], time=1 + index / 15) for index in range(1, 31)]
    status = compute_final_status(mug_frames + stationary_frames)
    assert status.advice is Advice.NOT_MOVING
    assert status.visible_s == pytest.approx(1, abs=0.2)
