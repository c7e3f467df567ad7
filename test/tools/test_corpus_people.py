"""Tests of the people in the rendered training corpus."""

import numpy as np
import pytest

from tools.corpus.people.appearance import sample_person
from tools.corpus.people.gaits import sample_gait_skeleton
from tools.corpus.people.skeleton import BALL_OFFSET
from tools.corpus.people.trajectories import Trajectory
from tools.corpus.scenarios.pedestrians import sample_pedestrian_scene

TIMES = np.arange(0, 3, 0.01)
GAITS = [(0.7, False), (1.8, False), (2.2, True), (6.0, True)]


def create_gait(speed_m_s, is_running):
    rng = np.random.default_rng(0)
    person = sample_person(rng)
    trajectory = Trajectory(np.zeros(2), heading=1.0, speed_m_s=speed_m_s, curvature=0.05)
    skeleton, phases = sample_gait_skeleton(rng, person, TIMES, trajectory, is_running)
    return person, skeleton, phases


@pytest.mark.parametrize(("speed_m_s", "is_running"), GAITS)
def test_gait_preserves_limb_lengths(speed_m_s, is_running):
    person, skeleton, _ = create_gait(speed_m_s, is_running)
    segments = [
        (skeleton.knees - skeleton.hips, person.leg_length_m / 2),
        (skeleton.ankles - skeleton.knees, person.leg_length_m / 2),
        (skeleton.elbows - skeleton.shoulders, person.upper_arm_length_m),
        (skeleton.wrists - skeleton.elbows, person.forearm_length_m),
    ]
    for vectors, expected_length_m in segments:
        np.testing.assert_allclose(np.linalg.norm(vectors, axis=-1), expected_length_m, atol=1e-6)


@pytest.mark.parametrize(("speed_m_s", "is_running"), GAITS)
def test_gait_stance_foot_does_not_slide(speed_m_s, is_running):
    person, skeleton, phases = create_gait(speed_m_s, is_running)
    ball_offset = np.array([0, BALL_OFFSET * person.height_m, -person.ankle_height_m])
    right_ball = skeleton.ankles[:, 0] + skeleton.foot_rotations[:, 0] @ ball_offset
    ball_speeds = np.linalg.norm(np.gradient(right_ball, TIMES, axis=0), axis=1)
    is_stance = (phases > 0.1) & (phases < (0.2 if is_running else 0.5))
    assert ball_speeds[is_stance].mean() < 0.05 * speed_m_s
    assert np.abs(right_ball[is_stance, 2]).max() < 0.015


def test_pedestrian_scene_is_deterministic():
    first_scene = sample_pedestrian_scene(np.random.default_rng(1))
    second_scene = sample_pedestrian_scene(np.random.default_rng(1))
    assert first_scene.activities
    np.testing.assert_equal(first_scene.shapes, second_scene.shapes)
