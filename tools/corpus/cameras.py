"""Camera paths. A yaw of 0 looks along +y, a positive yaw turns left, and a positive pitch looks up."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from flow_recognition.common.array_types import Float64Array
from tools.corpus.scene import CameraPath

CAMERA_KINDS = ("fixed", "panning", "pushed", "carried", "driven", "robot")
LEVEL_OPTICAL_FRAME = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
JOLT_PROBABILITY = 0.04  # In one frame.
JOLT_RESPONSE = (1.0, -0.6, 0.3, -0.1)


def sample_smooth_noise(rng: np.random.Generator, frame_count: int, sigma_frames: float) -> Float64Array:
    """Return Gaussian noise of unit variance, shape (frame_count,), with a correlation time of `sigma_frames`."""
    margin = int(3 * sigma_frames) + 1
    noise = gaussian_filter1d(rng.normal(size=frame_count + 2 * margin), sigma_frames)
    return np.asarray(noise[margin:-margin] * np.sqrt(2 * np.sqrt(np.pi) * sigma_frames))


def _sample_shake(rng: np.random.Generator, frame_count: int) -> Float64Array:
    impulses = rng.normal(0, 1.5, frame_count) * (rng.random(frame_count) < JOLT_PROBABILITY)
    jolts = np.convolve(impulses, JOLT_RESPONSE)[:frame_count]
    sway = sample_smooth_noise(rng, frame_count, rng.uniform(2, 6))
    return sway + 0.3 * sample_smooth_noise(rng, frame_count, 0.7) + jolts


def create_camera_path(
    positions: ArrayLike,
    yaws_deg: ArrayLike,
    pitches_deg: ArrayLike,
    vertical_fov_deg: float,
    size: tuple[int, int],
    rng: np.random.Generator,
    shake_deg: float = 0.0,
) -> CameraPath:
    """Return a camera path with smooth random rotation and jolts.

    Args:
        positions: Shape (frames, 3).
        yaws_deg: Shape (frames,), or a scalar.
        pitches_deg: Shape (frames,), or a scalar.
        shake_deg: The standard deviation of the shake in yaw and pitch. That of the roll is half as large.
    """
    positions = np.asarray(positions, dtype=float)
    angles = np.stack([_sample_shake(rng, len(positions)) * shake_deg * scale for scale in (1, 1, 0.5)], axis=1)
    angles[:, 0] += np.asarray(yaws_deg, float)
    angles[:, 1] += np.asarray(pitches_deg, float)
    rotations = Rotation.from_euler("ZXY", angles, degrees=True).as_matrix() @ LEVEL_OPTICAL_FRAME
    return CameraPath(positions, rotations, vertical_fov_deg, size)


def integrate_path(headings_deg: Float64Array, speeds: Float64Array | float, frame_rate: float) -> Float64Array:
    """Return the positions, shape (frames, 3), of a motion on the ground from the origin, at `speeds` in m/s."""
    headings = np.radians(headings_deg)
    steps = np.stack([-np.sin(headings) * speeds, np.cos(headings) * speeds, np.zeros_like(headings)], axis=1)
    return np.asarray((np.cumsum(steps, axis=0) - steps[0]) / frame_rate)


def sample_moving_camera(
    rng: np.random.Generator, frame_count: int, frame_rate: float, size: tuple[int, int], kind: str
) -> CameraPath:
    """Return a camera of one of the `CAMERA_KINDS`, which starts at x = y = 0 and heads roughly along +y."""
    drift = sample_smooth_noise(rng, frame_count, 0.8 * frame_rate)
    speed_factors = np.maximum(1 + 0.15 * sample_smooth_noise(rng, frame_count, frame_rate), 0)
    fov_deg = rng.uniform(32, 60)
    pitch_deg = rng.uniform(-8, 4)
    yaw_offset_deg = rng.normal(0, 3)
    speed = 0.0
    match kind:
        case "fixed":
            is_high = rng.random() < 0.55
            height = rng.uniform(2.5, 9) if is_high else rng.uniform(0.7, 2)
            if is_high:
                pitch_deg = -np.degrees(np.arctan(height / rng.uniform(7, 20)))
            headings_deg = np.zeros(frame_count)
            shake_deg = float(rng.choice([0.0, 0.03], p=[0.8, 0.2]))
        case "panning":
            height = rng.uniform(1.1, 2)
            headings_deg = np.linspace(-0.5, 0.5, frame_count) * rng.normal(0, 25) + 3 * drift
            shake_deg = rng.uniform(0, 0.4)
        case "pushed":
            height = rng.uniform(0.8, 1.2)
            speed = rng.uniform(0.5, 1.8)
            headings_deg = drift * rng.uniform(1, 7)
            shake_deg = rng.uniform(0.05, 0.5)
        case "carried":
            height = rng.uniform(1.3, 1.8)
            speed = rng.uniform(0.6, 1.6)
            headings_deg = drift * rng.uniform(2, 9)
            shake_deg = rng.uniform(0.2, 0.9)
        case "driven":
            height = rng.uniform(1.3, 1.8)
            speed = rng.uniform(3, 12)
            fov_deg = rng.uniform(28, 50)
            pitch_deg = rng.uniform(-4, 2)
            headings_deg = drift * rng.uniform(0, 4)
            shake_deg = rng.uniform(0.02, 0.2)
        case "robot":
            height = rng.uniform(0.1, 0.6)
            speed = rng.uniform(0.2, 1.2)
            fov_deg = rng.uniform(50, 95)
            pitch_deg = rng.uniform(-22, 6)
            turn_rates = sample_smooth_noise(rng, frame_count, 0.3 * frame_rate) ** 3 * rng.uniform(5, 40)
            headings_deg = np.cumsum(np.clip(turn_rates, -120, 120)) / frame_rate
            shake_deg = rng.uniform(0.1, 0.9)
        case _:
            raise ValueError(f"kind is {kind!r}; use one of {CAMERA_KINDS}")
    positions = integrate_path(headings_deg, speed * speed_factors, frame_rate)
    positions[:, 2] = height
    if kind == "carried":
        step_phases = 2 * np.pi * (rng.uniform(1.5, 2.1) * np.arange(frame_count) / frame_rate + rng.random())
        positions[:, 2] += rng.uniform(0.01, 0.03) * np.sin(step_phases)
        positions[:, 0] += rng.uniform(0.01, 0.03) * np.sin(step_phases / 2)
    return create_camera_path(positions, headings_deg + yaw_offset_deg, pitch_deg, fov_deg, size, rng, shake_deg)
