"""Walking and running in 3D. Angles are in radians."""

import numpy as np

from flow_recognition.common.array_types import Float64Array
from tools.corpus.people.appearance import Bag, Person
from tools.corpus.people.gait_cycles import interpolate_cycle, sample_run_cycle, sample_walk_cycle
from tools.corpus.people.skeleton import SIDE_SIGNS, ArmAngles, Skeleton, assemble_skeleton, create_rotation
from tools.corpus.people.stances import sample_shifts, sample_smooth_noise
from tools.corpus.people.trajectories import Trajectory

_SIDE_PHASES = np.array([0.0, 0.5])
_POCKETS_PROBABILITY = 0.2
_ONE_ARM_HELD_PROBABILITY = 0.25
_POCKET_POSE = (-0.3, 0.25, 0.85, 0.75)  # In the order of the fields of ArmAngles.
_HELD_POSES = (
    _POCKET_POSE,
    (0.05, 0.12, 1.55, 0.5),  # Reading a phone, or holding a cup.
    (0.7, 0.25, 2.55, 0.3),  # A phone at the ear.
    (-0.1, 0.12, 2.3, 0.4),  # Holding a strap.
)


def sample_gait_skeleton(
    rng: np.random.Generator, person: Person, times: Float64Array, trajectory: Trajectory, is_running: bool
) -> tuple[Skeleton, Float64Array]:
    """Return a person who walks or runs along `trajectory`, and the phases in [0, 1) from a right heel strike."""
    sample_cycle = sample_run_cycle if is_running else sample_walk_cycle
    cycle = sample_cycle(rng, person, trajectory.speed_m_s)
    distances = trajectory.speed_m_s * (times + 0.02 * sample_smooth_noise(rng, times, 0.25))
    phases = distances / cycle.stride_length_m + rng.random()
    leg_phases = phases[:, None] + _SIDE_PHASES
    headings = trajectory.compute_headings(distances)

    # A planted foot has a constant arc length, so it does not slide on a curve either.
    ankle_distances = distances[:, None] + interpolate_cycle(cycle.ankle_offsets_m, leg_phases)
    swing_weights = interpolate_cycle(cycle.swing_weights, leg_phases)
    half_step_width_m = person.hip_half_width_m * (rng.uniform(0.3, 0.65) if is_running else rng.uniform(0.5, 1.0))
    toe_out = rng.uniform(0, 0.22)
    rocker_offsets = np.sin(toe_out) * interpolate_cycle(cycle.rocker_offsets_m, leg_phases)
    ankle_offsets = SIDE_SIGNS * (half_step_width_m + rocker_offsets + rng.uniform(0.01, 0.04) * swing_weights)
    ankle_heights = interpolate_cycle(cycle.ankle_heights_m, leg_phases)
    foot_yaws = trajectory.compute_headings(ankle_distances) - SIDE_SIGNS * toe_out

    right_support = np.cos(2 * np.pi * (phases - (0.18 if is_running else 0.3)))
    right_lead = np.cos(2 * np.pi * (phases + 0.03))
    sway_m = rng.uniform(0.005, 0.015) if is_running else rng.uniform(0.012, 0.028) / cycle.amplitude
    pelvis_heights = interpolate_cycle(cycle.pelvis_heights_m, phases)
    pelvis_yaws = headings + rng.uniform(0.04, 0.12) * cycle.amplitude * right_lead
    torso_twist = rng.uniform(0.1, 0.28) if is_running else rng.uniform(0.02, 0.1)
    lean = rng.uniform(0.03, 0.2) * cycle.amplitude if is_running else rng.uniform(-0.02, 0.12)
    torso_pitches = -lean - rng.uniform(0.005, 0.02) * np.cos(4 * np.pi * (phases - 0.1))
    torso_rolls = rng.normal(0, 0.012) + rng.uniform(0, 0.03) * right_support
    head_yaws = headings + rng.exponential(0.18) * sample_shifts(rng, times, 0.2)
    sample_arm_angles = _sample_running_arms if is_running else _sample_walking_arms
    skeleton = assemble_skeleton(
        person,
        pelvis=trajectory.compute_positions(distances, sway_m * right_support, pelvis_heights),
        pelvis_rotation=create_rotation(
            pelvis_yaws, 0.0, -rng.uniform(0.01, 0.06) * np.sin(2 * np.pi * (phases + 0.1))
        ),
        torso_rotation=create_rotation(headings - torso_twist * right_lead, torso_pitches, torso_rolls),
        head_rotation=create_rotation(head_yaws, rng.uniform(-0.35, 0.05)),
        ankles=trajectory.compute_positions(ankle_distances, ankle_offsets, ankle_heights),
        foot_rotations=create_rotation(foot_yaws, interpolate_cycle(cycle.foot_pitches, leg_phases)),
        arm_angles=sample_arm_angles(rng, person, leg_phases, cycle.amplitude),
    )
    return skeleton, phases % 1


def _sample_walking_arms(
    rng: np.random.Generator, person: Person, leg_phases: Float64Array, amplitude: float
) -> ArmAngles:
    """Return arms that swing against the legs, unless they are in a pocket or hold something."""
    swing_amplitudes = rng.uniform(0.08, 0.36) * amplitude * rng.lognormal(0, 0.2, 2)
    rest_angles = rng.uniform((-0.1, 0.08, 0.15, 0.1), (0.03, 0.18, 0.45, 0.5), (2, 4))
    rest_angles[:, 1] *= person.girth_scale
    pose_draw = rng.random()
    if pose_draw < _POCKETS_PROBABILITY:
        rest_angles[:] = _POCKET_POSE + rng.normal(0, 0.05, 4)
        swing_amplitudes[:] = 0.025
    elif pose_draw < _POCKETS_PROBABILITY + _ONE_ARM_HELD_PROBABILITY:
        side = rng.integers(2)
        rest_angles[side] = _HELD_POSES[rng.integers(len(_HELD_POSES))] + rng.normal(0, 0.05, 4)
        swing_amplitudes[side] = 0.025
    if person.bag is Bag.HAND:
        rest_angles[person.bag_side] = (0.0, 0.2, 0.12, 0.0)
        swing_amplitudes[person.bag_side] *= 0.45
    swings = -swing_amplitudes * np.cos(2 * np.pi * (leg_phases + rng.normal(0, 0.02)))
    elbow_swings = -rng.uniform(0.3, 0.9) * swing_amplitudes * np.cos(2 * np.pi * (leg_phases - 0.05))
    elbow_flexions = np.maximum(rest_angles[:, 2] + elbow_swings, 0.05)
    return ArmAngles(rest_angles[:, 0] + swings, rest_angles[:, 1], elbow_flexions, rest_angles[:, 3])


def _sample_running_arms(
    rng: np.random.Generator, person: Person, leg_phases: Float64Array, amplitude: float
) -> ArmAngles:
    """Return flexed arms that swing against the legs."""
    swing_amplitudes = rng.uniform(0.25, 0.65) * amplitude * rng.lognormal(0, 0.1, 2)
    swings = -swing_amplitudes * np.cos(2 * np.pi * (leg_phases + 0.1))
    return ArmAngles(
        shoulder_flexion=swings - rng.uniform(0.05, 0.3),
        abduction=rng.uniform(0.12, 0.3, 2) * person.girth_scale,
        elbow_flexion=rng.uniform(1.0, 1.85) + 0.45 * swings,
        internal_rotation=rng.uniform(0.25, 0.6) + 0.3 * swings,
    )
