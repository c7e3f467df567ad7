"""Body poses, and the demo's motions as joint angles over phase. Angles are in degrees; 0 is hanging down."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple


class LimbAngles(NamedTuple):
    """The absolute directions of a limb's two segments. Abduction is sideways, and flexion is forward."""

    upper_abduction: float = 0
    lower_abduction: float = 0
    upper_flexion: float = 0
    lower_flexion: float = 0


@dataclass(frozen=True)
class BodyPose:
    """The joint angles of a person. Each pair is (right, left). The default is a relaxed stance.

    Attributes:
        torso_lean: The forward inclination of the spine.
    """

    arms: tuple[LimbAngles, LimbAngles] = (LimbAngles(9, 5, 0, 10), LimbAngles(9, 5, 0, 10))
    legs: tuple[LimbAngles, LimbAngles] = (LimbAngles(3, 1), LimbAngles(3, 1))
    torso_lean: float = 0


REST_POSE = BodyPose()
HIP_SWING_AMPLITUDE_DEG = 20


def smoothstep(fraction: float) -> float:
    """Return the cubic Hermite ramp from 0 to 1, which has zero slope at both ends."""
    fraction = min(max(fraction, 0), 1)
    return fraction * fraction * (3 - 2 * fraction)


def compute_envelope(time: float, duration: float, ramp_time: float) -> float:
    """Return a weight that rises from 0 to 1 over `ramp_time`, and falls back to 0 at `duration`."""
    return smoothstep(time / ramp_time) * smoothstep((duration - time) / ramp_time)


def blend_from_rest(pose: BodyPose, weight: float) -> BodyPose:
    """Interpolate the limbs and the torso linearly from the rest pose (`weight` 0) to `pose` (`weight` 1)."""

    def blend_limb(rest: LimbAngles, target: LimbAngles) -> LimbAngles:
        return LimbAngles(*(start + weight * (end - start) for start, end in zip(rest, target, strict=True)))

    right_arm, left_arm = map(blend_limb, REST_POSE.arms, pose.arms)
    right_leg, left_leg = map(blend_limb, REST_POSE.legs, pose.legs)
    return BodyPose((right_arm, left_arm), (right_leg, left_leg), weight * pose.torso_lean)


def compute_wave_pose(phase: float) -> BodyPose:
    """Return the pose of a wave: the right arm rises, swings twice and falls."""
    swing_phase = min(max((phase - 0.25) / 0.5, 0), 1)
    swing = math.sin(4 * math.pi * swing_phase)
    right_arm = LimbAngles(100 + 7 * swing, 165 + 28 * swing)
    peak_pose = replace(REST_POSE, arms=(right_arm, REST_POSE.arms[1]))
    return blend_from_rest(peak_pose, compute_envelope(phase, duration=1, ramp_time=0.28))


def compute_raise_arms_pose(phase: float) -> BodyPose:
    """Return the pose while both arms rise sideways and fall."""
    arm = LimbAngles(125, 135)
    peak_pose = replace(REST_POSE, arms=(arm, arm))
    return blend_from_rest(peak_pose, compute_envelope(phase, duration=1, ramp_time=0.48))


def compute_squat_pose(phase: float) -> BodyPose:
    """Return the pose of a squat, which is deepest at phase 0.5."""
    arm = LimbAngles(22, -25, 35, 100)
    leg = LimbAngles(30, -14, 75, -35)
    peak_pose = BodyPose((arm, arm), (leg, leg), torso_lean=28)
    return blend_from_rest(peak_pose, compute_envelope(phase, duration=1, ramp_time=0.48))


def compute_walking_pose(phase: float) -> BodyPose:
    """Return the pose of a walk with one stride (two steps) per unit of phase. The legs cross at 0 and 0.5."""

    def compute_leg(angle: float) -> LimbAngles:
        hip_flexion = 5 + HIP_SWING_AMPLITUDE_DEG * math.sin(angle)
        knee_flexion = 6 + 52 * max(math.cos(angle + 0.45), 0) ** 2  # The knee flexes in the swing phase.
        return LimbAngles(0, 0, hip_flexion, hip_flexion - knee_flexion)

    def compute_arm(angle: float) -> LimbAngles:
        return LimbAngles(5, 3, -22 * math.sin(angle), 18 - 32 * math.sin(angle))

    right_angle = 2 * math.pi * phase
    left_angle = 2 * math.pi * (phase + 0.5)
    arms = (compute_arm(right_angle), compute_arm(left_angle))
    legs = (compute_leg(right_angle), compute_leg(left_angle))
    return BodyPose(arms, legs, torso_lean=3)


class BodyMotion(NamedTuple):
    """A pose as a function of phase. One unit of phase lasts `duration_s` at a tempo of 1."""

    compute_pose: Callable[[float], BodyPose]
    duration_s: float
    cyclic: bool = False


MOTIONS = {
    "wave": BodyMotion(compute_wave_pose, 2.2),
    "raise_arms": BodyMotion(compute_raise_arms_pose, 1.9),
    "squat": BodyMotion(compute_squat_pose, 1.8),
    "walking": BodyMotion(compute_walking_pose, 1.1, cyclic=True),
}
