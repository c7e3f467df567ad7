"""The sagittal motion of the pelvis and of a foot over one stride.

In stance, the foot rolls over its heel and its ball without sliding. In swing, it follows the joint angles that gait
laboratories measure, corrected so that it meets the stance trajectory at both ends.
"""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from flow_recognition.common.array_types import Float64Array
from tools.corpus.people.appearance import Person
from tools.corpus.people.skeleton import BALL_OFFSET, HEEL_OFFSET

# Rows: hip flexion, knee flexion and foot pitch. Columns: each tenth of the gait cycle, from initial contact.
_WALK_ANGLES_DEG = (
    (24, 21, 12, 1, -9, -18, -13, 7, 23, 27),
    (4, 17, 18, 10, 6, 12, 38, 62, 53, 18),
    (20, 2, 0, -1, -7, -23, -58, -48, -18, 10),
)
_RUN_ANGLES_DEG = (
    (26, 22, 5, -14, -22, -12, 8, 30, 42, 36),
    (20, 40, 38, 22, 22, 55, 85, 92, 65, 28),
    (8, 0, -8, -35, -70, -95, -90, -55, -15, 8),
)
_WALK_TOE_OFF_PHASE = 0.56  # The ball of the foot lifts before the toes do.
_RUN_TOE_OFF_PHASE = 0.36
_WALK_STRIDE_HEIGHTS = 0.82  # The stride of the walking table, in body heights.
_WALK_SPEED_M_S = 1.35  # The speed of the walking table, at the reference height.
_REFERENCE_HEIGHT_M = 1.72
RUN_SPEED_RANGE_M_S = (2.0, 6.5)
_PHASES = np.linspace(0, 1, 100, endpoint=False)
_WALK_BOUNCE_CANDIDATES = np.linspace(0.007, 0.017, 12)  # Amplitudes, in body heights.


def _fit_periodic_spline(table: tuple[tuple[int, ...], ...]) -> CubicSpline:
    angles = np.radians(np.transpose(table))
    phases = np.linspace(0, 1, len(angles) + 1)
    return CubicSpline(phases, np.vstack([angles, angles[:1]]), bc_type="periodic")


_WALK_SPLINE = _fit_periodic_spline(_WALK_ANGLES_DEG)
_RUN_SPLINE = _fit_periodic_spline(_RUN_ANGLES_DEG)


@dataclass(frozen=True)
class GaitCycle:
    """One stride. The arrays sample it uniformly from the foot's initial contact, for `interpolate_cycle`.

    Attributes:
        amplitude: The range of the hip's motion, relative to that of the joint table.
        ankle_offsets_m: How far the ankle is ahead of the pelvis.
        rocker_offsets_m: How far the foot's pitch displaces the ankle along the foot's axis.
        foot_pitches: In radians; positive raises the toes.
        swing_weights: 0 in stance, and up to 1 in the middle of the swing.
    """

    stride_length_m: float
    amplitude: float
    pelvis_heights_m: Float64Array
    ankle_offsets_m: Float64Array
    ankle_heights_m: Float64Array
    rocker_offsets_m: Float64Array
    foot_pitches: Float64Array
    swing_weights: Float64Array


def interpolate_cycle(samples: Float64Array, phases: Float64Array) -> Float64Array:
    """Return the periodic signal `samples` of a `GaitCycle` at `phases`, in strides."""
    return np.interp(phases, _PHASES, samples, period=1)


def sample_walk_cycle(rng: np.random.Generator, person: Person, speed_m_s: float) -> GaitCycle:
    """Return a walking stride. Its length and its cadence both grow with the square root of the speed."""
    relative_speed = speed_m_s / (_WALK_SPEED_M_S * np.sqrt(person.height_m / _REFERENCE_HEIGHT_M))
    amplitude = min(np.sqrt(relative_speed) * rng.lognormal(0, 0.05), 1.18)
    gains = np.array([amplitude, amplitude**0.4, amplitude]) * rng.lognormal(0, 0.06, 3)
    return _solve_cycle(
        person,
        joint_angles=_WALK_SPLINE(_PHASES) * gains,
        stride_length_m=_WALK_STRIDE_HEIGHTS * person.height_m * amplitude,
        amplitude=amplitude,
        toe_off_phase=_WALK_TOE_OFF_PHASE,
        apex_phase=rng.uniform(0.27, 0.3),
        bounce_candidates_m=_WALK_BOUNCE_CANDIDATES * person.height_m * amplitude,
    )


def sample_run_cycle(rng: np.random.Generator, person: Person, speed_m_s: float) -> GaitCycle:
    """Return a running stride. The faster it is, the shorter the stance."""
    speed_fraction = float(np.interp(speed_m_s, RUN_SPEED_RANGE_M_S, (0, 1)))
    period_s = (0.78 - 0.19 * speed_fraction) * np.sqrt(person.height_m / _REFERENCE_HEIGHT_M) * rng.lognormal(0, 0.05)
    stride_length_m = speed_m_s * period_s
    stance_length_m = (0.36 + 0.15 * speed_fraction) * person.height_m
    toe_off_phase = min(stance_length_m / stride_length_m, 0.45)
    amplitude = 0.8 + 0.55 * speed_fraction + rng.normal(0, 0.05)
    gains = amplitude ** np.array([1, 0.8, 0.5]) * rng.lognormal(0, 0.07, 3)
    table_phases = np.interp(_PHASES, (0, toe_off_phase, 1), (0, _RUN_TOE_OFF_PHASE, 1))
    return _solve_cycle(
        person,
        joint_angles=_RUN_SPLINE(table_phases) * gains,
        stride_length_m=stride_length_m,
        amplitude=amplitude,
        toe_off_phase=toe_off_phase,
        apex_phase=0.23 + toe_off_phase / 2,
        bounce_candidates_m=rng.uniform(0.014, 0.028, 1) * person.height_m,
    )


def _solve_cycle(
    person: Person,
    *,
    joint_angles: Float64Array,
    stride_length_m: float,
    amplitude: float,
    toe_off_phase: float,
    apex_phase: float,
    bounce_candidates_m: Float64Array,
) -> GaitCycle:
    """Return the cycle with the highest pelvis from which the leg reaches the ground throughout the stance."""
    hip_flexions, knee_flexions, foot_pitches = joint_angles.T
    thigh_length_m = person.leg_length_m / 2
    shin_angles = hip_flexions - knee_flexions
    table_offsets = thigh_length_m * (np.sin(hip_flexions) + np.sin(shin_angles))
    table_drops = thigh_length_m * (np.cos(hip_flexions) + np.cos(shin_angles))

    rocker_offsets, contact_heights = _compute_foot_rocker(person, foot_pitches)
    contact_offsets = table_offsets[0] + rocker_offsets - rocker_offsets[0] - stride_length_m * _PHASES
    is_stance = toe_off_phase >= _PHASES
    squared_drops = (0.997 * person.leg_length_m) ** 2 - contact_offsets[is_stance] ** 2
    max_pelvis_heights = contact_heights[is_stance] + np.sqrt(np.maximum(squared_drops, 0))
    bounces = bounce_candidates_m[:, None] * np.cos(4 * np.pi * (_PHASES - apex_phase))
    mean_heights = (max_pelvis_heights - bounces[:, is_stance]).min(axis=1)
    pelvis_heights = mean_heights.max() + bounces[mean_heights.argmax()]

    swing_fractions = np.maximum(_PHASES - toe_off_phase, 0) / (1 - toe_off_phase)
    swing_weights = np.sin(np.pi * swing_fractions)
    ankle_heights = _blend_swing(contact_heights, pelvis_heights - table_drops, is_stance, swing_fractions)
    toe_clearances = 0.008 * person.height_m * swing_weights
    return GaitCycle(
        stride_length_m=stride_length_m,
        amplitude=amplitude,
        pelvis_heights_m=pelvis_heights,
        ankle_offsets_m=_blend_swing(contact_offsets, table_offsets, is_stance, swing_fractions),
        ankle_heights_m=np.maximum(ankle_heights, contact_heights + toe_clearances),
        rocker_offsets_m=rocker_offsets,
        foot_pitches=foot_pitches,
        swing_weights=swing_weights**2,
    )


def _compute_foot_rocker(person: Person, foot_pitches: Float64Array) -> tuple[Float64Array, Float64Array]:
    """Return the forward displacement and the height of the ankle, for a foot that pivots on its heel or its ball."""
    pivots = np.where(foot_pitches > 0, -HEEL_OFFSET, BALL_OFFSET) * person.height_m
    offsets = pivots * (1 - np.cos(foot_pitches)) - person.ankle_height_m * np.sin(foot_pitches)
    heights = person.ankle_height_m * np.cos(foot_pitches) - pivots * np.sin(foot_pitches)
    return offsets, heights


def _blend_swing(
    stance_values: Float64Array, swing_values: Float64Array, is_stance: np.ndarray, swing_fractions: Float64Array
) -> Float64Array:
    """Return `stance_values` in stance, and otherwise `swing_values` with an offset that makes the cycle continuous."""
    residuals = (stance_values - swing_values)[is_stance]
    weights = (1 - np.cos(np.pi * swing_fractions)) / 2
    corrections = residuals[-1] + (residuals[0] - residuals[-1]) * weights
    return np.where(is_stance, stance_values, swing_values + corrections)
