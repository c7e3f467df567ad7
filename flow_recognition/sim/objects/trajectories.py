"""Random trajectories of a test object: swung on a wire, or moved by hand (Arbel 2000, sections 4.2 and 4.3).

A trajectory maps a time in seconds to the pose of the object's centre, and passes near the origin at about time zero.
The camera looks along y, with z up.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from flow_recognition.teaching.viewpoints.poses import Pose, make_rotation, make_translation

ObjectTrajectory = Callable[[float], Pose]

_X_AXIS, _Y_AXIS, _Z_AXIS = np.eye(3)
_WIRE_LENGTH_M = 0.9
_PEAK_TO_PEAK_SWING_M = 0.2
_GRAVITY_M_PER_S2 = 9.81


def sample_pendulum(rng: np.random.Generator, heading_deg: float) -> ObjectTrajectory:
    """Return a swing about `heading_deg` from the x axis. It traces a narrow ellipse, as a real pendulum does."""
    heading = np.radians(heading_deg + rng.uniform(-15, 15))
    plane_rotation = make_rotation(heading * _Z_AXIS)[:3, :3]
    major_amplitude = _PEAK_TO_PEAK_SWING_M / 2 / _WIRE_LENGTH_M * _sample_signed_uniform(rng, 0.85, 1.15)
    minor_amplitude = major_amplitude * _sample_signed_uniform(rng, 0.05, 0.25)
    initial_phase = rng.uniform(-0.5, 0.5)
    initial_yaw = rng.uniform(0, 2 * np.pi)
    yaw_rate = np.radians(_sample_signed_uniform(rng, 20, 60))
    angular_frequency = np.sqrt(_GRAVITY_M_PER_S2 / _WIRE_LENGTH_M)
    pivot = _WIRE_LENGTH_M * _Z_AXIS

    def compute_pose(time: float) -> Pose:
        phase = angular_frequency * time + initial_phase
        deflection = major_amplitude * np.sin(phase) * _Y_AXIS + minor_amplitude * np.cos(phase) * _X_AXIS
        swing = make_translation(pivot) @ make_rotation(plane_rotation @ deflection) @ make_translation(-pivot)
        return swing @ make_rotation((initial_yaw + yaw_rate * time) * _Z_AXIS)

    return compute_pose


def sample_hand_arc(rng: np.random.Generator) -> ObjectTrajectory:
    """Return an arc in a random image direction, along which the tilted object rotates about a random axis."""
    plane_roll = make_rotation(rng.uniform(0, 2 * np.pi) * _Y_AXIS)
    plane_tilt = make_rotation(_sample_rotation_vector(rng, 0, 25))
    plane_rotation = (plane_roll @ plane_tilt)[:3, :3]
    radius = rng.uniform(0.2, 0.5)
    speed = _sample_signed_uniform(rng, 0.12, 0.24)
    midpoint = rng.uniform(-1, 1, 3) * [0.03, 0.06, 0.02]
    grasp_tilt = make_rotation(_sample_rotation_vector(rng, 0, 45))
    grasp_yaw = make_rotation(rng.uniform(0, 2 * np.pi) * _Z_AXIS)
    grasp_rotation = grasp_tilt @ grasp_yaw
    angular_velocity = _sample_rotation_vector(rng, 20, 60)

    def compute_pose(time: float) -> Pose:
        angle = speed / radius * time
        arc_point = radius * (np.sin(angle) * _X_AXIS + (np.cos(angle) - 1) * _Z_AXIS)
        translation = make_translation(midpoint + plane_rotation @ arc_point)
        return translation @ make_rotation(angular_velocity * time) @ grasp_rotation

    return compute_pose


TRAJECTORY_SAMPLERS: dict[str, Callable[[np.random.Generator], ObjectTrajectory]] = {
    "pendulum_across": partial(sample_pendulum, heading_deg=0),
    "pendulum_toward": partial(sample_pendulum, heading_deg=90),
    "hand_arc": sample_hand_arc,
}


def _sample_signed_uniform(rng: np.random.Generator, min_magnitude: float, max_magnitude: float) -> float:
    sign = rng.choice([-1, 1])
    return float(sign * rng.uniform(min_magnitude, max_magnitude))


def _sample_rotation_vector(rng: np.random.Generator, min_deg: float, max_deg: float) -> NDArray[np.float64]:
    """Return a rotation vector, in radians, with a uniform angle and an isotropic axis."""
    angle = np.radians(rng.uniform(min_deg, max_deg))
    axis = rng.standard_normal(3)
    axis /= np.linalg.norm(axis)
    return np.asarray(angle * axis)
