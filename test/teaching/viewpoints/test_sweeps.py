from itertools import product
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose

from flow_recognition.teaching.viewpoints.poses import compute_look_at_pose
from flow_recognition.teaching.viewpoints.sweeps import SWEEP_FRAME_RATE_HZ, SWEEP_KINDS, plan_sweeps

STAMPS = np.arange(5) / SWEEP_FRAME_RATE_HZ


class SweepScenario(NamedTuple):
    sweeps: list
    centre: np.ndarray
    distance: float
    focal_length_px: float

    def compute_camera_poses(self, kind_prefix):
        return [sweep.compute_poses(STAMPS) for sweep in self.sweeps if sweep.kind.startswith(kind_prefix)]


@pytest.fixture(params=range(4))
def scenario(request):
    rng = np.random.default_rng(request.param)
    centre = rng.uniform(-1, 1, 3)
    distance = rng.uniform(0.2, 2)
    focal_length_px = rng.uniform(200, 1500)
    sweeps = plan_sweeps(centre, distance, focal_length_px, int(rng.integers(1, 100)))
    return SweepScenario(sweeps, centre, distance, focal_length_px)


def transform_to_camera(camera_pose, point):
    return camera_pose[:3, :3].T @ (point - camera_pose[:3, 3])


def test_plan_sweeps_gives_every_view_every_kind_with_unique_names():
    sweeps = plan_sweeps([0, 0, 0], 0.9, 450)
    assert [(sweep.view_index, sweep.kind) for sweep in sweeps] == list(product(range(92), SWEEP_KINDS))
    assert len({sweep.name for sweep in sweeps}) == 4 * 92


def test_midpoint_pose_is_upright_and_aimed_at_object(scenario):
    for sweep in scenario.sweeps:
        midpoint_pose = sweep.compute_poses(STAMPS)[2]
        x_axis, y_axis, optical_axis = midpoint_pose[:3, :3].T
        assert_allclose(transform_to_camera(midpoint_pose, scenario.centre), [0, 0, scenario.distance], atol=1e-9)
        assert_allclose(np.cross(x_axis, y_axis), optical_axis, atol=1e-9)
        assert abs(x_axis[2]) < 1e-9
        assert y_axis[2] < 0


def test_sweep_has_constant_speed_in_direction_of_its_kind(scenario):
    for sweep in scenario.sweeps:
        steps = np.diff(sweep.compute_poses(STAMPS)[:, :3, 3], axis=0)
        assert_allclose(np.linalg.norm(steps, axis=1), sweep.speed / SWEEP_FRAME_RATE_HZ, rtol=1e-3)
        chord = sweep.midpoint_pose[:3, :3].T @ steps.sum(axis=0)
        expected_direction = [1, 0, 0] if "across" in sweep.kind else [0, -1, 0]
        assert_allclose(chord / np.linalg.norm(chord), expected_direction, atol=1e-9)


def test_arc_orbits_object_by_three_degrees_per_frame(scenario):
    for poses in scenario.compute_camera_poses("arc"):
        centres = [transform_to_camera(pose, scenario.centre) for pose in poses]
        assert_allclose(centres, [[0, 0, scenario.distance]] * 5, atol=1e-9)
        assert np.degrees(np.arccos(poses[0, :3, 2] @ poses[1, :3, 2])) == pytest.approx(3)


def test_slide_shifts_object_by_five_pixels_per_frame(scenario):
    for poses in scenario.compute_camera_poses("slide"):
        centres = np.array([transform_to_camera(pose, scenario.centre) for pose in poses])
        pixels = scenario.focal_length_px * centres[:, :2] / centres[:, 2:]
        assert_allclose(np.linalg.norm(np.diff(pixels, axis=0), axis=1), 5)


@pytest.mark.parametrize("z", [-1, 1])
def test_look_at_pose_is_proper_rotation_at_pole(z):
    assert np.linalg.det(compute_look_at_pose([0, 0, 0], [0, 0, z], 1)) == pytest.approx(1)
