"""Four-legged animals."""

import numpy as np

from flow_recognition.common.array_types import Float64Array
from tools.corpus.cameras import integrate_path, sample_smooth_noise
from tools.corpus.props.primitives import create_rod, create_rotation, transform_shapes
from tools.corpus.rendering.materials import sample_cloth, sample_log_uniform
from tools.corpus.scene import Shape


def _create_swing(angles: Float64Array, length_m: float) -> Float64Array:
    """Return vectors in the y-z plane at `angles` from straight down."""
    return np.asarray(length_m * np.stack([0 * angles, np.sin(angles), -np.cos(angles)], axis=1))


def build_animal(rng: np.random.Generator, frame_count: int, frame_rate: float, length_m: float) -> list[Shape]:
    """Return an animal of body length `length_m` that darts about and is at the origin in the middle frame."""
    speeds = np.maximum(sample_smooth_noise(rng, frame_count, 0.3 * frame_rate) + 0.6, 0) * rng.uniform(0.6, 3)
    turns_deg = sample_smooth_noise(rng, frame_count, 0.3 * frame_rate) * rng.uniform(20, 150) / frame_rate
    headings_deg = rng.uniform(0, 360) + np.cumsum(turns_deg)
    positions = integrate_path(headings_deg, speeds * length_m, frame_rate)
    leg_length = length_m * sample_log_uniform(rng, 0.1, 0.8)
    radius = length_m * rng.uniform(0.14, 0.3)
    height = leg_length + 0.5 * radius
    phases = np.cumsum(speeds) / frame_rate * 2 * np.pi / (0.5 + leg_length / length_m)
    fur = sample_cloth(rng)
    shoulder = np.array([0, length_m / 2 - 0.5 * radius, height])
    hip = shoulder * (1, -1, 1)
    nod = 0.4 * sample_smooth_noise(rng, frame_count, 0.2 * frame_rate)
    head = shoulder + _create_swing(rng.uniform(1.3, 2.4) + nod, 1.6 * radius)
    wag = np.outer(sample_smooth_noise(rng, frame_count, 0.15 * frame_rate), (0.2, 0, 0.05))
    shapes: list[Shape] = [
        create_rod(hip, shoulder, radius, fur, rng.uniform(0.7, 1.1)),
        create_rod(head, head + _create_swing(1.3 + nod, 0.8 * radius), 0.65 * radius, fur, taper=0.5),
        create_rod(hip, hip + length_m * (wag - (0, rng.uniform(0.3, 0.9), 0)), 0.2 * radius, fur, taper=0.5),
    ]
    for joint, side, offset in ((shoulder, -1, 0), (shoulder, 1, np.pi), (hip, -1, np.pi), (hip, 1, 0)):
        top = np.add(joint, (0.6 * side * radius, 0, 0))
        swing = 0.5 * np.sin(phases + offset)
        knee = top + _create_swing(swing, height / 2)
        foot = knee + _create_swing(swing - 0.7 * np.maximum(np.cos(phases + offset), 0), height / 2)
        shapes += [create_rod(top, knee, 0.4 * radius, fur, taper=0.6), create_rod(knee, foot, 0.22 * radius, fur)]
    return transform_shapes(shapes, positions - positions[frame_count // 2], create_rotation(np.radians(headings_deg)))
