"""People who stand or sit, with postural sway, weight shifts and head motion."""

import numpy as np
from numpy.typing import ArrayLike

from flow_recognition.common.array_types import Float64Array
from tools.corpus.people.appearance import Person
from tools.corpus.people.skeleton import SIDE_SIGNS, ArmAngles, Skeleton, assemble_skeleton, create_rotation

_SINUSOID_COUNT = 4
_TALKING_PROBABILITY = 0.7  # At a restlessness of 1.


def sample_smooth_noise(rng: np.random.Generator, times: Float64Array, frequency_hz: float) -> Float64Array:
    """Return band-limited noise with unit variance, within an octave of `frequency_hz`."""
    frequencies_hz = frequency_hz * 2 ** rng.uniform(-1, 1, _SINUSOID_COUNT)
    phases = times[:, None] * frequencies_hz + rng.random(_SINUSOID_COUNT)
    noise: Float64Array = np.sin(2 * np.pi * phases).sum(axis=1) * np.sqrt(2 / _SINUSOID_COUNT)
    return noise


def sample_shifts(rng: np.random.Generator, times: Float64Array, frequency_hz: float) -> Float64Array:
    """Return a signal in (-1, 1) that alternates between plateaus and quick transitions."""
    return np.tanh(2 * sample_smooth_noise(rng, times, frequency_hz))


def sample_stationary_skeleton(
    rng: np.random.Generator,
    person: Person,
    times: Float64Array,
    position_xy: ArrayLike,
    heading_deg: float,
    is_seated: bool,
    restlessness: float,
) -> Skeleton:
    """Return a person whose feet do not move and whose arms are at rest.

    Args:
        rng: The random generator.
        person: Gives the proportions.
        times: Shape (frames,), in seconds.
        position_xy: The ground point below the pelvis.
        heading_deg: Anticlockwise from above: 0 faces +y, and 180 faces -y.
        is_seated: Whether the person sits at the height of the knees.
        restlessness: From 0 (postural sway only) to 1.
    """
    heading = np.full(len(times), np.radians(heading_deg))
    base_rotation = create_rotation(heading[:1])[0]
    origin = np.append(position_xy, 0.0)
    amplitude = 0.06 + restlessness
    weight_shift = amplitude * sample_shifts(rng, times, 0.15)
    lean = amplitude * sample_shifts(rng, times, 0.12)
    twist = amplitude * sample_shifts(rng, times, 0.14)

    local_ankles = np.full((2, 3), person.ankle_height_m)
    local_ankles[:, 0] = SIDE_SIGNS * person.hip_half_width_m * rng.uniform(0.8, 2.0)
    local_ankles[:, 1] = rng.normal(0, 0.05, 2)
    local_pelvis = np.zeros((len(times), 3))
    if is_seated:
        local_ankles[:, 1] += 0.5 * person.leg_length_m
        local_pelvis[:, 2] = person.ankle_height_m + 0.53 * person.leg_length_m
    else:
        local_pelvis[:, 0] = 0.05 * weight_shift
        local_pelvis[:, 1] = -0.02 * lean + 0.004 * sample_smooth_noise(rng, times, 0.3)
        ankle_offsets = local_ankles[:, :2] - local_pelvis[:, None, :2]
        ankle_offsets[..., 0] -= SIDE_SIGNS * person.hip_half_width_m
        max_squared_offset = (ankle_offsets**2).sum(axis=-1).max(axis=-1)
        local_pelvis[:, 2] = person.ankle_height_m + np.sqrt((0.995 * person.leg_length_m) ** 2 - max_squared_offset)

    torso_pitch = rng.normal(-0.02, 0.08 if is_seated else 0.025) - 0.1 * lean
    head_yaw = heading + 0.2 * twist + 0.45 * amplitude * sample_shifts(rng, times, 0.22)
    nod = sample_smooth_noise(rng, times, 1.2) * np.maximum(sample_shifts(rng, times, 0.2), 0)
    head_pitch = rng.normal(-0.05, 0.08) + amplitude * (0.06 * nod + 0.12 * sample_shifts(rng, times, 0.15))
    head_roll = 0.06 * amplitude * sample_smooth_noise(rng, times, 0.25)
    foot_yaws = heading[:, None] - SIDE_SIGNS * rng.uniform(0, 0.35, 2)
    return assemble_skeleton(
        person,
        pelvis=origin + local_pelvis @ base_rotation.T,
        pelvis_rotation=create_rotation(heading + 0.06 * twist),
        torso_rotation=create_rotation(heading + 0.2 * twist, torso_pitch, -0.05 * weight_shift),
        head_rotation=create_rotation(head_yaw, head_pitch, head_roll),
        ankles=np.tile(origin + local_ankles @ base_rotation.T, (len(times), 1, 1)),
        foot_rotations=create_rotation(foot_yaws),
        arm_angles=ArmAngles(
            shoulder_flexion=rng.normal(0.15 if is_seated else -0.05, 0.04, 2) - torso_pitch[:, None],
            abduction=rng.uniform(0.08, 0.17, 2) * person.girth_scale,
            elbow_flexion=rng.uniform(0.7, 1.1, 2) if is_seated else rng.uniform(0.1, 0.45, 2),
            internal_rotation=rng.uniform(0.2, 0.6, 2),
        ),
        jaw_opening=_sample_jaw_opening(rng, times, restlessness),
    )


def _sample_jaw_opening(rng: np.random.Generator, times: Float64Array, restlessness: float) -> Float64Array:
    """Return syllables in phrases, or zeros for a person who does not talk."""
    if rng.random() >= _TALKING_PROBABILITY * restlessness:
        return np.zeros(len(times))
    syllables = 0.4 + 0.3 * sample_smooth_noise(rng, times, 3.0)
    phrases = np.clip(0.7 + sample_smooth_noise(rng, times, 0.3), 0, 1)
    jaw_opening: Float64Array = np.clip(syllables * phrases, 0, 1)
    return jaw_opening
