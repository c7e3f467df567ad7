import numpy as np
import pytest
from depth_bags import FOCAL_LENGTH_PX, make_calibration

from flow_recognition import Box, Event
from flow_recognition.localization.camera import CameraModel
from flow_recognition.localization.localizer import TrackLocalizer
from flow_recognition.localization.measurement import MotionMap
from flow_recognition.localization.targets import FrameTargets, Target

SIZE = (320, 240)
CAMERA = CameraModel(make_calibration(SIZE), SIZE)
BOX = Box(160, 120, 160, 80)
WALL_DEPTH_M = 4.0


def render_hand(x, depth_m=2.0, bleed_px=6):
    """Return the motion and the depth of a square of 20 pixels. The motion extends beyond it, onto the wall."""
    depth = np.full((240, 320), WALL_DEPTH_M, np.float32)
    depth[110:130, x - 10 : x + 10] = depth_m
    speeds = np.zeros((240, 320), np.float32)
    speeds[110 - bleed_px : 130 + bleed_px, x - 10 - bleed_px : x + 10 + bleed_px] = 1
    return MotionMap(speeds, 1, SIZE), depth


def compute_point(x, depth_m=2.0):
    return np.array([(x - 160) / FOCAL_LENGTH_PX * depth_m, 0, depth_m])


def locate(localizer, time, motion, depth, box=BOX):
    return localizer.update(FrameTargets(time, [Target(1, box, motion)], motion), depth, CAMERA).tracks.get(1)


def test_position_is_on_moving_surface_although_most_motion_is_on_wall():
    position = locate(TrackLocalizer(), 0, *render_hand(210))
    assert position.point == pytest.approx(compute_point(210), abs=0.01)
    assert position.size == pytest.approx([0.13, 0.13, 0], abs=0.01)
    assert np.linalg.eigvalsh(position.covariance).min() > 0


def test_static_occluder_is_not_selected():
    motion, depth = render_hand(210)
    depth[127:] = 1.0
    assert locate(TrackLocalizer(), 0, motion, depth).point[2] == pytest.approx(2)


def test_position_tolerates_holes_noise_and_flying_pixels():
    rng = np.random.default_rng(0)
    motion, depth = render_hand(210)
    depth[108:132, 220:223] = rng.uniform(2, WALL_DEPTH_M, (24, 3))
    depth += rng.normal(0, 0.02, depth.shape)
    depth[rng.random(depth.shape) < 0.3] = np.nan
    assert locate(TrackLocalizer(), 0, motion, depth).point == pytest.approx(compute_point(210), abs=0.02)


def test_depth_may_have_other_resolution():
    motion, depth = render_hand(210)
    assert locate(TrackLocalizer(), 0, motion, depth[::2, ::2]).point == pytest.approx(compute_point(210), abs=0.01)


def test_surface_without_depth_is_not_placed_on_wall():
    assert locate(TrackLocalizer(), 0, *render_hand(210, np.nan)) is None


def test_box_outside_image_has_no_position():
    assert locate(TrackLocalizer(), 0, *render_hand(210), box=Box(-200, 500, 50, 50)) is None


def test_resting_target_keeps_depth_and_follows_box():
    localizer = TrackLocalizer()
    locate(localizer, 0, *render_hand(210))
    position = locate(localizer, 10, None, None, box=Box(190, 120, 160, 80))
    assert position.point == pytest.approx(compute_point(240), abs=0.01)


def test_moving_target_without_depth_coasts_briefly():
    localizer = TrackLocalizer()
    motion, depth = render_hand(210)
    measured = locate(localizer, 0, motion, depth)
    coasting = locate(localizer, 0.2, motion, None)
    assert coasting.covariance[2, 2] > 10 * measured.covariance[2, 2]
    assert locate(localizer, 0.5, motion, None) is None
    assert locate(localizer, 0.6, None, None) is None


@pytest.mark.parametrize("first_tracked_index", [0, 7, 11])
def test_event_is_at_middle_of_path_whenever_track_began(first_tracked_index):
    localizer = TrackLocalizer()
    for index in range(11):
        motion, depth = render_hand(110 + 10 * index)
        targets = [Target(1, BOX, motion)] if index >= first_tracked_index else []
        localizer.update(FrameTargets(index / 10, targets, motion), depth, CAMERA)
    event = Event("swipe", 0, 1.01, BOX, 0.9, 1)
    [position] = localizer.update(FrameTargets(3, [], events=(event,)), None, CAMERA).events
    assert position.point == pytest.approx(compute_point(160), abs=0.01)


def test_event_without_depth_has_no_position():
    event = Event("swipe", 0, 1, BOX, 0.9, 1)
    assert TrackLocalizer().update(FrameTargets(2, [], events=(event,)), None, CAMERA).events == (None,)
