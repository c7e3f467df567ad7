"""Movements of the head and the trunk that accompany everyday hand movements. Angles are in radians."""

import numpy as np

from flow_recognition.common.array_types import Float64Array
from tools.corpus.hands.timeline import compute_minimum_jerk
from tools.corpus.people.appearance import Person
from tools.corpus.people.skeleton import ArmAngles, Skeleton, assemble_skeleton, create_rotation
from tools.corpus.people.stances import sample_shifts, sample_smooth_noise


def add_body_movements(
    rng: np.random.Generator, person: Person, skeleton: Skeleton, times: Float64Array, can_crouch: bool
) -> Skeleton:
    """Return `skeleton` with random nodding, turning, leaning, rocking and talking. Its arms hang.

    If `can_crouch`, the person may also squat, sit down or stand up.
    """

    def sample_channel(probability: float, max_amplitude: float, min_hz: float, max_hz: float) -> Float64Array:
        amplitude = max_amplitude * rng.uniform(0.2, 1) * (rng.random() < probability)
        sample_signal = sample_shifts if max_hz < 0.6 else sample_smooth_noise
        return amplitude * sample_signal(rng, times, rng.uniform(min_hz, max_hz))

    crouch_m = np.zeros(len(times))
    if can_crouch and rng.random() < 0.6:
        crouch_m = person.leg_length_m * rng.uniform(0.35, 0.6) * _sample_crouch_profile(rng, times)
    backward = -skeleton.torso_rotation[0, :, 1] * (1, 1, 0)
    pelvis = skeleton.pelvis + np.outer(crouch_m, 0.55 * backward - (0, 0, 1))

    torso_pitch = sample_channel(0.45, 0.25, 0.1, 0.35) - rng.uniform(0.6, 1.5) * crouch_m
    torso_roll = sample_channel(0.4, 0.13, 0.25, 0.7)
    torso_change = create_rotation(sample_channel(0.3, 0.5, 0.1, 0.3), torso_pitch, torso_roll)
    head_yaw = sample_channel(0.5, 0.9, 0.15, 0.45) + sample_channel(0.2, 0.2, 1, 2)
    head_pitch = sample_channel(0.4, 0.3, 0.15, 0.4) + sample_channel(0.4, 0.12, 1, 2) - 0.5 * torso_pitch
    head_change = create_rotation(head_yaw, head_pitch, sample_channel(0.4, 0.2, 0.2, 0.7))
    zeros = np.zeros((len(times), 2))
    return assemble_skeleton(
        person,
        pelvis=pelvis,
        pelvis_rotation=skeleton.torso_rotation,
        torso_rotation=skeleton.torso_rotation @ torso_change,
        head_rotation=skeleton.head_rotation @ torso_change @ head_change,
        ankles=skeleton.ankles,
        foot_rotations=skeleton.foot_rotations,
        arm_angles=ArmAngles(zeros, zeros, zeros, zeros),
        jaw_opening=np.clip(skeleton.jaw_opening + sample_channel(0.6, 0.5, 2, 4), 0, 1),
    )


def _sample_crouch_profile(rng: np.random.Generator, times: Float64Array) -> Float64Array:
    """Return the depth, from 0 to 1, of sitting down, standing up or one squat."""
    duration_s = rng.uniform(0.8, 1.6)
    progress = (times - times[0] - rng.uniform(0, 1.5)) / duration_s
    descent = compute_minimum_jerk(progress)
    profiles = (descent, 1 - descent, descent - compute_minimum_jerk(progress - rng.uniform(0.9, 1.6)))
    return profiles[rng.integers(len(profiles))]
